//! Column types, and the values of each that are hard to carry through a file.

use fastrand::Rng;

/// A column type and its values.
pub(super) struct Kind {
    pub(super) declared: &'static str,
    /// Values as both databases read them from a string literal. Bytes are in hex.
    pub(super) edges: &'static [&'static str],
    random: Option<fn(&mut Rng) -> String>,
}

impl Kind {
    const fn of(declared: &'static str, edges: &'static [&'static str]) -> Self {
        Self { declared, edges, random: None }
    }

    const fn or(self, random: fn(&mut Rng) -> String) -> Self {
        Self { random: Some(random), ..self }
    }

    pub(super) fn value(&self, rng: &mut Rng) -> String {
        match self.random {
            Some(random) if rng.bool() => random(rng),
            _ => self.edges[rng.usize(..self.edges.len())].to_owned(),
        }
    }

    /// The value as SQL that means the same under any settings.
    pub(super) fn literal(&self, value: &str, is_postgres: bool) -> String {
        let quoted = format!("'{}'", value.replace('\'', "''"));
        match (self.declared, is_postgres) {
            ("bytea", _) => format!("decode({quoted}, 'hex')"),
            ("BLOB", _) => format!("x{quoted}"),
            ("REAL", false) => value.to_owned(),
            (_, true) => format!("E{}", quoted.replace('\\', "\\\\")),
            (_, false) => quoted,
        }
    }
}

#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "plain", "", " ", "  leading", "trailing  ", "007", "+49", "1.250", "1,5", "1e5", "-0", "true",
    "NULL", "null", "NA", "\\N", "Total", "# note", "sep=;", "03/04/2026", "2031-03-30", "=1+1", "\"",
    "\"\"", "\"quoted\"", "it's", "a,b", "a;b|c", "a\tb", "\t", "two\nlines", "\n", "cr\rlf\r\n", "\r",
    "back\\slash\\", "<a>&amp;]]>", "{\"a\":1}", "[1]", "_x000D_", "\u{1}", "\u{1a}", "\u{1e}",
    "\u{feff}mark", "\u{a0}", "\u{85}\u{2028}", "\u{ffff}", "żółw 東京 🐢",
];
#[rustfmt::skip]
const DOCUMENTS: &[&str] = &[
    "{}", "null", "\"null\"", "\"\"", "\"007\"", "\" a\\n\\\"b\\\" \"", "true", "1", "[null]",
    "12345678901234567890.123456789", "{\"a\": [1, {\"b\": null}], \"é\": \"<&>\"}",
];
const INTEGERS: &[&str] =
    &["1", "0", "-1", "9007199254740993", "9223372036854775807", "-9223372036854775808"];
const LONG_DECIMALS: &[&str] = &[
    "1.5",
    "1.234",
    "-0.000000000000000000000000000001",
    "123456789012345678901234567890123456789012.5",
    "1000000000000000000000",
];
const BYTES: &[&str] = &["00ff0a", "", "5c78", "616263"];
const UUIDS: &[&str] =
    &["0a1b2c3d-0000-4000-8000-00000000000f", "00000000-0000-0000-0000-000000000000"];

fn text(rng: &mut Rng) -> String {
    (0..rng.usize(1..4)).map(|_| TEXTS[rng.usize(..TEXTS.len())]).collect()
}

fn integer(rng: &mut Rng) -> String {
    (rng.i64(..) >> rng.u32(..64)).to_string()
}

fn amount(rng: &mut Rng) -> String {
    format!(
        "{}.{:03}",
        rng.i64(-999_999_999_999..=999_999_999_999) >> rng.u32(..40),
        rng.u32(..1000)
    )
}

fn double(rng: &mut Rng) -> String {
    let any = f64::from_bits(rng.u64(..));
    format!("{:e}", if any.is_finite() && rng.bool() { any } else { rng.f64() * 1000.0 })
}

fn single(rng: &mut Rng) -> String {
    format!("{:e}", rng.f32() * 10_f32.powi(rng.i32(-30..30)))
}

fn date(rng: &mut Rng) -> String {
    format!("{:04}-{:02}-{:02}", rng.u32(1..=9999), rng.u32(1..=12), rng.u32(1..=28))
}

fn timestamp(rng: &mut Rng) -> String {
    let fraction = ["", ".5", ".001", ".999", ".123456"][rng.usize(..5)];
    format!("{} {:02}:{:02}:{:02}{fraction}", date(rng), rng.u8(..24), rng.u8(..60), rng.u8(..60))
}

fn instant(rng: &mut Rng) -> String {
    timestamp(rng) + "+00:00"
}

