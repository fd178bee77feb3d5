//! The traits that a repository implements, and the leases and commits that it guards.

pub(crate) mod commit;
mod history;
pub(crate) mod loads;
mod partition_queue;
mod repository;
mod undone;

pub use commit::{Commit, Landed, Lease, MemoryLimit, Turn};
pub(crate) use history::NoHistory;
pub use history::{
    ChangeFilter, FileSearch, History, InstanceFilter, PinnedLoad, Stream, WriterState,
};
pub use loads::{DroppedTable, TableIdentity};
pub use partition_queue::{Offer, PartitionQueue, PartitionSpec};
pub use repository::{
    Claim, Claimant, Claimed, ExecutionEnd, Heartbeat, HeartbeatReply, JobRepository, Liveness,
    Purge, StepEnd, StepStart, VisitChoice,
};
pub use undone::{Undone, standing_correction};

pub use crate::model::visit::{Completion, PartitionTerm, Progress, Slot};
