//! The sequences of PostgreSQL's serial and identity columns.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::*;

impl Bench<'_> {
    /// The value of `n` in the row that the application inserts next.
    fn next_n(&self) -> String {
        self.execute("INSERT INTO t (k) VALUES ('app')");
        self.rows("SELECT n FROM t WHERE k = 'app'").concat()
    }
}

#[test]
fn a_sequence_ends_past_the_loaded_values_and_never_goes_back() {
    let identity = |options: &str| format!("bigint GENERATED ALWAYS AS IDENTITY ({options})");
    // The column, the loaded values, and what the application gets next.
    let cases = [
        ("serial".to_owned(), [1, 7, 2], "8"),
        ("serial".to_owned(), [1, 0, -5], "2"),
        ("bigserial".to_owned(), [1, 5_000_000_000_i64, 2], "5000000001"),
        (identity("START 1000"), [1, 7, 2], "1000"),
        (identity("START 7"), [1, 7, 2], "8"),
        (identity("INCREMENT -1"), [-1, -7, 9], "-8"),
        (identity("INCREMENT -1"), [-1, -7_000_000, 9], "-7000001"),
        (identity("INCREMENT 2"), [1, 8, 2], "9"),
        (identity("INCREMENT 2"), [1, 8_000_000, 2], "8000001"),
        (identity("MAXVALUE 100"), [1, 7, 5000], "8"),
        (identity("CACHE 20"), [1, 40, 2], "41"),
        ("numeric DEFAULT nextval('\"it''s\"')".to_owned(), [1, 7, 2], "8"),
        ("int DEFAULT nextval('\"it''s\"') * 10".to_owned(), [1, 700, 2], "10"),
    ];
    on_postgres(|b| {
        for (declared, values, next) in &cases {
            b.execute(&format!(
                "DROP TABLE IF EXISTS t; DROP SEQUENCE IF EXISTS \"it's\"; CREATE SEQUENCE \"it's\"; \
                 CREATE TABLE t (k text PRIMARY KEY, n {declared})"
            ));
            let csv = lines("k,n", 0..3, |at| format!("k{at},{}", values[at as usize]));
            assert_eq!(b.load(b.t(), &csv), "3 inserted");
            assert_eq!(b.next_n(), *next, "{declared} after {values:?}");
        }
    });
}

#[test]
fn a_sequence_follows_each_commit_but_no_reject() {
    on_postgres(|b| {
        b.execute("CREATE TABLE t (n serial PRIMARY KEY, k text CHECK (k <> 'bad'))");
        b.deliver("n,k\n1,a\n5,b\n20,c\n2147483647,bad\n");
        let step = || b.step(b.t()).chunk_size(2);
        fails(
            b.run(step(), &Launch { max_rejects: Some(Limit::Count(0)), ..b.options() }),
            "check",
        );
        let next: i64 = b.next_n().parse().unwrap();
        assert!((6..=21).contains(&next), "{next}");
        b.execute("DELETE FROM t WHERE k = 'app'");
        assert_eq!(totals(b.run(step(), &b.options())), "3 inserted, 1 rejected");
        assert_eq!(b.next_n(), (next.max(20) + 1).to_string());
    });
}

#[test]
fn an_application_that_draws_meanwhile_gets_no_value_twice() {
    on_postgres(|b| {
        b.execute("CREATE TABLE t (n bigserial PRIMARY KEY); CREATE TABLE drawn (n bigint)");
        // Narrow and wide gaps take turns.
        b.deliver(&lines("n", 0..600, |at| (at * 40 + at / 50 * 200_000).to_string()));
        let (is_done, db) = (AtomicBool::new(false), b.db.clone());
        let draw = "INSERT INTO drawn SELECT nextval('t_n_seq') FROM generate_series(1, 100)";
        let loaded = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(SeqCst) {
                    db.write(None, |connection| {
                        diesel::RunQueryDsl::execute(diesel::sql_query(draw), connection)
                            .map_err(batch_repository::database_error)
                    })
                    .unwrap();
                }
            });
            let loaded = b.run(b.step(b.t()).chunk_size(10), &b.options());
            is_done.store(true, SeqCst);
            loaded
        });
        assert_eq!(totals(loaded), "600 inserted");
        assert_eq!(b.rows("SELECT count(*) > 0, count(*) = count(DISTINCT n) FROM drawn"), ["t|t"]);
        let ahead = "SELECT (SELECT last_value FROM t_n_seq) >= max(n) FROM (TABLE t UNION TABLE drawn) both_tables";
        assert_eq!(b.rows(ahead), ["t"]);
    });
}

#[test]
fn a_role_that_may_not_move_the_sequence_is_told_how_to() {
    on_postgres(|b| {
        b.execute(
            "CREATE TABLE t (n serial PRIMARY KEY, k text); GRANT ALL ON t TO pg_monitor; \
             GRANT USAGE ON t_n_seq TO pg_monitor",
        );
        let b = b.unprivileged();
        let notes = |csv| {
            let report = b.try_load(b.t(), csv).unwrap();
            report.steps[0].description.lines().map(str::to_owned).collect::<Vec<_>>()
        };
        let told = notes("n,k\n7,a\n");
        let statement = told[0].split_once(", run ").unwrap().1;
        b.execute(statement);
        assert_eq!(b.next_n(), "8");
        b.execute(&format!("DELETE FROM t WHERE n = 8; {statement}"));
        assert_eq!(b.next_n(), "9");

        b.execute("DELETE FROM t; GRANT UPDATE ON t_n_seq TO pg_monitor");
        assert_eq!(notes("n,k\n70,a\n"), [""; 0]);
        assert_eq!(b.next_n(), "71");
    });
}

#[test]
fn an_exhausted_sequence_fails_the_step_and_rejects_nothing() {
    let cases = [
        ("MAXVALUE 32767", "ALTER SEQUENCE s NO MAXVALUE; ALTER TABLE t ALTER n TYPE int"),
        ("", "ALTER TABLE t ALTER n TYPE int"),
    ];
    for (limit, remedy) in cases {
        on_postgres(|b| {
            b.execute(&format!(
                "CREATE SEQUENCE s START 32767 {limit}; \
                 CREATE TABLE t (k text PRIMARY KEY, n smallint DEFAULT nextval('s'))"
            ));
            b.refuses(b.t(), "k\na\nb\nc\n", "sequence");
            b.has_rejects(&[]);
            b.execute(remedy);
            assert_eq!(totals(b.run(b.step(b.t()), &b.options())), "3 inserted");
        });
    }
}
