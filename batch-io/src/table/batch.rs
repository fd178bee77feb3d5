//! Rows that are ready for a table.

use std::ops::Range;

use super::plan::Plan;
use crate::record::Grid;

/// A chunk's rows for one table.
pub(super) struct Batch<'p> {
    pub(super) plan: &'p Plan,
    pub(super) grid: Grid,
    /// For each row, its record's index in the chunk. They never fall.
    pub(super) records: Vec<u32>,
    /// The records that have the key of an earlier one, with that one.
    pub(super) repeats: Vec<(u32, u32)>,
}

/// Some rows of a grid.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub(super) grid: &'a Grid,
    pub(super) numbers: &'a [usize],
}

impl Batch<'_> {
    /// The rows of these records.
    pub(super) fn rows_of(&self, records: &Range<usize>) -> Range<usize> {
        let first_from = |start| self.records.partition_point(|record| (*record as usize) < start);
        first_from(records.start)..first_from(records.end)
    }
}
