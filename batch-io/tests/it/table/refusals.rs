//! Rows that the database refuses.

use super::*;

impl Bench<'_> {
    /// Asserts one result at several chunk sizes, on a table that `setup` makes anew each time.
    #[track_caller]
    fn at_any_size(&self, setup: &str, csv: &str, rejects: &[(u64, &str)], rows: &[&str]) {
        for size in [1, 2, 3, 1000] {
            self.execute(&format!("DROP TABLE IF EXISTS t; {setup}"));
            self.deliver(csv);
            totals(self.run(self.step(self.t()).chunk_size(size), &self.options()));
            self.has_rejects(rejects);
            assert_eq!(self.rows("SELECT * FROM t ORDER BY 1"), rows, "in chunks of {size}");
        }
    }
}

#[test]
fn a_check_refuses_its_rows_and_no_others() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, v int CONSTRAINT positive CHECK (100 / v > 0), failed text)");
        let load = |bad: i64, text: &str| {
            let value = |n| if n % 97 == bad { -1 } else { (n % 50 + 1) * i64::from(n != 500) };
            b.deliver(&lines("id,v,failed", 0..1000, |n| format!("{n},{},{text}", value(n))));
            totals(b.run(b.step(b.t()).chunk_size(300), &b.options()))
        };
        // To SQLite, a division by zero is NULL, which passes.
        assert_eq!(
            load(1, "a"),
            b.either("989 inserted, 11 rejected", "988 inserted, 12 rejected")
        );
        let mut reasons: Vec<_> =
            b.rejects().iter().map(|it| it.split_once(": ").unwrap().1.to_owned()).collect();
        reasons.retain(|reason| reason != "division by zero");
        assert!(
            reasons.len() == 11
                && reasons.iter().all(|it| *it == reasons[0] && it.contains("positive")),
            "{reasons:?}"
        );
        assert_eq!(
            load(2, "b"),
            b.either(
                "11 inserted, 978 updated, 11 rejected",
                "11 inserted, 977 updated, 12 rejected"
            )
        );
        assert_eq!(b.rows("SELECT count(*) FROM t WHERE failed = 'a'"), ["11"]);
    });
}

#[test]
fn a_foreign_key_refuses_its_rows_even_if_deferred() {
    on_both(|b| {
        b.execute("CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1)");
        for when in ["", "DEFERRABLE INITIALLY DEFERRED"] {
            let setup =
                format!("CREATE TABLE t (id int PRIMARY KEY, p int REFERENCES parent {when})");
            let words = b.either("FOREIGN KEY", "t_p_fkey");
            b.at_any_size(
                &setup,
                "id,p\n1,1\n2,9\n3,\n4,8\n",
                &[(3, words), (5, words)],
                &["1|1", "3|~"],
            );
        }
    });
}

#[test]
fn a_row_may_refer_only_to_those_before_it() {
    on_both(|b| {
        let setup = "CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t); INSERT INTO t VALUES (7, NULL)";
        let csv = "id,boss\n9,\n1,9\n2,3\n3,3\n7,4\n4,1\n5,2\n";
        b.at_any_size(
            setup,
            csv,
            &[(4, ""), (6, ""), (8, "")],
            &["1|9", "3|3", "4|1", "7|~", "9|~"],
        );
    });
}

#[test]
fn a_second_unique_index_sees_one_record_at_a_time() {
    on_both(|b| {
        let replace = b.either("ON CONFLICT REPLACE", "DEFERRABLE");
        let setup = format!(
            "CREATE TABLE t (id int PRIMARY KEY, u text UNIQUE {replace}); INSERT INTO t VALUES (2, 'a'), (3, 'b'), (5, 'c')"
        );
        let csv = "id,u\n1,a\n2,b\n3,x\n4,b\n5,a\n6,y\n7,y\n";
        let words = b.either("t.u", "t_u_key");
        let rejects = [(2, words), (3, words), (6, words), (8, words)];
        b.at_any_size(&setup, csv, &rejects, &["2|a", "3|x", "4|b", "5|c", "6|y"]);
    });
}

#[test]
fn a_trigger_that_refuses_or_drops_a_row_leaves_nothing_of_it() {
    let table = "DROP TABLE IF EXISTS log; CREATE TABLE log (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY)";
    let check = |b: &Bench<'_>, trigger: String, words| {
        let csv = "id\n1\n2\n3\n4\n5\n";
        b.at_any_size(
            &format!("{table}; {trigger}"),
            csv,
            &[(3, words), (5, words)],
            &["1", "3", "5"],
        );
        assert_eq!(b.rows("SELECT id FROM log ORDER BY id"), ["1", "3", "5"]);
    };
    on_sqlite(|b| {
        for raise in ["ABORT, 'even'", "FAIL, 'even'", "ROLLBACK, 'even'", "IGNORE"] {
            let log = "INSERT OR IGNORE INTO log VALUES (new.id)";
            let trigger = format!(
                "CREATE TRIGGER odd BEFORE INSERT ON t BEGIN {log}; {log}; SELECT RAISE({raise}) WHERE new.id % 2 = 0; END"
            );
            check(b, trigger, if raise == "IGNORE" { "dropped the row" } else { "even" });
        }
    });
    on_postgres(|b| {
        for (action, words) in [("RAISE 'even'", "even"), ("RETURN NULL", "dropped the row")] {
            let trigger = format!(
                "CREATE OR REPLACE FUNCTION odd() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN \
                   INSERT INTO log VALUES (new.id); IF new.id % 2 = 0 THEN {action}; END IF; RETURN new; END $$; \
                 CREATE TRIGGER odd BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION odd()"
            );
            check(b, trigger, words);
        }
    });
}

#[test]
fn an_error_that_is_about_no_row_rejects_none() {
    on_postgres(|b| {
        b.execute(
            "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1); \
             CREATE FUNCTION closed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'books closed'; END $$; \
             CREATE TRIGGER closed BEFORE INSERT OR UPDATE ON t EXECUTE FUNCTION closed()",
        );
        for csv in ["id,v\n1,2\n", "id,v\n2,2\n"] {
            b.refuses(b.t(), csv, "books closed");
            b.has_rejects(&[]);
        }
    });
}

#[test]
fn a_policy_refuses_its_rows() {
    on_postgres(|b| {
        b.execute(
            "CREATE TABLE t (id int PRIMARY KEY, v int); ALTER TABLE t ENABLE ROW LEVEL SECURITY; \
             CREATE POLICY small ON t USING (v < 5); INSERT INTO t VALUES (3, 9); \
             GRANT ALL ON t TO pg_monitor",
        );
        let b = b.unprivileged();
        assert_eq!(b.load(b.t(), "id,v\n1,1\n2,7\n3,1\n"), "1 inserted, 2 rejected");
        b.has_rejects(&[(3, "row-level security"), (4, "t_pkey")]);
    });
}

#[test]
fn the_search_for_refused_rows_ends_soon_after_the_limit() {
    on_both(|b| {
        b.execute("CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY, p int REFERENCES parent)");
        b.deliver(&lines("id,p", 0..5000, |n| format!("{n},1")));
        fails(
            b.run(b.step(b.t()), &Launch { max_rejects: Some(Limit::Count(3)), ..b.options() }),
            "line 2",
        );
        assert!((4..200).contains(&b.rejects().len()));
        b.execute("INSERT INTO parent VALUES (1)");
        assert_eq!(totals(b.run(b.step(b.t()), &b.options())), "5000 inserted");
    });
}