#[rustfmt::skip]
pub(super) const SQLITE: &[Kind] = &[
    Kind::of("TEXT", TEXTS).or(text),
    Kind::of("INTEGER", INTEGERS).or(integer),
    Kind::of("NUMERIC", &["1.5", "0", "1.234", "-0.000001", "999999999999999"]).or(amount),
    Kind::of("DECIMAL TEXT", LONG_DECIMALS),
    Kind::of("REAL", &[
        "0.1", "1234567.0", "0.30000000000000004", "5e-324", "1.7976931348623157e308", "1e21", "9e999", "-9e999",
    ]).or(double),
    Kind::of("BOOLEAN", &["1", "0"]),
    Kind::of("DATE", &["2031-03-04", "0001-01-01", "1900-02-28", "1900-03-01", "9999-12-31"]).or(date),
    Kind::of("TIMESTAMP", &["2031-03-04 00:00:00", "1899-12-30 12:00:00", "9999-12-31 23:59:59.999"]).or(timestamp),
    Kind::of("TIMESTAMPTZ", &["2031-03-29 21:00:00.000001+00:00"]).or(instant),
    Kind::of("BLOB", BYTES),
    Kind::of("UUID", UUIDS),
    Kind::of("JSON TEXT", DOCUMENTS),
];

pub(super) const POSTGRES_TYPES: &str = "CREATE TYPE mood AS ENUM ('good', '007', 'so, so');
     CREATE TYPE pair AS (number double precision, day date, note text)";

#[rustfmt::skip]
pub(super) const POSTGRES: &[Kind] = &[
    Kind::of("text", TEXTS).or(text),
    Kind::of("varchar(5)", &["007", "żółwi"]),
    Kind::of("smallint", &["1", "-32768"]),
    Kind::of("bigint", INTEGERS).or(integer),
    Kind::of("numeric(15, 3)", &["1.5", "1.234", "0", "-999999999999.999", "NaN"]).or(amount),
    Kind::of("numeric", LONG_DECIMALS).or(amount),
    Kind::of("numeric", &["1", "NaN", "Infinity", "-Infinity", "0.1"]),
    Kind::of("money", &["1.25", "-92233720368547758.08", "1234"]),
    Kind::of("real", &["1.1", "1234567", "3.4028235e38", "1e-45", "NaN", "-Infinity"]).or(single),
    Kind::of("double precision", &[
        "0.1", "-0", "1234567", "0.30000000000000004", "5e-324", "1.7976931348623157e308", "1e21", "NaN", "Infinity",
    ]).or(double),
    Kind::of("boolean", &["true", "false"]),
    Kind::of("date", &["2031-03-04", "0001-01-01", "1900-02-28", "9999-12-31", "infinity", "-infinity"]).or(date),
    Kind::of("date", &["2031-03-04", "0044-03-15 BC", "0001-02-29 BC", "10000-01-01", "5874897-12-31"]),
    Kind::of("timestamp", &["2031-03-04 00:00:00", "9999-12-31 23:59:59.999", "infinity"]).or(timestamp),
    Kind::of("timestamp", &["2031-03-04 00:00:00", "0044-03-15 12:00:00 BC", "294246-12-31 23:59:59"]),
    Kind::of("timestamptz", &["2031-03-30 02:30:00+05:30", "1800-01-01 00:00:00+00", "-infinity"]).or(instant),
    Kind::of("time", &["00:00", "24:00", "12:34:56.789012"]),
    Kind::of("timetz", &["12:00+05:30", "00:00:00.5-08"]),
    Kind::of("interval", &["PT0S", "P1Y2M3DT4H5M6.000007S", "P-1DT2H", "P-1Y-2M3D", "PT-100H"]),
    Kind::of("bytea", BYTES),
    Kind::of("uuid", UUIDS),
    Kind::of("jsonb", DOCUMENTS),
    Kind::of("json", DOCUMENTS),
    Kind::of("inet", &["10.100.200.123", "::1/64"]),
    Kind::of("bit varying", &["0010", "1"]),
    Kind::of("mood", &["good", "007", "so, so"]),
    Kind::of("pair", &["(0.30000000000000004,2031-03-04,\"a, b\")", "(,,)", "(1234567,,\"\")"]),
    Kind::of("integer[]", &["{1,NULL}", "{}", "{{1,2},{3,4}}", "[0:1]={7,8}"]),
    Kind::of("real[]", &["{1234567,1.1,NaN}"]),
    Kind::of("double precision[]", &["{0.30000000000000004,5e-324,-Infinity}"]),
    Kind::of("text[]", &["{a}", "{\"\",NULL,\"NULL\",\" a,b \",\"\\\"\\\\\"}"]),
    Kind::of("bytea[]", &["{\"\\\\x00ff\",\"\"}"]),
    Kind::of("jsonb[]", &["{\"null\",NULL,\"[1]\"}"]),
    Kind::of("date[]", &["{2031-03-04,infinity}"]),
    Kind::of("timestamptz[]", &["{\"2031-03-04 02:30:00.000001+05:30\"}"]),
    Kind::of("interval[]", &["{P-1DT2H,P1M}"]),
    Kind::of("int4range", &["[1,5)", "empty", "(,)"]),
    Kind::of("numrange", &["[1.5,2.25]", "[1,2]"]),
    Kind::of("daterange", &["[2031-03-04,2031-04-03)"]),
    Kind::of("tstzrange", &["[\"2031-03-04 02:30:00.5+05:30\",)"]),
];
