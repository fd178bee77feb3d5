//! What every part of one launch works with.

use std::{
    path::PathBuf,
    sync::{Arc, LazyLock},
    thread,
    time::Duration,
};

use batch_core::{
    Context, Error, InstanceId, InstanceKey, JobInstance, JobParameters, Link, LinkKind,
    ManifestId, Owner, Result, StopFlag,
    connector::{Correction, Notice, OpenCache, Orphans},
    store::History,
};

use super::{Launcher, Past, allowances::Allowances, help::Memory, work_dir::work_dir};
use crate::{
    Event, Job, Launch, Step, audience::Audience, retry::Backoff, run::Trail, step::unwinding,
    store::Store,
};

/// Where an execution's invocation remembers what its correction does with orphans.
pub(super) const ORPHANS: &str = "correction.orphans";

pub(crate) struct Session<'a> {
    pub(crate) job: &'a Job,
    pub(crate) launch: &'a Launch,
    pub(crate) parameters: JobParameters,
    pub(crate) key: InstanceKey,
    pub(crate) store: Store,
    pub(crate) audience: Arc<Audience>,
    /// Raised by the caller's flag, and also by a fence or a stop request, which concern only this launch.
    pub(crate) stop: StopFlag,
    /// What sources and targets remember during the launch.
    pub(super) kept: Arc<OpenCache>,
    /// What a joined launch keeps from one execution to the next.
    pub(super) memory: Option<&'a Memory>,
}

/// What a step's context says of its instance.
#[derive(Clone)]
pub(crate) struct Scope {
    pub(crate) instance: Option<InstanceId>,
    pub(crate) revision: u32,
    pub(crate) link: Option<Link>,
    pub(crate) orphans: Option<Orphans>,
    pub(crate) work_dir: PathBuf,
    pub(crate) allowances: Allowances,
}

impl<'a> Session<'a> {
    pub(super) fn new(
        launcher: &Launcher,
        job: &'a Job,
        launch: &'a Launch,
        parameters: JobParameters,
    ) -> Self {
        let listeners = job.head.listeners.iter().chain(&launcher.listeners).cloned().collect();
        let audience = Arc::new(Audience::new(listeners, parameters.clone()));
        Self {
            job,
            launch,
            key: InstanceKey::of(job.name(), &parameters),
            parameters,
            store: Store::new(launcher, launch.retry, &audience),
            audience,
            stop: launch.stop.as_ref().map(StopFlag::narrower).unwrap_or_default(),
            kept: Arc::default(),
            memory: None,
        }
    }

    /// Whether this process has been told to leave a joined launch.
    pub(crate) fn is_leaving(&self) -> bool {
        self.launch.join && self.launch.stop.as_ref().is_some_and(StopFlag::is_raised)
    }

    /// Where a step's source keeps what it has made of this input.
    pub(crate) fn kept(&self, step: &Step, manifest: ManifestId) -> Arc<OpenCache> {
        self.memory.map(|memory| memory.kept(step, manifest)).unwrap_or_default()
    }

    /// As many as were asked for, or else one for each core, up to `most`.
    pub(crate) fn threads(&self, step: &Step, most: usize) -> usize {
        // Counting them reads several files.
        static CORES: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
        self.launch.threads.or(step.threads).unwrap_or_else(|| most.min(*CORES))
    }

    pub(super) fn scope_of(&self, past: &Past) -> Result<Scope> {
        let JobInstance { id, revision, link, .. } = &past.instance;
        let stored = past.executions.last().map(|last| last.invocation.get(ORPHANS)).transpose()?;
        let scope = self.new_scope(*revision, link.clone())?;
        Ok(Scope { instance: Some(*id), orphans: scope.orphans.or(stored.flatten()), ..scope })
    }

    pub(super) fn new_scope(&self, revision: u32, link: Option<Link>) -> Result<Scope> {
        let work_dir = work_dir(&self.store, self.launch, &self.key, revision)?;
        Ok(Scope {
            instance: None,
            allowances: Allowances::of_launch(self.launch),
            revision,
            link,
            orphans: self.launch.orphans,
            work_dir,
        })
    }

    pub(crate) fn context(&self, scope: &Scope, step: &Step, trail: &Trail) -> Context {
        let corrects = scope.link.as_ref().filter(|link| link.kind == LinkKind::Corrects);
        let (audience, name) = (Arc::clone(&self.audience), step.name.clone());
        Context {
            job: self.job.name().to_owned(),
            step: step.name.clone(),
            instance: scope.instance,
            parameters: self.parameters.clone(),
            values: self.parameters.reveal(trail.values()),
            work_dir: scope.work_dir.clone(),
            correction: corrects.map(|link| Correction { of: link.to, orphans: scope.orphans }),
            full_refresh: self.launch.full_refresh || self.job.head.full_refresh,
            retry_for: step.retry.unwrap_or(self.launch.retry).time(),
            history: self.store.repository() as Arc<dyn History>,
            stop: self.stop.clone(),
            idempotency_prefix: String::new(),
            kept: Arc::clone(&self.kept),
            observer: Arc::new(move |notice| match notice {
                Notice::Pinning { done, total } => {
                    audience.tell(&Event::Pinning { step: &name, done, total });
                }
                Notice::Note(text) => audience.note(&name, text),
                _ => {}
            }),
        }
    }

    /// Lends out the step's rule for trying again.
    pub(crate) fn with_backoff<T>(
        &self,
        step: &Step,
        stop: &StopFlag,
        work: impl FnOnce(Backoff<'_>) -> T,
    ) -> T {
        let tell = |error: &Error, failures, delay: Duration| {
            self.audience.retrying(Some(&step.name), error, failures, delay);
        };
        work(Backoff::new(step.retry.unwrap_or(self.launch.retry), Some(stop), &tell))
    }

    /// Calls a step's own code, and again after a transient error.
    pub(crate) fn attempt<T>(&self, step: &Step, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        self.with_backoff(step, &self.stop, |backoff| {
            backoff.run(|| unwinding(&mut work).map_err(|error| step.policy.sort(error)))
        })
    }
}

/// This process.
pub(crate) fn owner() -> Owner {
    let user = std::env::var("USER").or_else(|_| std::env::var("LOGNAME"));
    Owner {
        host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
        user: user.unwrap_or_else(|_| format!("uid {}", rustix::process::getuid().as_raw())),
        process: std::process::id(),
    }
}
