//! Instances, their executions and their refusals.

use std::time::Duration;

use batch_core::{
    Action, BatchStatus, ExecutionId, InstanceId, InstanceKey, JobExecution, JobInstance, Link,
    RecordedRefusal, Term, store::InstanceFilter,
};
use chrono::NaiveDateTime;
use diesel::{dsl::sql, prelude::*, sql_types::Bool};

use super::visit;
use crate::{
    Connection, Database,
    columns::{
        Ending, OwnerColumns, day, ending, escape, from_json, from_word, owner, read_error,
        unescape,
    },
    error::DbResult,
    lease::LeaseState,
    schema::{batch_action, batch_execution, batch_instance, batch_refusal},
};

/// The condition of a partial index. A query must repeat it exactly to use that index.
pub(crate) const UNFINISHED: &str = "is_latest AND status <> 'COMPLETED' AND status <> 'ABANDONED'";

/// Lists the jobs' names by stepping through the index, of which DISTINCT would read all.
pub(crate) const JOBS: &str = "WITH RECURSIVE jobs (name) AS (
    SELECT min(job) FROM batch_instance
    UNION ALL
    SELECT (SELECT min(job) FROM batch_instance WHERE job > name) FROM jobs WHERE name IS NOT NULL
)";

#[derive(Queryable, Selectable)]
#[diesel(table_name = batch_instance)]
struct InstanceRow {
    id: i64,
    job: String,
    instance_key: String,
    revision: i32,
    parameters: String,
    link_kind: Option<String>,
    link_to: Option<i64>,
    link_reason: Option<String>,
    status: String,
    attempts: i32,
    term: i64,
    created_at: NaiveDateTime,
    abandoned_because: Option<String>,
    purged_at: Option<NaiveDateTime>,
}

impl InstanceRow {
    fn read(self, connection: &mut Connection, database: &Database) -> DbResult<JobInstance> {
        let mut status: BatchStatus = from_word(self.status)?;
        if status.is_open() {
            let last = batch_execution::table
                .filter(batch_execution::instance_id.eq(self.id))
                .filter(batch_execution::attempt.eq(self.attempts))
                .select(batch_execution::id)
                .get_result(connection)?;
            status = LeaseState::read(connection, database, ExecutionId(last))?.status();
        }
        let link = match (self.link_kind, self.link_to, self.link_reason) {
            (Some(kind), Some(to), Some(reason)) => {
                Some(Link { kind: from_word(kind)?, to: InstanceId(to), reason: unescape(reason) })
            }
            _ => None,
        };
        Ok(JobInstance {
            id: InstanceId(self.id),
            job: unescape(self.job),
            key: InstanceKey(self.instance_key),
            revision: self.revision as u32,
            parameters: from_json(&self.parameters)?,
            link,
            status,
            attempts: self.attempts as u32,
            term: Term(self.term),
            created_at: self.created_at.and_utc(),
            abandoned_because: self.abandoned_because.map(unescape),
            purged_at: self.purged_at.map(|at| at.and_utc()),
        })
    }
}

pub(crate) fn by_id(
    connection: &mut Connection,
    database: &Database,
    id: InstanceId,
) -> DbResult<Option<JobInstance>> {
    let row = batch_instance::table.find(id.0).select(InstanceRow::as_select());
    row.get_result(connection).optional()?.map(|row| row.read(connection, database)).transpose()
}

pub(crate) fn latest(
    connection: &mut Connection,
    database: &Database,
    key: &InstanceKey,
) -> DbResult<Option<JobInstance>> {
    let revisions = batch_instance::table
        .filter(batch_instance::instance_key.eq(&key.0))
        .order(batch_instance::revision.desc())
        .select(InstanceRow::as_select());
    revisions.first(connection).optional()?.map(|row| row.read(connection, database)).transpose()
}

/// The latest revisions of those of these keys that have one.
pub(crate) fn latest_of_each(
    connection: &mut Connection,
    database: &Database,
    keys: &[InstanceKey],
) -> DbResult<Vec<JobInstance>> {
    use batch_instance::{instance_key, is_latest, table};
    let latest = table.filter(instance_key.eq_any(keys.iter().map(|key| &key.0))).filter(is_latest);
    load(connection, database, latest.into_boxed())
}

/// The instances that link to any of these, newest first.
pub(crate) fn linked_to_any(
    connection: &mut Connection,
    database: &Database,
    ids: &[i64],
) -> DbResult<Vec<JobInstance>> {
    use batch_instance::{id, link_to, table};
    load(connection, database, table.filter(link_to.eq_any(ids)).order(id.desc()).into_boxed())
}

type Selection<'a> = batch_instance::BoxedQuery<'a, crate::MultiBackend>;

/// The rows that pass a filter, ignoring its status and limit.
fn selected(filter: &InstanceFilter) -> Selection<'_> {
    use batch_instance::{id, job, link_to};
    let mut query = batch_instance::table.into_boxed();
    if let Some(name) = &filter.job {
        query = query.filter(job.eq(escape(name)));
    }
    if let Some(earlier) = filter.linked_to {
        query = query.filter(link_to.eq(earlier.0));
    }
    if let Some(date) = filter.date {
        query = query.filter(batch_instance::business_date.eq(day(date)));
        if filter.job.is_none() {
            // The index of dates goes by job.
            query = query.filter(sql::<Bool>(&format!("job IN ({JOBS} SELECT name FROM jobs)")));
        }
    }
    if filter.unfinished {
        query = query.filter(sql::<Bool>(UNFINISHED));
    }
    if let Some(before) = filter.before {
        query = query.filter(id.lt(before.0));
    }
    query
}

