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
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod table;
mod value;
mod varint;

pub use format::Format;
pub use record::{Decode, Encode, Row};
#[cfg(feature = "csv")]
pub use source::Csv;
pub use source::{
    Captured, FieldType, Files, Header, IfMissing, OnDuplicate, Order, Pin, ReadOptions, Records,
};
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub use table::{
    OnConflict, SeveralTables, SqlContext, SqlTask, SqlWriter, TableOptions, TableTarget, Tables,
};
pub use value::{Cell, Decimal, Misfit, fit};
