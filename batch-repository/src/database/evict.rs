//! Ending the transactions of former lease holders, to free their locks. Only PostgreSQL can do
//! that.

use batch_core::{
    Error, HelperId, Result,
    store::{Lease, Slot},
};

use super::error::has_sqlstate;
use crate::{Backend, Connection, Database};

const LOCK_NOT_AVAILABLE: &str = "55P03";

impl Database {
    /// Ends the transactions of `lease`'s instance, in its term and earlier ones.
    pub(crate) fn evict(&self, lease: &Lease) -> Result<()> {
        self.evict_where(lease, &|holder| holder.term <= lease.term)
    }

    /// Ends the transactions of the terms before `lease`'s, and of the slot's earlier holders.
    pub(crate) fn evict_before(&self, lease: &Lease, slot: Slot) -> Result<()> {
        self.evict_where(lease, &|holder| {
            let is_here = (holder.visit, holder.partition) == (Some(slot.visit), slot.partition);
            holder.term < lease.term || (is_here && holder.rank() < lease.rank())
        })
    }

    pub(crate) fn evict_helper(&self, lease: &Lease, helper: HelperId) -> Result<()> {
        self.evict_where(lease, &|holder| holder.helper == Some(helper))
    }

    #[cfg_attr(not(feature = "postgres"), allow(unused_variables))]
    fn evict_where(&self, lease: &Lease, should_end: &dyn Fn(&Lease) -> bool) -> Result<()> {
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
}

pub(crate) fn is_lock_timeout(error: &Error) -> bool {
    has_sqlstate(error, LOCK_NOT_AVAILABLE)
}
