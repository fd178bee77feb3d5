//! Bringing rows back to an earlier state: absent, with their old values, or present again.
//!
//! This is the only code that deletes or restores rows. It compares each row with the state that
//! it is to have, so doing it a second time changes nothing. Every change that it makes is recorded.

use std::{collections::BTreeMap, sync::Arc};

use batch_core::{
    Context, Error, Result, Setting,
    connector::Outcome,
    ledger::{ColumnChange, Restored},
    store::MemoryLimit,
};
use batch_repository::Connection;
use serde::{Deserialize, Serialize};

use crate::{
    Cell, key,
    record::Grid,
    spill::{Spool, varint},
    sql::{
        catalog::{Filling, Table, TableColumn, as_kind},
        dialect::{self, Plan, Rows, open_store},
        later::DeleteScope,
        write::{OldValue, StoredRows},
    },
};

/// The most rows that one transaction deletes or restores.
pub(super) const BATCH_ROWS: usize = 2_000;
/// The most bytes of old values in those rows.
pub(super) const BATCH_BYTES: usize = 4 << 20;
const EXAMPLES: usize = 5;

/// Old values by the name of their column.
pub(crate) type OldValues = BTreeMap<String, OldValue>;

/// A row, and the state that it is to have.
pub(crate) struct OldRow {
    /// The row's key, whose parts are as the table stores them.
    pub(crate) key: Vec<u8>,
    pub(crate) state: OldState,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum OldState {
    /// The row is to be deleted.
    Absent,
    /// The row is to get these values, unless it is gone.
    Overwritten(OldValues),
    /// The row is to be inserted with these values, unless one has its key.
    Deleted(OldValues),
}

impl OldState {
    /// The length of the old values.
    pub(super) fn bytes(&self) -> usize {
        let (Self::Overwritten(values) | Self::Deleted(values)) = self else { return 0 };
        values.values().filter_map(|old| old.text.as_ref()).map(String::len).sum()
    }
}

impl OldRow {
    /// The value that a column is to get back, if any.
    fn old_value(&self, column: &TableColumn) -> Option<&OldValue> {
        match &self.state {
            OldState::Absent => None,
            OldState::Overwritten(values) | OldState::Deleted(values) => values.get(&column.name),
        }
    }

    /// The columns with an old value that the table still has and does not compute.
    fn columns<'t>(&self, table: &'t Table) -> impl Iterator<Item = &'t TableColumn> {
        table.writable().filter(|column| self.old_value(column).is_some())
    }

    /// What to write so that a column has its old value again.
    fn cell(&self, connection: &Connection, plan: &Plan, column: &TableColumn) -> Result<Cell<'_>> {
        let Some(old) = self.old_value(column) else { return Ok(Cell::Null) };
        old.cell(column, dialect::of(connection)).map_err(|reason| {
            let (key, name) = (key::texts(&self.key).join(", "), &plan.table.name);
            let hint =
                format!("give {} to leave the rows as they are", Setting::Orphans.to("keep"));
            Error::failed(format!("cannot restore the row ({key}) of {name}: {reason}"))
                .with_hint(hint)
        })
    }
}

/// Any number of rows, which are read back in batches.
pub(crate) struct OldRows {
    pub(crate) count: u64,
    /// How many of them are to be deleted.
    pub(crate) deletes: u64,
    rows: Arc<Spool>,
    examples: Vec<String>,
}

impl OldRows {
    pub(crate) fn new(cx: &Context) -> Self {
        let rows = Arc::new(Spool::new(&cx.work_dir));
        Self { count: 0, deletes: 0, rows, examples: Vec::new() }
    }

    pub(crate) fn push(&mut self, key: &[u8], state: &OldState) -> Result<()> {
        if self.examples.len() < EXAMPLES {
            self.examples.push(format!("({})", key::texts(key).join(", ")));
        }
        self.count += 1;
        let mut entry = Vec::new();
        varint::push_bytes(&mut entry, key);
        match state {
            OldState::Absent => self.deletes += 1,
            _ => serde_json::to_writer(&mut entry, state).map_err(damaged)?,
        }
        Arc::get_mut(&mut self.rows).expect("no reader outlives its batch").push(&entry)
    }

    /// The number of rows and their first keys, for a message.
    pub(crate) fn examples(&self) -> String {
        let more = if self.count > EXAMPLES as u64 { ", ..." } else { "" };
        format!("{} in all, with the keys {}{more}", self.count, self.examples.join(", "))
    }

    /// A batch of at most `most` rows from the position `start` on, and the position after it. The
    /// first row is at 0.
    pub(crate) fn batch(&self, start: u64, most: usize) -> Result<(Vec<OldRow>, u64)> {
        let (mut rows, mut end) = (Vec::new(), start);
        let mut entries = self.rows.between(start, self.rows.position());
        while rows.len() < most && end - start < BATCH_BYTES as u64 && entries.advance()? {
            end = entries.position();
            let mut rest = entries.entry();
            let key = varint::take_bytes(&mut rest).unwrap_or_default().to_vec();
            let state = match rest {
                [] => OldState::Absent,
                json => serde_json::from_slice(json).map_err(damaged)?,
            };
            rows.push(OldRow { key, state });
        }
        Ok((rows, end))
    }
}

