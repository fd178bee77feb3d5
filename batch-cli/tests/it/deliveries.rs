//! Several files, and drop folders.

use std::{fs::File, time::SystemTime};

use serde_json::json;

use crate::support::{Desk, assert_has, on_both, texts};

const INTO: &str = "--table receipts --key receipt_id --types units=integer";

fn deliver(desk: &Desk<'_>, files: &[(&str, &str)]) {
    for (name, record) in files {
        desk.write(name, format!("receipt_id,units\n{record}\n"));
    }
}

#[test]
fn several_files_stop_at_a_failure_unless_told_to_keep_going() {
    on_both(|desk| {
        deliver(desk, &[("a.csv", "1,1"), ("b.csv", "2,x"), ("c.csv", "3,3")]);
        let load = format!("load a.csv b.csv c.csv {INTO}");
        assert_eq!(texts(&desk.json(1, &load), "status"), ["COMPLETED", "FAILED"]);
        let going_on = desk.json(1, &format!("{load} --keep-going"));
        assert_eq!(texts(&going_on, "each"), ["a.csv", "b.csv", "c.csv"]);
        assert_eq!(texts(&going_on, "passed_over"), ["already complete", "null", "null"]);

        deliver(desk, &[("b.csv", "2,2")]);
        assert_eq!(texts(&desk.json(0, &load), "instance"), ["1", "2", "3"]);
        assert_eq!(desk.receipts(), ["1|1", "2|2", "3|3"]);
        desk.json(0, &load);
    });
}

#[test]
fn files_together_are_one_input() {
    on_both(|desk| {
        deliver(desk, &[("a.csv", "1,1"), ("b.csv", "1,2")]);
        assert_has(
            &desk.error(1, &format!("load a.csv b.csv --together {INTO}")),
            &["b.csv, line 2"],
        );
        deliver(desk, &[("b.csv", "2,2")]);
        let report = desk.json(0, &format!("load '*.csv' --together {INTO}"));
        assert_eq!([&report["instance"], &report["totals"]["read"]], [1, 2]);
        desk.error(2, &format!("load a.csv - --together {INTO}"));
    });
}

#[test]
fn a_drop_folder_is_emptied_of_all_but_young_files() {
    on_both(|desk| {
        deliver(desk, &[("inbox/a.csv", "1,1"), ("inbox/b.csv", "2,2"), ("inbox/.c.csv", "3,3")]);
        let age = |name| {
            File::open(desk.path(name)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap()
        };
        age("inbox/a.csv");
        age("inbox/.c.csv");
        let load = format!("load 'inbox/*.csv' {INTO} --min-age 1h --archive done");
        assert_eq!(desk.json(0, &format!("{load} --together"))["instance"], json!(null));
        assert_eq!(texts(&desk.json(0, &load), "instance"), ["1", "null"]);
        assert_eq!(
            desk.json(0, "manifest 1")[0]["parts"][0]["archived"],
            json!(desk.path("done/a.csv"))
        );

        age("inbox/b.csv");
        assert_eq!(texts(&desk.json(0, &load), "instance"), ["2"]);
        assert_eq!(desk.json(0, &load), json!([]));
        assert_eq!(desk.receipts(), ["1|1", "2|2"]);
        desk.error(4, &format!("load inbox/a.csv {INTO} --archive done"));
        desk.error(2, &format!("load 'inbox/*.cvs' {INTO}"));
    });
}

#[test]
fn an_input_with_another_digest_than_expected_is_refused() {
    on_both(|desk| {
        desk.write("in.csv", "a\n1\n");
        let sha256 = "309b0e45a73d3fc5325e2b6ed0a01ef8b9cde6b05a5633c1f893f970d52bfddc";
        desk.error(6, &format!("load in.csv --table t --expect-sha256 {}", "0".repeat(64)));
        assert_eq!(desk.json(0, "list"), json!([]));
        desk.json(0, &format!("load in.csv --table t --expect-sha256 {sha256}"));
        assert_eq!(desk.json(0, "manifest 1")[0]["sha256"], sha256);
    });
}
