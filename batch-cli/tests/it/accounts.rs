//! Saying what became of each record, and mending it.

use serde_json::json;

use crate::support::{FIVE, RECEIPTS, assert_has, on_both, texts};

#[test]
fn the_keys_partition_the_input_after_a_failure_and_without_the_file() {
    on_both(|desk| {
        desk.db.execute(RECEIPTS);
        desk.trip_commit(3);
        desk.write("in.csv", "receipt_id,units\n6,6\n1,1\n2,x\n1,9\n3,3\n5,5\n");
        desk.error(
            1,
            "load in.csv --table receipts --chunk-size 2 --max-rejects 1 --on-duplicate last",
        );
        std::fs::remove_file(desk.path("in.csv")).unwrap();

        let balance = json!({ "records": 6, "accepted": 2, "filtered": 1, "rejected": 1, "unprocessed": 2, "left_out": 0 });
        assert_eq!(desk.json(0, "reconcile 1"), balance);
        let keys = |standing| desk.run(&format!("reconcile 1 --keys {standing}")).exits(0).stdout;
        assert_eq!(
            ["accepted", "filtered", "rejected", "unprocessed"].map(keys),
            ["1\n3\n", "1\n", "2\n", "5\n6\n"]
        );
        assert_eq!(desk.json(0, "reconcile 1 --keys unprocessed"), json!([["5"], ["6"]]));

        desk.json(0, "reconcile 1 --verify");
        desk.db.execute("DELETE FROM receipts WHERE receipt_id = 3");
        assert_eq!(desk.json(1, "reconcile 1 --verify")["verified"]["examples"], json!([["3"]]));
    });
}

#[test]
fn a_correction_reports_its_changes_and_asks_about_orphans() {
    on_both(|desk| {
        let load = "load in.csv --table receipts --key receipt_id";
        desk.write("in.csv", FIVE);
        desk.json(0, load);
        desk.write("in.csv", FIVE.replace("4,44", "4,82").replace("5,55\n", ""));
        desk.error(6, &format!("{load} --on-changed refuse"));
        assert_has(&desk.error(7, &format!("{load} --correct resent")), &["--orphans"]);
        let totals = &desk.json(0, &format!("{load} --correct resent --orphans delete"))["totals"];
        assert_eq!([&totals["unchanged"], &totals["updated"], &totals["deleted"]], [3, 1, 1]);
        assert_eq!(desk.receipts(), ["1|11", "2|22", "3|33", "4|82"]);

        assert_eq!(desk.json(0, "show 2")["corrects"], 1);
        assert_eq!(
            desk.json(0, "manifest 2")[0]["supersedes"],
            desk.json(0, "manifest 1")[0]["id"]
        );
        let changes = desk.json(0, "changes 2");
        assert_eq!(
            changes[0],
            json!({ "key": ["4"], "column": "units", "old": "44", "new": "82" })
        );
        assert_eq!(
            texts(&desk.json(0, "trace 4 --table receipts"), "outcome"),
            ["inserted", "updated"]
        );
        assert_eq!(
            texts(&desk.json(0, "trace 5 --table receipts"), "outcome"),
            ["inserted", "deleted"]
        );
        assert_eq!(desk.json(0, "trace 9 --table receipts"), json!([]));
    });
}

#[test]
fn mended_rejects_are_replayed_through_the_same_options_and_delete_nothing() {
    on_both(|desk| {
        desk.write("in.csv", "id;price\n1;1.000,5\n2;free\n3;3,25\n");
        let options =
            "--key id --types price=decimal --delete-missing --max-deletes 100% --archive done";
        desk.error(1, &format!("load in.csv --table prices {options}"));
        assert_has(&desk.error(7, "replay 1"), &["--max-rejects"]);
        desk.json(0, "restart 1 --max-rejects 1");

        desk.run("rejects 1 --to mend.txt").exits(0);
        assert_eq!(desk.read("mend.txt"), "id;price\n2;free\n");
        desk.error(1, "replay 1");
        desk.write("mend.txt", "id;price\n2;2,125\n");
        let replay = desk.json(0, "replay 1 mend.txt");
        assert_eq!(
            desk.rows("SELECT * FROM prices ORDER BY id"),
            ["1|1000.5", "2|2.125", "3|3.25"]
        );
        let link = &desk.json(0, &format!("show {}", replay["instance"]))["link"];
        assert_eq!((&link["kind"], &link["to"]), (&json!("replays"), &json!(1)));
        assert!(desk.path("mend.txt").exists());
        desk.error(4, "replay 1 mend.txt");
    });
}

