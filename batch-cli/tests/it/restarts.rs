//! Launching again after a failure.

use std::fs::File;

use serde_json::json;

use crate::support::{Desk, FIVE, RECEIPTS, Ran, assert_has, on_both, receipts, texts};

const LOAD: &str = "load in.csv --table receipts --chunk-size 2";

#[test]
fn a_changed_input_is_refused_and_the_pinned_one_goes_on() {
    on_both(|desk| {
        desk.db.execute(RECEIPTS);
        desk.trip("INSERT", "receipts", "NEW.receipt_id = 3");
        desk.write("in.csv", FIVE);
        assert_eq!(desk.json(1, LOAD)["totals"]["inserted"], 2);

        desk.write("in.csv", FIVE.replace("4,44", "4,82"));
        let refused = desk.json(6, LOAD);
        assert_eq!(refused["error"]["kind"], "input_changed");
        assert_has(refused["error"]["message"].as_str().unwrap(), &["in.csv", "record 4"]);
        assert_eq!(refused.as_object().unwrap().keys().collect::<Vec<_>>(), ["error", "instance"]);
        assert_eq!(desk.receipts(), ["1|11", "2|22"]);
        assert_eq!(desk.attempts(1), ["FAILED"]);

        desk.write("in.csv", FIVE);
        desk.untrip();
        let report = desk.json(0, LOAD);
        assert_eq!((&report["instance"], &report["attempt"]), (&json!(1), &json!(2)));
        assert_eq!(report["steps"][0]["counts"]["read"], 3);
        assert_eq!(report["totals"]["read"], 5);
        assert_eq!(desk.receipts(), ["1|11", "2|22", "3|33", "4|44", "5|55"]);

        assert_eq!(desk.json(4, LOAD)["error"]["kind"], "already_complete");
        let tolerated = desk.json(0, &format!("{LOAD} --ok-if-complete"));
        assert_eq!((&tolerated["status"], tolerated.get("error")), (&json!("COMPLETED"), None));
    });
}

#[test]
fn an_input_is_compared_by_its_bytes_and_not_by_size_and_time() {
    on_both(|desk| {
        desk.trip_commit(3);
        desk.write("in.csv", receipts(10));
        let load = format!("{LOAD} --key receipt_id");
        desk.error(1, &load);
        desk.untrip();
        let modified = desk.path("in.csv").metadata().unwrap().modified().unwrap();
        for (old, new) in [("units\n", "units\n0,0\n"), ("7,7", "7,8")] {
            desk.write("in.csv", receipts(10).replace(old, new));
            File::open(desk.path("in.csv")).unwrap().set_modified(modified).unwrap();
            assert_has(&desk.error(6, &load), &["in.csv", "changed", "--correct"]);
            assert_eq!(desk.count("receipts"), 4);
        }
        desk.write("in.csv", receipts(10));
        assert_eq!(desk.json(0, &load)["totals"]["inserted"], 10);
    });
}

#[test]
fn bad_records_are_all_listed_before_any_write_and_can_be_set_aside() {
    on_both(|desk| {
        desk.db.execute(RECEIPTS);
        desk.write(
            "in.csv",
            "receipt_id,units\n1,11\n2,lots\n3,33\n1,12\n4,44\n5,-5\n6,1.5\n7,77\n",
        );
        let listed = ["line 3", "units", "\"lots\"", "line 5", "line 8", "\"1.5\""];
        assert_has(&desk.error(1, LOAD), &listed);
        assert_eq!(desk.count("receipts"), 0);
        let rejects = desk.json(0, "rejects 1");
        assert_eq!(texts(&rejects, "line"), ["3", "5", "8"]);
        assert_eq!(texts(&rejects, "blocking"), ["true"; 3]);
        assert_eq!((&rejects[0]["key"], &rejects[0]["raw"]), (&json!(["2"]), &json!("2,lots")));

        // Only the database can tell that line 7 is bad too.
        let failed = desk.run("load in.csv --table receipts --max-rejects 3 --chunk-size 4");
        assert_has(&failed.exits(1).stderr, &["line 7"]);
        assert_eq!(desk.receipts(), ["1|11", "3|33"]);

        let report = desk.json(0, &format!("{LOAD} --max-rejects 4"));
        assert_eq!(report["exit_code"], "COMPLETED WITH SKIPS");
        assert_eq!(desk.receipts(), ["1|11", "3|33", "4|44", "7|77"]);
        let rejects = desk.json(0, "rejects 1");
        assert_eq!(texts(&rejects, "line"), ["3", "5", "7", "8"]);
        assert_eq!(texts(&rejects, "blocking"), ["false"; 4]);
    });
}

