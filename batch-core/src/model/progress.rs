//! How far one partition of a visit has come.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Counts, ExecutionContext, ExitStatus, VisitId};

/// A partition's own term. It grows each time that the partition changes hands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PartitionTerm(pub i32);

impl PartitionTerm {
    /// The owner's, before any partition is on offer, and for all of a step without partitions.
    pub const OPENING: Self = Self(0);
    /// The owner's, once the offer has been withdrawn.
    pub const CLOSING: Self = Self(i32::MAX);

    /// Whether it began with [`PartitionQueue::take`](crate::store::PartitionQueue::take).
    pub fn is_taken(self) -> bool {
        self != Self::OPENING && self != Self::CLOSING
    }
}

/// What a checkpoint belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Slot {
    /// The visit.
    pub visit: VisitId,
    /// Its partition, from 0.
    pub partition: u32,
}

/// What a step leaves behind in its last commit.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Completion {
    /// Its own exit status, if it has a say.
    pub exit: Option<ExitStatus>,
    /// Values for later steps.
    pub published: ExecutionContext,
}

/// How far a slot has come.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The slot.
    pub slot: Slot,
    /// The ordinals of its records; none if the visit is not split.
    pub range: Option<Range<u64>>,
    /// Its last tenure.
    pub tenure: PartitionTerm,
    /// How many commits it has made.
    pub seq: u64,
    /// The sum of their counts.
    pub counts: Counts,
    /// What reader, target or task need to go on.
    pub checkpoint: ExecutionContext,
    /// Set once the step has nothing left to do. Only a visit's last partition gets one.
    pub completion: Option<Completion>,
}

impl Progress {
    /// A slot that has committed nothing.
    pub fn start(slot: Slot) -> Self {
        Self {
            slot,
            range: None,
            tenure: PartitionTerm::OPENING,
            seq: 0,
            counts: Counts::default(),
            checkpoint: ExecutionContext::default(),
            completion: None,
        }
    }

    /// The ordinal of its next record.
    pub fn next(&self) -> u64 {
        self.range.as_ref().map_or(0, |range| range.start) + self.counts.read
    }

    /// How many records it has yet to commit, if it has a range.
    pub fn left(&self) -> Option<u64> {
        self.range.as_ref().map(|range| range.end.saturating_sub(self.next()))
    }
}
