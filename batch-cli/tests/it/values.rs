//! Nothing changes silently on its way in.

use crate::support::{Desk, Ran, assert_has, on_both, on_postgres, texts};

/// Loads `content` into `table`, from a file of that name.
#[track_caller]
fn load(desk: &Desk<'_>, table: &str, content: impl AsRef<[u8]>, flags: &str) -> Ran {
    desk.write(&format!("{table}.csv"), content);
    desk.run(&format!("load {table}.csv --table {table} {flags}"))
}

#[test]
fn a_repeated_key_is_a_reject_whatever_the_chunks_and_crashes() {
    on_both(|desk| {
        let stock = "sku,qty\nA1,3\nB2,5\nA1,9\n";
        for size in [10, 1] {
            let (table, flags) = (format!("t{size}"), format!("--key sku --chunk-size {size}"));
            assert_has(&load(desk, &table, stock, &flags).exits(1).stderr, &["line 4", "line 2"]);
            load(desk, &table, stock, &format!("{flags} --max-rejects 1")).exits(0);
            assert_eq!(desk.rows(&format!("SELECT * FROM {table} ORDER BY sku")), ["A1|3", "B2|5"]);
        }

        let between: String = (1..1000).map(|number| format!("B{number},5\n")).collect();
        desk.write("far.csv", format!("sku,qty\nA1,3\n{between}A1,9\n"));
        let far =
            "load far.csv --table far --key sku --order source --max-rejects 1 --chunk-size 10";
        desk.hold(far).kill();
        desk.json(0, far);
        assert_eq!(texts(&desk.json(0, "rejects 3"), "raw"), ["A1,9"]);
        assert_eq!(desk.rows("SELECT qty FROM far WHERE sku = 'A1'"), ["3"]);
    });
}

#[test]
fn leading_zeros_stay_however_late_they_come() {
    on_both(|desk| {
        load(desk, "soon", "id,code\n1,7\n2,007\n3,00420\n", "--key code").exits(0);
        assert_eq!(desk.rows("SELECT code FROM soon ORDER BY id"), ["7", "007", "00420"]);
        let plain: String = (1..=50_000).map(|id| format!("{id},{id}\n")).collect();
        load(desk, "late", format!("id,code\n{plain}0,007\n"), "--key code").exits(0);
        assert_eq!(desk.rows("SELECT code FROM late WHERE id IN (0, 7) ORDER BY id"), ["007", "7"]);
    });
}

#[test]
fn long_numbers_keep_every_digit_or_are_rejected() {
    let long =
        "id,amount,ref\n1,4827160395.0918273645,18446744073709551617\n2,0.10,9007199254740993\n";
    on_both(|desk| {
        load(desk, "fresh", long, "--key id").exits(0);
        let stored: Vec<_> = long.lines().skip(1).map(|line| line.replace(',', "|")).collect();
        assert_eq!(desk.rows("SELECT * FROM fresh ORDER BY id"), stored);

        desk.db.execute(
            "CREATE TABLE narrow (id integer PRIMARY KEY, amount numeric(12, 2), ref text)",
        );
        assert_has(
            &load(desk, "narrow", long, "").exits(1).stderr,
            &["1 record is bad", "line 2", "amount"],
        );
        let typed = load(desk, "typed", long, "--types ref=integer").exits(1);
        assert_has(&typed.stderr, &["1 record is bad", "line 2", "ref"]);
    });
}

#[test]
fn the_machines_time_zone_changes_nothing() {
    on_both(|desk| {
        desk.write("in.csv", "id,local_at,stamped_at,due\n1,2031-03-30 02:30:00,2031-03-30T02:30:00+05:30,04/05/2031\n");
        for (table, zone) in [("utc", "UTC"), ("berlin", "Europe/Berlin")] {
            let mut command = desk.command(&format!("load in.csv --table {table}"));
            Ran::of(command.env("TZ", zone).env("PGTZ", zone)).exits(0);
            let instant = if desk.is_postgres() {
                "stamped_at AT TIME ZONE 'UTC'"
            } else {
                "datetime(stamped_at)"
            };
            let stored = desk.rows(&format!("SELECT local_at, {instant}, due FROM {table}"));
            assert_eq!(stored, ["2031-03-30 02:30:00|2031-03-29 21:00:00|04/05/2031"]);
        }
    });
}

