//! Values, and how they pass from one type to another without losing anything.

mod cell;
mod decimal;
mod fit;
mod moment;
mod plain;

pub use cell::Cell;
pub use decimal::Decimal;
pub(crate) use decimal::{Digits, parse_number};
pub use fit::{Misfit, fit};
pub(crate) use fit::{fit_moment, holds, quoted};
pub(crate) use moment::{
    DateOrder, MICROS_PER_DAY, Moment, check_date_format, days_of, timestamp_of,
};
pub(crate) use plain::Plain;
