//! Carrying out a batch's actions in few statements, with the result of one for each row.

use std::{collections::HashSet, ops::Range};

use batch_core::{
    Result,
    connector::{Origin, Outcome},
    schema::Fold,
};

use super::{
    classify::{Action, Part},
    transaction::reject,
};
use crate::{
    Cell, key,
    sql::dialect::{Rows, Store},
};

/// The kinds of statement that write.
#[derive(Clone, Copy)]
pub(crate) enum Statement {
    Insert,
    Update,
}

/// Rows whose order does not matter.
#[derive(Default)]
struct Run {
    inserts: Vec<usize>,
    updates: Vec<usize>,
    versions: Vec<u32>,
    /// What its rows refer to. Foreign keys are checked when a statement ends, so a row that is
    /// referred to must not share a statement with an earlier one that refers to it.
    awaited: HashSet<(usize, String)>,
}

impl Part<'_, '_> {
    /// Rejects the records that a check is sure to refuse, up to the end of `records`.
    pub(crate) fn screen(
        &mut self,
        store: &mut dyn Store,
        records: &Range<usize>,
        origin: &dyn Origin,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let rows = self.batch.rows_of(records);
        if !self.batch.plan.screening.get() || rows.end <= self.screened {
            return Ok(());
        }
        let mut numbers = self.live(rows.start.max(self.screened)..rows.end, outcome);
        numbers.retain(|row| self.actions[*row].writes_whole_record());
        let screened = Rows { grid: &self.batch.grid, numbers: &numbers };
        for (row, reason) in store.screen(self.batch.plan, screened)? {
            reject(outcome, origin, self.record(row), reason);
        }
        self.screened = rows.end;
        Ok(())
    }

    /// Writes these rows. `last` is kept at the kind of statement that was begun last.
    pub(crate) fn apply(
        &self,
        store: &mut dyn Store,
        rows: &[usize],
        last: &mut Statement,
    ) -> Result<()> {
        let (order, mut run) = (&self.batch.plan.order, Run::default());
        for &row in rows {
            match &self.actions[row] {
                Action::Insert => {
                    if order.blind || self.is_awaited(row, &mut run) {
                        self.flush(store, &mut run, last)?;
                        self.is_awaited(row, &mut run);
                    }
                    run.inserts.push(row);
                }
                Action::Update(update) => {
                    let is_alone = update.old.iter().any(|(at, _)| order.sensitive.contains(at));
                    if is_alone {
                        self.flush(store, &mut run, last)?;
                    }
                    run.updates.push(row);
                    run.versions.push(update.version);
                    if is_alone {
                        self.flush(store, &mut run, last)?;
                    }
                }
                Action::Unchanged | Action::Kept | Action::Rejected => {}
            }
        }
        self.flush(store, &mut run, last)
    }

    /// Runs a statement on no rows.
    pub(crate) fn probe(&self, store: &mut dyn Store, statement: Statement) -> Result<()> {
        let none = Rows { grid: &self.batch.grid, numbers: &[] };
        match statement {
            Statement::Insert => store.insert(self.batch.plan, none),
            Statement::Update => store.update(self.batch.plan, none, &[]),
        }
    }

    /// Whether a row of the run refers to this one. Notes what this one refers to.
    #[inline]
    fn is_awaited(&self, row: usize, run: &mut Run) -> bool {
        if self.batch.plan.order.references.is_empty() {
            return false;
        }
        // Taking too much for equal costs a statement at worst.
        let loosely = |columns: &[usize]| {
            let mut bytes = Vec::new();
            for at in columns {
                match self.batch.grid.cell(row, *at) {
                    Cell::Text(text) => key::push(&mut bytes, &Cell::text(text.trim()), Fold::Case),
                    cell => key::push(&mut bytes, &cell, Fold::Exact),
                }
            }
            key::texts(&bytes).concat()
        };
        let references = || self.batch.plan.order.references.iter().enumerate();
        let is_awaited = references().any(|(at, (_, to))| run.awaited.contains(&(at, loosely(to))));
        run.awaited.extend(references().map(|(at, (from, _))| (at, loosely(from))));
        is_awaited
    }

    fn flush(&self, store: &mut dyn Store, run: &mut Run, last: &mut Statement) -> Result<()> {
        let Run { inserts, updates, versions, .. } = std::mem::take(run);
        let (plan, grid) = (self.batch.plan, &self.batch.grid);
        if !updates.is_empty() {
            *last = Statement::Update;
            match self.merged_rows(&updates) {
                None => store.update(plan, Rows { grid, numbers: &updates }, &versions)?,
                Some(grid) => {
                    let numbers = Vec::from_iter(0..grid.len());
                    store.update(plan, Rows { grid: &grid, numbers: &numbers }, &versions)?;
                }
            }
        }
        if !inserts.is_empty() {
            *last = Statement::Insert;
            store.insert(plan, Rows { grid, numbers: &inserts })?;
        }
        Ok(())
    }
}