#[test]
fn restart_makes_the_same_launch_from_any_folder() {
    on_both(|desk| {
        desk.trip_commit(2);
        desk.write("a ${b}/in.csv", "1;1,5\n2;-\n3;x\n4;2,5\n");
        let reading = "--no-header --fields id,price --delimiter ';' --decimal-mark , --null - --types price=decimal";
        let rest = "--key id --max-rejects 1 --chunk-size 2 --archive done --work-dir work";
        desk.error(1, &format!("load 'a ${{b}}/in.csv' --table prices {reading} {rest}"));
        desk.untrip();

        let restart = Ran::of(desk.command("restart 1 --json").current_dir(desk.path("a ${b}")));
        assert_eq!(restart.exits(0).json()["attempt"], 2);
        assert_eq!(desk.rows("SELECT * FROM prices ORDER BY id"), ["1|1.5", "2|NULL", "4|2.5"]);
        assert!(desk.path("done/in.csv").exists());
        desk.error(4, "restart 1");
    });
}

#[test]
fn restart_never_turns_to_another_instance() {
    on_both(|desk| {
        desk.write("in.csv", FIVE);
        desk.json(0, "load in.csv --table receipts --key receipt_id");
        desk.write("in.csv", FIVE.replace("44", "82"));
        desk.error(6, "restart 1");
        desk.error(2, "restart 1 table=others");
        assert_eq!(desk.json(0, "load in.csv --table receipts")["revision"], 2);
        assert_has(&desk.error(7, "restart 1"), &["later revision", "show 2"]);

        desk.json(0, "export --table receipts --to out.csv");
        desk.error(4, "restart 3");
        desk.error(2, "restart 4");
    });
}

#[test]
fn standard_input_is_known_by_its_content_and_restarts_from_a_snapshot() {
    on_both(|desk| {
        desk.trip_commit(2);
        desk.write("in.csv", FIVE);
        let pipe =
            |file| {
                Ran::of(&mut desk.script(&format!(
                    "cat in.csv | $0 load {file} --table receipts --chunk-size 2"
                )))
            };
        pipe("-").exits(1);
        desk.untrip();
        assert_eq!(desk.json(0, "restart 1")["steps"][0]["counts"]["read"], 3);
        pipe("-").exits(4);
        pipe("/dev/stdin").exits(4);

        desk.write("in.csv", receipts(1));
        assert_has(&pipe("-").stderr, &["--append"]);
        pipe("- --append").exits(0);
        assert_eq!(desk.count("receipts"), 6);
    });
}

#[test]
fn an_abandoned_instance_runs_again_only_on_request() {
    on_both(|desk| {
        desk.trip_commit(2);
        desk.write("in.csv", FIVE);
        let load = format!("{LOAD} --key receipt_id");
        desk.error(1, &load);
        desk.untrip();
        desk.error(7, "stop 1");
        desk.json(0, "abandon 1 --reason 'wrong day'");
        assert_has(&desk.error(7, &load), &["wrong day", "--again"]);
        let again = desk.json(0, "restart 1 --again");
        assert_eq!((&again["revision"], &again["totals"]["unchanged"]), (&json!(2), &json!(2)));
        assert_eq!(texts(&desk.json(0, "list"), "status"), ["COMPLETED", "ABANDONED"]);
        assert_eq!(texts(&desk.json(0, "list --status abandoned --job load"), "instance"), ["1"]);
    });
}

#[test]
fn a_target_in_another_database_gets_each_record_once() {
    on_both(|history| {
        on_both(|target| {
            let url = target.db.url();
            let load = format!("{LOAD} --target {url}");
            history.write("in.csv", FIVE);
            // The target's commit lands, and the history's note of it fails.
            history.trip_commit(2);
            let id = history.json(1, &load)["instance"].clone();
            history.untrip();
            assert_eq!(
                history.json(0, &format!("restart {id} target={url}"))["totals"]["inserted"],
                5
            );
            assert_eq!(target.count("receipts"), 5);
            history.error(4, &load);

            let keyed =
                history.json(0, &format!("{load} --key receipt_id").replace("receipts", "keyed"));
            let verified = history.json(0, &format!("reconcile {} --verify", keyed["instance"]));
            assert_eq!(verified["verified"]["checked"], 5);
            history.json(0, &format!("export --source {url} --table keyed --to out.csv"));
            assert_eq!(history.read("out.csv"), FIVE);

            let nameless = Ran::of(history.command(&load).env_remove("BATCH_DB"));
            assert_has(&nameless.exits(2).stderr, &["--db"]);
            assert!(!history.path("batch.db").exists());
            // An instance's number says where the history is as well as --db does.
            history.json(0, &format!("{load} --append --db batch.db"));
            Ran::of(history.command("restart 1").env_remove("BATCH_DB")).exits(4);
            std::fs::remove_file(history.path("batch.db")).unwrap();
        });
    });
}

