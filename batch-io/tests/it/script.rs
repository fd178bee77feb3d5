//! A user's SQL as a task.

use batch_flow::{Job, Launch, LaunchError, Report, Step};
use batch_io::{Row, Sources, Tables};
use batch_repository::Backend;
use diesel::connection::SimpleConnection;

use crate::workshop::{Workshop, said};

const HOSTILE: &str = "x'); DROP TABLE t; -- $1 :who";

fn run(shop: &Workshop, steps: Vec<Step>) -> Result<Report, LaunchError> {
    let mut steps = steps.into_iter();
    let job = Job::builder("job").parameter::<String>("who").start(steps.next().unwrap());
    let job = steps.fold(job, |job, step| job.next(step)).build().unwrap();
    let launch = Launch { parameters: vec![("who".into(), HOSTILE.into())], ..shop.launch.clone() };
    shop.launcher().launch(&job, &launch)
}

#[test]
fn values_are_bound_and_a_row_is_published() {
    Workshop::each(|shop| {
        let db = shop.db.database();
        let first = "CREATE TABLE t (who text, n bigint); -- no; :one\nINSERT INTO t VALUES (:who, 1), (';', 2);;\n\
                     SELECT count(*) AS n, max(who) AS who FROM t WHERE n = 1;";
        assert_eq!(db.script(first).publish().published_names().unwrap(), ["n", "who"]);
        let second = db.script("INSERT INTO t VALUES (:first.who, :first.n + 2)");
        run(
            &shop,
            vec![Step::task("first", db.script(first).publish()), Step::task("second", second)],
        )
        .unwrap();
        assert_eq!(shop.rows("SELECT who FROM t ORDER BY n"), [HOSTILE, ";", HOSTILE]);
    });
}

#[test]
fn all_statements_take_effect_or_none() {
    Workshop::each(|shop| {
        shop.db.execute("CREATE TABLE t (n integer PRIMARY KEY)");
        let fails = |sql: &str| {
            let error = said(
                run(&shop, vec![Step::task("sql", shop.db.database().script(sql).publish())])
                    .unwrap_err(),
            );
            assert_eq!(shop.rows("SELECT count(*) FROM t"), ["0"]);
            error
        };
        assert!(
            fails("INSERT INTO t VALUES (1); INSERT INTO t VALUES (1); SELECT 1")
                .contains("statement 2")
        );
        assert!(fails("INSERT INTO t VALUES (1); commit; SELECT 1").contains("cannot have COMMIT"));
        assert!(
            fails("INSERT INTO t VALUES (1), (2); SELECT n FROM t").contains("more than one row")
        );
    });
}

#[test]
fn a_body_may_have_semicolons() {
    Workshop::each(|shop| {
        let db = shop.db.database();
        let sql = match db.backend() {
            Backend::Sqlite => {
                "CREATE TABLE s (n); CREATE TRIGGER g AFTER INSERT ON s BEGIN INSERT INTO t VALUES (1); \
                 INSERT INTO t SELECT CASE WHEN 1 THEN 2 END; END; INSERT INTO s VALUES (0)"
            }
            Backend::Postgres => {
                "CREATE PROCEDURE p() BEGIN ATOMIC INSERT INTO t VALUES (1); END; CALL p(); \
                 DO $$ BEGIN INSERT INTO t VALUES (2); END $$"
            }
        };
        shop.db.execute("CREATE TABLE t (n integer)");
        run(&shop, vec![Step::task("sql", db.script(sql))]).unwrap();
        assert_eq!(shop.rows("SELECT n FROM t ORDER BY n"), ["1", "2"]);
    });
}

#[test]
fn a_statement_that_never_ends_is_interrupted() {
    Workshop::each(|shop| {
        shop.db.execute("CREATE TABLE t (n integer)");
        let script = |sql, seconds| {
            Step::task("sql", shop.db.database().script(sql))
                .timeout(std::time::Duration::from_secs_f64(seconds))
        };
        let endless = "INSERT INTO t VALUES (1); \
                       INSERT INTO t WITH RECURSIVE r (i) AS (SELECT 1 UNION ALL SELECT i FROM r) SELECT max(i) FROM r";
        let error = said(run(&shop, vec![script(endless, 0.1)]).unwrap_err());
        assert!(error.contains("did not end within 100ms"), "{error}");
        run(&shop, vec![script("INSERT INTO t VALUES (2)", 600.0)]).unwrap();
        assert_eq!(shop.rows("SELECT n FROM t"), ["2"]);
    });
}

fn script(shop: &Workshop, sql: &str) -> Result<Report, String> {
    let job = Job::builder(format!("job{}", fastrand::u64(..)));
    let job = job.start(Step::task("sql", shop.db.database().script(sql))).build().unwrap();
    shop.launcher().launch(&job, &shop.launch).map_err(said)
}

#[test]
fn a_deferred_key_is_checked_at_the_end() {
    Workshop::each(|shop| {
        shop.db.execute(
            "CREATE TABLE parent (id integer PRIMARY KEY);
             CREATE TABLE child (parent integer REFERENCES parent DEFERRABLE INITIALLY DEFERRED)",
        );
        script(&shop, "INSERT INTO child VALUES (1); INSERT INTO parent VALUES (1)").unwrap();
        let error = script(&shop, "INSERT INTO child VALUES (9); INSERT INTO parent VALUES (2)");
        assert!(error.unwrap_err().to_lowercase().contains("foreign key"));
        assert_eq!(shop.rows("SELECT * FROM parent, child"), ["1|1"]);
    });
}

