//! Visits, their progress, and the step executions that worked on them.

use std::collections::HashMap;

use batch_core::{
    Counts, ExecutionId, InstanceId, ManifestId, Place, StepExecution, StepExecutionId, Visit,
    VisitId,
    store::{PartitionTerm, Progress, Slot},
};
use chrono::NaiveDateTime;
use diesel::prelude::*;

use crate::{
    Connection,
    columns::{CountColumns, Ending, counts, ending, from_json, from_word, read_exit, unescape},
    error::DbResult,
    schema::{batch_progress, batch_step, batch_visit},
};

#[derive(Queryable)]
struct ProgressRow {
    visit: i64,
    partition: i32,
    seq: i64,
    counts: CountColumns,
    checkpoint: String,
    completion: Option<String>,
    range: (Option<i64>, Option<i64>),
    partition_term: i32,
}

macro_rules! progress_row {
    () => {{
        use batch_progress::*;
        let (range, counts) = ((first_ordinal, records), counts!(batch_progress));
        (visit_id, partition_number, seq, counts, checkpoint, completion, range, tenure)
    }};
}

impl ProgressRow {
    fn read(self) -> DbResult<Progress> {
        let (first, records) = self.range;
        Ok(Progress {
            slot: Slot { visit: VisitId(self.visit), partition: self.partition as u32 },
            range: first.zip(records).map(|(first, n)| first as u64..(first + n) as u64),
            partition_term: PartitionTerm(self.partition_term),
            seq: self.seq as u64,
            counts: self.counts.into(),
            checkpoint: from_json(&self.checkpoint)?,
            completion: self.completion.as_deref().map(from_json).transpose()?,
        })
    }
}

pub(crate) fn progress(connection: &mut Connection, slot: Slot) -> DbResult<Progress> {
    let row = batch_progress::table.find((slot.visit.0, slot.partition as i32));
    row.select(progress_row!()).get_result::<ProgressRow>(connection)?.read()
}

/// The counts that a visit's partitions have committed under the open offer, and that its step
/// execution does not have yet.
pub(crate) fn uncredited(connection: &mut Connection, visit: i64) -> DbResult<Counts> {
    let sum = |rows: Vec<CountColumns>| rows.into_iter().map(Counts::from).sum::<Counts>();
    let steps = batch_step::table.filter(batch_step::visit_id.eq(visit));
    let credited = sum(steps.select(counts!(batch_step)).load(connection)?);
    let partitions = batch_progress::table.filter(batch_progress::visit_id.eq(visit));
    Ok(sum(partitions.select(counts!(batch_progress)).load(connection)?) - credited)
}

#[derive(Queryable, Selectable)]
#[diesel(table_name = batch_visit)]
struct VisitRow {
    id: i64,
    instance_id: i64,
    name: String,
    kind: String,
    branch: String,
    route_position: i32,
    on_route: bool,
    status: String,
    exit_code: String,
    exit_description: String,
    settled: bool,
    published: String,
    manifest_id: Option<i64>,
}

pub(crate) fn visits(connection: &mut Connection, instances: &[i64]) -> DbResult<Vec<Visit>> {
    let of_instance = || batch_visit::table.filter(batch_visit::instance_id.eq_any(instances));
    let slots =
        of_instance().inner_join(batch_progress::table).order(batch_progress::partition_number);
    let mut partitions = HashMap::<_, Vec<_>>::new();
    for row in slots.select(progress_row!()).load::<ProgressRow>(connection)? {
        partitions.entry(row.visit).or_default().push(row.read()?);
    }
    let read = |row: VisitRow| {
        Ok(Visit {
            id: VisitId(row.id),
            instance: InstanceId(row.instance_id),
            name: unescape(row.name),
            kind: from_word(row.kind)?,
            place: Place {
                branch: unescape(row.branch).into(),
                position: row.route_position as u32,
            },
            on_route: row.on_route,
            status: from_word(row.status)?,
            exit: read_exit(row.exit_code, row.exit_description),
            failure_handled: row.settled,
            published: from_json(&row.published)?,
            manifest: row.manifest_id.map(ManifestId),
            partitions: partitions.remove(&row.id).unwrap_or_default(),
        })
    };
    let rows =
        of_instance().order(batch_visit::id).select(VisitRow::as_select()).load(connection)?;
    rows.into_iter().map(read).collect()
}

#[derive(Queryable)]
struct StepRow {
    id: i64,
    execution: i64,
    slot: (i64, i32),
    name: String,
    kind: String,
    ending: Ending,
    counts: CountColumns,
    started_at: NaiveDateTime,
    ended_at: Option<NaiveDateTime>,
    is_on_offer: bool,
}

/// The step executions of these instances, by their executions.
pub(crate) fn steps(
    connection: &mut Connection,
    instances: &[i64],
) -> DbResult<HashMap<ExecutionId, Vec<StepExecution>>> {
    let rows: Vec<StepRow> = batch_step::table
        .inner_join(batch_visit::table)
        .filter(batch_visit::instance_id.eq_any(instances))
        .order(batch_step::number)
        .select((
            batch_step::id,
            batch_step::execution_id,
            (batch_step::visit_id, batch_step::partition_number),
            batch_visit::name,
            batch_visit::kind,
            ending!(batch_step),
            counts!(batch_step),
            batch_step::started_at,
            batch_step::ended_at,
            batch_step::offer.is_not_null(),
        ))
        .load(connection)?;
    let mut steps = HashMap::<_, Vec<_>>::new();
    for row in rows {
        let (status, exit, error) = row.ending.read()?;
        let mut counts = Counts::from(row.counts);
        if row.is_on_offer {
            counts += uncredited(connection, row.slot.0)?;
        }
        steps.entry(ExecutionId(row.execution)).or_default().push(StepExecution {
            id: StepExecutionId(row.id),
            slot: Slot { visit: VisitId(row.slot.0), partition: row.slot.1 as u32 },
            name: unescape(row.name),
            kind: from_word(row.kind)?,
            status,
            exit,
            error,
            counts,
            started_at: row.started_at.and_utc(),
            ended_at: row.ended_at.map(|at| at.and_utc()),
        });
    }
    Ok(steps)
}