#[test]
fn a_keyless_replay_appends_its_records_once() {
    on_both(|desk| {
        desk.db.execute("CREATE TABLE receipts (receipt_id integer, units integer)");
        desk.write("in.csv", "receipt_id,units\n1,1\n2,x\n3,y\n");
        desk.json(0, "load in.csv --table receipts --max-rejects 2");

        desk.write("whole.csv", "receipt_id,units\n1,1\n2,2\n3,3\n");
        assert_has(&desk.error(2, "replay 1 whole.csv"), &["3 records", "only 2"]);
        desk.write("mend.csv", "receipt_id,units\n2,2\n3,y\n");
        desk.json(0, "replay 1 mend.csv --max-rejects 1");
        desk.error(4, "replay 1 mend.csv");
        desk.error(4, "replay 1");
        desk.write("mend.csv", "receipt_id,units\n2,2\n3,3\n");
        desk.error(6, "replay 1 mend.csv");

        desk.write("last.csv", "receipt_id,units\n3,3\n");
        desk.json(0, "replay 2 last.csv");
        assert_eq!(desk.receipts(), ["1|1", "2|2", "3|3"]);
        desk.error(7, "replay 3");
    });
}

#[test]
fn rejects_that_the_database_now_takes_need_no_mending() {
    on_both(|desk| {
        desk.db.execute(
            "CREATE TABLE shops (id integer PRIMARY KEY); INSERT INTO shops VALUES (1);
             CREATE TABLE sales (id integer PRIMARY KEY, shop integer REFERENCES shops)",
        );
        desk.write("in.csv", "id,shop\n1,1\n2,2\n");
        desk.json(0, "load in.csv --table sales --max-rejects 1");
        desk.error(1, "replay 1");
        desk.db.execute("INSERT INTO shops VALUES (2)");
        assert_eq!(desk.json(0, "restart 2")["totals"]["inserted"], 1);
        assert_eq!(
            texts(&desk.json(0, "trace 2 --table sales"), "outcome").last().unwrap(),
            "inserted"
        );
    });
}

#[test]
fn a_dry_run_gives_the_counts_of_the_launch_and_writes_nothing() {
    on_both(|desk| {
        desk.db
            .execute(&format!("{RECEIPTS}; INSERT INTO receipts VALUES (1, 11), (2, 0), (9, 9)"));
        desk.write("in.csv", FIVE.replace("33", "x"));
        let load = "load in.csv --table receipts --delete-missing --max-deletes 1 --archive done";
        desk.error(1, &format!("{load} --dry-run"));
        let dry_run = desk.json(0, &format!("{load} --max-rejects 1 --dry-run"));
        assert_eq!(dry_run["steps"][0]["preview"]["rows"][1], json!(["2", "22"]));
        assert_eq!(desk.receipts(), ["1|11", "2|0", "9|9"]);
        assert_has(&desk.error(2, "show 1"), &["no job has run"]);
        assert_eq!(dry_run["totals"], desk.json(0, &format!("{load} --max-rejects 1"))["totals"]);
    });
}

#[test]
fn the_writing_flags_decide_what_happens_to_stored_rows() {
    on_both(|desk| {
        desk.db.execute(&format!("{RECEIPTS}; INSERT INTO receipts VALUES (1, 50), (2, 5)"));
        desk.write("in.csv", "receipt_id,units\n1,11\n2,22\n");
        let load =
            |code, flags| desk.json(code, &format!("load in.csv --table receipts --again {flags}"));
        assert_eq!(load(0, "--on-conflict keep")["totals"]["kept"], 2);
        assert_eq!(load(0, "--on-conflict reject --max-rejects 2")["totals"]["rejected"], 2);
        load(1, "--on-conflict fail");
        load(0, "--newer units");
        assert_eq!(desk.receipts(), ["1|50", "2|22"]);
    });
}
