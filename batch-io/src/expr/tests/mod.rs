#[cfg(feature = "postgres")]
mod against_postgres;

use batch_core::{
    ValueType,
    schema::{ColumnType, Field},
};

use super::*;
use crate::{Cell, Row, fit, record::Grid};

/// The value for each row of cells, which are read as the kinds of `fields`.
fn values(
    text: &str,
    fields: &[(&str, ColumnType)],
    rows: &[Vec<Option<String>>],
) -> Result<Vec<String>> {
    let fields: Vec<_> =
        fields.iter().map(|(name, kind)| Field { name: (*name).into(), kind: *kind }).collect();
    let mut known = Values::default();
    known.declare("date", Some(ValueType::Date));
    known.declare("load.inserted", Some(ValueType::Integer));
    let node = Scope::new(&known, Fields::All(&fields)).bind(&text.parse()?)?.node;
    let mut grid = Grid::new(fields.len(), rows.len());
    for cells in rows {
        let row = grid.push_row();
        for (at, (cell, field)) in cells.iter().zip(&fields).enumerate() {
            grid.set(
                row,
                at,
                &fit(field.kind, cell.as_deref().map_or(Cell::Null, Cell::text)).unwrap(),
            );
        }
    }
    let value = |row: Row| match node.eval(Env { fields: Some(&row), slots: &[] }) {
        Ok(cell) => cell.to_text().unwrap_or("NULL".into()),
        Err(error) => format!("! {error}"),
    };
    Ok(Row::each(fields.into(), grid).map(value).collect())
}

/// With two fields of text, `a` and `b`.
fn with(text: &str, a: &str, b: &str) -> String {
    let fields = [("a", ColumnType::TEXT), ("b", ColumnType::TEXT)];
    match values(text, &fields, &[vec![Some(a.into()), Some(b.into())]]) {
        Ok(mut values) => values.remove(0),
        Err(error) => format!("{error} / {}", error.hint().unwrap_or_default()),
    }
}

fn check(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(with(text, "", ""), *expected, "{text}");
    }
}

#[test]
fn numbers_are_exact_at_any_length() {
    check(&[
        ("0.1 + 0.2", "0.3"),
        ("9223372036854775807 + 1", "9223372036854775808"),
        ("-9223372036854775807 - 2", "-9223372036854775809"),
        (
            "99999999999999999999.9 * 99999999999999999999.9",
            "9999999999999999999980000000000000000000.01",
        ),
        ("0.0000000001 * 0.0000000001", "0.00000000000000000001"),
        ("round(2.5) || round(-2.5) || ' ' || round(1250, -2)", "3-3 1300"),
        ("CAST(1.5 AS integer)", "! 1.5 would be rounded to fit integer; say how with round()"),
        ("round(1, 1000000)", "! a number has more than 100000 digits"),
    ]);
}

#[test]
fn a_quotient_is_exact_if_it_ends_and_else_has_15_digits() {
    check(&[
        ("7 / 2", "3.5"),
        ("10.00 / 4", "2.50"),
        ("100 / 0.25", "400"),
        ("1 / 1125899906842624", "0.00000000000000088817841970012523233890533447265625"),
        ("2 / 3", "0.666666666666667"),
        ("-200 / 3", "-66.6666666666667"),
        ("100000000000000000000.00 / 3", "33333333333333333333.33"),
        ("round(1 / 3, 20)", "0.33333333333333333333"),
        ("round(14999999999999999999 / 30000000000000000000)", "0"),
        ("1 / 0", "! division by zero"),
        ("CASE WHEN false THEN 1 / 0 ELSE 2 END", "2"),
    ]);
}

#[test]
fn two_fields_compare_by_what_they_hold() {
    assert_eq!(with("a < b", "9", "10.5"), "true");
    assert_eq!(with("a = b", "1.0", "1"), "true");
    assert_eq!(with("a = b", "007", "7"), "false");
    assert_eq!(with("a = b", "A1", "7"), "false");
    assert_eq!(with("a < b", "2 Jan 2031", "2031-01-10"), "true");
    assert_eq!(with("a < b", "apple", "pear"), "true");
    assert_eq!(with("a < '10'", "9", ""), "true");
    assert!(with("a < b", "03/04/2031", "02/05/2031").contains("cannot be compared"));
    assert_eq!(with("a * 2", "lots", ""), r#"! a: "lots" is not a number"#);
}

#[test]
fn dates_move_and_change_zone() {
    check(&[
        ("DATE '2031-01-31' + INTERVAL '1 month'", "2031-02-28"),
        ("TIMESTAMP '2031-01-02 12:00' - DATE '2031-01-01'", "1.5"),
        ("TIMESTAMP '2031-07-01 12:00' AT TIME ZONE 'Europe/Berlin'", "2031-07-01 10:00:00+00:00"),
        ("format_date(parse_date('310131', '%y%m%d'), '%d.%m.%Y')", "31.01.2031"),
        ("DATE '9999-12-31' + 1", "! a date lies outside the years 1 to 9999"),
        ("lpad('1234', 2, '0') || lpad('7', 3, '0')", "1234007"),
    ]);
}

#[test]
fn a_fault_comes_with_a_suggestion() {
    check(&[
        ("uper(a)", r#"there is no function "uper" / did you mean "upper"?"#),
        (":dat", r#"there is no parameter "dat" / did you mean "date"?"#),
        (
            "load.insertd",
            r#"no step has given a value "load.insertd" / did you mean "load.inserted"?"#,
        ),
        (
            "upper(a) + 1",
            "upper(a) is text, where a number is needed / if that is meant, write CAST(upper(a) AS numeric)",
        ),
        (
            ":date * 2",
            ":date is a date, where a number is needed / take a part of it, as in year(:date)",
        ),
        ("load.inserted > 'many'", r#""many" is not a number / put a number in its place"#),
        (
            "now()",
            "now would give another value after a restart / pass the value as a parameter, and write :name",
        ),
    ]);
    for text in [
        "",
        "1 +",
        "a b",
        "(SELECT 1)",
        "upper(a, b)",
        "a[1]",
        "1 AND true",
        "sum(a)",
        "$1",
        "date_trunc('eon', a)",
    ] {
        assert!(with(text, "", "").contains(" / "), "{text}");
    }
}

#[test]
fn nesting_has_a_limit() {
    let nested = |open: &str, close: &str, depth| {
        with(&[open.repeat(depth), "a".into(), close.repeat(depth)].concat(), "1", "")
    };
    assert_eq!(nested("abs(", ")", MAX_NESTING), "1");
    assert_eq!(nested("", " + 1", bind::MAX_DEPTH), "101");
    let forms = [
        ("(", ")"),
        ("abs(", ")"),
        ("NOT ", ""),
        ("CASE WHEN ", " THEN 1 END"),
        ("CAST(", " AS text)"),
        ("", " + 1"),
    ];
    for (open, close) in forms {
        for depth in [200, 1_000, 100_000] {
            assert!(nested(open, close, depth).contains(" / "), "{open} {depth}");
        }
        assert!(nested(open, " ! ", 20).contains(" / "), "{open} is not closed");
    }
    assert!(nested("(", " BETWEEN false AND true)", 20).contains("nests more than"));
}
