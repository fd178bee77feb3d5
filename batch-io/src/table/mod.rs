//! Tables of SQLite and PostgreSQL as targets, and what sources need to read them.
//!
//! A chunk is *staged* into a grid of fitted values, away from the writing thread. Its transaction
//! then *classifies* each row against the stored one, *applies* that in a few statements, has the
//! *sieve* find any rows that the database refuses, and records the outcome. All of that is written
//! once, over a `Dialect` and a `Store` for each database.

mod announced;
mod apply;
mod batch;
mod classify;
mod closure;
mod compare;
mod delete;
mod design;
mod dialect;
mod doomed;
mod drift;
mod handling;
mod identity;
mod key_index;
mod later;
mod load;
mod look;
mod name;
mod old_value;
mod open;
mod options;
mod orphans;
mod plan;
#[cfg(feature = "postgres")]
mod postgres;
mod profile;
mod query;
mod respell;
mod restore;
mod review;
mod schema;
mod scope;
mod script;
mod several;
mod sieve;
mod spread;
#[cfg(feature = "sqlite")]
mod sqlite;
mod stage;
mod survey;
mod target;
mod watch;
mod widen;
mod written;

use announced::Announced;
use batch_core::{BoxError, Template};
use batch_repository::{Connection, Database};
pub use closure::{SqlContext, SqlTask, SqlWriter};
use identity::LastResolved;
pub use identity::ResolvedTable;
use look::LastLook;
pub use options::{OnConflict, TableOptions};
pub use script::Script;
pub use several::SeveralTables;
pub use target::TableTarget;
pub(crate) use {
    compare::order,
    name::{TableName, quote},
    query::{Query, describe, present, rows_by_key},
    schema::Table,
};

/// Makes targets and tasks of a [`Database`].
pub trait Tables {
    /// A target that upserts records into a table, by its key. The name may have a schema and
    /// `${parameters}`, and is taken letter for letter.
    fn upsert(&self, table: impl Into<Template>) -> TableTarget;

    /// A target that hands each chunk's records to `write`, in the transaction that commits the chunk.
    ///
    /// If the database refuses a row, or `write` returns an [`Error::BadRecord`](batch_core::Error),
    /// what it did is rolled back, and it is called with fewer and fewer of the records, and once with
    /// none, until the bad ones are found. So it should have no effects outside the database.
    fn writer<T>(
        &self,
        write: impl Fn(&mut Connection, &[T]) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> SqlWriter<T>;

    /// A task that runs these statements in the transaction that completes its step.
    fn script(&self, sql: impl Into<String>) -> Script;

    /// A task that calls `run` in the transaction that completes its step.
    fn task<F>(&self, run: F) -> SqlTask<F>
    where
        F: Fn(&mut Connection, &mut SqlContext<'_>) -> Result<(), BoxError> + Send + Sync;
}

impl Tables for Database {
    fn upsert(&self, table: impl Into<Template>) -> TableTarget {
        TableTarget {
            database: self.clone(),
            name: table.into(),
            options: TableOptions::default(),
            column_types: Vec::new(),
            schema: None,
            last_resolved: LastResolved::default(),
            last_look: LastLook::default(),
            announced: Announced::default(),
        }
    }

    fn writer<T>(
        &self,
        write: impl Fn(&mut Connection, &[T]) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> SqlWriter<T> {
        SqlWriter {
            database: self.clone(),
            key: Vec::new(),
            is_orderless: false,
            write: Box::new(write),
        }
    }

    fn script(&self, sql: impl Into<String>) -> Script {
        Script { database: self.clone(), sql: sql.into(), published: None }
    }

    fn task<F>(&self, run: F) -> SqlTask<F>
    where
        F: Fn(&mut Connection, &mut SqlContext<'_>) -> Result<(), BoxError> + Send + Sync,
    {
        SqlTask { database: self.clone(), run }
    }
}
