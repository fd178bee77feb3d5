//! Why a value does not fit a type, in words for people.

use batch_core::{Setting, schema::ColumnType};

/// Why a value cannot go into a column as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Misfit {
    /// The value cannot be read as the type at all.
    Unreadable,
    /// The value is too large for the type.
    TooLarge,
    /// The value has more digits than the type keeps.
    Rounded,
    /// The text has more characters than the type takes.
    TooLong,
    /// The timestamp has no time zone, and the type needs one.
    NoZone,
    /// The timestamp has a time zone, which the type would drop.
    HasZone,
    /// The local time is skipped or repeated when the clocks change.
    ClockChange,
    /// The mark in a number such as `1,250` could be a decimal mark, or could group thousands.
    AmbiguousMark,
    /// The number has another decimal mark than the one that its column is read with.
    OtherMark,
    /// Day and month could be either way round.
    AmbiguousOrder,
    /// The number is written like a code, such as `007`, in a column whose type was only inferred.
    Code,
    /// The value is NULL, and the column is not nullable.
    Missing,
    /// The value is NULL, and the column is part of the key.
    MissingKey,
}

impl Misfit {
    /// The reason for a reject: `column units: "lots" is not an integer`.
    pub fn reason(self, column: &str, value: &str, kind: ColumnType) -> String {
        format!("column {column}: {}", self.cause(value, kind))
    }

    pub(crate) fn cause(self, value: &str, kind: ColumnType) -> String {
        use Setting::{DateFormat, DecimalMark, ThousandsMark, Timezone};
        let value = quoted(value);
        match self {
            Self::Unreadable => format!("{value} is not {}", described(kind)),
            Self::TooLarge => format!("{value} is too large for {kind}"),
            Self::Rounded => format!("{value} would be rounded to fit {kind}"),
            Self::TooLong => format!("{value} is too long for {kind}"),
            Self::NoZone => format!("{value} has no time zone; name one with {Timezone}"),
            Self::HasZone => {
                format!(
                    "{value} has a time zone, which {kind} would drop; convert it with {Timezone}"
                )
            }
            Self::ClockChange => format!("{value} is skipped or repeated when the clocks change"),
            Self::AmbiguousMark => {
                format!("{value} is ambiguous; name its mark with {DecimalMark} or {ThousandsMark}")
            }
            Self::OtherMark => {
                format!("{value} has another decimal mark than its column is read with")
            }
            Self::AmbiguousOrder => {
                format!("{value} is ambiguous; give {DateFormat}, such as %d/%m/%Y or %m/%d/%Y")
            }
            Self::Code => format!("{value} is written like a code, and {kind} would change it"),
            Self::Missing => "a value is required".to_owned(),
            Self::MissingKey => "the key is missing".to_owned(),
        }
    }
}

fn described(kind: ColumnType) -> &'static str {
    match kind {
        ColumnType::Boolean => "true or false",
        ColumnType::Integer { .. } => "an integer",
        ColumnType::Decimal { .. } | ColumnType::Float { .. } => "a number",
        ColumnType::Date => "a date",
        ColumnType::Timestamp { .. } | ColumnType::Instant { .. } => "a timestamp",
        ColumnType::Bytes => "bytes in hex, like \\x00ff",
        ColumnType::Uuid => "a UUID",
        ColumnType::Json => "JSON",
        ColumnType::Text { .. } | ColumnType::Any => "text",
    }
}

/// A value in quotes for a message, cut if it is long.
pub(crate) fn quoted(value: &str) -> String {
    match value.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &value[..end]),
        None => format!("{value:?}"),
    }
}
