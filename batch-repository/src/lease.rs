//! Signs of life: giving them, and judging them.

use std::{
    thread,
    time::{Duration, Instant},
};

use batch_core::{
    BatchStatus, Error, ExecutionId, JobExecution, Result,
    store::{Heartbeat, HeartbeatReply, Lease, Liveness},
};
use chrono::NaiveDateTime;
use diesel::{dsl::sql, expression::SqlLiteral, prelude::*, sql_types::Timestamp};

use crate::{
    Backend, Connection, Database, Repository,
    columns::from_word,
    fault::Queried,
    lock_file::{Held, LockFile},
    schema::batch_execution,
};

const POLL: Duration = Duration::from_millis(40);

/// How long a lease that has run out is still watched: two heartbeats. After a jump of the clock, a
/// suspended machine or a restarted server, every lease looks as if it had run out.
const GRACE: Duration = Duration::from_secs(2);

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

/// Renews an execution's lease. False if it has been closed.
fn renew(connection: &mut Connection, execution: ExecutionId) -> Queried<bool> {
    Ok(diesel::sql_query(renewal(connection.backend(), execution)).execute(connection)? == 1)
}

/// Whether an execution has been asked to stop; nothing if it has been closed.
pub(crate) fn stop_if_open(
    connection: &mut Connection,
    execution: ExecutionId,
) -> Queried<Option<bool>> {
    let open = batch_execution::table.find(execution.0).filter(batch_execution::ended_at.is_null());
    Ok(open.select(batch_execution::stop_requested).get_result(connection).optional()?)
}

/// An owner's heartbeat.
pub(crate) struct Beating {
    lease: Lease,
    /// With connections of its own.
    repository: Repository,
    lock: Option<Held>,
}

impl Beating {
    pub(crate) fn new(repository: &Repository, lease: Lease, lock: Option<Held>) -> Self {
        Self { lease, repository: repository.apart(), lock }
    }
}

impl Heartbeat for Beating {
    fn beat(&mut self) -> Result<HeartbeatReply> {
        let (repository, execution) = (&self.repository, self.lease.execution);
        let stop_if_open = |connection: &mut Connection| stop_if_open(connection, execution);
        let stop = match (&self.lock, repository.database().backend()) {
            (Some(lock), Backend::Sqlite) => {
                let asked = lock.beat().map_err(|error| {
                    Error::transient(format!("cannot write the heartbeat: {error}"))
                })?;
                repository.read(stop_if_open)?.map(|stored| stored || asked)
            }
            _ => repository.write(Some(&self.lease), |connection| {
                renew(connection, execution)?;
                stop_if_open(connection)
            })?,
        };
        Ok(if stop.ok_or(Error::Fenced)? { HeartbeatReply::Stop } else { HeartbeatReply::Continue })
    }
}

/// What an execution's row and its lock file say of its owner, at one moment.
pub(crate) struct Vitals {
    stored: BatchStatus,
    /// The last renewals, in the row and in the file.
    beats: (NaiveDateTime, Option<NaiveDateTime>),
    expired: bool,
    stop: bool,
    /// Whether the owner holds its lock, if that can be seen from here.
    pub(crate) holds_lock: Option<bool>,
    pub(crate) lock_file: Option<LockFile>,
}

impl Vitals {
    pub(crate) fn take(
        connection: &mut Connection,
        database: &Database,
        execution: ExecutionId,
    ) -> Queried<Self> {
        use batch_execution::{heartbeat_at, lease_ms, lock_file, status, stop_requested};
        let now = clock(connection.backend());
        let (stored, beat, now, lease, stop, file): (
            String,
            _,
            NaiveDateTime,
            i64,
            bool,
            Option<String>,
        ) = batch_execution::table
            .find(execution.0)
            .select((status, heartbeat_at, now, lease_ms, stop_requested, lock_file))
            .get_result(connection)?;
        let file = LockFile::find(database, file.as_deref());
        let signs = file.as_ref().and_then(LockFile::signs);
        let file_beat = signs.and_then(|signs| signs.beat);
        let last = file_beat.map_or(beat, |file_beat| file_beat.max(beat));
        Ok(Self {
            stored: from_word(stored)?,
            beats: (beat, file_beat),
            expired: (now - last).num_milliseconds() > lease,
            stop: stop || signs.is_some_and(|signs| signs.stop),
            holds_lock: signs.map(|signs| signs.held),
            lock_file: file,
        })
    }

    /// How the execution reads.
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

impl Repository {
    pub(crate) fn vitals(&self, execution: ExecutionId) -> Result<Vitals> {
        self.read(|connection| Vitals::take(connection, self.database(), execution))
    }

    pub(crate) fn watch_lease(&self, execution: &JobExecution) -> Result<Liveness> {
        let started = Instant::now();
        let mut first = None;
        loop {
            let vitals = self.vitals(execution.id)?;
            // The time watched also ends the wait, in case the clock has been set back.
            let patience =
                if vitals.expired { execution.lease.min(GRACE) } else { execution.lease };
            if !vitals.stored.is_open() {
                return Ok(Liveness::Ended);
            } else if vitals.holds_lock == Some(false) {
                break;
            } else if *first.get_or_insert(vitals.beats) != vitals.beats {
                return Ok(Liveness::Alive);
            } else if started.elapsed() > patience {
                break;
            }
            thread::sleep(POLL);
        }
        // The owner may have ended properly, and let go of its lock, just after its row was read.
        Ok(if self.vitals(execution.id)?.stored.is_open() {
            Liveness::Lost
        } else {
            Liveness::Ended
        })
    }

    pub(crate) fn ask_to_stop(&self, execution: ExecutionId) -> Result<()> {
        let file = self.vitals(execution)?.lock_file;
        let through_file = file.filter(|_| self.database().backend() == Backend::Sqlite);
        if through_file.is_some_and(|file| file.request_stop().is_ok()) {
            return Ok(());
        }
        self.write(None, |connection| {
            let row = batch_execution::table.find(execution.0);
            diesel::update(row.filter(batch_execution::ended_at.is_null()))
                .set(batch_execution::stop_requested.eq(true))
                .execute(connection)?;
            Ok(())
        })
    }
}
