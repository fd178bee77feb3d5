//! Working out which rows `delete_missing` deletes, in flat memory.

use batch_core::{
    Context, Error, Limit, Refusal, Result, Setting,
    ledger::{Fate, KeyBlock},
    schema::Fold,
    store::{MemoryLimit, Progress, Stream},
};
use batch_repository::Connection;

use super::old_rows::{BATCH_ROWS, OldRow, OldRows};
use crate::{
    Cell,
    key::{self, KeyReader},
    record::Grid,
    spill::{Sorted, Sorter},
    sql::{
        catalog::{TableColumn, as_kind, joined},
        dialect::{self, Plan, rows_by_key, stream},
        later::{DeleteScope, KeyForm, KeyIndex, LaterLoads, Lookup, TableVisit, comparable},
        write::OpenTable,
    },
};

const MAX_DELETES: Limit = Limit::Percent(10.0);

/// Adds a row's key to `bytes` in such a way that its parts come back as they are.
pub(super) fn push_stored(bytes: &mut Vec<u8>, plan: &Plan, grid: &Grid, row: usize) {
    (0..plan.key).for_each(|at| key::push(bytes, &grid.cell(row, at), Fold::Exact));
}

/// Adds a row's key to `bytes` as the pin would spell it.
fn push_compared(bytes: &mut Vec<u8>, plan: &Plan, grid: &Grid, row: usize) {
    for (at, column) in plan.key_columns().iter().enumerate() {
        key::push(bytes, &as_kind(column.kind, &grid.cell(row, at)), column.fold);
    }
}

/// When rows are chosen for deleting.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Timing {
    BeforeChunks,
    AfterChunks,
}

pub(super) struct Missing {
    pub(super) rows: OldRows,
    /// How many rows the scope had before the step.
    pub(super) rows_before: u64,
}

/// The rows in the scope whose keys `input` lacks, and that no later instance has delivered. Fails if
/// there are more than may be deleted.
pub(super) fn missing_rows(
    open: &OpenTable<'_>,
    (plan, scope): (&Plan, &DeleteScope),
    mut input: Sorted,
    later: Option<&LaterLoads>,
    (progress, timing): (&Progress, Timing),
) -> Result<Missing> {
    let (cx, is_rehearsal) = (&open.committer.cx, open.committer.is_rehearsal());
    let (stored, in_scope, unmatched) = open.target.database.read(|connection| {
        let (stored, in_scope) = stored_keys(connection, cx, plan, scope)?;
        let (matched, unmatched) = ask_database(connection, cx, plan, &input, &stored)?;
        input.absorb(matched);
        Ok((stored, in_scope, unmatched))
    })?;
    let (mut missing, mut lookup) = (OldRows::new(cx), Lookup::new(later));
    subtract(&stored, &input, |key, as_stored| {
        let key = if as_stored.is_empty() { key } else { as_stored };
        match lookup.find(key::cells(key))?.row() {
            Some(to) => open.note_yielding(to),
            None => missing.push(&OldRow::absent(key.to_vec()))?,
        }
        Ok(())
    })?;
    // Counted as if no row had been inserted or deleted yet, so that a restart judges the same.
    let inserted = if is_rehearsal { open.opening.progress } else { progress }.counts.inserted;
    let before = (in_scope + progress.counts.deleted).saturating_sub(inserted);
    if missing.count == 0 {
        return Ok(Missing { rows: missing, rows_before: before });
    }
    later.map_or(Ok(()), LaterLoads::check_known)?;
    if plan.table.flags.triggers && !is_rehearsal && timing == Timing::AfterChunks {
        if !open.committer.database.is_atomic() {
            check_keys_unchanged(cx, plan, &own_visit(open, progress)?, &unmatched, later)?;
        } else if let Some((key, _)) = unmatched.merge()?.next()? {
            // The history does not know yet what became of the records.
            return Err(key_changed(plan, key, "is in the input"));
        }
    }
    let deletes = missing.count + progress.counts.deleted;
    let limit = open.target.options.max_deletes.unwrap_or(MAX_DELETES);
    if !open.target.options.replace && deletes > limit.allowed(before.max(deletes)) {
        let (name, rows) = (&plan.table.name, missing.examples());
        let message = format!(
            "the input lacks more of the {before} rows of {name} than the {limit} that may be \
             deleted: {rows}"
        );
        let more = Setting::MaxDeletes.to(deletes);
        return Err(Error::failed(message)
            .with_hint(format!("if the input is whole, launch again with {more}")));
    }
    Ok(Missing { rows: missing, rows_before: before })
}

