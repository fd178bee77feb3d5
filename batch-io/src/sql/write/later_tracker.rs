//! Keeping up with later instances while a step writes.

use std::sync::{
    Arc, Mutex, OnceLock, PoisonError,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use batch_core::{
    Error, InstanceId, Result, Term,
    connector::{Notice, Opening},
};
use batch_repository::Connection;

use super::{bisect::Committer, open::OpenTable};
use crate::sql::{
    dialect::Plan,
    later::{LaterLoads, instance_place},
};

/// What was last read of later instances. The partitions of a step share it.
#[derive(Default)]
struct LastRead(Mutex<Option<Arc<LaterLoads>>>);

/// Tells one step what later instances have delivered to its table.
#[derive(Default)]
pub(crate) struct LaterTracker {
    /// The instance's place, if it is a restart, correction or replay.
    place: OnceLock<Option<InstanceId>>,
    last_read: Arc<LastRead>,
    has_noted: AtomicBool,
}

impl LaterTracker {
    pub(crate) fn new(opening: &Opening<'_>) -> Result<Self> {
        let last_read = match opening.progress.range {
            Some(_) => opening.cache.get_or_make(|| Ok(LastRead::default()))?,
            None => Arc::default(),
        };
        Ok(Self { last_read, ..Self::default() })
    }
}

impl OpenTable<'_> {
    /// What later instances have delivered, or None if the step need not yield to any. This may
    /// wait for a running instance, so no transaction may be open.
    pub(crate) fn later(&self, plan: &Plan) -> Result<Option<Arc<LaterLoads>>> {
        let Self { committer, tracker, target, .. } = self;
        if plan.key == 0 {
            return Ok(None);
        }
        let mut last_read = tracker.last_read.0.lock().unwrap_or_else(PoisonError::into_inner);
        let place = match tracker.place.get() {
            Some(place) => *place,
            None => {
                // A rehearsal has an instance only if it stands for a restart.
                let is_restart = committer.lease.is_none_or(|lease| lease.term != Term::FIRST);
                let place = instance_place(&committer.cx, is_restart)?;
                *tracker.place.get_or_init(|| place)
            }
        };
        let Some(place) = place else { return Ok(None) };
        if last_read.is_none() {
            let table = (&target.database, &target.destination());
            *last_read = Some(Arc::new(LaterLoads::read(&committer.cx, table, plan, place)?));
        }
        Ok(last_read.clone())
    }

    /// Checks, at the end of a transaction, that `later` is still current. If another instance has
    /// begun or committed since, the error makes the runner repeat the transaction.
    pub(crate) fn confirm_later(
        &self,
        later: Option<&Arc<LaterLoads>>,
        connection: &mut Connection,
    ) -> Result<()> {
        let Self { committer: Committer { cx, database, .. }, tracker, target, .. } = self;
        let Some(later) = later else { return Ok(()) };
        let mut writers =
            database.writers_after(cx, connection, &target.destination(), later.place)?;
        writers.retain(|writer| Some(writer.instance) != cx.instance);
        if writers == later.writers {
            return Ok(());
        }
        // Whoever holds the lock may be waiting for an instance that waits for this transaction.
        if let Ok(mut last_read) = tracker.last_read.0.try_lock() {
            last_read.take_if(|last| Arc::ptr_eq(last, later));
        }
        Err(Error::RolledBack)
    }

    /// Says in the summary, once, why something was not written.
    pub(crate) fn note_yielding(&self, to: InstanceId) {
        if !self.tracker.has_noted.swap(true, Relaxed) {
            self.committer.cx.notify(Notice::Note(&format!(
                "kept what later instances have delivered for the same keys, such as instance {to}"
            )));
        }
    }
}
