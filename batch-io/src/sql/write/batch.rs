//! Rows that are ready for a table.

use std::ops::Range;

use crate::{record::Grid, sql::dialect::Plan};

/// A chunk's rows for one table.
pub(crate) struct Batch<'p> {
    pub(crate) plan: &'p Plan,
    pub(crate) grid: Grid,
    /// For each row, its record's index in the chunk. They never fall.
    pub(crate) records: Vec<u32>,
    /// The records that have the key of an earlier one, with that one.
    pub(crate) repeats: Vec<(u32, u32)>,
}

impl Batch<'_> {
    /// The rows of these records.
    pub(crate) fn rows_of(&self, records: &Range<usize>) -> Range<usize> {
        let first_from = |start| self.records.partition_point(|record| (*record as usize) < start);
        first_from(records.start)..first_from(records.end)
    }
}
