//! The traits that a repository implements, and the leases and commits that it guards.

mod commit;
mod history;
mod loads;
mod no_history;
mod partition_queue;
mod repository;

pub use commit::{Commit, Completion, Landed, Lease, PartitionTerm, Progress, Slot, Turn};
pub use history::{ChangeFilter, History, InstanceFilter, PinnedLoad, Stream, WriterState};
pub use loads::{DroppedTable, FileSearch, TableIdentity};
pub(crate) use no_history::NoHistory;
pub use partition_queue::{Offer, PartitionQueue, PartitionSpec};
pub use repository::{
    Claim, Claimant, Claimed, ExecutionEnd, Heartbeat, HeartbeatReply, JobRepository, Liveness,
    Purge, StepEnd, StepStart, VisitChoice,
};
