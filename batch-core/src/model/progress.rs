//! How far one partition of a visit has come.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Counts, ExecutionContext, ExitStatus, VisitId};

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
