//! The one value that lands with a transaction's data, and the right to make it.

use serde::{Deserialize, Serialize};

use crate::{
    Changes, Counts, ExecutionContext, ExecutionId, ExitStatus, Fates, InstanceId, Outcome, Reject,
    RepositoryId, Result, StepExecutionId, Term, VisitId,
};

/// The right to write for an instance, for as long as `term` is its current one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    /// The repository that granted it.
    pub repository: RepositoryId,
    /// The instance.
    pub instance: InstanceId,
    /// The execution that holds it, or the last one, when a launch settles what that left behind.
    pub execution: ExecutionId,
    /// The term.
    pub term: Term,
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
    /// How many commits it has made.
    pub seq: u64,
    /// The sum of their counts. `read` is the ordinal of the next record.
    pub counts: Counts,
    /// What reader, target or task need to go on.
    pub checkpoint: ExecutionContext,
    /// Set once there is nothing left to do.
    pub completion: Option<Completion>,
}

impl Progress {
    /// A slot that has committed nothing.
    pub fn start(slot: Slot) -> Self {
        Self {
            slot,
            seq: 0,
            counts: Counts::default(),
            checkpoint: ExecutionContext::default(),
            completion: None,
        }
    }

    /// The commit that comes next, if `outcome` is what its transaction did.
    pub fn advance(&self, lease: Lease, step: StepExecutionId, mut outcome: Outcome) -> Commit {
        let counts = outcome.counts();
        let mut progress = self.clone();
        progress.seq += 1;
        progress.counts += counts;
        progress.checkpoint.merge(outcome.checkpoint);
        progress.completion = outcome.completion;
        outcome.rejects.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        Commit {
            lease,
            step,
            progress,
            counts,
            fates: outcome.fates.as_slice().into(),
            rejects: outcome.rejects,
            changes: outcome.changes,
        }
    }
}

/// Checkpoint, counts and ledger entries of one transaction. It lands with that transaction's data,
/// and only if the slot is still in `lease`'s term and one commit short of `progress`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    /// Who commits.
    pub lease: Lease,
    /// The step execution that is credited.
    pub step: StepExecutionId,
    /// The slot's state afterwards.
    pub progress: Progress,
    /// This commit's own counts.
    pub counts: Counts,
    /// The fates of its records.
    pub fates: Fates,
    /// Its rejects.
    pub rejects: Vec<Reject>,
    /// The values that it overwrote or deleted.
    pub changes: Changes,
}

impl Commit {
    /// The ordinal of its first record.
    pub fn first(&self) -> u64 {
        self.progress.counts.read - self.counts.read
    }
}

/// The runner's side of a transaction.
pub trait Turn {
    /// Call once, after the data is written and before it is committed. Waits until every earlier
    /// chunk has committed, applies the reject limit, and returns the commit to land with the data.
    ///
    /// On an error, roll back and pass the error on.
    fn seal(&mut self, outcome: Outcome) -> Result<Commit>;

    /// With more rejects than this, the outcome is sure not to be sealed. A target for which finding
    /// them is slow need not find many more.
    fn spare_rejects(&self) -> u64 {
        u64::MAX
    }
}

/// Where a sealed commit is, once its data is durable.
#[derive(Debug)]
pub enum Landed {
    /// In the repository, by the same transaction as the data.
    InRepository,
    /// Not yet in the repository: the runner records it there before the next turn.
    Elsewhere(Box<Commit>),
}
