//! Executions: each attempt at an instance, and the steps that it ran.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::visit::Slot;
use crate::{
    BatchStatus, Counts, ErrorReport, ExecutionContext, ExecutionId, Exit, ExitStatus, InstanceId,
    JobParameters, NodeKind, StepExecutionId, Term,
};

/// The process that runs an execution.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    /// The machine's name.
    pub host: String,
    /// The user's name.
    pub user: String,
    /// The process id.
    pub process: u32,
}

/// One attempt at an instance.
#[derive(Debug, Clone, PartialEq)]
pub struct JobExecution {
    /// The execution's id.
    pub id: ExecutionId,
    /// The instance that this is an attempt at.
    pub instance: InstanceId,
    /// The number of the attempt, from 1.
    pub attempt: u32,
    /// The term in which the execution runs or ran.
    pub term: Term,
    /// The state of the execution.
    pub status: BatchStatus,
    /// The execution's exit code and description.
    pub exit: ExitStatus,
    /// The error, if the execution did not complete.
    pub error: Option<ErrorReport>,
    /// The launch's parameters, without secrets.
    pub parameters: JobParameters,
    /// The digest of the job's definition.
    pub definition: String,
    /// What the launcher needs to make the same launch again.
    pub invocation: ExecutionContext,
    /// The process that runs or ran the execution.
    pub owner: Owner,
    /// How long the owner may go without a heartbeat before it counts as lost.
    pub lease: Duration,
    /// When the execution began.
    pub started_at: DateTime<Utc>,
    /// When the execution ended, if it has.
    pub ended_at: Option<DateTime<Utc>>,
    /// The steps and deciders that the execution ran, in order.
    pub steps: Vec<StepExecution>,
    /// How many records its atomic steps have written and not yet committed, as of its last heartbeat.
    pub pending: u64,
}

impl JobExecution {
    /// How the execution lost its process, if it did not come to an end of its own.
    pub fn interruption(&self) -> Option<Interruption> {
        match (self.exit.code.as_str(), self.status) {
            // A job may end with a code `LOST` of its own, but that ending has no description.
            (Exit::LOST, _) if !self.exit.description.is_empty() => Some(Interruption::Lost),
            (Exit::HANDED_OVER, BatchStatus::Stopped) => Some(Interruption::HandedOver),
            _ => None,
        }
    }
}

/// How an execution lost its process. Other processes of a joined launch then take over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interruption {
    /// The process died, or stood still for longer than its lease.
    Lost,
    /// The process was told to leave a joined launch.
    HandedOver,
}

/// One attempt's work on one visit.
#[derive(Debug, Clone, PartialEq)]
pub struct StepExecution {
    /// The step execution's id.
    pub id: StepExecutionId,
    /// The visit and partition that the step execution works on.
    pub slot: Slot,
    /// The step's name.
    pub name: String,
    /// The kind of step.
    pub kind: NodeKind,
    /// The state of the step execution.
    pub status: BatchStatus,
    /// The step's exit code and description.
    pub exit: ExitStatus,
    /// The error, if the step did not complete.
    pub error: Option<ErrorReport>,
    /// What this attempt committed.
    pub counts: Counts,
    /// When the step execution began.
    pub started_at: DateTime<Utc>,
    /// When the step execution ended, if it has.
    pub ended_at: Option<DateTime<Utc>>,
}

impl StepExecution {
    /// Whether the step was still running when its execution was closed as lost.
    pub fn is_lost(&self) -> bool {
        self.status == BatchStatus::Failed && self.exit.code == Exit::LOST
    }
}
