//! Turning records into rows that a table takes, away from the thread that writes.

use std::collections::HashMap;

use batch_core::{
    Error, JobParameters, Result,
    connector::{Origin, Outcome},
    ledger::KeyBlock,
    schema::ColumnType,
};

use super::{
    batch::Batch,
    transaction::{place, reject},
};
use crate::{
    Cell, Encode, Misfit, fit,
    key::{self, BlockWriter},
    record::{Derived, Grid},
    sql::{
        catalog::{Handling, TableColumn},
        dialect::{Dialect, Plan, handle},
    },
    value::{holds, quoted},
};

/// How the keys of a table's rows relate to the keys in the ledger.
#[derive(Clone, Copy)]
pub(crate) enum RowKeys<'a> {
    /// Each row must have the key that the pin saw.
    Pinned,
    /// They were computed after the pin, so they go to the ledger now, unless they show a secret
    /// among these parameters.
    Computed(&'a JobParameters),
    /// The ledger goes by the key of another table.
    Unrecorded,
}

/// Makes a [`Batch`].
pub(crate) struct Stager<'p> {
    plan: &'p Plan,
    rows: Derived,
    /// For each row, its record's index in the chunk.
    records: Vec<u32>,
}

/// Why a value cannot be stored. Faults sort by row, and then by column.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fault {
    row: usize,
    column: usize,
    reason: String,
}

impl Fault {
    /// `cause` follows the value in a sentence.
    fn of_value(plan: &Plan, grid: &Grid, (row, column): (usize, usize), cause: &str) -> Self {
        let (name, value) =
            (&plan.columns[column].name, quoted(&grid.cell(row, column).to_string()));
        Self { row, column, reason: format!("column {name}: {value} {cause}") }
    }
}

impl<'p> Stager<'p> {
    /// For about so many records, of which `first` is one.
    pub(crate) fn new(plan: &'p Plan, first: &impl Encode, records: usize) -> Self {
        let rows = Derived::like(first.as_row(), plan.columns.len(), records);
        Self { plan, rows, records: Vec::with_capacity(records) }
    }

    /// Adds a row for the record at `index`.
    #[inline]
    pub(crate) fn push(&mut self, index: u32, record: &impl Encode) -> Result<()> {
        self.rows.push_record(record, &self.plan.fields)?;
        self.records.push(index);
        Ok(())
    }

    /// Rejects the records whose rows the table cannot take.
    pub(crate) fn finish(
        self,
        dialect: &dyn Dialect,
        row_keys: RowKeys<'_>,
        origin: &dyn Origin,
        outcome: &mut Outcome,
    ) -> Result<Batch<'p>> {
        let Self { plan, rows, records } = self;
        let (mut grid, mut faults) = (rows.into_grid(), Vec::new());
        // This goes first, since it may find NULLs.
        for (row, at, cause) in dialect.prepare_values(plan, &mut grid) {
            faults.push(Fault::of_value(plan, &grid, (row, at), &cause));
        }
        fit_values(plan, &mut grid, &mut faults);
        // Keys are taken before their values are respelt for the database, as the pin takes them.
        let keys = Keys::of(plan, &grid);
        handle_columns(plan, &mut grid, &mut faults);
        faults.sort();

        let mut is_good = vec![true; records.len()];
        for of_row in faults.chunk_by(|one, next| one.row == next.row) {
            let (row, reasons) = (of_row[0].row, of_row.iter().map(|fault| &*fault.reason));
            is_good[row] = false;
            reject(outcome, origin, records[row] as usize, Vec::from_iter(reasons).join("; "));
        }
        let mut batch = Batch { plan, grid, records, repeats: Vec::new() };
        match row_keys {
            _ if plan.key == 0 => {}
            RowKeys::Pinned => keys.check_pinned(&batch.records, &is_good, origin)?,
            RowKeys::Computed(parameters) => {
                outcome.row_keys = keys.block(&batch, outcome.first, parameters)?;
                keys.find_repeats(&mut batch, &mut is_good, origin, outcome);
            }
            RowKeys::Unrecorded => keys.find_repeats(&mut batch, &mut is_good, origin, outcome),
        }
        if is_good.contains(&false) {
            batch.grid.retain(&is_good);
            let mut is_good = is_good.into_iter();
            batch.records.retain(|_| is_good.next() == Some(true));
        }
        Ok(batch)
    }
}

