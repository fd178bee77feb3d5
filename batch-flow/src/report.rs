//! What became of a launch.

use std::collections::HashSet;

use batch_core::{
    BatchStatus, Counts, Error, ErrorKind, ErrorReport, InstanceId, JobExecution, JobInstance,
    JobParameters, NodeKind, Owner, Refusal, Result, StepExecution, Visit, ledger::StoredManifest,
    store::History,
};
use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::{conflict, redact};

/// One attempt at an instance.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The instance that the attempt belongs to.
    pub instance: InstanceId,
    /// The job's name.
    pub job: String,
    /// The instance's revision.
    pub revision: u32,
    /// The attempt's number, from 1.
    pub attempt: u32,
    /// Whether the attempt completed, failed, was stopped, or is still open.
    pub status: BatchStatus,
    /// The job's exit code.
    pub exit_code: String,
    /// The steps and deciders that the attempt ran, in the order in which they began.
    pub steps: Vec<StepReport>,
    /// What the instance has committed, in all of its attempts, without its report steps.
    pub totals: Counts,
    /// How many records a running atomic step has written, and not yet committed.
    #[serde(skip_serializing_if = "is_zero")]
    pub pending: u64,
    /// The notes of pins, sources and targets.
    pub notes: Vec<String>,
    /// The process that ran the attempt.
    pub owner: Owner,
    /// When the attempt began.
    pub started_at: DateTime<Utc>,
    /// When the attempt ended, if it has.
    pub ended_at: Option<DateTime<Utc>>,
    /// Why the attempt did not complete, or why its inputs could not be archived.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorReport>,
}

/// One attempt's work on one step.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StepReport {
    /// The step's name.
    pub name: String,
    /// The kind of step.
    pub kind: NodeKind,
    /// Whether the step completed, failed, was stopped, or is still open.
    pub status: BatchStatus,
    /// The step's exit code.
    pub exit_code: String,
    /// A command's output, or the notes of a chunk step.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// What this attempt committed.
    pub counts: Counts,
    /// When the step began.
    pub started_at: DateTime<Utc>,
    /// When the step ended, if it has.
    pub ended_at: Option<DateTime<Utc>>,
    /// Why the step did not complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorReport>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Report {
    /// Every attempt at an instance, oldest first, as its launch reported it.
    pub fn attempts(history: &dyn History, instance: InstanceId) -> Result<Vec<Self>> {
        let found = history.instance(instance)?;
        let found =
            found.ok_or_else(|| Error::invalid(format!("there is no instance {instance}")))?;
        let manifests = history.manifests(instance)?;
        let totals = Visit::job_totals(&history.visits(instance)?, &manifests);
        let executions = history.executions(instance)?.into_iter();
        Ok(executions.map(|execution| Self::of(&found, execution, totals, &manifests)).collect())
    }

    fn of(
        instance: &JobInstance,
        execution: JobExecution,
        totals: Counts,
        manifests: &[StoredManifest],
    ) -> Self {
        let mut notes = Vec::new();
        for step in &execution.steps {
            let by_then = |stored: &&StoredManifest| {
                stored.visit == step.slot.visit
                    && step.ended_at.is_none_or(|end| stored.pinned_at <= end)
            };
            let pinned = manifests.iter().rfind(by_then).map(|stored| &stored.manifest.notes[..]);
            notes.extend(StepReport::from(step.clone()).notes_after(pinned.unwrap_or_default()));
        }
        let mut report = Self {
            instance: instance.id,
            job: instance.job.clone(),
            revision: instance.revision,
            attempt: execution.attempt,
            status: execution.status,
            exit_code: execution.exit.code,
            steps: execution.steps.into_iter().map(StepReport::from).collect(),
            totals,
            pending: execution.pending,
            notes: Vec::new(),
            owner: execution.owner,
            started_at: execution.started_at,
            ended_at: execution.ended_at,
            error: execution.error,
        };
        report.add_notes(notes);
        report
    }

    pub(crate) fn add_notes(&mut self, notes: Vec<String>) {
        let mut seen: HashSet<_> = self.notes.iter().cloned().collect();
        self.notes.extend(notes.into_iter().filter(|note| seen.insert(note.clone())));
    }
}

impl StepReport {
    /// The notes of the step's pin, and then the step's own.
    pub(crate) fn notes_after(&self, pinned: &[String]) -> Vec<String> {
        let described = self.description.lines().filter(|_| self.kind == NodeKind::Chunk);
        pinned.iter().cloned().chain(described.map(String::from)).collect()
    }
}

impl From<StepExecution> for StepReport {
    fn from(step: StepExecution) -> Self {
        Self {
            name: step.name,
            kind: step.kind,
            status: step.status,
            exit_code: step.exit.code,
            description: step.exit.description,
            counts: step.counts,
            started_at: step.started_at,
            ended_at: step.ended_at,
            error: step.error,
        }
    }
}

/// A launch that did not complete. It serializes as its report, or as `instance` and `error`.
#[derive(Debug, Clone, PartialEq, Serialize, thiserror::Error)]
#[serde(untagged)]
#[error("{}", self.error().message)]
pub enum LaunchError {
    /// No execution was created.
    NotStarted {
        /// The latest instance with these parameters, if there is one.
        instance: Option<InstanceId>,
        /// The grounds, if the launch was refused.
        #[serde(skip)]
        refusal: Option<Refusal>,
        /// Why no execution was created.
        error: ErrorReport,
    },
    /// The attempt failed or was stopped, or its inputs could not be archived after it completed.
    Ended(Box<Report>),
}

impl LaunchError {
    /// The error of a launch that last looked at the instance `seen`.
    pub(crate) fn not_started(
        seen: Option<&JobInstance>,
        parameters: &JobParameters,
        error: &Error,
    ) -> Self {
        Self::NotStarted {
            instance: conflict::instance_of(error, seen).map(|instance| instance.id),
            refusal: if let Error::Refused(refusal, _) = error { Some(*refusal) } else { None },
            error: redact::error(parameters, error),
        }
    }

    /// What went wrong, and what to do next.
    pub fn error(&self) -> &ErrorReport {
        static UNSAID: ErrorReport =
            ErrorReport { kind: ErrorKind::Failed, message: String::new(), hint: None };
        match self {
            Self::NotStarted { error, .. } => error,
            Self::Ended(report) => report.error.as_ref().unwrap_or(&UNSAID),
        }
    }

    /// The kind of error, for scripts to branch on.
    pub fn kind(&self) -> ErrorKind {
        self.error().kind
    }

    /// The instance that the error is about.
    pub fn instance(&self) -> Option<InstanceId> {
        match self {
            Self::NotStarted { instance, .. } => *instance,
            Self::Ended(report) => Some(report.instance),
        }
    }

    /// The attempt, if there was one.
    pub fn report(&self) -> Option<&Report> {
        if let Self::Ended(report) = self { Some(report) } else { None }
    }
}
