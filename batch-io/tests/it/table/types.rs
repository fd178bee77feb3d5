//! Values on their way into columns, and back for the comparison.

use super::*;

#[test]
fn a_new_table_gives_back_every_value() {
    on_both(|b| {
        let csv = "id,code,amount,ok,day,at,stamp\n\
            1,007,4827160395.0918273645,true,2031-03-30,2031-03-30 02:30:00.25,2031-03-30T02:30:00+05:30\n\
            2,\"\",-0.10,false,1969-12-31,1999-12-31 23:59:59,2000-01-01T00:00:00Z\n";
        let target = || b.t().key(["id"]).create();
        assert_eq!(b.load(target(), csv), "2 inserted");
        let (yes, no, utc) = b.either(("1", "0", "+00:00"), ("t", "f", "+00"));
        let expected = [
            format!(
                "1|007|4827160395.0918273645|{yes}|2031-03-30|2031-03-30 02:30:00.25|2031-03-29 21:00:00{utc}"
            ),
            format!("2||-0.10|{no}|1969-12-31|1999-12-31 23:59:59|2000-01-01 00:00:00{utc}"),
        ];
        assert_eq!(b.rows("SELECT * FROM t ORDER BY id"), expected);
        assert_eq!(b.load(target(), &csv.replace("-0.10", "-.1")), "2 unchanged");
    });
}

#[test]
fn any_inferred_type_can_be_the_key() {
    on_both(|b| {
        let pairs = [
            "true false",
            "1.50 2.25",
            "1.50 4827160395.0918273645",
            "2031-03-30 2031-03-31",
            "2031-03-30T02:30Z 2031-03-30T02:30+01:00",
        ];
        for (one, another) in pairs.map(|pair| pair.split_once(' ').unwrap()) {
            let target = || b.t().key(["k"]).create().delete_missing().max_deletes(1);
            assert_eq!(b.load(target(), &format!("k,v\n{one},a\n{another},a\n")), "2 inserted");
            assert_eq!(
                b.load(target(), &format!("k,v\n{one},b\n")),
                "1 updated, 1 deleted",
                "{one}"
            );
            b.execute("DROP TABLE t");
        }
    });
}

#[test]
fn a_value_that_would_be_changed_is_a_reject() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, code varchar(3), amount numeric(5, 2), day date NOT NULL)");
        let csv = "id,code,amount,day\n1,żół,999.99,2031-01-01\n2,abcd,0.125,2031-01-01\n3,a,1000,2031-01-01\n4,a,1,\n";
        assert_eq!(b.load(b.t(), csv), "1 inserted, 3 rejected");
        b.has_rejects(&[(3, "too long"), (4, "too large"), (5, "a value is required")]);
        // Behind a processor, only the target sees the columns.
        b.deliver(csv);
        let step =
            Step::chunk("load").read(Csv::<Row>::from_path(b.path())).process(|row| Ok(Some(row)));
        assert_eq!(totals(b.run(step.write(b.t()), &b.options())), "1 unchanged, 3 rejected");
        b.has_rejects(&[
            (3, "too long for text(3); column amount: "),
            (4, "too large"),
            (5, "a value is required"),
        ]);
    });
}

#[test]
fn sqlite_is_kept_from_retyping() {
    on_sqlite(|b| {
        b.execute("CREATE TABLE t (id integer PRIMARY KEY, s string, r real, j json, loose)");
        let csv = "id,s,r,j,loose\n1,7,1.5,{},007\n2,007,1,1,\n3,1e3,1,1,\n4,a,NaN,1,\n5,a,1,1.0,\n6,1.5,1,1,\n";
        assert_eq!(b.load(b.t(), csv), "2 inserted, 4 rejected");
        b.has_rejects(&[
            (3, "as a number"),
            (4, "as a number"),
            (5, "as NULL"),
            (6, "as a number"),
        ]);
        assert_eq!(b.rows("SELECT * FROM t"), ["1|7|1.5|{}|007", "6|1.5|1.0|1|~"]);
        assert_eq!(b.load(b.t(), csv), "2 unchanged, 4 rejected");
    });
}

