//! The threads of a chunk step: one reads, some process and stage, and one for each lane writes.
//!
//! No more chunks are in memory than there are workers and lanes, those that wait for their turn,
//! and one that is being freed.

use std::{thread, time::Instant};

use batch_core::{
    Error, Result,
    connector::{Opening, Staged},
};
use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use super::{
    CommitQueue,
    pace::Pace,
    queue::{Journal, KnownProgress, NotCommitted},
};
use crate::{
    catch_panic,
    define::{Feed, OpenPipeline, Pending},
    redact,
    scope::StepScope,
};

/// More would only keep more chunks in memory, unless processors are slow.
const DEFAULT_WORKERS: usize = 2;

/// A chunk that is ready to write.
type Ready<'s> = Box<dyn Staged + 's>;

/// How much of a chunk step to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Portion {
    /// The rest of the input, and then the step's completion.
    Whole,
    /// Only what opening does, such as keeping a snapshot and creating a table.
    Opening,
    /// The rest of one partition.
    Partition,
    /// What follows the last record.
    Finish,
}

/// Opens the source and the target of the queue's step, and commits a portion of its work.
pub(crate) fn run_chunks(
    queue: &CommitQueue<'_>,
    opening: Opening<'_>,
    portion: Portion,
) -> Result<()> {
    let (mut backoff, mut farthest) = (queue.scope.backoff(), 0);
    loop {
        let error = match run_portion(queue, opening, portion) {
            Err(error) if queue.is_atomic() => error,
            done => return done,
        };
        let KnownProgress { progress, in_doubt } = queue.known();
        queue.discard_pending();
        if progress.seq > farthest {
            (backoff, farthest) = (queue.scope.backoff(), progress.seq);
        }
        // An atomic step has lost all its work, and starts over.
        match error {
            Error::Transient(_) if !in_doubt => backoff.pause(error)?,
            Error::RolledBack if !in_doubt => backoff.pause(Error::transient(error.to_string()))?,
            other => return Err(other),
        }
    }
}

fn run_portion(queue: &CommitQueue<'_>, opening: Opening<'_>, portion: Portion) -> Result<()> {
    let scope @ StepScope { step, cx, .. } = queue.scope;
    let progress = redact::revealed(&cx.parameters, opening.progress);
    let opening = &Opening { progress: &progress, ..opening };
    let lease = match &queue.journal {
        Journal::Repository(recorder) => Some(&recorder.lease),
        Journal::DryRun(_) => None,
    };
    let classify = |error| step.policy.classify(error);
    catch_panic(|| {
        let open = || scope.pipeline().open(cx, lease, opening).map_err(classify);
        let open = &*scope.backoff().run(open)?;
        let copy = |workers, lanes| Copier::new(queue, workers, lanes).copy(open, opening);
        let finish = || queue.until_complete(|progress, turn| open.finish(progress, turn));
        match portion {
            Portion::Whole => {
                queue
                    .until(|_| open.is_ready(), |progress, turn| open.get_ready(progress, turn))?;
                copy(scope.threads(DEFAULT_WORKERS), open.lanes().max(1)).and_then(|()| finish())
            }
            Portion::Opening => scope
                .backoff()
                .run(|| open.read(cx, opening, &step.policy).map(drop).map_err(classify)),
            // Partitions are side by side already, and each lane takes a connection.
            Portion::Partition => copy(1, 1),
            Portion::Finish => finish(),
        }
    })
}

struct Copier<'a> {
    queue: &'a CommitQueue<'a>,
    pace: Pace,
    workers: usize,
    lanes: usize,
    /// How many lanes may be writing at once. The spare one takes over while another commits.
    writing_lanes: u64,
}

impl<'a> Copier<'a> {
    fn new(queue: &'a CommitQueue<'a>, workers: usize, lanes: usize) -> Self {
        let pace = Pace::new(queue.scope.launch.options.chunk_size.or(queue.scope.step.chunk_size));
        let writing_lanes = if lanes > 2 { lanes - 1 } else { lanes } as u64;
        Self { queue, pace, workers, lanes, writing_lanes }
    }

