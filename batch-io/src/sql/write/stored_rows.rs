//! Looking up the stored rows that have the keys of a grid's rows.

use batch_core::{Result, schema::ColumnType, store::MemoryLimit};

use crate::{
    Cell,
    record::Grid,
    sql::dialect::{FOUND_VALUES, LookupBy, Plan, Rows, Store, integer},
};

/// What a table holds for the keys of some rows.
#[derive(Default)]
pub(crate) struct StoredRows {
    found: Grid,
    /// How many columns the key has.
    key: usize,
    /// The number of the first row that was asked for.
    first: usize,
    /// For that row and each after it, its position in `found`.
    positions: Vec<Option<u32>>,
}

/// One row of a table, with the columns of a plan.
#[derive(Clone, Copy)]
pub(crate) struct StoredRow<'a> {
    rows: &'a StoredRows,
    position: usize,
}

impl StoredRows {
    /// Looks up each row's key. The rows' numbers must ascend.
    pub(crate) fn by_key(store: &mut dyn Store, plan: &Plan, rows: Rows<'_>) -> Result<Self> {
        Self::look_up(store, plan, rows, None, MemoryLimit::NONE)
    }

    /// Like `by_key` for staged rows, whose whole range is read if their keys are dense.
    pub(super) fn of_staged(
        store: &mut dyn Store,
        plan: &Plan,
        rows: Rows<'_>,
        limit: MemoryLimit,
    ) -> Result<Self> {
        Self::look_up(store, plan, rows, DenseKeys::of(plan, rows), limit)
    }

    fn look_up(
        store: &mut dyn Store,
        plan: &Plan,
        rows: Rows<'_>,
        dense: Option<DenseKeys>,
        limit: MemoryLimit,
    ) -> Result<Self> {
        let Some((&first, last)) = rows.numbers.first().zip(rows.numbers.last()) else {
            return Ok(Self::default());
        };
        let probe = dense
            .as_ref()
            .map_or(LookupBy::Keys(rows), |keys| LookupBy::Range(keys.least..=keys.most));
        let (found, mut positions) =
            (store.lookup(plan, probe, limit)?, vec![None; last + 1 - first]);
        for position in 0..found.len() {
            let row = match (&dense, found.cell(position, 0)) {
                (Some(dense), Cell::Integer(key)) => dense.rows[key.abs_diff(dense.least) as usize],
                (None, Cell::Integer(row)) => Some(row as u32),
                _ => None,
            };
            row.inspect(|row| positions[*row as usize - first] = Some(position as u32));
        }
        Ok(Self { found, key: plan.key, first, positions })
    }

    /// The stored row that has the key of the row with this number.
    #[inline]
    pub(crate) fn get(&self, row: usize) -> Option<StoredRow<'_>> {
        let position = self.positions[row - self.first]? as usize;
        Some(StoredRow { rows: self, position })
    }
}

impl<'a> StoredRow<'a> {
    /// The value in the plan's column `at`, which is not part of the key.
    #[inline(always)]
    pub(crate) fn value(self, at: usize) -> Cell<'a> {
        self.rows.found.cell(self.position, FOUND_VALUES + at - self.rows.key)
    }

    /// The version that an update of the row must still find.
    pub(crate) fn version(self) -> u32 {
        integer(&self.rows.found, self.position, 1) as u32
    }
}

/// Integer keys so close together that reading their whole range is cheapest.
struct DenseKeys {
    least: i64,
    most: i64,
    /// The row that has each key of the range.
    rows: Vec<Option<u32>>,
}

impl DenseKeys {
    fn of(plan: &Plan, Rows { grid, numbers }: Rows<'_>) -> Option<Self> {
        if plan.key != 1 || !matches!(plan.columns[0].kind, ColumnType::Integer { .. }) {
            return None;
        }
        let keys = || numbers.iter().map(|row| integer(grid, *row, 0));
        let (least, most) = (keys().min()?, keys().max()?);
        let span =
            usize::try_from(most.abs_diff(least)).ok().filter(|span| *span < 2 * numbers.len())?;
        let mut rows = vec![None; span + 1];
        for (key, row) in keys().zip(numbers) {
            rows[key.abs_diff(least) as usize] = Some(*row as u32);
        }
        Some(Self { least, most, rows })
    }
}
