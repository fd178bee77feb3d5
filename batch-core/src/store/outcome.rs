//! What became of the records of one transaction.

use crate::{
    Counts, ExecutionContext,
    ledger::{Changes, Fate, KeyBlock, Reject},
    store::Completion,
};

/// Remembers key, line and raw text of a chunk's records, whatever processors make of them.
pub trait Origin: Send + Sync {
    /// The record's key as it was pinned; empty if the input has no key, or one of its own.
    ///
    /// A target that encodes a different key from the processed record must fail the step.
    fn key(&self, index: u32) -> &[u8];

    /// The record as a reject.
    fn reject(&self, index: u32, reason: String) -> Reject;
}

/// What one transaction did. A [`Turn`](crate::store::Turn) makes a commit of it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outcome {
    /// The ordinal of the chunk's first record.
    pub first: u64,
    /// One for each record. A record counts as inserted until someone says otherwise.
    pub fates: Vec<Fate>,
    /// One for each rejected record.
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
    /// The outcome of `records` records from ordinal `first` on, before anything has happened.
    pub fn new(first: u64, records: usize) -> Self {
        Self { first, fates: vec![Fate::Inserted; records], ..Self::default() }
    }

    /// A last transaction that holds no records.
    pub fn finished() -> Self {
        Self { completion: Some(Completion::default()), ..Self::default() }
    }

    /// Sets the fate of the record at `index`.
    pub fn mark(&mut self, index: u32, fate: Fate) {
        self.fates[index as usize] = fate;
    }

    /// Sets the record at `index` aside.
    pub fn reject(&mut self, origin: &dyn Origin, index: u32, reason: impl Into<String>) {
        self.mark(index, Fate::Rejected);
        self.rejects.push(origin.reject(index, reason.into()));
    }

    /// Its records by fate.
    pub fn counts(&self) -> Counts {
        let mut counts = Counts { deleted: self.deleted, ..Counts::default() };
        for run in self.fates.chunk_by(|a, b| a == b) {
            counts.add(run[0], run.len() as u64);
        }
        counts
    }
}
