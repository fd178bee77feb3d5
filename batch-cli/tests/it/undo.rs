//! `undo`.

use serde_json::json;

use crate::support::{
    Desk, RECEIPTS, assert_has, on_both, on_postgres, on_sqlite, receipts, texts,
};

/// Instance 1 inserts rows 1 to 3. Instance 2 overwrites row 1, keeps 2, deletes 3 and inserts 4.
fn load_two_days(desk: &Desk<'_>) {
    desk.db.execute(RECEIPTS);
    desk.write("monday.csv", receipts(3));
    desk.write("tuesday.csv", "receipt_id,units\n1,10\n2,2\n4,4\n");
    desk.json(0, "load monday.csv --table receipts");
    desk.json(0, TUESDAY);
}

const TUESDAY: &str = "load tuesday.csv --table receipts --delete-missing --max-deletes 1";
const MONDAYS_ROWS: [&str; 3] = ["1|1", "2|2", "3|3"];
const TUESDAYS_ROWS: [&str; 3] = ["1|10", "2|2", "4|4"];

#[test]
fn an_undo_is_an_instance_that_can_be_previewed_traced_and_undone() {
    on_both(|desk| {
        load_two_days(desk);
        assert_has(
            &desk.run("undo 2 --dry-run").exits(0).stdout,
            &["1 deleted", "would restore 2 rows"],
        );
        assert_eq!(desk.receipts(), TUESDAYS_ROWS);

        assert_eq!(desk.json(0, "undo 2 --reason 'wrong file'")["totals"]["deleted"], 1);
        assert_eq!(desk.receipts(), MONDAYS_ROWS);
        assert_eq!(
            [&desk.json(0, "show 2")["undone_by"], &desk.json(0, "show 3")["undoes"]],
            [3, 2]
        );
        assert_eq!(
            texts(&desk.json(0, "trace 3 --table receipts"), "outcome"),
            ["inserted", "deleted", "restored"]
        );
        desk.error(4, "undo 2 --reason twice");

        desk.json(0, "undo 3 --reason 'it was right'");
        assert_eq!(desk.receipts(), TUESDAYS_ROWS);
        assert_eq!(desk.json(0, "show 2")["undone_by"], json!(null));
        desk.error(4, TUESDAY);

        desk.json(0, "undo 2 --reason 'wrong after all'");
        desk.json(0, TUESDAY);
        assert_eq!(desk.receipts(), TUESDAYS_ROWS);
    });
}

#[test]
fn keys_in_conflict_are_listed_and_refuse_the_undo_unless_they_are_skipped() {
    on_both(|desk| {
        load_two_days(desk);
        let refusal = desk.error(7, "undo 1 --reason r");
        assert_has(
            &refusal,
            &["(1): instance 2 has delivered it", "(2):", "(3):", "--skip-changed"],
        );
        desk.db.execute("UPDATE receipts SET units = 99 WHERE receipt_id <> 2; INSERT INTO receipts VALUES (3, 30)");
        let refusal = desk.error(7, "undo 2 --reason r");
        assert_has(
            &refusal,
            &["2 keys", "(1): units has been changed since", "(3): a row with this key exists"],
        );
        assert_eq!(desk.json(0, "list").as_array().unwrap().len(), 2);

        desk.json(0, "undo 2 --reason r --skip-changed");
        assert_eq!(desk.receipts(), ["1|99", "2|2", "3|30"]);
        assert_eq!(texts(&desk.json(0, "changes 3"), "old"), ["4", "99"]);
    });
}

#[test]
fn a_row_that_others_refer_to_is_in_conflict_even_if_they_would_be_deleted_with_it() {
    for action in ["", "ON DELETE CASCADE", "ON DELETE SET NULL"] {
        on_both(|desk| {
            load_two_days(desk);
            desk.db.execute(&format!(
                "CREATE TABLE lines (receipt bigint REFERENCES receipts {action}); INSERT INTO lines VALUES (4)"
            ));
            assert_has(&desk.error(7, "undo 2 --reason r"), &["(4): rows of lines refer to it"]);
            desk.json(0, "undo 2 --reason r --skip-changed");
            assert_eq!(desk.receipts(), ["1|1", "2|2", "3|3", "4|4"]);
            assert_eq!(desk.rows("SELECT * FROM lines"), ["4"]);
        });
    }
}

#[test]
fn an_unfinished_instance_is_abandoned_only_if_its_undo_is_not_refused() {
    on_both(|desk| {
        desk.db.execute(&format!("{RECEIPTS}; INSERT INTO receipts VALUES (1, 11)"));
        desk.write("a.csv", receipts(9).replace("9,9", "9,-9"));
        desk.json(1, "load a.csv --table receipts --chunk-size 2");
        desk.db.execute("UPDATE receipts SET units = 5 WHERE receipt_id = 1");
        desk.error(7, "undo 1 --reason r");
        assert_eq!(desk.json(0, "show 1")["status"], "FAILED");

        desk.db.execute("UPDATE receipts SET units = 1 WHERE receipt_id = 1");
        desk.json(0, "undo 1 --reason r");
        assert_eq!(desk.json(0, "show 1")["status"], "ABANDONED");
        assert_eq!(desk.receipts(), ["1|11"]);
        assert_eq!(
            desk.json(0, "load a.csv --table receipts --max-rejects 1")["totals"]["read"],
            9
        );
    });
}

