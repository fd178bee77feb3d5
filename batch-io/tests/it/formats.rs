//! Every format: what is written is read back, from any checkpoint.

use std::{fs, io::Write};

use batch_flow::testing::launch_and_crash;
use batch_io::{Csv, FieldType, FileTarget, Files, ReadOptions, RecordLayout, Records, Row};
use chrono::NaiveDate;
use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::workshop::{Workshop, job};

const NAMES: [&str; 7] = ["a.csv", "a.txt", "a.jsonl", "a.json", "a.xml", "a.xlsx", "a.parquet"];
/// The crash point that follows the commit of the first chunk.
const AFTER_FIRST_CHUNK: u64 = 7;
const COLUMNS: [(&str, FieldType); 9] = [
    ("id", FieldType::Integer),
    ("the word", FieldType::Text),
    ("count", FieldType::Integer),
    ("amount", FieldType::Decimal),
    ("ratio", FieldType::Float),
    ("ok", FieldType::Boolean),
    ("day", FieldType::Date),
    ("at", FieldType::Timestamp),
    ("raw", FieldType::Bytes),
];

/// A file of fixed width ends in `.txt`.
fn layout(name: &str, columns: &[&str]) -> Option<RecordLayout> {
    let rows: String = columns.iter().map(|column| format!("{column},32\n")).collect();
    name.ends_with(".txt").then(|| format!("column,length\n{rows}").parse().unwrap())
}

fn target(workshop: &Workshop, name: &str, columns: &[&str]) -> FileTarget {
    layout(name, columns).into_iter().fold(FileTarget::new(workshop.path(name)), FileTarget::layout)
}

fn source<T>(workshop: &Workshop, name: &str, columns: &[&str]) -> Records<T> {
    Records::from_files(Files::at(workshop.path(name)))
        .configure(|options| options.file.fixed.layout = layout(name, columns))
}

fn with_types(options: &mut ReadOptions) {
    options.types = COLUMNS.map(|(name, kind)| (name.to_owned(), kind)).into();
}

