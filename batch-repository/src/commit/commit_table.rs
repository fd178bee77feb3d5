//! The table `batch_commit`, which holds the guard and the last commit in a target's own database.
//!
//! An atomic step's earlier commits have a row each, until the history has them. Such a row has the
//! commit's number, negated, in the place of a partition.

use batch_core::{
    Context, Error, JobInstance, RepositoryId, Result,
    store::{Commit, Lease, Progress, Slot},
};
use diesel::{
    connection::SimpleConnection,
    dsl::sql,
    prelude::*,
    query_dsl::methods::FilterDsl,
    sql_types::{BigInt, Bool, Nullable, Text},
};

use crate::{
    Backend, Connection, Database,
    columns::{from_json, to_json},
    database::on_backend,
    database_error,
    error::DbResult,
    migration::{CREATE_COMMIT_TABLE, has_table},
    schema::batch_commit::{
        last_commit, launched_at, partition_number, repository_id, seq, table, tenure, term,
        visit_id,
    },
};

/// Identifies one instance's rows in `batch_commit`.
pub(super) struct CommitRows {
    repository: String,
    /// Part of the key, since a copied or restored repository gives out the same ids again.
    launched_at: String,
}

impl CommitRows {
    pub(super) fn of(cx: &Context, lease: &Lease) -> Result<Self> {
        let instance = cx.history.instance(lease.instance)?.ok_or(Error::Fenced)?;
        Ok(Self::new(lease.repository, &instance))
    }

    pub(super) fn new(repository: RepositoryId, instance: &JobInstance) -> Self {
        let launched = instance.created_at.format("%F %T%.6f").to_string();
        Self { repository: repository.to_string(), launched_at: launched }
    }

    /// The commits of a slot that come after those that `recorded` counts, in order.
    pub(super) fn commits_after(
        &self,
        connection: &mut Connection,
        recorded: &Progress,
    ) -> DbResult<Vec<Commit>> {
        if !has_table(connection, "batch_commit")? {
            return Ok(Vec::new());
        }
        let (repository, launched, visit, partition) = self.key(recorded.slot);
        let of_visit =
            repository_id.eq(repository).and(launched_at.eq(launched)).and(visit_id.eq(visit));
        let of_slot = partition_number.eq(partition).or(partition_number.lt(0));
        let ahead =
            FilterDsl::filter(table, of_visit.and(of_slot).and(seq.gt(recorded.seq as i64)));
        let commits: Vec<Option<String>> = ahead.order(seq).select(last_commit).load(connection)?;
        Ok(commits.iter().flatten().map(|commit| from_json(commit)).collect::<Result<_>>()?)
    }

    /// Stores a commit that waits in an atomic step's transaction.
    pub(super) fn keep_pending(
        &self,
        connection: &mut Connection,
        commit: &Commit,
    ) -> DbResult<()> {
        let (repository, launched, visit, number) =
            self.pending_key(commit.progress.slot, commit.progress.seq);
        let key = (repository_id.eq(repository), launched_at.eq(launched), visit_id.eq(visit));
        let rank = (term.eq(commit.lease.term.0), tenure.eq(commit.lease.partition_term.0));
        let stored = (seq.eq(commit.progress.seq as i64), last_commit.eq(to_json(commit)?));
        let insert =
            diesel::insert_into(table).values((key, partition_number.eq(number), rank, stored));
        with_secure_delete(connection, |connection| insert.execute(connection))?;
        Ok(())
    }

    fn pending_key(&self, slot: Slot, number: u64) -> (&str, &str, i64, i32) {
        (&self.repository, &self.launched_at, slot.visit.0, -(number as i32))
    }

    /// Deletes the row of an atomic step's commit that the history has just recorded, if there is one.
    fn drop_pending(&self, connection: &mut Connection, slot: Slot, number: u64) -> DbResult<()> {
        let row = table.find(self.pending_key(slot, number));
        // Looking first avoids the privilege that only atomic steps need.
        if number > 0 && row.count().get_result::<i64>(connection)? > 0 {
            with_secure_delete(connection, |connection| diesel::delete(row).execute(connection))?;
        }
        Ok(())
    }

    pub(super) fn key(&self, slot: Slot) -> (&str, &str, i64, i32) {
        (&self.repository, &self.launched_at, slot.visit.0, slot.partition as i32)
    }

    /// Whether the slot has a row in a PostgreSQL database. Fails if it has one that is ahead of the
    /// `recorded` commits in a schema that the search path does not lead to.
    pub(super) fn find(&self, database: &Database, slot: Slot, recorded: u64) -> Result<bool> {
        let (repository, launched, visit, partition) = self.key(slot);
        let find = |connection: &mut Connection| -> DbResult<bool> {
            let tables = "format('%I.batch_commit', nspname), pg_table_is_visible(c.oid) \
                FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
                WHERE relname = 'batch_commit' AND relkind = 'r' \
                AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')";
            let tables: Vec<(String, bool)> =
                diesel::select(sql::<(Text, Bool)>(tables)).load(connection)?;
            let mut is_found = false;
            for (name, is_visible) in tables {
                let landed = sql::<Nullable<BigInt>>(&format!(
                    "(SELECT seq FROM {name} WHERE repository_id = "
                ))
                .bind::<Text, _>(repository)
                .sql(" AND launched_at = ")
                .bind::<Text, _>(launched)
                .sql(&format!(" AND visit_id = {visit} AND partition_number = {partition})"));
                let landed: Option<i64> = diesel::select(landed).get_result(connection)?;
                if !is_visible && landed.is_some_and(|landed| landed as u64 > recorded) {
                    let message = format!(
                        "an earlier attempt has recorded a commit in {name}, which is not on the search path"
                    );
                    let hint = "launch again with the search path that the earlier attempt had";
                    return Err(Error::failed(message).with_hint(hint).into());
                }
                is_found |= is_visible && landed.is_some();
            }
            Ok(is_found)
        };
        database.read(|connection| Ok(find(connection)?))
    }