/// Fails if a replace leaves too few of the rows that its scope had `before`.
pub(super) fn check_shrinking(open: &OpenTable<'_>, before: u64, shrinks_by: u64) -> Result<()> {
    let (limit, name) = (open.target.options.max_deletes.unwrap_or(MAX_DELETES), &open.target.name);
    if shrinks_by <= limit.allowed(before) {
        return Ok(());
    }
    let (after, more) = (before.saturating_sub(shrinks_by), Setting::MaxDeletes.to(shrinks_by));
    let message = format!(
        "the input would replace {before} rows of {name} with {after}, and they may shrink by only {limit}"
    );
    Err(Error::failed(message)
        .with_hint(format!("if the input is whole, launch again with {more}")))
}

/// The keys of the rows that the scope covers, and their number. An entry's value is the key as it is
/// stored, if that differs.
fn stored_keys(
    connection: &mut Connection,
    cx: &Context,
    plan: &Plan,
    scope: &DeleteScope,
) -> Result<(Sorted, u64)> {
    let (dialect, key) = (dialect::of(connection), plan.key_columns());
    let is_set = |column: &TableColumn| format!("t.{} IS NOT NULL", dialect.quote(&column.name));
    let sql = format!(
        "SELECT {} FROM {} t WHERE {}",
        joined(key.iter().chain(&scope.columns).map(|column| dialect.readable(column)), ", "),
        dialect.only(&plan.table),
        joined(key.iter().map(is_set), " AND "),
    );
    let (mut stored, mut count) = (Sorter::new(&cx.work_dir), 0);
    let (mut compared, mut as_stored) = (Vec::new(), Vec::new());
    stream(connection, &sql, |page| {
        let covered = scope.covered_rows(page.len(), |row, at| page.cell(row, plan.key + at))?;
        cx.stop.check()?;
        for row in covered {
            compared.clear();
            as_stored.clear();
            push_compared(&mut compared, plan, &page, row);
            push_stored(&mut as_stored, plan, &page, row);
            count += 1;
            stored.push(&compared, &[if as_stored == compared { &[] } else { &as_stored }])?;
        }
        Ok(())
    })?;
    Ok((stored.finish()?, count))
}

/// Fails if a trigger may have stored a record of `written` under another key. That row would
/// seem to be missing from the input. `unmatched` has the input's keys that no row has, in their
/// comparable form.
fn check_keys_unchanged(
    cx: &Context,
    plan: &Plan,
    written: &TableVisit,
    unmatched: &Sorted,
    later: Option<&LaterLoads>,
) -> Result<()> {
    let Some(form) = KeyForm::of(&written.stored.manifest, plan) else { return Ok(()) };
    let unmatched = KeyIndex::new(&cx.work_dir, unmatched)?;
    let (mut unmatched, mut later) = (unmatched.cursor(), Lookup::new(later));
    let mut check = |key: &[u8], what: &str| {
        if unmatched.get(key)?.is_empty() || later.find(key::cells(key))?.deleted_by().is_some() {
            return Ok(());
        }
        Err(key_changed(plan, key, what))
    };
    written.each_record(cx, &form, |key, fate| match fate {
        Fate::Inserted | Fate::Updated => check(key, "was written"),
        Fate::Unchanged | Fate::Kept | Fate::Filtered | Fate::Rejected => Ok(()),
    })?;
    // The same record in a later input collides with the row that it became. A stored reject
    // has no code, only the database's message, and it may come from an earlier attempt.
    for stored in cx.history.rejects(written.visit.id) {
        let reject = stored?.reject;
        if reject.key.len() == plan.key && reject.reason.to_lowercase().contains("unique") {
            let parts = reject.key.iter().map(|part| Cell::text(part));
            check(&comparable(plan.key_columns(), parts), "collides with a stored row")?;
        }
    }
    Ok(())
}

