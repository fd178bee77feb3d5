//! Fates, rejects and changes, a page at a time.
//!
//! Each page starts after a row value, which both databases look up in the table's index.

use batch_core::{
    Change, ChangeBlock, ChangeFilter, ChunkFates, Reject, StepExecutionId, StoredReject, VisitId,
};
use diesel::{
    dsl::sql,
    prelude::*,
    sql_types::{BigInt, Bool, Integer, Text},
};

use super::Page;
use crate::{
    Connection,
    columns::{from_json, unescape, unescape_change},
    schema::{batch_change_block, batch_chunk, batch_reject},
};

/// A partition and the number of a commit in it.
type CommitKey = (i32, i64);

pub(super) fn fates(
    connection: &mut Connection,
    visit: VisitId,
    at: Option<u64>,
    after: CommitKey,
    size: i64,
) -> Page<CommitKey, ChunkFates> {
    use batch_chunk::{fates, first_ordinal, partition_number, records, seq, table, visit_id};
    let beyond = sql::<Bool>("(partition_number, seq) > (")
        .bind::<Integer, _>(after.0)
        .sql(", ")
        .bind::<BigInt, _>(after.1)
        .sql(")");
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
        Ok((
            key,
            ChunkFates { first: first as u64, step: StepExecutionId(step), fates: text.parse()? },
        ))
    });
    chunks.collect()
}

#[derive(Queryable, Selectable)]
#[diesel(table_name = batch_reject)]
struct RejectRow {
    id: i64,
    blocking: bool,
    file: String,
    line: i64,
    record_key: String,
    reason: String,
    raw: String,
}

pub(super) fn rejects(
    connection: &mut Connection,
    visit: VisitId,
    after: (String, i64, i64),
    size: i64,
) -> Page<(String, i64, i64), StoredReject> {
    use batch_reject::{file, id, line, table, visit_id};
    let beyond = sql::<Bool>("(file, line, id) > (")
        .bind::<Text, _>(after.0)
        .sql(", ")
        .bind::<BigInt, _>(after.1)
        .sql(", ")
        .bind::<BigInt, _>(after.2)
        .sql(")");
    let rows =
        table.filter(visit_id.eq(visit.0)).filter(beyond).order((file, line, id)).limit(size);
    let read = |row: RejectRow| {
        let reject = Reject {
            file: (!row.file.is_empty()).then(|| unescape(row.file.clone())),
            line: row.line as u64,
            key: from_json(&row.record_key)?,
            reason: unescape(row.reason),
            raw: unescape(row.raw),
        };
        Ok(((row.file, row.line, row.id), StoredReject { reject, blocking: row.blocking }))
    };
    rows.select(RejectRow::as_select()).load(connection)?.into_iter().map(read).collect()
}

/// The blocks that can hold such changes, with those that they do hold.
pub(super) fn changes(
    connection: &mut Connection,
    visit: VisitId,
    filter: ChangeFilter,
    after: (i32, i64, i64),
    size: i64,
) -> Page<(i32, i64, i64), Vec<Change>> {
    use batch_change_block::{
        block, changes, first_ordinal, last_ordinal, partition_number, seq, table, visit_id,
    };
    let beyond = sql::<Bool>("(partition_number, seq, block) > (")
        .bind::<Integer, _>(after.0)
        .sql(", ")
        .bind::<BigInt, _>(after.1)
        .sql(", ")
        .bind::<BigInt, _>(after.2)
        .sql(")");
    let query = table.filter(visit_id.eq(visit.0)).filter(beyond).into_boxed();
    let query = match filter {
        ChangeFilter::All => query,
        ChangeFilter::Deletions => query.filter(first_ordinal.is_null()),
        ChangeFilter::Record(record) => {
            query.filter(first_ordinal.le(record as i64)).filter(last_ordinal.ge(record as i64))
        }
    };
    let read = |(cursor, json): (_, String)| {
        let matching =
            ChangeBlock::parse(&json)?.into_iter().filter(|change| filter.matches(change));
        Ok((cursor, matching.map(unescape_change).collect()))
    };
    let rows = query.order((partition_number, seq, block)).limit(size);
    rows.select(((partition_number, seq, block), changes))
        .load(connection)?
        .into_iter()
        .map(read)
        .collect()
}
