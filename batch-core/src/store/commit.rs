//! A transaction's outcome, the commit that stores it with the data, and the lease that permits that.

use serde::{Deserialize, Serialize};

use super::{Completion, PartitionTerm, Progress, Slot};
use crate::{
    Counts, Error, ExecutionContext, ExecutionId, HelperId, InstanceId, RepositoryId, Result,
    StepExecutionId, Term, VisitId,
    ledger::{Changes, Fate, Fates, KeyBlock, Reject},
};

/// The right to write for an instance, for as long as `term` is its current one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    /// The repository that granted the lease.
    pub repository: RepositoryId,
    /// The instance that may be written for.
    pub instance: InstanceId,
    /// The execution that holds the lease, or the last one while a launch recovers its commits.
    pub execution: ExecutionId,
    /// The instance's term when the lease was granted.
    pub term: Term,
    /// The helper that holds the lease, or `None` if the execution's owner does.
    pub helper: Option<HelperId>,
    /// The visit of the held partition, if one was taken from the queue.
    pub visit: Option<VisitId>,
    /// The number of the held partition, if one was taken from the queue.
    pub partition: u32,
    /// The term of the held partition. Only a partition's latest term can commit.
    #[serde(rename = "tenure")]
    pub partition_term: PartitionTerm,
}

impl Lease {
    /// The lease of an execution's owner.
    pub fn of_owner(
        repository: RepositoryId,
        instance: InstanceId,
        execution: ExecutionId,
        term: Term,
    ) -> Self {
        let (helper, visit, partition, partition_term) = (None, None, 0, PartitionTerm::OPENING);
        Self { repository, instance, execution, term, helper, visit, partition, partition_term }
    }

    /// Returns this lease for a partition that has just been taken from the queue.
    #[must_use]
    pub fn holding(self, taken: &Progress) -> Self {
        let Slot { visit, partition } = taken.slot;
        Self { visit: Some(visit), partition, partition_term: taken.partition_term, ..self }
    }

    /// Returns the owner's lease for the work that follows the withdrawal of its offer.
    #[must_use]
    pub fn closing(self) -> Self {
        Self { partition_term: PartitionTerm::CLOSING, ..self }
    }

    /// Orders the leases on one slot. A lease of higher rank fences those of lower rank.
    pub fn rank(&self) -> (Term, PartitionTerm) {
        (self.term, self.partition_term)
    }
}

impl Progress {
    /// Advances the progress by one transaction, and returns that transaction's counts. This takes
    /// the checkpoint and the completion out of `outcome`, and sorts its rejects by line.
    pub fn apply(&mut self, outcome: &mut Outcome) -> Counts {
        let counts = outcome.counts();
        self.seq += 1;
        self.counts += counts;
        self.checkpoint.merge(std::mem::take(&mut outcome.checkpoint));
        self.completion = outcome.completion.take();
        outcome.rejects.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        counts
    }

    /// Makes the slot's next commit from the outcome of its transaction.
    pub fn advance(&self, lease: Lease, step: StepExecutionId, mut outcome: Outcome) -> Commit {
        let mut progress = self.clone();
        let counts = progress.apply(&mut outcome);
        Commit {
            lease,
            step,
            progress,
            counts,
            max_rejects: None,
            fates: outcome.fates.as_slice().into(),
            rejects: outcome.rejects,
            changes: outcome.changes,
            row_keys: outcome.row_keys,
        }
    }
}

/// The checkpoint, counts and ledger entries of one transaction. A commit is stored with the
/// transaction's data, and only if `lease` is still valid and the slot has the previous commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    /// The lease under which the commit is made.
    pub lease: Lease,
    /// The step execution whose counts the commit adds to.
    pub step: StepExecutionId,
    /// The slot's progress after the commit.
    pub progress: Progress,
    /// This commit's own counts.
    pub counts: Counts,
    /// The reject limit of all partitions together. The database that keeps their count refuses a
    /// commit that would exceed it, with [`Error::OverLimit`].
    #[serde(skip)]
    pub max_rejects: Option<u64>,
    /// The fates of the commit's records.
    pub fates: Fates,
    /// The records that the transaction rejected.
    pub rejects: Vec<Reject>,
    /// The values that the transaction overwrote or deleted.
    pub changes: Changes,
    /// The keys that the records have in their table, if those were computed after the pin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row_keys: Option<KeyBlock>,
}

