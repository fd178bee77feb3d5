//! What the history says about instances and their records.
//!
//! Each report serialises to the JSON that its `batchctl` command prints and that the console's API
//! returns. Long lists are iterators, so memory does not grow with their length.
//!
//! ```no_run
//! use batch_core::InstanceId;
//! use batch_jobs::{App, report::{InstanceReport, Wording}};
//!
//! # fn main() -> batch_core::Result<()> {
//! let app = App::new(batch_repository::Database::new("batch.db")?);
//! let (history, instance) = app.instance(InstanceId(7))?;
//! let report = InstanceReport::read(&history, instance, 5, &Wording::default())?;
//! if let Some(next) = report.next {
//!     println!("{}: {:?}", next.text, next.remedies);
//! }
//! # Ok(()) }
//! ```

mod instance;
mod ledger;
mod list;
mod manifest;
mod reconcile;
pub mod text;
mod trace;
mod wording;

pub use instance::{InstanceReport, NextStep};
pub use ledger::{ChangeEntry, RejectEntry, changes, lag_warning, rejects};
pub use list::{InstanceEntry, instances};
pub use manifest::{LeftOutLines, ManifestReport, manifests};
pub use reconcile::Reconciliation;
pub use trace::KeyTrace;
pub use wording::Wording;

/// The JSON document that takes the place of a report which could not be made.
pub fn error_document(error: &batch_core::ErrorReport) -> serde_json::Value {
    serde_json::json!({ "instance": null, "error": error })
}
