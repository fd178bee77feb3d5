//! A visit's partitions: splitting it, offering them, and taking them.
//!
//! Locks are taken in this order: instance, execution or helper, partition, visit, step.

use std::ops::Range;

use batch_core::{
    Error, ErrorReport, ExecutionId, StepExecutionId, VisitId,
    store::{Lease, Offer, PartitionSpec, Progress, Slot},
};
use diesel::prelude::*;

use super::{heartbeat::renew_helper, step::visit_of};
use crate::{
    Connection,
    columns::{counts, from_json, to_json},
    commit::{guard, ledger::insert_all},
    error::DbResult,
    history,
    schema::{
        batch_progress::{
            self, failure, helper_id, holder_token, offered_in_term, partition_number, read_count,
            records, seq, tenure, visit_id,
        },
        batch_step,
    },
};

#[derive(Insertable)]
#[diesel(table_name = batch_progress, treat_none_as_default_value = false)]
struct PartitionRow {
    visit_id: i64,
    partition_number: i32,
    first_ordinal: Option<i64>,
    records: Option<i64>,
}

#[diesel::dsl::auto_type]
pub(super) fn is_unfinished() -> _ {
    read_count.nullable().lt(records)
}

pub(super) fn split(
    connection: &mut Connection,
    visit: VisitId,
    ranges: &[Range<u64>],
) -> DbResult<()> {
    let partitions = batch_progress::table.filter(visit_id.eq(visit.0));
    if partitions.filter(seq.gt(0)).count().get_result::<i64>(connection)? > 0 {
        return Err(Error::failed("a step that has committed cannot be split anew").into());
    }
    diesel::delete(partitions).execute(connection)?;
    let row = |number: usize| PartitionRow {
        visit_id: visit.0,
        partition_number: number as i32,
        first_ordinal: ranges.get(number).map(|range| range.start as i64),
        records: ranges.get(number).map(|range| (range.end - range.start) as i64),
    };
    let rows: Vec<_> = (0..ranges.len().max(1)).map(row).collect();
    Ok(insert_all!(connection, batch_progress::table, rows)?)
}

pub(super) fn make(
    connection: &mut Connection,
    lease: &Lease,
    step: StepExecutionId,
    spec: &PartitionSpec,
) -> DbResult<()> {
    let visit = visit_of(connection, step)?;
    let open = batch_step::offer.is_null().and(batch_step::ended_at.is_null());
    let offered = diesel::update(batch_step::table.find(step.0).filter(open))
        .set(batch_step::offer.eq(to_json(spec)?));
    if offered.execute(connection)? == 1 {
        diesel::update(batch_progress::table.filter(visit_id.eq(visit.0)).filter(is_unfinished()))
            .set((offered_in_term.eq(lease.term.0), failure.eq(None::<String>)))
            .execute(connection)?;
    }
    Ok(())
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
    let more = history::visit::uncredited(connection, visit)?;
    diesel::update(offering)
        .set((counts!(batch_step += more), batch_step::offer.eq(None::<String>)))
        .execute(connection)?;
    Ok(())
}

pub(super) fn open_offers(
    connection: &mut Connection,
    execution: ExecutionId,
) -> DbResult<Vec<Offer>> {
    let steps: Vec<(i64, i64, String)> = batch_step::table
        .filter(batch_step::execution_id.eq(execution.0))
        .filter(batch_step::offer.is_not_null())
        .order(batch_step::number)
        .select((batch_step::id, batch_step::visit_id, batch_step::offer.assume_not_null()))
        .load(connection)?;
    let read = |(step, visit, spec): (i64, i64, String)| {
        let unfinished = batch_progress::table.filter(visit_id.eq(visit)).filter(is_unfinished());
        let (all, held, failed): (i64, i64, i64) = unfinished
            .select((
                diesel::dsl::count_star(),
                diesel::dsl::count(holder_token),
                diesel::dsl::count(failure),
            ))
            .get_result(connection)?;
        let first = unfinished.filter(failure.is_not_null()).order(partition_number);
        let first = (failed > 0)
            .then(|| first.select(failure.assume_not_null()).first::<String>(connection));
        Ok(Offer {
            step: StepExecutionId(step),
            visit: VisitId(visit),
            spec: from_json(&spec)?,
            unfinished: all as u32,
            free: (all - held) as u32,
            failure: first.transpose()?.as_deref().map(from_json).transpose()?,
        })
    };
    steps.into_iter().map(read).collect()
}

pub(super) fn take(
    connection: &mut Connection,
    lease: &Lease,
    visit: VisitId,
    token: u64,
) -> DbResult<Option<Progress>> {
    // Locking the helper's row keeps its removal from missing the partition that is taken here.
    if let Some(helper) = lease.helper {
        renew_helper(connection, helper)?;
    }
    let offered = batch_progress::table
        .filter(visit_id.eq(visit.0))
        .filter(offered_in_term.eq(lease.term.0))
        .select(partition_number);
    let slot = |number: i32| Slot { visit, partition: number as u32 };
    let taken_before = offered.filter(holder_token.eq(token as i64)).first(connection);
    if let Some(number) = taken_before.optional()? {
        return history::visit::progress(connection, slot(number)).map(Some);
    }
    let free = offered.filter(holder_token.is_null()).order(partition_number).limit(1);
    let first = match connection {
        #[cfg(feature = "postgres")]
        Connection::Postgres(connection) => free.for_update().skip_locked().get_result(connection),
        #[cfg(feature = "sqlite")]
        Connection::Sqlite(connection) => free.get_result(connection),
    };
    let Some(number) = first.optional()? else { return Ok(None) };
    diesel::update(batch_progress::table.find((visit.0, number)))
        .set((
            tenure.eq(tenure + 1),
            holder_token.eq(token as i64),
            helper_id.eq(lease.helper.map(|helper| helper.0)),
        ))
        .execute(connection)?;
    history::visit::progress(connection, slot(number)).map(Some)
}

pub(super) fn fail(
    connection: &mut Connection,
    lease: &Lease,
    slot: Slot,
    error: &ErrorReport,
) -> DbResult<()> {
    guard::hold_slot(connection, lease, slot)?;
    diesel::update(batch_progress::table.find((slot.visit.0, slot.partition as i32)))
        .set(failure.eq(to_json(error)?))
        .execute(connection)?;
    Ok(())
}
