//! Corrections that take back what a wrong input did, and instances that yield to later ones.

use std::{
    sync::{Mutex, mpsc},
    time::Duration,
};

use batch_core::{InstanceId, connector::Orphans, ledger::Restored};
use batch_flow::testing::launch_and_crash;

use super::*;

impl Bench<'_> {
    /// Makes `csv` the input of the instance with this `n`, and gives the options that correct it.
    fn correction(&self, n: i64, csv: &str, orphans: Option<Orphans>) -> Launch {
        self.n.set(n);
        self.replace(csv);
        Launch { correct: Some("wrong".into()), orphans, ..self.options() }
    }

    fn try_correct(&self, n: i64, target: TableTarget, csv: &str) -> Launched {
        let launch = self.correction(n, csv, Some(Orphans::Delete));
        self.run(self.step(target), &launch)
    }

    /// The totals of a correction that takes its orphans back.
    #[track_caller]
    fn correct(&self, n: i64, target: TableTarget, csv: &str) -> String {
        totals(self.try_correct(n, target, csv))
    }

    #[track_caller]
    fn all(&self) -> Vec<String> {
        self.rows("SELECT * FROM t ORDER BY 1, 2")
    }

    fn mirror(&self) -> TableTarget {
        self.t().delete_missing().max_deletes(Limit::Percent(100.0))
    }
}

#[test]
fn a_correction_restores_what_its_chain_overwrote_and_deleted() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, name text, price int)");
        b.load(b.t(), "id,name,price\n1,hammer,10\n2,saw,20\n3,awl,30\n");
        b.load(b.mirror(), "id,name,price\n1,blush,99\n2,saw,98\n9,comb,5\n");
        let undecided = b.correction(2, "id,name,price\n1,hammer,11\n", None);
        fails(b.run(b.step(b.t()), &undecided), "changed rows of t that the new input lacks: 3");

        let keeping = b.correction(2, "id,name,price\n2,file,97\n8,gel,4\n", Some(Orphans::Keep));
        assert_eq!(totals(b.run(b.step(b.t()), &keeping)), "1 inserted, 1 updated");
        assert_eq!(b.correct(2, b.t(), "id,name,price\n1,hammer,11\n"), "1 updated, 2 deleted");
        assert_eq!(b.all(), ["1|hammer|11", "2|saw|20", "3|awl|30"]);
        let history = b.db.repository();
        let restored = history.changes(b.last_visit(), ChangeFilter::Restorations);
        let restored: Vec<_> = restored.map(|it| it.unwrap().restored.unwrap()).collect();
        assert_eq!(restored, [&[Restored::Value; 2][..], &[Restored::Row; 3]].concat());

        // What has been taken back once belongs to the application again.
        b.execute("UPDATE t SET price = 21 WHERE id = 2; DELETE FROM t WHERE id = 3");
        b.execute("INSERT INTO t VALUES (9, 'vice', 90)");
        assert_eq!(b.correct(2, b.t(), "id,name,price\n4,drill,50\n"), "1 inserted");
        assert_eq!(b.all(), ["1|hammer|10", "2|saw|21", "4|drill|50", "9|vice|90"]);
    });
}

#[test]
fn a_correction_takes_back_replays_too() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1)");
        b.load(b.t(), "id,v\n1,x\n2,x\n3,x\n4,4\n");
        b.load(b.t(), "id,v\n3,30\n");
        b.deliver("id,v\n1,10\n2,20\n3,3\n");
        let replay = Launch { replays: Some(InstanceId(1)), ..b.options() };
        assert_eq!(totals(b.run(b.step(b.t()), &replay)), "1 inserted, 1 updated, 1 kept");
        assert_eq!(b.correct(1, b.t(), "id,v\n4,5\n"), "1 updated, 1 deleted");
        assert_eq!(b.all(), ["1|1", "3|30", "4|5"]);
    });
}

