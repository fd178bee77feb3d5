//! What became of the records of one transaction.

use crate::{
    Counts, ExecutionContext,
    ledger::{Changes, Fate, KeyBlock, Reject},
    store::Completion,
};

/// Remembers the key, line and raw text that a chunk's records had before any processor ran.
pub trait Origin: Send + Sync {
    /// The record's key as it was pinned. It is empty if the input has no key, or has one that is
    /// not the target's.
    ///
    /// A target that encodes a different key from the processed record must fail the step.
    fn key(&self, index: u32) -> &[u8];

    /// Makes a reject of the record at `index`.
    fn reject(&self, index: u32, reason: String) -> Reject;
}

/// What one transaction did. A [`Turn`](crate::store::Turn) turns it into a commit.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outcome {
    /// The ordinal of the chunk's first record.
    pub first: u64,
    /// The fate of each record. A record counts as inserted until it is marked otherwise.
    pub fates: Vec<Fate>,
    /// The line, text and reason of each rejected record.
    pub rejects: Vec<Reject>,
    /// The values that were overwritten or deleted.
    pub changes: Changes,
    /// The keys that the records have in their table, if those were computed after the pin.
    pub row_keys: Option<KeyBlock>,
    /// How many rows were deleted.
    pub deleted: u64,
    /// Values to merge into the checkpoint.
    pub checkpoint: ExecutionContext,
    /// Set when this is the step's last transaction.
    pub completion: Option<Completion>,
}

impl Outcome {
    /// A fresh outcome for `records` records, the first of which has the ordinal `first`.
    pub fn new(first: u64, records: usize) -> Self {
        Self { first, fates: vec![Fate::Inserted; records], ..Self::default() }
    }

    /// The outcome of a step's last transaction, if that holds no records.
    pub fn finished() -> Self {
        Self { completion: Some(Completion::default()), ..Self::default() }
    }

    /// Sets the fate of the record at `index`.
    pub fn mark(&mut self, index: u32, fate: Fate) {
        self.fates[index as usize] = fate;
    }

    /// Rejects the record at `index`.
    pub fn reject(&mut self, origin: &dyn Origin, index: u32, reason: impl Into<String>) {
        self.mark(index, Fate::Rejected);
        self.rejects.push(origin.reject(index, reason.into()));
    }

    /// Counts the records by fate.
    pub fn counts(&self) -> Counts {
        let mut counts = Counts { deleted: self.deleted, ..Counts::default() };
        for run in self.fates.chunk_by(|a, b| a == b) {
            counts.add(run[0], run.len() as u64);
        }
        counts
    }
}
