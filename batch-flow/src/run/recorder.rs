//! Keeping a slot's commits in the repository, and telling listeners of them.

use std::sync::Mutex;

use batch_core::{
    Context, Counts, Result, StepExecutionId,
    ledger::Reject,
    store::{Commit, Lease, Progress, Slot, Stream},
};

use super::{Journal, RejectLimit, Sealed, Terms, Turns, redact};
use crate::{Event, Step, launch::Session, lock};

/// What one process knows of the counts of a visit.
pub(crate) struct Totals(Mutex<Known>);

#[derive(Default)]
struct Known {
    each: Vec<Counts>,
    sum: Counts,
}

impl Totals {
    pub(crate) fn of(partitions: &[Progress]) -> Self {
        let totals = Self(Mutex::default());
        totals.learn(partitions, |_, _| {});
        totals
    }

    /// Takes in how far partitions have come. `tell` gets what that adds and the new sum, in order.
    pub(super) fn learn(&self, partitions: &[Progress], tell: impl FnOnce(Counts, Counts)) {
        let Known { each, sum } = &mut *lock(&self.0);
        let before = *sum;
        for Progress { slot, counts, .. } in partitions {
            let at = slot.partition as usize;
            each.resize(each.len().max(at + 1), Counts::default());
            if counts.read >= each[at].read {
                *sum += *counts - std::mem::replace(&mut each[at], *counts);
            }
        }
        tell(*sum - before, *sum);
    }

    fn beside(&self, slot: Slot) -> Counts {
        let known = lock(&self.0);
        known.sum - known.each.get(slot.partition as usize).copied().unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Recorder<'a> {
    pub(crate) session: &'a Session<'a>,
    pub(crate) step: &'a Step,
    pub(crate) cx: &'a Context,
    pub(crate) lease: Lease,
    pub(crate) id: StepExecutionId,
    pub(crate) totals: &'a Totals,
}

impl Recorder<'_> {
    /// Fences the slot's target, and gives its progress with any commit that was found there.
    pub(super) fn caught_up(&self, known: Progress) -> Result<Progress> {
        let is_behind = self.session.fence_slot(self.step, self.cx, &self.lease, &known)?;
        if is_behind { self.settled(&known) } else { Ok(known) }
    }

    fn settled(&self, known: &Progress) -> Result<Progress> {
        self.session.store.call(|repository| repository.settle(&self.lease, known.slot))
    }

    pub(super) fn save_blocking<'s>(&self, rejects: impl Fn() -> Stream<'s, Reject>) -> Result<()> {
        let Self { session, lease, id, .. } = self;
        session.store.write(|repository| {
            let hidden = rejects().map(|reject| Ok(redact::reject(&session.parameters, reject?)));
            repository.save_blocking(lease, *id, Box::new(hidden))
        })
    }

    /// Lends out the turns of the commits that follow `progress`.
    pub(super) fn with_turns<T>(
        &self,
        limit: RejectLimit,
        progress: Progress,
        work: impl FnOnce(&Turns<'_>) -> T,
    ) -> T {
        let Self { session, step, cx, lease, id: execution, totals } = *self;
        session.with_backoff(step, &cx.stop, |backoff| {
            let (others, journal) = (totals.beside(progress.slot), self);
            let terms = Terms { cx, step, lease, execution, limit, others, backoff, journal };
            work(&Turns::new(terms, progress))
        })
    }
}

impl Journal for Recorder<'_> {
    fn record(&self, commit: &Commit) -> Result<()> {
        self.session.store.write(|repository| repository.record(commit))
    }

    fn settle(&self, known: &Progress) -> Result<Progress> {
        self.session.fence_slot(self.step, self.cx, &self.lease, known)?;
        self.settled(known)
    }

    fn landed(&self, Sealed { progress, counts, rejects, .. }: &Sealed) {
        // A crash here stops the run before its next chunk.
        let _ = self.session.store.commit_point();
        let (audience, step) = (&self.session.audience, self.step.name());
        rejects.iter().for_each(|reject| audience.tell(&Event::Reject { step, reject }));
        self.totals.learn(std::slice::from_ref(progress), |_, totals| {
            audience.tell(&Event::Chunk { step, counts: *counts, totals });
        });
    }

    fn block(&self, rejects: &[Reject]) -> Result<()> {
        self.save_blocking(|| Box::new(rejects.iter().cloned().map(Ok)))
    }
}
