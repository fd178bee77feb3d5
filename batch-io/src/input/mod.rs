//! Sources of records. The [`pin`] reads an input once and describes it in a manifest, and the
//! [`reader`] then reads it again in chunks, verified against that manifest.

mod columns;
mod compare;
#[cfg(feature = "expr")]
mod control;
mod cursor;
mod describe;
mod files;
mod glob_order;
mod options;
pub(crate) mod pin;
mod provider;
mod reader;
mod records;
mod snapshot;
mod stream;
#[cfg(test)]
mod tests;
mod written;

#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub(crate) use columns::seen as columns_seen;
use describe::{changed_while_read, describe};
pub use files::{Files, IfMissing};
#[cfg(feature = "database")]
pub use options::Incremental;
pub use options::{OnDuplicate, Order, Pin, ReadOptions};
pub(crate) use pin::ReadPlan;
pub(crate) use provider::{Fetched, Provider};
#[cfg(feature = "csv")]
pub use records::Csv;
pub use records::Records;
pub(crate) use records::Vet;
pub use stream::Captured;
pub(crate) use written::Written;
