//! The rows of `batch_commit`, by which a database other than the repository's guards its own data.

use batch_core::{Commit, Context, Error, Lease, Result, Slot};
use diesel::{connection::SimpleConnection, prelude::*, query_dsl::methods::FilterDsl};

use crate::{
    Connection, Database,
    columns::from_json,
    database::on_backend,
    database_error,
    fault::Queried,
    migration::has_table,
    schema::batch_commit::{self, last_commit, seq, tenure, term},
};

pub(crate) const CREATE_MARKS: &str = "CREATE TABLE IF NOT EXISTS batch_commit (
    repository_id TEXT NOT NULL,
    launched_at TEXT NOT NULL,
    visit_id BIGINT NOT NULL,
    partition_number INTEGER NOT NULL,
    term BIGINT NOT NULL,
    tenure INTEGER NOT NULL,
    seq BIGINT NOT NULL,
    last_commit TEXT,
    visit_rejects BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (repository_id, launched_at, visit_id, partition_number)
)";

/// What tells one instance's rows from all others.
pub(super) struct Mark {
    repository: String,
    /// A repository that was copied, or restored from a backup, gives out the same numbers again.
    launched_at: String,
}

impl Mark {
    pub(super) fn of(cx: &Context, lease: &Lease) -> Result<Self> {
        let instance = cx.history.instance(lease.instance)?.ok_or(Error::Fenced)?;
        let launched_at = instance.created_at.format("%F %T%.6f").to_string();
        Ok(Self { repository: lease.repository.to_string(), launched_at })
    }

    pub(super) fn key(&self, slot: Slot) -> (&str, &str, i64, i32) {
        (&self.repository, &self.launched_at, slot.visit.0, slot.partition as i32)
    }

    /// Raises the slot's term and tenure to `lease`'s, and gives the number of its commits and the last of them.
    pub(super) fn raise(
        &self,
        database: &Database,
        lease: &Lease,
        slot: Slot,
    ) -> Result<(u64, Option<Commit>)> {
        // Looking first spares the lock, and the privilege, that creating takes.
        if !(database.exists() && database.read(|c| Ok(has_table(c, "batch_commit")?))?) {
            database
                .alter(Some(lease), |c| c.batch_execute(CREATE_MARKS).map_err(database_error))?;
        }
        database.write(Some(lease), |connection| Ok(self.upsert(connection, lease, slot)?))
    }

    fn upsert(
        &self,
        connection: &mut Connection,
        lease: &Lease,
        slot: Slot,
    ) -> Queried<(u64, Option<Commit>)> {
        use batch_commit::{launched_at, partition_number, repository_id, table, visit_id};
        let (key, ours) = (self.key(slot), lease.term.0);
        let row = (
            repository_id.eq(key.0),
            launched_at.eq(key.1),
            visit_id.eq(key.2),
            partition_number.eq(key.3),
            term.eq(ours),
            tenure.eq(lease.tenure.0),
            seq.eq(0),
        );
        let upsert = diesel::insert_into(table)
            .values(row)
            .on_conflict(table.primary_key())
            .do_update()
            .set((term.eq(ours), tenure.eq(lease.tenure.0)));
        let never_lower = FilterDsl::filter(
            upsert,
            term.lt(ours).or(term.eq(ours).and(tenure.le(lease.tenure.0))),
        );
        if on_backend!(&mut *connection, |connection| never_lower.execute(connection))? == 0 {
            return Err(Error::Fenced.into());
        }
        let (landed, last): (i64, Option<String>) =
            table.find(key).select((seq, last_commit)).get_result(connection)?;
        Ok((landed as u64, last.as_deref().map(from_json).transpose()?))
    }
}
