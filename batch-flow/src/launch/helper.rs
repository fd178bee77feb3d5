//! Helping the owner of an execution with its partitions, and noticing when it is gone.

use std::sync::Arc;

use batch_core::{
    BatchStatus, Error, InstanceId, JobExecution, JobInstance, Refusal, Result, Setting,
    connector::{Opening, Pinned},
    ledger::StoredManifest,
    store::{Claimed, Offer},
};

use super::takeover::close_if_lost;
use crate::{
    Event,
    commit::{Recorder, VisitCounts, overall},
    heartbeat::{Poller, with_heartbeat, with_ticker},
    idempotency, input,
    partition::PartitionWorkers,
    redact,
    scope::{ExecutionScope, FinishedSteps, LaunchScope, RejectLimit, StepScope, this_process},
    spans,
};

/// Takes the partitions that an execution offers, until it is closed or the launch is stopped.
pub(super) fn help(launch: &LaunchScope<'_>, execution: &JobExecution) -> Result<()> {
    let (job, JobExecution { instance, attempt, .. }) = (launch.job.name(), execution);
    let _span = spans::job(job, *instance, *attempt).entered();
    launch.listeners.notify(&Event::JobStarted { job, instance: *instance, attempt: *attempt });
    let mut poller = Poller::default();
    while !launch.stop.is_raised() {
        let Some(instance) = watch_owner(launch, execution)? else { break };
        let offers = open_offers(launch, execution)?;
        let offer = offers.iter().find(|offer| offer.free > 0);
        let Some(offer) = offer.filter(|_| instance.status == BatchStatus::Started) else {
            poller.pause();
            continue;
        };
        match take_offer(launch, &instance, execution, offer) {
            Ok(true) => poller = Poller::default(),
            Ok(false) | Err(Error::Stopped | Error::Fenced) => poller.pause(),
            Err(error @ Error::Transient(_)) => return Err(error),
            // The step may have ended meanwhile, and its input have been cleared away.
            Err(_)
                if open_offers(launch, execution)?.iter().all(|open| open.step != offer.step) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn open_offers(launch: &LaunchScope<'_>, execution: &JobExecution) -> Result<Vec<Offer>> {
    let mut offers = launch.store.call(|queue| queue.offers(execution.id))?;
    offers.retain(|offer| offer.spec.for_helpers && offer.failure.is_none());
    Ok(offers)
}

/// Returns the instance for as long as the execution is open. Closes the execution if its owner is lost.
fn watch_owner(launch: &LaunchScope<'_>, execution: &JobExecution) -> Result<Option<JobInstance>> {
    let instance = launch.store.instance(execution.instance)?;
    match instance.filter(|seen| seen.status.is_open() && seen.attempts == execution.attempt) {
        Some(silent) if silent.status == BatchStatus::Unknown => {
            match close_if_lost(&launch.store, silent.id) {
                Err(Error::Refused(Refusal::AlreadyRunning, _)) => Ok(Some(silent)),
                closed => closed.map(|_| None),
            }
        }
        instance => Ok(instance),
    }
}

/// Works on an offer's partitions until none is free, and says if any was.
fn take_offer(
    launch: &LaunchScope<'_>,
    instance: &JobInstance,
    execution: &JobExecution,
    Offer { step: step_execution, visit, spec, free, .. }: &Offer,
) -> Result<bool> {
    let _span = spans::step(&spec.step).entered();
    let history = launch.store.history_of(instance)?;
    let step = launch.job.step(&spec.step).filter(|step| step.pipeline().is_some());
    let stored = history.manifests.iter().find(|stored| stored.id == spec.manifest);
    let visit = history.visits.iter().find(|recorded| recorded.id == *visit);
    let (Some(step), Some(stored @ StoredManifest { manifest, .. }), Some(visit)) =
        (step, stored, visit)
    else {
        return Err(Error::failed(format!("the job has no step {} to help with", spec.step)));
    };
    let owners = ExecutionScope::of_instance(launch, &history)?;
    let mut scope = StepScope::new(&owners, step, &FinishedSteps::new(&owners.launch.parameters));
    scope.cx.values = launch.parameters.reveal(&spec.values);
    scope.cx.stop = launch.stop.child();
    let repository = launch.store.id()?;
    scope.cx.idempotency_prefix =
        idempotency::prefix(repository, visit.id, Some(manifest), Some(&history), crate::now());
    scope.reject_limit = RejectLimit { limit: spec.max_rejects, records: manifest.records };
    let pinned = check_input(&scope, stored)?;
    let findings = pinned.as_ref().map(|pinned| &*pinned.findings);
    let progress = &overall(&visit.partitions);
    let opening = Opening { manifest, findings, progress, cache: &scope.open_cache(stored.id) };

    let token = crate::random();
    let added = launch.store.write(|queue| queue.add_helper(execution, &this_process(), token))?;
    let Some(Claimed { lease, mut heartbeat }) = added else { return Ok(false) };
    scope.notify_reading(progress.counts.read, manifest);
    let counts = &VisitCounts::of(&visit.partitions);
    let recorder = Recorder { scope: &scope, lease, step_execution: *step_execution, counts };
    let threads = scope.threads(usize::MAX).min(*free as usize);
    // A paused owner may hold the very locks that these threads are waiting for.
    let watch = || {
        if let Ok(None) = watch_owner(launch, execution) {
            launch.stop.raise();
        }
    };
    let worked =
        with_heartbeat(&mut *heartbeat, execution.lease, &launch.stop, &launch.pending, || {
            with_ticker(execution.lease, watch, || {
                PartitionWorkers { recorder, opening }.run(threads)
            })
        });
    // One try is enough, since the owner removes a helper that has gone silent.
    if let Some(Err(error)) =
        lease.helper.map(|id| launch.store.repository().remove_helper(&lease, id))
    {
        tracing::warn!("this process's partitions are not free until its lease runs out: {error}");
    }
    worked
}

/// Refuses to help unless this process sees the input that the owner has pinned. Returns the pin that
/// this process made for its own claim, if that found the same.
fn check_input(scope: &StepScope<'_>, stored: &StoredManifest) -> Result<Option<Arc<Pinned>>> {
    let cache = scope.launch.join_cache;
    let pinned = cache.and_then(|cache| cache.unused_pin(scope.step)).filter(|pinned| {
        let manifest = redact::manifest(&scope.launch.parameters, &pinned.manifest);
        input::is_same_pin(&manifest, &stored.manifest)
    });
    if pinned.is_none()
        && !cache.is_some_and(|cache| cache.knows(stored.id))
        && let Some(how) = scope.retrying(|| input::difference(scope, &stored.manifest))?
    {
        return Err(another_input(stored.instance, &how));
    }
    Ok(pinned)
}

pub(super) fn another_input(instance: InstanceId, how: &str) -> Error {
    let message = format!("instance {instance} has pinned another input than this one: {how}");
    Error::refused(Refusal::InputChanged, message).with_hint(format!(
        "give every process that joins the same input and options, and one shared {}",
        Setting::WorkDir
    ))
}
