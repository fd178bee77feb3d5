//! What the history records of a run: instances, executions, visits and their counts.

mod counts;
mod execution;
mod instance;
mod status;
pub(crate) mod visit;

pub use counts::Counts;
pub use execution::{Interruption, JobExecution, Owner, StepExecution};
pub use instance::{Action, ActionKind, InstanceKey, JobInstance, Link, LinkKind, RecordedRefusal};
pub use status::{BatchStatus, Exit, ExitStatus};
pub use visit::{Branch, NodeKind, Place, Visit};
