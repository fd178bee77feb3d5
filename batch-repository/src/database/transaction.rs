//! The life of one transaction: a connection from the pool, BEGIN, COMMIT or ROLLBACK, and back.

use batch_core::{Error, Lease, Result};
#[cfg(feature = "postgres")]
use diesel::connection::SimpleConnection;
use diesel::connection::{AnsiTransactionManager, TransactionManager};

use super::{Connection, Database, Location, connection::on_backend, error::is_from_diesel, lock};
#[cfg(feature = "postgres")]
use super::{backends, postgres};
#[cfg(feature = "sqlite")]
use super::{checkpoint::WORTHWHILE_PAGES, sqlite};

const MOST_IDLE: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    Write,
    Alter,
}

/// Dropping it, as a panic does, closes its connection and so rolls it back.
struct Transaction {
    connection: Connection,
    /// Its `application_name`.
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
        let mut transaction = self.begin(mode, lease).map_err(|error| error.at(self))?;
        let connection = &mut transaction.connection;
        match work(connection).and_then(|value| commit(connection).map(|()| value)) {
            Ok(value) => {
                #[cfg(feature = "sqlite")]
                self.tidy(connection);
                self.release(transaction.connection);
                Ok(value)
            }
            Err(error) => Err(self.roll_back(transaction, error)),
        }
    }

    fn begin(&self, mode: Mode, lease: Option<&Lease>) -> Result<Transaction> {
        loop {
            let idle = lock(&self.pool.idle).pop();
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
            if !was_idle || end(&mut transaction.connection) {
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
                // Or a retry would wait for the locks of the very transaction that it repeats.
                let cut_off = lock(&self.pool.cut_off).clone();
                if !cut_off.is_empty() {
                    backends::terminate(connection, &cut_off)?;
                    lock(&self.pool.cut_off).retain(|name| !cut_off.contains(name));
                }
                postgres::begin(connection, mode, &transaction.name, self.lock_timeout)
            }
        }
    }

    /// Does in the background what SQLite has put off while it committed.
    #[cfg(feature = "sqlite")]
    fn tidy(&self, connection: &mut Connection) {
        if let (Connection::Sqlite(connection), Some(path)) = (connection, self.file())
            && sqlite::take_pages_written(connection) >= WORTHWHILE_PAGES
        {
            lock(&self.pool.checkpoint).start(path);
        }
    }

    fn roll_back(&self, mut transaction: Transaction, error: Error) -> Error {
        let error = transaction.connection.refine(error);
        if end(&mut transaction.connection) {
            self.release(transaction.connection);
            return error;
        }
        #[cfg(feature = "postgres")]
        lock(&self.pool.cut_off).push(transaction.name);
        // libpq has no code for some ways of losing a connection, as during a COPY.
        let from_diesel = is_from_diesel(&error);
        match error {
            Error::Failed(problem) if from_diesel => Error::Transient(problem),
            other => other,
        }
    }

    fn release(&self, mut connection: Connection) {
        let reusable = on_backend!(&mut connection, |connection| {
            !AnsiTransactionManager::is_broken_transaction_manager(connection)
        });
        let mut idle = lock(&self.pool.idle);
        if reusable && idle.len() < MOST_IDLE {
            idle.push(connection);
        }
    }
}

fn commit(connection: &mut Connection) -> Result<()> {
    connection.check_open()?;
    match connection {
        #[cfg(feature = "sqlite")]
        Connection::Sqlite(connection) => {
            AnsiTransactionManager::commit_transaction(connection).map_err(crate::database_error)
        }
        #[cfg(feature = "postgres")]
        Connection::Postgres(connection) => postgres::commit(connection),
    }
}

/// Ends whatever transaction is open. False if the connection to the server is lost.
fn end(connection: &mut Connection) -> bool {
    match connection {
        // If this fails, `release` sees the open transaction and closes the connection.
        #[cfg(feature = "sqlite")]
        Connection::Sqlite(connection) => {
            let _ = AnsiTransactionManager::rollback_transaction(connection);
            true
        }
        #[cfg(feature = "postgres")]
        Connection::Postgres(connection) => connection.batch_execute("ROLLBACK").is_ok(),
    }
}