    /// Brings the slot's count of commits up to `recorded`, unless another holder has taken the slot.
    pub(super) fn advance(
        &self,
        database: &Database,
        lease: &Lease,
        slot: Slot,
        recorded: u64,
    ) -> Result<()> {
        let is_behind = (term.eq(lease.term.0).and(tenure.eq(lease.partition_term.0)))
            .and(seq.lt(recorded as i64));
        let row = FilterDsl::filter(table.find(self.key(slot)), is_behind);
        let update = diesel::update(row).set(seq.eq(recorded as i64));
        database.write(Some(lease), |connection| {
            with_secure_delete(connection, |connection| update.execute(connection))
                .map(drop)
                .map_err(database_error)
        })
    }

    /// Raises the slot's term and partition term to `lease`'s. Returns the number of the slot's
    /// commits, and the first that is not among the `recorded` ones. A recorded commit is
    /// erased, since it may hold rejects and changed values.
    pub(super) fn raise(
        &self,
        database: &Database,
        lease: &Lease,
        slot: Slot,
        recorded: u64,
    ) -> Result<(u64, Option<Commit>)> {
        // Checking first avoids the lock and the privilege that CREATE TABLE needs.
        if !(database.exists() && database.read(|c| Ok(has_table(c, "batch_commit")?))?) {
            database.alter(Some(lease), |c| {
                c.batch_execute(CREATE_COMMIT_TABLE).map_err(database_error)
            })?;
        }
        database.write(Some(lease), |connection| match self.upsert(connection, lease, slot)? {
            (landed, Some(last)) if landed <= recorded => {
                self.erase(connection, &last)?;
                Ok((landed, None))
            }
            (landed, Some(last)) => {
                self.drop_pending(connection, slot, recorded)?;
                if landed == recorded + 1 {
                    return Ok((landed, Some(last)));
                }
                let next = table.find(self.pending_key(slot, recorded + 1)).select(last_commit);
                let next = next.get_result::<Option<String>>(connection).optional();
                let next = next.map_err(database_error)?.flatten();
                Ok((landed, Some(next.as_deref().map_or(Ok(last), from_json)?)))
            }
            found => Ok(found),
        })
    }

    /// Erases a recorded commit. A visit's completion follows the commits of all its partitions, so
    /// those are erased with it.
    fn erase(&self, connection: &mut Connection, commit: &Commit) -> DbResult<()> {
        let (repository, launched, visit, partition) = self.key(commit.progress.slot);
        let first = if commit.progress.completion.is_some() { 0 } else { partition };
        let of_instance = repository_id.eq(repository).and(launched_at.eq(launched));
        let slots = visit_id.eq(visit).and(partition_number.between(first, partition));
        let rows = FilterDsl::filter(table, of_instance.and(slots));
        let erase = diesel::update(rows).set(last_commit.eq(None::<String>));
        with_secure_delete(connection, |connection| erase.execute(connection))?;
        Ok(())
    }

    fn upsert(
        &self,
        connection: &mut Connection,
        lease: &Lease,
        slot: Slot,
    ) -> DbResult<(u64, Option<Commit>)> {
        let key = self.key(slot);
        let (our_term, our_tenure) = (lease.term.0, lease.partition_term.0);
        let instance = (repository_id.eq(key.0), launched_at.eq(key.1));
        let rank = (term.eq(our_term), tenure.eq(our_tenure));
        let row = (instance, visit_id.eq(key.2), partition_number.eq(key.3), rank, seq.eq(0));
        let insert = diesel::insert_into(table).values(row);
        let upsert = insert.on_conflict(table.primary_key()).do_update().set(rank);
        let is_not_later = term.lt(our_term).or(term.eq(our_term).and(tenure.le(our_tenure)));
        let never_lower = FilterDsl::filter(upsert, is_not_later);
        let raise = |connection: &mut Connection| {
            on_backend!(connection, |connection| never_lower.execute(connection))
        };
        if with_secure_delete(connection, raise)? == 0 {
            return Err(Error::Fenced.into());
        }
        let (landed, last): (i64, Option<String>) =
            table.find(key).select((seq, last_commit)).get_result(connection)?;
        Ok((landed as u64, last.as_deref().map(from_json).transpose()?))
    }
}

/// Runs a write to `batch_commit` so that SQLite zeroes the space that it frees. Any write may move
/// a row, and would otherwise leave a copy of its `last_commit` behind.
pub(super) fn with_secure_delete<T>(
    connection: &mut Connection,
    update: impl FnOnce(&mut Connection) -> QueryResult<T>,
) -> QueryResult<T> {
    if connection.backend() != Backend::Sqlite {
        return update(connection);
    }
    connection.batch_execute("PRAGMA secure_delete = ON")?;
    let updated = update(connection)?;
    connection.batch_execute("PRAGMA secure_delete = OFF").map(|()| updated)
}
