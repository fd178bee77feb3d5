//! What the history remembers: instances, their attempts, and the steps that those visited.

use std::{fmt, time::Duration};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    BatchStatus, Counts, ErrorReport, ExecutionContext, ExecutionId, Exit, ExitStatus, InstanceId,
    JobParameters, ManifestId, StepExecutionId, Term, Value, VisitId,
    ledger::StoredManifest,
    store::{Progress, Slot},
};

/// The SHA-256 of a job's name and identifying parameters, in hex. Revisions share it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct InstanceKey(pub String);

impl InstanceKey {
    /// The key of this job with these parameters.
    pub fn of(job: &str, parameters: &JobParameters) -> Self {
        let mut digest = Sha256::new();
        // Lengths go first, so that no two lists of texts run together into the same bytes.
        let mut add = |text: &str| {
            digest.update((text.len() as u64).to_be_bytes());
            digest.update(text);
        };
        add(job);
        for parameter in parameters.identifying().iter() {
            add(&parameter.name);
            add(match parameter.value {
                Value::Text(_) => "text",
                Value::Integer(_) => "integer",
                Value::Decimal(_) => "decimal",
                Value::Boolean(_) => "boolean",
                Value::Date(_) => "date",
                Value::Timestamp(_) => "timestamp",
            });
            add(&parameter.value.to_string());
        }
        Self(hex::encode(digest.finalize()))
    }
}

impl fmt::Display for InstanceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A job with its identifying parameters, in one revision. It completes at most once.
#[derive(Debug, Clone, PartialEq)]
pub struct JobInstance {
    /// Its number.
    pub id: InstanceId,
    /// The job's name.
    pub job: String,
    /// What its revisions share.
    pub key: InstanceKey,
    /// 1, unless it corrects or repeats an earlier one.
    pub revision: u32,
    /// The identifying parameters.
    pub parameters: JobParameters,
    /// The earlier instance that it stems from.
    pub link: Option<Link>,
    /// That of its last execution, or `Abandoned`.
    pub status: BatchStatus,
    /// How many executions it has had.
    pub attempts: u32,
    /// The only term that can commit. While no execution is open, the next one's.
    pub term: Term,
    /// When it was first launched.
    pub created_at: DateTime<Utc>,
    /// Why it was abandoned.
    pub abandoned_because: Option<String>,
    /// When its keys, rejects and changed values were dropped.
    pub purged_at: Option<DateTime<Utc>>,
}

impl JobInstance {
    /// Whether it has no open execution, and can be restarted or abandoned.
    pub fn is_unfinished(&self) -> bool {
        matches!(self.status, BatchStatus::Failed | BatchStatus::Stopped)
    }

    /// Whether it corrects an earlier one for this reason.
    pub fn is_correction_for(&self, reason: &str) -> bool {
        self.link
            .as_ref()
            .is_some_and(|link| link.kind == LinkKind::Corrects && link.reason == reason)
    }
}

/// How an instance stems from an earlier one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// The relation.
    pub kind: LinkKind,
    /// The earlier instance.
    pub to: InstanceId,
    /// The operator's words, or the rule that applied.
    pub reason: String,
}

/// The relation between two instances.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LinkKind {
    /// The earlier input was wrong, and this one replaces it.
    Corrects,
    /// The same again, on request.
    Repeats,
    /// A new input under the old name.
    Follows,
    /// The earlier one's rejects.
    Replays,
}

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

/// What a node of a flow is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NodeKind {
    /// Reads and writes records.
    Chunk,
    /// Does one piece of work.
    Task,
    /// Answers with a code.
    Decider,
    /// Runs branches side by side.
    Parallel,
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

/// Where on a route a visit stands.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The flow that the visit is in.
    pub branch: Branch,
    /// How many visits come before it on that branch.
    pub position: u32,
}

/// Names the job's own flow, which is the default, or one of the flows within a visit.
///
/// It is stored as empty text, or as `VISIT/FIRST_STEP`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Branch(String);

impl Branch {
    /// The flow within `visit` that starts at the step `first_step`.
    pub fn within(visit: VisitId, first_step: &str) -> Self {
        Self(format!("{visit}/{first_step}"))
    }

    /// The visit that this flow is within. The job's own flow has none.
    pub fn parent(&self) -> Option<VisitId> {
        self.0.split_once('/')?.0.parse().ok().map(VisitId)
    }

    /// The text that a repository stores, and reads back with `From`.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl<T: Into<String>> From<T> for Branch {
    fn from(stored: T) -> Self {
        Self(stored.into())
    }
}

/// One arrival of the flow at a node. Its state outlives attempts.
#[derive(Debug, Clone, PartialEq)]
pub struct Visit {
    /// Its number.
    pub id: VisitId,
    /// Its instance.
    pub instance: InstanceId,
    /// The node's name.
    pub name: String,
    /// What the node is.
    pub kind: NodeKind,
    /// Where it stands.
    pub place: Place,
    /// False once a restart has gone back to before it.
    pub on_route: bool,
    /// That of its last step execution.
    pub status: BatchStatus,
    /// That of its last step execution.
    pub exit: ExitStatus,
    /// Whether a transition that recovers has dealt with its failure.
    pub settled: bool,
    /// The values that it gave to later steps.
    pub published: ExecutionContext,
    /// Its current manifest.
    pub manifest: Option<ManifestId>,
    /// How far each partition has come, in order of partition.
    pub partitions: Vec<Progress>,
}

impl Visit {
    /// What it has committed, in all attempts and partitions.
    pub fn totals(&self) -> Counts {
        self.partitions.iter().map(|progress| progress.counts).sum()
    }

    /// Whether its work is done, whatever became of its step execution.
    pub fn has_completion(&self) -> bool {
        self.partitions.last().is_some_and(|last| last.completion.is_some())
    }

    /// Its current manifest, among those of its instance.
    pub fn manifest_in<'m>(&self, manifests: &'m [StoredManifest]) -> Option<&'m StoredManifest> {
        manifests.iter().find(|stored| Some(stored.id) == self.manifest)
    }

    /// The totals of an instance with these visits and manifests, [without its report
    /// steps](Counts::of_job).
    pub fn job_totals(visits: &[Self], manifests: &[StoredManifest]) -> Counts {
        Counts::of_job(visits.iter().filter(|visit| visit.on_route).map(|visit| {
            let input = visit.manifest_in(manifests).map(|stored| &stored.manifest);
            let destination = input.and_then(|input| input.destination.as_ref());
            (visit.totals(), input.map_or("", |input| &input.source), destination)
        }))
    }

    /// The sum of all that these visits have committed, if they are on the route.
    pub fn totals_on_route(visits: &[Self]) -> Counts {
        visits.iter().filter(|visit| visit.on_route).map(Self::totals).sum()
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Parameter, Role};

    fn key(parameters: Vec<Parameter>) -> InstanceKey {
        InstanceKey::of("job", &parameters.into())
    }

    #[test]
    fn order_and_settings_do_not_matter() {
        let (a, b) = (Parameter::identifying("a", 1), Parameter::identifying("b", "x"));
        let setting = Parameter { role: Role::Setting, ..Parameter::identifying("c", true) };
        assert_eq!(key(vec![a.clone(), b.clone()]), key(vec![b, setting, a]));
    }

    #[test]
    fn types_and_boundaries_matter() {
        let one = |name, value: Value| key(vec![Parameter::identifying(name, value)]);
        assert_ne!(one("a", 1.into()), one("a", "1".into()));
        assert_ne!(one("a", "textb".into()), one("atext", "b".into()));
    }
}