#[test]
fn a_correction_leaves_the_columns_and_rows_of_later_instances() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, a int, b int CHECK (b < 90))");
        b.execute("INSERT INTO t VALUES (5, 0, 0)");
        b.load(b.t(), "id,a,b\n1,1,1\n2,1,1\n3,1,1\n4,1,1\n5,1,1\n6,1,1\n");
        // Only column a, once unchanged. A reject delivers nothing.
        b.load(b.t(), "id,a\n1,2\n2,1\n3,x\n4,2\n5,2\n");
        let report = b.try_correct(1, b.t(), "id,a,b\n1,7,7\n2,7,1\n3,7,7\n");
        assert!(format!("{report:?}").contains("such as instance 2"), "{report:?}");
        assert_eq!(totals(report), "2 updated, 1 kept, 1 deleted");
        assert_eq!(b.all(), ["1|2|7", "2|1|1", "3|7|7", "4|2|1", "5|2|0"]);
    });
}

#[test]
fn a_correction_has_the_place_of_its_instance_and_voids_that_one() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, v text)");
        b.load(b.t(), "id,v\n1,mon\n");
        b.load(b.t(), "id,v\n1,tue\n2,tue\n");
        assert_eq!(b.correct(1, b.t(), "id,v\n1,mon2\n3,mon2\n"), "1 inserted, 1 kept");
        // Monday's correction has a higher number, but is not later.
        assert_eq!(b.correct(2, b.t(), "id,v\n3,tue2\n"), "1 updated, 1 deleted");
        let counts = b.correct(1, b.t(), "id,v\n1,mon3\n2,mon3\n3,mon3\n");
        assert_eq!(counts, "1 inserted, 1 updated, 1 kept");
        assert_eq!(b.all(), ["1|mon3", "2|mon3", "3|tue2"]);
    });
}

#[test]
fn a_later_snapshot_has_delivered_the_absence_of_keys_in_its_scope() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, shop int)");
        b.execute("INSERT INTO t VALUES (7, 2), (8, 1)");
        b.load(b.mirror(), "id,shop\n1,1\n2,1\n");
        let scoped = b.mirror().scope("shop = :n".parse().unwrap());
        b.load(scoped, "id,shop\n3,2\n4,x\n");
        let counts = b.correct(1, b.t(), "id,shop\n1,1\n4,2\n5,2\n6,1\n");
        assert_eq!(counts, "2 inserted, 1 unchanged, 1 kept, 1 deleted");
        assert_eq!(b.all(), ["1|1", "3|2", "4|2", "6|1", "8|1"]);
        assert_eq!(b.correct(1, b.mirror(), "id,shop\n1,1\n"), "1 unchanged, 3 deleted");
        assert_eq!(b.all(), ["1|1", "3|2"]);
    });
}

#[test]
fn a_correcting_snapshot_restores_a_row_that_it_must_not_delete() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, a int, b int)");
        b.execute("INSERT INTO t VALUES (1, 0, 0), (2, 0, 0)");
        b.load(b.t(), "id,a,b\n1,9,9\n2,9,9\n");
        b.load(b.t(), "id,a\n1,2\n");
        assert_eq!(b.correct(1, b.mirror(), "id,a,b\n3,1,1\n"), "1 inserted, 1 deleted");
        assert_eq!(b.all(), ["1|2|0", "3|1|1"]);
    });
}

#[test]
fn an_orphan_outside_the_scope_of_a_later_correction_may_be_inserted_again() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, shop int)");
        b.load(b.t(), "id,shop\n1,1\n");
        b.load(b.t(), "id,shop\n2,2\n3,1\n");
        let scoped = b.mirror().scope(batch_io::Expression::parse("shop = 1").unwrap());
        assert_eq!(b.correct(2, scoped, "id,shop\n1,1\n"), "1 unchanged, 2 deleted");
        b.correct(1, b.t(), "id,shop\n1,1\n2,2\n3,1\n");
        assert_eq!(b.all(), ["1|1", "2|2"]);
    });
}

#[test]
fn a_correcting_snapshot_of_the_last_instance_needs_no_ledger() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, a int)");
        b.load(b.t(), "id,a\n1,1\n2,2\n");
        let everything = batch_core::store::Purge { ended_before: chrono::Utc::now(), job: None };
        batch_core::store::JobRepository::purge(&b.db.repository(), &everything).unwrap();
        assert_eq!(b.correct(1, b.mirror(), "id,a\n1,5\n"), "1 updated, 1 deleted");
    });
}

