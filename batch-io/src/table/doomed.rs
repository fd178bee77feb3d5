//! Working out which rows to delete, in flat memory.

use std::sync::Arc;

use batch_core::{Context, Error, Fold, KeyBlock, Refusal, Result, Stream};
use batch_repository::Connection;

use super::{
    compare::as_kind, dialect, name::joined, plan::Plan, query::Pages, scope::DeleteScope,
};
use crate::{
    key::{self, KeyReader, Sorted, Sorter},
    record::Grid,
    spool::Spool,
};

/// The most rows that one transaction deletes.
const BATCH_ROWS: u64 = 2_000;
const EXAMPLES: usize = 5;

/// The keys of rows that are to go, in batches.
pub(super) struct Doomed {
    pub(super) count: u64,
    keys: Arc<Spool>,
    /// Where each batch starts.
    starts: Vec<u64>,
    examples: Vec<String>,
}

impl Doomed {
    pub(super) fn new(cx: &Context) -> Self {
        Self {
            count: 0,
            keys: Arc::new(Spool::new(&cx.work_dir)),
            starts: Vec::new(),
            examples: Vec::new(),
        }
    }

    /// Adds a key, whose parts are as the table stores them.
    pub(super) fn push(&mut self, stored: &[u8]) -> Result<()> {
        if self.count.is_multiple_of(BATCH_ROWS) {
            self.starts.push(self.keys.position());
        }
        if self.examples.len() < EXAMPLES {
            self.examples.push(format!("({})", key::texts(stored).join(", ")));
        }
        self.count += 1;
        Arc::get_mut(&mut self.keys).expect("no reader outlives its batch").push(stored)
    }

    /// Their number and first keys, for a message.
    pub(super) fn examples(&self) -> String {
        let more = if self.count > EXAMPLES as u64 { ", ..." } else { "" };
        format!("{} in all, with the keys {}{more}", self.count, self.examples.join(", "))
    }

    /// One batch of keys, if there are so many.
    pub(super) fn batch(&self, number: usize, width: usize) -> Result<Option<Grid>> {
        let Some(start) = self.starts.get(number) else { return Ok(None) };
        let end = self.starts.get(number + 1).copied().unwrap_or(self.keys.position());
        let (mut grid, mut entries) = (Grid::new(width, 0), self.keys.between(*start, end));
        while entries.advance()? {
            let row = grid.push_row();
            (0..width).zip(key::cells(entries.entry())).for_each(|(at, it)| grid.set(row, at, &it));
        }
        Ok(Some(grid))
    }
}

/// Adds a row's key to `bytes` in such a way that its parts come back as they are.
pub(super) fn push_stored(bytes: &mut Vec<u8>, grid: &Grid, row: usize) {
    (0..grid.width()).for_each(|at| key::push(bytes, &grid.cell(row, at), Fold::Exact));
}

/// The stored rows whose keys the input lacks, and how many rows there are in all.
pub(super) fn missing(
    connection: &mut Connection,
    cx: &Context,
    plan: &Plan,
    scope: &DeleteScope,
    input: &Sorted,
) -> Result<(Doomed, u64)> {
    let (mut stored, mut total) = (Sorter::new(&cx.work_dir), 0);
    let (mut compared, mut as_stored) = (Vec::new(), Vec::new());
    scan(connection, plan, scope, &mut |page| {
        cx.stop.check()?;
        for row in 0..page.len() {
            compared.clear();
            as_stored.clear();
            for (at, column) in plan.key_columns().iter().enumerate() {
                key::push(&mut compared, &as_kind(column.kind, &page.cell(row, at)), column.fold);
            }
            push_stored(&mut as_stored, &page, row);
            total += 1;
            stored.push(&compared, &[if as_stored == compared { &[] } else { &as_stored }])?;
        }
        Ok(())
    })?;
    let mut doomed = Doomed::new(cx);
    subtract(&stored.finish()?, input, |key, as_stored| {
        doomed.push(if as_stored.is_empty() { key } else { as_stored })
    })?;
    Ok((doomed, total))
}

/// Hands over the keys of the rows that `delete_missing` is about. Only this decides which those are.
fn scan(
    connection: &mut Connection,
    plan: &Plan,
    scope: &DeleteScope,
    each: &mut dyn FnMut(Grid) -> Result<()>,
) -> Result<()> {
    let (dialect, key) = (dialect::of(connection), plan.key_columns());
    let sql = format!(
        "SELECT {} FROM {} t WHERE {}",
        joined(scope.columns.iter().chain(key).map(|column| dialect.readable(column)), ", "),
        dialect.only(&plan.table),
        joined(key.iter().map(|column| format!("t.{} IS NOT NULL", column.quoted())), " AND "),
    );
    let mut within = |page: Grid| each(scope.keys_within(page)?);
    let mut pages = Pages::streamed(&mut within);
    dialect.read(connection, &sql, &[], &mut pages)?;
    pages.flush()
}

/// Hands over each entry of `all` whose key `known` lacks.
pub(super) fn subtract(
    all: &Sorted,
    known: &Sorted,
    mut each: impl FnMut(&[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    let (mut all, mut known) = (all.merge()?, known.merge()?);
    let mut next = known.next()?;
    while let Some((key, value)) = all.next()? {
        while next.is_some_and(|(next, _)| next < key) {
            next = known.next()?;
        }
        if next.is_none_or(|(next, _)| next != key) {
            each(key, value)?;
        }
    }
    Ok(())
}

/// Hands over the key of each record. Fails at a record without one, since it may be any row's.
pub(super) fn each_whole_key(
    blocks: Stream<'_, KeyBlock>,
    mut each: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut keys = KeyReader::new(blocks);
    while let Some(entry) = keys.next()? {
        if !key::is_whole(entry.key) {
            let message = format!(
                "the record on line {} has no readable key, so which rows are missing cannot be told",
                entry.line
            );
            return Err(Error::refused(Refusal::Target, message)
                .with_hint("mend that record, or load without --delete-missing"));
        }
        each(entry.key)?;
    }
    Ok(())
}
