//! Pins and reads whatever the fuzzer makes. It may be refused, but what is pinned must be read
//! back in full, with exactly the rejects that the pin found.
//!
//! An input may start with a setting that ends in `~`: a layout, a record path, `=` and the key,
//! what quotes mean, or the number of footer lines.

#![no_main]

use std::{env, sync::LazyLock};

use batch_core::{Context, Source, VisitId, connector::{ChunkSize, Input, Opening, Requirements}, store::{Progress, Slot}};

use batch_io::{Captured, Format, Quotes, ReadOptions, Records, Row};

static FORMAT: LazyLock<Format> =
    LazyLock::new(|| env::var("FUZZ_FORMAT").expect("a format").parse().expect("a format"));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    read(input);
});

fn read(input: &[u8]) -> Option<()> {
    let (mut options, mut requirements) = (ReadOptions::default(), Requirements::default());
    options.file.format = Some(*FORMAT);
    let start = input.iter().position(|byte| *byte == b'~').map_or(0, |end| end + 1);
    if start > 0 {
        let setting = str::from_utf8(&input[..start - 1]).ok()?;
        match (*FORMAT, setting.strip_prefix('=')) {
            (Format::Fixed, _) => options.file.fixed.layout = Some(setting.parse().ok()?),
            (_, Some(key)) => requirements.key = vec![key.to_owned()],
            (Format::Csv, None) if setting.parse::<Quotes>().is_ok() => {
                options.file.csv.quotes = setting.parse().ok()
            }
            (_, None) if setting.parse::<u16>().is_ok() => {
                options.file.footer_lines = setting.parse().ok()
            }
            (_, None) => options.file.record_path = Some(setting.to_owned()),
        }
    }
    let folder = env::temp_dir().join("batch-fuzz");
    let cx = Context::detached(folder.join("work"));
    let stream = Captured::read("input", &input[start..], &folder).expect("a temporary file");
    let source = Records::<Row>::from_stream(stream).with_options(options);
    let pinned = source.pin(&cx, &requirements).ok()??;
    let progress = Progress::start(Slot { visit: VisitId(1), partition: 0 });
    let (manifest, findings) = (&pinned.manifest, Some(&*pinned.findings));
    let opening = Opening { manifest, findings, progress: &progress, kept: &Default::default() };
    let mut reader = source.open(&cx, &opening).expect("what is pinned opens");
    let mut good = 0;
    while let Some(chunk) = reader.read(ChunkSize::default()).expect("what is pinned is read") {
        good += chunk.items.len() as u64;
    }
    assert_eq!(good + pinned.findings.rejected(), pinned.manifest.records);
    Some(())
}