pub(crate) fn damaged(error: serde_json::Error) -> Error {
    Error::failed(format!("cannot keep old values in a temporary file: {error}"))
}

/// The source of the error for a row that was to be deleted, but is no longer in the scope.
#[derive(Debug, thiserror::Error)]
#[error("the row has left the scope")]
pub(crate) struct LeftScope;

/// Which of the rows are not in their old state. Fails if an old value cannot be written.
/// `plan` has only the key's columns.
pub(crate) fn differing(
    connection: &mut Connection,
    plan: &Plan,
    rows: &[OldRow],
) -> Result<Vec<bool>> {
    let compared = RowComparison::look_up(connection, plan, rows.iter().collect())?;
    let differs = |(number, row): (usize, &OldRow)| {
        let columns: Vec<_> = match (&row.state, compared.stored.get(number)) {
            (OldState::Absent, stored) => return Ok(stored.is_some()),
            (OldState::Deleted(_), None) => row.columns(&plan.table).collect(),
            _ => compared.differences(number).map(|(_, column)| column).collect(),
        };
        columns.iter().try_for_each(|column| row.cell(connection, plan, column).map(drop))?;
        Ok(!columns.is_empty())
    };
    rows.iter().enumerate().map(differs).collect()
}

/// Brings the rows to their old states, within a transaction, and adds what that changed to
/// `outcome`. Says whether all that were to be deleted were.
///
/// It fails with a bad record if the database refuses a row, or with [`LeftScope`] if `scope` does not
/// cover a row as it is deleted. The caller must then roll back what was done, and `outcome` is as before.
pub(super) fn restore(
    connection: &mut Connection,
    plan: &Plan,
    scope: &DeleteScope,
    rows: &[OldRow],
    outcome: &mut Outcome,
) -> Result<bool> {
    let (absent, present): (Vec<_>, Vec<_>) =
        rows.iter().partition(|row| matches!(row.state, OldState::Absent));
    // Deletes go first, since they may free a unique value that a restored row needs.
    let deleted = delete(connection, plan, scope, &absent, outcome.memory_limit)?;
    let compared = RowComparison::look_up(connection, plan, present)?;
    let mut changed = compared.update(connection)?;
    changed.extend(compared.insert(connection)?);
    // What is recorded below must not be undone.
    connection.check_deferred()?;
    outcome.changes.push_deleted_rows(&deleted);
    changed.into_iter().for_each(|(key, values)| outcome.changes.push_row(None, &key, values));
    outcome.deleted += deleted.len() as u64;
    Ok(deleted.len() == absent.len())
}

/// A row's key and its changed values.
type ChangedRow<'p> = (Vec<String>, Vec<ColumnChange<'p>>);

fn delete<'p>(
    connection: &mut Connection,
    plan: &'p Plan,
    scope: &DeleteScope,
    rows: &[&OldRow],
    limit: MemoryLimit,
) -> Result<Vec<ChangedRow<'p>>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let (grid, numbers) = (keys_of(plan, rows), Vec::from_iter(0..rows.len()));
    let gone =
        open_store(connection).delete(plan, Rows { grid: &grid, numbers: &numbers }, limit)?;

    let changed = |row| {
        let value =
            |name: &str| plan.table.position(name).map_or(Cell::Null, |at| gone.cell(row, at));
        // These are the values that the DELETE itself saw, whatever other transactions have changed.
        if !scope.covers(value)? {
            return Err(Error::bad_record(LeftScope.to_string()).with_source(LeftScope));
        }
        let text = |column: &TableColumn| as_kind(column.kind, &value(&column.name)).to_string();
        let values = plan.table.columns.iter().enumerate().map(|(at, column)| {
            OldValue::of(column, &gone.cell(row, at)).changed_to(&column.name, None)
        });
        Ok((plan.key_columns().iter().map(text).collect(), values.collect()))
    };
    (0..gone.len()).map(changed).collect()
}

/// A grid as wide as the plan, with the rows' keys.
fn keys_of(plan: &Plan, rows: &[&OldRow]) -> Grid {
    let mut grid = Grid::new(plan.columns.len(), rows.len());
    for OldRow { key, .. } in rows {
        let row = grid.push_row();
        (0..plan.key).zip(key::cells(key)).for_each(|(at, part)| grid.set(row, at, &part));
    }
    grid
}

/// Rows to restore, with what the table holds for them now.
struct RowComparison<'r> {
    rows: Vec<&'r OldRow>,
    /// A plan with the key, and with each column that an overwritten row may get back.
    plan: Plan,
    stored: StoredRows,
}

