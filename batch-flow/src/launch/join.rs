//! One launch that many processes make together.

use std::sync::Arc;

use batch_core::{
    BatchStatus, Error, InstanceId, Interruption, JobExecution, JobInstance, Refusal, Result,
    restart::{InputState, InstanceHistory},
};

use super::{
    Launcher,
    claim::claim_as_seen,
    helper::{another_input, help},
    launcher::{LaunchResult, ended, not_started, run_claimed},
    takeover::open_execution,
};
use crate::{
    Launch, OnChanged, Report, conflict, input,
    scope::{ExecutionScope, JoinCache, LaunchScope},
};

/// Owns the instance, helps its owner or takes over from it, until an execution ends by itself.
pub(super) fn join(launcher: &Launcher, asked: &LaunchScope<'_>) -> LaunchResult {
    let (cache, mut has_met_others) = (JoinCache::default(), false);
    // What the launch asked for has been done by whoever came first.
    let on_changed = Some(OnChanged::Refuse);
    let taking_over = Launch { on_changed, correct: None, from: None, ..asked.options.clone() };
    loop {
        // Each round has a scope of its own, since a fence leaves the stop flag raised.
        let options = if has_met_others { &taking_over } else { asked.options };
        let mut launch = launcher.scope(asked.job, options)?;
        (launch.cache, launch.join_cache) = (Arc::clone(&asked.cache), Some(&cache));
        let latest = launch.store.latest(&launch.key);
        let seen = latest.map_err(|error| not_started(&launch, None, &error))?;
        match take_part(&launch, asked.options, seen.as_ref(), has_met_others) {
            Ok(Some(result)) => return result,
            Ok(None) => has_met_others = true,
            Err(error) => return Err(not_started(&launch, seen.as_ref(), &error)),
        }
    }
}

/// Takes part in one execution of the latest instance. Returns nothing if the launch goes on.
fn take_part(
    launch: &LaunchScope<'_>,
    asked: &Launch,
    seen: Option<&JobInstance>,
    has_met_others: bool,
) -> Result<Option<LaunchResult>> {
    if let Some(instance) = seen.filter(|instance| instance.status.is_open()) {
        if let Some(execution) = open_execution(&launch.store, instance.id)? {
            check_same_launch(launch, asked, instance, &execution)?;
            help(launch, &execution)?;
        }
        return if launch.is_leaving() { Err(Error::Stopped) } else { Ok(None) };
    }
    if let Some(instance) = seen.filter(|_| has_met_others) {
        let history = launch.store.history_of(instance)?;
        let Some(last) = history.executions.last().filter(|last| !last.status.is_open()) else {
            return Ok(None);
        };
        check_same_launch(launch, asked, instance, last)?;
        if last.interruption().is_none() && instance.status != BatchStatus::Abandoned {
            check_same_input(launch, &history)?;
            return result_of(launch, instance.id, last.attempt).map(Some);
        }
    }
    match claim_as_seen(launch, seen, has_met_others) {
        Ok(None) => Ok(None),
        Ok(Some((execution, claimed))) => Ok(match run_claimed(&execution, claimed) {
            (_, Some(Interruption::Lost)) if !launch.is_leaving() => None,
            (result, _) => Some(result),
        }),
        Err(error @ Error::Refused(Refusal::AlreadyComplete, _)) => {
            match conflict::instance_of(&error, seen) {
                Some(complete) => result_of(launch, complete.id, complete.attempts).map(Some),
                None => Err(error),
            }
        }
        Err(error) => Err(error),
    }
}

fn check_same_launch(
    launch: &LaunchScope<'_>,
    asked: &Launch,
    instance: &JobInstance,
    execution: &JobExecution,
) -> Result<()> {
    let is_that_correction =
        |reason: &String| instance.is_correction_for(&launch.parameters.redact(reason));
    if !asked.correct.as_ref().is_none_or(is_that_correction)
        || asked.restarts.is_some_and(|meant| meant != instance.id)
    {
        return Err(conflict::already_running(execution));
    }
    let what = if execution.definition != launch.job.definition() {
        "another definition of the job".to_owned()
    } else if execution.parameters != launch.parameters.public() {
        format!("the parameters {}", execution.parameters)
    } else {
        return Ok(());
    };
    let message = format!("instance {} was launched with {what}", instance.id);
    Err(Error::refused(Refusal::WrongState, message)
        .with_hint("give every process that joins the same job and the same parameters"))
}

/// Keeps a process that only stood by from taking another input's success for its own.
fn check_same_input(launch: &LaunchScope<'_>, history: &Arc<InstanceHistory>) -> Result<()> {
    if history.instance.status == BatchStatus::Completed
        && !launch.join_cache.is_some_and(JoinCache::has_input)
        && let InputState::Changed(how) =
            input::compare_consumed(&ExecutionScope::of_instance(launch, history)?, history)?
    {
        return Err(another_input(history.instance.id, &how));
    }
    Ok(())
}

/// The result of an execution that another process has run.
fn result_of(launch: &LaunchScope<'_>, instance: InstanceId, attempt: u32) -> Result<LaunchResult> {
    let reports = launch.store.call(|history| Report::attempts(history, instance))?;
    let report = reports.into_iter().find(|report| report.attempt == attempt);
    Ok(ended(launch, report.ok_or_else(|| Error::failed("the history lacks an attempt"))?))
}
