//! Turning records into rows that a table takes, away from the thread that writes.

use std::{collections::HashMap, ops::Range, sync::Arc};

use batch_core::{
    Error, Result, Setting,
    connector::{Origin, Outcome},
    ledger::{Fate, KeyBlock},
    schema::ColumnType,
};

use super::open::OpenTable;
use crate::{
    Cell, Encode, Misfit, fit,
    key::{self, BlockWriter},
    record::{Grid, RowBuilder},
    sql::{
        catalog::{Conversion, TableColumn},
        dialect::{Plan, convert},
        later::{DeleteScope, LaterLoads, Protection},
    },
    value::{holds, quoted},
};

/// What has become of a chunk's records so far, and where they came from.
#[derive(Clone)]
pub(crate) struct ChunkOutcome {
    pub(crate) origin: Arc<dyn Origin>,
    pub(crate) outcome: Outcome,
}

impl ChunkOutcome {
    /// Rejects a record, unless another of its rows or values has done so.
    pub(crate) fn reject(&mut self, record: u32, reason: String) {
        if self.outcome.fates[record as usize] != Fate::Rejected {
            self.outcome.reject(&*self.origin, record, reason);
        }
    }

    /// Where a record is, for a message.
    pub(super) fn location(&self, record: u32) -> String {
        let record = self.origin.reject(record, String::new());
        record.file.map_or(String::new(), |file| file + ", ") + &format!("line {}", record.line)
    }
}

/// A chunk's rows for one table.
pub(crate) struct Batch<'t> {
    pub(crate) table: &'t OpenTable<'t>,
    pub(crate) plan: &'t Plan,
    pub(crate) grid: Grid,
    /// For each row, its record's index in the chunk. The indexes never decrease.
    pub(crate) records: Vec<u32>,
    /// Each record that has the key of an earlier one, with that earlier record.
    pub(crate) repeats: Vec<(u32, u32)>,
    /// What later instances have delivered. It is read anew before each transaction.
    pub(crate) later: Option<Arc<LaterLoads>>,
    /// What each row must leave alone because of that. It is empty if no row must.
    pub(crate) protections: Vec<Option<Protection>>,
}

impl Batch<'_> {
    /// The rows of those of these records that are not rejected.
    pub(super) fn rows_of(&self, records: &Range<usize>, chunk: &ChunkOutcome) -> Vec<usize> {
        let first_from = |start| self.records.partition_point(|record| (*record as usize) < start);
        let rows = first_from(records.start)..first_from(records.end);
        rows.filter(|row| chunk.outcome.fates[self.records[*row] as usize] != Fate::Rejected)
            .collect()
    }
}

/// Makes a [`Batch`], and rejects the records whose rows the table cannot take.
pub(crate) struct Stager<'t, 'c> {
    table: &'t OpenTable<'t>,
    chunk: &'c mut ChunkOutcome,
    /// None until a record has told its fields.
    rows: Option<(&'t Plan, RowBuilder)>,
    records: Vec<u32>,
}

/// A value that cannot be stored, with the reason. These sort by row, and then by column.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct InvalidValue {
    row: usize,
    column: usize,
    reason: String,
}

impl InvalidValue {
    /// `cause` is the rest of a sentence that starts with the value.
    fn of_value(plan: &Plan, grid: &Grid, (row, column): (usize, usize), cause: &str) -> Self {
        let (name, value) =
            (&plan.columns[column].name, quoted(&grid.cell(row, column).to_string()));
        Self { row, column, reason: format!("column {name}: {value} {cause}") }
    }
}

impl<'t, 'c> Stager<'t, 'c> {
    /// A stager with room for about `rows` rows.
    pub(crate) fn new(table: &'t OpenTable<'t>, rows: usize, chunk: &'c mut ChunkOutcome) -> Self {
        Self { table, chunk, rows: None, records: Vec::with_capacity(rows) }
    }

    /// Adds a row for the record at `index`.
    #[inline]
    pub(crate) fn push(&mut self, index: u32, row: &impl Encode) -> Result<()> {
        let rows = match &mut self.rows {
            Some(rows) => Ok(rows),
            none => match self.table.plan(|| self.table.fields_of(row)) {
                Ok(plan) => {
                    let (width, room) = (plan.columns.len(), self.records.capacity());
                    Ok(none.insert((plan, RowBuilder::like(row.as_row(), width, room))))
                }
                Err(error @ Error::BadRecord(_)) => Err(error),
                Err(error) => return Err(error),
            },
        };
        match rows.and_then(|(plan, rows)| rows.push_record(row, &plan.fields)) {
            Ok(()) => self.records.push(index),
            Err(Error::BadRecord(reason)) => self.chunk.reject(index, reason.to_string()),
            Err(error) => return Err(error.at(self.chunk.location(index))),
        }
        Ok(())
    }

    /// The batch, unless there was no record.
    pub(crate) fn finish(self) -> Result<Option<Batch<'t>>> {
        let Self { table, chunk, rows, records } = self;
        let Some((plan, rows)) = rows else { return Ok(None) };
        let (mut grid, mut invalid) = (rows.into_grid(), Vec::new());
        // This goes first, since it may find NULLs.
        for (row, at, cause) in table.target.dialect().prepare_values(plan, &mut grid) {
            invalid.push(InvalidValue::of_value(plan, &grid, (row, at), &cause));
        }
        fit_values(plan, &mut grid, &mut invalid);
        // Keys are taken before their values are converted for the database, as the pin takes them.
        let keys = Keys::of(plan, &grid);
        convert_columns(plan, &mut grid, &mut invalid);
        if table.target.options.replace {
            find_outside_scope(table, plan, &grid, &mut invalid)?;
        }
        invalid.sort();