/// Text that the format of `name` can hold.
fn word(rng: &mut Rng, name: &str) -> String {
    let plain = ["é", "東", "😀", "\"", ",", ";", "<", "&", "]]>", "\\", "=1+1", "007", "_x0041_"];
    let spaces = [" ", "\t", "\n", "\r", "\r\n"];
    let is_fixed = name.ends_with(".txt");
    let pieces = [&plain[..], if is_fixed { &[] } else { &spaces }].concat();
    let shortest = usize::from(is_fixed || name.ends_with(".xlsx"));
    (0..rng.usize(shortest..5)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

fn table(rng: &mut Rng, name: &str, rows: usize) -> String {
    let mut text = COLUMNS.map(|(name, _)| name).join(",");
    for id in 0..rows {
        let day = format!("{}-{:02}-{:02}", rng.u16(1800..2200), rng.u8(1..13), rng.u8(1..29));
        let fraction = ["", ".25", ".000001"][rng.usize(..3)];
        let (whole, fine) = (rng.i64(..) >> rng.u8(..64), rng.u16(..1000) * 10 + 1);
        let cells = [
            format!("\"{}\"", word(rng, name).replace('"', "\"\"")),
            (rng.i64(..) >> rng.u8(..64)).to_string(),
            format!("{whole}.{fine:04}"),
            format!("{:e}", rng.f64() * 10_f64.powi(rng.i32(-30..30))),
            rng.bool().to_string(),
            day.clone(),
            format!("{day} 23:59:{:02}{fraction}", rng.u8(..60)),
            format!("\\x{:04x}", rng.u16(..)),
        ];
        let cells = cells.map(|cell| if id > 0 && rng.u8(..5) == 0 { String::new() } else { cell });
        text += &format!("\n{id},{}", cells.join(","));
    }
    text
}

/// Writes `name`, and gives the same rows as CSV.
fn write_table(workshop: &mut Workshop, seed: u64, name: &str, rows: usize) -> String {
    let text = table(&mut Rng::with_seed(seed), name, rows);
    workshop.launch.again = true;
    for name in ["expected.csv", name] {
        let target = target(workshop, name, &COLUMNS.map(|(name, _)| name));
        workshop.run(workshop.csv(&text).configure(with_types), target).unwrap();
    }
    workshop.read("expected.csv")
}

/// Reads `name` in a launch that crashes at `point` and in one more. Says whether it crashed.
fn read_table(from: &Workshop, name: &str, chunk: usize, point: u64, expected: &str) -> bool {
    let workshop = Workshop::sqlite().chunks_of(chunk);
    let mut source = source::<Row>(from, name, &COLUMNS.map(|(name, _)| name));
    if name != "a.parquet" {
        source = source.configure(with_types);
    }
    let job = job(source, FileTarget::new(workshop.path("back.csv")));
    let crashed = launch_and_crash(&workshop.launcher(), &job, &workshop.launch, point).is_none();
    let again = workshop.launcher().launch(&job, &workshop.launch).map(drop);
    assert!(workshop.path("back.csv").exists(), "{name}, crash {point}: {again:?}");
    assert_eq!(workshop.read("back.csv"), expected, "{name}, crash {point}");
    crashed
}

#[test]
fn what_is_written_is_read_back() {
    for name in NAMES {
        let mut workshop = Workshop::sqlite();
        for seed in 0..4 {
            let expected = write_table(&mut workshop, seed, name, 100);
            read_table(&workshop, name, 7, u64::MAX, &expected);
        }
    }
}

#[test]
fn reading_resumes_at_any_checkpoint() {
    for name in NAMES {
        let mut workshop = Workshop::sqlite();
        let expected = write_table(&mut workshop, 9, name, 5);
        let crashes = (0..).take_while(|point| read_table(&workshop, name, 2, *point, &expected));
        assert!(crashes.count() > 3);
    }
}

#[test]
fn reading_resumes_past_the_first_block_also_in_a_compressed_file() {
    for name in ["a.jsonl", "a.json", "a.parquet"] {
        let mut workshop = Workshop::sqlite();
        let expected = write_table(&mut workshop, 3, name, 12_000);
        let bytes = fs::read(workshop.path(name)).unwrap();
        let packed = if name.len() % 2 == 0 {
            zstd::encode_all(&bytes[..], 1).unwrap()
        } else {
            let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            packed.write_all(&bytes).unwrap();
            packed.finish().unwrap()
        };
        workshop.write(name, packed);
        assert!(read_table(&workshop, name, 11_500, AFTER_FIRST_CHUNK, &expected));
    }
}

#[test]
fn a_file_is_the_same_byte_for_byte_after_any_crash() {
    let words = "id,word\n1,crème\n2,東京\n3,größe\n4,plain\n5,żółw\n";
    for name in NAMES.map(|name| format!("out/{name}")) {
        let mut files = Vec::new();
        for point in 0.. {
            let workshop = Workshop::sqlite().chunks_of(2);
            let job = job(workshop.csv(words), target(&workshop, &name, &["id", "word"]));
            let report = launch_and_crash(&workshop.launcher(), &job, &workshop.launch, point);
            files.extend(fs::read(workshop.path(&name)));
            let _ = workshop.launcher().launch(&job, &workshop.launch);
            files.push(fs::read(workshop.path(&name)).unwrap());
            assert_eq!(fs::read_dir(workshop.path("out")).unwrap().count(), 1, "{name} {point}");
            if report.is_some() {
                break;
            }
        }
        assert!(files.len() > 5 && files.iter().all(|file| *file == files[0]), "{name}");
    }
}

#[derive(Serialize, Deserialize)]
struct Sale {
    id: u32,
    code: String,
    day: Option<NaiveDate>,
    tags: Vec<String>,
}

#[test]
fn typed_records_pass_through_every_format() {
    let text = "id,code,day,tags\n1,007,2031-02-08,\"[\"\"a\"\"]\"\n2,12,,[]\n";
    let columns = ["id", "code", "day", "tags"];
    for name in NAMES {
        let mut workshop = Workshop::sqlite();
        workshop.launch.again = true;
        let sales = Csv::<Sale>::from_path(workshop.write("in.csv", text));
        workshop.run(sales, target(&workshop, name, &columns)).unwrap();
        let back = FileTarget::new(workshop.path("back.csv"));
        workshop.run(source::<Sale>(&workshop, name, &columns), back).unwrap();
        assert_eq!(workshop.read("back.csv"), text, "{name}");
    }
}
