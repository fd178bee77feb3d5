//! What a step saw of its table a moment ago.
//!
//! A step asks what its table wants, has its pin reviewed, and opens the table. For a small input,
//! reading the catalogue three times over would take longer than writing the rows.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use batch_core::Context;

use crate::sql::catalog::Table;

/// After a pin that takes longer, one more look costs nothing that counts.
const FRESH: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Default)]
pub(crate) struct LastLook(Arc<Mutex<Option<Remembered>>>);

/// A table as it was at one moment.
#[derive(Debug, Clone)]
pub(crate) struct Look {
    pub(crate) table: Table,
    pub(crate) has_rows: bool,
}

#[derive(Debug)]
struct Remembered {
    look: Option<Look>,
    at: Instant,
    /// One job may run several instances at once, and each has its own work folder.
    by: (PathBuf, String),
}

impl LastLook {
    pub(crate) fn remember(&self, cx: &Context, look: Option<Look>) {
        let by = (cx.work_dir.clone(), cx.step.clone());
        *self.lock() = Some(Remembered { look, at: Instant::now(), by });
    }

    /// What this step has just seen, which may be that there is no table.
    pub(crate) fn recall(&self, cx: &Context) -> Option<Option<Look>> {
        let last = self.lock();
        let is_ours = |last: &&Remembered| last.by.0 == cx.work_dir && last.by.1 == cx.step;
        let fresh = last.as_ref().filter(is_ours).filter(|last| last.at.elapsed() < FRESH);
        fresh.map(|last| last.look.clone())
    }

    /// Once a step writes, what it saw before no longer holds.
    pub(crate) fn forget(&self) {
        *self.lock() = None;
    }

    fn lock(&self) -> MutexGuard<'_, Option<Remembered>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
