//! A record whose fields are known only when the job runs.

use std::sync::Arc;

use batch_core::{Error, Result, schema::Field};

use super::{Batch, Decode, Encode, Grid, serialize::position_of};
use crate::{Cell, fit};

/// A record with the fields of its source. The rows of a chunk share their memory.
#[derive(Clone)]
pub struct Row {
    pub(super) rows: Arc<Rows>,
    pub(super) index: usize,
}

pub(super) struct Rows {
    fields: Arc<[Field]>,
    pub(super) grid: Grid,
    /// Whether it was made by [`Row::new`], so that its fields need not be those of the source.
    has_own_fields: bool,
}

impl Row {
    /// Makes a row with one value for each field. A value that does not [`fit`] its field's type is
    /// a bad record.
    ///
    /// Targets find its fields by name, and a field that they do not expect fails the step. A file
    /// expects the fields of its first record. A table expects those of the step's source, if that
    /// has any, or those that a [`Processor`](batch_core::Processor) announces in their place.
    ///
    /// ```
    /// use batch_core::schema::{ColumnType, Field};
    /// use batch_io::{Cell, Row};
    ///
    /// let units = Field { name: "units".into(), kind: ColumnType::INTEGER };
    /// let row = Row::new([units], &[Cell::text("12")])?;
    /// assert_eq!(row.get("units"), Some(Cell::Integer(12)));
    /// # Ok::<(), batch_core::Error>(())
    /// ```
    pub fn new(fields: impl Into<Arc<[Field]>>, cells: &[Cell<'_>]) -> Result<Self> {
        let fields = fields.into();
        if cells.len() != fields.len() {
            let (fields, values) = (fields.len(), cells.len());
            return Err(Error::invalid(format!("a row has {fields} fields, but {values} values")));
        }
        let mut grid = Grid::new(fields.len(), 1);
        let row = grid.push_row();
        for (at, (Field { name, kind }, cell)) in fields.iter().zip(cells).enumerate() {
            let fitted = fit(*kind, cell.borrowed()).map_err(|misfit| {
                Error::bad_record(misfit.reason(name, &cell.to_string(), *kind))
            })?;
            grid.set(row, at, &fitted);
        }
        Ok(Self { rows: Arc::new(Rows { fields, grid, has_own_fields: true }), index: row })
    }

    /// Each row of a grid that has one column for each field.
    pub(crate) fn each(fields: Arc<[Field]>, grid: Grid) -> impl Iterator<Item = Self> {
        let rows = Arc::new(Rows { fields, grid, has_own_fields: false });
        (0..rows.grid.len()).map(move |index| Self { rows: Arc::clone(&rows), index })
    }

    /// The row's fields, in the order of its values.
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
        let position = self.fields().iter().position(|field| field.name == name)?;
        Some(self.cell(position))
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
        let names = || self.fields().iter().map(|field| field.name.clone()).collect();
        Ok(self.rows.has_own_fields.then(names))
    }

    #[cfg(feature = "database")]
    fn field_types(&self, _names: &[String]) -> Result<Vec<Option<crate::FieldType>>> {
        Ok(self.fields().iter().map(|field| crate::FieldType::of(field.kind)).collect())
    }

    #[inline(always)]
    fn as_row(&self) -> Option<&Row> {
        Some(self).filter(|row| !row.rows.has_own_fields)
    }

    #[inline(always)]
    fn encode(&self, names: &[String], mut out: impl FnMut(usize, Cell<'_>)) -> Result<()> {
        let Rows { fields, grid, has_own_fields } = &*self.rows;
        for at in 0..grid.width() {
            let position =
                if *has_own_fields { position_of(&fields[at].name, names, at)? } else { at };
            out(position, grid.cell(self.index, at));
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
