//! Visits: the state of each step that an instance has reached, across all of its attempts.

use serde::{Deserialize, Serialize};

use super::progress::Progress;
use crate::{
    BatchStatus, Counts, ExecutionContext, ExitStatus, InstanceId, ManifestId, VisitId,
    ledger::StoredManifest,
};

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
