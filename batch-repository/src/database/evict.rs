//! Taking locks from transactions that will never let go of them. Only PostgreSQL can do that.

use batch_core::{Error, Lease, Result, Term};
use diesel::result::Error::DatabaseError;

use crate::{Backend, Connection, Database};

const LOCK_NOT_AVAILABLE: &str = "55P03";

impl Database {
    /// Ends the transactions of `lease`'s instance, in its term and earlier ones.
    #[cfg_attr(not(feature = "postgres"), allow(unused_variables))]
    pub(crate) fn evict(&self, lease: &Lease) -> Result<()> {
        if self.backend() == Backend::Sqlite {
            return Ok(());
        }
        self.read(|connection| match connection {
            #[cfg(feature = "postgres")]
            Connection::Postgres(connection) => super::backends::terminate_up_to(connection, lease),
            #[cfg(feature = "sqlite")]
            Connection::Sqlite(_) => Ok(()),
        })
    }

    /// Ends the transactions of the terms before `lease`'s.
    pub(crate) fn evict_before(&self, lease: &Lease) -> Result<()> {
        self.evict(&Lease { term: Term(lease.term.0 - 1), ..*lease })
    }

    /// Runs `work`, and if it waited for a lock in vain, evicts `lease`'s own term and runs it again.
    /// The lock's holder is then a backend that has not noticed that its client is gone or asleep.
    pub(crate) fn insist<T>(&self, lease: &Lease, work: impl Fn() -> Result<T>) -> Result<T> {
        match work() {
            Err(error) if is_lock_timeout(&error) => self.evict(lease).and_then(|()| work()),
            result => result,
        }
    }
}

fn is_lock_timeout(error: &Error) -> bool {
    match std::error::Error::source(error).and_then(|source| source.downcast_ref()) {
        Some(DatabaseError(_, information)) => {
            information.sqlstate().is_some_and(|code| code.as_str() == LOCK_NOT_AVAILABLE)
        }
        _ => false,
    }
}