#[test]
fn what_sqlite_holds_in_another_spelling_is_the_same_value() {
    on_sqlite(|b| {
        b.execute(
            "CREATE TABLE t (id PRIMARY KEY, at datetime, ok boolean, n integer, loose); \
             INSERT INTO t VALUES (1, '2031-01-02T03:04:05.000', 'true', 1, 7), (2, NULL, 0, '', x'00')",
        );
        let csv = "id,at,ok,n,loose\n1,2031-01-02 03:04:05,yes,1,7\n2,,no,,a\n";
        assert_eq!(b.load(b.t(), csv), "1 updated, 1 unchanged");
        assert_eq!(b.changes(), ["2 n >~", "2 loose \\x00>a"]);
        for stored in ["'2031-01-02T03:04:05'", "1925089445", "'02/01/2031'"] {
            b.execute(&format!("DROP TABLE t; CREATE TABLE t (at timestamp PRIMARY KEY); INSERT INTO t VALUES ({stored})"));
            b.refuses(b.t(), "at\n2031-01-02 03:04:05\n", "second row");
        }
    });
}

#[test]
fn keys_are_equal_when_the_table_says_so() {
    let check = |b: &Bench<'_>, column: &str, [one, same]: [&str; 2]| {
        b.execute(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t (k {column} PRIMARY KEY, v int)"
        ));
        assert_eq!(
            b.load(b.t(), &format!("k,v\n{one},1\n{same},2\nz,1\n")),
            "2 inserted, 1 rejected"
        );
        let mirror = b.t().delete_missing().max_deletes(1);
        assert_eq!(b.load(mirror, &format!("k,v\n{same},3\n")), "1 updated, 1 deleted");
        assert_eq!(b.rows("SELECT v FROM t"), ["3"]);
    };
    on_sqlite(|b| {
        check(b, "text COLLATE NOCASE", ["Ab", "aB"]);
        check(b, "text COLLATE RTRIM", ["a", "\"a \""]);
    });
    on_postgres(|b| {
        b.execute("CREATE EXTENSION citext");
        check(b, "citext", ["Ab", "aB"]);
        check(b, "char(3)", ["a", "\"a \""]);
    });
}

