//! The threads of a chunk step: one reads, some process and stage, and one for each lane writes.
//!
//! No more chunks are in memory than there are workers and lanes, those that wait for their turn,
//! and one that is being freed.

use std::{thread, time::Instant};

use batch_core::{
    Error, Result,
    connector::{Opening, Sink, Staged},
};
use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use super::pipeline::{Feed, Pending, Portion, Run, Supply};
use crate::{lock, step::unwinding};

const PREVIEW_ROWS: usize = 10;

/// A chunk that is ready to write, or the error that takes its place.
type Ready<'s> = Result<Box<dyn Staged + 's>>;

#[derive(Clone, Copy)]
struct Lanes {
    all: u64,
    /// How many may be writing at once. The other takes over while one of them commits.
    writing: u64,
}

impl Lanes {
    fn of(all: u64) -> Self {
        Self { all, writing: if all > 2 { all - 1 } else { all } }
    }
}

/// Commits every record that is not committed yet.
pub(super) fn copy<T>(run: &Run<'_>, supply: &dyn Supply<T>, sink: &dyn Sink<T>) -> Result<()> {
    let (turns, pinned) = (run.turns, run.opening.manifest);
    let mut backoff = turns.backoff();
    loop {
        let progress = turns.progress();
        let opening = Opening { progress: &progress, ..run.opening };
        let feed = supply.feed(run.cx, &opening, turns.policy());
        let Err(error) = feed.and_then(|feed| pump(run, feed, sink)) else { break };
        if let Some(error) = turns.take_failure() {
            return Err(error);
        }
        // A failed reader or processor has used its chunk up, so the source is opened again.
        if turns.progress().seq > progress.seq {
            backoff = turns.backoff();
        }
        backoff.pause(turns.policy().sort(error))?;
    }
    let progress = turns.progress();
    let read = progress.next();
    if read != progress.range.map_or(pinned.records, |range| range.end) {
        let (source, records) = (&pinned.source, pinned.records);
        return Err(Error::failed(format!(
            "{source} gave {read} records, not the {records} pinned"
        )));
    }
    Ok(())
}

fn pump<'s, T: 's>(run: &Run<'_>, feed: Feed<'_, T>, sink: &'s dyn Sink<T>) -> Result<()> {
    // Partitions are side by side already, and each lane takes a connection.
    let lanes = if run.portion == Portion::Records { 1 } else { sink.lanes().max(1) };
    let (first_ticket, count) = (run.turns.resume(lanes), Lanes::of(lanes as u64));
    thread::scope(|scope| {
        let (to_workers, work) = bounded::<(Pending<'_, T>, Sender<Ready<'s>>)>(0);
        let (to_lanes, order) = unbounded();
        let (to_free, spent) = bounded(0);
        for work in std::iter::repeat_n(work, run.threads) {
            let span = tracing::Span::current();
            scope.spawn(move || {
                let _within = span.entered();
                for (pending, reply) in work {
                    // Nobody is waiting if an earlier chunk has failed.
                    let _ = reply.send(unwinding(|| sink.stage(pending()?)));
                }
            });
        }
        scope.spawn(move || spent.into_iter().for_each(drop));
        let lanes: Vec<_> = std::iter::repeat_n((order, to_free), lanes)
            .map(|(order, to_free)| scope.spawn(move || write(run, count, &order, &to_free)))
            .collect();
        read(run, feed, (first_ticket, count), to_workers, to_lanes);
        let ends = lanes.into_iter().map(|lane| lane.join().expect("lanes catch panics"));
        // Lanes that were merely called off give way to the one that says why.
        let causes = ends.filter_map(Result::err);
        causes.min_by_key(|error| matches!(error, Error::RolledBack)).map_or(Ok(()), Err)
    })
}

fn read<'a, 's, T>(
    run: &Run<'_>,
    mut feed: Feed<'a, T>,
    (first_ticket, lanes): (u64, Lanes),
    to_workers: Sender<(Pending<'a, T>, Sender<Ready<'s>>)>,
    to_lanes: Sender<(u64, Receiver<Ready<'s>>)>,
) {
    let (share, workers) =
        (run.opening.manifest.records.div_ceil(lanes.writing), run.threads.max(2) as u64);
    for ticket in first_ticket.. {
        let room = if run.pace.has_grown() {
            // Fewer of the large chunks are held, so that they take about the same memory.
            run.turns.await_serving(ticket.saturating_sub(workers - 1))
        } else {
            // A lane needs no core while it commits, so that is the time to read.
            run.turns.await_written(ticket.saturating_sub(lanes.all.max(2) + workers - 2))
        };
        if room.is_err() {
            return;
        }
        let Some(read) = unwinding(|| feed(run.pace.size(share))).transpose() else { return };
        let last = read.is_err();
        let pending = read.unwrap_or_else(|error| Box::new(|| Err(error)));
        let (reply, ready) = bounded(1);
        let sent =
            to_workers.send((pending, reply)).is_ok() && to_lanes.send((ticket, ready)).is_ok();
        if last || !sent {
            return;
        }
    }
}

fn write<'s>(
    run: &Run<'_>,
    lanes: Lanes,
    order: &Receiver<(u64, Receiver<Ready<'s>>)>,
    to_free: &Sender<Box<dyn Staged + 's>>,
) -> Result<()> {
    for (ticket, ready) in order {
        let ready = ready.recv().expect("workers catch panics");
        run.turns.await_written((ticket + 1).saturating_sub(lanes.writing))?;
        let mut staged = match ready.and_then(|staged| run.cx.stop.check().map(|()| staged)) {
            Ok(staged) => staged,
            Err(error) => return Err(run.turns.halt(ticket, error)),
        };
        let commit = run.turns.transact(ticket, |turn| {
            // A rehearsal has one lane, so that the first rows come first.
            if let Some(preview) = run.preview {
                let mut preview = lock(preview);
                let more = staged.preview(PREVIEW_ROWS.saturating_sub(preview.rows.len()));
                preview.rows.extend(more.rows);
                if preview.columns.is_empty() {
                    preview.columns = more.columns;
                }
            }
            staged.write(turn)
        })?;
        run.pace.landed(Instant::now(), commit);
        // Freeing takes time that the writer, as the bottleneck, does not have.
        let _ = to_free.try_send(staged);
    }
    Ok(())
}
