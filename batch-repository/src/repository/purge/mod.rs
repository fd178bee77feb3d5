//! Erasing the records of old instances from the history, a little at a time, while jobs run.

mod quotes;
#[cfg(feature = "sqlite")]
mod vacuum;

use std::{collections::HashSet, thread, time::Duration};

use batch_core::{BatchStatus, LinkKind, Result, store::Purge};
use diesel::prelude::*;

use crate::{
    Backend, Connection, Repository,
    columns::{escape, now, to_word},
    commit::shared_keys,
    error::DbResult,
    schema::batch_instance::{
        self, ended_at, has_detail, id, is_latest, job, link_kind, link_to, purged_at, status,
    },
    schema::{batch_manifest, batch_visit},
    settings::{follow_indexes, use_indexes},
};

const INSTANCES_AT_ONCE: usize = 500;
const MANIFESTS_AT_ONCE: usize = 50;
const SHARED_KEYS_AT_ONCE: usize = 500;

/// A gap between transactions, in which others can get SQLite's write lock.
const WRITE_GAP: Duration = Duration::from_millis(3);

const FINISHED: [BatchStatus; 2] = [BatchStatus::Completed, BatchStatus::Abandoned];

/// A table of the ledger: its name, its key, and how many of its rows to delete at once. The key's
/// first column is the id of a manifest or of a visit.
type LedgerTable = (&'static str, &'static str, usize);

const MANIFEST_TABLE: LedgerTable = ("batch_key_block", "manifest_id, first_ordinal", 500);

const VISIT_TABLES: [LedgerTable; 5] = [
    ("batch_row_key_block", "visit_id, first_ordinal", 500),
    ("batch_chunk", "visit_id, partition_number, seq", 5000),
    ("batch_reject", "visit_id, file, line, id", 5000),
    ("batch_reject_group", "visit_id, number", 5000),
    ("batch_change_block", "visit_id, partition_number, seq, block", 200),
];

/// Ids as a list in SQL.
fn listed(ids: &[i64]) -> String {
    ids.iter().map(i64::to_string).collect::<Vec<_>>().join(", ")
}

/// `purged_at` is set first, so that nobody takes half a ledger for the whole. `has_detail` is cleared
/// last, so that the next purge finishes one that was cut short.
pub(super) fn purge(repository: &Repository, purge: &Purge) -> Result<u64> {
    let (mut seen, mut erased) = (HashSet::new(), Vec::new());
    // Purging a replaced, unfinished instance can make the instance that it links to due as well.
    loop {
        let mut found = repository.read(|connection| due(connection, purge, None))?;
        found.retain(|instance| seen.insert(*instance));
        if found.is_empty() {
            break;
        }
        for candidates in found.chunks(INSTANCES_AT_ONCE) {
            let instances = repository.write(None, |connection| {
                // A correction may have begun since they were found.
                let instances = due(connection, purge, Some(candidates))?;
                let unmarked =
                    batch_instance::table.filter(id.eq_any(&instances)).filter(purged_at.is_null());
                diesel::update(unmarked).set(purged_at.eq(now())).execute(connection)?;
                Ok(instances)
            })?;
            if !instances.is_empty() {
                erase(repository, &instances)?;
                erased.extend(instances);
            }
        }
    }
    let delete_unused =
        |connection: &mut _| shared_keys::delete_unused(connection, SHARED_KEYS_AT_ONCE);
    while !erased.is_empty() && repository.write(None, delete_unused)? == SHARED_KEYS_AT_ONCE {
        thread::sleep(WRITE_GAP);
    }
    #[cfg(feature = "sqlite")]
    if let Some(file) = repository.database().file().filter(|_| !erased.is_empty()) {
        vacuum::vacuum(file)?;
    }
    let mut purged = 0;
    for instances in erased.chunks(INSTANCES_AT_ONCE) {
        purged += repository.write(None, |connection| {
            follow_indexes(connection)?;
            let emptied = batch_instance::table.filter(id.eq_any(instances)).filter(has_detail);
            Ok(diesel::update(emptied).set(has_detail.eq(false)).execute(connection)? as u64)
        })?;
    }
    Ok(purged)
}

