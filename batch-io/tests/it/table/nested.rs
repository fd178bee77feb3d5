//! Values inside PostgreSQL's arrays, ranges, multiranges, composites and domains.

use super::*;

/// A column type `n`, with the SQL that makes it of the type `t`, and how it wraps a literal of `t`.
type Wrapper = (fn(&str, &str) -> String, fn(&str) -> String);

fn escaped(literal: &str) -> String {
    format!("\"{}\"", literal.replace('\\', "\\\\").replace('"', "\\\""))
}

const DOMAIN: Wrapper = (|n, t| format!("CREATE DOMAIN {n} AS {t}"), str::to_owned);
const ARRAY: Wrapper =
    (|n, t| format!("CREATE DOMAIN {n} AS {t}[]"), |it| format!("{{NULL, {} }}", escaped(it)));
const COMPOSITE: Wrapper = (
    |n, t| format!("CREATE TYPE {n} AS (a text, b int, c {t})"),
    |it| format!("(\"1.239,)\",,{})", escaped(it)),
);
/// A range's own subtype takes no modifier, but a domain does.
const RANGE: Wrapper = (
    |n, t| format!("CREATE DOMAIN {n}_of AS {t}; CREATE TYPE {n} AS RANGE (subtype = {n}_of)"),
    |it| format!("[{},)", escaped(it)),
);
const MULTIRANGE: Wrapper = (
    |n, t| {
        format!(
            "CREATE DOMAIN {n}_of AS {t}; \
             CREATE TYPE {n}_one AS RANGE (subtype = {n}_of, multirange_type_name = {n})"
        )
    },
    |it| format!("{{empty, [{},)}}", escaped(it)),
);

fn csv_of(values: &[String]) -> String {
    let line = |n| format!("{n},\"{}\"", values[n as usize].replace('"', "\"\""));
    lines("id,v", 0..values.len() as i64, line)
}

#[test]
fn a_scalar_is_judged_alike_at_any_depth() {
    // A type, the values that it keeps, and those that the server would change or guess at.
    let scalars: [(&str, &[&str], &[&str]); 12] = [
        ("numeric(5, 2)", &["1.5", "1.250"], &["1.239"]),
        ("money", &["1.25", "-$1,234.50"], &["1.239", "1,25"]),
        ("real", &["0.1", "Infinity"], &["16777217"]),
        ("varchar(2)", &["żó"], &["ab "]),
        ("\"char\"", &["a"], &["ab"]),
        (
            "date",
            &["2031-01-02", "0044-03-15 BC", "infinity"],
            &["01.02.2031", "01/02/2031", "today"],
        ),
        ("timestamp(0)", &["2031-01-02 10:00"], &["2031-01-02 10:00:00.5", "2031-01-02 10:00+02"]),
        ("timestamptz", &["2031-01-02 10:00:00+02"], &["2031-01-02 10:00", "2031-01-02"]),
        ("time(0)", &["9:30"], &["10:00:00.5", "10:00+02", "2031-01-02 10:00"]),
        ("timetz", &["10:00+02"], &["10:00", "now"]),
        ("interval day", &["2 days"], &["1 day 2 hours"]),
        ("interval", &["1.5 years"], &["0.1234567 s"]),
    ];
    let nestings: [&[Wrapper]; 4] =
        [&[DOMAIN, ARRAY], &[RANGE], &[MULTIRANGE], &[ARRAY, COMPOSITE, RANGE, ARRAY, COMPOSITE]];
    on_postgres(|b| {
        let mut names = (0..).map(|n| format!("t{n}"));
        for (scalar, good, bad) in scalars {
            for nesting in nestings {
                let mut declared = scalar.to_owned();
                let mut values: Vec<_> = good.iter().chain(bad).map(|it| it.to_string()).collect();
                for ((create, wrap), name) in nesting.iter().zip(&mut names) {
                    b.execute(&create(&name, &declared));
                    (declared, values) = (name, values.iter().map(|it| wrap(it)).collect());
                }
                b.execute(&format!(
                    "DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, v {declared})"
                ));
                let expected = format!("{} inserted, {} rejected", good.len(), bad.len());
                let loaded = b.load(b.t(), &csv_of(&values));
                assert_eq!(loaded, expected, "{values:?}: {:?}", b.rejects());
                let stored = b.rows("SELECT v FROM t ORDER BY id");
                assert_eq!(stored.len(), good.len());
                assert_eq!(b.rows("SELECT max(id) + 1 FROM t"), [good.len().to_string()]);
                // What an export would write loads back, and is the same.
                assert_eq!(b.load(b.t(), &csv_of(&stored)), format!("{} unchanged", good.len()));
            }
        }
    });
}

#[test]
fn a_reject_names_the_item_and_what_it_would_lose() {
    on_postgres(|b| {
        b.execute("CREATE TABLE t (id int PRIMARY KEY, p numeric(5, 2)[], during tstzrange)");
        let csv = "id,p,during\n1,{1.5},\n2,\"[1, 1.239]\",\n3,,\"[2031-07-01 10:00,)\"\n";
        assert_eq!(b.load(b.t(), csv), "1 inserted, 2 rejected");
        b.has_rejects(&[
            (3, "holds \"1.239\", which would be rounded or cut to fit numeric(5,2)"),
            (4, "holds \"2031-07-01 10:00\", which has no time zone"),
        ]);
        assert_eq!(b.rows("SELECT p FROM t"), ["{1.50}"]);
        assert_eq!(b.load(b.t(), csv), "1 unchanged, 2 rejected");
    });
}
