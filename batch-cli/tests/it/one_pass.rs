//! Exports that are written while they are pinned.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use crate::support::{Desk, FIVE, on_both, on_sqlite};

const FORMATS: [&str; 5] = ["csv", "jsonl", "json", "xml", "parquet"];

/// Rows of this width fill several ranges of keys.
const WIDE_ROWS: u32 = 500;

fn numbers(count: u32) -> String {
    format!("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})")
}

fn wide_text(desk: &Desk<'_>) -> &'static str {
    if desk.is_postgres() { "repeat('00', 25000)" } else { "hex(zeroblob(25000))" }
}

/// Exports, and returns the instance, its file, and whether that was written in one pass.
fn export(desk: &Desk<'_>, words: &str, file: &str) -> (String, Vec<u8>, bool) {
    let instance = desk.json(0, &format!("export {words} --to {file}"))["instance"].to_string();
    let manifests = desk.json(0, &format!("manifest {instance}"));
    let is_one_pass = manifests[0]["version"].as_str().unwrap().ends_with("as written");
    (instance, fs::read(desk.path(file)).unwrap(), is_one_pass)
}

/// Both ways give the same records, types and keys.
#[track_caller]
fn assert_as_through_a_snapshot(desk: &Desk<'_>, words: &str, format: &str) {
    let [one, two] = [("one", ""), ("two", "--pin snapshot")].map(|(name, pin)| {
        let (instance, mut file, is_one_pass) =
            export(desk, &format!("{words} {pin}"), &format!("{name}.{format}"));
        assert_eq!(is_one_pass, pin.is_empty(), "{words} as {format}");
        // Row groups may end at other rows, so Parquet files are compared by what they hold.
        if format == "parquet" {
            let job = format!(
                "name = 'read-{instance}'\n[[step]]\nname = 'a'\n\
                 read.file = '{name}.parquet'\nwrite.file = '{name}.jsonl'"
            );
            desk.write("job.toml", job);
            desk.json(0, "run job.toml");
            file = desk.read(&format!("{name}.jsonl")).into();
        }
        (file, desk.run(&format!("reconcile {instance} --keys accepted")).exits(0).stdout)
    });
    let start = |file: &[u8]| String::from_utf8_lossy(&file[..file.len().min(2000)]).into_owned();
    assert_eq!(start(&one.0), start(&two.0), "{words} as {format}");
    assert!(one == two, "{words} as {format}");
}

#[test]
fn every_type_is_written_as_through_a_snapshot() {
    on_both(|desk| {
        let (bytes, some) =
            if desk.is_postgres() { ("bytea", r"'\x00ff'") } else { ("blob", "x'00ff'") };
        desk.db.execute(&format!(
            "CREATE TABLE t (id numeric, part text, yes boolean, small smallint, price numeric(15, 2),
                 huge numeric, ratio double precision, day date, at timestamp, instant timestamptz,
                 token uuid, document json, raw {bytes}, never integer, PRIMARY KEY (id, part));
             CREATE TABLE empty (id integer PRIMARY KEY, note text);
             INSERT INTO t (id, part) VALUES (2, '');
             INSERT INTO t VALUES (1.5, ' \"a\",\nb', true, -3, 12.30, 1234567890123456789012.5, 0.1,
                 '2031-03-29', '2031-03-29 21:00:00.5', '2031-03-29 21:00:00+02:00',
                 '6ba7b810-9dad-11d1-80b4-00c04fd430c8', '{{\"a\": [1, null]}}', {some}, NULL)"
        ));
        for format in FORMATS {
            for words in
                ["--table t", "--table empty", "--query 'SELECT part, price * 2 AS p FROM t'"]
            {
                assert_as_through_a_snapshot(desk, words, format);
            }
        }
    });
}

#[test]
fn ranges_of_keys_give_each_row_once_and_in_order() {
    on_both(|desk| {
        desk.db.execute(&format!(
            "CREATE TABLE t (shop text, id integer, wide text, PRIMARY KEY (shop, id));
             {} INSERT INTO t SELECT 'it''s \\' || (i / 7), i, {} FROM n",
            numbers(WIDE_ROWS),
            wide_text(desk)
        ));
        assert_as_through_a_snapshot(desk, "--table t", "csv");
        assert_as_through_a_snapshot(desk, "--table t --key shop,id", "json");
    });
}

