//! What each kind of step can be told.

use super::route;
use crate::support::{FIVE, assert_has, on_both, on_sqlite, texts};

#[test]
fn values_pass_from_step_to_step_and_branches_run_side_by_side() {
    on_both(|desk| {
        desk.write("in.csv", FIVE);
        desk.write(
            "job.toml",
            r#"
            name = "all"
            parameters = { least = { type = "decimal", default = 22.5 } }
            [[step]]
            name = "prices"
            sql = ["CREATE TABLE prices (id integer, cents integer)", "INSERT INTO prices VALUES (3, 7), (4, 8)"]
            timeout = "10m"
            publish = "SELECT max(cents) AS most FROM prices"
            [[step]]
            name = "word"
            command = ["sh", "-c", "echo $WORD; exit 3"]
            env = { WORD = "most is ${prices.most}" }
            exit_codes = { 3 = "PARTIAL" }
            publish = "said"
            on = { PARTIAL = "load", "*" = "fail" }
            [[step]]
            name = "load"
            read = { file = "*.csv", header-line = 1 }
            write = { table = "t", key = ["id"], create = true }
            partitions = 2
            rename = { receipt_id = "id" }
            lookups.price = { table = "prices", on = { id = "id" }, optional = true }
            constants = { rate = 0.10 }
            columns = { z = "units * coalesce(price.cents, prices.most)", a = "z * rate || ' ' || word.said" }
            drop = ["units", "z", "rate"]
            filter = "units > :least"
            exit = [{ when = "load.filtered = 2", code = "THIN" }]
            on = { THIN = "both", "*" = "fail" }
            [[step]]
            name = "both"
            parallel = ["export", ["one", "two"]]
            next = { end = "DONE" }
            [[step]]
            name = "export"
            read = { query = "SELECT * FROM t WHERE id > :load.filtered ORDER BY id" }
            write = { file = "out/t.txt", delimiter = ";" }
            [[step]]
            name = "two"
            command = ["mv", "one", "two"]
            [[step]]
            name = "one"
            command = ["touch", "one"]
            "#,
        );
        assert_eq!(desk.json(0, "run job.toml")["exit_code"], "DONE");
        assert_eq!(
            desk.read("out/t.txt"),
            "id;a\n3;23.10 most is 8\n4;35.20 most is 8\n5;44.00 most is 8\n"
        );
        assert!(desk.path("two").exists());
    });
}

#[test]
fn a_command_is_tried_again_timed_out_and_recovered_from() {
    on_sqlite(|desk| {
        desk.write(
            "job.toml",
            r#"
            name = "tries"
            [[step]]
            name = "flaky"
            command = ["sh", "-c", "echo $BATCH_IDEMPOTENCY_KEY >> keys; test $(wc -l < keys) = 3"]
            retry = 2
            start_limit = 2
            next = { stop_and_restart = "slow" }
            [[step]]
            name = "slow"
            command = ["sleep", "600"]
            timeout = 0.1
            on = { FAILED = { end = "GAVE UP", recovers = true } }
            "#,
        );
        desk.error(1, "run job.toml");
        desk.error(3, "restart 1");
        let keys = desk.read("keys");
        assert_eq!(keys.lines().collect::<Vec<_>>(), [keys.lines().next().unwrap(); 3]);
        let report = desk.json(0, "restart 1");
        assert_eq!(
            (route(&report).as_str(), texts(&report["steps"], "status")),
            ("slow", vec!["FAILED".into()])
        );
        assert_eq!(report["exit_code"], "GAVE UP");
    });
}

#[test]
fn another_database_is_found_beside_the_file_and_needs_db() {
    on_both(|desk| {
        desk.write(
            "jobs/job.toml",
            "name = 'other'\n[[step]]\nname = 's'\ndb = 'other.db'\nsql = 'CREATE TABLE t (n)'",
        );
        let unnamed =
            crate::support::Ran::of(desk.command("run jobs/job.toml").env_remove("BATCH_DB"));
        assert_has(&unnamed.exits(2).stderr, &["--db"]);
        assert!(!desk.path("batch.db").exists());
        desk.json(0, "run jobs/job.toml");
        assert!(desk.path("jobs/other.db").exists());
    });
}

#[test]
fn a_load_deletes_only_within_its_scope() {
    on_both(|desk| {
        desk.write("all.csv", FIVE);
        desk.write("some.csv", "receipt_id,units\n4,44\n");
        desk.json(0, "load all.csv --table receipts --key receipt_id");
        let load = "load some.csv --table receipts --delete-missing --max-deletes 1 --scope";
        assert_has(&desk.error(2, &format!("{load} 'unit > 40'")), &["did you mean \"units\"?"]);
        assert_eq!(desk.json(0, &format!("{load} 'units > 40'"))["totals"]["deleted"], 1);
        assert_eq!(desk.receipts(), ["1|11", "2|22", "3|33", "4|44"]);
    });
}

#[test]
fn a_read_key_that_is_the_tables_key_can_delete() {
    for (keys, exit) in [
        ("read.key = ['Receipt ID']", 0),
        ("read.key = ['receipt_id']\nfilter = 'units > 0'", 0),
        ("read.key = ['units']", 2),
        ("read.key = ['receipt_id']\ncolumns.receipt_id = 'receipt_id + 1'", 2),
    ] {
        on_both(|desk| {
            desk.write("all.csv", FIVE);
            desk.write("some.csv", "receipt_id,units\n4,44\n2,22\n");
            desk.json(0, "load all.csv --table receipts --key receipt_id");
            let write = "write = { table = 'receipts', delete_missing = true, max_deletes = 3 }";
            let step = format!("name = 's'\nread.file = 'some.csv'\n{write}\n{keys}");
            desk.write("job.toml", format!("name = 'j'\n[[step]]\n{step}"));
            desk.json(exit, "run job.toml");
            assert_eq!(desk.count("receipts"), if exit == 0 { 2 } else { 5 }, "{keys}");
        });
    }
}

#[test]
fn any_step_can_have_a_timeout() {
    on_both(|desk| {
        desk.write("in.csv", FIVE);
        let job = |timeout: &str| {
            format!(
                r#"
                name = "slow"
                [[step]]
                name = "pick"
                decide = [{{ code = "A" }}]
                timeout = "10m"
                [[step]]
                name = "load"
                read.file = "in.csv"
                write = {{ table = "t", create = true }}
                timeout = {timeout}
                [[step]]
                name = "both"
                parallel = ["sleep", "count"]
                timeout = 0.2
                [[step]]
                name = "sleep"
                command = ["sleep", "600"]
                [[step]]
                name = "count"
                sql = "WITH RECURSIVE r (i) AS (SELECT 1 UNION ALL SELECT i FROM r) SELECT max(i) FROM r"
                "#
            )
        };
        desk.write("job.toml", job("'1ns'"));
        assert_has(&desk.error(1, "run job.toml"), &["step load: it did not end within 1ns"]);
        desk.write("job.toml", job("'10m'"));
        assert_has(&desk.error(1, "run job.toml"), &["step both: it did not end within 200ms"]);
        assert_eq!(desk.count("t"), 5);
    });
}
