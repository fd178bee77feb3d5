//! The repository, with every call tried again after a transient error.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use batch_core::{Error, JobRepository, Result};

use crate::{Retry, audience::Audience, retry::Backoff};

pub(crate) struct Store {
    repository: Arc<dyn JobRepository>,
    retry: Retry,
    audience: Arc<Audience>,
    impatient: AtomicBool,
}

impl Store {
    pub(crate) fn new(
        repository: &Arc<dyn JobRepository>,
        retry: Retry,
        audience: &Arc<Audience>,
    ) -> Self {
        let (repository, audience) = (Arc::clone(repository), Arc::clone(audience));
        Self { repository, retry, audience, impatient: AtomicBool::new(false) }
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