fn erase(repository: &Repository, instances: &[i64]) -> Result<()> {
    // Not in a subquery, for which a planner may read all of the ledger's table.
    let (visits, manifests): (Vec<i64>, Vec<i64>) = repository.read(|connection| {
        use_indexes(connection)?;
        let visits = batch_visit::table.filter(batch_visit::instance_id.eq_any(instances));
        let manifests = batch_manifest::table.filter(batch_manifest::instance_id.eq_any(instances));
        let visits = visits.select(batch_visit::id).load(connection)?;
        Ok((visits, manifests.select(batch_manifest::id).load(connection)?))
    })?;
    delete_rows(repository, MANIFEST_TABLE, &manifests)?;
    for table in VISIT_TABLES {
        delete_rows(repository, table, &visits)?;
    }
    for some in manifests.chunks(MANIFESTS_AT_ONCE) {
        repository.write(None, |connection| quotes::erase_in_manifests(connection, some))?;
        thread::sleep(WRITE_GAP);
    }
    repository.write(None, |connection| {
        quotes::erase_messages(connection, instances, &visits)?;
        quotes::erase_published(connection, instances)
    })
}

/// The instances to purge, out of `candidates` if those are given.
fn due(
    connection: &mut Connection,
    purge: &Purge,
    candidates: Option<&[i64]>,
) -> DbResult<Vec<i64>> {
    let finished = FINISHED.map(BatchStatus::as_str);
    // An unfinished correction or replay still reads the ledger of the instance that it stems from.
    let dependent = diesel::alias!(batch_instance as dependent);
    let needed = dependent
        .filter(dependent.field(link_to).eq(id.nullable()))
        .filter(dependent.field(status).ne_all(finished))
        .filter(dependent.field(purged_at).is_null())
        .select(dependent.field(id));
    // Appending '' keeps the planner from using the column's index, which covers the whole history.
    let mut query = batch_instance::table
        .filter(has_detail)
        .filter(status.concat("").eq_any(finished).or(diesel::dsl::not(is_latest)))
        .filter(ended_at.lt(purge.ended_before.naive_utc()))
        .filter(diesel::dsl::not(diesel::dsl::exists(needed)))
        .into_boxed();
    if let Some(name) = &purge.job {
        query = query.filter(job.concat("").eq(escape(name)));
    }
    query = match candidates {
        Some(candidates) => query.filter(id.eq_any(candidates)),
        None => query.order(ended_at),
    };
    follow_indexes(connection)?;
    let mut due: Vec<i64> = query.select(id).load(connection)?;
    let amended = amended_by_unfinished(connection)?;
    due.retain(|instance| !amended.contains(instance));
    Ok(due)
}

/// The instances that corrections and replays connect to one that can still be restarted. A
/// correction reverses what its whole chain and their replays did, so it reads all their ledgers.
fn amended_by_unfinished(connection: &mut Connection) -> DbResult<HashSet<i64>> {
    let unfinished = BatchStatus::ALL.into_iter().filter(|state| !FINISHED.contains(state));
    let unfinished: Vec<_> = unfinished.map(BatchStatus::as_str).collect();
    let kinds = [to_word(&LinkKind::Corrects)?, to_word(&LinkKind::Replays)?];
    let amendments = || batch_instance::table.filter(link_kind.eq_any(&kinds));
    let restartable = amendments().filter(status.eq_any(unfinished)).filter(is_latest);
    let mut pending: Vec<i64> = restartable.select(id).load(connection)?;
    let mut found = HashSet::new();
    while let Some(next) = pending.pop() {
        if found.insert(next) {
            let amended = amendments().filter(id.eq(next)).select(link_to.assume_not_null());
            pending.extend(amended.load::<i64>(connection)?);
            let amending = amendments().filter(link_to.eq(next)).select(id);
            pending.extend(amending.load::<i64>(connection)?);
        }
    }
    Ok(found)
}

/// Deletes the rows of these manifests or visits from a table, in short transactions.
fn delete_rows(repository: &Repository, table: LedgerTable, owners: &[i64]) -> Result<()> {
    let (table, key, at_once) = table;
    let owner = key.split(',').next().unwrap_or(key);
    let some = format!("FROM {table} WHERE {owner} IN ({}) LIMIT {at_once}", listed(owners));
    let delete = match repository.database().backend() {
        Backend::Sqlite => format!("DELETE FROM {table} WHERE ({key}) IN (SELECT {key} {some})"),
        // A join on the key might read the whole table for each batch.
        Backend::Postgres => {
            format!("DELETE FROM {table} WHERE ctid = ANY(ARRAY(SELECT ctid {some}))")
        }
    };
    let delete_some = |connection: &mut Connection| {
        follow_indexes(connection)?;
        Ok(diesel::sql_query(&delete).execute(connection)?)
    };
    while !owners.is_empty() && repository.write(None, delete_some)? == at_once {
        thread::sleep(WRITE_GAP);
    }
    Ok(())
}
