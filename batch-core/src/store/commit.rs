//! The one value that lands with a transaction's data, and the right to make it.

use serde::{Deserialize, Serialize};

use super::{PartitionTerm, Progress, Slot, outcome::Outcome};
use crate::{
    Counts, Error, ExecutionId, HelperId, InstanceId, RepositoryId, Result, StepExecutionId, Term,
    VisitId,
    ledger::{Changes, Fates, KeyBlock, Reject},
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
    /// The process that has it, unless that is the execution's owner.
    pub helper: Option<HelperId>,
    /// The visit of the partition that it holds, if its tenure was taken.
    pub visit: Option<VisitId>,
    /// The partition that it holds, if its tenure was taken.
    pub partition: u32,
    /// Whose turn it is, within the term, to write for a partition.
    pub tenure: PartitionTerm,
}

impl Lease {
    /// The lease of an execution's owner.
    pub fn of_owner(
        repository: RepositoryId,
        instance: InstanceId,
        execution: ExecutionId,
        term: Term,
    ) -> Self {
        let (helper, visit, partition, tenure) = (None, None, 0, PartitionTerm::OPENING);
        Self { repository, instance, execution, term, helper, visit, partition, tenure }
    }

    /// The same lease, for a partition that has just been taken.
    #[must_use]
    pub fn holding(self, taken: &Progress) -> Self {
        let Slot { visit, partition } = taken.slot;
        Self { visit: Some(visit), partition, tenure: taken.tenure, ..self }
    }

    /// The owner's lease, once its offer has been withdrawn.
    #[must_use]
    pub fn closing(self) -> Self {
        Self { tenure: PartitionTerm::CLOSING, ..self }
    }

    /// Of two leases on one slot, the greater fences the lesser.
    pub fn rank(&self) -> (Term, PartitionTerm) {
        (self.term, self.tenure)
    }
}

impl Progress {
    /// Moves on by the transaction that had this outcome, and returns that transaction's counts. It
    /// takes the checkpoint and the completion out of the outcome, and sorts its rejects by line.
    pub fn apply(&mut self, outcome: &mut Outcome) -> Counts {
        let counts = outcome.counts();
        self.seq += 1;
        self.counts += counts;
        self.checkpoint.merge(std::mem::take(&mut outcome.checkpoint));
        self.completion = outcome.completion.take();
        outcome.rejects.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        counts
    }

    /// The commit that comes next, if `outcome` is what its transaction did.
    pub fn advance(&self, lease: Lease, step: StepExecutionId, mut outcome: Outcome) -> Commit {
        let mut progress = self.clone();
        let counts = progress.apply(&mut outcome);
        Commit {
            lease,
            step,
            progress,
            counts,
            most_rejects: None,
            fates: outcome.fates.as_slice().into(),
            rejects: outcome.rejects,
            changes: outcome.changes,
            row_keys: outcome.row_keys,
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
    /// The most rejects that all partitions together may have. Whoever keeps their count refuses
    /// the commit that would exceed this, with [`Error::OverLimit`].
    #[serde(skip)]
    pub most_rejects: Option<u64>,
    /// The fates of its records.
    pub fates: Fates,
    /// Its rejects.
    pub rejects: Vec<Reject>,
    /// The values that it overwrote or deleted.
    pub changes: Changes,
    /// The keys that its records have in their table, if those were computed after the pin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row_keys: Option<KeyBlock>,
}

impl Commit {
    /// Fails if its rejects, with the `before` that its visit has, exceed `most_rejects`.
    pub fn check_limit(&self, before: u64) -> Result<()> {
        let total = before + self.counts.rejected;
        match self.most_rejects {
            Some(most) if total > most && total > before => Err(Error::OverLimit(total)),
            Some(_) | None => Ok(()),
        }
    }

    /// The ordinal of its first record.
    pub fn first(&self) -> u64 {
        self.progress.next() - self.counts.read
    }
}

/// The runner's side of a transaction.
pub trait Turn {
    /// Call once, after the data is written and before it is committed. Waits until every earlier
    /// chunk has committed, applies the reject limit, and returns the commit to land with the data.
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

    /// Call before an effect that no rollback takes back, such as a call to a service. From then on,
    /// a restart refuses a changed input, even if no chunk commits.
    ///
    /// It records an empty commit if the slot has none, so it is not for a target that keeps commits of its own.
    fn bind_input(&mut self) -> Result<()> {
        Ok(())
    }

    /// With more rejects than this, the outcome is sure not to be sealed. A target for which finding
    /// them is slow need not find many more.
    fn spare_rejects(&self) -> u64 {
        u64::MAX
    }

    /// Whether other transactions of the step may be open too. A wait for a lock may then be a cycle
    /// that the database cannot see, so give up early with [`Error::RolledBack`], to be run alone.
    fn is_concurrent(&self) -> bool {
        false
    }
}

/// Where a sealed commit is, once its data is durable.
#[derive(Debug)]
pub enum Landed {
    /// In the repository, by the same transaction as the data.
    InRepository,
    /// Not yet in the repository: the runner records it there before the next turn.
    Elsewhere(Box<Commit>),
    /// Nowhere, because this is a dry run.
    Nowhere,
}
