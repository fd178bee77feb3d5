//! The fields of records, the columns of tables, and their types.
//!
//! A column's profile keeps what earlier loads have shown, so that tomorrow's file is read like today's.

use std::{collections::BTreeSet, fmt};

use derive_more::Display;
use serde::{Deserialize, Serialize};

/// The values that a column or field can hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ColumnType {
    /// True or false.
    Boolean,
    /// A signed whole number.
    Integer {
        /// The width: 16, 32 or 64.
        bits: u8,
    },
    /// An exact decimal.
    Decimal {
        /// Precision and scale, as in `numeric(15, 2)`.
        bounds: Option<(u16, i16)>,
        /// The number of significant digits that are stored exactly: 15 in SQLite. A whole number
        /// of 64 bits always fits.
        significant: Option<u16>,
    },
    /// A binary float. It accepts only decimals that it can give back unchanged.
    Float {
        /// The width: 32 or 64.
        bits: u8,
    },
    /// Text.
    Text {
        /// The maximum number of characters.
        length: Option<u32>,
    },
    /// A day.
    Date,
    /// A day and time, in no time zone.
    Timestamp {
        /// Digits of a second's fraction, up to 6.
        precision: u8,
    },
    /// A timestamp with a time zone.
    Instant {
        /// Digits of a second's fraction, up to 6.
        precision: u8,
    },
    /// Bytes, spelt `\x00ff` in text.
    Bytes,
    /// A UUID.
    Uuid,
    /// A JSON document, handled as its text.
    Json,
    /// Any value. Only the database can tell whether it is valid.
    Any,
}

impl ColumnType {
    /// A 64-bit integer.
    pub const INTEGER: Self = Self::Integer { bits: 64 };
    /// A decimal of any size.
    pub const DECIMAL: Self = Self::Decimal { bounds: None, significant: None };
    /// A 64-bit float.
    pub const FLOAT: Self = Self::Float { bits: 64 };
    /// Text of any length.
    pub const TEXT: Self = Self::Text { length: None };
    /// A timestamp to the microsecond.
    pub const TIMESTAMP: Self = Self::Timestamp { precision: 6 };
    /// A timestamp with a time zone, to the microsecond.
    pub const INSTANT: Self = Self::Instant { precision: 6 };

    /// Whether this type is of the same kind as `other`, and can hold all of its values.
    pub fn covers(self, other: Self) -> bool {
        fn is_within<T: Ord>(limit: Option<T>, most: Option<T>) -> bool {
            most.is_none() || (limit.is_some() && limit <= most)
        }
        let whole = |(precision, scale): (u16, i16)| i32::from(precision) - i32::from(scale);
        let scale = |(_, scale): (u16, i16)| scale;
        match (self, other) {
            (Self::Integer { bits: most }, Self::Integer { bits })
            | (Self::Float { bits: most }, Self::Float { bits }) => bits <= most,
            (Self::Timestamp { precision: most }, Self::Timestamp { precision })
            | (Self::Instant { precision: most }, Self::Instant { precision }) => precision <= most,
            (Self::Text { length: most }, Self::Text { length }) => is_within(length, most),
            (
                Self::Decimal { bounds: widest, significant: most },
                Self::Decimal { bounds, significant },
            ) => {
                is_within(bounds.map(whole), widest.map(whole))
                    && is_within(bounds.map(scale), widest.map(scale))
                    && is_within(significant, most)
            }
            _ => self == other,
        }
    }