impl<'r> RowComparison<'r> {
    fn look_up(connection: &mut Connection, of_key: &Plan, rows: Vec<&'r OldRow>) -> Result<Self> {
        let is_wanted = |column: &&TableColumn| {
            let was_overwritten = |row: &&OldRow| match &row.state {
                OldState::Overwritten(values) => values.contains_key(&column.name),
                OldState::Absent | OldState::Deleted(_) => false,
            };
            column.filling != Filling::Identity && rows.iter().any(was_overwritten)
        };
        let plan = of_key.with_columns(of_key.table.writable().filter(is_wanted));
        let stored = find(connection, &plan, &rows)?;
        Ok(Self { rows, plan, stored })
    }

    /// The columns in which an overwritten row does not have its old value now, with their positions.
    fn differences(&self, number: usize) -> impl Iterator<Item = (usize, &TableColumn)> {
        let row = self.rows[number];
        let stored =
            self.stored.get(number).filter(|_| matches!(row.state, OldState::Overwritten(_)));
        self.plan.updatable().filter(move |(at, column)| {
            let compared = row.old_value(column).zip(stored);
            compared.is_some_and(|(old, stored)| !old.is(column, &stored.value(*at)))
        })
    }

    fn update(&self, connection: &mut Connection) -> Result<Vec<ChangedRow<'_>>> {
        let (plan, mut grid) = (&self.plan, keys_of(&self.plan, &self.rows));
        let (mut numbers, mut versions) = (Vec::new(), Vec::new());
        let differs = |number: &usize| self.differences(*number).next().is_some();
        for number in (0..self.rows.len()).filter(differs) {
            let Some(found) = self.stored.get(number) else { continue };
            plan.updatable().for_each(|(at, _)| grid.set(number, at, &found.value(at)));
            for (at, column) in self.differences(number) {
                grid.set(number, at, &self.rows[number].cell(connection, plan, column)?);
            }
            numbers.push(number);
            versions.push(found.version());
        }
        // A trigger may change a row that the same statement is yet to update.
        let at_once = if plan.table.flags.triggers { 1 } else { BATCH_ROWS };
        for (numbers, versions) in numbers.chunks(at_once).zip(versions.chunks(at_once)) {
            open_store(connection).update(plan, Rows { grid: &grid, numbers }, versions)?;
        }
        if numbers.is_empty() {
            return Ok(Vec::new());
        }
        // The ledger gets what was stored, which a trigger may have had a say in.
        let after = find(connection, plan, &self.rows)?;
        let changed = |number: usize| {
            let values = plan.updatable().filter_map(|(at, column)| {
                let old = OldValue::of(column, &self.stored.get(number)?.value(at));
                let new = after.get(number).map_or(Cell::Null, |stored| stored.value(at));
                let new = OldValue::of(column, &new);
                (old != new).then(|| ColumnChange {
                    restored: Some(Restored::Value),
                    ..old.changed_to(&column.name, new.text)
                })
            });
            (key::texts(&self.rows[number].key), values.collect())
        };
        Ok(numbers.into_iter().map(changed).collect())
    }

    /// A column that was added since a row was deleted gets its default, so rows that have
    /// different columns go in different statements.
    fn insert(&self, connection: &mut Connection) -> Result<Vec<ChangedRow<'_>>> {
        let mut groups = BTreeMap::<Vec<&String>, Vec<&OldRow>>::new();
        for (number, row) in self.rows.iter().enumerate() {
            if let (OldState::Deleted(values), None) = (&row.state, self.stored.get(number)) {
                groups.entry(values.keys().collect()).or_default().push(row);
            }
        }
        let (table, mut changed) = (&self.plan.table, Vec::new());
        for rows in groups.into_values() {
            let plan = self.plan.with_columns(rows[0].columns(table));
            let mut grid = keys_of(&plan, &rows);
            for (number, row) in rows.iter().enumerate() {
                for (at, column) in plan.columns.iter().enumerate() {
                    if row.old_value(column).is_some() {
                        grid.set(number, at, &row.cell(connection, &plan, column)?);
                    }
                }
                let restored = table.writable().filter_map(|column| {
                    let new = row.old_value(column)?.text.clone();
                    let change = OldValue::default().changed_to(&column.name, new);
                    Some(ColumnChange { restored: Some(Restored::Row), ..change })
                });
                changed.push((key::texts(&row.key), restored.collect()));
            }
            let numbers = Vec::from_iter(0..grid.len());
            open_store(connection).insert(&plan, Rows { grid: &grid, numbers: &numbers })?;
        }
        Ok(changed)
    }
}

/// Looks up what the table holds for these rows.
fn find(connection: &mut Connection, plan: &Plan, rows: &[&OldRow]) -> Result<StoredRows> {
    let (grid, numbers) = (&keys_of(plan, rows), &Vec::from_iter(0..rows.len()));
    StoredRows::by_key(&mut *open_store(connection), plan, Rows { grid, numbers })
}
