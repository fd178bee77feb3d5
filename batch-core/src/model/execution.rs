//! Executions: each attempt at an instance, and the steps that it ran.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::progress::Slot;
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
    /// Its number in the repository.
    pub id: ExecutionId,
    /// Its instance.
    pub instance: InstanceId,
    /// Its number in the instance, from 1.
    pub attempt: u32,
    /// The term that it holds or held.
    pub term: Term,
    /// What happened.
    pub status: BatchStatus,
    /// How it ended.
    pub exit: ExitStatus,
    /// Why it did not complete.
    pub error: Option<ErrorReport>,
    /// Its parameters, without secrets.
    pub parameters: JobParameters,
    /// The digest of the job's definition.
    pub definition: String,
    /// What its launcher needs to make the same launch again.
    pub invocation: ExecutionContext,
    /// Who ran it.
    pub owner: Owner,
    /// How long it may go without a sign of life.
    pub lease: Duration,
    /// When it began.
    pub started_at: DateTime<Utc>,
    /// When it ended.
    pub ended_at: Option<DateTime<Utc>>,
    /// The steps and deciders that it ran, in order.
    pub steps: Vec<StepExecution>,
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
    /// Its number.
    pub id: StepExecutionId,
    /// The visit and partition.
    pub slot: Slot,
    /// The step's name.
    pub name: String,
    /// What the step is.
    pub kind: NodeKind,
    /// What happened.
    pub status: BatchStatus,
    /// How it ended.
    pub exit: ExitStatus,
    /// Why it did not complete.
    pub error: Option<ErrorReport>,
    /// What this attempt committed.
    pub counts: Counts,
    /// When it began.
    pub started_at: DateTime<Utc>,
    /// When it ended.
    pub ended_at: Option<DateTime<Utc>>,
}

impl StepExecution {
    /// Whether the step was still running when its execution was closed as lost.
    pub fn is_lost(&self) -> bool {
        self.status == BatchStatus::Failed && self.exit.code == Exit::LOST
    }
}
