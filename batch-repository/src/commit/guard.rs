//! The guard: the conditional updates without which nothing of a run is stored.
//!
//! Each guard is a write, never a read. A write waits for any transaction in flight and then sees
//! its result. It also keeps a takeover waiting until our own transaction has ended.

use batch_core::{
    Counts, Error,
    store::{Commit, Lease, Slot},
};
use diesel::prelude::*;

use super::{CommitRows, commit_table::with_secure_delete};
use crate::{
    Connection,
    columns::{counts, to_json},
    database::on_backend,
    error::DbResult,
    schema::{batch_commit, batch_instance, batch_progress, batch_visit},
};

/// The guard's verdict on a commit of the current term.
#[must_use]
pub(crate) enum Guard {
    /// The commit is the slot's next one.
    Passed,
    /// The slot already has this commit, so its data must not be written again.
    LandedBefore,
}

/// The commits of one transaction. Only that of an atomic step has several.
#[derive(Clone, Copy)]
pub(crate) struct Advance<'a> {
    pub(crate) last: &'a Commit,
    pub(crate) commits: u64,
    /// The counts of them all.
    pub(crate) counts: Counts,
}

impl Advance<'_> {
    /// How many commits the slot must have before these.
    fn before(self) -> i64 {
        (self.last.progress.seq - self.commits) as i64
    }
}

/// Judges the row count of an update whose condition is that a lease is still valid.
pub(crate) fn fenced_unless_found(updated_rows: usize) -> DbResult<()> {
    if updated_rows == 1 { Ok(()) } else { Err(Error::Fenced.into()) }
}

/// Locks the instance's row, or fails unless `lease` has the current term. An owner takes this lock
/// before any other in the repository.
pub(crate) fn hold(connection: &mut Connection, lease: &Lease) -> DbResult<()> {
    use batch_instance::{table, term};
    let ours = table.find(lease.instance.0).filter(term.eq(lease.term.0));
    fenced_unless_found(diesel::update(ours).set(term.eq(term)).execute(connection)?)
}

/// Locks the row that gives `lease` the right to a slot. For a partition taken from the queue, that
/// is only the partition's own row, so that partitions can commit side by side.
pub(crate) fn hold_slot(connection: &mut Connection, lease: &Lease, slot: Slot) -> DbResult<()> {
    use batch_progress::{offered_in_term, table, tenure};
    if !lease.partition_term.is_taken() {
        return hold(connection, lease);
    }
    let ours = table
        .find((slot.visit.0, slot.partition as i32))
        .filter(offered_in_term.eq(lease.term.0))
        .filter(tenure.eq(lease.partition_term.0));
    fenced_unless_found(diesel::update(ours).set(tenure.eq(tenure)).execute(connection)?)
}

/// Advances the slot, in the repository.
pub(super) fn in_repository(connection: &mut Connection, advance: Advance<'_>) -> DbResult<Guard> {
    let commit = advance.last;
    use batch_progress::{checkpoint, completion, seq, table};
    hold_slot(connection, &commit.lease, commit.progress.slot)?;
    let progress = &commit.progress;
    let row = table.find((progress.slot.visit.0, progress.slot.partition as i32));
    let moved = diesel::update(row.filter(seq.eq(advance.before())))
        .set((
            seq.eq(progress.seq as i64),
            counts!(batch_progress += advance.counts),
            checkpoint.eq(to_json(&progress.checkpoint)?),
            completion.eq(progress.completion.as_ref().map(to_json).transpose()?),
        ))
        .execute(connection)?;
    if moved == 1 {
        let (visit, count) =
            (batch_visit::table.find(progress.slot.visit.0), batch_visit::rejected_count);
        return within_limit(advance, |more| {
            let raise = diesel::update(visit).set(count.eq(count + more)).returning(count);
            on_backend!(connection, |connection| raise.get_result(connection))
        });
    }
    out_of_sequence(commit, row.select(seq).get_result(connection)?)
}

/// Advances the slot, in a target's row of `batch_commit`.
pub(super) fn in_target(
    connection: &mut Connection,
    rows: &CommitRows,
    advance: Advance<'_>,
) -> DbResult<Guard> {
    let commit = advance.last;
    use batch_commit::{last_commit, seq, table, tenure, term, visit_rejects};
    let ours = (commit.lease.term.0, commit.lease.partition_term.0);
    let (row, next) = (table.find(rows.key(commit.progress.slot)), commit.progress.seq as i64);
    let due = row.filter(term.eq(ours.0).and(tenure.eq(ours.1))).filter(seq.eq(advance.before()));
    let update = diesel::update(due).set((seq.eq(next), last_commit.eq(to_json(commit)?)));
    let moved = with_secure_delete(connection, |connection| update.execute(connection))?;
    if moved == 1 {
        // The owner fences the first partition before any is taken, so that row is there.
        let first = table.find(rows.key(Slot { partition: 0, ..commit.progress.slot }));
        return within_limit(advance, |more| {
            let raise = diesel::update(first).set(visit_rejects.eq(visit_rejects + more));
            let raise = raise.returning(visit_rejects);
            with_secure_delete(connection, |connection| {
                on_backend!(connection, |connection| raise.get_result(connection))
            })
        });
    }
    let found = row.select(((term, tenure), seq)).get_result::<((i64, i32), i64)>(connection);
    match found.optional()? {
        Some((current, _)) if current > ours => Err(Error::Fenced.into()),
        Some((current, landed)) if current == ours => out_of_sequence(commit, landed),
        _ => Err(Error::failed("the target has not been fenced for this attempt").into()),
    }
}

/// Adds to the visit's count of rejects, and checks the limit. The lock on that count makes
/// partitions with rejects commit one at a time.
fn within_limit(
    advance: Advance<'_>,
    raise: impl FnOnce(i64) -> QueryResult<i64>,
) -> DbResult<Guard> {
    if advance.counts.rejected > 0 {
        let total = raise(advance.counts.rejected as i64)? as u64;
        advance.last.check_limit(total - advance.last.counts.rejected)?;
    }
    Ok(Guard::Passed)
}

fn out_of_sequence(commit: &Commit, landed: i64) -> DbResult<Guard> {
    let seq = commit.progress.seq;
    if landed as u64 >= seq {
        return Ok(Guard::LandedBefore);
    }
    let gap = Error::failed(format!("commit {seq} cannot follow commit {landed}"));
    Err(gap.with_hint("repository or target may have been restored from a backup").into())
}
