//! What each row of a batch is to do to its table.

use std::{cmp::Ordering, collections::HashMap, ops::Range};

use batch_core::{Error, InstanceId, Result};

use super::{
    old_value::OldValue,
    stage::{Batch, ChunkOutcome},
    stored_rows::{StoredRow, StoredRows},
};
use crate::{
    Cell,
    record::Grid,
    sql::{
        catalog::{Conversion, Filling, as_kind, is_same},
        dialect::{Plan, Rows, Store},
        later::{LaterLoads, Protection},
        options::OnConflict,
    },
    value::{order_by_meaning, quoted},
};

#[derive(Clone, PartialEq)]
pub(crate) enum Action {
    Insert,
    Update(Box<Update>),
    Unchanged,
    Kept,
    Rejected,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Update {
    /// The version of the stored row when it was read.
    pub(crate) version: u32,
    /// The columns that differ, with their stored values.
    pub(crate) old: Vec<(usize, OldValue)>,
    /// The columns that are to keep these stored values, and not get the record's. A later instance
    /// has delivered them, or the record has the same value in another type or spelling.
    pub(crate) kept: Vec<(usize, Cell<'static>)>,
}

/// A column's position in the plan, with its old and its new value.
pub(crate) type ChangedValue = (usize, OldValue, Option<String>);

impl Action {
    pub(crate) fn writes(&self) -> bool {
        matches!(self, Self::Insert | Self::Update(_))
    }

    /// About how much memory it takes to hold and record what the action overwrites in this row.
    fn changed_bytes(&self, grid: &Grid, row: usize) -> usize {
        const BYTES_PER_CHANGE: usize = 130;
        let Self::Update(update) = self else { return 0 };
        let change = |(at, old): &(usize, OldValue)| {
            let old = old.text.as_ref().map_or(0, String::len);
            BYTES_PER_CHANGE + 3 * old + 2 * grid.length(row, *at)
        };
        update.old.iter().map(change).sum()
    }

    /// Whether the action writes all of the record's values.
    pub(super) fn writes_whole_record(&self) -> bool {
        match self {
            Self::Update(update) => update.kept.is_empty(),
            other => other.writes(),
        }
    }
}

/// A batch within one transaction.
pub(crate) struct BatchWrite<'a, 'p> {
    pub(crate) batch: &'a mut Batch<'p>,
    /// The action for each row.
    pub(super) actions: Vec<Action>,
    /// About how much memory the updates' old values and their record take.
    changed_bytes: usize,
    /// The records before this one have been prechecked.
    pub(super) prechecked: usize,
    /// What each update changed, as read back from a table with triggers.
    pub(super) stored_changes: HashMap<usize, Vec<ChangedValue>>,
    /// A later instance because of which a value or a record was not written.
    pub(crate) yielded_to: Option<InstanceId>,
}

impl<'a, 'p> BatchWrite<'a, 'p> {
    pub(crate) fn new(batch: &'a mut Batch<'p>) -> Self {
        let actions = vec![Action::Insert; batch.records.len()];
        let stored_changes = HashMap::new();
        Self { actions, batch, changed_bytes: 0, prechecked: 0, stored_changes, yielded_to: None }
    }

    /// Whether the rows must be looked up before they are written.
    pub(super) fn needs_lookup(&self) -> bool {
        !self.batch.plan.skips_lookup.get() || !self.batch.protections.is_empty()
    }

    /// The values that these updates write, one row for each, unless they are just those of the batch.
    pub(super) fn merged_rows(&self, updates: &[usize]) -> Option<Grid> {
        if updates.iter().all(|row| self.actions[*row].writes_whole_record()) {
            return None;
        }
        let mut merged = Grid::new(self.batch.plan.columns.len(), updates.len());
        for &row in updates {
            let number = merged.push_row();
            (0..merged.width()).for_each(|at| merged.set(number, at, &self.written(row, at)));
        }
        Some(merged)
    }

    /// What a row's action writes to a column.
    fn written(&self, row: usize, at: usize) -> Cell<'_> {
        let kept = match &self.actions[row] {
            Action::Update(update) => update.kept.iter().find(|(kept, _)| *kept == at),
            _ => None,
        };
        kept.map_or_else(|| self.batch.grid.cell(row, at), |(_, cell)| cell.borrowed())
    }

    /// Looks up the rows of these records, and decides their actions again. Returns whether any
    /// action changed.
    pub(super) fn classify(
        &mut self,
        store: &mut dyn Store,
        records: &Range<usize>,
        chunk: &mut ChunkOutcome,
    ) -> Result<bool> {
        let (plan, grid) = (self.batch.plan, &self.batch.grid);
        let numbers = self.batch.rows_of(records, chunk);
        if plan.key == 0 || numbers.is_empty() || !plan.key_columns()[0].exists {
            return Ok(false);
        }
        let limit = chunk.outcome.memory_limit;
        let found = StoredRows::of_staged(store, plan, Rows { grid, numbers: &numbers }, limit)?;
        let mut changed = false;
        for &row in &numbers {
            let protection = self.batch.protections.get(row).and_then(Option::as_ref);
            let decided = match (found.get(row), protection) {
                (None, None) => Ok((Action::Insert, None)),
                (None, Some(protection)) => Ok((Action::Kept, Some(protection.by))),
                (Some(stored), _) => {
                    stored.decide(plan, grid, row, self.batch.later.as_deref(), protection)
                }
            };
            let action = match decided {
                Ok((action, yielded_to)) => {
                    self.yielded_to = self.yielded_to.or(yielded_to);
                    action
                }
                Err(Error::BadRecord(reason)) => {
                    chunk.reject(self.batch.records[row], reason.to_string());
                    Action::Rejected
                }
                Err(error) => return Err(error.at(chunk.location(self.batch.records[row]))),
            };
            if self.actions[row] != action {
                self.changed_bytes += action.changed_bytes(grid, row);
                limit.check(self.changed_bytes, self.batch.records[row] as usize)?;
                (self.actions[row], changed) = (action, true);
            }
        }
        Ok(changed)
    }

    /// Reads those of `rows` that were just updated, to learn what the triggers have stored.
    pub(super) fn read_back(&mut self, store: &mut dyn Store, mut rows: Vec<usize>) -> Result<()> {
        let (plan, grid) = (self.batch.plan, &self.batch.grid);
        rows.retain(|row| matches!(self.actions[*row], Action::Update(_)));
        let found = StoredRows::by_key(store, plan, Rows { grid, numbers: &rows })?;
        for row in rows {
            let Action::Update(update) = &self.actions[row] else { continue };
            let change = |at: usize| {
                let (column, given) = (&plan.columns[at], self.written(row, at));
                // If a trigger has deleted the row, its key has no values any more.
                let stored = found.get(row).map_or(Cell::Null, |stored| stored.value(at));
                let new = match is_same(column, &stored, &given) {
                    true => given.to_text(),
                    false => as_kind(column.kind, &stored).to_text(),
                };
                let differed = update.old.iter().find(|(differing, _)| *differing == at);
                let old =
                    differed.map_or_else(|| OldValue::of(column, &given), |(_, old)| old.clone());
                (old.text != new).then_some((at, old, new))
            };
            let changes = (plan.key..plan.columns.len()).filter_map(change).collect();
            self.stored_changes.insert(row, changes);
        }
        Ok(())
    }
}

impl StoredRow<'_> {
    /// Decides what to do to this stored row. Also returns the later instance that kept the record
    /// from writing more.
    #[inline]
    fn decide(
        self,
        plan: &Plan,
        grid: &Grid,
        row: usize,
        mut later: Option<&LaterLoads>,
        mut protection: Option<&Protection>,
    ) -> Result<(Action, Option<InstanceId>)> {
        let stored = |at: usize| self.value(at);
        let differs = |at: &usize| !is_same(&plan.columns[*at], &stored(*at), &grid.cell(row, *at));
        let mut differing: Vec<_> = (plan.key..plan.columns.len()).filter(differs).collect();
        let Some(&first) = differing.first() else { return Ok((Action::Unchanged, None)) };
        let old = |at: usize| as_kind(plan.columns[at].kind, &stored(at)).to_text();
        let difference = |at: usize| {
            let spelt = |text: Option<String>| text.map_or("NULL".to_owned(), |text| quoted(&text));
            let (old, new) = (spelt(old(at)), spelt(grid.cell(row, at).to_text()));
            format!("column {}: {new} differs from the stored {old}", plan.columns[at].name)
        };
        if let Some(at) = plan.newer.filter(|at| differing.contains(at)) {
            match order_by_meaning(&grid.cell(row, at), &stored(at)) {
                Some(Ordering::Less) => return Ok((Action::Kept, None)),
                Some(Ordering::Greater) => (later, protection) = (None, None),
                Some(Ordering::Equal) => {}
                None => {
                    let reason = format!("{}, and which is newer cannot be told", difference(at));
                    return Err(Error::bad_record(reason));
                }
            }
        }
        let mut kept_columns = Vec::new();
        if let Some(protection) = protection.filter(|_| plan.on_conflict == OnConflict::Update) {
            (kept_columns, differing) =
                differing.into_iter().partition(|at| protection.columns.contains(at));
        }
        let yielded_to =
            protection.filter(|_| !kept_columns.is_empty()).map(|protection| protection.by);
        let fixed = differing.iter().find(|at| plan.columns[**at].filling == Filling::Identity);
        match (plan.on_conflict, fixed) {
            (OnConflict::Update, None) if differing.is_empty() => Ok((Action::Kept, yielded_to)),
            (OnConflict::Update, None) => {
                later.map_or(Ok(()), LaterLoads::check_known)?;
                // An update sets all columns, and must not turn an equal '7' into 7, or 1.5 into 1.50.
                let is_equal_in_other_form = |at: &usize| {
                    matches!(
                        plan.columns[*at].conversion,
                        Conversion::Untyped
                            | Conversion::AsText
                            | Conversion::Numeric
                            | Conversion::Money
                    ) && stored(*at) != grid.cell(row, *at)
                        && !differing.contains(at)
                };
                kept_columns.extend((plan.key..plan.columns.len()).filter(is_equal_in_other_form));
                let kept = kept_columns.into_iter().map(|at| (at, stored(at).to_owned())).collect();
                let old = differing
                    .into_iter()
                    .map(|at| (at, OldValue::of(&plan.columns[at], &stored(at))));

                let update = Update { version: self.version(), old: old.collect(), kept };
                Ok((Action::Update(Box::new(update)), yielded_to))
            }
            (OnConflict::Update, Some(at)) => {
                Err(Error::bad_record(format!("{}, which is generated always", difference(*at))))
            }
            (OnConflict::Keep, _) => Ok((Action::Kept, None)),
            (OnConflict::Reject, _) => {
                let differences: Vec<_> = differing.into_iter().map(difference).collect();
                Err(Error::bad_record(differences.join("; ")))
            }
            (OnConflict::Fail, _) => {
                let (key, table) = (plan.key_texts(grid, row).join(", "), &plan.table.name);
                let difference = difference(first);
                Err(Error::failed(format!("{table} has the key ({key}) already: {difference}")))
            }
        }
    }
}
