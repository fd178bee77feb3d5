//! The types of fields, and how their values are spelt.
//!
//! Each cell gets a [`Class`]. A column's [`ColumnStats`] count them, and settle its [`Spelling`] and
//! its type. The result is a [`Schema`], with one [`Reading`] for each field. Nothing here knows a format.

mod class;
mod field_type;
pub(crate) mod names;
mod reading;
mod spelling;
mod stats;

#[cfg(feature = "expr")]
pub(crate) use class::plain_value;
pub(crate) use class::{Class, looks_typed, means_no_value, under_each_mark};
pub use field_type::FieldType;
pub(crate) use reading::{FieldTexts, Need, Reading, Schema};
pub use spelling::SpellingOptions;
pub(crate) use spelling::{DecimalMark, Spelling};
pub(crate) use stats::{ColumnStats, Expected, Locale, Tally};
