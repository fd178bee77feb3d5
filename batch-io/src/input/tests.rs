//! Records that keep their types are read just as their text is.

use batch_core::{
    Context, Result, Source, VisitId,
    connector::{ChunkSize, Comparison, Input, OpenCache, Opening, Pinned, Requirements},
    ledger::Manifest,
    schema::{Column, ColumnProfile, ColumnType, Field, Fold, Typing},
    store::{Progress, Slot},
};

use super::{Fetched, Provider, ReadOptions, ReadPlan, Records};
use crate::{
    Cell, Decimal, FieldType,
    format::{Form, RecordBuffer},
};

/// Rows of a number `n` and a value `v`.
struct Values(Vec<Cell<'static>>, Form);

fn fields() -> [Field; 2] {
    ["n", "v"].map(|name| Field { name: name.to_owned(), kind: ColumnType::Any })
}

impl Provider for Values {
    fn fetch(&self, cx: &Context, _: &ReadOptions, _: &Requirements) -> Result<Option<Fetched>> {
        let mut buffer = RecordBuffer::new(cx, &fields())?.in_form(self.1);
        for (n, value) in (1..).zip(&self.0) {
            buffer.push([Cell::Integer(n), value.borrowed()])?;
        }
        Ok(Some(vec![buffer.finish("rows".to_owned(), Vec::new())?].into()))
    }
}

/// Each row and reject, as a restart reads them.
fn read(cx: &Context, records: &Records, manifest: &Manifest) -> Vec<String> {
    let progress = Progress::start(Slot { visit: VisitId(0), partition: 0 });
    let cache = OpenCache::default();
    let opening = Opening { manifest, findings: None, progress: &progress, cache: &cache };
    let (mut reader, mut seen) = (records.open(cx, &opening).unwrap(), Vec::new());
    while let Some(chunk) = reader.read(ChunkSize::default()).unwrap() {
        for (index, row) in chunk.items {
            seen.push(format!("{:?} {:?}", row.cell(1), chunk.origin.reject(index, String::new())));
        }
        seen.extend(chunk.outcome.rejects.iter().map(|reject| format!("{reject:?}")));
    }
    seen
}

/// All that the pin and the reader say of the records.
fn pin_and_read(cx: &Context, records: &Records, requirements: &Requirements) -> Vec<String> {
    let Pinned { manifest, findings } = match records.pin(cx, requirements) {
        Ok(pinned) => pinned.unwrap(),
        Err(error) => return vec![error.to_string()],
    };
    let mut seen = vec![format!("{:?}", (&manifest.fields, &manifest.notes, manifest.records))];
    seen.extend(findings.key_blocks().map(|keys| format!("{:?}", keys.unwrap())));
    seen.extend(findings.rejects().map(|reject| format!("{:?}", reject.unwrap())));
    seen.extend(read(cx, records, &manifest));
    seen
}

/// The edges of each type, a column with none of them, and one with all.
fn columns_of_values() -> Vec<Vec<Cell<'static>>> {
    const DAY: i64 = 86_400_000_000;
    let integers = [0, 1, 1, -1, 40_000, (1 << 29) - 1, 1 << 29, -1 << 29, i64::MAX, i64::MIN];
    let decimals = [(0, 2), (1250, 3), (-5, 17), (7, 0), (10_i64.pow(17) - 1, 1), (i64::MAX, 18)];
    let floats = [0.1, -0.0, 5.0, 1e20, 1e21, 5e-324, 16_777_217.0, f64::MIN, f64::NAN];
    let days = [0, 20_000, -719_162, 2_932_896];
    let times = [0, -1, 250_000, 1_806_201_000_000_000, -719_162 * DAY, 2_932_897 * DAY - 1];
    let texts = ["", " ", "7", " x", "a,\"b\"", "one\ntwo\r\nthree\r", "\nżół\0", "\x1a", "&\n"];
    let long = [63, 64, 5_000].map(|length| Cell::Text("x".repeat(length).into()));
    let mut columns: Vec<Vec<_>> = vec![
        integers.map(Cell::Integer).into(),
        decimals.map(|(units, scale)| Cell::Decimal(Decimal::new(units, scale))).into(),
        floats.map(Cell::Float).into(),
        days.map(Cell::Date).into(),
        times.map(Cell::Timestamp).into(),
        times.map(Cell::Instant).into(),
        [true, false].map(Cell::Boolean).into(),
        texts.map(Cell::text).into_iter().chain(long).collect(),
        vec![Cell::Bytes(vec![0, 255].into())],
        vec![Cell::LongDecimal("18446744073709551617.5".into()), Cell::Integer(3)],
        vec![Cell::Date(i32::MAX), Cell::Date(2_932_897), Cell::Timestamp(i64::MIN), Cell::Date(1)],
    ];
    columns.push(columns.concat());
    columns.push(Vec::new());
    columns.iter_mut().for_each(|column| column.push(Cell::Null));
    columns
}

