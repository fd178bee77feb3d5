//! Claiming the instance for what a launch has decided to do.

use batch_core::{
    BatchStatus, Error, InstanceId, JobInstance, Refusal, Result,
    connector::{Input, Pinned},
    store::{Claim, Claimant, Claimed},
};

use super::{
    decide::decide,
    exclusion::check_exclusive,
    takeover::{ClosedBy, catch_up, close_if_lost},
};
use crate::{
    input::{self, Leftovers},
    lock,
    scope::{EarlyPin, ExecutionScope, LaunchScope, StepScope, this_process, work_dir},
};

/// Looks, decides and claims, until a claim or a refusal holds. `seen` is the instance last looked at.
pub(super) fn claim<'a>(
    launch: &'a LaunchScope<'a>,
    seen: &mut Option<JobInstance>,
) -> Result<(ExecutionScope<'a>, Claimed)> {
    // Whether another launch has worked on the instance since this one began.
    let mut raced = false;
    loop {
        *seen = launch.store.latest(&launch.key)?;
        if let Some(open) = seen.as_ref().filter(|instance| instance.status.is_open()) {
            raced |= close_if_lost(&launch.store, open.id)? == ClosedBy::Another;
            continue;
        }
        if let Some(won) = claim_as_seen(launch, seen.as_ref(), raced)? {
            return Ok(won);
        }
        raced = true;
    }
}

/// Decides and claims once. Returns nothing if another launch has got in first.
pub(super) fn claim_as_seen<'a>(
    launch: &'a LaunchScope<'a>,
    seen: Option<&JobInstance>,
    raced: bool,
) -> Result<Option<(ExecutionScope<'a>, Claimed)>> {
    let prepared = decide(launch, seen, raced, catch_up).and_then(|execution| {
        // Before the pin, which may read where another instance has ended.
        let newest_of_job = check_exclusive(&execution)?;
        pin_early(&execution).map(|()| (execution, newest_of_job))
    });
    match prepared {
        Ok((execution, newest_of_job)) => try_claim(execution, newest_of_job),
        Err(error @ (Error::Stopped | Error::Transient(_))) => Err(error),
        // What went wrong may be no more than the work of a launch that got in first.
        Err(_) if launch.store.latest(&launch.key)?.as_ref() != seen => Ok(None),
        Err(error @ Error::Refused(Refusal::AlreadyComplete, _)) => {
            let complete = seen.filter(|seen| seen.status == BatchStatus::Completed);
            complete.map_or(Ok(()), |seen| input::release(launch, seen.id)).and(Err(error))
        }
        Err(error) => Err(error),
    }
}

/// The latest instance and the refusal, if the instance is complete and has nothing to archive.
pub(super) fn refusal_as_complete<'a>(launch: &'a LaunchScope<'a>) -> Option<(JobInstance, Error)> {
    let latest = launch.store.latest(&launch.key).ok()??;
    if latest.status != BatchStatus::Completed || input::may_archive(launch) {
        return None;
    }
    match decide(launch, Some(&latest), false, catch_up) {
        Err(error @ Error::Refused(Refusal::AlreadyComplete, _)) => {
            input::release(launch, latest.id).is_ok().then_some((latest, error))
        }
        _ => None,
    }
}

/// Pins what can be pinned now, so that a launch that cannot work leaves no execution behind.
///
/// That is the first step's input. A new correction also tries its later chunk steps, whose targets
/// may refuse it for the orphans that it would leave.
fn pin_early(execution: &ExecutionScope<'_>) -> Result<()> {
    let (launch, finished, first) =
        (execution.launch, execution.kept_steps(), execution.first_to_run());
    let is_new_correction = execution.correction().is_some() && execution.history.is_none();
    for step in launch.job.steps() {
        let is_first = first.is_some_and(|first| first.name == step.name);
        let may_orphan = is_new_correction && step.pipeline().is_some();
        let is_due = (is_first || may_orphan) && execution.resumed(step).is_none();
        let Some(input) = step.pinned_input().filter(|_| is_due) else { continue };
        let mut scope = StepScope::new(execution, step, &finished);
        scope.cx.stop = step.stop_within(&launch.stop);
        let result = scope.retrying(|| match is_first {
            true => input::pin_new_files(&scope, input, Leftovers::Archive),
            false => pin_if_there(&scope, input),
        });
        let result = result.map_err(|error| match error {
            Error::Stopped => step.timeout_error(&scope.cx.stop, &launch.stop).unwrap_or(error),
            other => other,
        });
        match result {
            Err(error @ (Error::Refused(..) | Error::Stopped)) => return give_up(execution, error),
            Err(error @ Error::Invalid(_)) if is_first => return give_up(execution, error),
            result if is_first => {
                *lock(&execution.early_pin) = Some(EarlyPin { step: step.name.clone(), result });
            }
            // The steps before it may yet change its input or its table, so it pins again.
            _ => drop(launch.listeners.take_notes(Some(&step.name))),
        }
    }
    Ok(())
}

fn pin_if_there(scope: &StepScope<'_>, input: &dyn Input) -> Result<Option<Pinned>> {
    let is_there = input.outlives_instance(&scope.cx)? && input.is_present(&scope.cx)?;
    if is_there { input::pin(scope, input) } else { Ok(None) }
}

/// Removes what a pin has left in the work folder, unless that folder belongs to an instance, and fails.
fn give_up(execution: &ExecutionScope<'_>, error: Error) -> Result<()> {
    let latest = execution.launch.store.latest(&execution.launch.key)?;
    if latest.is_none_or(|latest| latest.revision < execution.revision) {
        work_dir::remove(&execution.work_dir);
    }
    Err(error)
}

fn try_claim(
    mut execution: ExecutionScope<'_>,
    newest_of_job: Option<InstanceId>,
) -> Result<Option<(ExecutionScope<'_>, Claimed)>> {
    let launch = execution.launch;
    launch.stop.check()?;
    execution.started_at = crate::now();
    let claim = Claim {
        instance: match &execution.history {
            Some(history) => Claimant::Restart(&history.instance),
            None => Claimant::New {
                job: launch.job.name(),
                key: &launch.key,
                after: execution.previous.as_ref().map(|previous| &previous.instance),
                link: execution.link.clone(),
            },
        },
        newest_of_job,
        token: crate::random(),
        parameters: &launch.parameters,
        definition: &launch.job.definition(),
        invocation: &execution.invocation()?,
        owner: &this_process(),
        lease: launch.options.lease(),
        at: execution.started_at,
    };
    let Some(claimed) = launch.store.call(|repository| repository.claim(&claim))? else {
        if let Some((cache, pin)) = launch.join_cache.zip(lock(&execution.early_pin).take()) {
            cache.keep_unused(pin);
        }
        return Ok(None);
    };
    execution.instance = Some(claimed.lease.instance);
    Ok(Some((execution, claimed)))
}
