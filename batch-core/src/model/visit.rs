//! Visits: the state of each step that an instance has reached, across all of its attempts.

use serde::{Deserialize, Serialize};

use super::progress::Progress;
use crate::{
    BatchStatus, Counts, ExecutionContext, ExitStatus, InstanceId, ManifestId, VisitId,
    ledger::StoredManifest,
};

/// The position of a visit on the route, which is the path that an instance takes through its flow.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The flow that the visit is in.
    pub branch: Branch,
    /// The number of earlier visits on that branch.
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

/// One arrival of the flow at a node. A restart resumes the visit, so its state outlives attempts.
#[derive(Debug, Clone, PartialEq)]
pub struct Visit {
    /// The visit's id.
    pub id: VisitId,
    /// The instance that made the visit.
    pub instance: InstanceId,
    /// The node's name.
    pub name: String,
    /// The kind of node.
    pub kind: NodeKind,
    /// The visit's position on the route.
    pub place: Place,
    /// Whether the visit still counts. It is false once a restart has gone back to an earlier step.
    pub on_route: bool,
    /// The status of the visit's last step execution.
    pub status: BatchStatus,
    /// The exit status of the visit's last step execution.
    pub exit: ExitStatus,
    /// Whether the visit failed, and a recovering transition has handled that failure. The manual
    /// calls such a failure *settled*.
    pub failure_handled: bool,
    /// The values that the step published for later steps.
    pub published: ExecutionContext,
    /// The manifest of the visit's current input.
    pub manifest: Option<ManifestId>,
    /// How far each partition has come, in order of partition.
    pub partitions: Vec<Progress>,
}

impl Visit {
    /// The counts that the visit has committed, in all attempts and partitions.
    pub fn totals(&self) -> Counts {
        self.partitions.iter().map(|progress| progress.counts).sum()
    }

    /// Whether the visit's last commit is stored, even if a crash left its step execution open.
    pub fn has_completion(&self) -> bool {
        self.partitions.last().is_some_and(|last| last.completion.is_some())
    }

    /// Finds the visit's current manifest among those of its instance.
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

    /// Sums the counts of those `visits` that are on the route.
    pub fn totals_on_route(visits: &[Self]) -> Counts {
        visits.iter().filter(|visit| visit.on_route).map(Self::totals).sum()
    }
}

/// The kinds of node in a flow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NodeKind {
    /// A step that reads and writes records.
    Chunk,
    /// A step that runs a task.
    Task,
    /// A node that returns an exit code to route on.
    Decider,
    /// A node that runs branches side by side.
    Parallel,
}
