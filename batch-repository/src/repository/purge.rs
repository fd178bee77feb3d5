//! Dropping the ledger of old instances, a little at a time, while jobs run.

use std::{thread, time::Duration};

use batch_core::{BatchStatus, Purge, Result};
use chrono::NaiveDateTime;
use diesel::prelude::*;

use crate::{
    Backend, Connection, Repository,
    columns::{escape, now},
    fault::Queried,
    schema::batch_instance::{self, ended_at, has_detail, id, job, link_to, purged_at, status},
    schema::{batch_manifest, batch_visit},
    settings::{follow_indexes, use_indexes},
};

const INSTANCES_AT_ONCE: i64 = 500;

/// A gap between transactions, in which others can get SQLite's write lock.
const BREATH: Duration = Duration::from_millis(3);

const FINISHED: [BatchStatus; 2] = [BatchStatus::Completed, BatchStatus::Abandoned];

/// A table of the ledger.
struct Detail {
    table: &'static str,
    /// Its first column refers to `owners`.
    key: &'static str,
    owners: Owners,
    rows_at_once: usize,
}

#[derive(Clone, Copy)]
enum Owners {
    Visits,
    Manifests,
}

impl Owners {
    /// The ids of those that these instances have, as a list in SQL.
    fn of(self, connection: &mut Connection, instances: &[i64]) -> Queried<String> {
        let ids: Vec<i64> = match self {
            Self::Visits => batch_visit::table
                .filter(batch_visit::instance_id.eq_any(instances))
                .select(batch_visit::id)
                .load(connection)?,
            Self::Manifests => batch_manifest::table
                .filter(batch_manifest::instance_id.eq_any(instances))
                .select(batch_manifest::id)
                .load(connection)?,
        };
        Ok(ids.iter().map(i64::to_string).collect::<Vec<_>>().join(", "))
    }
}

const fn of_visits(table: &'static str, key: &'static str) -> Detail {
    Detail { table, key, owners: Owners::Visits, rows_at_once: 5000 }
}

const DETAIL: [Detail; 5] = [
    Detail {
        table: "batch_key_block",
        key: "manifest_id, first_ordinal",
        owners: Owners::Manifests,
        rows_at_once: 500,
    },
    of_visits("batch_chunk", "visit_id, partition_number, seq"),
    of_visits("batch_reject", "visit_id, file, line, id"),
    of_visits("batch_reject_group", "visit_id, number"),
    Detail {
        rows_at_once: 200,
        ..of_visits("batch_change_block", "visit_id, partition_number, seq, block")
    },
];

pub(super) fn purge(repository: &Repository, purge: &Purge) -> Result<u64> {
    let (mut purged, mut after) = (0, None);
    loop {
        let due = repository.read(|connection| due(connection, purge, after))?;
        let Some(&(_, last)) = due.last() else { return Ok(purged) };
        after = last;
        let due: Vec<_> = due.into_iter().map(|(instance, _)| instance).collect();
        let these = || batch_instance::table.filter(id.eq_any(&due));
        // The mark goes first, so that nobody takes half a ledger for the whole. `has_detail` goes
        // last, so that the next purge finishes one that was cut short.
        repository.write(None, |connection| {
            let unmarked = these().filter(purged_at.is_null());
            Ok(diesel::update(unmarked).set(purged_at.eq(now())).execute(connection)?)
        })?;
        // Not in a subquery, for which a planner may read all of the ledger's table.
        let (visits, manifests) = repository.read(|connection| {
            use_indexes(connection)?;
            Ok((Owners::Visits.of(connection, &due)?, Owners::Manifests.of(connection, &due)?))
        })?;
        for detail in &DETAIL {
            let owners = match detail.owners {
                Owners::Visits => &visits,
                Owners::Manifests => &manifests,
            };
            while !owners.is_empty()
                && repository.write(None, |c| detail.delete_some(c, owners))? == detail.rows_at_once
            {
                thread::sleep(BREATH);
            }
        }
        purged += repository.write(None, |connection| {
            let pinned = batch_manifest::table.filter(batch_manifest::instance_id.eq_any(&due));
            follow_indexes(connection)?;
            diesel::update(pinned)
                .set(batch_manifest::key_prefix.eq(None::<String>))
                .execute(connection)?;
            let emptied = these().filter(has_detail);
            Ok(diesel::update(emptied).set(has_detail.eq(false)).execute(connection)? as u64)
        })?;
    }
}

/// The next instances to purge, with when they ended. Those that are purged have left the index.
fn due(
    connection: &mut Connection,
    purge: &Purge,
    after: Option<NaiveDateTime>,
) -> Queried<Vec<(i64, Option<NaiveDateTime>)>> {
    let finished = FINISHED.map(BatchStatus::as_str);
    // An unfinished correction or replay still reads the ledger of the instance that it stems from.
    let heir = diesel::alias!(batch_instance as heir);
    let needed = heir
        .filter(heir.field(link_to).eq(id.nullable()))
        .filter(heir.field(status).ne_all(finished))
        .select(heir.field(id));
    // Adding nothing to a column keeps the planner from its index, which has all of the history.
    let mut query = batch_instance::table
        .filter(has_detail)
        .filter(status.concat("").eq_any(finished))
        .filter(ended_at.lt(purge.ended_before.naive_utc()))
        .filter(diesel::dsl::not(diesel::dsl::exists(needed)))
        .into_boxed();
    if let Some(name) = &purge.job {
        query = query.filter(job.concat("").eq(escape(name)));
    }
    if let Some(after) = after {
        query = query.filter(ended_at.ge(after));
    }
    follow_indexes(connection)?;
    Ok(query.select((id, ended_at)).order(ended_at).limit(INSTANCES_AT_ONCE).load(connection)?)
}

impl Detail {
    fn delete_some(&self, connection: &mut Connection, owners: &str) -> Queried<usize> {
        let Self { table, key, rows_at_once, .. } = self;
        let owner = key.split(',').next().unwrap_or(key);
        let some = format!("FROM {table} WHERE {owner} IN ({owners}) LIMIT {rows_at_once}");
        let delete = match connection.backend() {
            Backend::Sqlite => {
                format!("DELETE FROM {table} WHERE ({key}) IN (SELECT {key} {some})")
            }
            // A join on the key might read the whole table for each batch.
            Backend::Postgres => {
                format!("DELETE FROM {table} WHERE ctid = ANY(ARRAY(SELECT ctid {some}))")
            }
        };
        follow_indexes(connection)?;
        Ok(diesel::sql_query(delete).execute(connection)?)
    }
}
