//! What every part of one launch works with.

use std::sync::{Arc, atomic::AtomicU64};

use batch_core::{
    Error, ErrorKind, ErrorReport, InstanceKey, JobParameters, Owner, StopFlag,
    connector::OpenCache, store::JobRepository,
};

use super::{JoinCache, Launch, Store};
use crate::{Job, Step, event::Listener, listeners::Listeners, redact};

/// One request to run a job, from before it has looked at the history until it returns.
pub(crate) struct LaunchScope<'a> {
    pub(crate) job: &'a Job,
    pub(crate) options: &'a Launch,
    pub(crate) parameters: JobParameters,
    pub(crate) key: InstanceKey,
    pub(crate) store: Store,
    pub(crate) listeners: Arc<Listeners>,
    /// Raised by the caller's flag, and also by a fence or a stop request, which concern only this launch.
    pub(crate) stop: StopFlag,
    /// What sources and targets remember for the length of the launch.
    pub(crate) cache: Arc<OpenCache>,
    /// What a joined launch keeps from one execution to the next.
    pub(crate) join_cache: Option<&'a JoinCache>,
    pub(crate) is_dry_run: bool,
    /// How many records atomic steps have written, and not yet committed.
    pub(crate) pending: AtomicU64,
}

impl<'a> LaunchScope<'a> {
    pub(crate) fn new(
        repository: &Arc<dyn JobRepository>,
        listeners: &[Listener],
        job: &'a Job,
        options: &'a Launch,
        parameters: JobParameters,
    ) -> Self {
        let listeners = job.head.listeners.iter().chain(listeners).cloned().collect();
        let listeners = Arc::new(Listeners::new(listeners, parameters.clone()));
        Self {
            job,
            options,
            key: InstanceKey::of(job.name(), &parameters),
            parameters,
            store: Store::new(repository, options.retry, Arc::clone(&listeners)),
            listeners,
            stop: options.stop.as_ref().map(StopFlag::child).unwrap_or_default(),
            cache: Arc::default(),
            join_cache: None,
            is_dry_run: false,
            pending: AtomicU64::default(),
        }
    }

    /// Whether this process has been told to leave a joined launch.
    pub(crate) fn is_leaving(&self) -> bool {
        self.options.join && self.options.stop.as_ref().is_some_and(StopFlag::is_raised)
    }

    /// Reports an error as the failure of an execution. Once that exists, it is too late for the
    /// launch to be invalid or refused.
    pub(crate) fn failure(&self, error: &Error) -> ErrorReport {
        let mut report = redact::error(&self.parameters, error);
        report.kind = match report.kind {
            kept @ (ErrorKind::Stopped | ErrorKind::Unavailable | ErrorKind::InputChanged) => kept,
            ErrorKind::Failed
            | ErrorKind::Invalid
            | ErrorKind::Refused
            | ErrorKind::AlreadyComplete
            | ErrorKind::AlreadyRunning => ErrorKind::Failed,
        };
        report
    }

    /// Names the step in its error, unless it is the only step or merely passes on a branch's error.
    pub(crate) fn name_step(&self, step: &Step, mut error: ErrorReport) -> ErrorReport {
        if self.job.steps().len() > 1 && step.branches().is_empty() {
            error.message = format!("step {}: {}", step.name, error.message);
        }
        error
    }
}

pub(crate) fn this_process() -> Owner {
    let user = std::env::var("USER").or_else(|_| std::env::var("LOGNAME"));
    Owner {
        host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
        user: user.unwrap_or_else(|_| format!("uid {}", rustix::process::getuid().as_raw())),
        process: std::process::id(),
    }
}
