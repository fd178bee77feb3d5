//! A type for each kind of id, so that one cannot stand in for another.

use derive_more::Display;
use serde::{Deserialize, Serialize};

macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(Display)]
        pub struct $name(pub i64);
    )*};
}

numbers! {
    /// The number of an instance. Later instances have greater numbers.
    InstanceId;
    /// The number of one attempt, unique in the repository.
    ExecutionId;
    /// The number of one arrival of a flow at a step.
    VisitId;
    /// The number of one attempt's work on one visit.
    StepExecutionId;
    /// The number of a manifest.
    ManifestId;
    /// The number of one process's help with one execution.
    HelperId;
    /// Numbers the owners of an instance. It grows whenever an execution is closed, and only the
    /// current term can commit.
    Term;
}

impl Term {
    /// The term of an instance's first attempt.
    pub const FIRST: Self = Self(1);
}

/// A repository's random id. It tells the repository's commits in a target from another's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, Display)]
#[display("{_0:016x}")]
pub struct RepositoryId(pub u64);
