//! The model, rules and traits of batch jobs that run exactly once.
//!
//! This crate knows no SQL, files or threads. It says what an instance, a manifest and a commit
//! are, and what a [`Source`], a [`Target`] and a [`JobRepository`](store::JobRepository) must do
//! for the promises to hold.
//!
//! ```
//! use batch_core::{InstanceKey, JobParameters, Parameter, ValueType};
//!
//! let shop = |text| -> batch_core::Result<JobParameters> {
//!     Ok([Parameter::identifying("shop", ValueType::Integer.parse(text)?)].into_iter().collect())
//! };
//! // How a value is spelt does not make another instance.
//! assert_eq!(InstanceKey::of("close", &shop("7")?), InstanceKey::of("close", &shop("07")?));
//! # Ok::<(), batch_core::Error>(())
//! ```

pub mod connector;
#[cfg(feature = "contract")]
pub mod contract;
mod error;
mod execution_context;
mod id;
pub mod ledger;
mod limit;
mod model;
mod parameter;
pub mod report;
pub mod restart;
pub mod schema;
mod stop;
pub mod store;
mod template;

pub use connector::{Context, Partitioner, Processor, Source, Split, Target, Task};
pub use error::{
    BoxError, Error, ErrorKind, ErrorReport, Problem, Refusal, Remedy, Result, Setting, nearest,
};
pub use execution_context::ExecutionContext;
pub use id::{
    ExecutionId, HelperId, InstanceId, ManifestId, RepositoryId, StepExecutionId, Term, VisitId,
};
pub use limit::Limit;
pub use model::{
    Action, ActionKind, BatchStatus, Branch, Counts, Exit, ExitStatus, InstanceKey, Interruption,
    JobExecution, JobInstance, Link, LinkKind, NodeKind, Owner, Place, RecordedRefusal,
    StepExecution, Visit,
};
pub use parameter::{HIDDEN, HIDDEN_AMONG_STARS, JobParameters, Parameter, Role, Value, ValueType};
pub use stop::StopFlag;
pub use template::Template;