#[test]
fn a_postgres_column_of_any_type_loads() {
    on_postgres(|b| {
        b.execute(
            "CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE TYPE pair AS (a int, b text); \
             CREATE DOMAIN code AS varchar(3) NOT NULL CHECK (VALUE <> 'bad'); CREATE DOMAIN code2 AS code",
        );
        // A type; a value as given and as stored; another; and one that must not go in.
        let columns = [
            ("smallint", "-7", "-7", "8", "40000"),
            ("real", "0.1", "0.1", "NaN", "16777217"),
            ("double precision", "1e300", "1e+300", "-inf", "1e999"),
            ("numeric", "-0.000120", "-0.000120", "123456789012345678901234.5", "x"),
            ("numeric(3, -2)", "1200", "1200", "0", "1250"),
            ("money", "1.5", "$1.50", "2", "1.005"),
            ("char(3)", "a", "a  ", "abc", "abcd"),
            ("text", "a", "a", "b", "a\0b"),
            ("bytea", "\\x00FF", "\\x00ff", "\\x", "plain"),
            (
                "uuid",
                "{0A1B2C3D00004000800000000000000F}",
                "0a1b2c3d-0000-4000-8000-00000000000f",
                "0a1b2c3d-0000-4000-8000-000000000001",
                "7",
            ),
            (
                "timestamptz(0)",
                "2031-01-01T01:00+01:00",
                "2031-01-01 00:00:00+00",
                "1960-01-01T00:00Z",
                "2031-01-01T00:00:00.5Z",
            ),
            ("json", "{\"a\": 1 }", "{\"a\": 1 }", "[]", "{"),
            ("jsonb", "{\"b\":1.50,\"a\":2}", "{\"a\": 2, \"b\": 1.50}", "[]", "\"\\u0000\""),
            ("mood", "ok", "ok", "sad", "glad"),
            ("code2", "abc", "abc", "b", "bad"),
            ("time(0)", "9:30", "09:30:00", "10:00", "10:00:00.5"),
            ("interval", "90 min", "01:30:00", "1 day", "soon"),
            ("inet", "10.0.0.1/32", "10.0.0.1", "10.0.0.0/8", "10.0.0.256"),
            ("name", "é", "é", "b", &"é".repeat(32)),
            ("\"char\"", "a", "a", "b", "é"),
            ("bit(3)", "101", "101", "111", "1010"),
            ("int[]", "{1, 2}", "{1,2}", "{}", "{x}"),
            ("varchar(2)[]", "{ab}", "{ab}", "{NULL}", "{abc}"),
            ("numeric(3, 1)[]", "{1.5}", "{1.5}", "{2.5}", "{1.55}"),
            ("int[]", "[[1, null], [3, 4]]", "{{1,NULL},{3,4}}", "[]", "[[1], [[2]]]"),
            ("int[]", "[0:1]={1,2}", "[0:1]={1,2}", "[1, 2]", "[1.5]"),
            (
                "text[]",
                r#"["a,b", "\"\\", "NULL", null, "", "\u00e9", 1.50]"#,
                r#"{"a,b","\"\\","NULL",NULL,"",é,1.50}"#,
                r#"[{"a": 1}]"#,
                r#"["\u0000"]"#,
            ),
            ("jsonb[]", r#"["a", [1], null]"#, r#"{"\"a\"",[1],NULL}"#, "[{}]", "[a]"),
            ("box[]", r#"["1,1,0,0", "2,2,0,0"]"#, "{(1,1),(0,0);(2,2),(0,0)}", "[]", "[[]]"),
            ("mood[]", r#"["ok"]"#, "{ok}", "{sad}", r#"["glad"]"#),
            ("real[]", "[0.1]", "{0.1}", "{NaN}", "{1,16777217}"),
            ("date[]", "{2031-01-01}", "{2031-01-01}", "[null]", r#"["2031-01-01 10:00"]"#),
            ("timestamp[]", "{NULL}", "{NULL}", "{2031-01-01}", r#"{"2031-01-01 10:00+02"}"#),
            ("time", "1:30 PM", "13:30:00", "10:00:00.1234560", "10:00:00+02"),
            ("time", "24:00", "24:00:00", "T1030", "2026-01-01 10:00"),
            ("time[]", "{9:30,NULL}", "{09:30:00,NULL}", "{}", "{10:00:00.1234567}"),
            ("timetz", "10:00+02:00", "10:00:00+02", "10:00 UTC", "2026-01-01 10:00+02"),
            ("interval", "1.5 years", "1 year 6 mons", "1.5 ms", "1.1 years"),
            ("interval", "PT0.5S", "00:00:00.5", "1.5 days", "0.1234567 s"),
            ("interval(0)", "1 s", "00:00:01", "2 s", "1.5 s"),
            ("interval day", "1 day", "1 day", "2 days", "1 day 2 hours"),
            ("daterange", "[2031-01-01,)", "[2031-01-01,)", "empty", "[2031-01-01 10:00,)"),
            ("tsrange", "(,)", "(,)", "[2031-01-01,)", "[2031-01-01T10:00Z,)"),
            ("pair", "(1,)", "(1,)", "(,)", "(x,y)"),
            ("int4range", "[1,3]", "[1,4)", "empty", "[3,1]"),
        ];
        for (declared, given, stored, another, bad) in columns {
            b.execute(&format!(
                "DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, v {declared})"
            ));
            let csv = |values: [&str; 2]| {
                lines("id,v", 0..2, |n| {
                    format!("{n},\"{}\"", values[n as usize].replace('"', "\"\""))
                })
            };
            assert_eq!(b.load(b.t(), &csv([given, bad])), "1 inserted, 1 rejected", "{declared}");
            assert_eq!(b.rows("SELECT v FROM t"), [stored], "{declared}");
            assert_eq!(
                b.load(b.t(), &csv([given, given])),
                "1 inserted, 1 unchanged",
                "{declared}"
            );
            assert_eq!(b.load(b.t(), &csv([another, bad])), "1 updated, 1 rejected", "{declared}");
            assert_eq!(b.load(b.t(), &csv([another, given])), "2 unchanged", "{declared}");
        }
    });
}

#[test]
fn empty_text_is_null_in_a_type_that_has_no_such_value() {
    on_postgres(|b| {
        b.execute(
            "CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE sign AS ENUM (''); \
             CREATE TABLE t (id int PRIMARY KEY, m mood, a int[], at time, i inet, \
               c citext, n name, s sign, v tsvector)",
        );
        let csv = format!("id,m,a,at,i,c,n,s,v\n1{}\n", ",\"\"".repeat(8));
        assert_eq!(b.load(b.t(), &csv), "1 inserted");
        assert_eq!(b.rows("SELECT * FROM t"), ["1|~|~|~|~||||"]);
        assert_eq!(b.load(b.t(), &csv), "1 unchanged");
        b.execute("TRUNCATE t; ALTER TABLE t ALTER m SET NOT NULL");
        assert_eq!(b.load(b.t(), &csv), "1 rejected");
        b.has_rejects(&[(2, "column m: a value is required")]);
    });
}

#[test]
fn a_key_that_only_postgres_can_read_must_be_spelt_its_way() {
    on_postgres(|b| {
        b.execute("CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (m mood, at time, v int, PRIMARY KEY (m, at))");
        b.load(b.t(), "m,at,v\nok,09:30:00,1\n");
        let csv = "m,at,v\nok,09:30:00,2\nok,9:30,3\nglad,09:30:00,4\n";
        assert_eq!(b.load(b.t(), csv), "1 updated, 2 rejected");
        b.has_rejects(&[(3, "must be written \"09:30:00\""), (4, "enum mood")]);
        b.refuses(b.t().delete_missing(), csv, "cannot compare key column at");
    });
}

#[test]
fn postgres_tables_of_any_make_load() {
    on_postgres(|b| {
        b.execute(
            "CREATE SCHEMA \"Shop\"; CREATE TABLE \"Shop\".t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, \
               gone int, v int, twice int GENERATED ALWAYS AS (2 * v) STORED, tags text[]) PARTITION BY RANGE (id); \
             ALTER TABLE \"Shop\".t DROP gone; \
             CREATE TABLE low PARTITION OF \"Shop\".t FOR VALUES FROM (0) TO (2); \
             CREATE TABLE high PARTITION OF \"Shop\".t FOR VALUES FROM (2) TO (9); \
             CREATE UNLOGGED TABLE t (id int PRIMARY KEY); CREATE VIEW seen AS SELECT * FROM t",
        );
        let target = || b.db.upsert("Shop.t");
        assert_eq!(b.load(target(), "id,v\n1,1\n2,2\n9,9\n"), "2 inserted, 1 rejected");
        b.has_rejects(&[(4, "no partition")]);
        let mirror = target().delete_missing().max_deletes(1);
        assert_eq!(
            b.load(mirror, "id,v,tags\n2,5,\n3,3,{a}\n"),
            "1 inserted, 1 updated, 1 deleted"
        );
        assert_eq!(b.rows("SELECT * FROM \"Shop\".t ORDER BY id"), ["2|5|10|~", "3|3|6|{a}"]);
        b.refuses(target(), "id,twice\n1,1\n", "no column to write \"twice\"");
        b.refuses(b.db.upsert("seen").append(), "id\n1\n", "not a plain table");
        b.refuses(b.t(), "id\n1\n", "is unlogged");
        assert_eq!(b.load(b.t().allow_unlogged(), "id\n1\n"), "1 inserted");
    });
}

#[test]
fn no_value_goes_into_a_column_that_is_altered_under_the_step() {
    // The first would take the same bytes for another number, and the second would round.
    // The others fail the look at the stored row.
    for altered in [
        "ALTER n TYPE double precision",
        "ALTER amount TYPE numeric(9, 1)",
        "ALTER n TYPE int",
        "DROP IF EXISTS n",
    ] {
        on_postgres(|b| {
            b.execute("CREATE TABLE t (id bigint PRIMARY KEY, n bigint, amount numeric(9, 2))");
            b.execute("INSERT INTO t VALUES (1, 0, 0)");
            b.deliver("id,n,amount\n1,7,1.25\n2,7,1.25\n");
            let db = b.db.clone();
            let alter = move |row: Row| {
                let sql = diesel::sql_query(format!("ALTER TABLE t {altered}"));
                db.write(None, |connection| {
                    diesel::RunQueryDsl::execute(sql, connection)
                        .map_err(batch_repository::database_error)
                })?;
                Ok(Some(row))
            };
            let step = Step::chunk("load").read(Csv::<Row>::from_path(b.path())).process(alter);
            fails(b.run(step.write(b.t()), &b.options()), "was altered while");
            assert_eq!(b.rows("SELECT id, amount::int FROM t"), ["1|0"]);
        });
    }
}

#[test]
fn no_value_goes_into_a_column_that_is_altered_during_the_pin() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, zip int)");
        b.deliver("id,zip\n1,005\n");
        let db = b.db.clone();
        let alter = move |event: &batch_flow::Event<'_>| {
            if matches!(event, batch_flow::Event::Reading { .. }) {
                let sql = "ALTER TABLE t DROP zip; ALTER TABLE t ADD zip text";
                let run = |connection: &mut batch_repository::Connection| {
                    diesel::connection::SimpleConnection::batch_execute(connection, sql)
                        .map_err(batch_repository::database_error)
                };
                db.write(None, run).unwrap();
                // After a pin this long, the step looks at its table again.
                std::thread::sleep(std::time::Duration::from_millis(600));
            }
        };
        let job = b.job(b.step(b.t()));
        fails(
            b.launcher().listener(alter).launch(&job, &b.options()),
            "column zip of t was altered",
        );
        assert_eq!(totals(b.launcher().launch(&job, &b.options())), "1 inserted");
        assert_eq!(b.rows("SELECT zip FROM t"), ["005"]);
    });
}

#[test]
fn a_second_instance_does_not_hide_a_column_that_is_altered_during_the_pin() {
    on_both(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, zip int)");
        b.deliver("id,zip\n1,005\n");
        let job = b.job(b.step(b.t()));
        let (db, same_job, launcher) = (b.db.clone(), job.clone(), b.launcher());
        let second = Launch { parameters: vec![("n".into(), 99.into())], ..b.options() };
        let alter = move |event: &batch_flow::Event<'_>| {
            if matches!(event, batch_flow::Event::Reading { .. }) {
                launcher.dry_run(&same_job, &second).unwrap();
                let sql = "ALTER TABLE t DROP zip; ALTER TABLE t ADD zip text";
                let run = |connection: &mut batch_repository::Connection| {
                    diesel::connection::SimpleConnection::batch_execute(connection, sql)
                        .map_err(batch_repository::database_error)
                };
                db.write(None, run).unwrap();
            }
        };
        fails(
            b.launcher().listener(alter).launch(&job, &b.options()),
            "column zip of t was altered",
        );
    });
}
