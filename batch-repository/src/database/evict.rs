//! The locks of former lease holders. PostgreSQL can end their transactions. Nobody can take
//! SQLite's write lock from a paused process, which can only be detected.

use std::{fs, time::Duration};

use batch_core::{
    Context, Error, HelperId, Interruption, Owner, Refusal, Result, Term,
    store::{Lease, PartitionTerm, Slot},
};

use super::error::has_sqlstate;
use crate::{Backend, Connection, Database};

const LOCK_NOT_AVAILABLE: &str = "55P03";

/// How long to wait for the lock when its holder is known to be paused.
pub(crate) const PAUSED_WAIT: Duration = Duration::from_secs(3);

/// The holder of a transaction, as parsed from the transaction's name.
#[cfg_attr(not(feature = "postgres"), allow(dead_code))]
pub(super) struct Holder {
    pub(super) term: Term,
    pub(super) helper: Option<HelperId>,
    /// The held partition, if one was taken from the queue.
    pub(super) slot: Slot,
    pub(super) partition_term: PartitionTerm,
}

impl Database {
    /// Ends the transactions of `lease`'s instance, in its term and earlier ones.
    pub(crate) fn evict(&self, lease: &Lease) -> Result<()> {
        self.evict_where(lease, &|holder| holder.term <= lease.term)
    }

    /// Ends the transactions of the terms before `lease`'s, and of the slot's earlier holders.
    pub(crate) fn evict_before(&self, lease: &Lease, slot: Slot) -> Result<()> {
        self.evict_where(lease, &|holder| {
            let is_here = holder.partition_term.is_taken() && holder.slot == slot;
            holder.term < lease.term
                || (is_here && (holder.term, holder.partition_term) < lease.rank())
        })
    }

    pub(crate) fn evict_helper(&self, lease: &Lease, helper: HelperId) -> Result<()> {
        self.evict_where(lease, &|holder| holder.helper == Some(helper))
    }

    #[cfg_attr(not(feature = "postgres"), allow(unused_variables))]
    fn evict_where(&self, lease: &Lease, should_end: &dyn Fn(&Holder) -> bool) -> Result<()> {
        if self.backend() == Backend::Sqlite {
            return Ok(());
        }
        self.read(|connection| match connection {
            #[cfg(feature = "postgres")]
            Connection::Postgres(connection) => {
                super::backends::evict(connection, lease, should_end)
            }
            #[cfg(feature = "sqlite")]
            Connection::Sqlite(_) => Ok(()),
        })
    }

    /// Runs `work`. After a lock timeout, evicts `lease`'s own term and runs `work` again. The lock
    /// was then held by a backend that has not noticed that its client is gone or paused.
    pub(crate) fn evict_if_blocked<T>(
        &self,
        lease: &Lease,
        work: impl Fn() -> Result<T>,
    ) -> Result<T> {
        match work() {
            Err(error) if is_lock_timeout(&error) => self.evict(lease).and_then(|()| work()),
            result => result,
        }
    }

    pub(crate) fn locked_by(&self, Owner { host, process, .. }: &Owner) -> Error {
        let message = format!("process {process} on {host} stands still, and {self} is locked");
        Error::refused(Refusal::AlreadyRunning, message).with_hint(format!(
            "resume it (kill -CONT {process}), or end it (kill -KILL {process}) and launch again"
        ))
    }

    /// Runs a write to a target whose lock may still be held by the process of a lost attempt.
    pub(crate) fn write_after_takeover<T>(
        &self,
        cx: &Context,
        lease: &Lease,
        write: impl Fn(&Self) -> Result<T>,
    ) -> Result<T> {
        if self.file().is_none() {
            return write(self);
        }
        match write(&self.waiting_at_most(PAUSED_WAIT)) {
            Err(Error::Transient(_)) => {}
            written => return written,
        }
        let mut lost = cx.history.executions(lease.instance)?;
        lost.retain(|execution| {
            execution.interruption() == Some(Interruption::Lost)
                && execution.owner.process != std::process::id()
        });
        if let Some(paused) =
            lost.iter().rfind(|execution| self.is_open_in(execution.owner.process))
        {
            return Err(self.locked_by(&paused.owner));
        }
        write(self).map_err(|error| match (&error, lost.last().map(|execution| &execution.owner)) {
            (Error::Transient(_), Some(Owner { host, process, .. })) => error.with_hint(format!(
                "if process {process} on {host} is still there, resume or end it, and launch again"
            )),
            _ => error,
        })
    }

    /// Whether a process has this file open. Its id alone proves nothing, since ids are reused.
    /// Only Linux tells what a process has open, and only to the same user.
    fn is_open_in(&self, process: u32) -> bool {
        let open = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
        open.filter_map(|entry| fs::read_link(entry.path()).ok())
            .any(|path| Some(&*path) == self.file())
    }
}

pub(crate) fn is_lock_timeout(error: &Error) -> bool {
    has_sqlstate(error, LOCK_NOT_AVAILABLE)
}
