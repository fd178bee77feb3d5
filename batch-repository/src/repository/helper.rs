//! Adding, watching and removing the processes that help an execution's owner.

use batch_core::{
    ExecutionId, HelperId, JobExecution, Owner, Result, VisitId,
    store::{Claimed, Lease, Progress, Slot},
};
use chrono::NaiveDateTime;
use diesel::prelude::*;

use super::offer::is_unfinished;
use crate::{
    Connection, Database, Repository,
    columns::{now, owner},
    error::DbResult,
    history,
    lease::{clock, stop_if_open},
    lock_file::LockFile,
    schema::{
        batch_execution,
        batch_helper::{self, ended_at, execution_id, heartbeat_at, id, lock_file},
        batch_progress, batch_step,
    },
};

pub(super) fn add_helper(
    repository: &Repository,
    execution: &JobExecution,
    by: &Owner,
    token: u64,
) -> Result<Option<Claimed>> {
    let (lease, database) = (repository.lease_of(execution)?, repository.database());
    let same = (execution_id.eq(execution.id.0), batch_helper::token.eq(token as i64));
    let added = repository.write(None, |connection| {
        if stop_if_open(connection, execution.id)?.is_none() {
            return Ok(None);
        }
        let row = batch_helper::table.filter(same.0.and(same.1)).select((id, lock_file));
        if let Some((helper, file)) = row.first::<(i64, Option<String>)>(connection).optional()? {
            return Ok(Some((helper, LockFile::hold(database, file.as_deref()))));
        }
        // The lock is optional: it only saves the owner from waiting for a dead helper's lease.
        let (file, lock) = LockFile::create(database).ok().unzip();
        let times =
            (heartbeat_at.eq(clock(database.backend())), batch_helper::started_at.eq(now()));
        diesel::insert_into(batch_helper::table)
            .values((same, owner!(batch_helper = by), lock_file.eq(file), times))
            .execute(connection)?;
        Ok(Some((row.select(id).first(connection)?, lock)))
    })?;
    Ok(added.map(|(helper, lock)| {
        repository.claimed(Lease { helper: Some(HelperId(helper)), ..lease }, lock)
    }))
}

pub(super) fn lost(
    connection: &mut Connection,
    database: &Database,
    execution: ExecutionId,
) -> DbResult<Vec<HelperId>> {
    let rows: Vec<(i64, NaiveDateTime, NaiveDateTime, i64, Option<String>)> = batch_helper::table
        .inner_join(batch_execution::table)
        .filter(execution_id.eq(execution.0))
        .filter(ended_at.is_null())
        .order(id)
        .select((id, heartbeat_at, clock(database.backend()), batch_execution::lease_ms, lock_file))
        .load(connection)?;
    let lost = rows.into_iter().filter(|(_, beat, now, lease, file)| {
        let lock = LockFile::find(database, file.as_deref()).and_then(|file| file.probe());
        (*now - *beat).num_milliseconds() > *lease || lock.is_some_and(|lock| !lock.held)
    });
    Ok(lost.map(|(helper, ..)| HelperId(helper)).collect())
}

pub(super) fn remove_helper(
    repository: &Repository,
    lease: &Lease,
    helper: HelperId,
) -> Result<Vec<Progress>> {
    use batch_progress::{failure, helper_id, holder_token, partition_number, tenure, visit_id};
    let database = repository.database();
    database.evict_helper(lease, helper)?;
    let (file, freed) = repository.write(None, |connection| {
        let row = batch_helper::table.find(helper.0);
        diesel::update(row.filter(ended_at.is_null()))
            .set(ended_at.eq(now()))
            .execute(connection)?;
        let steps = batch_step::table.filter(batch_step::execution_id.eq(lease.execution.0));
        let held = batch_progress::table
            .filter(visit_id.eq_any(steps.select(batch_step::visit_id)))
            .filter(helper_id.eq(helper.0))
            .filter(is_unfinished().and(failure.is_null()));
        diesel::update(held.filter(holder_token.is_not_null()))
            .set((holder_token.eq(None::<i64>), tenure.eq(tenure + 1)))
            .execute(connection)?;
        let slots: Vec<(i64, i32)> =
            held.select((visit_id, partition_number)).order(partition_number).load(connection)?;
        let freed = slots.into_iter().map(|(visit, number)| {
            history::visit::progress(
                connection,
                Slot { visit: VisitId(visit), partition: number as u32 },
            )
        });
        let freed = freed.collect::<DbResult<_>>()?;
        Ok((row.select(lock_file).get_result::<Option<String>>(connection)?, freed))
    })?;
    LockFile::find(database, file.as_deref()).inspect(LockFile::remove);
    // A transaction that the helper began meanwhile cannot commit, but could keep its locks.
    database.evict_helper(lease, helper).map(|()| freed)
}
