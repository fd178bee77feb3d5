//! Pinned sources and exactly-once targets for batch jobs.

mod choice;
mod files;
mod format;
mod key;
mod names;
mod pin;
mod record;
mod source;
mod spool;
mod value;
mod varint;

pub use format::Format;
pub use record::{Decode, Encode, Row};
#[cfg(feature = "csv")]
pub use source::Csv;
pub use source::{
    Captured, FieldType, Files, Header, IfMissing, OnDuplicate, Order, Pin, ReadOptions, Records,
};
pub use value::{Cell, Decimal, Misfit, fit};
