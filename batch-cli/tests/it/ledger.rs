//! What `trace`, `rejects`, `changes` and `reconcile` answer after several loads.

use batch_core::InstanceId;
use batch_io::Ledger;
use batch_repository::TestDatabase;
use serde_json::json;

use crate::support::{Desk, assert_has, on_both, receipts, texts};

/// Each entry of a trace as its instance and outcome.
#[track_caller]
fn outcomes(desk: &Desk<'_>, arguments: &str) -> Vec<String> {
    let traced = desk.json(0, &format!("trace {arguments}"));
    let pairs = texts(&traced, "instance").into_iter().zip(texts(&traced, "outcome"));
    pairs.map(|(instance, outcome)| format!("{instance} {outcome}")).collect()
}

#[test]
fn a_row_is_traced_by_a_computed_key() {
    on_both(|desk| {
        desk.write(
            "job.toml",
            r#"name = "sales"
            parameters = { date = { type = "date" } }
            [[step]]
            name = "load"
            read = { file = "${date}.csv" }
            columns = { day = ":date", shop = "upper(code)" }
            write = { table = "sales", key = ["day", "shop"], create = true }
            "#,
        );
        desk.write("2031-05-01.csv", "code,units\nb,1\na,2\n");
        desk.write("2031-05-02.csv", "code,units\na,3\n");
        desk.run("run job.toml date=2031-05-01").exits(0);
        desk.run("run job.toml date=2031-05-02").exits(0);
        desk.write("2031-05-01.csv", "code,units\nA,7\nb,1\n");
        desk.run("run job.toml date=2031-05-01 --on-changed new").exits(0);

        assert_eq!(outcomes(desk, "2031-05-01 A --table sales"), ["1 inserted", "3 updated"]);
        assert_eq!(outcomes(desk, "2031-05-01 B --table sales"), ["1 inserted", "3 unchanged"]);
        assert_eq!(outcomes(desk, "2031-05-02 A --table sales"), ["2 inserted"]);
        assert_eq!(outcomes(desk, "2031-05-02 B --table sales"), [""; 0]);
        assert_eq!(texts(&desk.json(0, "trace 2031-05-01 A --table sales"), "line"), ["3", "2"]);
        assert_has(&desk.error(2, "trace 1 2 3 --table sales"), &["(day, shop)"]);

        desk.run("purge --older-than 0s").exits(0);
        assert_eq!(desk.count("batch_row_key_block"), 0);
    });
}

#[test]
fn a_key_is_given_in_the_order_of_the_table() {
    on_both(|desk| {
        desk.db.execute("CREATE TABLE t (a integer, b integer, v text, PRIMARY KEY (a, b))");
        desk.write("1.csv", "a,b,v\n3,4,x\n4,3,y\n");
        desk.write("2.csv", "a,b,v\n3,4,z\n4,3,y\n");
        desk.write("3.csv", "a,b,v\n4,3,y\n");
        desk.run("load 1.csv --table t --key b,a").exits(0);
        desk.run("load 2.csv --table t").exits(0);
        desk.run("load 3.csv --table t --key b,a --delete-missing --max-deletes 1").exits(0);
        assert_eq!(outcomes(desk, "3 4 --table t"), ["1 inserted", "2 updated", "3 deleted"]);
        assert_eq!(outcomes(desk, "4 3 --table t"), ["1 inserted", "2 unchanged", "3 unchanged"]);
    });
}

