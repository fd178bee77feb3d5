//! A visit's partitions: splitting it, offering them and taking them, and the processes that help.
//!
//! Locks are taken in this order: instance, execution or helper, partition, visit, step.

use std::ops::Range;

use batch_core::{
    Error, ErrorReport, ExecutionId, HelperId, JobExecution, Owner, Result, StepExecutionId,
    VisitId,
    store::{Claimed, Lease, Offer, PartitionQueue, PartitionSpec, Progress, Slot},
};
use chrono::NaiveDateTime;
use diesel::{
    dsl::{count, count_star},
    prelude::*,
};

use super::{heartbeat::renew_helper, step::visit_of};
use crate::{
    Connection, Repository,
    columns::{counts, from_json, now, owner, to_json},
    commit::guard,
    database::insert_all,
    error::DbResult,
    history::visit::{progress, uncredited},
    lease::{clock, stop_if_open},
    lock_file::LockFile,
    schema::{
        batch_execution, batch_helper,
        batch_progress::{
            self, failure, helper_id, holder_token, offered_in_term, partition_number, read_count,
            records, seq, tenure, visit_id,
        },
        batch_step,
    },
};

#[diesel::dsl::auto_type]
fn is_unfinished() -> _ {
    read_count.nullable().lt(records)
}

impl PartitionQueue for Repository {
    fn split(&self, lease: &Lease, visit: VisitId, ranges: &[Range<u64>]) -> Result<()> {
        let row = |number: usize| {
            (
                visit_id.eq(visit.0),
                partition_number.eq(number as i32),
                batch_progress::first_ordinal
                    .eq(ranges.get(number).map(|range| range.start as i64)),
                records.eq(ranges.get(number).map(|range| (range.end - range.start) as i64)),
            )
        };
        let rows: Vec<_> = (0..ranges.len().max(1)).map(row).collect();
        self.guarded(lease, |connection| {
            let partitions = batch_progress::table.filter(visit_id.eq(visit.0));
            if partitions.filter(seq.gt(0)).count().get_result::<i64>(connection)? > 0 {
                return Err(Error::failed("a step that has committed cannot be split anew").into());
            }
            diesel::delete(partitions).execute(connection)?;
            Ok(insert_all!(connection, batch_progress::table, rows)?)
        })
    }

    fn offer(&self, lease: &Lease, step: StepExecutionId, spec: &PartitionSpec) -> Result<()> {
        self.guarded(lease, |connection| {
            let visit = visit_of(connection, step)?;
            let open = batch_step::offer.is_null().and(batch_step::ended_at.is_null());
            let offered = diesel::update(batch_step::table.find(step.0).filter(open))
                .set(batch_step::offer.eq(to_json(spec)?));
            if offered.execute(connection)? == 1 {
                let partitions = batch_progress::table.filter(visit_id.eq(visit.0));
                diesel::update(partitions.filter(is_unfinished()))
                    .set((offered_in_term.eq(lease.term.0), failure.eq(None::<String>)))
                    .execute(connection)?;
            }
            Ok(())
        })
    }

    fn withdraw(&self, lease: &Lease, step: StepExecutionId) -> Result<()> {
        self.database.evict_if_blocked(lease, || self.guarded(lease, |c| withdraw(c, step)))
    }

    fn offers(&self, execution: ExecutionId) -> Result<Vec<Offer>> {
        self.read(|connection| {
            let steps: Vec<(i64, i64, String)> = batch_step::table
                .filter(batch_step::execution_id.eq(execution.0))
                .filter(batch_step::offer.is_not_null())
                .order(batch_step::number)
                .select((batch_step::id, batch_step::visit_id, batch_step::offer.assume_not_null()))
                .load(connection)?;
            steps.into_iter().map(|step| read_offer(connection, step)).collect()
        })
    }

    fn add_helper(
        &self,
        execution: &JobExecution,
        by: &Owner,
        token: u64,
    ) -> Result<Option<Claimed>> {
        use batch_helper::{execution_id, heartbeat_at, id, lock_file, started_at, table};
        let (lease, database) = (self.lease_of(execution)?, &self.database);
        let claimed =
            |helper, lock| self.claimed(Lease { helper: Some(HelperId(helper)), ..lease }, lock);
        let same = (execution_id.eq(execution.id.0), batch_helper::token.eq(token as i64));
        self.write(None, |connection| {
            if stop_if_open(connection, execution.id)?.is_none() {
                return Ok(None);
            }
            let row = table.filter(same.0.and(same.1)).select((id, lock_file));
            let added_before: Option<(i64, Option<String>)> = row.first(connection).optional()?;
            if let Some((helper, file)) = added_before {
                return Ok(Some(claimed(helper, LockFile::hold(database, file.as_deref()))));
            }
            // The lock is optional: it only saves the owner from waiting for a dead helper's lease.
            let (file, lock) = LockFile::create(database).ok().unzip();
            let times = (heartbeat_at.eq(clock(database.backend())), started_at.eq(now()));
            let values = (same, owner!(batch_helper = by), lock_file.eq(file), times);
            diesel::insert_into(table).values(values).execute(connection)?;
            Ok(Some(claimed(row.select(id).first(connection)?, lock)))
        })
    }

