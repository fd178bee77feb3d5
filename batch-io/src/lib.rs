//! Pinned sources and exactly-once targets for batch jobs.
//!
//! [`Records`] reads files, streams, tables and queries, as dynamic [`Row`]s or as a type of your own.
//! [`FileTarget`] and the table targets write either. The [`Ledger`] says what became of each record.
//! `batch-flow` runs them as the steps of a job, but a source also works alone:
//!
//! ```
//! use batch_io::{Captured, Records};
//!
//! #[derive(serde::Deserialize)]
//! struct Receipt {
//!     code: String,
//!     amount: f64,
//! }
//!
//! let file = "Receipts in May\n\nCode;Amount\n007;1.234,50\n008;lots\n009;0,25\n";
//! let stream = Captured::read("receipts.csv", file.as_bytes(), &std::env::temp_dir())?;
//! let (mut good, mut bad) = (Vec::new(), Vec::new());
//! Records::<Receipt>::from_stream(stream).for_each(|record| match record {
//!     Ok(receipt) => good.push((receipt.code, receipt.amount)),
//!     Err(reject) => bad.push(reject.to_string()),
//! })?;
//! assert_eq!(good, [("007".to_owned(), 1234.5), ("009".to_owned(), 0.25)]);
//! assert_eq!(bad, [r#"line 5: column Amount: "lots" is not a number"#]);
//! # Ok::<(), batch_core::Error>(())
//! ```
//!
//! Each format and each database is a feature. Without `sqlite` and `postgres`, no Diesel is built.

#[cfg(feature = "expr")]
mod expr;
mod format;
mod input;
mod key;
mod ledger;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod mapping;
mod output;
mod record;
mod schema;
mod spill;
#[cfg(feature = "database")]
mod sql;
mod storage;
mod value;

#[cfg(feature = "expr")]
pub use expr::{Expression, Values};
pub use format::{
    CsvOptions, FixedOptions, Format, FormatOptions, Header, Marked, Quotes, ReadFormat,
    RecordBuffer, RecordLayout, SpooledRecords, ValueCheck, WriteFormat, XlsxOptions,
};
#[cfg(feature = "csv")]
pub use input::Csv;
#[cfg(feature = "database")]
pub use input::Incremental;
pub use input::{Captured, Files, IfMissing, OnDuplicate, Order, Pin, ReadOptions, Records};
#[cfg(feature = "database")]
pub use ledger::Verification;
pub use ledger::{
    Balance, Ledger, RecordState, TableLedger, TraceEntry, TraceGap, TraceOutcome, key_names,
    left_out,
};
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub use mapping::{Clause, Lookup, Mapping};
pub use output::FileTarget;
pub use record::{Decode, Encode, Row};
pub use schema::{FieldType, SpellingOptions, names::without_column};
#[cfg(feature = "database")]
pub use sql::{
    Conflict, OnChangedRows, OnConflict, ResolvedTable, Script, SeveralTables, Sources, SqlContext,
    SqlTask, SqlWriter, TableOptions, TableTarget, Tables, Undo, UndoPreview, UndoStep, check_sql,
};
pub use storage::{FileInfo, LocalStorage, PathPattern, StandardOutput, Storage};
pub use value::{Cell, Decimal, Misfit, fit};