#[test]
fn a_deleted_key_is_found_in_every_spelling_that_its_column_takes_for_equal() {
    on_both(|desk| {
        let mut columns = vec![("numeric(8, 3)", ["2.50", "9"], ["2.5", "2.500"])];
        if desk.is_postgres() {
            desk.db.execute("CREATE EXTENSION IF NOT EXISTS citext");
            columns.push(("char(5)", ["ab", "z"], ["ab", "'ab  '"]));
            columns.push(("citext", ["Éva", "z"], ["Éva", "éVA"]));
        } else {
            columns.push(("text COLLATE RTRIM", ["\"ab \"", "z"], ["ab", "'ab  '"]));
            columns.push(("text COLLATE NOCASE", ["Eva", "z"], ["Eva", "eVA"]));
        }
        for (at, (kind, [gone, stays], spellings)) in columns.into_iter().enumerate() {
            desk.db.execute(&format!("CREATE TABLE t{at} (k {kind} PRIMARY KEY, v text)"));
            desk.write("both.csv", format!("k,v\n{gone},x\n{stays},y\n"));
            desk.write("one.csv", format!("k,v\n{stays},y\n"));
            desk.run(&format!("load both.csv --table t{at}")).exits(0);
            desk.run(&format!("load one.csv --table t{at} --delete-missing --max-deletes 1"))
                .exits(0);
            for key in spellings {
                let traced = desk.json(0, &format!("trace {key} --table t{at}"));
                assert_eq!(texts(&traced, "outcome"), ["inserted", "deleted"], "{kind}: {key}");
            }
        }
    });
}

#[test]
fn a_trace_names_the_file_of_a_record_whether_or_not_the_files_were_sorted() {
    on_both(|desk| {
        for (table, [first, second]) in
            [("ascending", [[1, 2], [3, 4]]), ("mixed", [[4, 1], [2, 3]])]
        {
            let files = [("east", first), ("west", second)];
            for (name, [one, other]) in files {
                desk.write(&format!("{table}/{name}.csv"), format!("id,v\n{one},a\n{other},b\n"));
            }
            desk.run(&format!("load '{table}/*.csv' --together --table {table} --key id")).exits(0);
            for (name, keys) in files {
                for (line, key) in (2..).zip(keys) {
                    let told = desk.run(&format!("trace {key} --table {table}")).exits(0).stdout;
                    assert_has(&told, &[&format!("{name}.csv, line {line} ")]);
                }
            }
        }
    });
}

#[test]
fn tables_of_one_name_in_different_databases_are_told_apart() {
    on_both(|desk| {
        desk.write("in.csv", "id,v\n1,a\n");
        desk.run("load in.csv --table t --key id --target other.db").exits(0);
        desk.run("load in.csv --table t --key id").exits(0);
        let databases = texts(&desk.json(0, "trace 1 --table t"), "database");
        assert!(databases[0].ends_with("other.db") && databases[1] == "null", "{databases:?}");
        let told = desk.run("trace 1 --table t").exits(0).stdout;
        let (own, other) = told.split_once("other.db").unwrap();
        assert_has(own, &["table t in", "instance 2"]);
        assert_has(other, &["instance 1"]);
    });
}

#[test]
fn a_trace_says_when_runs_on_its_table_were_purged() {
    on_both(|desk| {
        desk.write("old.csv", "id,v\n1,a\n2,b\n");
        desk.write("new.csv", "id,v\n1,c\n");
        desk.run("load old.csv --table t --key id").exits(0);
        assert_eq!(desk.error(0, "trace 1 --table t"), "");
        desk.run("purge --older-than 0s").exits(0);
        desk.run("load new.csv --table t").exits(0);
        desk.run("load new.csv --table u --key id").exits(0);
        for key in [1, 2] {
            assert_has(
                &desk.error(0, &format!("trace {key} --table t")),
                &["purged", "instance 1"],
            );
        }
        assert_eq!(desk.error(0, "trace 1 --table u"), "");
    });
}

const LOOP: &str = r#"name = "pages"
[[step]]
name = "turn"
sql = "INSERT INTO turns VALUES (1); SELECT count(*) AS page FROM turns"
publish = true
[[step]]
name = "load"
read = { file = "${turn.page}.csv" }
write = { table = "t" }
max_rejects = 5
[[step]]
name = "more"
decide = [{ when = "turn.page < 3", code = "MORE" }, { code = "DONE" }]
on = { MORE = "turn", DONE = "report" }
[[step]]
name = "report"
read = { rejects = "load" }
write = { file = "report.csv" }
"#;

fn run_loop(desk: &Desk<'_>) -> serde_json::Value {
    desk.db.execute("CREATE TABLE turns (n integer)");
    desk.db.execute("CREATE TABLE t (id integer PRIMARY KEY, units integer)");
    desk.write("job.toml", LOOP);
    desk.write("1.csv", "id,units\n1,5\n2,lots\n");
    desk.write("2.csv", "id,units\n1,6\n3,1,1\n4,few\n");
    desk.write("3.csv", "id,units\n1,7\n5,5\n");
    desk.json(0, "run job.toml")
}

