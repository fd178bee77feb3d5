//! A user's SQL as a task.

use batch_flow::{Job, Launch, LaunchError, Report, Step};
use batch_io::Tables;
use batch_repository::Backend;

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