    /// Commits every record of the slot that is not committed yet.
    fn copy(&self, open: &dyn OpenPipeline, opening: &Opening<'_>) -> Result<()> {
        let (queue, pinned) = (self.queue, opening.manifest);
        let scope @ StepScope { step, cx, .. } = queue.scope;
        let mut backoff = scope.backoff();
        loop {
            let progress = queue.known().progress;
            let feed = open.read(cx, &Opening { progress: &progress, ..*opening }, &step.policy);
            let feed = feed.map_err(NotCommitted::NotReady);
            let error = match feed.and_then(|feed| self.run_threads(feed, pinned.records)) {
                Ok(()) => break,
                Err(
                    NotCommitted::NotReady(Error::ChunkTooLarge(fitting))
                    | NotCommitted::Failed(Error::ChunkTooLarge(fitting)),
                ) => {
                    self.pace.shrink(fitting);
                    continue;
                }
                Err(NotCommitted::NotReady(error)) => error,
                Err(failed) => return Err(failed.into()),
            };
            // A failed reader or processor has used its chunk up, so the source is opened again.
            if queue.known().progress.seq > progress.seq {
                backoff = scope.backoff();
            }
            backoff.pause(step.policy.classify(error))?;
        }
        let progress = queue.known().progress;
        let (read, source, records) = (progress.next(), &pinned.source, pinned.records);
        if read != progress.range.map_or(records, |range| range.end) {
            let message = format!("{source} gave {read} records, not the {records} pinned");
            return Err(Error::failed(message));
        }
        Ok(())
    }

    fn run_threads<'s>(&self, feed: Feed<'s, Ready<'s>>, records: u64) -> Result<(), NotCommitted> {
        let first_ticket = self.queue.resume(self.lanes);
        thread::scope(|threads| {
            let (to_workers, work) = bounded::<(Pending<'s, Ready<'s>>, Sender<_>)>(0);
            let (to_lanes, order) = unbounded();
            let (to_free, spent) = bounded(0);
            for work in std::iter::repeat_n(work, self.workers) {
                let span = tracing::Span::current();
                threads.spawn(move || {
                    let _within = span.entered();
                    for (pending, reply) in work {
                        // Nobody is waiting if an earlier chunk has failed.
                        let _ = reply.send(catch_panic(pending));
                    }
                });
            }
            threads.spawn(move || spent.into_iter().for_each(drop));
            let lanes: Vec<_> = std::iter::repeat_n((order, to_free), self.lanes)
                .map(|(order, to_free)| threads.spawn(move || self.write(&order, &to_free)))
                .collect();
            self.read(feed, first_ticket, records, to_workers, to_lanes);
            let ends = lanes.into_iter().map(|lane| lane.join().expect("lanes catch panics"));
            let reason = ends.filter_map(Result::err).min_by_key(|reason| match reason {
                NotCommitted::Failed(_) => 0,
                NotCommitted::NotReady(_) => 1,
                NotCommitted::Cancelled => 2,
            });
            reason.map_or(Ok(()), Err)
        })
    }

    /// Gives each chunk to a worker, and its ticket to a lane, which then waits for that worker.
    fn read<'s>(
        &self,
        mut feed: Feed<'s, Ready<'s>>,
        first_ticket: u64,
        records: u64,
        to_workers: Sender<(Pending<'s, Ready<'s>>, Sender<Result<Ready<'s>>>)>,
        to_lanes: Sender<(u64, Receiver<Result<Ready<'s>>>)>,
    ) {
        let share = records.div_ceil(self.writing_lanes);
        let (workers, lanes) = (self.workers.max(2) as u64, self.lanes.max(2) as u64);
        for ticket in first_ticket.. {
            let room = if self.pace.has_grown() {
                // Fewer of the large chunks are held, so that they take about the same memory.
                self.queue.wait_until_landed(ticket.saturating_sub(workers - 1))
            } else {
                // A lane needs no core while it commits, so that is the time to read.
                self.queue.wait_until_written(ticket.saturating_sub(lanes + workers - 2))
            };
            if room.is_err() {
                return;
            }
            let Some(read) = catch_panic(|| feed(self.pace.size(share))).transpose() else {
                return;
            };
            let is_last = read.is_err();
            let pending = read.unwrap_or_else(|error| Box::new(|| Err(error)));
            let (reply, ready) = bounded(1);
            let is_sent =
                to_workers.send((pending, reply)).is_ok() && to_lanes.send((ticket, ready)).is_ok();
            if is_last || !is_sent {
                return;
            }
        }
    }

    /// One lane.
    fn write<'s>(
        &self,
        order: &Receiver<(u64, Receiver<Result<Ready<'s>>>)>,
        to_free: &Sender<Ready<'s>>,
    ) -> Result<(), NotCommitted> {
        let queue = self.queue;
        for (ticket, ready) in order {
            let ready = ready.recv().expect("workers catch panics");
            queue.wait_until_written((ticket + 1).saturating_sub(self.writing_lanes))?;
            let ready = ready.and_then(|staged| queue.scope.cx.stop.check().map(|()| staged));
            let mut staged =
                ready.map_err(|error| queue.halt(ticket, NotCommitted::NotReady(error)))?;
            let commit_time = queue.commit(ticket, |turn| {
                if let Journal::DryRun(tally) = queue.journal {
                    tally.preview(&*staged);
                }
                staged.write(turn)
            })?;
            self.pace.landed(Instant::now(), commit_time);
            // Freeing takes time that the writer, as the bottleneck, does not have.
            let _ = to_free.try_send(staged);
        }
        Ok(())
    }
}
