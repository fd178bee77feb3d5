//! Triggers that change, refuse or add to what a load writes.

use super::*;

impl Bench<'_> {
    /// Gives `t` a row trigger. On PostgreSQL, `body` is that of a function which returns `new`.
    fn trigger(&self, when: &str, condition: &str, body: &str) {
        let name = when.replace(' ', "_");
        let head = format!("CREATE TRIGGER {name} {when} ON t FOR EACH ROW WHEN ({condition})");
        self.execute(&self.either(
            format!("{head} BEGIN {body}; END"),
            format!(
                "CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ \
                 BEGIN {body}; RETURN new; END $$; {head} EXECUTE FUNCTION {name}()"
            ),
        ));
    }
}

#[test]
fn a_trigger_may_refuse_a_record_with_any_code_of_its_own() {
    on_postgres(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, code text)");
        b.trigger(
            "BEFORE INSERT",
            "new.code <> 'ok'",
            "RAISE 'not on sale' USING errcode = new.code",
        );
        let csv = "id,code\n1,U0001\n2,ok\n3,45000\n4,P0002\n";
        assert_eq!(b.load(b.t(), csv), "1 inserted, 3 rejected");
        b.has_rejects(&[(2, "not on sale"), (4, "not on sale"), (5, "not on sale")]);
        // The server's own code for a missing table is about no record.
        b.refuses(b.t(), "id,code\n5,42P01\n", "not on sale");
        b.has_rejects(&[]);
    });
}

#[test]
fn a_trigger_that_changes_other_rows_gives_one_result_at_any_chunk_size() {
    // An input, its totals, and the row that is preferred in the end. Row 2 is at first.
    let cases = [
        ("1,1\n2,0\n", "1 updated, 1 unchanged", "1"),
        ("1,1\n2,1\n", "2 updated", "2"),
        ("3,1\n4,1\n5,7\n6,0\n", "3 inserted, 1 rejected", "4"),
        ("0,1\n1,1\n", "1 inserted, 1 updated", "1"),
    ];
    on_both(|b| {
        let clear = "UPDATE t SET best = 0 WHERE best = 1 AND id <> new.id";
        // This one does not name the table, so only its writes give it away.
        let hidden = "EXECUTE format('UPDATE %I SET best = 0 WHERE best = 1 AND id <> $1', tg_table_name) USING new.id";
        let triggers = [
            ("BEFORE", 1, clear),
            ("AFTER", 1000, clear),
            ("BEFORE", 1000, b.either(clear, hidden)),
        ];
        for (time, size, body) in triggers {
            for (records, expected, preferred) in cases {
                b.execute(
                    "DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, best int CHECK (best < 2)); \
                     INSERT INTO t VALUES (1, 0), (2, 1)",
                );
                for event in ["INSERT", "UPDATE"] {
                    b.trigger(&format!("{time} {event}"), "new.best = 1", body);
                }
                b.deliver(&format!("id,best\n{records}"));
                let loaded = totals(b.run(b.step(b.t()).chunk_size(size), &b.options()));
                assert_eq!(loaded, expected, "{time}, {size}: {records}");
                assert_eq!(b.rows("SELECT id FROM t WHERE best = 1"), [preferred]);
            }
        }
    });
}

#[test]
fn the_ledger_has_the_values_that_a_trigger_stored() {
    let check = |b: &Bench<'_>, when, body| {
        b.execute(
            "DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, name text, n int); \
             INSERT INTO t VALUES (1, 'HAMMER', 1), (2, 'AXE', 1), (3, 'awl', 1)",
        );
        b.trigger(when, "new.name <> upper(new.name)", body);
        assert_eq!(b.load(b.t(), "id,name,n\n1,saw,1\n2,axe,2\n3,awl,2\n"), "3 updated");
        assert_eq!(b.rows("SELECT name FROM t ORDER BY id"), ["SAW", "AXE", "AWL"]);
        assert_eq!(b.changes(), ["1 name HAMMER>SAW", "2 n 1>2", "3 name awl>AWL", "3 n 1>2"]);
    };
    on_postgres(|b| check(b, "BEFORE UPDATE", "new.name = upper(new.name)"));
    on_both(|b| check(b, "AFTER UPDATE", "UPDATE t SET name = upper(name) WHERE id = new.id"));
}

#[test]
fn a_trigger_that_leaves_the_other_rows_alone_costs_no_statement_for_each_record() {
    on_postgres(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE log (at timestamptz)");
        b.trigger("AFTER INSERT", "true", "INSERT INTO log VALUES (statement_timestamp())");
        assert_eq!(b.load(b.t(), &lines("id", 0..50, |n| n.to_string())), "50 inserted");
        assert_eq!(b.rows("SELECT count(*), count(DISTINCT at) FROM log"), ["50|1"]);
    });
}