#[test]
fn a_running_instance_is_not_undone() {
    on_both(|desk| {
        desk.db.execute(RECEIPTS);
        desk.write("a.csv", receipts(200));
        let held = desk.hold("load a.csv --table receipts --chunk-size 1 --lease 2");
        desk.error(5, "undo 1 --reason r");
        held.kill();
        desk.json(0, "undo 1 --reason r");
        assert_eq!(desk.count("receipts"), 0);
    });
}

#[test]
fn what_the_ledger_cannot_take_back_is_named_and_a_step_can_be_undone_alone() {
    on_both(|desk| {
        desk.write("a.csv", receipts(3));
        desk.json(0, "load a.csv --table keyless");
        assert_has(&desk.error(7, "undo 1 --reason r"), &["without a key"]);

        desk.db.execute(RECEIPTS);
        desk.write(
            "job.toml",
            "name = 'a'\n[[step]]\nname = 'in'\nread.file = 'a.csv'\nwrite.table = 'receipts'\n\
             [[step]]\nname = 'out'\nread.table = 'receipts'\nwrite.file = 'b.csv'\n\
             [[step]]\nname = 'tell'\ncommand = ['true']",
        );
        desk.json(0, "run job.toml");
        assert_has(
            &desk.error(7, "undo 2 --reason r"),
            &["step out wrote a file", "step tell", "--step in"],
        );
        desk.json(0, "undo 2 --reason r --step in");
        assert_eq!(desk.count("receipts"), 0);

        desk.json(0, "load a.csv --table receipts");
        desk.json(0, "purge --older-than 0s");
        assert_has(&desk.error(7, "undo 4 --reason r"), &["purged"]);
    });
}

#[test]
fn the_tables_of_a_job_are_undone_last_first_and_all_are_checked_before() {
    on_both(|desk| {
        desk.db.execute(&format!(
            "{RECEIPTS}; INSERT INTO receipts VALUES (1, 11);
             CREATE TABLE lines (id integer PRIMARY KEY, receipt bigint REFERENCES receipts)"
        ));
        desk.write("a.csv", receipts(2));
        desk.write("b.csv", "id,receipt\n1,2\n");
        desk.write(
            "job.toml",
            "name = 'a'\n[[step]]\nname = 'a'\nread.file = 'a.csv'\nwrite.table = 'receipts'\n\
             [[step]]\nname = 'b'\nread.file = 'b.csv'\nwrite.table = 'lines'",
        );
        desk.json(0, "run job.toml");
        desk.db.execute("UPDATE receipts SET units = 0 WHERE receipt_id = 1");
        desk.error(7, "undo 1 --reason r");
        assert_eq!(desk.count("lines"), 1);
        desk.db.execute("UPDATE receipts SET units = 1 WHERE receipt_id = 1");
        assert_eq!(texts(&desk.json(0, "undo 1 --reason r")["steps"], "name"), ["b", "a"]);
        assert_eq!((desk.receipts(), desk.count("lines")), (vec!["1|11".to_owned()], 0));
        desk.json(0, "undo 2 --reason r");
        assert_eq!((desk.count("receipts"), desk.count("lines")), (2, 1));
    });
}

/// Sets every column of row 1 to NULL and deletes row 2. Undoing that must give back both rows exactly.
fn assert_restored(desk: &Desk<'_>, columns: &[(&str, &str)], query: &str) {
    let names: Vec<_> = (0..columns.len()).map(|at| format!("c{at}")).collect();
    let declared: Vec<_> =
        names.iter().zip(columns).map(|(name, (kind, _))| format!("{name} {kind}")).collect();
    let values = Vec::from_iter(columns.iter().map(|(_, value)| *value)).join(", ");
    desk.db.execute(&format!(
        "CREATE TABLE t (id integer PRIMARY KEY, {}); INSERT INTO t VALUES (1, {values}), (2, {values})",
        declared.join(", ")
    ));
    let quoted = Vec::from_iter(names.iter().map(|name| format!("quote({name})"))).join(", ");
    let rows = || desk.rows(&query.replace('*', &quoted));
    let before = rows();
    desk.write("a.csv", format!("id,{}\n1{}\n", names.join(","), ",".repeat(names.len())));
    desk.json(0, "load a.csv --table t --replace --max-deletes 1");
    assert_eq!(desk.count("t WHERE c0 IS NULL"), 1);
    for instance in 1..=3 {
        desk.json(0, &format!("undo {instance} --reason r"));
        assert_eq!(rows() == before, instance % 2 == 1, "{:?}\n{before:?}", rows());
    }
}

