//! Values, and how they pass from one type to another without losing anything.

mod cell;
mod choice;
mod decimal;
mod fit;
mod misfit;
mod moment;
mod plain;

pub use cell::Cell;
pub(crate) use choice::from_serde_names;
pub use decimal::Decimal;
pub(crate) use decimal::{Digits, parse_number};
pub use fit::fit;
pub(crate) use fit::{fit_moment, holds};
pub use misfit::Misfit;
pub(crate) use misfit::quoted;
pub(crate) use moment::{
    DateOrder, DateTimeParts, MICROS_PER_DAY, check_date_format, days_of, timestamp_of,
};
pub(crate) use plain::Plain;
