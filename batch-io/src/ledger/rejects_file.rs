//! Rejects in their source's own layout, ready to be mended and loaded.

use std::{
    fs::File,
    io::{self, BufWriter, Seek, Write},
    path::Path,
};

use batch_core::{Error, Result};

use super::Ledger;
use crate::{
    Format,
    format::{Layout, Origin},
    input::ReadPlan,
    storage::{self, NewFile, OutputPath, StandardOutput},
};

impl Ledger<'_> {
    /// Writes the source's title and header, and then each reject as the source had it. Says how
    /// many there are. The file appears whole or not at all, and is never the source itself. The path
    /// `-` stands for standard output.
    pub fn write_rejects(&self, path: &Path) -> Result<u64> {
        self.manifest().ok_or_else(|| Error::invalid("the step has not pinned an input"))?;
        let output = OutputPath::resolve(path)?;
        self.manifests().try_for_each(|stored| output.check(&stored.manifest))?;
        let OutputPath::File(destination) = output else {
            // Nothing is sent unless all of it could be written.
            let scratch = std::env::temp_dir();
            let mut whole = storage::nameless_in(&scratch)?;
            let count = self.write_rejects_into(path, &scratch, &whole)?;
            whole.rewind().map_err(storage::cannot("read a file in", &scratch))?;
            io::copy(&mut whole, &mut StandardOutput::open()?).map_err(StandardOutput::failure)?;
            return Ok(count);
        };
        let folder = storage::parent(&destination);
        NewFile::remove_stale(folder);
        let new = NewFile::replacing(&destination).map_err(storage::cannot("write", path))?;
        let count = self.write_rejects_into(path, folder, new.file())?;
        new.replace().map(|()| count)
    }

    /// Writes the rejects to `out`, which will become `path`. Temporary files go to `scratch`.
    fn write_rejects_into(&self, path: &Path, scratch: &Path, out: &File) -> Result<u64> {
        self.check_not_purged()?;
        let details = self.manifests().map(|stored| Ok((stored, ReadPlan::of(&stored.manifest)?)));
        let details = details.collect::<Result<Vec<_>>>()?;
        let with_layouts = details.iter().flat_map(|(input, detail)| {
            self.history.rejects(input.visit).map(move |stored| {
                let reject = stored?.reject;
                let part = super::part_of(&input.manifest, reject.file.as_deref());
                Ok::<_, Error>((&*detail.parts[part].layout, reject))
            })
        });
        let mut rejects = with_layouts.peekable();
        let layout = match rejects.peek() {
            Some(Ok((first, _))) => *first,
            Some(Err(_)) | None => &*details[0].1.parts[0].layout,
        };
        let mut count = 0;
        let raws = rejects.map(|found| {
            let (own, reject) = found?;
            let is_self_described = matches!(layout.format(), Format::Jsonl | Format::Json | Format::Xml);
            if own.format() != layout.format()
                || (!is_self_described && (&own.names, &own.syntax) != (&layout.names, &layout.syntax))
            {
                return Err(Error::invalid("the rejects come from files with different layouts, so one file cannot hold them")
                    .with_hint("list them with --json"));
            }
            count += 1;
            Ok(reject.raw)
        });
        match layout.format() {
            Format::Xlsx | Format::Parquet => {
                super::rejects_rows::write(layout, raws, path, scratch, out)?
            }
            _ => write_text(layout, raws, path, out)?,
        }
        Ok(count)
    }

    /// The format in which a file of rejects at this path is written, and so is to be read: that of
    /// the input, or for a workbook or Parquet, CSV if the name says so.
    pub fn format_of_rejects(&self, path: Option<&Path>) -> Option<Format> {
        let detail = ReadPlan::of(&self.manifest()?.manifest).ok()?;
        Some(match (detail.parts.first()?.layout.format(), path.and_then(Format::of_path)) {
            (Format::Xlsx | Format::Parquet, Some(Format::Csv)) => Format::Csv,
            (own, _) => own,
        })
    }
}

fn write_text(
    layout: &Layout,
    raws: impl Iterator<Item = Result<String>>,
    path: &Path,
    out: &File,
) -> Result<()> {
    // With a byte order mark, UTF-8 is read rightly whatever encoding is named.
    let has_mark = layout.decoding.mark > 0;
    let encoding =
        if has_mark { encoding_rs::UTF_8 } else { layout.decoding.encoding.output_encoding() };
    let mark = if has_mark || encoding != layout.decoding.encoding { "\u{feff}" } else { "" };
    let ending = if layout.preamble.ends_with("\r\n") { "\r\n" } else { "\n" };
    let [opening, between, closing, ending] = match &layout.origin {
        Some(Origin { envelope: [opening, between, closing], .. }) => {
            [opening, between, closing, ""]
        }
        None => [&layout.preamble, "", "", ending],
    };
    let mut out = BufWriter::new(out);
    let mut write = |text: &str| {
        out.write_all(&encoding.encode(text).0).map_err(storage::cannot("write", path))
    };
    write(&format!("{mark}{opening}"))?;
    for (at, raw) in raws.enumerate() {
        write(&format!("{}{}{ending}", if at > 0 { between } else { "" }, raw?))?;
    }
    write(closing)?;
    out.flush().map_err(storage::cannot("write", path))
}