#[test]
fn the_reading_flags_say_how_values_are_spelt() {
    on_both(|desk| {
        let flags =
            "--header-line 2 --thousands-mark , --date-format %d/%m/%Y --null n/a --null -1";
        load(desk, "spelt", "a|b|c|d\nsum|due|x|y\n1,234|04/05/2031|n/a|-1\n", flags).exits(0);
        assert_eq!(desk.rows("SELECT * FROM spelt"), ["1234|2031-05-04|NULL|NULL"]);
        load(
            desk,
            "zoned",
            "at\n2031-07-01 12:00:00\n",
            "--types at=timestamptz --timezone Europe/Berlin",
        )
        .exits(0);
        let instant = if desk.is_postgres() { "at AT TIME ZONE 'UTC'" } else { "datetime(at)" };
        assert_eq!(desk.rows(&format!("SELECT {instant} FROM zoned")), ["2031-07-01 10:00:00"]);
    });
}

#[test]
fn a_byte_order_mark_tells_the_encoding_and_nothing_else_is_guessed() {
    on_both(|desk| {
        let marked = "\u{feff}id,word\n1,plain\n2,café\n";
        let wide: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let western = b"id,word\n1,plain\n2,caf\xe9\n";
        load(desk, "utf8", marked, "--key id").exits(0);
        load(desk, "utf16", wide, "--key id").exits(0);
        assert_has(
            &load(desk, "western", western, "--key id").exits(1).stderr,
            &["line 3", "--encoding"],
        );
        load(desk, "western", western, "--key id --encoding windows-1252").exits(0);
        for table in ["utf8", "utf16", "western"] {
            assert_eq!(
                desk.rows(&format!("SELECT id, word FROM {table} ORDER BY id")),
                ["1|plain", "2|café"]
            );
        }
    });
}

#[test]
fn semicolons_in_values_are_not_taken_for_the_delimiter() {
    on_both(|desk| {
        load(desk, "two", "id,tags\n1,red;green;blue\n2,oak;ash;elm", "").exits(0);
        assert_eq!(
            desk.rows("SELECT * FROM two ORDER BY id"),
            ["1|red;green;blue", "2|oak;ash;elm"]
        );
        load(desk, "one", "title\nsalt &amp; vinegar\nbread &amp; jam", "").exits(0);
        assert_eq!(
            desk.rows("SELECT * FROM one ORDER BY title"),
            ["bread &amp; jam", "salt &amp; vinegar"]
        );
    });
}

#[test]
fn an_open_quote_fails_the_load_at_any_reject_limit() {
    on_both(|desk| {
        desk.db.execute("CREATE TABLE notes (id integer, note text)");
        for limit in ["0", "100%"] {
            let cut = "id,note\n1,fine\n2,\"never closed\n3,fine\n4,fine";
            let ran = load(desk, "notes", cut, &format!("--max-rejects {limit}"));
            assert_has(&ran.exits(1).stderr, &["line 3", "quote"]);
            assert_eq!(desk.count("notes"), 0);
        }
    });
}

/// Either both names are refused, or both values are stored, and stored again in the same columns.
fn assert_kept_apart(desk: &Desk<'_>, table: &str, [one, other]: [&str; 2]) {
    let first = load(desk, table, format!("id,{one},{other}\n1,a,b\n"), "--key id");
    if first.code != Some(0) {
        return assert_has(&first.exits(2).stderr, &[one, other]);
    }
    load(desk, table, format!("id,{one},{other}\n2,c,d\n"), "--key id").exits(0);
    assert_eq!(desk.rows(&format!("SELECT * FROM {table} ORDER BY id")), ["1|a|b", "2|c|d"]);
}

#[test]
fn names_that_clash_lose_no_value() {
    on_both(|desk| {
        assert_kept_apart(desk, "cased", ["Total", "total"]);
        assert_kept_apart(desk, "twice", ["note", "note"]);
    });
    let long = "x".repeat(63);
    on_postgres(|desk| assert_kept_apart(desk, "long", [&format!("{long}a"), &format!("{long}b")]));
}

#[test]
fn a_new_column_is_never_dropped_unasked() {
    on_both(|desk| {
        desk.db.execute("CREATE TABLE stock (id integer PRIMARY KEY, qty integer)");
        let today = "id,qty,colour\n1,2,teal\n";
        let refused = load(desk, "stock", today, "").exits(2);
        assert_has(&refused.stderr, &["colour", "--ignore-extra", "--add-columns"]);
        load(desk, "stock", today, "--ignore-extra").exits(0);
        assert_eq!(desk.rows("SELECT * FROM stock"), ["1|2"]);
        load(desk, "stock", today, "--add-columns").exits(0);
        assert_eq!(desk.rows("SELECT * FROM stock"), ["1|2|teal"]);
    });
}

