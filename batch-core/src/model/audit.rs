//! The audit trail of an instance: refused launches, and the actions of operators.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{ErrorReport, Owner};

/// A launch that was turned away.
#[derive(Debug, Clone, PartialEq)]
pub struct RecordedRefusal {
    /// When.
    pub at: DateTime<Utc>,
    /// Who asked.
    pub owner: Owner,
    /// Why not.
    pub error: ErrorReport,
}

/// What an operator did to an instance, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Action {
    /// What.
    #[serde(rename = "action")]
    pub kind: ActionKind,
    /// The operator's words.
    pub reason: String,
    /// When.
    #[serde(rename = "time")]
    pub at: DateTime<Utc>,
    /// The process that did it.
    pub owner: Owner,
}

/// What an operator can do to an instance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ActionKind {
    /// Ask its run to stop.
    Stop,
    /// Give it up.
    Abandon,
    /// Launch it again.
    Restart,
}