#[test]
fn the_ledger_covers_every_pass_of_a_loop() {
    on_both(|desk| {
        run_loop(desk);
        let rejects = desk.json(0, "rejects 1");
        assert_eq!(texts(&rejects, "raw"), ["2,lots", "3,1,1", "4,few"]);
        assert!(texts(&rejects, "file")[1].ends_with("2.csv"), "{rejects}");
        assert_eq!(texts(&desk.json(0, "changes 1"), "new"), ["6", "7"]);
        let balance = desk.json(0, "reconcile 1 --verify");
        let counts = ["records", "accepted", "rejected"].map(|name| balance[name].as_u64());
        assert_eq!(counts, [7, 4, 3].map(Some));
        assert_eq!(balance["verified"]["checked"], 4);
        assert_eq!(desk.json(0, "reconcile 1 --keys rejected"), json!([["2"], ["4"], ["3"]]));
        assert_eq!(desk.read("report.csv").lines().count(), 4);

        desk.run("rejects 1 --to bad.csv").exits(0);
        assert_eq!(desk.read("bad.csv"), "id,units\n2,lots\n3,1,1\n4,few\n");
        assert_pages_cover_the_passes(desk.db);
    });
}

fn assert_pages_cover_the_passes(db: &TestDatabase) {
    let history = db.database().repository();
    let ledger = Ledger::open(&history, InstanceId(1), None).unwrap();
    let groups = ledger.reject_groups(&history).unwrap();
    assert_eq!(groups.iter().map(|group| group.committed).collect::<Vec<_>>(), [2, 1]);
    let lists = [
        (None, &["2", "3", "4"][..]),
        (Some(groups[0].number), &["2", "4"]),
        (Some(groups[1].number), &["3"]),
    ];
    for (size, (group, expected)) in (1..=4).flat_map(|size| lists.map(|list| (size, list))) {
        let (mut keys, mut after) = (Vec::new(), None);
        loop {
            let page = ledger.reject_page(&history, group, after.as_ref(), size).unwrap();
            assert!((1..=size).contains(&page.items.len()));
            keys.extend(page.items.into_iter().flat_map(|stored| stored.reject.key));
            let Some(next) = page.next else { break };
            after = Some(next);
        }
        assert_eq!(keys, expected);
    }
}

#[test]
fn the_totals_of_a_job_leave_out_its_report_steps() {
    on_both(|desk| {
        assert_eq!(run_loop(desk)["totals"]["read"], 7);
        assert_eq!(desk.json(0, "show 1")["totals"]["read"], 7);
        let history = desk.db.database().repository();
        let listed = batch_core::report::Reports::summaries(&history, &Default::default()).unwrap();
        assert_eq!(listed[0].totals.read, 7);
    });
}

#[test]
fn the_ledger_of_a_killed_load_into_another_database_says_that_it_may_lag() {
    on_both(|desk| {
        desk.write("in.csv", receipts(3000));
        let load = "load in.csv --table receipts --key receipt_id --target other.db --chunk-size 1";
        desk.hold(load).kill();
        for command in ["rejects 1", "changes 1", "reconcile 1"] {
            assert_has(&desk.error(0, command), &["one more chunk", "recover 1"]);
        }
        assert_eq!(desk.json(0, "reconcile 1")["may_lag"], true);
        assert_eq!(desk.json(0, "trace 3000 --table receipts")[0]["may_lag"], true);
        desk.run("restart 1 --chunk-size 3000").exits(0);
        assert_eq!(desk.json(0, "reconcile 1").get("may_lag"), None);
    });
}

#[test]
fn a_table_is_traced_by_any_name_that_leads_to_it() {
    on_both(|desk| {
        desk.write("in.csv", "id,v\n1,a\n");
        desk.run("load in.csv --table stock --key id").exits(0);
        let name = if desk.is_postgres() { r#"'"public"."stock"'"# } else { "main.STOCK" };
        assert_eq!(outcomes(desk, &format!("1 --table {name}")), ["1 inserted"]);
    });
}
