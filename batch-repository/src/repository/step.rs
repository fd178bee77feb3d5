//! Step executions and their visits. The caller holds the instance.

use batch_core::{
    BatchStatus, Error, NodeKind, Place, StepExecutionId, VisitId,
    ledger::Reject,
    store::{Lease, Progress, Slot, StepEnd, StepStart, Stream, VisitChoice},
};
use diesel::prelude::*;

use super::{in_batches, partitions};
use crate::{
    Connection,
    columns::{Ending, ending, escape, exit, to_json, to_word},
    commit::{
        guard::fenced_unless_found,
        ledger::{RejectState, insert_rejects},
    },
    database::on_backend,
    error::DbResult,
    history,
    schema::{
        batch_execution, batch_instance, batch_progress, batch_reject, batch_reject_group,
        batch_step, batch_visit,
    },
};

const REJECTS_AT_ONCE: usize = 10_000;

pub(super) fn start(
    connection: &mut Connection,
    lease: &Lease,
    start: &StepStart,
) -> DbResult<(StepExecutionId, Progress)> {
    let begun_before = batch_step::table
        .filter(batch_step::execution_id.eq(lease.execution.0))
        .filter(batch_step::number.eq(start.number as i32))
        .select((batch_step::id, batch_step::visit_id));
    let begun_before = begun_before.get_result(connection).optional()?;
    let (step, visit) = begun_before.map_or_else(|| begin(connection, lease, start), Ok)?;
    let slot = Slot { visit: VisitId(visit), partition: 0 };
    let progress = match (begun_before, &start.visit) {
        (None, VisitChoice::New { .. }) => Progress::start(slot),
        _ => history::visit::progress(connection, slot)?,
    };
    Ok((StepExecutionId(step), progress))
}

fn begin(connection: &mut Connection, lease: &Lease, start: &StepStart) -> DbResult<(i64, i64)> {
    let started = Ending::open(BatchStatus::Started)?;
    let open =
        batch_execution::table.find(lease.execution.0).filter(batch_execution::ended_at.is_null());
    let start_running = diesel::update(open).set(batch_execution::status.eq(&started.status));
    fenced_unless_found(start_running.execute(connection)?)?;
    diesel::update(batch_instance::table.find(lease.instance.0))
        .set(batch_instance::status.eq(&started.status))
        .execute(connection)?;
    let visit = match &start.visit {
        VisitChoice::New { name, kind, place } => {
            add_visit(connection, lease, name, *kind, place, &started)?
        }
        VisitChoice::Resume(visit) => resume_visit(connection, lease, *visit, &started)?,
    };
    let row = (
        batch_step::execution_id.eq(lease.execution.0),
        batch_step::number.eq(start.number as i32),
        batch_step::visit_id.eq(visit),
        batch_step::partition_number.eq(0),
        exit!(batch_step = started),
        batch_step::started_at.eq(start.at.naive_utc()),
    );
    let insert = diesel::insert_into(batch_step::table).values(row).returning(batch_step::id);
    Ok((on_backend!(connection, |connection| insert.get_result(connection))?, visit))
}

fn add_visit(
    connection: &mut Connection,
    lease: &Lease,
    name: &str,
    kind: NodeKind,
    place: &Place,
    started: &Ending,
) -> DbResult<i64> {
    let branch = escape(place.branch.as_str());
    let here = (
        batch_visit::instance_id.eq(lease.instance.0),
        batch_visit::branch.eq(&*branch),
        batch_visit::route_position.eq(place.position as i32),
    );
    diesel::update(batch_visit::table.filter(here.0.and(here.1).and(here.2)))
        .set(batch_visit::on_route.eq(false))
        .execute(connection)?;
    let node = (batch_visit::name.eq(escape(name)), batch_visit::kind.eq(to_word(&kind)?));
    let insert = diesel::insert_into(batch_visit::table)
        .values((here, node, exit!(batch_visit = started)))
        .returning(batch_visit::id);
    let visit = on_backend!(&mut *connection, |connection| insert.get_result(connection))?;
    diesel::insert_into(batch_progress::table)
        .values((batch_progress::visit_id.eq(visit), batch_progress::partition_number.eq(0)))
        .execute(connection)?;
    Ok(visit)
}

fn resume_visit(
    connection: &mut Connection,
    lease: &Lease,
    visit: VisitId,
    started: &Ending,
) -> DbResult<i64> {
    let ours =
        batch_visit::table.find(visit.0).filter(batch_visit::instance_id.eq(lease.instance.0));
    let reopened = (exit!(batch_visit = started), batch_visit::settled.eq(false));
    if diesel::update(ours).set(reopened).execute(connection)? == 0 {
        let message = format!("instance {} has no visit {visit}", lease.instance);
        return Err(Error::failed(message).into());
    }
    drop_blocking(connection, visit)?;
    Ok(visit.0)
}

pub(super) fn end(
    connection: &mut Connection,
    step: StepExecutionId,
    end: &StepEnd,
) -> DbResult<()> {
    let ending = Ending::new(end.status, &end.exit, end.error.as_ref())?;
    partitions::withdraw(connection, step)?;
    let open = batch_step::table.find(step.0).filter(batch_step::ended_at.is_null());
    let ended = diesel::update(open)
        .set((ending!(batch_step = ending), batch_step::ended_at.eq(end.at.naive_utc())))
        .returning(batch_step::visit_id);
    let visit = on_backend!(&mut *connection, |connection| ended.get_result::<i64>(connection));
    if let Some(visit) = visit.optional()? {
        diesel::update(batch_visit::table.find(visit))
            .set((
                exit!(batch_visit = ending),
                batch_visit::settled.eq(end.failure_handled),
                batch_visit::published.eq(to_json(&end.published)?),
            ))
            .execute(connection)?;
    }
    Ok(())
}

pub(super) fn save_blocking(
    connection: &mut Connection,
    step: StepExecutionId,
    rejects: Stream<'_, Reject>,
) -> DbResult<()> {
    let visit = visit_of(connection, step)?;
    drop_blocking(connection, visit)?;
    in_batches(rejects, REJECTS_AT_ONCE, |rejects| {
        insert_rejects(connection, visit, step, RejectState::Blocking, &rejects)
    })
}

fn drop_blocking(connection: &mut Connection, visit: VisitId) -> DbResult<()> {
    use batch_reject_group::{blocking_count, committed_count, table, visit_id};
    // The lock under which partitions count their rejects.
    diesel::update(batch_visit::table.find(visit.0))
        .set(batch_visit::rejected_count.eq(batch_visit::rejected_count))
        .execute(connection)?;
    let groups = table.filter(visit_id.eq(visit.0));
    let with_blocking = diesel::update(groups.filter(blocking_count.gt(0)));
    if with_blocking.set(blocking_count.eq(0)).execute(connection)? > 0 {
        diesel::delete(groups.filter(committed_count.eq(0))).execute(connection)?;
        let blocking = batch_reject::visit_id.eq(visit.0).and(batch_reject::blocking);
        diesel::delete(batch_reject::table.filter(blocking)).execute(connection)?;
    }
    Ok(())
}

pub(super) fn visit_of(connection: &mut Connection, step: StepExecutionId) -> DbResult<VisitId> {
    Ok(VisitId(batch_step::table.find(step.0).select(batch_step::visit_id).get_result(connection)?))
}
