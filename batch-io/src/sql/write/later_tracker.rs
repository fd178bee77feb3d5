//! Keeping up with later instances while a step writes.

use std::sync::{Arc, Mutex, Once, OnceLock, PoisonError};

use batch_core::{
    Context, Error, InstanceId, Result, Term,
    connector::{Notice, Opening},
    ledger::Destination,
};
use batch_repository::Connection;

use super::bisect::Committer;
use crate::sql::{
    dialect::Plan,
    later::{Later, instance_place},
    prepare::Survey,
};

/// What was last read of later instances. The partitions of a step share it.
#[derive(Default)]
struct LastRead(Mutex<Option<Arc<Later>>>);

/// Tells one step what later instances have delivered to its table.
pub(crate) struct LaterWatch {
    destination: Destination,
    /// The instance's place, if it is a restart, correction or replay.
    place: OnceLock<Option<InstanceId>>,
    last_read: Arc<LastRead>,
    note: Once,
}

impl LaterWatch {
    pub(crate) fn new(survey: &Survey, opening: &Opening<'_>) -> Result<Self> {
        let last_read = match opening.progress.range {
            Some(_) => opening.kept.or_make(|| Ok(LastRead::default()))?,
            None => Arc::default(),
        };
        let destination = survey.destination();
        Ok(Self { destination, place: OnceLock::new(), last_read, note: Once::new() })
    }

    /// The same watch for a table other than the step's first.
    pub(crate) fn unshared(self) -> Self {
        Self { last_read: Arc::default(), ..self }
    }

    /// None if the step need not yield to other instances. It may wait for a running one, so no
    /// transaction may be open.
    pub(crate) fn later(&self, committer: &Committer, plan: &Plan) -> Result<Option<Arc<Later>>> {
        if plan.key == 0 {
            return Ok(None);
        }
        let mut last_read = self.last_read.0.lock().unwrap_or_else(PoisonError::into_inner);
        let place = match self.place.get() {
            Some(place) => *place,
            None => {
                // A rehearsal has an instance only if it stands for a restart.
                let is_restart = committer.lease.is_none_or(|lease| lease.term != Term::FIRST);
                let place = instance_place(&committer.cx, is_restart)?;
                *self.place.get_or_init(|| place)
            }
        };
        let Some(place) = place else { return Ok(None) };
        if last_read.is_none() {
            let table = (&committer.database, &self.destination);
            *last_read = Some(Arc::new(Later::read(&committer.cx, table, plan, place)?));
        }
        Ok(last_read.clone())
    }

    /// Comes last in a transaction that went by `later`. If another instance has begun or committed
    /// since, it fails with an error that has the runner do the transaction again.
    pub(crate) fn confirm(
        &self,
        committer: &Committer,
        later: &Arc<Later>,
        connection: &mut Connection,
    ) -> Result<()> {
        let Committer { cx, database, lease: Some(_), .. } = committer else { return Ok(()) };
        let mut writers = database.writers_after(cx, connection, &self.destination, later.place)?;
        writers.retain(|writer| Some(writer.instance) != cx.instance);
        if writers == later.writers {
            return Ok(());
        }
        // Whoever holds the lock may be waiting for an instance that waits for this transaction.
        if let Ok(mut last_read) = self.last_read.0.try_lock() {
            last_read.take_if(|last| Arc::ptr_eq(last, later));
        }
        Err(Error::RolledBack)
    }

    /// Says in the summary, once, why something was not written.
    pub(crate) fn note_yielding(&self, cx: &Context, to: InstanceId) {
        self.note.call_once(|| {
            cx.notify(Notice::Note(&format!(
                "kept what later instances have delivered for the same keys, such as instance {to}"
            )));
        });
    }
}