fn without_deleting() -> String {
    format!("load without {} and {}", Setting::DeleteMissing, Setting::Replace)
}

fn key_changed(plan: &Plan, key: &[u8], what: &str) -> Error {
    let (key, name) = (key::texts(key).join(", "), &plan.table.name);
    let message = format!(
        "the record with the key ({key}) {what}, but no row of {name} has that key. A trigger \
             may have changed it, so which rows are missing cannot be told, and none is deleted"
    );
    let hint = format!("give the keys as the table stores them, or {}", without_deleting());
    Error::failed(message).with_hint(hint)
}

/// Asks the database for the input's keys that match no stored key by our comparison, since its own
/// may be looser. Returns the keys of the rows that it finds, and the keys for which it finds none.
fn ask_database(
    connection: &mut Connection,
    cx: &Context,
    plan: &Plan,
    input: &Sorted,
    stored: &Sorted,
) -> Result<(Sorted, Sorted)> {
    let (mut matched, mut unmatched) = (Sorter::new(&cx.work_dir), Sorter::new(&cx.work_dir));
    let (table, names) = (&plan.table, plan.key_names());
    let columns: Vec<_> = names.iter().filter_map(|name| table.position(name)).collect();
    let mut look_up = |keys: &mut Vec<Vec<u8>>| {
        cx.stop.check()?;
        if keys.is_empty() {
            return Ok(());
        }
        let (rows, asked) =
            rows_by_key(connection, table, &names, &columns, keys, MemoryLimit::NONE)?;
        for (row, at) in asked.into_iter().enumerate() {
            let mut key = Vec::new();
            push_compared(&mut key, plan, &rows, row);
            matched.push(&key, &[])?;
            keys[at].clear();
        }
        keys.drain(..).filter(|key| !key.is_empty()).try_for_each(|key| {
            unmatched.push(&comparable(plan.key_columns(), key::cells(&key)), &[&[1]])
        })
    };
    let mut keys = Vec::new();
    subtract(input, stored, |key, _| {
        keys.push(key.to_vec());
        if keys.len() < BATCH_ROWS { Ok(()) } else { look_up(&mut keys) }
    })?;
    look_up(&mut keys)?;
    Ok((matched.finish()?, unmatched.finish()?))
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
pub(crate) fn each_whole_key(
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
            let hint = format!("mend that record, or {}", without_deleting());
            return Err(Error::refused(Refusal::Target, message).with_hint(hint));
        }
        each(entry.key)?;
    }
    Ok(())
}

/// The visit that `progress` belongs to.
pub(super) fn own_visit(open: &OpenTable<'_>, progress: &Progress) -> Result<TableVisit> {
    let cx = &open.committer.cx;
    let instance = cx.instance.map(|id| cx.history.instance(id)).transpose()?.flatten();
    let destination = open.target.destination();
    let all = instance.map(|instance| TableVisit::by(cx, &instance, &destination)).transpose()?;
    let written = all.into_iter().flatten().find(|written| written.visit.id == progress.slot.visit);
    written.ok_or_else(|| Error::failed("the history lacks the input's keys"))
}

/// Sorts the input's keys. Fails unless there are `expected` of them.
pub(super) fn sorted_keys(
    cx: &Context,
    blocks: Stream<'_, KeyBlock>,
    expected: u64,
) -> Result<Sorted> {
    let (mut input, mut count) = (Sorter::new(&cx.work_dir), 0);
    each_whole_key(blocks, |key| {
        count += 1;
        input.push(key, &[])
    })?;
    if count != expected {
        return Err(Error::failed("the input's keys are not all known, so no row is deleted"));
    }
    input.finish()
}
