//! Errors, sorted by what the caller does next: retry, reject the record, or stop.

mod remedy;
mod suggest;

use serde::{Deserialize, Serialize};

pub use self::{
    remedy::{Remedy, Setting},
    suggest::nearest,
};

/// The result of anything in a job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error from a user's code.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// An error in a job. The variant tells the caller whether to retry, reject a record or stop.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The job or its options are wrong, and running it again will not help.
    #[error(transparent)]
    Invalid(Problem),
    /// The action was refused, because it would break a guarantee.
    #[error("{1}")]
    Refused(Refusal, Problem),
    /// A lost connection, a deadlock or a lock not granted in time. Worth trying again.
    #[error(transparent)]
    Transient(Problem),
    /// One record is at fault, and becomes a reject.
    #[error(transparent)]
    BadRecord(Problem),
    /// The step cannot go on.
    #[error(transparent)]
    Failed(Problem),
    /// Another process has taken the instance over.
    #[error("another process has taken over this instance, so this one commits nothing more")]
    Fenced,
    /// The transaction was rolled back through no fault of its own, and the runner may try it again.
    #[error("a transaction was rolled back")]
    RolledBack,
    /// The commit would bring the step's rejects to this number, which is over the limit.
    #[error("{0} records are bad, which is more than the limit")]
    OverLimit(u64),
    /// The work on a chunk would take too much memory, and about this many of its records would fit.
    /// The runner reads them again in smaller chunks.
    #[error("a chunk takes too much memory")]
    ChunkTooLarge(usize),
    /// A stop was asked for.
    #[error("stopped on request")]
    Stopped,
}

/// The reason why a launch or an operator's action is refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// The instance has completed.
    AlreadyComplete,
    /// A live process owns the instance.
    AlreadyRunning,
    /// The input, or an option that decides what is stored, differs from the pinned one.
    InputChanged,
    /// The instance was abandoned.
    Abandoned,
    /// The job allows one attempt for each instance.
    NotRestartable,
    /// The step to resume has been started as often as it may be.
    StartLimit,
    /// A correction would leave rows of the old input behind, and was not told what to do with
    /// them.
    Orphans,
    /// The target is not in a state that this launch can safely write to.
    Target,
    /// The repository was written by a newer version.
    NewerRepository,
    /// The action does not apply to an instance in this state.
    WrongState,
}

/// The message of an [`Error`], with an optional hint and cause.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    message: String,
    hint: Option<String>,
    source: Option<BoxError>,
}

impl<M: Into<String>> From<M> for Problem {
    fn from(message: M) -> Self {
        Self { message: message.into(), hint: None, source: None }
    }
}

impl Error {
    /// Makes an [`Error::Invalid`], for a wrong job or wrong options.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into().into())
    }

    /// Makes an [`Error::Refused`], for an action that would break a guarantee.
    pub fn refused(refusal: Refusal, message: impl Into<String>) -> Self {
        Self::Refused(refusal, message.into().into())
    }

    /// Makes an [`Error::Transient`], which the step retries.
    pub fn transient(message: impl Into<String>) -> Self {
        Self::Transient(message.into().into())
    }

    /// Makes an [`Error::BadRecord`], which rejects one record.
    pub fn bad_record(message: impl Into<String>) -> Self {
        Self::BadRecord(message.into().into())
    }

    /// Makes an [`Error::Failed`], which fails the step.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed(message.into().into())
    }

    /// Adds a hint that says what to do next.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        if let Some(problem) = self.problem_mut() {
            problem.hint = Some(hint.into());
        }
        self
    }

    /// Keeps the underlying error, for callers that downcast it.
    #[must_use]
    pub fn with_source(mut self, source: impl Into<BoxError>) -> Self {
        if let Some(problem) = self.problem_mut() {
            problem.source = Some(source.into());
        }
        self
    }

    /// Prefixes the message with the place of the error, such as a file's path.
    #[must_use]
    pub fn at(mut self, place: impl std::fmt::Display) -> Self {
        if let Some(problem) = self.problem_mut() {
            problem.message = format!("{place}: {}", problem.message);
        }
        self
    }

    /// The hint that says what to do next, if there is one.
    pub fn hint(&self) -> Option<&str> {
        match self {
            Self::Invalid(problem)
            | Self::Refused(_, problem)
            | Self::Transient(problem)
            | Self::BadRecord(problem)
            | Self::Failed(problem) => problem.hint.as_deref(),
            Self::Fenced
            | Self::RolledBack
            | Self::OverLimit(_)
            | Self::ChunkTooLarge(_)
            | Self::Stopped => None,
        }
    }

    /// The options and commands that the message and the hint suggest.
    pub fn remedies(&self) -> Vec<Remedy> {
        Remedy::named_in(&format!("{self} {}", self.hint().unwrap_or_default()))
    }

    /// The kind under which operators and scripts see this error.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Invalid(_) => ErrorKind::Invalid,
            Self::Refused(Refusal::AlreadyComplete, _) => ErrorKind::AlreadyComplete,
            Self::Refused(Refusal::AlreadyRunning, _) => ErrorKind::AlreadyRunning,
            Self::Refused(Refusal::InputChanged, _) => ErrorKind::InputChanged,
            Self::Refused(..) => ErrorKind::Refused,
            Self::Transient(_) => ErrorKind::Unavailable,
            Self::BadRecord(_)
            | Self::Failed(_)
            | Self::Fenced
            | Self::RolledBack
            | Self::OverLimit(_)
            | Self::ChunkTooLarge(_) => ErrorKind::Failed,
            Self::Stopped => ErrorKind::Stopped,
        }
    }

    /// The error as the history keeps it.
    pub fn report(&self) -> ErrorReport {
        ErrorReport {
            kind: self.kind(),
            message: self.to_string(),
            hint: self.hint().map(str::to_owned),
        }
    }

    fn problem_mut(&mut self) -> Option<&mut Problem> {
        match self {
            Self::Invalid(problem)
            | Self::Refused(_, problem)
            | Self::Transient(problem)
            | Self::BadRecord(problem)
            | Self::Failed(problem) => Some(problem),
            Self::Fenced
            | Self::RolledBack
            | Self::OverLimit(_)
            | Self::ChunkTooLarge(_)
            | Self::Stopped => None,
        }
    }
}

/// The closed set of errors that scripts branch on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The job failed.
    Failed,
    /// The command, the job or its options are wrong.
    Invalid,
    /// The job was stopped, and can be restarted.
    Stopped,
    /// The instance has completed.
    AlreadyComplete,
    /// A live process owns the instance.
    AlreadyRunning,
    /// The input differs from the pinned one.
    InputChanged,
    /// The launch was refused for any other reason.
    Refused,
    /// A database stayed out of reach.
    Unavailable,
}

/// An error in a form that can be stored and shown.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ErrorReport {
    /// The kind of error.
    pub kind: ErrorKind,
    /// What happened, and where.
    pub message: String,
    /// A hint that says what to do next.
    pub hint: Option<String>,
}
