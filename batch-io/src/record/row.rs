//! A record whose fields are known only when the job runs.

use std::sync::Arc;

use batch_core::{Result, schema::Field};

use super::{Batch, Decode, Encode, Grid};
use crate::Cell;

/// A record with the fields of its source. The rows of a chunk share their memory.
#[derive(Clone)]
pub struct Row {
    pub(super) rows: Arc<Rows>,
    pub(super) index: usize,
}

pub(super) struct Rows {
    fields: Arc<[Field]>,
    pub(super) grid: Grid,
}

impl Row {
    /// Each row of a grid that has one column for each field.
    pub(crate) fn each(fields: Arc<[Field]>, grid: Grid) -> impl Iterator<Item = Self> {
        let rows = Arc::new(Rows { fields, grid });
        (0..rows.grid.len()).map(move |index| Self { rows: Arc::clone(&rows), index })
    }

    /// Its fields.
    pub fn fields(&self) -> &[Field] {
        &self.rows.fields
    }

    /// The value of the field at `position`. Panics if there are fewer fields.
    #[inline(always)]
    pub fn cell(&self, position: usize) -> Cell<'_> {
        assert!(position < self.rows.grid.width(), "the row has no field {position}");
        self.rows.grid.cell(self.index, position)
    }

    /// The value of the field with this name.
    pub fn get(&self, name: &str) -> Option<Cell<'_>> {
        self.fields()
            .iter()
            .position(|field| field.name == name)
            .map(|position| self.cell(position))
    }
}

impl Decode for Row {
    const HAS_OWN_TYPES: bool = false;

    fn decode(batch: Batch<'_>, _: &mut dyn FnMut(u32, String)) -> Result<Vec<(u32, Self)>> {
        Ok(batch.indexes.into_iter().zip(Self::each(batch.fields, batch.grid)).collect())
    }
}

impl Encode for Row {
    fn names(&self) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    #[inline(always)]
    fn as_row(&self) -> Option<&Row> {
        Some(self)
    }

    #[inline(always)]
    fn encode(&self, _names: &[String], mut out: impl FnMut(usize, Cell<'_>)) -> Result<()> {
        for position in 0..self.rows.grid.width() {
            out(position, self.rows.grid.cell(self.index, position));
        }
        Ok(())
    }
}

impl std::fmt::Debug for Row {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let cells =
            self.fields().iter().enumerate().map(|(at, field)| (&field.name, self.cell(at)));
        f.debug_map().entries(cells).finish()
    }
}
