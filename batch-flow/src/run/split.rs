//! The owner's side of a step with partitions: split, offer, work, wait, and finish.

use std::ops::Range;

use batch_core::{
    Context, Counts, Error, ManifestId, Result, VisitId,
    connector::{Notice, Parallelism, Pinned, ranges_between},
    store::{Offer, PartitionSpec, Progress},
};

use super::{Pauses, Recorder, Shift, Turns, meanwhile, visit::Open};
use crate::{Event, chunk::Portion};

/// The last partition's progress, with the commits and counts of all.
pub(crate) fn overall(partitions: &[Progress]) -> Progress {
    let last = partitions.last().expect("a visit has a partition");
    let seq = partitions.iter().map(|own| own.seq).sum();
    Progress { seq, counts: partitions.iter().map(|own| own.counts).sum(), ..last.clone() }
}

/// The partitions whose target may be ahead of the repository. The first also keeps the count of
/// rejects there, and the last takes the commits that follow the records.
pub(crate) fn unfenced(partitions: &[Progress]) -> impl Iterator<Item = &Progress> {
    let is_open = partitions.last().is_some_and(|last| last.completion.is_none());
    partitions.iter().filter(move |own| {
        let is_outer = [0, partitions.len() - 1].contains(&(own.slot.partition as usize));
        is_open && (is_outer || (own.tenure.is_taken() && own.left() > Some(0)))
    })
}

impl Recorder<'_> {
    fn partitions(&self, visit: VisitId) -> Result<Vec<Progress>> {
        let visits = self.session.store.call(|history| history.visits(self.lease.instance))?;
        let own = visits.into_iter().find(|own| own.id == visit);
        own.map(|own| own.partitions).ok_or_else(|| Error::failed("the history lacks its visit"))
    }

    /// Fences the targets of a split visit, and gives its partitions with all that was found there.
    pub(super) fn gather(&self, visit: VisitId) -> Result<Vec<Progress>> {
        let (partitions, mut was_behind) = (self.partitions(visit)?, false);
        for known in unfenced(&partitions) {
            was_behind |= self.session.fence_slot(self.step, self.cx, &self.lease, known)?;
        }
        if was_behind { self.partitions(visit) } else { Ok(partitions) }
    }

    /// The ranges of a fresh pin's partitions; none if it is to be one.
    pub(super) fn ranges(&self, pinned: &Pinned) -> Result<Vec<Range<u64>>> {
        let Self { session, step, cx, .. } = *self;
        let (Some(partitioner), Some(pipeline)) = (&step.partitioner, step.pipeline()) else {
            return Ok(Vec::new());
        };
        let cuts = session.attempt(step, || partitioner.cuts(cx, pinned))?;
        let ranges = ranges_between(cuts, pinned.manifest.records)?;
        if ranges.len() < 2 {
            return Ok(Vec::new());
        }
        Ok(match session.attempt(step, || pipeline.spread(cx, &pinned.manifest))? {
            Parallelism::InOrder(why) => {
                cx.notify(Notice::Note(&format!("ran as one partition, because {why}")));
                Vec::new()
            }
            Parallelism::Threads | Parallelism::Processes => ranges,
        })
    }
}

