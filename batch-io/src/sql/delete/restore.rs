//! Bringing rows back to an earlier state: absent, with their old values, or present again.
//!
//! This is the only code that deletes or restores rows. It compares each row with the state that
//! it is to have, so doing it a second time changes nothing. Every change that it makes is recorded.

use std::collections::BTreeMap;

use batch_core::{
    Error, Result, Setting,
    connector::Outcome,
    ledger::{ColumnChange, Restored},
    store::MemoryLimit,
};
use batch_repository::Connection;

use super::old_rows::{BATCH_ROWS, OldRow, OldState};
use crate::{
    Cell, fit, key,
    record::Grid,
    sql::{
        catalog::{Filling, Table, TableColumn, as_kind, is_same},
        dialect::{self, Plan, Rows, open_store},
        later::DeleteScope,
        write::{Committer, OldValue, StoredRows},
    },
    value::quoted,
};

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

/// The source of the error for a row that was to be deleted, but is no longer in the scope.
#[derive(Debug, thiserror::Error)]
#[error("the row has left the scope")]
pub(crate) struct LeftScope;

/// What is to be done with a row.
pub(crate) enum Verdict {
    /// Nothing, since it is in its old state.
    AsBefore,
    Differs,
    /// An undo must leave it alone, for this reason.
    Conflict(String),
}

/// Compares the rows with their old states. Outside an undo, it fails if an old value cannot be written.
/// `plan` has only the key's columns.
pub(crate) fn verdicts(
    connection: &mut Connection,
    plan: &Plan,
    rows: &[OldRow],
) -> Result<Vec<Verdict>> {
    let compared = RowComparison::look_up(connection, plan, rows.iter().collect())?;
    let verdict = |(number, row): (usize, &OldRow)| {
        if let Some(reason) = compared.conflict(connection, number) {
            return Ok(Verdict::Conflict(reason));
        }
        let columns: Vec<_> = match (&row.state, compared.stored.get(number)) {
            (OldState::Absent, Some(_)) => return Ok(Verdict::Differs),
            (OldState::Deleted(_), None) => row.columns(&plan.table).collect(),
            _ => compared.differences(number).map(|(_, column)| column).collect(),
        };
        columns.iter().try_for_each(|column| row.cell(connection, plan, column).map(drop))?;
        Ok(if columns.is_empty() { Verdict::AsBefore } else { Verdict::Differs })
    };
    rows.iter().enumerate().map(verdict).collect()
}

/// Brings the rows of one table to their old states.
pub(crate) struct Restorer<'a> {
    pub(crate) committer: &'a Committer,
    /// A plan with only the key's columns.
    pub(crate) plan: &'a Plan,
    pub(crate) scope: &'a DeleteScope,
}

impl Restorer<'_> {
    /// Restores the rows within a transaction, and adds what that changed to `outcome`. Says whether all
    /// that were to be deleted were.
    ///
    /// It fails with a bad record if a row is in conflict or the database refuses it, and with
    /// [`LeftScope`] if the scope does not cover a row as it is deleted. The caller must then roll back
    /// what was done, and `outcome` is as before.
    pub(crate) fn restore(
        &self,
        connection: &mut Connection,
        rows: &[OldRow],
        outcome: &mut Outcome,
    ) -> Result<bool> {
        let (absent, present): (Vec<_>, Vec<_>) =
            rows.iter().partition(|row| matches!(row.state, OldState::Absent));
        // Deletes go first, since they may free a unique value that a restored row needs.
        let deleted = delete(connection, self.plan, self.scope, &absent, outcome.memory_limit)?;
        let compared = RowComparison::look_up(connection, self.plan, present)?;
        if let Some(reason) =
            (0..compared.rows.len()).find_map(|row| compared.conflict(connection, row))
        {
            return Err(Error::bad_record(reason));
        }
        let mut changed = compared.update(connection)?;
        changed.extend(compared.insert(connection)?);
        // What is recorded below must not be undone.
        self.committer.check_deferred(connection)?;
        outcome.changes.push_deleted_rows(&deleted);
        changed.into_iter().for_each(|(key, values)| outcome.changes.push_row(None, &key, values));
        outcome.deleted += deleted.len() as u64;
        Ok(deleted.len() == absent.len())
    }
}

/// The values of a deleted row, which `gone` has with all the table's columns.
pub(super) fn deleted_values<'t>(
    table: &'t Table,
    gone: &Grid,
    row: usize,
) -> Vec<ColumnChange<'t>> {
    let value = |(at, column): (usize, &'t TableColumn)| {
        OldValue::of(column, &gone.cell(row, at)).changed_to(&column.name, None)
    };
    table.columns.iter().enumerate().map(value).collect()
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
        Ok((plan.key_columns().iter().map(text).collect(), deleted_values(&plan.table, &gone, row)))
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

    /// Why an undo must leave a row alone, if it must.
    fn conflict(&self, connection: &Connection, number: usize) -> Option<String> {
        let (row, stored, table) = (self.rows[number], self.stored.get(number), &self.plan.table);
        let left = row.left.as_ref()?;
        let values = match (&row.state, stored) {
            (OldState::Absent, _) => return None,
            (OldState::Deleted(_), Some(_)) => {
                return Some("a row with this key exists again".into());
            }
            (OldState::Overwritten(_), None) => {
                return Some("the row has been deleted since".into());
            }
            (OldState::Deleted(values) | OldState::Overwritten(values), _) => values,
        };
        values.iter().find_map(|(name, old)| {
            let Some(column) = table.column(name) else {
                return Some(format!("the table no longer has the column {name}"));
            };
            if let Err(reason) = old.cell(column, dialect::of(connection)) {
                return (column.filling != Filling::Generated).then_some(reason);
            }
            let now = stored?.value(self.plan.position(name).filter(|at| *at >= self.plan.key)?);
            let (written, text) = (left.get(name)?, as_kind(column.kind, &now).to_text());
            let is_written = |written: &str| {
                fit(column.kind, Cell::text(written)).is_ok_and(|cell| is_same(column, &now, &cell))
            };
            let shown = |text: &Option<String>| text.as_deref().map_or("NULL".into(), quoted);
            (text != *written && !written.as_deref().is_some_and(is_written)).then(|| {
                format!(
                    "{name} has been changed since, from {} to {}",
                    shown(written),
                    shown(&text)
                )
            })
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
