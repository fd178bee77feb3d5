//! Fates, rejects and changes, a page at a time.
//!
//! Each page starts after a row value, which both databases look up in the table's index.

use std::borrow::Cow;

use batch_core::{
    StepExecutionId, VisitId,
    ledger::{Change, ChangeBlock, ChunkFates, Reject, StoredReject},
    report::RejectGroup,
    store::ChangeFilter,
};
use diesel::{
    dsl::sql,
    prelude::*,
    sql_types::{Bool, Text},
};

use super::WithCursors;
use crate::{
    Connection,
    columns::{escape, from_json, unescape, unescape_change},
    error::DbResult,
    schema::{batch_change_block, batch_chunk, batch_reject, batch_reject_group},
};

/// A partition and the number of a commit in it.
type CommitKey = (i32, i64);

pub(crate) fn fates(
    connection: &mut Connection,
    visit: VisitId,
    at: Option<u64>,
    after: CommitKey,
    size: i64,
) -> WithCursors<CommitKey, ChunkFates> {
    use batch_chunk::{fates, first_ordinal, partition_number, records, seq, table, visit_id};
    let beyond = sql::<Bool>(&format!("(partition_number, seq) > ({}, {})", after.0, after.1));
    let mut query = table.filter(visit_id.eq(visit.0)).filter(beyond).into_boxed();
    if let Some(at) = at.map(|at| at as i64) {
        query = query.filter(first_ordinal.le(at)).filter((first_ordinal + records).gt(at));
    }
    let rows: Vec<(CommitKey, i64, i64, String)> = query
        .order((partition_number, seq))
        .limit(size)
        .select(((partition_number, seq), first_ordinal, batch_chunk::step_id, fates))
        .load(connection)?;
    let chunks = rows.into_iter().map(|(key, first, step, text)| {
        let (first, step) = (first as u64, StepExecutionId(step));
        Ok((key, ChunkFates { first, step, fates: text.try_into()? }))
    });
    chunks.collect()
}

#[derive(Queryable, Selectable, Insertable)]
#[diesel(table_name = batch_reject, treat_none_as_default_value = false)]
pub(crate) struct RejectRow<'a> {
    pub(crate) visit_id: i64,
    pub(crate) step_id: i64,
    pub(crate) blocking: bool,
    pub(crate) file: Cow<'a, str>,
    pub(crate) line: i64,
    pub(crate) record_key: String,
    pub(crate) reason: Cow<'a, str>,
    pub(crate) raw: Cow<'a, str>,
    pub(crate) redacted: bool,
    pub(crate) group_number: i32,
}

impl RejectRow<'_> {
    fn read(self) -> DbResult<StoredReject> {
        let reject = Reject {
            file: (!self.file.is_empty()).then(|| unescape(self.file.into())),
            line: self.line as u64,
            key: from_json(&self.record_key)?,
            reason: unescape(self.reason.into()),
            raw: unescape(self.raw.into()),
            redacted: self.redacted,
        };
        Ok(StoredReject { reject, blocking: self.blocking })
    }
}

/// A reject's file, line and id.
pub(crate) type RejectKey = (String, i64, i64);

pub(crate) const BEFORE_REJECTS: RejectKey = (String::new(), -1, 0);

