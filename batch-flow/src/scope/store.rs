//! The repository, with every call tried again after a transient error.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use batch_core::{
    ActionKind, Error, InstanceId, InstanceKey, JobInstance, RepositoryId, Result,
    restart::InstanceHistory,
    store::{InstanceFilter, JobRepository},
};

use super::this_process;
use crate::{Retry, listeners::Listeners, retry::Backoff};

/// Called just before and after each thing that a run records. Its error takes the write's place.
pub(crate) type CommitHook = Arc<dyn Fn() -> Result<()> + Send + Sync>;

pub(crate) struct Store {
    repository: Arc<dyn JobRepository>,
    retry: Retry,
    listeners: Arc<Listeners>,
    /// Whether the repository is taken to be out of reach, so that each call gets only one try.
    fails_fast: AtomicBool,
    pub(crate) commit_hook: Option<CommitHook>,
}

impl Store {
    pub(crate) fn new(
        repository: &Arc<dyn JobRepository>,
        retry: Retry,
        listeners: Arc<Listeners>,
    ) -> Self {
        let (repository, fails_fast) = (Arc::clone(repository), AtomicBool::new(false));
        Self { repository, retry, listeners, fails_fast, commit_hook: None }
    }

    /// The repository itself, for a call that is tried only once.
    pub(crate) fn repository(&self) -> Arc<dyn JobRepository> {
        Arc::clone(&self.repository)
    }

    pub(crate) fn call<T>(&self, call: impl Fn(&dyn JobRepository) -> Result<T>) -> Result<T> {
        let fails_fast = self.fails_fast.load(Ordering::Relaxed);
        let retry = if fails_fast { Retry::attempts(1) } else { self.retry };
        let backoff = Backoff::new(retry, None, self.listeners.on_retry(None));
        let result = backoff.run(|| call(&*self.repository));
        self.fails_fast.store(matches!(result, Err(Error::Transient(_))), Ordering::Relaxed);
        result
    }

    /// Makes a call that records a run's progress.
    pub(crate) fn write<T>(&self, call: impl Fn(&dyn JobRepository) -> Result<T>) -> Result<T> {
        self.commit_point()?;
        let written = self.call(call)?;
        self.commit_point().map(|()| written)
    }

    pub(crate) fn commit_point(&self) -> Result<()> {
        self.commit_hook.as_ref().map_or(Ok(()), |hook| hook())
    }

    /// Gives each call one try until one gets through, so that a run does not wait out the same
    /// outage again for each thing that it has left to record.
    pub(crate) fn fail_fast(&self) {
        self.fails_fast.store(true, Ordering::Relaxed);
    }

    pub(crate) fn id(&self) -> Result<RepositoryId> {
        self.call(|history| history.id())
    }

    pub(crate) fn instance(&self, id: InstanceId) -> Result<Option<JobInstance>> {
        self.call(|history| history.instance(id))
    }

    pub(crate) fn instances(&self, filter: &InstanceFilter) -> Result<Vec<JobInstance>> {
        self.call(|history| history.instances(filter))
    }

    pub(crate) fn latest(&self, key: &InstanceKey) -> Result<Option<JobInstance>> {
        self.call(|history| history.latest(key))
    }

    /// Whether a later revision has taken the instance's place.
    pub(crate) fn is_replaced(&self, instance: &JobInstance) -> Result<bool> {
        Ok(self.latest(&instance.key)?.is_some_and(|latest| latest.id != instance.id))
    }

    pub(crate) fn history_of(&self, instance: &JobInstance) -> Result<Arc<InstanceHistory>> {
        self.call(|history| InstanceHistory::read(history, instance)).map(Arc::new)
    }

    /// Records what this process has done for an operator.
    pub(crate) fn record_action(&self, id: InstanceId, kind: ActionKind, why: &str) -> Result<()> {
        let (at, owner) = (chrono::Utc::now(), this_process());
        let action = batch_core::Action { kind, reason: why.to_owned(), at, owner };
        self.call(|repository| repository.record_action(id, &action))
    }
}
