//! The threads of one process, each of which takes one partition after another.

use std::thread;

use batch_core::{
    Error, Result, VisitId,
    connector::{Findings, OpenCache, Opening},
    ledger::Manifest,
    store::Progress,
};

use super::{Recorder, RejectLimit, Turns, redact};
use crate::{
    chunk::{Pipeline, Portion, Run},
    step::unwinding,
};

/// One process's work on the partitions of one step. Its context's stop flag must be its own.
#[derive(Clone, Copy)]
pub(crate) struct Shift<'a> {
    pub(crate) recorder: Recorder<'a>,
    pub(crate) pipeline: &'a dyn Pipeline,
    pub(crate) visit: VisitId,
    pub(crate) manifest: &'a Manifest,
    pub(crate) findings: Option<&'a dyn Findings>,
    pub(crate) kept: &'a OpenCache,
    pub(crate) limit: RejectLimit,
}

impl Shift<'_> {
    /// Works on so many threads until no partition is free, and says if any was. An error stops all.
    pub(crate) fn work(&self, threads: usize) -> Result<bool> {
        let (stop, span) = (&self.recorder.cx.stop, tracing::Span::current());
        let ends: Vec<_> = thread::scope(|scope| {
            let work =
                || unwinding(|| span.in_scope(|| self.take_all())).inspect_err(|_| stop.raise());
            let threads: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            threads.into_iter().map(|own| own.join().expect("it catches panics")).collect()
        });
        let took = ends.iter().any(|end| matches!(end, Ok(true)));
        let errors = ends.into_iter().filter_map(Result::err);
        errors.min_by_key(|error| matches!(error, Error::Stopped)).map_or(Ok(took), Err)
    }

    fn take_all(&self) -> Result<bool> {
        let (Recorder { session, cx, lease, .. }, mut took) = (self.recorder, false);
        loop {
            cx.stop.check()?;
            let token = crate::random();
            let taken = session.store.write(|crew| crew.take(&lease, self.visit, token))?;
            let Some(taken) = taken else { return Ok(took) };
            took = true;
            let (lease, slot) = (lease.holding(&taken), taken.slot);
            let holder = Self { recorder: Recorder { lease, ..self.recorder }, ..*self };
            match unwinding(|| holder.copy(taken)) {
                Ok(()) => {}
                // These are about the process, and another may well get through the partition.
                Err(error @ (Error::Stopped | Error::Fenced | Error::Transient(_))) => {
                    return Err(error);
                }
                Err(error) if lease.helper.is_some() => {
                    let failure = session.failure(&error);
                    session.store.write(|crew| crew.fail(&lease, slot, &failure))?;
                    return Err(Error::Stopped);
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn copy(&self, taken: Progress) -> Result<()> {
        let progress = self.recorder.caught_up(taken)?;
        if progress.left() == Some(0) {
            return Ok(());
        }
        let run = |turns: &Turns<'_>| self.run(Portion::Records, &progress, turns);
        self.recorder.with_turns(self.limit, progress.clone(), run)
    }

    /// Does a portion of the step, with source and target opened on `progress`.
    pub(super) fn run(
        &self,
        portion: Portion,
        progress: &Progress,
        turns: &Turns<'_>,
    ) -> Result<()> {
        let (Recorder { session, step, cx, .. }, Self { manifest, findings, kept, .. }) =
            (self.recorder, *self);
        let progress = &redact::revealed(&cx.parameters, progress);
        let opening = Opening { manifest, findings, progress, kept };
        let run = Run::new(session, step, cx, portion, opening, turns);
        unwinding(|| self.pipeline.run(&run))
    }
}
