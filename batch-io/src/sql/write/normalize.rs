//! Having the server read the values of types that only it knows, so that they can be compared.

use std::ops::Range;

use batch_core::{
    Error, Result,
    connector::{Origin, Outcome},
};
use batch_repository::Connection;

use super::{bisect::Bisectable, classify::BatchWrite, transaction::reject};
use crate::{
    Cell,
    sql::dialect::{Rows, Store},
    value::quoted,
};

/// Replaces such values by the server's text for them, and rejects those that it cannot keep.
pub(crate) struct Normalizing<'w, 'a, 'p> {
    pub(crate) store: &'w mut dyn Store,
    pub(crate) part: &'w mut BatchWrite<'a, 'p>,
    pub(crate) origin: &'w dyn Origin,
    pub(crate) outcome: &'w mut Outcome,
}

impl Bisectable for Normalizing<'_, '_, '_> {
    fn connection(&mut self) -> &mut Connection {
        self.store.connection()
    }

    fn attempt(&mut self, records: Range<usize>) -> Result<()> {
        let (plan, part) = (self.part.batch.plan, &mut *self.part);
        let numbers = part.unrejected(part.batch.rows_of(&records), self.outcome);
        let read =
            self.store.normalize(plan, Rows { grid: &part.batch.grid, numbers: &numbers })?;
        for (answer, &row) in numbers.iter().enumerate() {
            for (nth, (at, column)) in plan.server_parsed().enumerate() {
                let (given, spelt) = (part.batch.grid.cell(row, at), read.cell(answer, 2 * nth));
                let cause = if read.cell(answer, 2 * nth + 1) == Cell::Boolean(false) {
                    format!("would be rounded or cut to fit {}", column.declared)
                } else if given == spelt {
                    continue;
                } else if at < plan.key {
                    // The pin took it for another key than that spelling of it.
                    format!(
                        "is part of the key, and so must be written {}",
                        quoted(&spelt.to_string())
                    )
                } else {
                    part.batch.grid.set(row, at, &spelt);
                    continue;
                };
                let reason =
                    format!("column {}: {} {cause}", column.name, quoted(&given.to_string()));
                reject(self.outcome, self.origin, part.record(row), reason);
            }
        }
        Ok(())
    }

    fn refuse(&mut self, record: usize, error: &Error) -> Result<()> {
        reject(self.outcome, self.origin, record, error.to_string());
        Ok(())
    }
}