#[test]
fn one_file_and_table_are_one_instance_however_they_are_named() {
    on_both(|desk| {
        desk.write("day/in.csv", FIVE);
        desk.json(0, "load day/in.csv --table receipts");
        desk.error(4, "load ./day/../day/in.csv --table receipts");
        desk.error(4, &format!("load day/in.csv --table receipts --target {}", desk.db.url()));
        let parameters = json!({ "file": desk.path("day/in.csv"), "table": "receipts" });
        assert_eq!(desk.json(0, "list")[0]["parameters"], parameters);

        desk.db.execute("DROP TABLE receipts");
        assert_eq!(desk.json(0, "load day/in.csv --table receipts")["revision"], 2);
    });
}

const ZIPS: &str = "id,zip,town\n1,001,a\n2,002,b\n3,003,c\n4,004,d\n";
const LOAD_ZIPS: &str = "load in.csv --table t --key id --chunk-size 2";

/// Gives the table `t` these columns, and keeps its rows. SQLite has no other way to alter a type.
fn retype(desk: &Desk<'_>, columns: &str) {
    desk.db.execute(&format!(
        "CREATE TABLE next ({columns}, PRIMARY KEY (id));
         INSERT INTO next SELECT CAST(id AS bigint), CAST(zip AS bigint), town FROM t;
         DROP TABLE t; ALTER TABLE next RENAME TO t"
    ));
}

/// Loads the zips until the commit of this number fails.
fn fail_zips(desk: &Desk<'_>, commit: u32) {
    desk.db.execute("CREATE TABLE t (id bigint PRIMARY KEY, zip int, town varchar(3))");
    desk.write("in.csv", ZIPS);
    desk.trip_commit(commit);
    desk.error(1, LOAD_ZIPS);
    desk.untrip();
}

#[test]
fn a_restart_is_refused_once_a_column_has_another_type() {
    on_both(|desk| {
        fail_zips(desk, 2);
        for (columns, words) in [
            ("id text, zip int, town varchar(3)", "column id was integer, and is now text"),
            ("id bigint, zip int, town varchar(2)", "column town was text(3), and is now text(2)"),
            ("id bigint, zip text, town varchar(3)", "integer, and is now text"),
        ] {
            retype(desk, columns);
            assert_has(&desk.error(6, LOAD_ZIPS), &[words, "--correct"]);
        }
        assert_eq!(desk.rows("SELECT zip FROM t ORDER BY id"), ["1", "2"]);
        desk.json(0, &format!("{LOAD_ZIPS} --correct retyped"));
        assert_eq!(desk.rows("SELECT zip FROM t ORDER BY id"), ["001", "002", "003", "004"]);
    });
}

#[test]
fn a_restart_minds_the_types_of_a_table_that_it_has_created() {
    on_both(|desk| {
        desk.write("in.csv", ZIPS.replace("00", ""));
        desk.trip_commit(2);
        desk.error(1, LOAD_ZIPS);
        desk.untrip();
        retype(desk, "id text, zip bigint, town text");
        assert_has(&desk.error(6, LOAD_ZIPS), &["column id was integer, and is now text"]);
        desk.json(0, &format!("{LOAD_ZIPS} --correct retyped --orphans keep"));
        assert_eq!(desk.rows("SELECT id FROM t ORDER BY id"), ["1", "2", "3", "4"]);
    });
}

#[test]
fn a_restart_goes_on_into_wider_columns() {
    on_both(|desk| {
        fail_zips(desk, 2);
        retype(desk, "id bigint, zip bigint, town varchar(9)");
        assert_eq!(desk.json(0, LOAD_ZIPS)["attempt"], 2);
        assert_eq!(desk.rows("SELECT * FROM t ORDER BY id"), ["1|1|a", "2|2|b", "3|3|c", "4|4|d"]);
    });
}

#[test]
fn a_restart_with_nothing_committed_reads_for_the_new_types() {
    on_both(|desk| {
        fail_zips(desk, 1);
        retype(desk, "id bigint, zip text, town text");
        assert_eq!(desk.json(0, LOAD_ZIPS)["attempt"], 2);
        assert_eq!(desk.rows("SELECT zip FROM t ORDER BY id"), ["001", "002", "003", "004"]);
    });
}
