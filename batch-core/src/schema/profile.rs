//! What earlier loads have shown of a table's columns, so that tomorrow's file is read like today's.

use std::collections::BTreeSet;

use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::schema::ColumnType;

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

impl ColumnType {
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
