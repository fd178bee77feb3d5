//! What the history records of a run: instances, executions, visits and their counts.

mod audit;
mod counts;
mod execution;
mod instance;
pub(crate) mod progress;
mod status;
mod visit;

pub use audit::{Action, ActionKind, RecordedRefusal};
pub use counts::Counts;
pub use execution::{Interruption, JobExecution, Owner, StepExecution};
pub use instance::{InstanceKey, JobInstance, Link, LinkKind};
pub use status::{BatchStatus, Exit, ExitStatus};
pub use visit::{Branch, NodeKind, Place, Visit};