/// Puts each value into its column's kind. One that does not fit becomes NULL.
fn fit_values(plan: &Plan, grid: &mut Grid, faults: &mut Vec<Fault>) {
    let missing = |(at, column): (usize, &TableColumn)| {
        let misfit = if at < plan.key { Misfit::MissingKey } else { Misfit::Missing };
        (column.kind, (at < plan.key || !column.nullable).then_some(misfit))
    };
    let columns: Vec<_> = plan.columns.iter().enumerate().map(missing).collect();
    for row in 0..grid.len() {
        for (at, &(kind, missing)) in columns.iter().enumerate() {
            let cell = grid.cell(row, at);
            if holds(kind, &cell) && !(cell.is_null() && missing.is_some()) {
                continue;
            }
            let fitted = match (fit(kind, cell.borrowed()), missing) {
                (Ok(Cell::Null), Some(missing)) => Err(missing),
                (fitted, _) => fitted.map(|fitted| fitted.to_owned()),
            };
            let fitted = fitted.unwrap_or_else(|misfit| {
                let reason = misfit.reason(&plan.columns[at].name, &cell.to_string(), kind);
                faults.push(Fault { row, column: at, reason });
                Cell::Null
            });
            grid.set(row, at, &fitted);
        }
    }
}

fn handle_columns(plan: &Plan, grid: &mut Grid, faults: &mut Vec<Fault>) {
    let mut scratch = Vec::new();
    // One look at all of the text spares one at each value.
    let minds_nul = plan.columns.iter().any(|column| column.handling == Handling::NoNul);
    let has_nul = minds_nul && grid.has_nul();
    let is_settled = |column: &TableColumn| match (column.handling, column.kind) {
        (Handling::NoNul, ColumnType::Text { .. }) => !has_nul,
        (handling, _) => handling == Handling::Plain,
    };
    for (at, column) in plan.columns.iter().enumerate().filter(|(_, column)| !is_settled(column)) {
        for row in 0..grid.len() {
            if let Err(cause) = handle(column, grid, row, at, &mut scratch) {
                faults.push(Fault::of_value(plan, grid, (row, at), cause));
            }
        }
    }
}

/// The key of each row of a grid.
struct Keys {
    bytes: Vec<u8>,
    /// Where each starts, and the last one ends.
    bounds: Vec<usize>,
}

impl Keys {
    fn of(plan: &Plan, grid: &Grid) -> Self {
        let mut bytes = Vec::with_capacity(grid.len() * plan.key * 9);
        let ends = (0..grid.len()).map(|row| {
            for (at, column) in plan.key_columns().iter().enumerate() {
                key::push(&mut bytes, &grid.cell(row, at), column.fold);
            }
            bytes.len()
        });
        let bounds = std::iter::once(0).chain(ends).collect();
        Self { bytes, bounds }
    }

    #[inline]
    fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.bounds[row]..self.bounds[row + 1]]
    }

    /// The keys for the ledger, each with its record's ordinal in the place of a line.
    fn block(
        &self,
        batch: &Batch<'_>,
        first: u64,
        parameters: &JobParameters,
    ) -> Result<Option<KeyBlock>> {
        let has_secrets = parameters.has_secrets();
        let shows_secret = |row| {
            let parts = batch.plan.key_texts(&batch.grid, row);
            parts.iter().any(|part| parameters.redact(part) != *part)
        };
        let mut writer = BlockWriter::default();
        for (row, record) in batch.records.iter().enumerate() {
            if !(has_secrets && shows_secret(row)) {
                writer.push(self.get(row), first + u64::from(*record));
            }
        }
        Ok(writer.take()?.map(|block| KeyBlock { first, ..block }))
    }

    fn check_pinned(&self, records: &[u32], is_good: &[bool], origin: &dyn Origin) -> Result<()> {
        let has_moved = |row: &usize| is_good[*row] && origin.key(records[*row]) != self.get(*row);
        let Some(row) = (0..records.len()).find(has_moved) else { return Ok(()) };
        let (pinned, now) = (spelt(origin.key(records[row])), spelt(self.get(row)));
        let error = if pinned == now {
            Error::failed(format!("the key ({now}) was pinned as another type than its column has"))
                .with_hint(
                    "if the column was altered, change it back, or launch with --correct REASON",
                )
        } else {
            Error::failed(format!("the key was pinned as ({pinned}), and is now ({now})")).with_hint(
                "a processor must leave the key as it is, unless the source names a key of its own",
            )
        };
        Err(error.at(place(origin, records[row] as usize)))
    }

    /// Notes the records that repeat an earlier one's key, and rejects those that repeat their own.
    fn find_repeats(
        &self,
        batch: &mut Batch<'_>,
        is_good: &mut [bool],
        origin: &dyn Origin,
        outcome: &mut Outcome,
    ) {
        let mut last_with = HashMap::with_capacity(is_good.len());
        for (row, is_good) in is_good.iter_mut().enumerate().filter(|(_, is_good)| **is_good) {
            let record = batch.records[row];
            match last_with.insert(self.get(row), record) {
                Some(earlier) if earlier == record => {
                    let (table, key) = (&batch.plan.table.name, spelt(self.get(row)));
                    let reason = format!("it has two rows for {table} with the key ({key})");
                    reject(outcome, origin, record as usize, reason);
                    *is_good = false;
                }
                earlier => batch.repeats.extend(earlier.map(|earlier| (record, earlier))),
            }
        }
    }
}

fn spelt(key: &[u8]) -> String {
    key::texts(key).join(", ")
}
