//! Pinned sources and exactly-once targets for batch jobs.

mod choice;
mod files;
mod format;
mod key;
mod ledger;
mod names;
mod output;
mod pin;
mod record;
mod source;
mod spool;
#[cfg(feature = "database")]
mod sql_text;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod table;
mod value;
mod varint;

pub use format::{Format, RecordLayout};
#[cfg(feature = "database")]
pub use ledger::Verification;
pub use ledger::{Balance, Ledger, Standing, TraceOutcome, Traced, trace};
pub use output::FileTarget;
pub use record::{Decode, Encode, Row};
#[cfg(feature = "csv")]
pub use source::Csv;
#[cfg(feature = "database")]
pub use source::Sources;
pub use source::{
    Captured, FieldType, Files, Header, IfMissing, OnDuplicate, Order, Pin, ReadOptions, Records,
};
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub use table::{
    OnConflict, SeveralTables, SqlContext, SqlTask, SqlWriter, TableOptions, TableTarget, Tables,
};
pub use value::{Cell, Decimal, Misfit, fit};
