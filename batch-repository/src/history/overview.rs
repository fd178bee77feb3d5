//! Summaries of many instances. No query here reads more of a long history than of a short one.

use std::{
    collections::{BTreeMap, HashMap},
    ops::RangeInclusive,
};

use batch_core::{
    BatchStatus, Counts, InstanceId, JobInstance,
    ledger::Destination,
    report::{Day, InstanceSummary, JobSummary},
    store::InstanceFilter,
};
use chrono::{NaiveDate, NaiveDateTime};
use diesel::{
    dsl::{count_star, max, sql},
    prelude::*,
    sql_types::{Bool, Date, Nullable, Text, Timestamp},
};

use super::instance::{self, JOBS, UNFINISHED};
use crate::{
    Connection, Database,
    columns::{
        CountColumns, Ending, counts, ending, escape, from_json, from_word, unescape, unreadable,
    },
    error::DbResult,
    schema::{batch_execution, batch_instance, batch_manifest, batch_progress, batch_visit},
};

/// Far below what either database takes in one statement.
const IDS_AT_ONCE: usize = 500;

const SUMMARIES: &str = "
    SELECT name,
        (SELECT max(ended_at) FROM batch_instance WHERE job = name AND status = 'COMPLETED') AS success,
        (SELECT min(business_date) FROM batch_instance WHERE job = name AND business_date IS NOT NULL) AS earliest,
        (SELECT max(business_date) FROM batch_instance WHERE job = name AND business_date IS NOT NULL) AS latest
    FROM jobs WHERE name IS NOT NULL";

pub(crate) fn job_names(connection: &mut Connection) -> DbResult<Vec<String>> {
    let query = sql::<Text>(&format!("{JOBS} SELECT name FROM jobs WHERE name IS NOT NULL"));
    let mut names = Vec::from_iter(query.load::<String>(connection)?.into_iter().map(unescape));
    names.sort();
    Ok(names)
}

pub(crate) fn jobs(connection: &mut Connection, database: &Database) -> DbResult<Vec<JobSummary>> {
    use batch_instance::{job, status, table};
    let mut jobs = BTreeMap::new();
    let query = [JOBS, SUMMARIES].concat();
    let query = sql::<(Text, Nullable<Timestamp>, Nullable<Date>, Nullable<Date>)>(&query);
    let rows = query.load::<(String, Option<NaiveDateTime>, Option<NaiveDate>, _)>(connection)?;
    for (name, success, earliest, latest) in rows {
        let (name, dates) = (unescape(name), earliest.zip(latest));
        let last_success = success.map(|at| at.and_utc());
        let summary = JobSummary { name, last_success, dates, ..JobSummary::default() };
        jobs.insert(summary.name.clone(), summary);
    }
    let mut count = |name: &str, reads_as, instances| {
        jobs.get_mut(name).into_iter().for_each(|summary| summary.count(reads_as, instances));
    };
    for waiting in [BatchStatus::Failed, BatchStatus::Stopped] {
        let rows = table.filter(sql::<Bool>(UNFINISHED)).filter(status.eq(waiting.as_str()));
        let counts = rows.group_by(job).select((job, count_star()));
        for (name, instances) in counts.load::<(String, i64)>(connection)? {
            count(&unescape(name), waiting, instances as u64);
        }
    }
    for open in instance::open(connection, database, &InstanceFilter::default())? {
        count(&open.job, open.status, 1);
    }
    Ok(jobs.into_values().collect())
}

diesel::allow_columns_to_appear_in_same_group_by_clause!(
    batch_instance::business_date,
    batch_instance::status,
);

pub(crate) fn days(
    connection: &mut Connection,
    database: &Database,
    name: &str,
    dates: &RangeInclusive<NaiveDate>,
) -> DbResult<Vec<Day>> {
    use batch_instance::{business_date, id, is_latest, job, status, table};
    let rows: Vec<(Option<NaiveDate>, String, i64, Option<i64>)> = table
        .filter(job.eq(escape(name)).and(is_latest))
        .filter(business_date.between(dates.start(), dates.end()))
        .group_by((business_date, status))
        .select((business_date, status, count_star(), max(id)))
        .load(connection)?;
    let mut days = Vec::new();
    for (date, stored, instances, newest) in rows {
        let (stored, instances): (BatchStatus, _) = (from_word(stored)?, instances as u64);
        let closed = date.zip(newest.map(InstanceId)).filter(|_| !stored.is_open());
        days.extend(closed.map(|(date, newest)| Day { date, status: stored, instances, newest }));
    }
    let of_job = InstanceFilter { job: Some(name.into()), ..InstanceFilter::default() };
    for open in instance::open(connection, database, &of_job)? {
        let date = open.parameters.business_date().filter(|date| dates.contains(date));
        let Some(date) = date else { continue };
        match days.iter_mut().find(|day| (day.date, day.status) == (date, open.status)) {
            Some(day) => (day.instances, day.newest) = (day.instances + 1, day.newest.max(open.id)),
            None => days.push(Day { date, status: open.status, instances: 1, newest: open.id }),
        }
    }
    days.sort_by_key(|day| (day.date, day.newest));
    Ok(days)
}