fn targets() -> Vec<Requirements> {
    let kinds = [
        ColumnType::Boolean,
        ColumnType::Integer { bits: 16 },
        ColumnType::INTEGER,
        ColumnType::Decimal { bounds: Some((6, 2)), significant: None },
        ColumnType::Decimal { bounds: None, significant: Some(15) },
        ColumnType::Float { bits: 32 },
        ColumnType::FLOAT,
        ColumnType::Text { length: Some(4) },
        ColumnType::Date,
        ColumnType::Timestamp { precision: 0 },
        ColumnType::INSTANT,
        ColumnType::Json,
        ColumnType::Any,
    ];
    let column = |kind, typing| Column {
        name: "v".to_owned(),
        kind,
        nullable: true,
        fold: Fold::Exact,
        profile: ColumnProfile { typing, ..ColumnProfile::default() },
    };
    let inferred = [Typing::Inferred, Typing::Widening].map(|it| column(ColumnType::INTEGER, it));
    let columns = kinds.map(|kind| column(kind, Typing::default())).into_iter().chain(inferred);
    let tables = columns.map(|column| vec![column]).chain([Vec::new()]);
    let by_either_key = |columns: Vec<Column>| {
        ["n", "v"].map(|key| Requirements {
            key: vec![key.to_owned()],
            columns: columns.clone(),
            ..Requirements::default()
        })
    };
    tables.flat_map(by_either_key).collect()
}

#[test]
fn typed_records_give_the_rows_keys_and_rejects_of_their_text() {
    let folder = tempfile::tempdir().unwrap();
    let cx = Context::detached(folder.path().join("work"));
    let changes: [fn(&mut ReadOptions); 7] = [
        |_| (),
        |options| options.spelling.null = ["1", "true", "1970-01-01"].map(String::from).into(),
        |options| options.spelling.null = ["NaN", "-"].map(String::from).into(),
        |options| options.spelling.thousands_mark = Some('.'),
        |options| options.spelling.date_format = Some("%Y-%d-%m".to_owned()),
        |options| options.spelling.timezone = Some(chrono_tz::Europe::Berlin),
        |options| options.types = [("v".to_owned(), FieldType::Decimal)].into(),
    ];
    for values in columns_of_values() {
        for requirements in targets() {
            for (at, change) in changes.iter().enumerate() {
                let [typed, text] = [Form::Typed, Form::Text].map(|form| {
                    let records = Records::new(Values(values.clone(), form)).configure(change);
                    pin_and_read(&cx, &records, &requirements)
                });
                assert_eq!(typed, text, "change {at}, {requirements:?}");
            }
        }
    }
}

#[test]
fn typed_records_keep_their_lines_across_blocks() {
    let folder = tempfile::tempdir().unwrap();
    let cx = Context::detached(folder.path().join("work"));
    let value = |n: usize| Cell::Text(format!("{}\r", "&\n".repeat(n % 900)).into());
    let [typed, text] = [Form::Typed, Form::Text].map(|form| {
        let records = Records::new(Values((0..3_000).map(value).collect(), form));
        let manifest = records.pin(&cx, &Requirements::default()).unwrap().unwrap().manifest;
        assert!(ReadPlan::of(&manifest).unwrap().blocks.len() > 2);
        read(&cx, &records, &manifest)
    });
    assert!(typed.len() == 3_000 && typed == text);
}

#[test]
fn damage_to_typed_records_is_found_wherever_it_is() {
    use std::os::unix::fs::FileExt;

    let folder = tempfile::tempdir().unwrap();
    let cx = Context::detached(folder.path().join("work"));
    let values = vec![Cell::Text("é".repeat(40).into()), Cell::Float(0.5), Cell::text("ż")];
    let key = vec!["v".to_owned()];
    let records: Records = Records::new(Values(values, Form::Typed));
    let pinned = records.pin(&cx, &Requirements { key, ..Default::default() }).unwrap().unwrap();
    let files = &super::pin::PinFindings::of(&*pinned.findings).unwrap().files;
    let crate::format::Content::Held(file, range) = &files[0].content else { unreachable!() };
    for at in range.clone() {
        let mut sound = [0];
        file.read_exact_at(&mut sound, at).unwrap();
        for damaged in [0xff, sound[0] ^ 1] {
            file.write_all_at(&[damaged], at).unwrap();
            let comparison = super::compare::compare(files, &pinned.manifest).unwrap();
            assert!(matches!(comparison, Comparison::Changed(_)));
        }
        file.write_all_at(&sound, at).unwrap();
    }
}

