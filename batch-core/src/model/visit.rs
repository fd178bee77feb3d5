//! Visits: the state of each step that an instance has reached, across all of its attempts.

use std::ops::Range;

use serde::{Deserialize, Serialize};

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
    /// Whether the visit has committed anything.
    pub fn has_commits(&self) -> bool {
        self.partitions.iter().any(|progress| progress.seq > 0)
    }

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

/// Numbers the holders of a partition within one term. It grows whenever the partition changes
/// hands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PartitionTerm(pub i32);

impl PartitionTerm {
    /// The owner's term before partitions are offered, and throughout a step without partitions.
    pub const OPENING: Self = Self(0);
    /// The owner's term after the offer of partitions has been withdrawn.
    pub const CLOSING: Self = Self(i32::MAX);

    /// Whether the term began with [`PartitionQueue::take`](crate::store::PartitionQueue::take).
    pub fn is_taken(self) -> bool {
        self != Self::OPENING && self != Self::CLOSING
    }
}

/// One partition of one visit. Each slot has its own checkpoint and sequence of commits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Slot {
    /// The visit.
    pub visit: VisitId,
    /// The partition's number, from 0. A step without partitions has only partition 0.
    pub partition: u32,
}

/// The result that a step stores with its last commit.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Completion {
    /// The step's exit status, if it chooses one.
    pub exit: Option<ExitStatus>,
    /// Values for later steps.
    pub published: ExecutionContext,
}

/// How far a slot has come.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The visit and partition.
    pub slot: Slot,
    /// The ordinals of the partition's records, or `None` if the visit is not split.
    pub range: Option<Range<u64>>,
    /// The partition's latest term.
    #[serde(rename = "tenure")]
    pub partition_term: PartitionTerm,
    /// The number of commits so far.
    pub seq: u64,
    /// The total counts of those commits.
    pub counts: Counts,
    /// What the reader, target or task needs in order to resume.
    pub checkpoint: ExecutionContext,
    /// Set once the step has nothing left to do. Only a visit's last partition gets one.
    pub completion: Option<Completion>,
}

impl Progress {
    /// The progress of a slot that has committed nothing.
    pub fn start(slot: Slot) -> Self {
        Self {
            slot,
            range: None,
            partition_term: PartitionTerm::OPENING,
            seq: 0,
            counts: Counts::default(),
            checkpoint: ExecutionContext::default(),
            completion: None,
        }
    }

    /// The ordinal of the first record that is not yet committed.
    pub fn next(&self) -> u64 {
        self.range.as_ref().map_or(0, |range| range.start) + self.counts.read
    }

    /// The number of records still to commit, if the slot has a range.
    pub fn left(&self) -> Option<u64> {
        self.range.as_ref().map(|range| range.end.saturating_sub(self.next()))
    }
}