pub(crate) fn rejects(
    connection: &mut Connection,
    visit: VisitId,
    group: Option<u32>,
    after: RejectKey,
    size: i64,
) -> WithCursors<RejectKey, StoredReject> {
    use batch_reject::{file, group_number, id, line, table, visit_id};
    let beyond = sql::<Bool>("(file, line, id) > (")
        .bind::<Text, _>(after.0)
        .sql(&format!(", {}, {})", after.1, after.2));
    let mut rows = table.filter(visit_id.eq(visit.0)).filter(beyond).into_boxed();
    if let Some(group) = group {
        rows = rows.filter(group_number.eq(group as i32));
    }
    let rows =
        rows.order((file, line, id)).limit(size).select(((file, line, id), RejectRow::as_select()));
    let read = |(key, row): (RejectKey, RejectRow<'_>)| Ok((key, row.read()?));
    rows.load(connection)?.into_iter().map(read).collect()
}

pub(crate) fn rejects_at(
    connection: &mut Connection,
    visit: VisitId,
    name: &str,
    at: u64,
) -> DbResult<Vec<StoredReject>> {
    use batch_reject::{file, id, line, table, visit_id};
    let there = visit_id.eq(visit.0).and(file.eq(escape(name))).and(line.eq(at as i64));
    let rows = table.filter(there).order(id).select(RejectRow::as_select()).load(connection)?;
    rows.into_iter().map(RejectRow::read).collect()
}

#[derive(Queryable, Selectable, Insertable)]
#[diesel(table_name = batch_reject_group, treat_none_as_default_value = false)]
pub(crate) struct GroupRow {
    visit_id: i64,
    number: i32,
    pattern: String,
    example: String,
    varies: bool,
    committed_count: i64,
    blocking_count: i64,
}

impl GroupRow {
    pub(crate) fn of(visit: VisitId, group: &RejectGroup) -> Self {
        Self {
            visit_id: visit.0,
            number: group.number as i32,
            pattern: escape(&group.pattern).into(),
            example: escape(&group.example).into(),
            varies: group.varies,
            committed_count: group.committed as i64,
            blocking_count: group.blocking as i64,
        }
    }

    fn read(self) -> RejectGroup {
        RejectGroup {
            number: self.number as u32,
            pattern: unescape(self.pattern),
            example: unescape(self.example),
            varies: self.varies,
            committed: self.committed_count as u64,
            blocking: self.blocking_count as u64,
        }
    }
}

pub(crate) fn reject_groups(
    connection: &mut Connection,
    visit: VisitId,
) -> DbResult<Vec<RejectGroup>> {
    use batch_reject_group::{blocking_count, committed_count, number, table, visit_id};
    let largest_first = ((committed_count + blocking_count).desc(), number);
    let rows =
        table.filter(visit_id.eq(visit.0)).order(largest_first).select(GroupRow::as_select());
    Ok(rows.load(connection)?.into_iter().map(GroupRow::read).collect())
}

/// A block's partition, commit and number.
pub(crate) type BlockKey = (i32, i64, i64);

pub(crate) const BEFORE_BLOCKS: BlockKey = (0, 0, -1);

/// Reads up to `size` changes. A change's cursor is the key of the previous block, and the number
/// of changes read from its own block.
pub(crate) fn changes_from(
    connection: &mut Connection,
    visit: VisitId,
    (mut before, mut passed): (BlockKey, usize),
    size: usize,
) -> WithCursors<(BlockKey, usize), Change> {
    let mut placed = Vec::new();
    while placed.len() < size {
        // Blocks are either large, or as many as the commits.
        let at_once = if placed.is_empty() { 1 } else { 8 };
        let blocks = blocks(connection, visit, ChangeFilter::All, before, at_once)?;
        if blocks.is_empty() {
            break;
        }
        for (key, json) in blocks {
            let rest = ChangeBlock::each(&json).zip(1..).skip(std::mem::take(&mut passed));
            for (change, number) in rest.take(size - placed.len()) {
                placed.push(((before, number), unescape_change(change?)));
            }
            before = key;
        }
    }
    Ok(placed)
}

/// Reads the blocks that may hold matching changes, and returns the matches in each.
pub(crate) fn changes(
    connection: &mut Connection,
    visit: VisitId,
    filter: ChangeFilter,
    after: BlockKey,
    size: i64,
) -> WithCursors<BlockKey, Vec<Change>> {
    let read = |(cursor, json): (_, String)| {
        let all = ChangeBlock::each(&json).collect::<Result<Vec<_>, _>>()?;
        let matching = all.into_iter().filter(|change| filter.matches(change));
        Ok((cursor, matching.map(unescape_change).collect()))
    };
    blocks(connection, visit, filter, after, size)?.into_iter().map(read).collect()
}

fn blocks(
    connection: &mut Connection,
    visit: VisitId,
    filter: ChangeFilter,
    after: BlockKey,
    size: i64,
) -> WithCursors<BlockKey, String> {
    use batch_change_block::{
        block, changes, first_ordinal, last_ordinal, partition_number, seq, table, visit_id,
    };
    let (partition, commit, number) = after;
    let beyond = format!("(partition_number, seq, block) > ({partition}, {commit}, {number})");
    let query = table.filter(visit_id.eq(visit.0)).filter(sql::<Bool>(&beyond)).into_boxed();
    let query = match filter {
        ChangeFilter::All => query,
        ChangeFilter::Deletions | ChangeFilter::Restorations => {
            query.filter(first_ordinal.is_null())
        }
        ChangeFilter::Record(record) => {
            query.filter(first_ordinal.le(record as i64)).filter(last_ordinal.ge(record as i64))
        }
    };
    let rows = query.order((partition_number, seq, block)).limit(size);
    Ok(rows.select(((partition_number, seq, block), changes)).load(connection)?)
}
