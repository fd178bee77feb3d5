//! One connection type for both databases.

#![allow(missing_docs, unreachable_pub, reason = "the derive makes public items of its own")]

use batch_core::{Error, Result};

use crate::Backend;

/// A Diesel connection to either database. Match on it for what only one of them can do.
#[derive(diesel::MultiConnection)]
pub enum Connection {
    /// A connection to a PostgreSQL database.
    #[cfg(feature = "postgres")]
    Postgres(diesel::PgConnection),
    /// A connection to a SQLite file.
    #[cfg(feature = "sqlite")]
    Sqlite(diesel::SqliteConnection),
}

/// Compiles `$body` for each backend, for what Diesel offers on both but not on [`Connection`].
macro_rules! on_backend {
    ($connection:expr, |$inner:ident| $body:expr) => {
        match $connection {
            #[cfg(feature = "postgres")]
            $crate::Connection::Postgres($inner) => $body,
            #[cfg(feature = "sqlite")]
            $crate::Connection::Sqlite($inner) => $body,
        }
    };
}
pub(crate) use on_backend;

/// Inserts many rows the fastest way: by COPY, or by one prepared statement run for each.
macro_rules! insert_all {
    ($connection:expr, $table:expr, $rows:expr) => {
        match $connection {
            _ if $rows.is_empty() => Ok(()),
            #[cfg(feature = "postgres")]
            $crate::Connection::Postgres(connection) => {
                let copy = diesel::copy_from($table).from_insertable(&$rows);
                diesel::prelude::ExecuteCopyFromDsl::execute(copy, connection).map(drop)
            }
            #[cfg(feature = "sqlite")]
            $crate::Connection::Sqlite(connection) => $rows.iter().try_for_each(|row| {
                diesel::insert_into($table).values(row).execute(connection).map(drop)
            }),
        }
    };
}
pub(crate) use insert_all;

impl Connection {
    /// Like [`database_error`](crate::database_error), for the error that this connection has just
    /// returned. Diesel drops SQLite's result code, so only this sees a trigger's `RAISE` as a bad
    /// record.
    pub fn error(&mut self, error: diesel::result::Error) -> Error {
        self.refine(crate::database_error(error))
    }

    /// Fails as a bad record if a deferred constraint would fail the commit.
    ///
    /// PostgreSQL is set to check such constraints at once, but SQLite has no such setting.
    pub fn check_deferred(&mut self) -> Result<()> {
        let is_broken = match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => false,
            #[cfg(feature = "sqlite")]
            Self::Sqlite(connection) => super::sqlite::state(connection).broken_foreign_keys,
        };
        if is_broken { Err(Error::bad_record("FOREIGN KEY constraint failed")) } else { Ok(()) }
    }

    /// Checks the constraints that an atomic step has deferred. A violation is no one record's fault.
    pub(crate) fn check_at_end(&mut self) -> Result<()> {
        let checked = match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => {
                use diesel::connection::SimpleConnection;
                connection
                    .batch_execute("SET CONSTRAINTS ALL IMMEDIATE")
                    .map_err(crate::database_error)
            }
            #[cfg(feature = "sqlite")]
            Self::Sqlite(connection) => {
                if !super::sqlite::state(connection).broken_foreign_keys {
                    return Ok(());
                }
                let row =
                    super::sqlite::broken_foreign_key(connection).map(|row| format!(": {row}"));
                Err(Error::bad_record(format!(
                    "FOREIGN KEY constraint failed{}",
                    row.unwrap_or_default()
                )))
            }
        };
        checked.map_err(|error| match error {
            Error::BadRecord(problem) => {
                Error::Failed(problem).at("the step's result breaks a constraint")
            }
            other => other,
        })
    }

    /// Makes PostgreSQL read and write values as text in the formats that loads and exports use, until
    /// the transaction ends. Only the transaction of a [task](crate::UserSql::Task) begins without them.
    pub fn use_standard_formats(&mut self) -> Result<()> {
        match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => super::postgres::use_standard_formats(connection),
            #[cfg(feature = "sqlite")]
            Self::Sqlite(_) => Ok(()),
        }
    }

    /// Switches SQLite's foreign keys on or off for this connection, which `PRAGMA foreign_keys` cannot
    /// do within a transaction. It is meant for a [task](crate::UserSql::Task), whose connection closes
    /// with its step. It does nothing on PostgreSQL.
    #[cfg(feature = "sqlite")]
    pub fn enforce_sqlite_foreign_keys(&mut self, enforce: bool) -> Result<()> {
        match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => Ok(()),
            Self::Sqlite(connection) => super::sqlite::enforce_foreign_keys(connection, enforce),
        }
    }

    pub(crate) fn backend(&self) -> Backend {
        match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => Backend::Postgres,
            #[cfg(feature = "sqlite")]
            Self::Sqlite(_) => Backend::Sqlite,
        }
    }

    pub(super) fn refine(&mut self, error: Error) -> Error {
        match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => error,
            #[cfg(feature = "sqlite")]
            Self::Sqlite(connection) => super::sqlite::refine(connection, error),
        }
    }

    /// Fails if a statement has ended the transaction, since later writes would then commit alone.
    pub(crate) fn check_open(&mut self) -> Result<()> {
        let open = match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => super::postgres::in_transaction(connection),
            #[cfg(feature = "sqlite")]
            Self::Sqlite(connection) => super::sqlite::state(connection).in_transaction,
        };
        if open {
            return Ok(());
        }
        Err(Error::failed("a statement or trigger ended the transaction early")
            .with_hint("leave COMMIT and ROLLBACK to the job"))
    }
}