#[test]
fn newer_decides_where_it_can() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, at int, v text)");
        b.load(b.t(), "id,at,v\n1,1,a\n");
        b.load(b.t(), "id,at,v\n1,5,b\n2,5,b\n3,5,b\n");
        let counts = b.correct(1, b.t().newer("at"), "id,at,v\n1,6,c\n2,5,c\n3,4,c\n");
        assert_eq!(counts, "1 updated, 2 kept");
        assert_eq!(b.all(), ["1|6|c", "2|5|b", "3|5|b"]);
    });
}

#[test]
fn keys_are_compared_in_any_order_and_after_widening() {
    on_both(|b| {
        let key = |names: [&str; 2]| b.t().key(names).create().widen();
        b.load(key(["a", "b"]), "a,b,v\n1,2,mon\n2,1,mon\n3,4,mon\n4,3,mon\n");
        b.load(key(["B", "A"]), "A,B,v\n1,2,tue\n3,4,tue\n");
        b.load(key(["a", "b"]), "a,b,v\nx,1,wed\n");
        let counts = b.correct(1, key(["b", "a"]), "a,b,v\n1,2,fix\n2,1,fix\n");
        assert_eq!(counts, "1 updated, 1 kept, 1 deleted");
        assert_eq!(b.all(), ["1|2|tue", "2|1|fix", "3|4|tue", "x|1|wed"]);
    });
}

#[test]
fn a_purged_later_ledger_forbids_updates_and_deletes() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, v int)");
        b.load(b.t(), "id,v\n1,1\n2,1\n");
        b.load(b.t(), "id,v\n1,2\n");
        b.execute("UPDATE batch_instance SET purged_at = created_at WHERE id = 2");
        let words = "instance 2 is later and has written to t, but its keys have been purged";
        fails(b.try_correct(1, b.t(), "id,v\n1,2\n"), words);
        fails(b.try_correct(1, b.t(), "id,v\n1,3\n2,1\n"), words);
        assert_eq!(b.all(), ["1|2", "2|1"]);
    });
}

#[test]
fn old_values_come_back_exactly() {
    on_both(|b| {
        let sqlite = [
            ("", &["7", "'7'", "7.0", "x'37'", "'\\x37'", "''", "NULL", "-1e999", "1e-320"][..]),
            ("INTEGER", &["-9223372036854775808", "'n/a'", "1.5", "''"]),
            ("NUMERIC", &["0.1 + 0.2", "9223372036854775807", "1e300"]),
            ("REAL", &["0.1 + 0.2", "1e999", "'word'"]),
            ("BOOLEAN", &["1", "0", "'true'", "2"]),
            ("TIMESTAMP", &["'2031-01-02T10:00'", "1700000000", "'soon'"]),
            ("DECIMAL TEXT", &["'1.500'", "'+2'"]),
            ("TEXT", &["' 7 '", "x'00ff'", "'a' || char(0) || 'b'"]),
            ("BLOB", &["x''", "'text'"]),
        ];
        let postgres = [
            ("numeric", &["'1.500'", "'NaN'", "'-Infinity'", "'0.000'", "1e40 + 0.10"][..]),
            ("float8", &["'-0'", "'NaN'", "'5e-324'", "0.1::float8 + 0.2"]),
            ("float4", &["'0.1'", "'3.4028235e38'", "'-Infinity'"]),
            ("timestamptz", &["'infinity'", "'0044-03-15 10:00:00.000001+01 BC'"]),
            ("date", &["'-infinity'", "'12000-01-01'"]),
            ("json", &["'{\"b\": 1,  \"a\": 1.0}'", "'null'", "NULL"]),
            ("jsonb", &["'\"7\"'", "'7.00'"]),
            ("char(4)", &["'a'", "''"]),
            ("bytea", &["'\\x00ff'", "''"]),
            ("interval", &["'1 mon -2 days 00:00:00.000001'"]),
            ("text[]", &["'[0:1]={NULL,\"NULL\"}'", "'{}'"]),
            ("money", &["'-12.30'"]),
            ("boolean", &["false"]),
            ("uuid", &["'00000000-0000-0000-0000-00000000000a'"]),
        ];
        let shown = b.either("typeof(v) || quote(v) || hex(v)", "v::text");
        for (declared, values) in b.either(&sqlite[..], &postgres[..]) {
            b.execute(&format!("CREATE TABLE t (id int PRIMARY KEY, v {declared}, n int)"));
            for (id, value) in (0..).step_by(2).zip(*values) {
                b.execute(&format!(
                    "INSERT INTO t VALUES ({id}, {value}, 0), ({id} + 1, {value}, 0)"
                ));
            }
            let all = || b.rows(&format!("SELECT id, {shown}, n FROM t ORDER BY id"));
            let (before, count) = (all(), values.len() as i64);
            // Half of the rows are overwritten, and half deleted.
            let wrong = lines("id,v,n", 0..count, |it| format!("{},,1", it * 2));
            assert_eq!(b.load(b.mirror(), &wrong), format!("{count} updated, {count} deleted"));
            b.correct(b.n.get(), b.t(), "id,v,n\n");
            assert_eq!(all(), before, "{declared}");
            b.execute("DROP TABLE t");
        }
    });
}

