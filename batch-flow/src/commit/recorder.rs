//! Keeping a visit's commits in the repository, and telling listeners of them.

use std::{slice, sync::Mutex};

use batch_core::{
    Counts, Error, Result, StepExecutionId, VisitId,
    ledger::Reject,
    store::{Commit, Lease, Progress, Slot, Stream},
};

use super::{catch_up_slot, possibly_ahead};
use crate::{Event, lock, redact, scope::StepScope};

/// Records the work of one step execution under one lease.
#[derive(Clone, Copy)]
pub(crate) struct Recorder<'a> {
    pub(crate) scope: &'a StepScope<'a>,
    pub(crate) lease: Lease,
    pub(crate) step_execution: StepExecutionId,
    pub(crate) counts: &'a VisitCounts,
}

impl Recorder<'_> {
    /// Fences the slot's target, and returns its progress with any commit that was found there.
    pub(crate) fn catch_up(&self, known: Progress) -> Result<Progress> {
        let was_behind = catch_up_slot(self.scope, &self.lease, &known)?;
        if was_behind { self.settled_progress(known.slot) } else { Ok(known) }
    }

    /// Like [`Self::catch_up`], for all partitions of a visit.
    pub(crate) fn catch_up_partitions(&self, visit: VisitId) -> Result<Vec<Progress>> {
        let (partitions, mut was_behind) = (self.partitions(visit)?, false);
        for known in possibly_ahead(&partitions) {
            was_behind |= catch_up_slot(self.scope, &self.lease, known)?;
        }
        if was_behind { self.partitions(visit) } else { Ok(partitions) }
    }

    /// The visit's partitions as the repository has them now.
    pub(crate) fn partitions(&self, id: VisitId) -> Result<Vec<Progress>> {
        let visits = self.scope.launch.store.call(|history| history.visits(self.lease.instance))?;
        let visit = visits.into_iter().find(|visit| visit.id == id);
        Ok(visit.ok_or_else(|| Error::failed("the history lacks its visit"))?.partitions)
    }

    /// Stores the rejects that took the step over its limit.
    pub(crate) fn save_blocking<'s>(&self, rejects: impl Fn() -> Stream<'s, Reject>) -> Result<()> {
        let launch = self.scope.launch;
        launch.store.write(|repository| {
            let hidden = rejects().map(|reject| Ok(redact::reject(&launch.parameters, reject?)));
            repository.save_blocking(&self.lease, self.step_execution, Box::new(hidden))
        })
    }

    /// Records a commit whose data is elsewhere.
    pub(super) fn record(&self, commit: &Commit) -> Result<()> {
        self.scope.launch.store.write(|repository| repository.record(commit))
    }

    /// The slot's progress once the commit that follows `known` has landed or failed.
    pub(super) fn settle(&self, known: &Progress) -> Result<Progress> {
        catch_up_slot(self.scope, &self.lease, known)?;
        self.settled_progress(known.slot)
    }

    fn settled_progress(&self, slot: Slot) -> Result<Progress> {
        self.scope.launch.store.call(|repository| repository.confirm_progress(&self.lease, slot))
    }

    /// Tells listeners of a commit that has landed, and has brought its slot to `progress`.
    pub(super) fn notify(&self, progress: &Progress, counts: Counts, rejects: &[Reject]) {
        let (launch, step) = (self.scope.launch, self.scope.step.name());
        // The commit stands whatever the hook says. A simulated crash stops the run before its next chunk.
        let _ = launch.store.commit_point();
        rejects.iter().for_each(|reject| launch.listeners.notify(&Event::Reject { step, reject }));
        self.counts
            .update(slice::from_ref(progress), |_, totals| self.scope.notify_chunk(counts, totals));
    }
}

/// The last partition's progress, with the commits and counts of all.
pub(crate) fn overall(partitions: &[Progress]) -> Progress {
    let last = partitions.last().expect("a visit has a partition");
    let seq = partitions.iter().map(|progress| progress.seq).sum();
    let counts = partitions.iter().map(|progress| progress.counts).sum();
    Progress { seq, counts, ..last.clone() }
}

/// What one process knows of the counts of a visit: those of each partition, and their sum.
#[derive(Default)]
pub(crate) struct VisitCounts(Mutex<(Vec<Counts>, Counts)>);

impl VisitCounts {
    pub(crate) fn of(partitions: &[Progress]) -> Self {
        let counts = Self::default();
        counts.update(partitions, |_, _| {});
        counts
    }

    /// Takes in how far partitions have come. `report` gets what that adds and the new sum. It is
    /// called under the lock, so that the sums arrive in order.
    pub(crate) fn update(&self, partitions: &[Progress], report: impl FnOnce(Counts, Counts)) {
        let (each, sum) = &mut *lock(&self.0);
        let before = *sum;
        for Progress { slot, counts, .. } in partitions {
            let index = slot.partition as usize;
            each.resize(each.len().max(index + 1), Counts::default());
            if counts.read >= each[index].read {
                *sum += *counts - std::mem::replace(&mut each[index], *counts);
            }
        }
        report(*sum - before, *sum);
    }

    pub(super) fn of_other_partitions(&self, slot: Slot) -> Counts {
        let (each, sum) = &*lock(&self.0);
        *sum - each.get(slot.partition as usize).copied().unwrap_or_default()
    }
}
