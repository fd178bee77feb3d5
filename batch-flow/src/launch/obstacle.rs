//! Refusals that are caused by another instance than the one that was launched.

use std::{error::Error as _, fmt};

use batch_core::{BatchStatus, Error, JobInstance, Refusal};

/// The instance that a refusal is about. There is none if only a part of the input is a repeat, since
/// the launch must not pass for complete then.
#[derive(Debug)]
pub(super) struct Obstacle(pub(super) Option<JobInstance>);

impl Obstacle {
    /// The instance to report `error` under, for a launch that last looked at `seen`.
    pub(super) fn or_seen<'a>(
        error: &'a Error,
        seen: Option<&'a JobInstance>,
    ) -> Option<&'a JobInstance> {
        let Error::Refused(_, problem) = error else { return seen };
        let obstacle = problem.source().and_then(|source| source.downcast_ref::<Self>());
        obstacle.map_or(seen, |obstacle| obstacle.0.as_ref())
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("another instance is in the way")
    }
}

impl std::error::Error for Obstacle {}

/// Whether a live process works on the instance.
pub(super) fn is_running(instance: &JobInstance) -> bool {
    instance.status.is_open() && instance.status != BatchStatus::Unknown
}

/// Refuses a launch until `other` has finished, for the reason `why`.
pub(super) fn finish_first(other: &JobInstance, why: &str) -> Error {
    let (id, job, parameters) = (other.id, &other.job, &other.parameters);
    // A load's parameters may list thousands of files.
    let label = format!("{job} {parameters}");
    let label = if label.len() <= 100 { label.trim_end() } else { job };
    let error = if is_running(other) {
        Error::refused(
            Refusal::AlreadyRunning,
            format!("instance {id} ({label}) is running, and {why}"),
        )
        .with_hint(format!("wait for it to end, or run `batchctl stop {id}`"))
    } else {
        Error::refused(
            Refusal::WrongState,
            format!("instance {id} ({label}) is unfinished, and {why}"),
        )
        .with_hint(format!(
            "finish it with `batchctl restart {id}`, or give it up with \
                 `batchctl abandon {id} --reason WHY`, and then launch again"
        ))
    };
    error.with_source(Obstacle(Some(other.clone())))
}
