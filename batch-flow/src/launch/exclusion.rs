//! Keeping an instance from starting while another that it would disturb is unfinished.

use batch_core::{
    BatchStatus, InstanceId, JobInstance, JobParameters, Result, Role, store::InstanceFilter,
};

use crate::{
    conflict::{finish_first, is_running},
    scope::{ExecutionScope, FinishedSteps, LaunchScope, StepScope},
};

/// Refuses the launch if an instance that excludes it is unfinished.
///
/// For a launch that other instances can exclude, it returns the job's newest instance, or 0.
/// The claim holds only if that is still the newest, so that two launches cannot both pass.
pub(super) fn check_exclusive(execution: &ExecutionScope<'_>) -> Result<Option<InstanceId>> {
    let LaunchScope { job, parameters, key, store, .. } = execution.launch;
    let ours = shared_states(execution, parameters);
    if !job.head.exclusive && ours.iter().all(|state| matches!(state, Ok(None))) {
        return Ok(None);
    }
    let of_job = InstanceFilter { job: Some(job.name().into()), ..Default::default() };
    let newest = store.instances(&InstanceFilter { limit: Some(1), ..of_job.clone() })?.pop();
    let unfinished = store.instances(&InstanceFilter { unfinished: true, ..of_job })?;

    // Several may be unfinished from before the job was exclusive. The oldest goes first.
    let last = execution.history.as_ref().or(execution.previous.as_ref());
    let waiting = (last.map(|history| &history.instance))
        .filter(|last| !matches!(last.status, BatchStatus::Completed | BatchStatus::Abandoned));
    let goes_first =
        |other: &JobInstance| is_running(other) || waiting.is_none_or(|ours| other.id < ours.id);
    for other in unfinished.iter().rev().filter(|other| other.key != *key && goes_first(other)) {
        if job.head.exclusive {
            return Err(finish_first(other, "the job allows one unfinished instance at a time"));
        }
        let settings = parameters.iter().filter(|parameter| parameter.role != Role::Identifying);
        let parameters = other.parameters.iter().chain(settings).cloned().collect();
        let is_shared = |pair: (&Result<Option<String>>, Result<Option<String>>)| match pair {
            (Ok(ours), Ok(theirs)) => ours.is_some() && *ours == theirs,
            // A name that depends on a published value is not known yet, and may be the same.
            _ => true,
        };
        if ours.iter().zip(shared_states(execution, &parameters)).any(is_shared) {
            return Err(finish_first(other, "this launch would read on from where that one ends"));
        }
    }
    Ok(Some(newest.map_or(InstanceId(0), |newest| newest.id)))
}

/// What each step's input shares with other instances, in an instance with these parameters.
fn shared_states(
    execution: &ExecutionScope<'_>,
    parameters: &JobParameters,
) -> Vec<Result<Option<String>>> {
    let states = execution.launch.job.steps().into_iter().filter_map(|step| {
        let input = step.pinned_input()?;
        let mut cx = StepScope::new(execution, step, &FinishedSteps::new(parameters)).cx;
        cx.parameters = parameters.clone();
        Some(input.shared_state(&cx))
    });
    states.collect()
}
