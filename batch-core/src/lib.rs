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

pub mod connector;
#[cfg(feature = "contract")]
pub mod contract;
mod counts;
mod error;
mod execution_context;
mod id;
mod instance;
pub mod ledger;
mod limit;
mod parameter;
mod remedy;
pub mod report;
pub mod restart;
pub mod schema;
mod secret;
mod status;
mod stop;
pub mod store;
mod suggest;
mod template;

pub use connector::{Context, Partitioner, Processor, Source, Split, Target, Task};
pub use counts::Counts;
pub use error::{BoxError, Error, ErrorKind, ErrorReport, Problem, Refusal, Result};
pub use execution_context::ExecutionContext;
pub use id::{
    ExecutionId, HelperId, InstanceId, ManifestId, RepositoryId, StepExecutionId, Term, VisitId,
};
pub use instance::{
    Action, ActionKind, Branch, InstanceKey, Interruption, JobExecution, JobInstance, Link,
    LinkKind, NodeKind, Owner, Place, RecordedRefusal, StepExecution, Visit,
};
pub use limit::Limit;
pub use parameter::{JobParameters, Parameter, Role, Value, ValueType};
pub use remedy::{Remedy, Setting};
pub use secret::{HIDDEN, HIDDEN_AMONG_STARS};
pub use status::{BatchStatus, Exit, ExitStatus};
pub use stop::StopFlag;
pub use suggest::nearest;
pub use template::Template;