#[test]
fn an_update_leaves_an_equal_value_in_its_own_type() {
    on_sqlite(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, v, n int)");
        b.execute("INSERT INTO t VALUES (1, '7', 0), (2, 7, 0), (3, 7.0, 0)");
        assert_eq!(b.load(b.t(), "id,v,n\n1,7,1\n2,7,1\n3,7,1\n"), "3 updated");
        assert_eq!(b.rows("SELECT quote(v) FROM t ORDER BY id"), ["'7'", "7", "7.0"]);
    });
}

#[test]
fn a_restore_goes_on_after_a_crash_at_any_point() {
    for point in 0.. {
        let crashed = Cell::new(false);
        on_both(|b| {
            // With a separate target, a crash can also fall between its commit and the history's.
            let separate = TestDatabase::sqlite();
            let b_target = Bench::new(b.either(&separate, b.test));
            b_target.execute("CREATE TABLE t (id int PRIMARY KEY, v int)");
            b.load(b_target.t(), &lines("id,v", 0..1500, |id| format!("{id},0")));
            b.load(b_target.mirror(), &lines("id,v", 700..2200, |id| format!("{id},1")));
            let launch = b.correction(2, "id,v\n0,2\n", Some(Orphans::Delete));
            let job = || b.job(b.step(b_target.t()));
            if launch_and_crash(&b.launcher(), &job(), &launch, point).is_none() {
                crashed.set(true);
                // It is refused if the crash came after it had completed.
                let _ = b.launcher().launch(&job(), &launch);
            }
            assert_eq!(b_target.rows("SELECT count(*), max(id), sum(v) FROM t"), ["1500|1499|2"]);
            assert_eq!(b.changes().len(), 699 * 2 + 800 + 700 * 2, "point {point}");
            assert_eq!(b.rows("SELECT max(status) FROM batch_instance"), ["COMPLETED"]);
        });
        if !crashed.get() {
            assert!(point > 4);
            return;
        }
    }
}

#[test]
fn restored_rows_may_depend_on_each_other() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t, desk int UNIQUE)");
        b.load(b.t(), "id,boss,desk\n3,,3\n2,3,2\n1,2,1\n4,,4\n");
        let before = b.all();
        b.load(b.mirror(), "id,boss,desk\n4,,5\n6,4,4\n");
        b.correct(2, b.t(), "id,boss,desk\n");
        assert_eq!(b.all(), before);
    });
}

/// A step that says when it has come to the record with this id, and then waits to be told to go on.
fn pausing(b: &Bench<'_>, id: &'static str) -> (Step, mpsc::Receiver<()>, mpsc::Sender<()>) {
    let ((arrive, arrived), (go, gone)) = (mpsc::channel(), mpsc::channel());
    let gone = Mutex::new(gone);
    let read = Step::chunk("load").read(Csv::<Row>::from_path(b.path()));
    let step = read.process(move |row: Row| {
        if row.cell(0).to_string() == id {
            arrive.send(()).unwrap();
            gone.lock().unwrap().recv().unwrap();
        }
        Ok(Some(row))
    });
    (step.write(b.t()).chunk_size(1), arrived, go)
}

