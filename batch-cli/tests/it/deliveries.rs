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

#[test]
fn every_file_is_loaded_again_once_its_table_was_dropped() {
    for options in ["--key receipt_id", "--append"] {
        on_both(|desk| {
            deliver(desk, &[("in/a.csv", "1,1"), ("in/b.csv", "2,2"), ("in/c.csv", "3,3")]);
            let load = format!("load 'in/*.csv' --table receipts {options}");
            desk.json(0, &load);
            desk.db.execute("DROP TABLE receipts");
            desk.run(&format!("load in/b.csv --table receipts {options}")).exits(0);
            desk.run("purge --older-than 0s").exits(0);
            assert_eq!(texts(&desk.json(0, &load), "instance"), ["5", "4", "6"]);
            assert_eq!(texts(&desk.json(0, &load), "instance"), ["5", "4", "6"]);
            assert_eq!(desk.receipts(), ["1|1", "2|2", "3|3"]);
        });
    }
}

#[test]
fn a_table_that_comes_back_after_a_failed_load_is_not_filled_twice() {
    on_both(|desk| {
        deliver(desk, &[("a.csv", "1,1"), ("b.csv", "2,x")]);
        let into = "--table receipts --append --types units=integer";
        desk.json(0, &format!("load a.csv {into}"));
        desk.db.execute("ALTER TABLE receipts RENAME TO backup");
        desk.error(1, &format!("load b.csv {into}"));
        desk.db.execute("DROP TABLE IF EXISTS receipts");
        desk.db.execute("ALTER TABLE backup RENAME TO receipts");
        desk.error(4, &format!("load a.csv {into}"));
    });
}

#[test]
fn content_is_not_appended_again_in_another_packing() {
    on_both(|desk| {
        deliver(desk, &[("a.csv", "1,1"), ("b.csv", "1,1"), ("c.csv", "1,1")]);
        assert!(desk.script("gzip a.csv b.csv").status().unwrap().success());
        desk.json(0, "load a.csv.gz --table receipts");
        for resent in ["b.csv.gz", "c.csv"] {
            let said = desk.error(4, &format!("load {resent} --table receipts --append"));
            assert_has(&said, &["the same content as"]);
        }
        assert_eq!(desk.receipts(), ["1|1"]);
    });
}

#[test]
fn other_records_of_one_document_are_not_a_repeat() {
    on_both(|desk| {
        let document =
            r#"{"east": [{"receipt_id": 1, "units": 1}], "west": [{"receipt_id": 2, "units": 2}]}"#;
        desk.write("a.json", document);
        let load = "load '*.json' --table receipts --append --record-path";
        desk.json(0, &format!("{load} east"));
        desk.error(6, &format!("{load} west"));
        desk.json(0, &format!("{load} west --on-changed new"));
        assert_eq!(desk.receipts(), ["1|1", "2|2"]);
    });
}

#[test]
fn the_hints_lead_out_of_a_keyless_load_that_failed_and_was_mended() {
    on_both(|desk| {
        deliver(desk, &[("in/a.csv", "1,1"), ("in/b.csv", "2,2\n3,3\n4,4")]);
        let into = "--table receipts --append --chunk-size 1";
        desk.json(0, &format!("load in/a.csv {into}"));
        desk.trip("INSERT", "receipts", "NEW.units = 4");
        desk.error(1, &format!("load 'in/*.csv' {into}"));
        desk.untrip();
        deliver(desk, &[("in/b.csv", "2,2\n3,3\n4,5")]);
        let said = desk.error(6, &format!("load 'in/*.csv' {into}"));
        assert_has(&said, &["--correct", "b.csv alone"]);
        let said = desk.error(7, &format!("load in/b.csv {into} --correct mended"));
        assert_has(&said, &["delete those rows", "batchctl abandon 2", "--again --append"]);
        desk.db.execute("DELETE FROM receipts WHERE receipt_id > 1");
        desk.run("abandon 2 --reason mended").exits(0);
        desk.json(0, &format!("load in/b.csv {into} --again"));
        assert_eq!(desk.receipts(), ["1|1", "2|2", "3|3", "4|5"]);
    });
}

#[test]
fn a_table_that_is_put_back_after_another_load_is_not_filled_twice() {
    on_both(|desk| {
        deliver(desk, &[("in/a.csv", "1,1"), ("in/b.csv", "2,2"), ("new.csv", "3,3")]);
        let into = "--table receipts --append";
        desk.json(0, &format!("load 'in/*.csv' {into}"));
        desk.db.execute("ALTER TABLE receipts RENAME TO backup");
        desk.json(0, &format!("load new.csv {into}"));
        desk.db.execute("DROP TABLE receipts");
        desk.db.execute("ALTER TABLE backup RENAME TO receipts");
        assert_has(&desk.error(7, &format!("load 'in/*.csv' {into}")), &["old rows may be back"]);
        assert_eq!(desk.receipts(), ["1|1", "2|2"]);
    });
}

#[test]
fn a_file_that_is_passed_over_says_so_if_its_table_is_empty() {
    on_both(|desk| {
        deliver(desk, &[("in/a.csv", "1,1"), ("in/b.csv", "2,2")]);
        let load = format!("load 'in/*.csv' {INTO}");
        desk.json(0, &load);
        desk.db.execute("DELETE FROM receipts");
        assert_has(&desk.run(&load).exits(0).stdout, &["b.csv: instance 2", "its table is empty"]);
    });
}
