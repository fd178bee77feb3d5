//! The shapes of data: each is a table `t`, and a way to make its rows.

use std::fmt::{self, Write};

use fastrand::Rng;

use crate::rig::Engine;

const CURRENCIES: [&str; 5] = ["EUR", "USD", "GBP", "BRL", "JPY"];
const STATUSES: [&str; 5] = ["SETTLED", "SETTLED", "SETTLED", "PENDING", "REVERSED"];
const WORDS: [&str; 13] = [
    "payment", "credit", "lease", "crème", "permit", "cargo", "Köln", "Porto", "Málaga", "weekly",
    "q4", "parts", "toll",
];
const WIDE_COLUMNS: usize = 200;

/// All are receipts, but for what their names say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    Receipts,
    TextKey,
    UuidKey,
    CompositeKey,
    /// 200 columns.
    Wide,
    /// A memo of about 4 kB.
    LongText,
    /// A second index, and a foreign key.
    Indexed,
}

/// What sets a row apart from the usual one with its number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Twist {
    /// Its amount is a word.
    Unconvertible,
    /// Its units break the table's CHECK.
    Refused,
    /// Its amount is a cent more.
    Changed,
    /// It is left out.
    Absent,
}

impl Shape {
    /// Names and PostgreSQL types.
    pub(super) fn columns(self) -> Vec<(String, &'static str)> {
        let id = match self {
            Self::TextKey => "text",
            Self::UuidKey => "uuid",
            _ => "bigint",
        };
        let receipt = [
            ("receipt_id", id),
            ("account", "text"),
            ("units", "integer"),
            ("amount", "numeric(15, 2)"),
            ("currency", "text"),
            ("booked_at", "timestamp"),
            ("status", "text"),
            ("memo", "text"),
        ];
        let mut columns: Vec<_> = receipt.map(|(name, kind)| (name.to_owned(), kind)).into();
        if self == Self::Wide {
            let kinds = ["integer", "text", "numeric(15, 2)"];
            columns.extend((columns.len()..WIDE_COLUMNS).map(|n| (format!("c{n}"), kinds[n % 3])));
        }
        columns
    }

    pub(super) fn names(self) -> Vec<String> {
        self.columns().into_iter().map(|(name, _)| name).collect()
    }

    pub(super) fn key(self) -> &'static str {
        if self == Self::CompositeKey { "account,receipt_id" } else { "receipt_id" }
    }

    /// The columns as a table without constraints declares them.
    pub(super) fn declarations(self, engine: Engine) -> Vec<String> {
        let declare = |(name, kind)| match (engine, kind) {
            (Engine::Sqlite, "bigint") => format!("{name} integer"),
            (Engine::Sqlite, "uuid") => format!("{name} text"),
            _ => format!("{name} {kind}"),
        };
        self.columns().into_iter().map(declare).collect()
    }

    pub(super) fn create(self, engine: Engine) -> String {
        let mut columns = self.declarations(engine);
        columns[1] += " NOT NULL";
        columns[2] += " NOT NULL CHECK (units >= 0)";
        columns[3] += " NOT NULL";
        if self == Self::Indexed {
            columns[4] += " REFERENCES currencies (code)";
        }
        let table =
            format!("CREATE TABLE t ({}, PRIMARY KEY ({}));\n", columns.join(", "), self.key());
        if self != Self::Indexed {
            return table;
        }
        format!(
            "CREATE TABLE currencies (code text PRIMARY KEY);\n\
             INSERT INTO currencies VALUES ('{}');\n\
             {table}CREATE INDEX t_account ON t (account);\n",
            CURRENCIES.join("'), ('")
        )
    }

    /// Appends a CSV record, which depends on nothing but the arguments.
    pub(super) fn row(self, number: u64, twist: Option<Twist>, out: &mut String) -> fmt::Result {
        if twist == Some(Twist::Absent) {
            return Ok(());
        }
        let rng = &mut Rng::with_seed(number).fork();
        match self {
            Self::TextKey => write!(out, "{}-{number}", CURRENCIES[rng.usize(..5)])?,
            Self::UuidKey => {
                let (a, b, c, d) =
                    (rng.u32(..), rng.u16(..), rng.u16(..1 << 12), rng.u16(..1 << 12));
                write!(out, "{a:08x}-{b:04x}-4{c:03x}-a{d:03x}-{:012x}", rng.u64(..1 << 48))?;
            }
            _ => write!(out, "{number}")?,
        }
        let accounts = if self == Self::CompositeKey { 10_000 } else { 100_000_000 };
        let sign = if twist == Some(Twist::Refused) { "-" } else { "" };
        write!(out, ",AC{:08},{sign}{},", rng.u32(..accounts), rng.u32(1..=500))?;
        let cents = rng.u32(1..10_000_000) + u32::from(twist == Some(Twist::Changed));
        match twist {
            Some(Twist::Unconvertible) => out.push_str("twelve"),
            _ => write!(out, "{}.{:02}", cents / 100, cents % 100)?,
        }
        let (month, day) = (rng.u8(1..=12), rng.u8(1..=28));
        let (hour, minute, second) = (rng.u8(..24), rng.u8(..60), rng.u8(..60));
        write!(out, ",{},2026-{month:02}-{day:02}", CURRENCIES[rng.usize(..5)])?;
        write!(out, " {hour:02}:{minute:02}:{second:02},{},", STATUSES[rng.usize(..5)])?;
        let words = if self == Self::LongText { rng.usize(300..1000) } else { rng.usize(..=5) };
        memo(words, rng, out);
        if self == Self::Wide {
            for n in 8..WIDE_COLUMNS {
                match n % 3 {
                    0 => write!(out, ",{}", rng.u32(..100_000))?,
                    1 => write!(out, ",{}", WORDS[rng.usize(..WORDS.len())])?,
                    _ => write!(out, ",{}.{:02}", rng.u32(..1000), rng.u8(..100))?,
                }
            }
        }
        writeln!(out)
    }
}

/// One in ten has commas, and one in a hundred a line break and quotes.
fn memo(words: usize, rng: &mut Rng, out: &mut String) {
    let (opening, between, closing) = match rng.u8(..100) {
        _ if words == 0 => return,
        0..10 => ("\"", ", ", "\""),
        10 => ("\"", " ", "\n\"\"as agreed\"\"\""),
        _ => ("", " ", ""),
    };
    for n in 0..words {
        out.push_str(if n == 0 { opening } else { between });
        out.push_str(WORDS[rng.usize(..WORDS.len())]);
    }
    out.push_str(closing);
}
