//! What the restart rules need to know of a job's flow.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::NodeKind;

/// A step with the transitions out of it. A flow is a slice of nodes, and starts at the first.
pub trait Node: Sized {
    /// The step's name, which is unique in its job.
    fn name(&self) -> &str;

    /// The kind of step.
    fn kind(&self) -> NodeKind;

    /// Whether the step runs again when the instance restarts at a later step.
    fn is_rerun(&self) -> bool;

    /// Whether the step is known to add rows without a key, so that a second run would double them.
    fn appends(&self) -> bool;

    /// Where the flow goes when the step ends with `code`. With no transition, the flow fails.
    fn next(&self, code: &str, failed: bool) -> Option<&Next>;

    /// The flows within the step.
    fn branches(&self) -> impl Iterator<Item = &[Self]>;
}

/// Where a transition leads.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Next {
    /// To the step or decider of this name.
    To(String),
    /// The flow completes, with this exit code if there is one.
    End(Option<String>),
    /// The flow fails, with this exit code if there is one. A restart runs the node again.
    Fail(Option<String>),
    /// The job stops, and a restart goes on at the step of this name.
    StopAndRestart(String),
}

impl Next {
    /// The name of the node that runs next, now or after a restart.
    pub fn node(&self) -> Option<&str> {
        match self {
            Self::To(name) | Self::StopAndRestart(name) => Some(name),
            Self::End(_) | Self::Fail(_) => None,
        }
    }
}

impl fmt::Display for Next {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::To(name) => f.write_str(name),
            Self::End(None) => f.write_str("end"),
            Self::End(Some(code)) => write!(f, "end as {code}"),
            Self::Fail(None) => f.write_str("fail"),
            Self::Fail(Some(code)) => write!(f, "fail as {code}"),
            Self::StopAndRestart(name) => write!(f, "stop, and restart at {name}"),
        }
    }
}
