//! The life of one transaction: a connection from the pool, BEGIN, COMMIT or ROLLBACK, and back.

use batch_core::{Error, Result, store::Lease};
use diesel::connection::{AnsiTransactionManager, TransactionManager};

use super::{
    Connection, Database, Location,
    connection::on_backend,
    error::{is_from_diesel, is_storage_error},
    lock,
};
#[cfg(feature = "postgres")]
use super::{backends, error::has_sqlstate, postgres};
#[cfg(feature = "sqlite")]
use super::{checkpoint::WORTHWHILE_PAGES, sqlite};

const MOST_IDLE: usize = 4;

#[cfg(feature = "postgres")]
const READ_ONLY_TRANSACTION: &str = "25006";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    Write,
    Alter,
    /// The long transaction of an atomic step.
    Atomic,
}

/// An open transaction. Dropping it, as a panic does, closes its connection and so rolls it back.
pub(super) struct Transaction {
    pub(super) connection: Connection,
    /// The transaction's `application_name`.
    #[cfg(feature = "postgres")]
    name: String,
}

impl Database {
    pub(super) fn transaction<T>(
        &self,
        mode: Mode,
        lease: Option<&Lease>,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        match &self.atomic {
            Some(atomic) => self.part_of(atomic, mode, lease, work),
            None => self.own_transaction(mode, lease, work),
        }
    }

    pub(super) fn own_transaction<T>(
        &self,
        mode: Mode,
        lease: Option<&Lease>,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        let mut transaction = self.open(mode, lease)?;
        let done = work(&mut transaction.connection);
        self.close(transaction, mode, done)
    }

    pub(super) fn open(&self, mode: Mode, lease: Option<&Lease>) -> Result<Transaction> {
        self.check_file()?;
        let transaction = self.begin(mode, lease).map_err(|error| error.at(self))?;
        self.check_file().map(|()| transaction)
    }

    /// Commits if the transaction's work is `done`, and otherwise rolls back.
    pub(super) fn close<T>(
        &self,
        mut transaction: Transaction,
        mode: Mode,
        done: Result<T>,
    ) -> Result<T> {
        let connection = &mut transaction.connection;
        match done.and_then(|value| self.commit_on(connection).map(|()| value)) {
            Ok(value) => {
                self.check_file()?;
                #[cfg(feature = "sqlite")]
                self.checkpoint_in_background(connection);
                self.release(transaction.connection);
                Ok(value)
            }
            Err(error) => Err(self.roll_back(transaction, mode, error)),
        }
    }

    /// Fails if this is a SQLite file that has been removed or replaced. This is checked before a
    /// connection could create the file anew, once the file is open, and after the commit.
    fn check_file(&self) -> Result<()> {
        let Some(path) = self.file() else { return Ok(()) };
        self.pool.identity.check(path).map_err(|error| error.at(self))
    }

    fn begin(&self, mode: Mode, lease: Option<&Lease>) -> Result<Transaction> {
        loop {
            let idle = lock(&self.idle).pop();
            let was_idle = idle.is_some();
            let mut transaction = Transaction {
                connection: idle.map_or_else(|| self.connect(mode), Ok)?,
                #[cfg(feature = "postgres")]
                name: backends::name(lease),
            };
            #[cfg(not(feature = "postgres"))]
            let _ = lease;
            let Err(error) = self.start(&mut transaction, mode) else { return Ok(transaction) };
            // The server may have closed a connection while it lay in the pool.
            if !was_idle || self.end(&mut transaction.connection) {
                return Err(error);
            }
        }
    }

    #[cfg_attr(not(feature = "sqlite"), allow(unused_variables))]
    fn connect(&self, mode: Mode) -> Result<Connection> {
        match &self.pool.location {
            #[cfg(feature = "sqlite")]
            Location::Sqlite(path) => {
                sqlite::connect(path, mode, self.lock_timeout).map(Connection::Sqlite)
            }
            #[cfg(feature = "postgres")]
            Location::Postgres(url) => postgres::connect(url).map(Connection::Postgres),
        }
    }

