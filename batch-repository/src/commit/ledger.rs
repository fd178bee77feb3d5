//! Writing a commit, with its fates, rejects and changes, into the repository's tables.

use std::borrow::Cow;

use batch_core::{ChangeBlock, Commit, Reject, StepExecutionId, VisitId};
use diesel::prelude::*;

use super::guard::{self, Guard};
use crate::{
    Connection,
    columns::{counts, escape, escape_changes, now, to_json},
    fault::Queried,
    lease::renew,
    schema::{batch_change_block, batch_chunk, batch_reject, batch_step},
};

/// Inserts many rows the fastest way: by COPY, or by one prepared statement run for each.
macro_rules! insert_all {
    ($connection:expr, $table:expr, $rows:expr) => {
        match $connection {
            _ if $rows.is_empty() => Ok(()),
            #[cfg(feature = "postgres")]
            $crate::Connection::Postgres(connection) => {
                let copy = diesel::copy_from($table).from_insertable(&$rows);
                diesel::prelude::ExecuteCopyFromDsl::execute(copy, connection).map(drop)
            }
            #[cfg(feature = "sqlite")]
            $crate::Connection::Sqlite(connection) => $rows.iter().try_for_each(|row| {
                diesel::insert_into($table).values(row).execute(connection).map(drop)
            }),
        }
    };
}
pub(crate) use insert_all;

#[derive(Insertable)]
#[diesel(table_name = batch_reject, treat_none_as_default_value = false)]
struct RejectRow<'a> {
    visit_id: i64,
    step_id: i64,
    blocking: bool,
    file: Cow<'a, str>,
    line: i64,
    record_key: String,
    reason: Cow<'a, str>,
    raw: Cow<'a, str>,
}

#[derive(Insertable)]
#[diesel(table_name = batch_change_block, treat_none_as_default_value = false)]
struct ChangeRow<'a> {
    visit_id: i64,
    partition_number: i32,
    seq: i64,
    block: i64,
    first_ordinal: Option<i64>,
    last_ordinal: Option<i64>,
    changes: &'a str,
}

/// Whether rejects were committed, or stopped their step.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standing {
    Committed,
    Blocking,
}

/// Stores the commit, if it passes the guard.
pub(crate) fn land(connection: &mut Connection, commit: &Commit) -> Queried<Guard> {
    if let Guard::LandedBefore = guard::in_repository(connection, commit)? {
        return Ok(Guard::LandedBefore);
    }
    insert_fates(connection, commit)?;
    let visit = commit.progress.slot.visit;
    insert_rejects(connection, visit, commit.step, Standing::Committed, &commit.rejects)?;
    insert_changes(connection, commit)?;
    // Partitions would queue for these rows. Their step is credited when its offer ends.
    if !commit.lease.tenure.is_taken() {
        diesel::update(batch_step::table.find(commit.step.0))
            .set(counts!(batch_step += commit.counts))
            .execute(connection)?;
        // Last, since the heartbeat needs this row too.
        renew(connection, commit.lease.execution)?;
    }
    Ok(Guard::Passed)
}

fn insert_fates(connection: &mut Connection, commit: &Commit) -> Queried<()> {
    if commit.counts.read > 0 {
        let row = (
            batch_chunk::visit_id.eq(commit.progress.slot.visit.0),
            batch_chunk::partition_number.eq(commit.progress.slot.partition as i32),
            batch_chunk::seq.eq(commit.progress.seq as i64),
            batch_chunk::step_id.eq(commit.step.0),
            batch_chunk::first_ordinal.eq(commit.first() as i64),
            batch_chunk::records.eq(commit.counts.read as i64),
            batch_chunk::fates.eq(commit.fates.to_string()),
            batch_chunk::committed_at.eq(now()),
        );
        diesel::insert_into(batch_chunk::table).values(row).execute(connection)?;
    }
    Ok(())
}

pub(crate) fn insert_rejects(
    connection: &mut Connection,
    visit: VisitId,
    step: StepExecutionId,
    standing: Standing,
    rejects: &[Reject],
) -> Queried<()> {
    let rows = rejects.iter().map(|reject| {
        Ok(RejectRow {
            visit_id: visit.0,
            step_id: step.0,
            blocking: standing == Standing::Blocking,
            file: escape(reject.file.as_deref().unwrap_or_default()),
            line: reject.line as i64,
            record_key: to_json(&reject.key)?,
            reason: escape(&reject.reason),
            raw: escape(&reject.raw),
        })
    });
    let rows = rows.collect::<Queried<Vec<_>>>()?;
    Ok(insert_all!(connection, batch_reject::table, rows)?)
}

fn insert_changes(connection: &mut Connection, commit: &Commit) -> Queried<()> {
    let changes = escape_changes(&commit.changes)?;
    let rows =
        changes.blocks().iter().zip(0..).map(|(ChangeBlock { ordinals, json }, block)| ChangeRow {
            visit_id: commit.progress.slot.visit.0,
            partition_number: commit.progress.slot.partition as i32,
            seq: commit.progress.seq as i64,
            block,
            first_ordinal: ordinals.as_ref().map(|ordinals| *ordinals.start() as i64),
            last_ordinal: ordinals.as_ref().map(|ordinals| *ordinals.end() as i64),
            changes: json,
        });
    let rows: Vec<_> = rows.collect();
    Ok(insert_all!(connection, batch_change_block::table, rows)?)
}
