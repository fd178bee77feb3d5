//! The ways in which an execution or an instance is closed. Each raises the term.

use std::time::Duration;

use batch_core::{
    BatchStatus, Error, Exit, ExitStatus, JobExecution, JobInstance, Owner, Result,
    StepExecutionId,
    store::{ExecutionEnd, Lease},
};
use chrono::NaiveDateTime;
use diesel::prelude::*;

use super::{claim::hold_as_seen, partitions};
use crate::{
    Backend, Connection, Repository,
    columns::{Ending, ending, escape, exit, now},
    database::PAUSED_WAIT,
    error::DbResult,
    lock_file::LockFile,
    schema::{batch_execution, batch_instance, batch_step, batch_visit},
};

pub(super) fn end_execution(
    repository: &Repository,
    lease: &Lease,
    end: &ExecutionEnd,
    at: NaiveDateTime,
) -> Result<()> {
    let ending = Ending::new(end.status, &end.exit, end.error.as_ref())?;
    let lock_file: Option<String> = repository.write(Some(lease), |connection| {
        close(connection, lease, &ending, at)?;
        let (stored, lock_file): (Ending, _) = batch_execution::table
            .find(lease.execution.0)
            .filter(batch_execution::term.eq(lease.term.0))
            .select((ending!(batch_execution), batch_execution::lock_file))
            .get_result(connection)
            .optional()?
            .ok_or(Error::Fenced)?;
        // The ending is also equal if this call is a repeat, after its answer was lost.
        if stored == ending { Ok(lock_file) } else { Err(Error::Fenced.into()) }
    })?;
    LockFile::find(repository.database(), lock_file.as_deref()).inspect(LockFile::remove);
    Ok(())
}

pub(super) fn close_lost(repository: &Repository, execution: &JobExecution) -> Result<()> {
    let database = repository.database();
    let lease = repository.lease_of(execution)?;
    let Owner { host, process, .. } = &execution.owner;
    let why = format!("process {process} on {host} died, or stood still for longer than its lease");
    let error = Error::failed(&why).report();
    let exit = ExitStatus::new(Exit::LOST).described(why);
    let lost = Ending::new(BatchStatus::Failed, &exit, Some(&error))?;

    let state = repository.lease_state(execution.id)?;
    let paused = database.backend() == Backend::Sqlite && state.holds_lock == Some(true);
    let wait = if paused { PAUSED_WAIT } else { Duration::MAX };
    let closer = repository.with_database(database.waiting_at_most(wait));
    database.evict(&lease)?;
    let close_as_lost = || closer.write(None, |connection| close(connection, &lease, &lost, now()));
    match database.evict_if_blocked(&lease, close_as_lost) {
        Err(Error::Transient(_)) if paused => return Err(database.locked_by(&execution.owner)),
        closed => closed?,
    }
    state.lock_file.inspect(LockFile::remove);
    // A transaction that the old term began meanwhile cannot commit, but could keep its locks.
    database.evict(&lease)
}

/// Closes the lease's execution and its open steps, if that execution is open.
fn close(
    connection: &mut Connection,
    lease: &Lease,
    ending: &Ending,
    at: NaiveDateTime,
) -> DbResult<()> {
    let running = batch_instance::table
        .find(lease.instance.0)
        .filter(batch_instance::term.eq(lease.term.0))
        .filter(batch_instance::ended_at.is_null());
    let fence = (
        batch_instance::term.eq(lease.term.0 + 1),
        batch_instance::status.eq(&ending.status),
        batch_instance::ended_at.eq(at),
    );
    if diesel::update(running).set(fence).execute(connection)? == 0 {
        return Ok(());
    }
    diesel::update(batch_execution::table.find(lease.execution.0))
        .set((ending!(batch_execution = ending), batch_execution::ended_at.eq(at)))
        .execute(connection)?;
    let open_steps = batch_step::table
        .filter(batch_step::execution_id.eq(lease.execution.0))
        .filter(batch_step::ended_at.is_null());
    let steps: Vec<i64> = open_steps.select(batch_step::id).load(connection)?;
    if steps.is_empty() {
        return Ok(());
    }
    for step in steps {
        partitions::withdraw(connection, StepExecutionId(step))?;
    }
    let their_visits = batch_visit::id.eq_any(open_steps.select(batch_step::visit_id));
    diesel::update(batch_visit::table.filter(their_visits))
        .set(exit!(batch_visit = ending))
        .execute(connection)?;
    diesel::update(open_steps)
        .set((ending!(batch_step = ending), batch_step::ended_at.eq(at)))
        .execute(connection)?;
    Ok(())
}

pub(super) fn abandon(
    connection: &mut Connection,
    seen: &JobInstance,
    reason: &str,
) -> DbResult<bool> {
    use batch_instance::{abandoned_because, attempts, status, table, term};
    if !seen.is_unfinished() {
        return Ok(false);
    }
    let (row, reason) = (table.find(seen.id.0), escape(reason));
    if hold_as_seen(connection, seen)? {
        let abandoned = status.eq(BatchStatus::Abandoned.as_str());
        diesel::update(row)
            .set((abandoned, abandoned_because.eq(&reason), term.eq(term + 1)))
            .execute(connection)?;
    }
    // This is also true for a repeated call whose first answer was lost.
    let done = row.filter(abandoned_because.eq(&reason)).filter(attempts.eq(seen.attempts as i32));
    Ok(done.count().get_result::<i64>(connection)? == 1)
}
