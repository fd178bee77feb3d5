//! Keeping up with later instances while a step writes.

use std::sync::{Arc, Mutex, PoisonError};

use batch_core::{Error, InstanceId, Result};
use batch_repository::Connection;

use super::{bisect::Committer, open::OpenTable};
use crate::sql::{
    dialect::Plan,
    later::{After, LaterLoads},
};

/// What was last read of later instances.
#[derive(Default)]
pub(super) struct LastRead(Mutex<Option<Arc<LaterLoads>>>);

impl OpenTable<'_> {
    /// What later instances have delivered, or None if the step need not yield to any. This may
    /// wait for a running instance, so no transaction may be open.
    pub(crate) fn later(&self, plan: &Plan) -> Result<Option<Arc<LaterLoads>>> {
        let Self { committer: Committer { cx, .. }, target, .. } = self;
        let Some(place) = self.place else { return Ok(None) };
        let mut last_read = self.last_read.0.lock().unwrap_or_else(PoisonError::into_inner);
        if last_read.is_none() {
            let table = (&target.database, &target.destination());
            *last_read = Some(Arc::new(LaterLoads::read(cx, table, plan, After::Place(place))?));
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
        let Self { committer: Committer { cx, database, .. }, target, .. } = self;
        let Some(later) = later else { return Ok(()) };
        if later.is_current(cx, (database, &target.destination()), connection)? {
            return Ok(());
        }
        // Whoever holds the lock may be waiting for an instance that waits for this transaction.
        if let Ok(mut last_read) = self.last_read.0.try_lock() {
            last_read.take_if(|last| Arc::ptr_eq(last, later));
        }
        Err(Error::RolledBack)
    }

    /// Says in the summary, once, why something was not written.
    pub(crate) fn note_yielding(&self, to: InstanceId) {
        let note = "kept what later instances have delivered for the same keys, such as instance";
        self.yielding_note.call_once(|| self.note(&format!("{note} {to}")));
    }
}
