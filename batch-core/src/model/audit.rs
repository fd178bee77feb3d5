//! The audit trail of an instance: refused launches, and the actions of operators.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{ErrorReport, Owner};

/// A launch that was refused, as the history records it.
#[derive(Debug, Clone, PartialEq)]
pub struct RecordedRefusal {
    /// When the launch was refused.
    pub at: DateTime<Utc>,
    /// The process that tried to launch.
    pub owner: Owner,
    /// The reason for the refusal.
    pub error: ErrorReport,
}

/// What an operator did to an instance, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Action {
    /// What the operator did.
    #[serde(rename = "action")]
    pub kind: ActionKind,
    /// The operator's reason.
    pub reason: String,
    /// When the operator acted.
    #[serde(rename = "time")]
    pub at: DateTime<Utc>,
    /// The process through which the operator acted.
    pub owner: Owner,
}

/// What an operator can do to an instance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ActionKind {
    /// Ask the running execution to stop.
    Stop,
    /// Close the instance for good.
    Abandon,
    /// Launch the instance again.
    Restart,
}
