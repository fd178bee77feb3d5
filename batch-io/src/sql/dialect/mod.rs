//! All that the two databases do differently.

mod plan;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
mod query;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;
pub(crate) mod text;

use std::ops::RangeInclusive;

use batch_core::{Error, Result, schema::Field};
use batch_repository::{Connection, Database};

pub(crate) use self::{
    plan::{Hint, Plan},
    query::{Pages, Query, describe, has_rows, integer, present, rows_by_key, select},
    text::{Lexeme, Statement},
};
use crate::{
    Cell,
    record::Grid,
    sql::catalog::{Table, TableColumn, TableName, Widening},
};

/// A kind of database.
pub(crate) trait Dialect: Sync {
    fn describe(&self, connection: &mut Connection, name: &TableName) -> Result<Option<Table>>;

    /// The column that we would create for a field.
    fn new_column(&self, field: &Field, is_key: bool) -> TableColumn;

    /// The statements that carry out a table's widenings.
    fn widen(&self, connection: &mut Connection, table: &Table) -> Result<Vec<String>>;

    /// A column's stored value, as it is in the wider column.
    fn widened_value(&self, widening: &Widening) -> String;

    /// What a user can do to give a column of their own the type of `wider`.
    fn how_to_widen(&self, table: &Table, wider: &TableColumn) -> String;

    /// The most that a table can have.
    fn most_columns(&self) -> usize;

    /// Whether two names would be the same column.
    fn is_same_name(&self, one: &str, another: &str) -> bool;

