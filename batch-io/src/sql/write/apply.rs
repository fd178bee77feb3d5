//! Carrying out a batch's actions in few statements, with the result of one for each row.

use std::{collections::HashSet, ops::Range};

use batch_core::{Result, schema::Fold};

use super::{
    classify::{Action, BatchWrite},
    stage::ChunkOutcome,
};
use crate::{
    Cell, key,
    sql::dialect::{Rows, Store},
};

/// The kinds of statement that write.
#[derive(Clone, Copy)]
pub(crate) enum WriteKind {
    Insert,
    Update,
}

/// Rows that can share statements, since their order does not matter.
#[derive(Default)]
struct RowGroup {
    inserts: Vec<usize>,
    updates: Vec<usize>,
    versions: Vec<u32>,
    /// The values that the rows refer to. Foreign keys are checked when a statement ends, so a row
    /// must not share a statement with an earlier row that refers to it.
    referenced: HashSet<(usize, String)>,
}

impl BatchWrite<'_, '_> {
    /// Rejects the records that a check is sure to refuse, up to the end of `records`.
    pub(crate) fn precheck(
        &mut self,
        store: &mut dyn Store,
        records: &Range<usize>,
        chunk: &mut ChunkOutcome,
    ) -> Result<()> {
        let (plan, grid) = (self.batch.plan, &self.batch.grid);
        if !plan.prechecks.get() || records.end <= self.prechecked {
            return Ok(());
        }
        let mut numbers =
            self.batch.rows_of(&(records.start.max(self.prechecked)..records.end), chunk);
        numbers.retain(|row| self.actions[*row].writes_whole_record());
        for (row, reason) in store.precheck(plan, Rows { grid, numbers: &numbers })? {
            chunk.reject(self.batch.records[row], reason);
        }
        self.prechecked = records.end;
        Ok(())
    }

    /// Writes these rows. `last` is kept at the kind of statement that was begun last.
    pub(crate) fn apply(
        &self,
        store: &mut dyn Store,
        rows: &[usize],
        last: &mut WriteKind,
    ) -> Result<()> {
        let (order, mut group) = (&self.batch.plan.order, RowGroup::default());
        for &row in rows {
            match &self.actions[row] {
                Action::Insert => {
                    if order.has_hidden_references || self.is_referenced(row, &mut group) {
                        self.flush(store, &mut group, last)?;
                        self.is_referenced(row, &mut group);
                    }
                    group.inserts.push(row);
                }
                Action::Update(update) => {
                    let is_alone = update.old.iter().any(|(at, _)| order.constrained.contains(at));
                    if is_alone {
                        self.flush(store, &mut group, last)?;
                    }
                    group.updates.push(row);
                    group.versions.push(update.version);
                    if is_alone {
                        self.flush(store, &mut group, last)?;
                    }
                }
                Action::Unchanged | Action::Kept | Action::Rejected => {}
            }
        }
        self.flush(store, &mut group, last)
    }

    /// Runs a statement on no rows.
    pub(super) fn write_no_rows(&self, store: &mut dyn Store, statement: WriteKind) -> Result<()> {
        let none = Rows { grid: &self.batch.grid, numbers: &[] };
        match statement {
            WriteKind::Insert => store.insert(self.batch.plan, none),
            WriteKind::Update => store.update(self.batch.plan, none, &[]),
        }
    }

    /// Whether a row of the group refers to this row. Also notes what this row refers to.
    #[inline]
    fn is_referenced(&self, row: usize, group: &mut RowGroup) -> bool {
        if self.batch.plan.order.references.is_empty() {
            return false;
        }
        // Treating different values as equal only costs an extra statement.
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
        let is_referenced =
            references().any(|(at, (_, to))| group.referenced.contains(&(at, loosely(to))));
        group.referenced.extend(references().map(|(at, (from, _))| (at, loosely(from))));
        is_referenced
    }

    fn flush(
        &self,
        store: &mut dyn Store,
        group: &mut RowGroup,
        last: &mut WriteKind,
    ) -> Result<()> {
        let RowGroup { inserts, updates, versions, .. } = std::mem::take(group);
        let (plan, grid) = (self.batch.plan, &self.batch.grid);
        if !updates.is_empty() {
            *last = WriteKind::Update;
            match self.merged_rows(&updates) {
                None => store.update(plan, Rows { grid, numbers: &updates }, &versions)?,
                Some(grid) => {
                    let numbers = Vec::from_iter(0..grid.len());
                    store.update(plan, Rows { grid: &grid, numbers: &numbers }, &versions)?;
                }
            }
        }
        if !inserts.is_empty() {
            *last = WriteKind::Insert;
            store.insert(plan, Rows { grid, numbers: &inserts })?;
        }
        Ok(())
    }
}