/// Version 0.1 pinned the rows of a table as CSV.
#[cfg(feature = "database")]
#[test]
fn a_table_is_read_again_in_the_form_that_was_pinned() {
    use sha2::{Digest, Sha256};

    use crate::Sources;

    batch_repository::TestDatabase::each(|test| {
        let folder = tempfile::tempdir().unwrap();
        let cx = Context::detached(folder.path().join("work"));
        test.execute("CREATE TABLE t (n int PRIMARY KEY, v text)");
        test.execute("INSERT INTO t VALUES (1, 'a,b'), (2, NULL)");
        let table: Records = test.database().table("t");
        let text = Records::new(Values(vec![Cell::text("a,b"), Cell::Null], Form::Text));
        let pin = |it: &Records| it.pin(&cx, &Requirements::default()).unwrap().unwrap().manifest;
        let (old, new) = (pin(&text), pin(&table));
        assert_eq!(old.sha256, hex::encode(Sha256::digest("n,v\n1,\"a,b\"\n2,\n")));
        assert_eq!(ReadPlan::of(&new).unwrap().parts[0].layout.form, Form::Typed);
        let values = |manifest| -> Vec<_> {
            let value = |seen: String| seen.split(' ').next().unwrap().to_owned();
            read(&cx, &table, manifest).into_iter().map(value).collect()
        };
        for manifest in [&old, &new] {
            assert_eq!(table.compare(&cx, manifest).unwrap(), Comparison::Same);
            assert_eq!(values(manifest), ["Text(\"a,b\")", "Null"]);
        }
        test.execute("UPDATE t SET v = 'c' WHERE n = 2");
        for manifest in [&old, &new] {
            let Comparison::Changed(how) = table.compare(&cx, manifest).unwrap() else { panic!() };
            assert!(how.contains("record 2 (line 3"), "{how}");
        }
    });
}

/// Version 0.1 rendered Parquet as CSV.
#[cfg(feature = "parquet")]
#[test]
fn parquet_is_rendered_again_in_the_form_that_was_pinned() {
    use crate::{
        Files, Format,
        format::{Layout, render},
    };

    let folder = tempfile::tempdir().unwrap();
    let (cx, path) = (Context::detached(folder.path().join("work")), folder.path().join("in"));
    let (options, requirements) = (ReadOptions::default(), Requirements::default());
    let origin = serde_json::json!({ "format": Format::Parquet, "envelope": ["", "", ""] });
    let layout = Layout {
        origin: Some(serde_json::from_value(origin).unwrap()),
        preamble: "n,v\n".to_owned(),
        kinds: vec![ColumnType::INTEGER, ColumnType::Date],
        ..Layout::new(Default::default(), vec!["n".to_owned(), "v".to_owned()])
    };
    let rows = ["1,2031-01-02", "2,"].map(|row| Ok(row.to_owned())).into_iter();
    let out = std::fs::File::create(&path).unwrap();
    layout.write_rejects(rows, &path, folder.path(), &out).unwrap();

    let files = Files::at(path);
    let file = files.fetch(&cx, &options, &requirements).unwrap().unwrap().files.remove(0);
    let text = render(&cx, file, options.request(&requirements), Some(&layout)).unwrap();
    let rendered = std::io::read_to_string(text.open_text(0).unwrap()).unwrap();
    assert_eq!(rendered, "n,v\n1,2031-01-02\n2,\n");
    let (old, _) = super::pin::pin(&cx, vec![text], &options, &requirements, None).unwrap();
    let records = Records::from_files(files);
    let new = records.pin(&cx, &requirements).unwrap().unwrap().manifest;
    assert_eq!(ReadPlan::of(&new).unwrap().parts[0].layout.form, Form::Typed);
    assert_eq!(read(&cx, &records, &old).len(), 2);
    assert_eq!(read(&cx, &records, &old), read(&cx, &records, &new));
}