    /// What follows the columns in `CREATE TABLE`.
    fn table_suffix(&self, _table: &Table) -> &'static str {
        ""
    }

    /// The table in a `FROM`, without any that inherit from it. If it is only planned to be widened,
    /// as in a dry run, its rows are converted as they are read.
    fn only(&self, table: &Table) -> String;

    /// Fails if the table holds a key that a record with the same key would not find.
    fn check_stored_keys(&self, _: &Database, _: &Table, _key: &[String]) -> Result<()> {
        Ok(())
    }

    /// What the operator must be told about a step that writes by this plan.
    fn notes(&self, _plan: &Plan) -> Vec<String> {
        Vec::new()
    }

    /// A column of the table `t`, as [`Self::read`] can take it.
    fn readable(&self, column: &TableColumn) -> String;

    /// The fields of a query's result, and SQL for it that [`Self::read`] can take.
    fn prepare(
        &self,
        connection: &mut Connection,
        sql: &str,
        parameters: &[Cell<'_>],
    ) -> Result<(Vec<Field>, String)>;

    /// Runs a query, holding no more of its result than `pages` does.
    fn read(
        &self,
        connection: &mut Connection,
        sql: &str,
        parameters: &[Cell<'_>],
        pages: &mut Pages<'_>,
    ) -> Result<()>;

    /// Runs any statement, and drops the rows that it gives.
    fn execute(
        &self,
        connection: &mut Connection,
        sql: &str,
        parameters: &[Cell<'_>],
    ) -> Result<()> {
        self.read(connection, sql, parameters, &mut Pages::streamed(&mut |_| Ok(())))
    }

    /// Does `work`, whose statement fails if it is still running at the deadline.
    fn until(
        &self,
        connection: &mut Connection,
        deadline: std::time::Instant,
        work: &mut dyn FnMut(&mut Connection) -> Result<()>,
    ) -> Result<()>;

    fn store<'c>(&self, connection: &'c mut Connection) -> Box<dyn Store + 'c>;
}

/// Reads and writes rows within one transaction.
///
/// A write that touches fewer rows than it was given fails with [`Short`].
pub(crate) trait Store {
    fn connection(&mut self) -> &mut Connection;

    /// For each stored row that is asked for: its tag, its version, and the plan's other columns.
    fn lookup(&mut self, plan: &Plan, probe: Probe<'_>) -> Result<Grid>;

    fn insert(&mut self, plan: &Plan, rows: Rows<'_>) -> Result<()>;

    /// Overwrites the rows that still have these versions.
    fn update(&mut self, plan: &Plan, rows: Rows<'_>, versions: &[u32]) -> Result<()>;

    /// Deletes what is there of these keys, and gives all columns of those rows.
    fn delete(&mut self, plan: &Plan, keys: Rows<'_>) -> Result<Grid>;

    /// For each row, and each of its respelt columns: the server's text of the value, and whether
    /// the column keeps all of that.
    fn respell(&mut self, _plan: &Plan, _rows: Rows<'_>) -> Result<Grid> {
        Ok(Grid::default())
    }

    /// The rows that a check is sure to refuse, with the reasons.
    fn screen(&mut self, _plan: &Plan, _rows: Rows<'_>) -> Result<Vec<(usize, String)>> {
        Ok(Vec::new())
    }

    /// A column that is no longer of the type that its values were fitted to and sent as. It is
    /// asked last, when the transaction's lock on the table keeps it as it is.
    fn altered_column<'p>(&mut self, _plan: &'p Plan) -> Result<Option<&'p TableColumn>> {
        Ok(None)
    }

    /// A counter of the rows that this connection has inserted, updated or deleted in the table, by
    /// its triggers too. Only differences within a transaction have a meaning. None if there is no counter.
    fn rows_written(&mut self, _plan: &Plan) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Moves the sequences of the plan's columns past the values of some rows of `grid`. It calls
    /// `rows` for their numbers only if there is such a sequence.
    fn advance_sequences(
        &mut self,
        _plan: &Plan,
        _rows: &dyn Fn() -> Vec<usize>,
        _grid: &Grid,
    ) -> Result<()> {
        Ok(())
    }

    /// Fails if a write was refused with `error` because of a sequence, and not because of its record.
    fn check_sequences(&mut self, _plan: &Plan, _error: &Error) -> Result<()> {
        Ok(())
    }

    /// Whether a write failed because a trigger changed another of the same statement's rows.
    fn is_trigger_clash(&self, _error: &Error) -> bool {
        false
    }

    /// Whether a write may have failed because the table is no longer as it was looked up.
    fn is_conflict(&self, error: &Error) -> bool;
}

/// Some rows of a grid.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub(crate) grid: &'a Grid,
    pub(crate) numbers: &'a [usize],
}

/// Which stored rows to look up.
pub(crate) enum Probe<'a> {
    /// Those whose one integer key is in this range. The tag is that key.
    Range(RangeInclusive<i64>),
    /// Those with the keys of these rows. The tag is the row's number.
    Keys(Rows<'a>),
}

impl Probe<'_> {
    pub(crate) fn most_rows(&self) -> usize {
        match self {
            Self::Range(keys) => keys.end().abs_diff(*keys.start()) as usize + 1,
            Self::Keys(rows) => rows.numbers.len(),
        }
    }
}

/// Where a lookup's result has the plan's columns after the key.
pub(crate) const FOUND_VALUES: usize = 2;

/// The source of the error for a write that touched too few rows.
#[derive(Debug, thiserror::Error)]
#[error("a trigger, rule or policy of the table dropped the row")]
pub(crate) struct Short;

impl Short {
    pub(crate) fn is_cause_of(error: &Error) -> bool {
        std::error::Error::source(error).is_some_and(|source| source.is::<Self>())
    }

    pub(crate) fn check(touched: usize, given: usize) -> Result<()> {
        if touched == given {
            Ok(())
        } else {
            Err(Error::bad_record(Self.to_string()).with_source(Self))
        }
    }
}

pub(crate) fn of(connection: &Connection) -> &'static dyn Dialect {
    match connection {
        #[cfg(feature = "postgres")]
        Connection::Postgres(_) => &postgres::Postgres,
        #[cfg(feature = "sqlite")]
        Connection::Sqlite(_) => &sqlite::Sqlite,
    }
}

pub(crate) fn for_backend(backend: batch_repository::Backend) -> &'static dyn Dialect {
    match backend {
        #[cfg(feature = "postgres")]
        batch_repository::Backend::Postgres => &postgres::Postgres,
        #[cfg(feature = "sqlite")]
        batch_repository::Backend::Sqlite => &sqlite::Sqlite,
        #[allow(unreachable_patterns)]
        _ => unreachable!("a database of a kind that was not built cannot be made"),
    }
}
