//! Writing a commit, with its fates, rejects and changes, into the repository's tables.

use batch_core::{
    StepExecutionId, VisitId,
    ledger::{ChangeBlock, Reject},
    report::RejectGroup,
    store::{Commit, Slot},
};
use diesel::{connection::SimpleConnection, prelude::*};

use super::{
    guard::{self, Advance, Guard},
    shared_keys,
};
use crate::{
    Backend, Connection,
    columns::{escape, escape_changes, key_prefix, key_start, to_json},
    database::insert_all,
    error::DbResult,
    history::ledger::{GroupRow, RejectRow, reject_groups},
    lease::{clock_sql, renewal},
    schema::{batch_change_block, batch_reject, batch_reject_group, batch_row_key_block},
};

/// Whether rejects were committed, or stopped their step.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RejectState {
    Committed,
    Blocking,
}

/// Stores the commit, if it passes the guard.
pub(crate) fn land(connection: &mut Connection, commit: &Commit) -> DbResult<Guard> {
    land_all(connection, Advance { last: commit, commits: 1, counts: commit.counts })
}

/// Passes the guard for all commits of a transaction, and stores the last. The others have been appended.
pub(super) fn land_all(connection: &mut Connection, advance: Advance<'_>) -> DbResult<Guard> {
    if let Guard::LandedBefore = guard::in_repository(connection, advance)? {
        return Ok(Guard::LandedBefore);
    }
    let bookkeeping = bookkeeping(connection.backend(), advance);
    insert_entries(connection, advance.last, bookkeeping)?;
    Ok(Guard::Passed)
}

/// Stores a commit's entries in the ledger, and takes no lock that a heartbeat or a takeover needs.
pub(super) fn append(connection: &mut Connection, commit: &Commit) -> DbResult<()> {
    insert_entries(connection, commit, Vec::new())
}

/// `further` statements are sent together with the last of its own.
fn insert_entries(
    connection: &mut Connection,
    commit: &Commit,
    further: Vec<String>,
) -> DbResult<()> {
    let visit = commit.progress.slot.visit;
    insert_rejects(connection, visit, commit.step, RejectState::Committed, &commit.rejects)?;
    insert_changes(connection, commit)?;
    insert_row_keys(connection, commit)?;
    let statements = chunk_insert(connection.backend(), commit).into_iter().chain(further);
    Ok(send_together(connection, &Vec::from_iter(statements))?)
}

/// Sends statements as text, in one round trip. Diesel takes two for each statement, and no other
/// chunk can commit meanwhile. The statements must hold no text from a user.
fn send_together(connection: &mut Connection, statements: &[String]) -> QueryResult<()> {
    if statements.is_empty() { Ok(()) } else { connection.batch_execute(&statements.join("; ")) }
}

fn chunk_insert(backend: Backend, commit: &Commit) -> Option<String> {
    let read = commit.counts.read;
    let (Slot { visit, partition }, seq, step) =
        (commit.progress.slot, commit.progress.seq, commit.step);
    let (first, fates, now) = (commit.first(), &commit.fates, clock_sql(backend));
    (read > 0).then(|| format!(
        "INSERT INTO batch_chunk (visit_id, partition_number, seq, step_id, first_ordinal, records, fates, \
         committed_at) VALUES ({visit}, {partition}, {seq}, {step}, {first}, {read}, '{fates}', {now})"
    ))
}

fn bookkeeping(backend: Backend, Advance { last: commit, counts, .. }: Advance<'_>) -> Vec<String> {
    let (mut statements, step) = (Vec::new(), commit.step);
    // Partitions would queue for these rows, so their counts are added when the offer ends.
    if !commit.lease.partition_term.is_taken() {
        let raise = |(name, more)| format!("{name}_count = {name}_count + {more}");
        let raised = counts.named().map(raise);
        statements.push(format!("UPDATE batch_step SET {} WHERE id = {step}", raised.join(", ")));
        // Last, since the heartbeat needs this row too.
        statements.push(renewal(backend, commit.lease.execution));
    }
    statements
}

/// Stores rejects, and counts them in their groups. The caller holds the row of the visit.
pub(crate) fn insert_rejects(
    connection: &mut Connection,
    visit: VisitId,
    step: StepExecutionId,
    state: RejectState,
    rejects: &[Reject],
) -> DbResult<()> {
    if rejects.is_empty() {
        return Ok(());
    }
    let (before, blocking) = (reject_groups(connection, visit)?, state == RejectState::Blocking);
    let mut groups = before.clone();
    let rows = rejects.iter().map(|reject| {
        Ok(RejectRow {
            visit_id: visit.0,
            step_id: step.0,
            blocking,
            file: escape(reject.file.as_deref().unwrap_or_default()),
            line: reject.line as i64,
            record_key: to_json(&reject.key)?,
            reason: escape(&reject.reason),
            raw: escape(&reject.raw),
            redacted: reject.redacted,
            group_number: RejectGroup::count(&mut groups, &reject.reason, blocking) as i32,
        })
    });
    let rows = rows.collect::<DbResult<Vec<_>>>()?;
    insert_all!(&mut *connection, batch_reject::table, rows)?;

    let (known, new) = groups.split_at(before.len());
    let raised = known.iter().zip(&before).filter(|(now, then)| now != then).map(|(group, _)| {
        let RejectGroup { number, varies, committed, blocking, .. } = group;
        format!(
            "UPDATE batch_reject_group SET varies = {varies}, committed_count = {committed}, \
             blocking_count = {blocking} WHERE visit_id = {visit} AND number = {number}"
        )
    });
    send_together(connection, &Vec::from_iter(raised))?;
    let rows: Vec<_> = new.iter().map(|group| GroupRow::of(visit, group)).collect();
    Ok(insert_all!(connection, batch_reject_group::table, rows)?)
}

fn insert_changes(connection: &mut Connection, commit: &Commit) -> DbResult<()> {
    use batch_change_block as column;
    let (changes, slot) = (escape_changes(&commit.changes)?, commit.progress.slot);
    let rows =
        changes.blocks().iter().zip(0_i64..).map(|(ChangeBlock { ordinals, json }, block)| {
            (
                column::visit_id.eq(slot.visit.0),
                column::partition_number.eq(slot.partition as i32),
                column::seq.eq(commit.progress.seq as i64),
                column::block.eq(block),
                column::first_ordinal.eq(ordinals.as_ref().map(|range| *range.start() as i64)),
                column::last_ordinal.eq(ordinals.as_ref().map(|range| *range.end() as i64)),
                column::changes.eq(json.as_str()),
            )
        });
    let rows: Vec<_> = rows.collect();
    Ok(insert_all!(connection, batch_change_block::table, rows)?)
}

fn insert_row_keys(connection: &mut Connection, commit: &Commit) -> DbResult<()> {
    use batch_row_key_block as column;
    let Some(mut block) = commit.row_keys.clone() else { return Ok(()) };
    let visit = commit.progress.slot.visit;
    let digest = shared_keys::share(connection, visit, std::slice::from_mut(&mut block))?.remove(0);
    let row = (
        column::visit_id.eq(visit.0),
        column::first_ordinal.eq(block.first as i64),
        column::records.eq(i64::from(block.records)),
        column::key_prefix.eq(key_prefix(key_start(&block.low), &block.high)),
        column::low.eq(&block.low),
        column::high.eq(&block.high),
        column::packed.eq(&block.packed),
        column::digest.eq(digest),
    );
    diesel::insert_into(batch_row_key_block::table).values(row).execute(connection)?;
    Ok(())
}
