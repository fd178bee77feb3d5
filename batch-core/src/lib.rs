//! The model, rules and traits of batch jobs that run exactly once.
//!
//! This crate knows no SQL, files or threads. It says what an instance, a manifest and a commit
//! are, and what a [`Source`], a [`Target`] and a [`JobRepository`] must do for the promises to hold.
//!
//! ```
//! use batch_core::{InstanceKey, Parameter, Parameters, ValueType};
//!
//! let shop = |text| -> batch_core::Result<Parameters> {
//!     Ok([Parameter::identifying("shop", ValueType::Integer.parse(text)?)].into_iter().collect())
//! };
//! // How a value is spelt does not make another instance.
//! assert_eq!(InstanceKey::of("close", &shop("7")?), InstanceKey::of("close", &shop("07")?));
//! # Ok::<(), batch_core::Error>(())
//! ```

mod changes;
mod chunk;
mod commit;
mod context;
#[cfg(feature = "contract")]
pub mod contract;
mod counts;
mod crew;
mod draft;
mod error;
mod execution_context;
mod history;
mod id;
mod instance;
mod ledger;
mod limit;
mod loaded;
mod manifest;
mod no_history;
mod overview;
mod parameter;
mod partition;
mod processor;
mod profile;
mod purge;
mod reject_group;
mod repository;
mod schema;
mod secret;
mod source;
mod status;
mod stop;
mod suggest;
mod target;
mod task;
mod template;

pub use changes::{Change, ChangeBlock, Changes, ColumnChange, OldType, Restored};
pub use chunk::{Chunk, Origin, Outcome};
pub use commit::{Commit, Completion, Landed, Lease, Progress, Slot, Tenure, Turn};
pub use context::{Context, Correction, Notice, Orphans};
pub use counts::Counts;
pub use crew::{Brief, Crew, Offer};
pub use draft::{DraftKind, DraftNames};
pub use error::{BoxError, Error, ErrorKind, ErrorReport, Problem, Refusal, Result};
pub use execution_context::ExecutionContext;
pub use history::{
    ChangeFilter, Cursor, History, InstanceFilter, KeySearch, Page, PinnedLoad, Stream, WriterState,
};
pub use id::{
    ExecutionId, HelperId, InstanceId, ManifestId, RepositoryId, StepExecutionId, Term, VisitId,
};
pub use instance::{
    Action, ActionKind, Execution, Instance, InstanceKey, Link, LinkKind, NodeKind, Owner, Place,
    RecordedRefusal, StepExecution, Visit,
};
pub use ledger::{ChunkFates, Fate, Fates, KeyBlock, Reject, StoredReject};
pub use limit::Limit;
pub use loaded::{DroppedTable, FileSearch, TableIdentity};
pub use manifest::{Destination, LeftOut, LeftOutAs, Manifest, Options, Part, StoredManifest};
pub use overview::{Day, InstanceSummary, JobSummary};
pub use parameter::{Parameter, Parameters, Role, Value, ValueType};
pub use partition::{MOST_PARTITIONS, Partitioner, Split, Spread, ranges_between};
pub use processor::{Processor, Transform};
pub use profile::{ColumnProfile, Convention, Typing};
pub use reject_group::RejectGroup;
pub use repository::{
    Claim, Claimant, Claimed, ExecutionEnd, Heartbeat, JobRepository, Liveness, Pulse, Purge,
    StepEnd, StepStart, VisitChoice,
};
pub use schema::{Column, ColumnType, Field, Fold, Newer, Use, Wants};
pub use secret::{HIDDEN, HIDDEN_AMONG_STARS};
pub use source::{ChunkSize, Comparison, Findings, Input, Kept, Opening, Pinned, Reader, Source};
pub use status::{BatchStatus, Exit, ExitStatus};
pub use stop::StopFlag;
pub use suggest::nearest;
pub use target::{Preview, Sink, Staged, Target, TargetState};
pub use task::Task;
pub use template::Template;
