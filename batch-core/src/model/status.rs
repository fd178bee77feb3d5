//! Statuses, which decide restarts, and exit codes, which decide the route through a flow.

use std::str::FromStr;

use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::Error;

/// The state of an execution or a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, Display)]
#[display("{}", self.as_str())]
#[serde(rename_all = "UPPERCASE")]
pub enum BatchStatus {
    /// The instance is claimed, and no step has begun.
    Starting,
    /// Running.
    Started,
    /// Running, and asked to stop.
    Stopping,
    /// Stopped on request. It can be restarted.
    Stopped,
    /// Finished successfully.
    Completed,
    /// Ended by an error. It can be restarted.
    Failed,
    /// Given up by an operator.
    Abandoned,
    /// Open, but its owner is gone and it has not been recovered. This status is never stored.
    Unknown,
}

impl BatchStatus {
    /// Every status.
    pub const ALL: [Self; 8] = [
        Self::Starting,
        Self::Started,
        Self::Stopping,
        Self::Stopped,
        Self::Completed,
        Self::Failed,
        Self::Abandoned,
        Self::Unknown,
    ];

    /// The name that is stored and shown.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Starting => "STARTING",
            Self::Started => "STARTED",
            Self::Stopping => "STOPPING",
            Self::Stopped => "STOPPED",
            Self::Completed => "COMPLETED",
            Self::Failed => "FAILED",
            Self::Abandoned => "ABANDONED",
            Self::Unknown => "UNKNOWN",
        }
    }

    /// Whether no end has been recorded, so that a process may still own it.
    pub fn is_open(self) -> bool {
        match self {
            Self::Starting | Self::Started | Self::Stopping | Self::Unknown => true,
            Self::Stopped | Self::Completed | Self::Failed | Self::Abandoned => false,
        }
    }
}

impl FromStr for BatchStatus {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let found = Self::ALL.into_iter().find(|status| status.as_str().eq_ignore_ascii_case(text));
        found.ok_or_else(|| {
            let names = Self::ALL.map(Self::as_str).join(", ");
            Error::invalid(format!("{text:?} is not a status; there are {names}"))
        })
    }
}

/// The exit codes that the engine itself gives.
#[derive(Debug, Clone, Copy)]
pub struct Exit;

impl Exit {
    /// Completed with no rejects.
    pub const COMPLETED: &'static str = "COMPLETED";
    /// Completed with rejects.
    pub const WITH_SKIPS: &'static str = "COMPLETED WITH SKIPS";
    /// An optional input was not there.
    pub const NO_INPUT: &'static str = "NO INPUT";
    /// Ended by an error.
    pub const FAILED: &'static str = "FAILED";
    /// Ended on request.
    pub const STOPPED: &'static str = "STOPPED";
    /// The process died, or sent no heartbeat for longer than its lease.
    pub const LOST: &'static str = "LOST";
    /// The process was asked to stop, and left the instance to the processes that had joined it.
    pub const HANDED_OVER: &'static str = "HANDED OVER";
    /// Not ended yet.
    pub const EXECUTING: &'static str = "EXECUTING";
}

/// How a step or job ended: a code to route on, and words for people.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExitStatus {
    /// One of [`Exit`]'s codes, or a job's own.
    pub code: String,
    /// Free text, such as a command's output.
    pub description: String,
}

impl ExitStatus {
    /// A code with no description.
    pub fn new(code: impl Into<String>) -> Self {
        Self { code: code.into(), description: String::new() }
    }

    /// Adds a description.
    #[must_use]
    pub fn described(self, description: impl Into<String>) -> Self {
        Self { description: description.into(), ..self }
    }
}
