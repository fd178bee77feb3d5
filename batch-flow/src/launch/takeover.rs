//! Taking an instance from an owner that is gone: closing its execution, and fencing its targets.
//!
//! Whoever judges an unfinished instance does both first. Until then, "nothing was committed" may be false.

use std::sync::Arc;

use batch_core::{
    BatchStatus, Error, InstanceId, JobExecution, Result,
    restart::InstanceHistory,
    store::{Lease, Liveness},
};

use crate::{
    commit::{catch_up_slot, possibly_ahead},
    conflict::already_running,
    scope::{ExecutionScope, FinishedSteps, LaunchScope, StepScope, Store},
};

/// Who has closed an execution.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ClosedBy {
    /// This process, because the owner was lost.
    Us,
    Another,
}

pub(super) fn open_execution(store: &Store, instance: InstanceId) -> Result<Option<JobExecution>> {
    let last = store.call(|history| history.executions(instance))?.pop();
    Ok(last.filter(|execution| execution.status.is_open()))
}

/// Watches the instance's open execution, and closes it if its owner is lost. Refuses if it is running.
pub(super) fn close_if_lost(store: &Store, instance: InstanceId) -> Result<ClosedBy> {
    let Some(execution) = open_execution(store, instance)? else { return Ok(ClosedBy::Another) };
    match store.call(|repository| repository.watch(&execution))? {
        Liveness::Alive => Err(already_running(&execution)),
        Liveness::Lost => {
            store.call(|repository| repository.close_lost(&execution)).map(|()| ClosedBy::Us)
        }
        Liveness::Ended => Ok(ClosedBy::Another),
    }
}

/// Shuts earlier executions out of the targets of unfinished visits, and adds what they had committed
/// there to `history`. Returns the error of a target that can be reached, but not fenced.
pub(super) fn catch_up(
    launch: &LaunchScope<'_>,
    history: &mut Arc<InstanceHistory>,
) -> Result<Option<Error>> {
    let (instance, Some(last)) = (&history.instance, history.executions.last()) else {
        return Ok(None);
    };
    let lease = Lease::of_owner(launch.store.id()?, instance.id, last.id, instance.term);
    let execution = ExecutionScope::of_instance(launch, history)?;
    let finished = FinishedSteps::of(&launch.parameters, history.route());
    let (mut unfenced, mut was_behind) = (None, false);
    for visit in history.route().filter(|visit| visit.status != BatchStatus::Completed) {
        let Some(step) = launch.job.step(&visit.name) else { continue };
        let scope = StepScope::new(&execution, step, &finished);
        for progress in possibly_ahead(&visit.partitions) {
            match catch_up_slot(&scope, &lease, progress) {
                Ok(recorded) => was_behind |= recorded,
                Err(error @ (Error::Failed(_) | Error::Invalid(_))) => unfenced = Some(error),
                Err(error) => return Err(error),
            }
        }
    }
    if was_behind {
        *history = launch.store.history_of(instance)?;
    }
    Ok(unfenced)
}
