//! Fates, rejects and changes, a page at a time.
//!
//! Each page starts after a row value, which both databases look up in the table's index.

use batch_core::{Change, ChangeFilter, ChunkFates, Reject, StoredReject, VisitId};
use diesel::{
    dsl::sql,
    prelude::*,
    sql_types::{BigInt, Bool, Integer, Text},
};

use super::Page;
use crate::{
    Connection,
    columns::{from_json, unescape},
    schema::{batch_change, batch_chunk, batch_reject},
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
    let rows: Vec<(CommitKey, i64, String)> = query
        .order((partition_number, seq))
        .limit(size)
        .select(((partition_number, seq), first_ordinal, fates))
        .load(connection)?;
    let chunks = rows.into_iter().map(|(key, first, text)| {
        Ok((key, ChunkFates { first: first as u64, fates: text.parse()? }))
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

#[derive(Queryable, Selectable)]
#[diesel(table_name = batch_change)]
struct ChangeRow {
    partition_number: i32,
    seq: i64,
    number: i64,
    ordinal: Option<i64>,
    record_key: String,
    column_name: String,
    old_value: Option<String>,
    new_value: Option<String>,
}

pub(super) fn changes(
    connection: &mut Connection,
    visit: VisitId,
    filter: ChangeFilter,
    after: (i32, i64, i64),
    size: i64,
) -> Page<(i32, i64, i64), Change> {
    use batch_change::{number, ordinal, partition_number, seq, table, visit_id};
    let beyond = sql::<Bool>("(partition_number, seq, number) > (")
        .bind::<Integer, _>(after.0)
        .sql(", ")
        .bind::<BigInt, _>(after.1)
        .sql(", ")
        .bind::<BigInt, _>(after.2)
        .sql(")");
    let query = table.filter(visit_id.eq(visit.0)).into_boxed();
    let query = match filter {
        ChangeFilter::All => query.filter(beyond),
        ChangeFilter::Deletions => query.filter(beyond).filter(ordinal.is_null()),
        // A record's changes are in the commit that holds its fate, so no second index is needed.
        ChangeFilter::Record(record) => {
            match fates(connection, visit, Some(record), (0, 0), 1)?.pop() {
                Some(((partition, commit), _)) => query
                    .filter(
                        partition_number.eq(partition).and(seq.eq(commit)).and(number.gt(after.2)),
                    )
                    .filter(ordinal.eq(record as i64)),
                None => return Ok(Vec::new()),
            }
        }
    };
    let read = |row: ChangeRow| {
        let change = Change {
            ordinal: row.ordinal.map(|record| record as u64),
            key: from_json(&row.record_key)?,
            column: unescape(row.column_name),
            old: row.old_value.map(unescape),
            new: row.new_value.map(unescape),
        };
        Ok(((row.partition_number, row.seq, row.number), change))
    };
    let rows = query.order((partition_number, seq, number)).limit(size);
    rows.select(ChangeRow::as_select()).load(connection)?.into_iter().map(read).collect()
}
