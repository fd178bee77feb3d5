//! Pinned sources and exactly-once targets for batch jobs.

mod files;
mod key;
mod names;
mod record;
mod spool;
mod value;
mod varint;

pub use record::{Encode, Row};
pub use value::{Cell, Decimal, Misfit, fit};
