//! Keys, names and privileges in schemas that users have made.

use super::*;

#[test]
fn a_key_of_a_users_type_is_compared_by_that_types_equality() {
    on_postgres(|b| {
        b.execute(
            "CREATE SCHEMA \"Extras\"; CREATE EXTENSION citext SCHEMA \"Extras\"; \
             CREATE DOMAIN email AS \"Extras\".citext; \
             CREATE TYPE size AS ENUM ('Ann', 'Bo'); CREATE DOMAIN shirt AS size",
        );
        for (declared, same) in [("\"Extras\".citext", "ann"), ("email", "ANN"), ("shirt", "Ann")] {
            b.execute(&format!(
                "DROP TABLE IF EXISTS t; CREATE TABLE t (k {declared} PRIMARY KEY, n int); \
                 INSERT INTO t VALUES ('Ann', 1), ('Bo', 1)"
            ));
            let mirror = b.t().delete_missing().max_deletes(1);
            assert_eq!(b.load(mirror, &format!("k,n\n{same},2\n")), "1 updated, 1 deleted");
            assert_eq!(b.rows("SELECT * FROM t"), ["Ann|2"], "{declared}");
        }
    });
}

#[test]
fn privileges_on_the_loaded_columns_are_enough() {
    on_postgres(|b| {
        b.execute(
            "CREATE TABLE t (id int PRIMARY KEY, desk text, salary int); \
             INSERT INTO t VALUES (1, 'a', 5), (2, NULL, 6); \
             GRANT SELECT (id, desk), INSERT (id, desk), UPDATE (desk) ON t TO pg_monitor",
        );
        let b = b.unprivileged();
        assert_eq!(b.load(b.t(), "id,desk\n1,b\n2,c\n3,d\n"), "1 inserted, 2 updated");
        assert_eq!(b.load(b.t(), "id,desk\n1,e\n900,f\n"), "1 inserted, 1 updated");
        assert_eq!(b.changes(), ["1 desk b>e"]);
        assert_eq!(b.rows("SELECT * FROM t ORDER BY id"), ["1|e|5", "2|c|6", "3|d|~", "900|f|~"]);
    });
}

#[test]
fn a_table_that_others_inherit_from_takes_no_keyed_load() {
    on_postgres(|b| {
        b.execute(
            "CREATE TABLE t (id int PRIMARY KEY, v int); \
             CREATE TABLE child (PRIMARY KEY (id)) INHERITS (t); INSERT INTO child VALUES (1, 1)",
        );
        b.refuses(b.t(), "id,v\n1,2\n", "other tables inherit from t");
        b.refuses(b.t().delete_missing(), "id,v\n2,2\n", "other tables inherit from t");
        assert_eq!(b.load(b.db.upsert("child"), "id,v\n1,2\n"), "1 updated");
        b.execute("DROP TABLE child");
        assert_eq!(b.load(b.t(), "id,v\n1,2\n"), "1 inserted");
    });
}

#[test]
fn a_step_stays_with_the_table_that_its_name_first_meant() {
    on_postgres(|b| {
        // The default search path has the role's own schema before `public`.
        b.execute("CREATE TABLE t (id int PRIMARY KEY); CREATE SCHEMA AUTHORIZATION CURRENT_USER");
        b.deliver("id\n1\n2\n");
        let db = b.db.clone();
        let shadow = move |row: Row| {
            let sql = diesel::sql_query("CREATE TABLE IF NOT EXISTS t (id int PRIMARY KEY)");
            db.write(None, |connection| {
                diesel::RunQueryDsl::execute(sql, connection)
                    .map_err(batch_repository::database_error)
            })?;
            Ok(Some(row))
        };
        let step = Step::chunk("load").read(Csv::<Row>::from_path(b.path())).process(shadow);
        assert_eq!(totals(b.run(step.write(b.t()), &b.options())), "2 inserted");
        assert_eq!(b.rows("SELECT (SELECT count(*) FROM public.t), count(*) FROM t"), ["2|0"]);
    });
}

#[test]
fn only_a_real_conflict_clause_overrides_those_of_triggers() {
    on_sqlite(|b| {
        b.execute(
            "CREATE TABLE t (id integer PRIMARY KEY, /* ON CONFLICT IGNORE */ conflict_zone text, \
               \"on conflict replace\" DEFAULT 'ON CONFLICT REPLACE'); \
             CREATE TABLE zones (name text PRIMARY KEY); \
             CREATE TRIGGER note AFTER INSERT ON t BEGIN \
               INSERT OR IGNORE INTO zones VALUES (new.conflict_zone); END",
        );
        assert_eq!(b.load(b.t(), "id,conflict_zone\n1,north\n2,north\n"), "2 inserted");
        b.execute(
            "DROP TABLE t; CREATE TABLE t (id integer PRIMARY KEY, u UNIQUE on /**/ conflict\nreplace); \
             CREATE TRIGGER note AFTER INSERT ON t BEGIN SELECT 1; END",
        );
        assert_eq!(b.load(b.t(), "id,u\n1,a\n2,a\n"), "1 inserted, 1 rejected");
        assert_eq!(b.rows("SELECT id FROM t"), ["1"]);
    });
}

#[test]
fn any_in_a_strict_table_is_a_column_without_a_type() {
    on_sqlite(|b| {
        b.execute(
            "CREATE TABLE t (k any PRIMARY KEY, v any) strict, WITHOUT ROWID; INSERT INTO t VALUES (7, 1)",
        );
        assert_eq!(b.load(b.t(), "k,v\n7,007\n"), "1 updated");
        assert_eq!(b.rows("SELECT quote(k), quote(v) FROM t"), ["7|'007'"]);
    });
}

#[test]
fn one_stored_key_in_another_spelling_is_found_among_many() {
    // A type, SQL for the key number `i` in our spelling, a record's key, and that key spelt otherwise.
    let cases = [
        ("date", "date('2001-01-01', i || ' days')", "2031-01-02", "'2031-01-02 00:00:00'"),
        (
            "timestamp",
            "datetime(i, 'unixepoch') || '.5'",
            "2031-01-02 03:04:05",
            "'2031-01-02T03:04:05'",
        ),
        (
            "timestamptz",
            "datetime(i, 'unixepoch') || '+00:00'",
            "2031-01-02T03:04Z",
            "'2031-01-02 04:04:00+01:00'",
        ),
        (
            "uuid",
            "printf('%08x-0000-4000-8000-00000000000f', i)",
            "f0000000-0000-4000-8000-00000000000f",
            "'F0000000-0000-4000-8000-00000000000F'",
        ),
        ("", "i", "9000", "'9000'"),
    ];
    on_sqlite(|b| {
        for (declared, ours, key, theirs) in cases {
            b.execute(&format!(
                "DROP TABLE IF EXISTS t; CREATE TABLE t (k {declared} PRIMARY KEY); \
                 WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000) \
                 INSERT INTO t SELECT {ours} FROM n; INSERT INTO t VALUES ({theirs})"
            ));
            b.refuses(b.t(), &format!("k\n{key}\n"), "second row");
            b.execute(&format!("DELETE FROM t WHERE k = {theirs}"));
            assert_eq!(b.load(b.t(), &format!("k\n{key}\n")), "1 inserted", "{declared}");
        }
    });
}