impl Shift<'_> {
    /// Sees all partitions through, and then the step's completion.
    pub(super) fn lead(&self, open: &mut Open<'_>, manifest: ManifestId) -> Result<()> {
        let recorder = Recorder { lease: self.recorder.lease.closing(), ..self.recorder };
        let Recorder { session, lease, id, .. } = recorder;
        open.in_doubt = true;
        let shared = self.share(&open.progress, manifest);
        match &shared {
            Err(Error::Fenced) => return shared,
            Err(Error::Transient(_)) => session.store.lose_patience(),
            Ok(()) | Err(_) => {}
        }
        let withdrawn = session.store.write(|crew| crew.withdraw(&lease, id));
        let mut partitions = match withdrawn.and_then(|()| recorder.gather(self.visit)) {
            Ok(partitions) => partitions,
            Err(Error::Fenced) => return Err(Error::Fenced),
            Err(error) => return shared.and(Err(error)),
        };
        (open.progress, open.in_doubt) = (overall(&partitions), false);
        self.tell(&partitions);
        shared?;

        let last = partitions.pop().expect("a visit has a partition");
        recorder.with_turns(self.limit, last, |turns| {
            let finished = Self { recorder, ..*self }.run(Portion::Finish, &open.progress, turns);
            partitions.push(turns.progress());
            (open.progress, open.in_doubt) = (overall(&partitions), turns.in_doubt());
            finished
        })
    }

    /// Offers the partitions, and works on them until all are in or one has failed.
    fn share(&self, progress: &Progress, manifest: ManifestId) -> Result<()> {
        let Recorder { session, step, cx, lease, id, .. } = self.recorder;
        if progress.counts.read == self.manifest.records {
            return Ok(());
        }
        // The target may have changed since the split.
        let spread = session.attempt(step, || self.pipeline.spread(cx, self.manifest))?;
        let start = Progress::start(progress.slot);
        let open = |turns: &Turns<'_>| self.run(Portion::Opening, &start, turns);
        self.recorder.with_turns(self.limit, start.clone(), open)?;
        let brief = PartitionSpec {
            step: step.name.clone(),
            manifest,
            values: cx.parameters.conceal(&cx.values),
            max_rejects: self.limit.limit,
            for_helpers: spread == Parallelism::Processes,
        };
        session.store.write(|crew| crew.offer(&lease, id, &brief))?;

        let cx = &Context { stop: cx.stop.narrower(), ..cx.clone() };
        let shift = Shift { recorder: Recorder { cx, ..self.recorder }, ..*self };
        let is_in_order = matches!(spread, Parallelism::InOrder(_));
        let threads = if is_in_order { 1 } else { session.threads(step, usize::MAX) };
        let oversee = || match shift.oversee() {
            Ok(()) | Err(Error::Fenced | Error::Stopped) => {}
            Err(error) => tracing::warn!("the helpers were not looked after: {error}"),
        };
        meanwhile(session.launch.lease, oversee, || shift.work_and_wait(threads))
    }

    fn work_and_wait(&self, threads: usize) -> Result<()> {
        let mut pauses = Pauses::default();
        loop {
            let Offer { unfinished, free, failure, .. } = self.offer()?;
            if let Some(failure) = failure {
                let error = Error::failed(failure.message);
                return Err(failure.hint.into_iter().fold(error, Error::with_hint));
            } else if unfinished == 0 {
                return Ok(());
            }
            self.recorder.cx.stop.check()?;
            match self.work(threads.min(free as usize)) {
                // The next look tells a helper's failure from a request to stop.
                Ok(true) | Err(Error::Stopped) => pauses = Pauses::default(),
                Ok(false) => pauses.pause(),
                Err(error) => return Err(error),
            }
        }
    }

    fn offer(&self) -> Result<Offer> {
        let Recorder { session, lease, id, .. } = self.recorder;
        let offers = session.store.call(|crew| crew.offers(lease.execution))?;
        offers.into_iter().find(|offer| offer.step == id).ok_or(Error::Fenced)
    }

    /// Frees the partitions of lost helpers, and takes in what the others have done.
    fn oversee(&self) -> Result<()> {
        let Recorder { session, cx, lease, .. } = self.recorder;
        for helper in session.store.call(|crew| crew.lost_helpers(lease.execution))? {
            let freed = session.store.call(|crew| crew.dismiss(&lease, helper))?;
            // A paused helper may hold locks in the target, for which all other threads are waiting.
            for own in freed.iter().filter(|own| own.slot.visit == self.visit) {
                match self.pipeline.fence(cx, &lease.holding(own), own.slot, 0) {
                    Ok(_) | Err(Error::Fenced) => {}
                    Err(error) => tracing::warn!("a lost helper may still hold locks: {error}"),
                }
            }
        }
        if self.offer()?.failure.is_some() {
            cx.stop.raise();
        }
        self.recorder.partitions(self.visit).map(|partitions| self.tell(&partitions))
    }

    fn tell(&self, partitions: &[Progress]) {
        let Recorder { session, step, totals, .. } = self.recorder;
        totals.learn(partitions, |counts, totals| {
            if counts != Counts::default() {
                session.audience.tell(&Event::Chunk { step: step.name(), counts, totals });
            }
        });
    }
}
