//! The repository, with every call tried again after a transient error.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use batch_core::{Error, Result, store::JobRepository};

use crate::{Launcher, Retry, audience::Audience, retry::Backoff, testing::Tripwire};

pub(crate) struct Store {
    repository: Arc<dyn JobRepository>,
    tripwire: Option<Arc<Tripwire>>,
    retry: Retry,
    audience: Arc<Audience>,
    impatient: AtomicBool,
}

impl Store {
    pub(crate) fn new(launcher: &Launcher, retry: Retry, audience: &Arc<Audience>) -> Self {
        let Launcher { repository, tripwire, .. } = launcher.clone();
        let (audience, impatient) = (Arc::clone(audience), AtomicBool::new(false));
        Self { repository, tripwire, retry, audience, impatient }
    }

    /// A call that records a run's progress.
    pub(crate) fn write<T>(&self, call: impl Fn(&dyn JobRepository) -> Result<T>) -> Result<T> {
        self.commit_point()?;
        let written = self.call(call)?;
        self.commit_point().map(|()| written)
    }

    /// Where the test kit may crash the run.
    pub(crate) fn commit_point(&self) -> Result<()> {
        self.tripwire.as_ref().map_or(Ok(()), |wire| wire.pass())
    }

    pub(crate) fn repository(&self) -> Arc<dyn JobRepository> {
        Arc::clone(&self.repository)
    }

    pub(crate) fn call<T>(&self, call: impl Fn(&dyn JobRepository) -> Result<T>) -> Result<T> {
        let impatient = self.impatient.load(Ordering::Relaxed);
        let retry = if impatient { Retry::attempts(1) } else { self.retry };
        let tell = |error: &Error, failures, delay: Duration| {
            self.audience.retrying(None, error, failures, delay);
        };
        let result = Backoff::new(retry, None, &tell).run(|| call(&*self.repository));
        self.impatient.store(matches!(result, Err(Error::Transient(_))), Ordering::Relaxed);
        result
    }

    /// Gives each call one try until one gets through, so that a run does not wait out the same
    /// outage again for each thing that it has left to record.
    pub(crate) fn lose_patience(&self) {
        self.impatient.store(true, Ordering::Relaxed);
    }
}