    fn start(&self, transaction: &mut Transaction, mode: Mode) -> Result<()> {
        match &mut transaction.connection {
            #[cfg(feature = "sqlite")]
            Connection::Sqlite(connection) => sqlite::begin(connection, mode, self.lock_timeout),
            #[cfg(feature = "postgres")]
            Connection::Postgres(connection) => {
                // Otherwise a retry would wait for the locks of the transaction that it repeats.
                let disconnected = lock(&self.pool.disconnected).clone();
                if !disconnected.is_empty() {
                    backends::terminate(connection, &disconnected)?;
                    lock(&self.pool.disconnected).retain(|name| !disconnected.contains(name));
                }
                let (name, wait) = (&transaction.name, self.lock_timeout);
                postgres::begin(connection, mode, self.user_sql, name, wait)
            }
        }
    }

    /// Starts a checkpoint of SQLite's log, if the transaction wrote enough pages.
    #[cfg(feature = "sqlite")]
    fn checkpoint_in_background(&self, connection: &mut Connection) {
        if let (Connection::Sqlite(connection), Some(path)) = (connection, self.file())
            && sqlite::take_pages_written(connection) >= WORTHWHILE_PAGES
        {
            lock(&self.pool.checkpoint).start(path);
        }
    }

    #[cfg_attr(not(feature = "postgres"), allow(unused_variables))]
    pub(super) fn roll_back(
        &self,
        mut transaction: Transaction,
        mode: Mode,
        error: Error,
    ) -> Error {
        let mut error = transaction.connection.refine(error);
        // An error with a hint comes from another database's transaction, and names that database.
        if is_storage_error(&error) && error.hint().is_none() {
            error = error.at(self).with_hint("check that its disk is working and has room");
        }
        if self.end(&mut transaction.connection) {
            #[cfg(feature = "postgres")]
            if self.is_failover(&mut transaction.connection, mode, &error) {
                // Only a new connection can reach the new primary.
                lock(&self.idle).clear();
                return match error.at(self) {
                    Error::Failed(problem) => Error::Transient(problem),
                    other => other,
                };
            }
            self.release(transaction.connection);
            return error;
        }
        #[cfg(feature = "postgres")]
        lock(&self.pool.disconnected).push(transaction.name);
        // libpq has no code for some ways of losing a connection, as during a COPY.
        let from_diesel = is_from_diesel(&error);
        match error {
            Error::Failed(problem) if from_diesel => Error::Transient(problem),
            other => other,
        }
    }

    /// Whether a write failed because the server takes none at present. It is no failover if the
    /// transaction was only meant to read, or if a user's SQL has made it read-only.
    #[cfg(feature = "postgres")]
    fn is_failover(&self, connection: &mut Connection, mode: Mode, error: &Error) -> bool {
        match connection {
            Connection::Postgres(connection) => {
                mode != Mode::Read
                    && has_sqlstate(error, READ_ONLY_TRANSACTION)
                    && (self.user_sql.is_none() || !postgres::takes_writes(connection))
            }
            #[cfg(feature = "sqlite")]
            Connection::Sqlite(_) => false,
        }
    }

    fn release(&self, mut connection: Connection) {
        let reusable = on_backend!(&mut connection, |connection| {
            !AnsiTransactionManager::is_broken_transaction_manager(connection)
        });
        let mut idle = lock(&self.idle);
        if reusable && idle.len() < MOST_IDLE {
            idle.push(connection);
        }
    }

    fn commit_on(&self, connection: &mut Connection) -> Result<()> {
        connection.check_open()?;
        match connection {
            #[cfg(feature = "sqlite")]
            Connection::Sqlite(connection) => {
                AnsiTransactionManager::commit_transaction(connection)
                    .map_err(crate::database_error)
            }
            #[cfg(feature = "postgres")]
            Connection::Postgres(connection) => postgres::commit(connection, self.user_sql),
        }
    }

    /// Ends whatever transaction is open. False if the connection to the server is lost.
    fn end(&self, connection: &mut Connection) -> bool {
        match connection {
            // If this fails, `release` sees the open transaction and closes the connection.
            #[cfg(feature = "sqlite")]
            Connection::Sqlite(connection) => {
                let _ = AnsiTransactionManager::rollback_transaction(connection);
                true
            }
            #[cfg(feature = "postgres")]
            Connection::Postgres(connection) => {
                postgres::roll_back(connection, self.user_sql).is_ok()
            }
        }
    }
}
