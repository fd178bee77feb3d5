//! The threads of one process, each of which takes one partition after another.

use std::thread;

use batch_core::{Error, Result, VisitId, connector::Opening, store::Progress};

use crate::{
    catch_panic,
    commit::{CommitQueue, Journal, Portion, Recorder, run_chunks},
};

/// One process's work on the partitions of one visit.
///
/// An error raises the stop flag of the recorder's scope, so that flag must be for this work alone.
#[derive(Clone, Copy)]
pub(crate) struct PartitionWorkers<'a> {
    pub(crate) recorder: Recorder<'a>,
    /// The pinned input, with the progress of the whole visit.
    pub(crate) opening: Opening<'a>,
}

impl PartitionWorkers<'_> {
    pub(super) fn visit(&self) -> VisitId {
        self.opening.progress.slot.visit
    }

    /// Works on so many threads until no partition is free, and says if any was. An error stops all.
    pub(crate) fn run(&self, threads: usize) -> Result<bool> {
        let (stop, span) = (&self.recorder.scope.cx.stop, tracing::Span::current());
        let work =
            || catch_panic(|| span.in_scope(|| self.take_all())).inspect_err(|_| stop.raise());
        let ends: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            threads.into_iter().map(|thread| thread.join().expect("it catches panics")).collect()
        });
        let took_any = ends.iter().any(|end| matches!(end, Ok(true)));
        let errors = ends.into_iter().filter_map(Result::err);
        errors.min_by_key(|error| matches!(error, Error::Stopped)).map_or(Ok(took_any), Err)
    }

    fn take_all(&self) -> Result<bool> {
        let (Recorder { scope, lease, .. }, mut took_any) = (self.recorder, false);
        let store = &scope.launch.store;
        loop {
            scope.cx.stop.check()?;
            let token = crate::random();
            let taken = store.write(|queue| queue.take(&lease, self.visit(), token))?;
            let Some(taken) = taken else { return Ok(took_any) };
            took_any = true;
            let (lease, slot) = (lease.holding(&taken), taken.slot);
            match catch_panic(|| self.copy(Recorder { lease, ..self.recorder }, taken)) {
                Ok(()) => {}
                // These are about the process, and another may well get through the partition.
                Err(error @ (Error::Stopped | Error::Fenced | Error::Transient(_))) => {
                    return Err(error);
                }
                Err(error) if lease.helper.is_some() => {
                    let failure = scope.launch.failure(&error);
                    store.write(|queue| queue.fail(&lease, slot, &failure))?;
                    return Err(Error::Stopped);
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn copy(&self, holder: Recorder<'_>, taken: Progress) -> Result<()> {
        let progress = &holder.catch_up(taken)?;
        if progress.left() == Some(0) {
            return Ok(());
        }
        let queue = CommitQueue::new(Journal::Repository(holder), progress.clone());
        run_chunks(&queue, Opening { progress, ..self.opening }, Portion::Partition)
    }
}