#[test]
fn old_values_come_back_exactly_in_every_type() {
    on_sqlite(|desk| {
        let untyped =
            ["7", "'7'", "7.0", "x'00ff'", "''", "1e-320", "0.1 + 0.2", "9e999", "'a' || char(10)"];
        let mistyped = [
            ("integer", "'many'"),
            ("date", "20310330"),
            ("timestamp", "'2031-03-30T02:30'"),
            ("boolean", "'yes'"),
            ("real", "x'01'"),
            ("numeric(5, 2)", "1.23456"),
            ("varchar(2)", "'too long'"),
            ("json text", "'{ \"a\": 1.50 }'"),
        ];
        let columns = [&untyped.map(|value| ("", value))[..], &mistyped].concat();
        assert_restored(desk, &columns, "SELECT id, * FROM t ORDER BY id");
    });
    on_postgres(|desk| {
        desk.db.execute(
            "CREATE TYPE mood AS ENUM ('', 'ok'); CREATE TYPE pair AS (a integer, b text)",
        );
        let columns = [
            ("numeric", "1.500"),
            ("numeric", "'NaN'"),
            ("numeric", "1e60"),
            ("float8", "'-0'"),
            ("float8", "0.1::float8 + 0.2"),
            ("real", "1.1"),
            ("float8", "'-Infinity'"),
            ("text", "''"),
            ("char(4)", "'a'"),
            ("bytea", r"'\x00ff'"),
            ("bytea", "''"),
            ("boolean", "false"),
            ("date", "'0044-03-15 BC'"),
            ("date", "'infinity'"),
            ("timestamp", "'2031-03-30 02:30:00.000001'"),
            ("timestamptz", "'12031-03-30 02:30+05'"),
            ("time", "'24:00'"),
            ("timetz", "'01:02+03'"),
            ("interval", "'1 mon -3 days 00:00:00.5'"),
            ("json", r#"'{"b": 1.50,  "b": 2}'"#),
            ("jsonb", "'null'"),
            ("jsonb", r#"'"a"'"#),
            ("uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"),
            ("integer[]", "'[0:1]={1,NULL}'"),
            ("text[]", r#"'{"","NULL"}'"#),
            ("int4range", "'empty'"),
            ("inet", "'10.0.0.1/8'"),
            ("money", "1.25"),
            ("mood", "''"),
            ("pair", "'(1,)'"),
            ("bit(3)", "B'010'"),
            ("point", "'(0.1,2)'"),
            ("xml", "'<a/>'"),
        ];
        assert_restored(desk, &columns, "SELECT t::text FROM t ORDER BY id");
    });
}

#[test]
fn a_row_that_kept_a_later_record_out_is_in_conflict() {
    on_both(|desk| {
        desk.write("a.csv", "id,v,at\n1,wrong,999\n");
        desk.write("b.csv", "id,v,at\n1,right,5\n");
        desk.json(0, "load a.csv b.csv --table t --key id --newer at");
        assert_has(&desk.error(7, "undo 1 --reason r"), &["(1): instance 2 had a record for it"]);
        desk.json(0, "undo 2 --reason r");
        desk.json(0, "undo 1 --reason r");
        desk.json(0, "load b.csv --table t --newer at");
        assert_eq!(desk.rows("SELECT v FROM t"), ["right"]);
    });
}

#[test]
fn a_replay_or_a_later_increment_must_be_undone_first() {
    on_both(|desk| {
        desk.db.execute(RECEIPTS);
        desk.write("a.csv", "receipt_id,units\n1,1\n2,many\n");
        desk.write("mended.csv", "receipt_id,units\n2,2\n");
        desk.json(0, "load a.csv --table receipts --max-rejects 1");
        desk.json(0, "replay 1 mended.csv");
        assert_has(&desk.error(7, "undo 1 --reason r"), &["batchctl undo 2"]);

        desk.write(
            "job.toml",
            "name = 'a'\nparameters.n = {}\n[[step]]\nname = 'a'\n\
             read = { table = 'receipts', incremental.column = 'units' }\n\
             write = { table = 'copy', key = ['receipt_id'], create = true }",
        );
        desk.json(0, "run job.toml n=1");
        desk.db.execute("INSERT INTO receipts VALUES (3, 3)");
        desk.json(0, "run job.toml n=2");
        assert_has(&desk.error(7, "undo 3 --reason r --skip-changed"), &["batchctl undo 4"]);
        for instance in [4, 3, 2, 1] {
            desk.json(0, &format!("undo {instance} --reason r"));
        }
        assert_has(&desk.error(4, "undo 1 --reason r"), &["instance 8 has undone instance 1"]);
        desk.db.execute("INSERT INTO receipts VALUES (1, 1)");
        desk.json(0, "run job.toml n=3");
        assert_eq!(desk.rows("SELECT * FROM copy ORDER BY 1"), ["1|1", "3|3"]);
    });
}

#[test]
fn another_table_of_the_same_name_is_left_alone() {
    on_both(|desk| {
        desk.write("a.csv", "id,v\n1,1\n");
        desk.json(0, "load a.csv --table t --key id");
        desk.db.execute("DROP TABLE t; CREATE TABLE t (id bigint PRIMARY KEY, other text); INSERT INTO t VALUES (1, 'a')");
        assert_has(&desk.error(7, "undo 1 --reason r"), &["no longer has any of the columns"]);
    });
}