impl Commit {
    /// Fails if this commit takes the visit over its reject limit. The visit has `before` rejects.
    pub fn check_limit(&self, before: u64) -> Result<()> {
        let total = before + self.counts.rejected;
        match self.max_rejects {
            Some(most) if total > most && total > before => Err(Error::OverLimit(total)),
            Some(_) | None => Ok(()),
        }
    }

    /// The ordinal of the commit's first record.
    pub fn first(&self) -> u64 {
        self.progress.next() - self.counts.read
    }
}

/// A transaction's place in the order of commits. The runner gives one to each write.
pub trait Turn {
    /// Waits until every earlier chunk has committed, applies the reject limit, and returns the
    /// commit to store with the data. Call it once, after writing the data and before committing.
    ///
    /// On an error, roll back and pass the error on.
    fn seal(&mut self, outcome: Outcome) -> Result<Commit>;

    /// Seals an outcome that no transaction of the target carries, and leaves it to the runner to
    /// record. Call it once the data is durable.
    ///
    /// A dry run has no lease and so cannot make a [`Commit`]: there, call this and never `seal`.
    fn record(&mut self, outcome: Outcome) -> Result<Landed> {
        Ok(Landed::Elsewhere(Box::new(self.seal(outcome)?)))
    }

    /// Makes restarts refuse a changed input, even if no chunk commits. Call it before an effect
    /// that no rollback can undo, such as a call to a service.
    ///
    /// It records an empty commit if the slot has none, so a target that keeps commits of its own
    /// must not call it.
    fn bind_input(&mut self) -> Result<()> {
        Ok(())
    }

    /// How many more rejects the limit allows. A target that is slow to find bad records can give
    /// up soon after this number, since its outcome will not be sealed.
    fn spare_rejects(&self) -> u64 {
        u64::MAX
    }

    /// Whether other transactions of the step may be open too. A wait for a lock may then be a
    /// deadlock that the database cannot see. Give up early with [`Error::RolledBack`], and the
    /// runner retries the chunk alone.
    fn is_concurrent(&self) -> bool {
        false
    }
}

/// Where a sealed commit is, once its data is written.
#[derive(Debug)]
pub enum Landed {
    /// The commit is in the repository, stored by the same transaction as the data.
    InRepository,
    /// The commit is not yet in the repository. The runner records it before the next turn.
    Elsewhere(Box<Commit>),
    /// The commit waits in an [atomic](crate::Target::is_atomic) step's open transaction.
    Pending,
    /// There is no commit, because this is a dry run.
    Nowhere,
}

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

/// How many bytes the work on a chunk may take for rows that it reads back, computes or records as changed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct MemoryLimit(Option<usize>);

impl MemoryLimit {
    /// No limit, for a chunk that cannot be made smaller.
    pub const NONE: Self = Self(None);

    /// The limit for a chunk of this many records.
    pub fn for_records(records: usize) -> Self {
        Self((records > 1).then_some(12 << 20))
    }

    /// Fails with [`Error::ChunkTooLarge`] if the chunk's first `records` have taken too many `bytes`.
    #[inline]
    pub fn check(self, bytes: usize, records: usize) -> Result<()> {
        match self.0 {
            Some(most) if bytes > most => Err(Error::ChunkTooLarge(records)),
            _ => Ok(()),
        }
    }
}

/// What one transaction did. A [`Turn`] turns it into a commit.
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
    /// How much memory a processor or target may add for the chunk. The runner sets it.
    pub memory_limit: MemoryLimit,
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
        let read = self.fates.len() as u64;
        let mut counts = Counts { read, deleted: self.deleted, ..Counts::default() };
        for run in self.fates.chunk_by(|a, b| a == b) {
            *match run[0] {
                Fate::Inserted => &mut counts.inserted,
                Fate::Updated => &mut counts.updated,
                Fate::Unchanged => &mut counts.unchanged,
                Fate::Kept => &mut counts.kept,
                Fate::Filtered => &mut counts.filtered,
                Fate::Rejected => &mut counts.rejected,
            } += run.len() as u64;
        }
        counts
    }
}
