use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use batch_core::{Error, Result};
use batch_repository::{Backend, Connection, Database, TestDatabase, database_error};
use diesel::{
    Connection as _, connection::SimpleConnection, dsl::sql, prelude::*, sql_types::Text,
};

use crate::support::{run, value};

fn ask(connection: &mut Connection, expression: &str) -> Result<String> {
    diesel::select(sql::<Text>(expression)).get_result(connection).map_err(database_error)
}

#[test]
fn rows_come_back_as_text() {
    TestDatabase::each(|db| {
        db.execute("CREATE TABLE t (a integer, b text, c text, d text)");
        db.execute(r#"INSERT INTO t VALUES (1, '', NULL, 'a,"b" \ (c)')"#);
        let expected = [Some("1"), Some(""), None, Some(r#"a,"b" \ (c)"#)];
        assert_eq!(db.rows("SELECT * FROM t;"), [expected.map(|it| it.map(String::from))]);
    });
}

#[test]
fn an_error_or_a_panic_rolls_back() {
    TestDatabase::each(|db| {
        db.execute("CREATE TABLE t (a integer)");
        let insert_then = |then: fn() -> Result<()>| {
            db.database().write(None, |c| run(c, "INSERT INTO t VALUES (1)").and_then(|()| then()))
        };
        assert!(matches!(insert_then(|| Err(Error::Stopped)), Err(Error::Stopped)));
        assert!(catch_unwind(AssertUnwindSafe(|| insert_then(|| panic!("on purpose")))).is_err());
        insert_then(|| Ok(())).unwrap();
        assert_eq!(value(db, "SELECT count(*) FROM t"), "1");
    });
}

#[test]
fn a_transaction_that_was_rolled_back_never_passes_for_committed() {
    TestDatabase::each(|db| {
        db.execute("CREATE TABLE t (a integer PRIMARY KEY)");
        let spoil = match db.database().backend() {
            Backend::Sqlite => "INSERT OR ROLLBACK INTO t VALUES (1)",
            Backend::Postgres => "INSERT INTO t VALUES (1)",
        };
        for spoil in [spoil, "ROLLBACK"] {
            let result = db.database().write(None, |c| {
                run(c, "INSERT INTO t VALUES (1)")?;
                let _ignored = run(c, spoil);
                Ok(())
            });
            assert!(matches!(result, Err(Error::Failed(_))), "{spoil}: {result:?}");
        }
    });
}

#[test]
fn a_read_sees_one_state_and_cannot_write() {
    TestDatabase::each(|db| {
        db.execute("CREATE TABLE t (a integer)");
        let count = |c: &mut Connection| ask(c, "CAST(count(*) AS text) FROM t");
        let counts = db.database().read(|c| {
            let before = count(c)?;
            db.execute("INSERT INTO t VALUES (1)");
            Ok([before, count(c)?])
        });
        assert_eq!(counts.unwrap(), ["0", "0"]);
        assert!(db.database().read(|c| run(c, "DELETE FROM t")).is_err());
        assert_eq!(db.database().read(count).unwrap(), "1");
    });
}

#[test]
fn errors_are_sorted_by_what_to_do_next() {
    TestDatabase::each(|db| {
        db.execute(
            "CREATE TABLE parent (id integer PRIMARY KEY);
             CREATE TABLE t (id integer PRIMARY KEY, a integer NOT NULL CHECK (a > 0),
                 p integer REFERENCES parent DEFERRABLE INITIALLY DEFERRED);
             INSERT INTO t VALUES (1, 1, NULL)",
        );
        db.execute(match db.database().backend() {
            Backend::Sqlite => {
                "CREATE TRIGGER no BEFORE INSERT ON t WHEN new.a = 13
                 BEGIN SELECT RAISE(ABORT, 'unlucky'); END"
            }
            Backend::Postgres => {
                "CREATE FUNCTION no() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''unlucky''; END';
                 CREATE TRIGGER no BEFORE INSERT ON t FOR EACH ROW WHEN (new.a = 13) EXECUTE FUNCTION no()"
            }
        });
        let database = db.database().with_lock_timeout(Duration::from_millis(50));
        let write = |sql: &str| {
            database.write(None, |c| run(c, sql).and_then(|()| c.check_deferred())).unwrap_err()
        };
        for row in
            ["1, 1, NULL", "2, NULL, NULL", "2, 0, NULL", "'x', 1, NULL", "2, 13, NULL", "2, 1, 9"]
        {
            let error = write(&format!("INSERT INTO t VALUES ({row})"));
            assert!(matches!(error, Error::BadRecord(_)), "{row}: {error:?}");
        }
        assert!(matches!(write("INSERT INTO missing VALUES (1)"), Error::Failed(_)));
        let blocked = database.write(None, |c| {
            run(c, "UPDATE t SET a = 2")?;
            Ok(write("UPDATE t SET a = 3"))
        });
        assert!(matches!(blocked, Ok(Error::Transient(_))), "{blocked:?}");
    });
}

#[test]
fn only_a_write_creates_or_converts_a_sqlite_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("odd ?#%41.db");
    let database = Database::new(path.to_str().unwrap()).unwrap();
    assert!(database.read(|_| Ok(())).is_err());
    assert!(!database.exists());
    let settings = "journal_mode || page_size || synchronous || foreign_keys \
        FROM pragma_journal_mode, pragma_page_size, pragma_synchronous, pragma_foreign_keys";
    assert_eq!(database.write(None, |c| ask(c, settings)).unwrap(), "wal1638421");
    assert!(path.exists());

    let theirs = folder.path().join("theirs.db");
    let theirs = theirs.to_str().unwrap();
    SqliteConnection::establish(theirs).unwrap().batch_execute("CREATE TABLE t (a)").unwrap();
    let mode = Database::new(theirs).unwrap().read(|c| ask(c, "* FROM pragma_journal_mode"));
    assert_eq!(mode.unwrap(), "delete");
}

#[test]
fn one_file_has_one_location() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("real")).unwrap();
    std::os::unix::fs::symlink("real", folder.path().join("link")).unwrap();
    let location =
        |name| Database::new(folder.path().join(name).to_str().unwrap()).unwrap().location();
    assert_eq!(location("link/../link/./a.db"), location("real/a.db"));
}