pub(crate) fn summaries(
    connection: &mut Connection,
    instances: Vec<JobInstance>,
) -> DbResult<Vec<InstanceSummary>> {
    use batch_execution::{attempt, ended_at, instance_id, started_at};
    let (mut attempts, mut visits) = (HashMap::new(), HashMap::new());
    for batch in instances.chunks(IDS_AT_ONCE) {
        let ids = || batch.iter().map(|instance| instance.id.0);
        let last = batch_execution::table
            .inner_join(batch_instance::table)
            .filter(batch_instance::id.eq_any(ids()).and(attempt.eq(batch_instance::attempts)))
            .select((instance_id, (ending!(batch_execution), started_at, ended_at)));
        let last =
            last.load::<(i64, (Ending, NaiveDateTime, Option<NaiveDateTime>))>(connection)?;
        attempts.extend(last);
        // Not a join, for which a planner with stale statistics reads all of one table.
        let on_route = batch_visit::table
            .filter(batch_visit::instance_id.eq_any(ids()).and(batch_visit::on_route))
            .select((batch_visit::id, (batch_visit::instance_id, batch_visit::manifest_id)));
        visits.extend(on_route.load::<(i64, (i64, Option<i64>))>(connection)?);
    }
    let mut by_instance = HashMap::<i64, BTreeMap<i64, Counts>>::new();
    for batch in Vec::from_iter(visits.keys()).chunks(IDS_AT_ONCE) {
        let slots = batch_progress::table.filter(batch_progress::visit_id.eq_any(batch));
        let slots = slots.select((batch_progress::visit_id, counts!(batch_progress)));
        for (visit, counts) in slots.load::<(i64, CountColumns)>(connection)? {
            let (instance, _) = visits[&visit];
            *by_instance.entry(instance).or_default().entry(visit).or_default() += counts.into();
        }
    }
    // Only an instance with several steps can have a report step.
    let several = by_instance.values().filter(|steps| steps.len() > 1).flat_map(BTreeMap::keys);
    let manifests: Vec<_> = several.filter_map(|visit| visits[visit].1).collect();
    let ends = sources_and_destinations(connection, &manifests)?;
    let totals = |instance: InstanceId| {
        let steps = by_instance.get(&instance.0).into_iter().flatten();
        Counts::of_job(steps.map(|(visit, counts)| match ends.get(visit) {
            Some((source, destination)) => (*counts, source.as_str(), destination.as_ref()),
            None => (*counts, "", None),
        }))
    };
    let summarise = |instance: JobInstance| {
        let last = attempts.remove(&instance.id.0);
        let (ending, began, ended) =
            last.ok_or_else(|| unreadable("an instance has no attempt"))?;
        let (_, exit, error) = ending.read()?;
        Ok(InstanceSummary {
            totals: totals(instance.id),
            instance,
            exit_code: exit.code,
            error,
            started_at: began.and_utc(),
            ended_at: ended.map(|at| at.and_utc()),
        })
    };
    instances.into_iter().map(summarise).collect()
}

/// The source and the destination of each of these manifests, by its visit.
fn sources_and_destinations(
    connection: &mut Connection,
    manifests: &[i64],
) -> DbResult<HashMap<i64, (String, Option<Destination>)>> {
    use batch_manifest::{destination, id, source, table, visit_id};
    let mut found = HashMap::new();
    for batch in manifests.chunks(IDS_AT_ONCE) {
        let rows = table.filter(id.eq_any(batch)).select((visit_id, source, destination));
        for (visit, from, to) in rows.load::<(i64, String, Option<String>)>(connection)? {
            found.insert(visit, (unescape(from), to.as_deref().map(from_json).transpose()?));
        }
    }
    Ok(found)
}