    /// Whether a column of this type can be changed to `wider`, which holds values that it does not.
    pub fn widens_to(self, wider: Self) -> bool {
        use ColumnType::{Any, Bytes, Date, Decimal, Float, Integer, Json, Text, Timestamp};
        !self.covers(wider)
            && match (self, wider) {
                (Json | Bytes | Any, _) => false,
                (_, Text { .. })
                | (Integer { .. } | Decimal { .. }, Decimal { .. } | Float { .. })
                | (Date, Timestamp { .. }) => true,
                _ => false,
            }
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => f.write_str("boolean"),
            Self::Integer { bits: 64 } => f.write_str("integer"),
            Self::Integer { bits } => write!(f, "{bits}-bit integer"),
            Self::Decimal { bounds: Some((precision, scale)), .. } => {
                write!(f, "decimal({precision}, {scale})")
            }
            Self::Decimal { bounds: None, .. } => f.write_str("decimal"),
            Self::Float { bits } => write!(f, "{bits}-bit float"),
            Self::Text { length: Some(length) } => write!(f, "text({length})"),
            Self::Text { length: None } => f.write_str("text"),
            Self::Date => f.write_str("date"),
            Self::Timestamp { .. } => f.write_str("timestamp"),
            Self::Instant { .. } => f.write_str("timestamp with time zone"),
            Self::Bytes => f.write_str("bytes"),
            Self::Uuid => f.write_str("uuid"),
            Self::Json => f.write_str("json"),
            Self::Any => f.write_str("any"),
        }
    }
}

/// Which texts a column takes to be equal, beyond those with equal bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fold {
    /// Only texts with equal bytes are equal.
    #[default]
    Exact,
    /// The case of ASCII letters is ignored (SQLite's NOCASE).
    AsciiCase,
    /// The case of all letters is ignored (citext).
    Case,
    /// Trailing spaces are ignored (`char(n)`, SQLite's RTRIM).
    TrailingSpaces,
}

/// A column of a target.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    /// The column's name.
    pub name: String,
    /// The column's type.
    pub kind: ColumnType,
    /// Whether the column accepts NULL.
    pub nullable: bool,
    /// How the column compares texts.
    pub fold: Fold,
    /// What earlier loads have shown of the column.
    #[serde(default)]
    pub profile: ColumnProfile,
}

/// A field of a pinned source.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// The field's name.
    pub name: String,
    /// The field's type: the declared one, its column's, or one inferred from all of its values. An
    /// inferred decimal has `significant` set to the most digits in any value.
    pub kind: ColumnType,
}

/// What earlier loads have shown of one column.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnProfile {
    /// The field that last fed the column.
    pub field: Option<String>,
    /// The conventions in which earlier inputs wrote the column's values.
    pub conventions: BTreeSet<Convention>,
    /// Who chose the column's type.
    pub typing: Typing,
}

/// A way of writing numbers or dates. Under its opposite, the same text means another value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
pub enum Convention {
    /// A decimal point, as in `1,250.5`.
    #[display("a decimal point")]
    DecimalPoint,
    /// A decimal comma, as in `1.250,5`.
    #[display("a decimal comma")]
    DecimalComma,
    /// The day before the month, as in `31/01/2027`.
    #[display("the day before the month")]
    DayFirst,
    /// The month before the day, as in `01/31/2027`.
    #[display("the month before the day")]
    MonthFirst,
}

impl Convention {
    /// The convention that contradicts this one.
    #[must_use]
    pub fn opposite(self) -> Self {
        match self {
            Self::DecimalPoint => Self::DecimalComma,
            Self::DecimalComma => Self::DecimalPoint,
            Self::DayFirst => Self::MonthFirst,
            Self::MonthFirst => Self::DayFirst,
        }
    }
}

/// Who chose a column's type.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Typing {
    /// The user declared the type, so values are converted to it: an integer column reads `007` as
    /// 7.
    Declared {
        /// What the user can do to give the column a wider type, if there is one.
        how_to_widen: Option<String>,
    },
    /// A load inferred the type. The column rejects what inference keeps as text, such as `007`.
    Inferred,
    /// A load inferred the type, and this load widens it if the input needs that.
    Widening,
}

impl Default for Typing {
    fn default() -> Self {
        Self::Declared { how_to_widen: None }
    }
}
