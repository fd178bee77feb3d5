//! Tables of SQLite and PostgreSQL as sources and targets, and SQL as a task.
//!
//! Each module uses only those further down:
//!
//! | module | job |
//! | --- | --- |
//! | `undo` | taking back what an instance wrote |
//! | `target`, `task`, `source` | what a job is built from |
//! | `delete` | deleting and restoring rows |
//! | `write` | staging chunks, and writing each in a transaction |
//! | `prepare` | finding, creating and altering a target's table |
//! | `later` | what other instances have written to the table |
//! | `dialect` | all that differs between databases |
//! | `catalog`, `options` | tables, columns and options as plain values |

mod catalog;
mod delete;
mod dialect;
mod later;
mod options;
mod prepare;
mod source;
mod target;
mod task;
mod undo;
mod write;

use batch_core::{BoxError, Result, Template};
use batch_repository::{Connection, Database};

pub(crate) use self::{
    catalog::{Table, TableName},
    dialect::{describe, present, rows_by_key},
};
pub use self::{
    dialect::text::check_sql,
    options::{OnConflict, TableOptions},
    prepare::ResolvedTable,
    source::Sources,
    target::{SeveralTables, SqlWriter, TableTarget},
    task::{Script, SqlContext, SqlTask},
    undo::{Conflict, OnChangedRows, Undo, UndoPreview, UndoStep},
};

/// Methods that make targets and tasks from a [`Database`].
pub trait Tables {
    /// A target that upserts records into a table, by its key. The name may have a schema and
    /// `${parameters}`, and is taken letter for letter.
    fn upsert(&self, table: impl Into<Template>) -> TableTarget;

    /// A target that hands each chunk's records to `write`, in the transaction that commits the chunk.
    ///
    /// If the database refuses a row, or `write` returns an
    /// [`Error::BadRecord`](batch_core::Error), its work is rolled back. `write` is then called
    /// with fewer and fewer records, and once with none, until the bad ones are found. So it should
    /// have no effects outside the database.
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
