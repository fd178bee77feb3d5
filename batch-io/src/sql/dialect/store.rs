//! Looking up, inserting, updating and deleting a table's rows.

use std::ops::RangeInclusive;

use batch_core::{Error, Result, store::MemoryLimit};
use batch_repository::Connection;

use super::plan::Plan;
use crate::{
    record::Grid,
    sql::catalog::{Table, TableColumn},
};

/// Reads and writes rows within one transaction.
///
/// A write that touches fewer rows than it was given fails with [`RowsDropped`].
pub(crate) trait Store {
    fn connection(&mut self) -> &mut Connection;

    /// For each stored row that matches: its tag (see [`LookupBy`]), its version, and the plan's
    /// columns after the key.
    fn lookup(&mut self, plan: &Plan, probe: LookupBy<'_>, limit: MemoryLimit) -> Result<Grid>;

    fn insert(&mut self, plan: &Plan, rows: Rows<'_>) -> Result<()>;

    /// Overwrites the rows that still have these versions.
    fn update(&mut self, plan: &Plan, rows: Rows<'_>, versions: &[u32]) -> Result<()>;

    /// Deletes the rows that have these keys, and returns all their columns.
    fn delete(&mut self, plan: &Plan, keys: Rows<'_>, limit: MemoryLimit) -> Result<Grid>;

    /// Like `delete`, for the rows at these [addresses](super::Dialect::row_address), which have one number.
    fn delete_at(
        &mut self,
        table: &Table,
        number: i64,
        addresses: &[String],
        limit: MemoryLimit,
    ) -> Result<Grid>;

    /// Writes what has been put off because the plan [`postpones`](Plan::postpones).
    fn write_postponed(&mut self, _plan: &Plan) -> Result<()> {
        Ok(())
    }

    /// Returns two values for each row and each server-parsed column: the server's text for the
    /// value, and whether the column keeps all of it.
    fn normalize(&mut self, _plan: &Plan, _rows: Rows<'_>) -> Result<Grid> {
        Ok(Grid::default())
    }

    /// The rows that a check constraint is sure to refuse, with the reasons.
    fn precheck(&mut self, _plan: &Plan, _rows: Rows<'_>) -> Result<Vec<(usize, String)>> {
        Ok(Vec::new())
    }

    /// A column whose type has changed since the plan was made. Call this last, while the
    /// transaction's lock on the table keeps its types as they are.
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

    /// Whether a write failed because a row refers to one that is not there.
    fn is_reference_violation(&self, error: &Error) -> bool;

    /// Whether a write failed because a unique index already has one of its values.
    fn is_unique_violation(&self, error: &Error) -> bool;
}

/// Some rows of a grid.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub(crate) grid: &'a Grid,
    pub(crate) numbers: &'a [usize],
}

/// Which stored rows to look up.
pub(crate) enum LookupBy<'a> {
    /// The rows whose one integer key is in this range. The tag is that key.
    Range(RangeInclusive<i64>),
    /// The rows that have the keys of these rows. The tag is the number of the row that was asked
    /// for.
    Keys(Rows<'a>),
}

impl LookupBy<'_> {
    pub(super) fn most_rows(&self) -> usize {
        match self {
            Self::Range(keys) => keys.end().abs_diff(*keys.start()) as usize + 1,
            Self::Keys(rows) => rows.numbers.len(),
        }
    }
}

/// The position in a lookup's result of the plan's first column after the key.
pub(crate) const FOUND_VALUES: usize = 2;

/// The source of the error for a write that touched too few rows.
#[derive(Debug, thiserror::Error)]
#[error("a trigger, rule or policy of the table dropped the row")]
pub(crate) struct RowsDropped;

impl RowsDropped {
    pub(crate) fn check(touched: usize, given: usize) -> Result<()> {
        if touched == given {
            Ok(())
        } else {
            Err(Error::bad_record(Self.to_string()).with_source(Self))
        }
    }
}

/// The source of `error`, if it is a `T`.
pub(crate) fn source_of<T: std::error::Error + 'static>(error: &Error) -> Option<&T> {
    std::error::Error::source(error)?.downcast_ref()
}
