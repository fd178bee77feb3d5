//! Having the server read the values of types that only it knows, so that they can be compared.

use std::ops::Range;

use batch_core::{Error, Result};
use batch_repository::Connection;

use super::{
    bisect::Bisectable,
    stage::{Batch, ChunkOutcome},
};
use crate::{
    Cell,
    sql::dialect::{Rows, Store},
    value::quoted,
};

/// Replaces such values by the server's text for them, and rejects those that it cannot keep.
pub(super) struct Normalizing<'w, 'p> {
    pub(super) store: &'w mut dyn Store,
    pub(super) batch: &'w mut Batch<'p>,
    pub(super) chunk: &'w mut ChunkOutcome,
}

impl Bisectable for Normalizing<'_, '_> {
    fn connection(&mut self) -> &mut Connection {
        self.store.connection()
    }

    fn attempt(&mut self, records: Range<usize>) -> Result<()> {
        let numbers = self.batch.rows_of(&records, self.chunk);
        let (plan, grid) = (self.batch.plan, &mut self.batch.grid);
        let read = self.store.normalize(plan, Rows { grid, numbers: &numbers })?;
        for (answer, &row) in numbers.iter().enumerate() {
            for (nth, (at, column)) in plan.server_parsed().enumerate() {
                let (given, spelt) = (grid.cell(row, at), read.cell(answer, 2 * nth));
                let cause = if read.cell(answer, 2 * nth + 1) == Cell::Boolean(false) {
                    format!("would be rounded or cut to fit {}", column.declared)
                } else if given == spelt {
                    continue;
                } else if at < plan.key {
                    // The pin took it for another key than that spelling of it.
                    let spelt = quoted(&spelt.to_string());
                    format!("is part of the key, and so must be written {spelt}")
                } else {
                    grid.set(row, at, &spelt);
                    continue;
                };
                let reason =
                    format!("column {}: {} {cause}", column.name, quoted(&given.to_string()));
                self.chunk.reject(self.batch.records[row], reason);
            }
        }
        Ok(())
    }

    fn refuse(&mut self, record: usize, error: &Error) -> Result<()> {
        self.chunk.reject(record as u32, error.to_string());
        Ok(())
    }
}