    fn take(&self, lease: &Lease, visit: VisitId, token: u64) -> Result<Option<Progress>> {
        let slot = |number: i32| Slot { visit, partition: number as u32 };
        let offered = batch_progress::table
            .filter(visit_id.eq(visit.0))
            .filter(offered_in_term.eq(lease.term.0))
            .select(partition_number);
        self.write(Some(lease), |connection| {
            // Locking the helper's row keeps its removal from missing the partition that is taken here.
            if let Some(helper) = lease.helper {
                renew_helper(connection, helper)?;
            }
            let taken_before = offered.filter(holder_token.eq(token as i64)).first(connection);
            if let Some(number) = taken_before.optional()? {
                return progress(connection, slot(number)).map(Some);
            }
            let free = offered.filter(holder_token.is_null()).order(partition_number).limit(1);
            let first = match connection {
                #[cfg(feature = "postgres")]
                Connection::Postgres(connection) => {
                    free.for_update().skip_locked().get_result(connection)
                }
                #[cfg(feature = "sqlite")]
                Connection::Sqlite(connection) => free.get_result(connection),
            };
            let Some(number) = first.optional()? else { return Ok(None) };
            let helper = lease.helper.map(|helper| helper.0);
            diesel::update(batch_progress::table.find((visit.0, number)))
                .set((tenure.eq(tenure + 1), holder_token.eq(token as i64), helper_id.eq(helper)))
                .execute(connection)?;
            progress(connection, slot(number)).map(Some)
        })
    }

    fn fail(&self, lease: &Lease, slot: Slot, error: &ErrorReport) -> Result<()> {
        self.write(Some(lease), |connection| {
            guard::hold_slot(connection, lease, slot)?;
            let row = batch_progress::table.find((slot.visit.0, slot.partition as i32));
            diesel::update(row).set(failure.eq(to_json(error)?)).execute(connection)?;
            Ok(())
        })
    }

    fn lost_helpers(&self, execution: ExecutionId) -> Result<Vec<HelperId>> {
        use batch_helper::{ended_at, execution_id, heartbeat_at, id, lock_file, table};
        let database = &self.database;
        let open = table
            .inner_join(batch_execution::table)
            .filter(execution_id.eq(execution.0))
            .filter(ended_at.is_null())
            .order(id)
            .select((
                id,
                heartbeat_at,
                clock(database.backend()),
                batch_execution::lease_ms,
                lock_file,
            ));
        let rows: Vec<(i64, NaiveDateTime, NaiveDateTime, i64, Option<String>)> =
            self.read(|connection| Ok(open.load(connection)?))?;
        let lost = rows.into_iter().filter(|(_, beat, now, lease, file)| {
            let lock = LockFile::find(database, file.as_deref()).and_then(|file| file.probe());
            (*now - *beat).num_milliseconds() > *lease || lock.is_some_and(|lock| !lock.held)
        });
        Ok(lost.map(|(helper, ..)| HelperId(helper)).collect())
    }

    fn remove_helper(&self, lease: &Lease, helper: HelperId) -> Result<Vec<Progress>> {
        use batch_helper::{ended_at, lock_file};
        self.database.evict_helper(lease, helper)?;
        let (file, freed) = self.write(None, |connection| {
            let row = batch_helper::table.find(helper.0);
            let open = row.filter(ended_at.is_null());
            diesel::update(open).set(ended_at.eq(now())).execute(connection)?;
            let steps = batch_step::table.filter(batch_step::execution_id.eq(lease.execution.0));
            let held = batch_progress::table
                .filter(visit_id.eq_any(steps.select(batch_step::visit_id)))
                .filter(helper_id.eq(helper.0))
                .filter(is_unfinished().and(failure.is_null()));
            diesel::update(held.filter(holder_token.is_not_null()))
                .set((holder_token.eq(None::<i64>), tenure.eq(tenure + 1)))
                .execute(connection)?;
            let slots = held.select((visit_id, partition_number)).order(partition_number);
            let freed = slots.load::<(i64, i32)>(connection)?.into_iter().map(|(visit, number)| {
                progress(connection, Slot { visit: VisitId(visit), partition: number as u32 })
            });
            let freed = freed.collect::<DbResult<_>>()?;
            Ok((row.select(lock_file).get_result::<Option<String>>(connection)?, freed))
        })?;
        LockFile::find(&self.database, file.as_deref()).inspect(LockFile::remove);
        // A transaction that the helper began meanwhile cannot commit, but could keep its locks.
        self.database.evict_helper(lease, helper).map(|()| freed)
    }
}

pub(super) fn withdraw(connection: &mut Connection, step: StepExecutionId) -> DbResult<()> {
    let offering = batch_step::table.find(step.0).filter(batch_step::offer.is_not_null());
    let visit = offering.select(batch_step::visit_id).get_result::<i64>(connection).optional()?;
    let Some(visit) = visit else { return Ok(()) };
    // This waits for the commits in flight, so the sum that follows is final.
    let offered = visit_id.eq(visit).and(offered_in_term.is_not_null());
    diesel::update(batch_progress::table.filter(offered))
        .set((offered_in_term.eq(None::<i64>), holder_token.eq(None::<i64>)))
        .execute(connection)?;
    let more = uncredited(connection, visit)?;
    diesel::update(offering)
        .set((counts!(batch_step += more), batch_step::offer.eq(None::<String>)))
        .execute(connection)?;
    Ok(())
}

fn read_offer(
    connection: &mut Connection,
    (step, visit, spec): (i64, i64, String),
) -> DbResult<Offer> {
    let unfinished = batch_progress::table.filter(visit_id.eq(visit)).filter(is_unfinished());
    let counts = unfinished.select((count_star(), count(holder_token), count(failure)));
    let (all, held, failed): (i64, i64, i64) = counts.get_result(connection)?;
    let first = unfinished.filter(failure.is_not_null()).order(partition_number);
    let first =
        (failed > 0).then(|| first.select(failure.assume_not_null()).first::<String>(connection));
    Ok(Offer {
        step: StepExecutionId(step),
        visit: VisitId(visit),
        spec: from_json(&spec)?,
        unfinished: all as u32,
        free: (all - held) as u32,
        failure: first.transpose()?.as_deref().map(from_json).transpose()?,
    })
}
