//! The owner's side of a step with partitions: split, offer, work, wait, and finish.

use std::ops::Range;

use batch_core::{
    Counts, Error, ManifestId, Result,
    connector::{Notice, Opening, Parallelism, Pinned, ranges_between},
    store::{Offer, PartitionSpec, Progress},
};

use super::PartitionWorkers;
use crate::{
    commit::{CommitQueue, Journal, KnownProgress, Portion, Recorder, overall, run_chunks},
    heartbeat::{Poller, with_ticker},
    scope::StepScope,
};

/// The ranges of a fresh pin's partitions. There are none if the step is to run as one.
pub(crate) fn split(scope: &StepScope<'_>, pinned: &Pinned) -> Result<Vec<Range<u64>>> {
    let StepScope { step, cx, .. } = scope;
    let (Some(partitioner), Some(pipeline)) = (&step.partitioner, step.pipeline()) else {
        return Ok(Vec::new());
    };
    let cuts = scope.retrying(|| partitioner.cuts(cx, pinned))?;
    let ranges = ranges_between(cuts, pinned.manifest.records)?;
    if ranges.len() < 2 {
        return Ok(Vec::new());
    }
    Ok(match scope.retrying(|| pipeline.parallelism(cx, &pinned.manifest))? {
        Parallelism::InOrder(why) => {
            cx.notify(Notice::Note(&format!("ran as one partition, because {why}")));
            Vec::new()
        }
        Parallelism::Threads | Parallelism::Processes => ranges,
    })
}

/// Sees all partitions through, and then the step's completion. Whether or not that works, `known` is
/// left with their [`overall`] progress.
pub(crate) fn run_partitions(
    workers: PartitionWorkers<'_>,
    manifest: ManifestId,
    known: &mut KnownProgress,
) -> Result<()> {
    let recorder = Recorder { lease: workers.recorder.lease.closing(), ..workers.recorder };
    let (store, visit) = (&recorder.scope.launch.store, workers.visit());
    known.in_doubt = true;
    let worked = offer_and_work(workers, manifest);
    match &worked {
        Err(Error::Fenced) => return worked,
        Err(Error::Transient(_)) => store.fail_fast(),
        Ok(()) | Err(_) => {}
    }
    let withdrawn = store.write(|queue| queue.withdraw(&recorder.lease, recorder.step_execution));
    let mut partitions = match withdrawn.and_then(|()| recorder.catch_up_partitions(visit)) {
        Ok(partitions) => partitions,
        Err(Error::Fenced) => return Err(Error::Fenced),
        Err(error) => return worked.and(Err(error)),
    };
    *known = KnownProgress { progress: overall(&partitions), in_doubt: false };
    notify_progress(recorder, &partitions);
    worked?;

    let queue = CommitQueue::new(
        Journal::Repository(recorder),
        partitions.pop().expect("a visit has a partition"),
    );
    let opening = Opening { progress: &known.progress, ..workers.opening };
    let finished = run_chunks(&queue, opening, Portion::Finish);
    let KnownProgress { progress, in_doubt } = queue.known();
    partitions.push(progress);
    *known = KnownProgress { progress: overall(&partitions), in_doubt };
    finished
}

/// Offers the partitions, and works on them until all are in or one has failed.
fn offer_and_work(workers: PartitionWorkers<'_>, manifest: ManifestId) -> Result<()> {
    let PartitionWorkers { recorder, opening } = workers;
    let scope @ StepScope { launch, cx, .. } = recorder.scope;
    if opening.progress.counts.read == opening.manifest.records {
        return Ok(());
    }
    // The target may have changed since the split.
    let parallelism = scope.retrying(|| scope.pipeline().parallelism(cx, opening.manifest))?;
    let start = Progress::start(opening.progress.slot);
    let queue = CommitQueue::new(Journal::Repository(recorder), start.clone());
    run_chunks(&queue, Opening { progress: &start, ..opening }, Portion::Opening)?;
    let spec = PartitionSpec {
        step: scope.step.name.clone(),
        manifest,
        values: cx.parameters.conceal(&cx.values),
        max_rejects: scope.reject_limit.limit,
        for_helpers: parallelism == Parallelism::Processes,
    };
    launch.store.write(|queue| queue.offer(&recorder.lease, recorder.step_execution, &spec))?;

    let mut narrower = scope.clone();
    narrower.cx.stop = cx.stop.child();
    let workers = PartitionWorkers { recorder: Recorder { scope: &narrower, ..recorder }, opening };
    let is_in_order = matches!(parallelism, Parallelism::InOrder(_));
    let threads = if is_in_order { 1 } else { scope.threads(usize::MAX) };
    let supervise = || match supervise_helpers(workers) {
        Ok(()) | Err(Error::Fenced | Error::Stopped) => {}
        Err(error) => tracing::warn!("the helpers were not looked after: {error}"),
    };
    with_ticker(launch.options.lease(), supervise, || work_and_wait(workers, threads))
}

fn work_and_wait(workers: PartitionWorkers<'_>, threads: usize) -> Result<()> {
    let mut poller = Poller::default();
    loop {
        let Offer { unfinished, free, failure, .. } = current_offer(workers.recorder)?;
        if let Some(failure) = failure {
            let error = Error::failed(failure.message);
            return Err(failure.hint.into_iter().fold(error, Error::with_hint));
        } else if unfinished == 0 {
            return Ok(());
        }
        workers.recorder.scope.cx.stop.check()?;
        match workers.run(threads.min(free as usize)) {
            // The next look at the offer tells a helper's failure from a request to stop.
            Ok(true) | Err(Error::Stopped) => poller = Poller::default(),
            Ok(false) => poller.pause(),
            Err(error) => return Err(error),
        }
    }
}

fn current_offer(Recorder { scope, lease, step_execution, .. }: Recorder<'_>) -> Result<Offer> {
    let offers = scope.launch.store.call(|queue| queue.offers(lease.execution))?;
    offers.into_iter().find(|offer| offer.step == step_execution).ok_or(Error::Fenced)
}

/// Frees the partitions of lost helpers, and takes in what the others have done.
fn supervise_helpers(workers: PartitionWorkers<'_>) -> Result<()> {
    let recorder @ Recorder { scope, lease, .. } = workers.recorder;
    let store = &scope.launch.store;
    for helper in store.call(|queue| queue.lost_helpers(lease.execution))? {
        let freed = store.call(|queue| queue.remove_helper(&lease, helper))?;
        // A paused helper may hold locks in the target, for which all other threads are waiting.
        for partition in freed.iter().filter(|partition| partition.slot.visit == workers.visit()) {
            match scope.pipeline().fence(&scope.cx, &lease.holding(partition), partition.slot, 0) {
                Ok(_) | Err(Error::Fenced) => {}
                Err(error) => tracing::warn!("a lost helper may still hold locks: {error}"),
            }
        }
    }
    if current_offer(recorder)?.failure.is_some() {
        scope.cx.stop.raise();
    }
    recorder.partitions(workers.visit()).map(|partitions| notify_progress(recorder, &partitions))
}

/// Tells listeners of the commits that other processes have made.
fn notify_progress(Recorder { scope, counts, .. }: Recorder<'_>, partitions: &[Progress]) {
    counts.update(partitions, |counts, totals| {
        if counts != Counts::default() {
            scope.notify_chunk(counts, totals);
        }
    });
}