#[test]
fn an_unlogged_table_needs_its_risk_accepted() {
    on_postgres(|desk| {
        desk.db.execute("CREATE UNLOGGED TABLE fast (id integer)");
        assert_has(&load(desk, "fast", "id\n1\n", "").stderr, &["--allow-unlogged"]);
        load(desk, "fast", "id\n1\n", "--allow-unlogged").exits(0);
    });
}

#[test]
fn json_arrays_load_into_array_columns() {
    on_postgres(|desk| {
        desk.db.execute("CREATE TABLE t (id int PRIMARY KEY, tags text[], sizes int[])");
        desk.write("in.jsonl", r#"{"id": 1, "tags": ["a b", null], "sizes": [[1], [2]]}"#);
        desk.json(0, "load in.jsonl --table t");
        assert_eq!(desk.rows("SELECT * FROM t"), [r#"1|{"a b",NULL}|{{1},{2}}"#]);
        assert_eq!(desk.json(0, "load in.jsonl --table t --again")["totals"]["unchanged"], 1);
    });
}

#[test]
fn infinities_and_nan_are_exported_so_that_they_load_back() {
    on_postgres(|desk| {
        desk.db.execute(
            "CREATE TABLE t (id int PRIMARY KEY, d date, at timestamp(0), z timestamptz, n numeric);
             CREATE TABLE back (LIKE t INCLUDING ALL);
             INSERT INTO t VALUES (1, 'infinity', 'infinity', 'infinity', 'NaN'),
               (2, '-infinity', '-infinity', '-infinity', '-Infinity'),
               (3, '2031-01-02', '2031-01-02', '2031-01-02Z', 1.50)",
        );
        for file in ["out.csv", "out.jsonl", "out.parquet"] {
            desk.db.execute("TRUNCATE back");
            desk.json(0, &format!("export --table t --to {file}"));
            let load = format!("load {file} --table back");
            desk.json(0, &load);
            assert_eq!(desk.count("(TABLE t INTERSECT TABLE back) same"), 3, "{file}");
            assert_eq!(desk.json(0, &format!("{load} --again"))["totals"]["unchanged"], 3);
        }
        assert_has(&desk.read("out.csv"), &["\n1,infinity,infinity,infinity,NaN\n"]);
    });
}

#[test]
fn a_column_without_infinity_or_nan_rejects_them() {
    on_both(|desk| {
        let other = if desk.is_postgres() { "money" } else { "DECIMAL TEXT" };
        desk.db.execute(&format!("CREATE TABLE t (n numeric(5, 2), m {other}, i int)"));
        load(desk, "t", "n,m,i\nInfinity,1,1\n1,NaN,1\n1,1,NaN\n1,1,1\n", "--max-rejects 3")
            .exits(0);
        assert_eq!(texts(&desk.json(0, "rejects 1"), "line"), ["2", "3", "4"]);
    });
}

#[test]
fn a_date_column_takes_the_day_of_a_date_with_a_zone() {
    on_both(|desk| {
        desk.db.execute("CREATE TABLE t (id int PRIMARY KEY, day date)");
        let days =
            "id,day\n1,2026-01-14+01:00\n2,2026-01-14Z\n3,2026-01-14-05:00\n4,2026-01-14-18:30\n";
        load(desk, "t", days, "--max-rejects 1").exits(0);
        assert_eq!(desk.rows("SELECT day FROM t"), ["2026-01-14"; 3]);
        load(desk, "fresh", "day\n2026-01-14+01:00\n", "").exits(0);
        assert_eq!(desk.rows("SELECT day FROM fresh"), ["2026-01-14+01:00"]);
    });
}

#[test]
fn a_field_that_is_named_as_a_system_column_gets_a_column_of_its_own() {
    on_postgres(|desk| {
        let first = load(desk, "boxes", "xmin,xmax\n1,2.5\n", "--key xmin").exits(0);
        assert_has(&(first.stdout + &first.stderr), &[r#"field "xmax" is in column "xmax_""#]);
        load(desk, "boxes", "xmin,xmax,ctid\n1,3.5,a\n", "--key xmin --add-columns").exits(0);
        assert_eq!(desk.rows("SELECT xmin_, xmax_, ctid_ FROM boxes"), ["1|3.5|a"]);
    });
}