#[test]
fn postgres_writes_are_durable_whatever_the_defaults_and_leave_no_session_state() {
    let Some(db) = TestDatabase::postgres() else { return };
    let name = value(&db, "SELECT current_database()");
    db.execute(&format!(
        "ALTER DATABASE {name} SET synchronous_commit = off;
         ALTER DATABASE {name} SET default_transaction_isolation = serializable"
    ));
    let database = Database::new(db.url()).unwrap();
    let settings = "concat_ws(' ', current_setting('synchronous_commit'), \
        current_setting('transaction_isolation'), current_setting('lock_timeout'))";
    assert_eq!(database.alter(None, |c| ask(c, settings)).unwrap(), "on read committed 10s");
    let left = "concat_ws(' ', current_setting('synchronous_commit'), \
        (SELECT count(*) FROM pg_prepared_statements), \
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()))";
    assert_eq!(database.read(|c| ask(c, left)).unwrap(), "off 0 0");
}

#[test]
fn a_lost_connection_is_transient_and_is_replaced() {
    let Some(db) = TestDatabase::postgres() else { return };
    let database = Database::new(db.url()).unwrap();
    let lost = database.write(None, |c| run(c, "SELECT pg_terminate_backend(pg_backend_pid())"));
    assert!(matches!(lost, Err(Error::Transient(_))), "{lost:?}");
    let idle = database.read(|c| ask(c, "pg_backend_pid()::text")).unwrap();
    db.execute(&format!("SELECT pg_terminate_backend({idle}, 5000)"));
    assert_ne!(database.read(|c| ask(c, "pg_backend_pid()::text")).unwrap(), idle);
}