#[test]
fn a_correction_waits_for_a_running_instance() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, v text)");
        b.load(b.t(), "id,v\n1,mon\n2,mon\n");
        b.deliver("id,v\n1,tue\n2,tue\n");
        let (step, arrived, go) = pausing(b, "2");
        let (launcher, tuesday, options) = (b.launcher(), b.job(step), b.options());
        std::thread::scope(|scope| {
            scope.spawn(|| launcher.launch(&tuesday, &options).unwrap());
            arrived.recv().unwrap();
            scope.spawn(move || {
                std::thread::sleep(Duration::from_millis(500));
                go.send(()).unwrap();
            });
            assert_eq!(b.correct(1, b.t(), "id,v\n1,fix\n2,fix\n"), "2 kept");
        });
    });
}

#[test]
fn a_correction_yields_to_an_instance_that_begins_while_it_runs() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, v text)");
        b.load(b.t(), "id,v\n1,mon\n2,mon\n");
        let launch = b.correction(1, "id,v\n1,fix\n2,fix\n", None);
        let (step, arrived, go) = pausing(b, "2");
        let (launcher, correction) = (b.launcher(), b.job(step));
        std::thread::scope(|scope| {
            let run = scope.spawn(|| launcher.launch(&correction, &launch));
            arrived.recv().unwrap();
            while b.all()[0] != "1|fix" {
                std::thread::sleep(Duration::from_millis(10));
            }
            b.load(b.t(), "id,v\n2,tue\n");
            go.send(()).unwrap();
            assert_eq!(totals(run.join().unwrap()), "1 updated, 1 kept");
        });
        assert_eq!(b.all(), ["1|fix", "2|tue"]);
    });
}

#[test]
fn no_row_is_deleted_for_a_key_that_a_trigger_has_changed() {
    on_both(|b| {
        b.execute(
            "CREATE TABLE t (login text PRIMARY KEY, n int); INSERT INTO t VALUES ('old', 1)",
        );
        b.execute(b.either(
            "CREATE TRIGGER lower AFTER INSERT ON t BEGIN \
             UPDATE t SET login = lower(login) WHERE login = new.login; END",
            "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS \
             $$ BEGIN new.login = lower(new.login); RETURN new; END $$; \
             CREATE TRIGGER lower BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()",
        ));
        b.refuses(b.mirror(), "login,n\nAnn,1\n", "(Ann) was written, but no row of t");
        b.refuses(b.mirror(), "login,n\nAnn,1\n", "(Ann) collides with a stored row");
        assert_eq!(b.all(), ["ann|1", "old|1"]);
        assert_eq!(
            b.load(b.mirror(), "login,n\nann,1\nbob,x\n"),
            "1 unchanged, 1 deleted, 1 rejected"
        );
    });
}

#[test]
fn a_row_that_has_left_the_scope_is_not_deleted() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, shop int)");
        b.load(b.t(), &lines("id,shop", 0..2003, |id| format!("{id},7")));
        // The first batch of deletes moves a row of the second, after both were chosen.
        b.execute(b.either(
            "CREATE TRIGGER move AFTER DELETE ON t WHEN old.id = 1 BEGIN \
             UPDATE t SET shop = 8 WHERE id = 2001; END",
            "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS \
             $$ BEGIN UPDATE t SET shop = 8 WHERE id = 2001; RETURN old; END $$; \
             CREATE TRIGGER move AFTER DELETE ON t FOR EACH ROW WHEN (old.id = 1) EXECUTE FUNCTION f()",
        ));
        let scoped = b.mirror().scope("shop = 7".parse().unwrap());
        assert_eq!(b.load(scoped, "id,shop\n0,7\n"), "1 unchanged, 2001 deleted");
        assert_eq!(b.all(), ["0|7", "2001|8"]);
    });
}