        let mut is_good = vec![true; records.len()];
        for of_row in invalid.chunk_by(|one, next| one.row == next.row) {
            let (row, reasons) = (of_row[0].row, of_row.iter().map(|value| &*value.reason));
            is_good[row] = false;
            chunk.reject(records[row], Vec::from_iter(reasons).join("; "));
        }
        let mut batch =
            Batch { table, plan, grid, records, repeats: vec![], later: None, protections: vec![] };
        if plan.key > 0 && table.is_key_pinned {
            keys.check_pinned(&batch.records, &is_good, chunk)?;
        } else if plan.key > 0 {
            // The keys were computed after the pin. The ledger goes by those of the first table.
            if !table.is_secondary {
                chunk.outcome.row_keys = keys.block(&batch, chunk.outcome.first)?;
            }
            keys.find_repeats(&mut batch, &mut is_good, chunk);
        }
        if is_good.contains(&false) {
            batch.grid.retain(&is_good);
            let mut is_good = is_good.into_iter();
            batch.records.retain(|_| is_good.next() == Some(true));
        }
        Ok(Some(batch))
    }
}

/// Puts each value into its column's kind. One that does not fit becomes NULL.
fn fit_values(plan: &Plan, grid: &mut Grid, invalid: &mut Vec<InvalidValue>) {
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
                invalid.push(InvalidValue { row, column: at, reason });
                Cell::Null
            });
            grid.set(row, at, &fitted);
        }
    }
}

/// Finds the rows that the next replace of the same scope would not replace.
fn find_outside_scope(
    table: &OpenTable<'_>,
    plan: &Plan,
    grid: &Grid,
    invalid: &mut Vec<InvalidValue>,
) -> Result<()> {
    let Some(condition) = &table.target.options.scope else { return Ok(()) };
    let scope = DeleteScope::bind(Some(condition), &table.committer.cx, &plan.table)?;
    let positions = scope.positions_in(plan)?;
    let mut is_judged = vec![false; grid.len()];
    let covered = scope.covered_rows(grid.len(), |row, at| grid.cell(row, positions[at]))?;
    covered
        .into_iter()
        .chain(invalid.iter().map(|value| value.row))
        .for_each(|row| is_judged[row] = true);
    let outside = |row| InvalidValue {
        row,
        column: 0,
        reason: format!("it is outside the scope {condition}"),
    };
    invalid.extend((0..grid.len()).filter(|row| !is_judged[*row]).map(outside));
    Ok(())
}

fn convert_columns(plan: &Plan, grid: &mut Grid, invalid: &mut Vec<InvalidValue>) {
    let mut scratch = Vec::new();
    // Searching all text at once is faster than searching each value.
    let refuses_nul = plan.columns.iter().any(|column| column.conversion == Conversion::NoNul);
    let has_nul = refuses_nul && grid.has_nul();
    let is_settled = |column: &TableColumn| match (column.conversion, column.kind) {
        (Conversion::NoNul, ColumnType::Text { .. }) => !has_nul,
        (conversion, _) => conversion == Conversion::Plain,
    };
    for (at, column) in plan.columns.iter().enumerate().filter(|(_, column)| !is_settled(column)) {
        for row in 0..grid.len() {
            if let Err(cause) = convert(column, grid, row, at, &mut scratch) {
                invalid.push(InvalidValue::of_value(plan, grid, (row, at), cause));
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

    /// The keys for the ledger, each with its record's ordinal in the place of a line. A key that shows
    /// a secret is left out.
    fn block(&self, batch: &Batch<'_>, first: u64) -> Result<Option<KeyBlock>> {
        let parameters = &batch.table.committer.cx.parameters;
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

    fn check_pinned(&self, records: &[u32], is_good: &[bool], chunk: &ChunkOutcome) -> Result<()> {
        let origin = &*chunk.origin;
        let has_moved = |row: &usize| is_good[*row] && origin.key(records[*row]) != self.get(*row);
        let Some(row) = (0..records.len()).find(has_moved) else { return Ok(()) };
        let (pinned, now) = (key_text(origin.key(records[row])), key_text(self.get(row)));
        let error = if pinned == now {
            let correct = Setting::Correct.to("REASON");
            let hint =
                format!("if the column was altered, change it back, or launch with {correct}");
            Error::failed(format!("the key ({now}) was pinned as another type than its column has"))
                .with_hint(hint)
        } else {
            Error::failed(format!("the key was pinned as ({pinned}), and is now ({now})")).with_hint(
                "a processor must leave the key as it is, unless the source names a key of its own",
            )
        };
        Err(error.at(chunk.location(records[row])))
    }

    /// Notes the records that repeat an earlier record's key. Rejects a record that has two rows
    /// with one key.
    fn find_repeats(&self, batch: &mut Batch<'_>, is_good: &mut [bool], chunk: &mut ChunkOutcome) {
        let mut last_with = HashMap::with_capacity(is_good.len());
        for (row, is_good) in is_good.iter_mut().enumerate().filter(|(_, is_good)| **is_good) {
            let record = batch.records[row];
            match last_with.insert(self.get(row), record) {
                Some(earlier) if earlier == record => {
                    let (table, key) = (&batch.plan.table.name, key_text(self.get(row)));
                    let reason = format!("it has two rows for {table} with the key ({key})");
                    chunk.reject(record, reason);
                    *is_good = false;
                }
                earlier => batch.repeats.extend(earlier.map(|earlier| (record, earlier))),
            }
        }
    }
}

fn key_text(key: &[u8]) -> String {
    key::texts(key).join(", ")
}
