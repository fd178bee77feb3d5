//! Leases: the clock that they go by, their renewal, and whether their holder is alive.

use batch_core::{BatchStatus, ExecutionId};
use chrono::NaiveDateTime;
use diesel::{dsl::sql, expression::SqlLiteral, prelude::*, sql_types::Timestamp};

use crate::{
    Backend, Connection, Database, columns::from_word, error::DbResult, lock_file::LockFile,
    schema::batch_execution,
};

/// The database's time in UTC, which all hosts agree on.
pub(crate) fn clock(backend: Backend) -> SqlLiteral<Timestamp> {
    sql(clock_sql(backend))
}

pub(crate) fn clock_sql(backend: Backend) -> &'static str {
    match backend {
        Backend::Sqlite => "strftime('%Y-%m-%d %H:%M:%f', 'now')",
        Backend::Postgres => "(clock_timestamp() AT TIME ZONE 'UTC')",
    }
}

/// The statement that renews an execution's lease, unless it has been closed.
pub(crate) fn renewal(backend: Backend, execution: ExecutionId) -> String {
    let now = clock_sql(backend);
    format!(
        "UPDATE batch_execution SET heartbeat_at = {now} WHERE id = {execution} AND ended_at IS NULL"
    )
}

/// Whether an execution has been asked to stop, or `None` if it has been closed.
pub(crate) fn stop_if_open(
    connection: &mut Connection,
    execution: ExecutionId,
) -> DbResult<Option<bool>> {
    let open = batch_execution::table.find(execution.0).filter(batch_execution::ended_at.is_null());
    Ok(open.select(batch_execution::stop_requested).get_result(connection).optional()?)
}

/// What an execution's row and its lock file say of its owner, at one moment.
pub(crate) struct LeaseState {
    pub(crate) stored: BatchStatus,
    /// The last renewals, in the row and in the file.
    pub(crate) beats: (NaiveDateTime, Option<NaiveDateTime>),
    pub(crate) expired: bool,
    stop: bool,
    /// The records that the owner has written and not yet committed.
    pub(crate) pending: u64,
    /// Whether the owner holds its lock, if that can be seen from here.
    pub(crate) holds_lock: Option<bool>,
    pub(crate) lock_file: Option<LockFile>,
}

impl LeaseState {
    pub(crate) fn read(
        connection: &mut Connection,
        database: &Database,
        execution: ExecutionId,
    ) -> DbResult<Self> {
        use batch_execution::{
            heartbeat_at, lease_ms, lock_file, pending_count, status, stop_requested,
        };
        let now = clock(connection.backend());
        let (stored, beat, now, lease, stop, file, pending) = batch_execution::table
            .find(execution.0)
            .select((status, heartbeat_at, now, lease_ms, stop_requested, lock_file, pending_count))
            .get_result::<(_, NaiveDateTime, NaiveDateTime, i64, bool, Option<String>, i64)>(
                connection,
            )?;
        let file = LockFile::find(database, file.as_deref());
        let lock = file.as_ref().and_then(LockFile::probe);
        let file_beat = lock.and_then(|lock| lock.beat);
        let last = file_beat.map_or(beat, |file_beat| file_beat.max(beat));
        Ok(Self {
            stored: from_word(stored)?,
            beats: (beat, file_beat),
            expired: (now - last).num_milliseconds() > lease,
            stop: stop || lock.is_some_and(|lock| lock.stop),
            pending: lock.map_or(0, |lock| lock.pending).max(pending as u64),
            holds_lock: lock.map(|lock| lock.held),
            lock_file: file,
        })
    }

    /// The execution's status as readers see it.
    pub(crate) fn status(&self) -> BatchStatus {
        if !self.stored.is_open() {
            self.stored
        } else if self.expired || self.holds_lock == Some(false) {
            BatchStatus::Unknown
        } else if self.stop {
            BatchStatus::Stopping
        } else {
            self.stored
        }
    }
}
