//! Settings of the server, and of a step's own SQL.

use super::Pooler;
use crate::support::{Desk, assert_has, on_postgres};

/// Runs `test` with the database's own URL, and on another database with that of a pooler which has
/// one connection for all its clients.
fn direct_and_pooled(prepare: &str, test: impl Fn(&Desk<'_>, &str)) {
    for is_pooled in [false, true] {
        on_postgres(|desk| {
            let name = &desk.rows("SELECT current_database()")[0];
            desk.db.execute(&prepare.replace("THIS", name));
            if !is_pooled {
                return test(desk, desk.db.url());
            }
            match Pooler::start(desk, 1) {
                Some((_pooler, url)) => test(desk, &url),
                None => eprintln!("SKIPPED: PgBouncer is not installed"),
            }
        });
    }
}

const UNUSUAL: &str = "ALTER DATABASE THIS SET extra_float_digits = -3;
    ALTER DATABASE THIS SET DateStyle = 'German'; ALTER DATABASE THIS SET IntervalStyle = sql_standard;
    ALTER DATABASE THIS SET TimeZone = 'Asia/Kolkata'; ALTER DATABASE THIS SET bytea_output = escape;
    ALTER DATABASE THIS SET standard_conforming_strings = off; ALTER DATABASE THIS SET array_nulls = off;
    ALTER DATABASE THIS SET xmloption = document; ALTER DATABASE THIS SET quote_all_identifiers = on";

#[test]
fn values_do_not_depend_on_the_servers_settings() {
    let table = "CREATE TABLE t (id int PRIMARY KEY, r real[], p point, d date[], i interval, \
        z timestamptz[], b bytea[], n text[], x xml)";
    let file = r#"id,r,p,d,i,z,b,n,x
1,{1.234567e+06},"(13.40495412345679,52.5)",{2031-02-01},-1 days +02:03:04,"{""2031-02-01 10:00:00+00""}","{""\\x00ff""}","{NULL,a}",a<b/>
"#;
    direct_and_pooled(&format!("{UNUSUAL}; {table}"), |desk, url| {
        desk.write("in.csv", file);
        desk.json(0, &format!("load in.csv --table t --db {url}"));
        let stored =
            "t WHERE r[1] = 1234567 AND n[1] IS NULL AND i = make_interval(secs => 7384 - 86400)";
        assert_eq!(desk.count(stored), 1);
        desk.json(0, &format!("export --table t --to out.csv --db {url}"));
        assert_eq!(desk.read("out.csv").replace('\r', ""), file);
    });
}

fn run(desk: &Desk<'_>, url: &str, code: i32, steps: &[&str]) -> String {
    let steps =
        steps.iter().enumerate().map(|(at, step)| format!("[[step]]\nname = 's{at}'\n{step}\n"));
    let steps: String = steps.collect();
    desk.write("job.toml", format!("name = 'job{}'\n{steps}", steps.len()));
    desk.error(code, &format!("run job.toml --db {url}"))
}

#[test]
fn a_sql_step_reads_its_literals_as_psql_would_or_is_refused() {
    direct_and_pooled(&format!("{UNUSUAL}; CREATE TABLE t (n int, v text)"), |desk, url| {
        let first = r#"sql = """INSERT INTO t VALUES (1, '01/02/2031'::date::text);
            SELECT interval '-1 day -2 hours' AS span"""
            publish = true"#;
        let second =
            "sql = 'INSERT INTO t VALUES (2, extract(epoch FROM CAST(:s0.span AS interval))::int)'";
        run(desk, url, 0, &[first, second]);
        assert_eq!(desk.rows("SELECT v FROM t ORDER BY n"), ["01.02.2031", "-93600"]);
        let said = run(desk, url, 1, &[r"sql = '''INSERT INTO t VALUES (3, 'a\nb')'''"]);
        assert_has(&said, &["standard_conforming_strings is off", "E'"]);
    });
}

#[test]
fn a_sql_step_leaves_nothing_in_its_session_whether_it_completes_or_fails() {
    let tables = "CREATE SCHEMA sales; CREATE TABLE sales.t (id int PRIMARY KEY);
        CREATE TABLE t (id int PRIMARY KEY, who text DEFAULT current_user,
            tenant text DEFAULT nullif(current_setting('app.tenant', true), ''))";
    direct_and_pooled(tables, |desk, url| {
        let untidy =
            "SET search_path = sales; INSERT INTO t VALUES (1); CREATE TEMP TABLE t (id int);
            SELECT set_config('app.tenant', 'north', false), pg_advisory_lock(7);
            PREPARE p AS SELECT 1; DECLARE c CURSOR WITH HOLD FOR SELECT 1;
            SET default_transaction_read_only = on; SET ROLE pg_monitor";
        let failing = format!("sql = '''{untidy}; SELECT 1 / 0'''");
        assert_has(&run(desk, url, 1, &[&failing]), &["division by zero"]);
        desk.write("in.csv", "id\n5\n");
        let steps = [
            &format!("sql = '''{untidy}'''"),
            "sql = 'PREPARE p AS SELECT 1; DECLARE c CURSOR FOR SELECT 1; SET LOCAL search_path = sales'",
            "read = { file = 'in.csv' }\nwrite = { table = 't' }",
        ];
        run(desk, url, 0, &steps);
        assert_eq!(desk.rows("SELECT id FROM sales.t"), ["1"]);
        assert_eq!(desk.rows("SELECT id, who = current_user, tenant FROM t"), ["5|t|NULL"]);
        let here = "database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        assert_eq!(desk.count(&format!("pg_locks WHERE locktype = 'advisory' AND {here}")), 0);
    });
}