#[test]
fn what_a_task_or_a_writer_does_to_its_connection_ends_with_its_step() {
    Workshop::each(|shop| {
        shop.db.execute("CREATE TABLE t (id integer PRIMARY KEY CHECK (id > 0))");
        let db = shop.db.database();
        let untidy = match db.backend() {
            Backend::Sqlite => {
                "CREATE TEMP TABLE t (id); PRAGMA ignore_check_constraints = ON; ATTACH '' AS other"
            }
            Backend::Postgres => {
                "CREATE TEMP TABLE t (id int); SET search_path = ''; SET ROLE pg_monitor"
            }
        };
        let writer = db.writer(move |connection, _: &[Row]| Ok(connection.batch_execute(untidy)?));
        let shop = shop.tolerant();
        let steps = vec![
            Step::task("script", db.script(untidy)),
            Step::task("task", db.task(move |connection, _| Ok(connection.batch_execute(untidy)?))),
            Step::chunk("writer").read(shop.csv("id\n-1\n5\n")).write(writer),
            Step::chunk("load").read(shop.csv("id\n-1\n5\n")).write(shop.table()),
        ];
        run(&shop, steps).unwrap();
        assert_eq!(shop.rows("SELECT id FROM t"), ["5"]);
    });
}

#[test]
fn a_sqlite_table_is_rebuilt_without_losing_the_rows_that_refer_to_it() {
    let rebuild = "CREATE TABLE wider (id integer PRIMARY KEY, b); INSERT INTO wider SELECT id, 2 FROM parent;
        DROP TABLE parent; ALTER TABLE wider RENAME TO parent";
    let refill = "DELETE FROM parent; INSERT INTO parent VALUES (1)";
    for (sql, children) in [
        (format!("PRAGMA foreign_keys=OFF; {rebuild}; PRAGMA foreign_keys=ON"), "1"),
        (rebuild.to_owned(), "1"),
        (format!("pragma main.\"foreign_keys\"('no'); {refill}"), "1"),
        (format!("PRAGMA foreign_keys = 0; PRAGMA foreign_keys = 1; {refill}"), "0"),
        (format!("CREATE TABLE x (a); DROP TABLE x; {refill}"), "0"),
    ] {
        let shop = Workshop::sqlite();
        shop.db.execute(
            "CREATE TABLE parent (id integer PRIMARY KEY); INSERT INTO parent VALUES (1);
             CREATE TABLE child (id REFERENCES parent ON DELETE CASCADE); INSERT INTO child VALUES (1)",
        );
        script(&shop, &sql).unwrap();
        assert_eq!(shop.rows("SELECT count(*) FROM child"), [children], "{sql}");
        assert!(script(&shop, "INSERT INTO child VALUES (9)").unwrap_err().contains("FOREIGN KEY"));
    }
}

#[test]
fn what_cannot_be_part_of_the_steps_transaction_is_refused() {
    let (shop, other) = (Workshop::sqlite(), Workshop::sqlite());
    shop.db.execute("CREATE TABLE t (n)");
    other.db.execute("CREATE TABLE t (n); INSERT INTO t VALUES (7)");
    let attach = format!("ATTACH '{}' AS other", other.db.url());
    for (sql, words) in [
        ("PRAGMA wal_checkpoint(TRUNCATE)", "cannot have PRAGMA wal_checkpoint"),
        ("PRAGMA hard_heap_limit = 100000000000", "cannot have PRAGMA hard_heap_limit"),
        ("PRAGMA journal_mode = DELETE", "cannot have PRAGMA journal_mode"),
        ("PRAGMA synchronous = OFF", "inside a transaction"),
        ("COPY t FROM stdin", "cannot have COPY FROM STDIN"),
        (&format!("{attach}; DELETE FROM other.t"), "attached database other"),
    ] {
        let error = script(&shop, &format!("INSERT INTO t VALUES (1); {sql}")).unwrap_err();
        assert!(error.contains(words), "{sql}: {error}");
    }
    script(&shop, &format!("{attach}; INSERT INTO t SELECT * FROM other.t")).unwrap();
    assert_eq!(shop.rows("SELECT n FROM t"), ["7"]);
}

#[test]
fn a_mistyped_name_in_double_quotes_is_no_string_but_old_views_and_triggers_work() {
    let shop = Workshop::sqlite();
    shop.db.execute(
        r#"CREATE TABLE s ("a""`b" text CHECK ("a""`b" <> "bad")); CREATE TABLE log (what);
           CREATE VIEW v AS SELECT "a""`b" AS id, "old" AS kind FROM s;
           CREATE TRIGGER g AFTER INSERT ON s BEGIN INSERT INTO log VALUES ("added"); END"#,
    );
    script(&shop, r#"INSERT INTO "s" ("a""`b") VALUES ('"x"') -- "y""#).unwrap();
    assert_eq!(shop.rows("SELECT * FROM log"), ["added"]);
    let error = script(&shop, r#"DELETE FROM s WHERE "ab" <> 'x'"#).unwrap_err();
    assert!(error.contains("no such column: ab") && error.contains("single quotes"), "{error}");

    let copy = |sql: &str| shop.run(shop.db.database().query::<Row>(sql), shop.table());
    assert!(
        said(copy(r#"SELECT id, "kindd" FROM v"#).unwrap_err()).contains("no such column: kindd")
    );
    copy(r#"SELECT "id", "kind" FROM v"#).unwrap();
    assert_eq!(shop.rows("SELECT * FROM t"), [r#""x"|old"#]);
}
