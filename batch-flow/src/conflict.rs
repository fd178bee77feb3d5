//! Refusals because a process is at work, or because another instance is in the way.

use std::error::Error as _;

use batch_core::{BatchStatus, Error, JobExecution, JobInstance, Owner, Refusal, Remedy};

/// The source of a refusal that is about another instance than the one that was launched.
///
/// It names no instance if only a part of the input is a repeat, since the launch must not pass for
/// complete then.
#[derive(Debug, thiserror::Error)]
#[error("another instance is in the way")]
pub(crate) struct Conflict(pub(crate) Option<JobInstance>);

/// The instance to report `error` under, for a launch that last looked at `seen`.
pub(crate) fn instance_of<'a>(
    error: &'a Error,
    seen: Option<&'a JobInstance>,
) -> Option<&'a JobInstance> {
    let Error::Refused(_, problem) = error else { return seen };
    let conflict = problem.source().and_then(|source| source.downcast_ref::<Conflict>());
    conflict.map_or(seen, |conflict| conflict.0.as_ref())
}

/// Whether a live process works on the instance.
pub(crate) fn is_running(instance: &JobInstance) -> bool {
    instance.status.is_open() && instance.status != BatchStatus::Unknown
}

pub(crate) fn already_running(execution: &JobExecution) -> Error {
    let (id, Owner { host, process, .. }) = (execution.instance, &execution.owner);
    let message = format!("instance {id} is already running, as process {process} on {host}");
    Error::refused(Refusal::AlreadyRunning, message)
        .with_hint(format!("wait for it to end, or run {}", Remedy::Stop(id)))
}

/// Refuses a launch until `other` has finished, for the reason `why`.
pub(crate) fn finish_first(other: &JobInstance, why: &str) -> Error {
    let (id, job, parameters) = (other.id, &other.job, &other.parameters);
    // A load's parameters may list thousands of files.
    let label = format!("{job} {parameters}");
    let label = if label.len() <= 100 { label.trim_end() } else { job };
    let (refusal, state, hint) = if is_running(other) {
        let hint = format!("wait for it to end, or run {}", Remedy::Stop(id));
        (Refusal::AlreadyRunning, "running", hint)
    } else {
        let (restart, abandon) = (Remedy::Restart(id), Remedy::Abandon(id));
        let hint = format!(
            "finish it with {restart}, or give it up with {abandon}, and then launch again"
        );
        (Refusal::WrongState, "unfinished", hint)
    };
    Error::refused(refusal, format!("instance {id} ({label}) is {state}, and {why}"))
        .with_hint(hint)
        .with_source(Conflict(Some(other.clone())))
}