#[test]
fn a_late_value_that_needs_another_type_gives_it_to_the_whole_column() {
    on_both(|desk| {
        let odd = if desk.is_postgres() { "7" } else { "'seven'" };
        desk.db.execute(&format!(
            "CREATE TABLE t (id integer PRIMARY KEY, amount numeric, units integer);
             {} INSERT INTO t SELECT i, i, i FROM n; INSERT INTO t VALUES (9999, 0.125, {odd})",
            numbers(3000)
        ));
        for format in ["jsonl", "parquet"] {
            assert_as_through_a_snapshot(desk, "--table t", format);
        }
    });
}

#[test]
fn a_null_in_a_primary_key_is_not_lost_between_ranges() {
    on_sqlite(|desk| {
        desk.db.execute(&format!(
            "CREATE TABLE t (id text PRIMARY KEY, wide text); INSERT INTO t VALUES (NULL, 'a');
             {} INSERT INTO t SELECT i, {} FROM n",
            numbers(WIDE_ROWS),
            wide_text(desk)
        ));
        assert_as_through_a_snapshot(desk, "--table t", "csv");
    });
}

#[test]
fn all_ranges_show_one_state_of_a_table_that_is_being_written() {
    on_both(|desk| {
        desk.db.execute(&format!(
            "CREATE TABLE t (id integer PRIMARY KEY, round integer, wide text);
             {} INSERT INTO t SELECT i, 0, {} FROM n",
            numbers(WIDE_ROWS),
            wide_text(desk)
        ));
        desk.run("migrate").exits(0);
        let (has_ended, database) = (AtomicBool::new(false), desk.db);
        let exports = std::thread::scope(|threads| {
            threads.spawn(|| {
                while !has_ended.load(Relaxed) {
                    database.execute("UPDATE t SET round = round + 1 WHERE id % 100 = 1");
                    std::thread::sleep(std::time::Duration::from_millis(3));
                }
            });
            let exports = [1, 2, 3].map(|n| desk.run(&format!("export --table t --to {n}.csv")));
            has_ended.store(true, Relaxed);
            exports
        });
        for (export, n) in exports.into_iter().zip(1..) {
            export.exits(0);
            let file = desk.read(&format!("{n}.csv"));
            let rounds = file.lines().skip(1).step_by(100).map(|line| line.split(',').nth(1));
            let rounds = Vec::from_iter(rounds);
            assert_eq!(rounds, [rounds[0]; 5]);
        }
    });
}

#[test]
fn a_value_that_the_format_cannot_hold_is_a_reject() {
    on_both(|desk| {
        desk.db.execute(
            "CREATE TABLE t (id integer PRIMARY KEY, note text);
             INSERT INTO t VALUES (1, 'a'), (2, 'b\u{1}'), (3, 'c')",
        );
        let (instance, file, is_one_pass) = export(desk, "--table t --max-rejects 1", "t.xml");
        assert!(!is_one_pass);
        assert_eq!(String::from_utf8(file).unwrap().matches("<id>").count(), 2);
        assert_eq!(desk.run(&format!("reconcile {instance} --keys rejected")).stdout, "2\n");
    });
}

#[test]
fn a_restart_publishes_a_sealed_draft_and_else_reads_the_table_again() {
    for (commit, is_draft_lost, units) in [(1, false, "82"), (2, false, "44"), (2, true, "82")] {
        on_both(|desk| {
            desk.write("in.csv", FIVE);
            desk.json(0, "load in.csv --table receipts --key receipt_id");
            let export = "export --table receipts --to out/t.csv";
            desk.trip_commit(commit);
            desk.error(1, export);
            desk.untrip();
            desk.db.execute("UPDATE receipts SET units = 82 WHERE receipt_id = 4");
            if is_draft_lost {
                fs::remove_dir_all(desk.path("out")).unwrap();
            }
            let restart = desk.json(0, export);
            assert_eq!((&restart["attempt"], &restart["totals"]["read"]), (&2.into(), &5.into()));
            assert_eq!(desk.read("out/t.csv"), FIVE.replace("44", units));
            assert_eq!(fs::read_dir(desk.path("out")).unwrap().count(), 1);
        });
    }
}

#[test]
fn a_dry_run_shows_rows_and_writes_nothing() {
    on_both(|desk| {
        desk.write("in.csv", FIVE);
        desk.json(0, "load in.csv --table receipts --key receipt_id");
        let shown = desk.run("export --table receipts --to out/t.csv --dry-run").exits(0).stdout;
        assert!(shown.contains("55"), "{shown}");
        assert!(!desk.path("out").exists());
    });
}
