//! `--atomic` and `--replace`.

use batch_repository::TestDatabase;
use serde_json::json;

use crate::support::{
    Desk, FIVE, Held, RECEIPTS, assert_has, on_both, on_postgres, receipts, texts, wait_until,
};

const OLD: [&str; 5] = ["1|11", "2|22", "3|33", "4|44", "5|55"];

fn fill(desk: &Desk<'_>) {
    desk.db.execute(RECEIPTS);
    desk.db.execute("INSERT INTO receipts VALUES (1, 11), (2, 22), (3, 33), (4, 44), (5, 55)");
}

/// Runs `test` with the history in the table's database, and in one of each kind apart from it.
fn with_each_history(test: impl Fn(&Desk<'_>, &str, &str)) {
    on_both(|desk| test(desk, "", ""));
    TestDatabase::each(|history| {
        let db = format!("--db '{}'", history.url());
        on_both(|desk| test(desk, &db, &format!("--target '{}'", desk.db.url())));
    });
}

#[test]
fn a_bad_record_near_the_end_leaves_the_table_as_it_was() {
    with_each_history(|desk, db, target| {
        fill(desk);
        desk.write(
            "a.csv",
            receipts(100).replace("\n7,7\n", "\n7,-7\n").replace("\n99,99\n", "\n99,-1\n"),
        );
        let load = format!("load a.csv --table receipts --atomic --chunk-size 10 {db} {target}");
        let failed = desk.json(1, &format!("{load} --max-rejects 1"));
        let id = &failed["instance"];
        assert_eq!(
            (desk.receipts(), &failed["totals"]["read"]),
            (OLD.map(String::from).to_vec(), &json!(0))
        );
        assert_eq!(texts(&desk.json(0, &format!("rejects {id} {db}")), "line"), ["8", "100"]);
        assert_eq!(desk.json(0, &format!("changes {id} {db}")), json!([]));

        let totals = &desk.json(0, &format!("{load} --max-rejects 2"))["totals"];
        assert_eq!(["inserted", "updated", "rejected"].map(|it| &totals[it]), [93, 5, 2]);
        assert_eq!(
            texts(&desk.json(0, &format!("changes {id} {db}")), "old"),
            ["11", "22", "33", "44", "55"]
        );
        assert_eq!(
            desk.json(0, &format!("reconcile {id} --verify {db}"))["verified"]["checked"],
            98
        );
    });
}

#[test]
fn progress_shows_while_nothing_is_visible_and_a_stop_or_kill_loses_only_that() {
    on_both(|desk| {
        fill(desk);
        desk.write("a.csv", receipts(300));
        let load = "load a.csv --table receipts --atomic --chunk-size 1 --lease 1";
        let hold = || {
            let held = Held::start(desk.command(&format!("{load} --verbose")));
            wait_until(|| {
                let shown = desk.run("show 1 --json").json();
                shown["attempts"].as_array().and_then(|all| all.last()?["pending"].as_u64())
                    > Some(5)
            });
            assert_eq!(desk.receipts(), OLD);
            held
        };
        let held = hold();
        assert_has(&desk.run("show 1").stdout, &["to be committed together"]);
        desk.json(0, "stop 1");
        wait_until(|| desk.json(0, "show 1")["status"] == "STOPPING");
        std::thread::sleep(std::time::Duration::from_secs(1));
        held.finish().exits(3);
        hold().kill();
        assert_eq!(desk.receipts(), OLD);
        assert_eq!(desk.json(0, load)["totals"]["read"], 300);
        assert_eq!(desk.attempts(1), ["STOPPED", "FAILED", "COMPLETED"]);
    });
}

#[test]
fn deletes_make_room_and_a_child_may_precede_its_parent() {
    on_both(|desk| {
        desk.db.execute(
            "CREATE TABLE users (id integer PRIMARY KEY, login text UNIQUE); INSERT INTO users VALUES (1, 'ann');
             CREATE TABLE staff (id integer PRIMARY KEY, boss integer REFERENCES staff)",
        );
        desk.write("users.csv", "id,login\n2,ann\n");
        desk.write("staff.csv", "id,boss\n1,2\n2,3\n3,\n");
        for load in [
            "users.csv --table users --delete-missing --max-deletes 1",
            "staff.csv --table staff --chunk-size 1",
        ] {
            let failed = desk.run(&format!("load {load}")).exits(1);
            assert_has(&(failed.stdout + &failed.stderr), &["--atomic"]);
            desk.json(0, &format!("load {load} --atomic"));
        }
        assert_eq!(desk.rows("SELECT * FROM users"), ["2|ann"]);
        assert_eq!(desk.rows("SELECT * FROM staff ORDER BY id"), ["1|2", "2|3", "3|NULL"]);

        desk.write("orphan.csv", "id,boss\n4,1\n5,9\n");
        desk.error(1, "load orphan.csv --table staff --atomic");
        assert_eq!(desk.count("staff"), 3);
    });
}

#[test]
fn a_deferred_constraint_is_checked_at_the_end() {
    on_postgres(|desk| {
        desk.db.execute(
            "CREATE TABLE ranks (id integer PRIMARY KEY, place integer UNIQUE DEFERRABLE INITIALLY DEFERRED);
             INSERT INTO ranks VALUES (1, 1), (2, 2)",
        );
        desk.write("tie.csv", "id,place\n1,2\n");
        assert_has(&desk.error(1, "load tie.csv --table ranks --atomic"), &["ranks_place_key"]);
        desk.write("swap.csv", "id,place\n1,2\n2,1\n");
        desk.json(0, "load swap.csv --table ranks --atomic --chunk-size 1");
        assert_eq!(desk.rows("SELECT * FROM ranks ORDER BY id"), ["1|2", "2|1"]);
    });
}

#[test]
fn a_replace_makes_its_scope_equal_to_the_input_with_or_without_a_key() {
    for key in ["PRIMARY KEY", ""] {
        on_both(|desk| {
            desk.db.execute(&format!(
                "CREATE TABLE sales (id integer {key}, shop integer, units integer);
                 INSERT INTO sales VALUES (1, 7, 1), (2, 7, 2), (3, 8, 3)"
            ));
            let rows = || desk.rows("SELECT * FROM sales ORDER BY id");
            let replace = "--table sales --replace --scope 'shop = 7'";
            desk.write("short.csv", "id,shop,units\n1,7,5\n");
            assert_has(&desk.error(1, &format!("load short.csv {replace}")), &["--max-deletes"]);
            assert_eq!(rows(), ["1|7|1", "2|7|2", "3|8|3"]);

            desk.write("a.csv", "id,shop,units\n1,7,5\n4,7,4\n5,8,5\n");
            desk.json(0, &format!("load a.csv {replace} --max-rejects 1"));
            assert_eq!(rows(), ["1|7|5", "3|8|3", "4|7|4"]);
            assert_has(&texts(&desk.json(0, "rejects 2"), "reason")[0], &["scope"]);

            // The next day's file has the same path.
            desk.write("a.csv", "id,shop,units\n6,7,6\n7,7,7\n");
            desk.json(0, &format!("load a.csv {replace}"));
            assert_eq!(rows(), ["3|8|3", "6|7|6", "7|7|7"]);
        });
    }
}

#[test]
fn a_job_file_can_replace() {
    on_both(|desk| {
        fill(desk);
        desk.write("a.csv", "receipt_id,units\n5,1\n6,2\n");
        desk.write(
            "job.toml",
            "name = 'a'\n[[step]]\nname = 'a'\nread.file = 'a.csv'\n\
             write = { table = 'receipts', replace = true, max_deletes = 3 }",
        );
        desk.json(0, "run job.toml");
        assert_eq!(desk.receipts(), ["5|1", "6|2"]);
    });
}

#[test]
fn options_that_need_several_transactions_or_keep_old_values_are_refused() {
    on_both(|desk| {
        fill(desk);
        desk.write("a.csv", FIVE);
        desk.write("b.csv", FIVE);
        for (words, cause) in [
            ("--atomic --join", "cannot share one transaction"),
            ("--atomic --partitions 2", "cannot share one transaction"),
            ("--replace --on-conflict keep", "equal to the input"),
            ("b.csv --replace", "--together"),
        ] {
            assert_has(&desk.error(2, &format!("load a.csv {words} --table receipts")), &[cause]);
        }
    });
}

#[test]
fn a_replace_without_a_key_takes_no_other_rows_along_and_outdates_earlier_rejects() {
    on_both(|desk| {
        desk.db.execute("CREATE TABLE t (v integer UNIQUE)");
        desk.write("a.csv", "v\n1\nmany\n");
        desk.write("b.csv", "v\n2\n");
        desk.write("c.csv", "v\n2\n3\n");
        desk.json(0, "load a.csv --table t --replace --max-rejects 1");
        desk.json(0, "load b.csv --table t --replace");
        assert_has(&desk.error(7, "replay 1 b.csv"), &["instance 2 has replaced"]);

        desk.db.execute("CREATE TABLE child (v integer REFERENCES t (v) ON DELETE CASCADE); INSERT INTO child VALUES (2)");
        assert_has(&desk.error(7, "load c.csv --table t --replace"), &["rows of child", "--key"]);
        desk.json(0, "load c.csv --table t --replace --key v");
        assert_eq!((desk.count("t"), desk.count("child")), (2, 1));
    });
}