fn load(
    connection: &mut Connection,
    database: &Database,
    query: Selection<'_>,
) -> DbResult<Vec<JobInstance>> {
    let rows = query.select(InstanceRow::as_select()).load(connection)?;
    rows.into_iter().map(|row| row.read(connection, database)).collect()
}

/// The open instances, which are few. Their status depends on their owner's heartbeat.
pub(crate) fn open(
    connection: &mut Connection,
    database: &Database,
    filter: &InstanceFilter,
) -> DbResult<Vec<JobInstance>> {
    let stored = [BatchStatus::Starting, BatchStatus::Started].map(BatchStatus::as_str);
    load(connection, database, selected(filter).filter(batch_instance::status.eq_any(stored)))
}

pub(crate) fn matching(
    connection: &mut Connection,
    database: &Database,
    filter: &InstanceFilter,
) -> DbResult<Vec<JobInstance>> {
    use batch_instance::{id, status};
    let limit = filter.limit.unwrap_or(usize::MAX);
    let mut instances = if filter.status.is_some_and(BatchStatus::is_open) {
        open(connection, database, filter)?
    } else {
        let mut query = selected(filter);
        // A date or a link selects few rows. A status or an order would lead the planner to a worse
        // index.
        if filter.date.is_none() && filter.linked_to.is_none() {
            if let Some(wanted) = filter.status {
                query = query.filter(status.eq(wanted.as_str()));
            }
            query = query.order(id.desc()).limit(i64::try_from(limit).unwrap_or(i64::MAX));
        }
        load(connection, database, query)?
    };
    instances.retain(|instance| filter.status.is_none_or(|wanted| instance.status == wanted));
    instances.sort_by_key(|instance| std::cmp::Reverse(instance.id));
    instances.truncate(limit);
    Ok(instances)
}

#[derive(Queryable, Selectable)]
#[diesel(table_name = batch_execution)]
struct ExecutionRow {
    id: i64,
    instance_id: i64,
    attempt: i32,
    term: i64,
    parameters: String,
    definition: String,
    invocation: String,
    lease_ms: i64,
    started_at: NaiveDateTime,
    ended_at: Option<NaiveDateTime>,
}

pub(crate) fn executions(
    connection: &mut Connection,
    database: &Database,
    instances: &[i64],
) -> DbResult<Vec<JobExecution>> {
    let rows: Vec<(ExecutionRow, Ending, OwnerColumns)> = batch_execution::table
        .filter(batch_execution::instance_id.eq_any(instances))
        .order(batch_execution::attempt)
        .select((ExecutionRow::as_select(), ending!(batch_execution), owner!(batch_execution)))
        .load(connection)?;
    let mut steps = visit::steps(connection, instances)?;
    let read = |(row, ending, owner): (ExecutionRow, Ending, OwnerColumns)| {
        let id = ExecutionId(row.id);
        let (mut status, exit, error) = ending.read()?;
        let mut pending = 0;
        if status.is_open() {
            let lease = LeaseState::read(connection, database, id)?;
            status = lease.status();
            pending = if status == BatchStatus::Unknown { 0 } else { lease.pending };
        }
        Ok(JobExecution {
            pending,
            id,
            instance: InstanceId(row.instance_id),
            attempt: row.attempt as u32,
            term: Term(row.term),
            status,
            exit,
            error,
            parameters: from_json(&row.parameters)?,
            definition: unescape(row.definition),
            invocation: from_json(&row.invocation)?,
            owner: owner.into(),
            lease: Duration::from_millis(row.lease_ms as u64),
            started_at: row.started_at.and_utc(),
            ended_at: row.ended_at.map(|at| at.and_utc()),
            steps: steps.remove(&id).unwrap_or_default(),
        })
    };
    rows.into_iter().map(read).collect()
}

pub(crate) fn refusals(
    connection: &mut Connection,
    instance: InstanceId,
    most: usize,
) -> DbResult<Vec<RecordedRefusal>> {
    use batch_refusal::{error_hint, error_kind, error_message, refused_at};
    let rows: Vec<(NaiveDateTime, OwnerColumns, String, String, Option<String>)> =
        batch_refusal::table
            .filter(batch_refusal::instance_id.eq(instance.0))
            .order(batch_refusal::id.desc())
            .limit(i64::try_from(most).unwrap_or(i64::MAX))
            .select((refused_at, owner!(batch_refusal), error_kind, error_message, error_hint))
            .load(connection)?;
    let refusals = rows.into_iter().rev().map(|(at, owner, kind, message, hint)| {
        let error = read_error(kind, message, hint)?;
        Ok(RecordedRefusal { at: at.and_utc(), owner: owner.into(), error })
    });
    refusals.collect()
}

pub(crate) fn actions(connection: &mut Connection, instance: InstanceId) -> DbResult<Vec<Action>> {
    use batch_action::{acted_at, instance_id, kind, reason, table};
    let rows: Vec<(NaiveDateTime, String, String, OwnerColumns)> = table
        .filter(instance_id.eq(instance.0))
        .order(acted_at)
        .select((acted_at, kind, reason, owner!(batch_action)))
        .load(connection)?;
    let actions = rows.into_iter().map(|(at, word, words, by)| {
        let (at, owner) = (at.and_utc(), by.into());
        Ok(Action { kind: from_word(word)?, reason: unescape(words), at, owner })
    });
    actions.collect()
}
