//! The format and the storage of the example `extend`, which use only public items.

#[path = "../../examples/extend/bucket.rs"]
mod bucket;
#[path = "../../examples/extend/ltsv.rs"]
mod ltsv;

use std::{fs::File, io::Write, ops::RangeInclusive};

use batch_core::{Error, ErrorKind, Source, Target};
use batch_flow::{Job, LaunchError, Report, Step};
use batch_io::{Cell, FileTarget, Files, LocalStorage, Records, Row, Storage};
use bucket::Bucket;
use ltsv::{LtsvReader, LtsvWriter};

use crate::workshop::{Workshop, said};

fn lines(ids: RangeInclusive<u32>) -> String {
    ids.map(|id| format!("id:{id}\tname:n{id}\n")).collect()
}

fn source(bucket: &Bucket, labels: &'static [&'static str]) -> Records {
    let files = Files::matching(["in/*.ltsv"]).in_storage(bucket.clone());
    Records::from_files(files).in_format(LtsvReader(labels))
}

/// Launches a step that fails at the record whose name is `failing`.
fn launch(
    workshop: &Workshop,
    source: impl Source<Item = Row> + 'static,
    target: impl Target<Row> + 'static,
    failing: &'static str,
) -> Result<Report, LaunchError> {
    let process = move |row: Row| match row.get("name") == Some(Cell::text(failing)) {
        true => Err(Error::failed("it is down").into()),
        false => Ok(Some(row)),
    };
    let step = Step::chunk("step").read(source).process(process).write(target);
    workshop.launcher().launch(&Job::builder("job").start(step).build().unwrap(), &workshop.launch)
}

#[test]
fn a_load_restarts_exactly_and_refuses_changed_input() {
    Workshop::each(|workshop| {
        let (workshop, bucket) = (workshop.chunks_of(3), Bucket::default());
        bucket.put("in/2.ltsv", lines(1..=5));
        bucket.put("in/10.ltsv", lines(6..=10));
        bucket.put("in/.11.ltsv", lines(11..=11));
        // With no key, a record that is written twice would show.
        workshop.db.execute("CREATE TABLE t (id integer, name text)");
        let load = |labels, failing| {
            let table = batch_io::Tables::upsert(&workshop.db.database(), "t").append();
            launch(&workshop, source(&bucket, labels), table, failing)
        };
        let ids = || workshop.rows("SELECT id FROM t ORDER BY id").join(" ");

        assert!(said(load(&["id", "name"], "n8").unwrap_err()).contains("it is down"));
        assert_eq!(ids(), "1 2 3 4 5 6");

        bucket.put("in/10.ltsv", lines(6..=10).replace("n9", "x9"));
        let changed = load(&["id", "name"], "").unwrap_err();
        assert_eq!(changed.kind(), ErrorKind::InputChanged);
        assert!(said(changed).contains("in/10.ltsv has changed since it was pinned: record 4"));

        bucket.put("in/10.ltsv", lines(6..=10));
        assert!(said(load(&["name", "id"], "").unwrap_err()).contains("ltsv, labels name,id"));
        assert_eq!(ids(), "1 2 3 4 5 6");

        load(&["id", "name"], "").unwrap();
        assert_eq!(ids(), "1 2 3 4 5 6 7 8 9 10");
    });
}

#[test]
fn rejects_are_written_as_csv() {
    let (workshop, bucket) = (Workshop::sqlite().tolerant(), Bucket::default());
    bucket.put("in/1.ltsv", "id:1\tname:a\nid:two\tname:b,c\n");
    workshop.db.execute("CREATE TABLE t (id integer PRIMARY KEY, name text)");
    workshop.run(source(&bucket, &["id", "name"]), workshop.table()).unwrap();
    workshop.ledger(1, |ledger| ledger.write_rejects(&workshop.path("rejects")).unwrap());
    assert_eq!(workshop.read("rejects"), "id,name\ntwo,\"b,c\"\n");
}

#[test]
fn an_output_is_published_only_once_it_is_whole() {
    let (workshop, bucket) = (Workshop::sqlite().chunks_of(3).tolerant(), Bucket::default());
    let rows: String = (1..=10).map(|id| format!("{id},n{id}\n")).collect();
    bucket.put("in.csv", format!("id,name\n{rows}11,a\tb\n"));
    let copy = |path: &str, failing| {
        let source = Records::from_files(Files::at("in.csv").in_storage(bucket.clone()));
        let target = FileTarget::new(path).in_storage(bucket.clone()).in_format(LtsvWriter);
        launch(&workshop, source, target, failing)
    };
    assert!(said(copy("in.csv", "").unwrap_err()).contains("is this step's own input"));
    copy("out", "n8").unwrap_err();
    assert_eq!(bucket.get("out"), None);
    // The restart keeps the draft, so it does not come to the first record again.
    copy("out", "n1").unwrap();
    assert_eq!(*bucket.get("out").unwrap(), *lines(1..=10).as_bytes());
    assert_eq!(workshop.rejects(), [r#"line 12: column name: "a\tb" has a tab or a line end"#]);
}

#[test]
fn a_member_of_a_zip_archive_is_read_from_a_storage() {
    let workshop = Workshop::sqlite();
    let mut archive = zip::ZipWriter::new(File::create(workshop.path("draft")).unwrap());
    archive.start_file("a.ltsv", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(lines(1..=2).as_bytes()).unwrap();
    archive.finish().unwrap();
    let path = workshop.path("new/a.zip").display().to_string();
    LocalStorage.publish(&path, &mut File::open(workshop.path("draft")).unwrap()).unwrap();

    let bucket = Bucket::default();
    bucket.put("in/a.ltsv", std::fs::read(path).unwrap());
    workshop.run(source(&bucket, &["id", "name"]), workshop.table()).unwrap();
    assert_eq!(workshop.rows("SELECT * FROM t ORDER BY id"), ["1|n1", "2|n2"]);
}
