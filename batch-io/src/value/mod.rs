//! Values, and how they pass from one type to another without losing anything.

mod cell;
mod choice;
mod date_time;
mod decimal;
pub(crate) mod encoded;
mod fit;
mod misfit;
#[cfg_attr(not(feature = "database"), allow(dead_code, reason = "expressions and tables use it"))]
mod order;
mod plain;

pub use cell::Cell;
pub(crate) use choice::from_serde_names;
pub(crate) use date_time::{
    DAYS, DateOrder, DateTimeParts, MICROS_PER_DAY, check_date_format, days_of, is_date_time,
    timestamp_of,
};
pub use decimal::Decimal;
#[cfg(any(feature = "expr", feature = "parquet"))]
pub(crate) use decimal::decimal_of;
pub(crate) use decimal::{Digits, parse_number};
pub use fit::fit;
pub(crate) use fit::{fit_date_time, holds};
pub use misfit::Misfit;
pub(crate) use misfit::quoted;
#[cfg_attr(not(feature = "database"), allow(unused_imports))]
pub(crate) use order::{ORDERED_TYPES, order, order_by_meaning};
pub(crate) use plain::Plain;