#[test]
fn an_absent_server_is_transient_and_an_unknown_database_is_not() {
    let connect = |url: &str| Database::new(url).unwrap().read(|_| Ok(())).unwrap_err();
    let folder = tempfile::tempdir().unwrap();
    let absent = connect(&format!("postgres:///shop?host={}", folder.path().display()));
    assert!(matches!(absent, Error::Transient(_)), "{absent:?}");
    let Some(db) = TestDatabase::postgres() else { return };
    let unknown = connect(&db.url().replace("batch_test_", "timeout_"));
    assert!(matches!(unknown, Error::Failed(_)), "{unknown:?}");
}

#[test]
fn no_part_of_a_password_is_ever_shown() {
    // The host is an empty folder, so that nothing is reached.
    let folder = tempfile::tempdir().unwrap();
    let host = folder.path().to_str().unwrap().replace('/', "%2F");
    let passwords = ["", "@", "/", "?", "#", ":", "%zz", "%00", " ", "&", "=", "/?x=", "]"]
        .map(|mark| format!("hush{mark}mum"));
    for password in passwords.iter().map(String::as_str).chain(["hush&mum=x", "12/hush"]) {
        for url in [
            format!("postgres://ann:{password}@{host}/shop"),
            format!("postgresql://ann:{password}@[{host}/shop"),
            format!("postgres://{host}/shop?password={password}&sslmode=disable"),
            format!("postgres://{host}:5?password={password}"),
            format!("postgres:/ann:{password}@{host}/shop"),
            format!("mysql://ann:{password}@{host}/shop"),
            format!("host={host} password={password}"),
        ] {
            let shown = match Database::new(&url) {
                Ok(db) => format!("{db} {db:?} {:?}", db.read(|_| Ok(())).unwrap_err()),
                Err(error) => format!("{error:?}"),
            };
            assert!(!shown.contains("hush") && !shown.contains("mum"), "{url}: {shown}");
        }
    }
    let url = "postgresql://ann:hush@[::1]:5/shop?sslmode=require&options=-csearch_path%3Da";
    assert_eq!(
        Database::new(url).unwrap().location(),
        "postgres://ann@[::1]:5/shop?options=-csearch_path%3Da"
    );
}

#[test]
fn a_connection_string_is_not_taken_for_a_file() {
    for text in ["service=prod", "host=db port=5", "connect_timeout=3 host = db", "Server=db;Uid=a"]
    {
        assert!(matches!(Database::new(text), Err(Error::Invalid(_))), "{text}");
    }
    for path in ["day=2031-01-31/batch.db", "./host=a.db", "data/user=7/batch.db"] {
        assert_eq!(Database::new(path).unwrap().backend(), Backend::Sqlite);
    }
}

#[test]
fn sqlite_has_the_math_functions_of_its_shell() {
    let db = TestDatabase::sqlite();
    db.execute(
        "CREATE TABLE t (x CHECK (x = floor(x)), root AS (sqrt(x))); CREATE INDEX i ON t (ln(x));
         INSERT INTO t VALUES (4)",
    );
    for (expression, expected) in [
        ("root", "2.0"),
        ("ceil(9007199254740993)", "9007199254740993"),
        ("ceiling('1.2')", "2.0"),
        ("floor(-1.5)", "-2.0"),
        ("trunc(-1.5)", "-1.0"),
        ("log(100) + log10(10) + log2(8) + log(2, 4) + ln(exp(0))", "8.0"),
        ("pow(2, 3) + power(2, 1) + mod(-7, 4)", "7.0"),
        ("degrees(pi()) + radians(0) + degrees(atan2(1, 0))", "270.0"),
        ("sin(0) + cos(0) + tan(0) + asin(0) + acos(1) + atan(0)", "1.0"),
        ("sinh(0) + cosh(0) + tanh(0) + asinh(0) + acosh(1) + atanh(0)", "1.0"),
        (
            "coalesce(sqrt(-1), ln(0), log(1, 5), mod(1, 0), floor('x'), pow(NULL, 0), cos(x'31'))",
            "NULL",
        ),
    ] {
        assert_eq!(
            value(&db, &format!("SELECT quote({expression}) FROM t")),
            expected,
            "{expression}"
        );
    }
}
