//! The processes that help an execution's owner, and their signs of life.

use batch_core::{
    Error, ExecutionId, HelperId, JobExecution, Owner, Result, VisitId,
    store::{Claimed, Heartbeat, HeartbeatReply, Lease, Progress, Slot},
};
use chrono::NaiveDateTime;
use diesel::prelude::*;

use super::offer::is_unfinished;
use crate::{
    Connection, Database, Repository,
    columns::{now, owner},
    fault::Queried,
    history,
    lease::{clock, stop_if_open},
    lock_file::{Held, LockFile},
    schema::{
        batch_execution,
        batch_helper::{self, ended_at, execution_id, heartbeat_at, id, lock_file},
        batch_progress, batch_step,
    },
};

pub(super) fn enlist(
    repository: &Repository,
    execution: &JobExecution,
    by: &Owner,
    token: u64,
) -> Result<Option<Claimed>> {
    let (lease, database) = (repository.lease_of(execution)?, repository.database());
    let same = (execution_id.eq(execution.id.0), batch_helper::token.eq(token as i64));
    let enlisted = repository.write(None, |connection| {
        if stop_if_open(connection, execution.id)?.is_none() {
            return Ok(None);
        }
        let own = batch_helper::table.filter(same.0.and(same.1)).select((id, lock_file));
        if let Some((helper, file)) = own.first::<(i64, Option<String>)>(connection).optional()? {
            let file = LockFile::find(database, file.as_deref());
            return Ok(Some((helper, file.and_then(|file| file.hold().ok()))));
        }
        // The lock only spares a takeover the wait.
        let (file, lock) = LockFile::create(database).ok().unzip();
        let times =
            (heartbeat_at.eq(clock(database.backend())), batch_helper::started_at.eq(now()));
        diesel::insert_into(batch_helper::table)
            .values((same, owner!(batch_helper = by), lock_file.eq(file), times))
            .execute(connection)?;
        Ok(Some((own.select(id).first(connection)?, lock)))
    })?;
    Ok(enlisted.map(|(helper, _lock)| {
        let (helper, repository) = (HelperId(helper), repository.apart());
        let lease = Lease { helper: Some(helper), ..lease };
        Claimed { lease, heartbeat: Box::new(Helping { lease, helper, repository, _lock }) }
    }))
}

struct Helping {
    lease: Lease,
    helper: HelperId,
    /// With connections of its own.
    repository: Repository,
    _lock: Option<Held>,
}

impl Heartbeat for Helping {
    fn beat(&mut self) -> Result<HeartbeatReply> {
        let stop = self.repository.write(Some(&self.lease), |connection| {
            renew(connection, self.helper)?;
            stop_if_open(connection, self.lease.execution)
        })?;
        Ok(if stop.ok_or(Error::Fenced)? { HeartbeatReply::Stop } else { HeartbeatReply::Continue })
    }
}

/// Fails as fenced if the helper has been dismissed.
pub(super) fn renew(connection: &mut Connection, helper: HelperId) -> Queried<()> {
    let open = batch_helper::table.find(helper.0).filter(ended_at.is_null());
    let now = heartbeat_at.eq(clock(connection.backend()));
    match diesel::update(open).set(now).execute(connection)? {
        1 => Ok(()),
        _ => Err(Error::Fenced.into()),
    }
}

pub(super) fn lost(
    connection: &mut Connection,
    database: &Database,
    execution: ExecutionId,
) -> Queried<Vec<HelperId>> {
    let rows: Vec<(i64, NaiveDateTime, NaiveDateTime, i64, Option<String>)> = batch_helper::table
        .inner_join(batch_execution::table)
        .filter(execution_id.eq(execution.0))
        .filter(ended_at.is_null())
        .order(id)
        .select((id, heartbeat_at, clock(database.backend()), batch_execution::lease_ms, lock_file))
        .load(connection)?;
    let lost = rows.into_iter().filter(|(_, beat, now, lease, file)| {
        let signs = LockFile::find(database, file.as_deref()).and_then(|file| file.signs());
        (*now - *beat).num_milliseconds() > *lease || signs.is_some_and(|signs| !signs.held)
    });
    Ok(lost.map(|(helper, ..)| HelperId(helper)).collect())
}

pub(super) fn dismiss(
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
        let its_own = batch_progress::table
            .filter(visit_id.eq_any(steps.select(batch_step::visit_id)))
            .filter(helper_id.eq(helper.0))
            .filter(is_unfinished().and(failure.is_null()));
        diesel::update(its_own.filter(holder_token.is_not_null()))
            .set((holder_token.eq(None::<i64>), tenure.eq(tenure + 1)))
            .execute(connection)?;
        let slots: Vec<(i64, i32)> = its_own
            .select((visit_id, partition_number))
            .order(partition_number)
            .load(connection)?;
        let freed = slots.into_iter().map(|(visit, number)| {
            history::progress(connection, Slot { visit: VisitId(visit), partition: number as u32 })
        });
        let freed = freed.collect::<Queried<_>>()?;
        Ok((row.select(lock_file).get_result::<Option<String>>(connection)?, freed))
    })?;
    if let Some(file) = LockFile::find(database, file.as_deref()) {
        file.remove();
    }
    // What it began meanwhile cannot commit, but could keep its locks.
    database.evict_helper(lease, helper).map(|()| freed)
}
