//! A repository that lasts as long as the process.

mod history;
mod life;
mod partitions;
mod repository;
mod state;

use std::sync::{Arc, Mutex, MutexGuard};

use batch_core::{Error, RepositoryId, Result, store::Lease};
use state::State;

use crate::lock;

/// Keeps the history in memory: for tests, and for a dry run where no database exists yet.
/// Clones share it.
#[derive(Clone)]
pub struct MemoryRepository {
    id: RepositoryId,
    state: Arc<Mutex<State>>,
}

impl MemoryRepository {
    /// An empty repository.
    pub fn new() -> Self {
        Self { id: RepositoryId(crate::random()), state: Arc::default() }
    }

    /// Makes so many of the next calls fail as if a database were out of reach.
    pub fn fail_next(&self, calls: u64) {
        lock(&self.state).failing = calls;
    }

    fn connect(&self) -> Result<MutexGuard<'_, State>> {
        let mut state = lock(&self.state);
        if state.failing > 0 {
            state.failing -= 1;
            return Err(Error::transient("the in-memory repository is out of reach"));
        }
        Ok(state)
    }

    fn connect_under(&self, lease: &Lease) -> Result<MutexGuard<'_, State>> {
        let state = self.connect()?;
        let term = state.instances.get(&lease.instance).map(|instance| instance.term);
        if term == Some(lease.term) { Ok(state) } else { Err(Error::Fenced) }
    }
}

impl Default for MemoryRepository {
    fn default() -> Self {
        Self::new()
    }
}
