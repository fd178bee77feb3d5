//! Renewing a lease, watching whether another process renews its own, and asking that one to stop.

use std::{
    thread,
    time::{Duration, Instant},
};

use batch_core::{
    Error, ExecutionId, HelperId, JobExecution, Result,
    store::{Claimed, Heartbeat, HeartbeatReply, Lease, Liveness},
};
use diesel::prelude::*;

use crate::{
    Backend, Connection, Repository,
    commit::guard::fenced_unless_found,
    error::DbResult,
    lease::{LeaseState, clock, stop_if_open},
    lock_file::HeldLock,
    schema::{batch_execution, batch_helper},
};

const POLL: Duration = Duration::from_millis(40);

/// How long an expired lease is still watched: two heartbeats. After a jump of the clock, a
/// suspended machine or a restarted server, every lease looks expired.
const GRACE: Duration = Duration::from_secs(2);

/// The heartbeat of an execution's owner, or of one of its helpers.
struct LeaseHeartbeat {
    lease: Lease,
    /// A handle with its own connections.
    repository: Repository,
    lock: Option<HeldLock>,
    pending: u64,
}

impl Heartbeat for LeaseHeartbeat {
    fn beat(&mut self) -> Result<HeartbeatReply> {
        let (repository, Lease { execution, helper, .. }) = (&self.repository, self.lease);
        let backend = repository.database.backend();
        let stop = match (&self.lock, helper, backend) {
            (Some(lock), None, Backend::Sqlite) => {
                let asked = lock.beat(self.pending).map_err(|error| {
                    Error::transient(format!("cannot write the heartbeat: {error}"))
                })?;
                let stored = repository.read(|connection| stop_if_open(connection, execution))?;
                stored.map(|stored| stored || asked)
            }
            _ => repository.write(Some(&self.lease), |connection| {
                if let Some(helper) = helper {
                    renew_helper(connection, helper)?;
                } else {
                    use batch_execution::{ended_at, heartbeat_at, pending_count, table};
                    let beat =
                        (heartbeat_at.eq(clock(backend)), pending_count.eq(self.pending as i64));
                    diesel::update(table.find(execution.0).filter(ended_at.is_null()))
                        .set(beat)
                        .execute(connection)?;
                }
                stop_if_open(connection, execution)
            })?,
        };
        Ok(if stop.ok_or(Error::Fenced)? { HeartbeatReply::Stop } else { HeartbeatReply::Continue })
    }

    fn set_pending(&mut self, records: u64) {
        self.pending = records;
    }
}

/// Renews a helper's lease. Fails with [`Error::Fenced`] if the helper has been removed.
pub(super) fn renew_helper(connection: &mut Connection, helper: HelperId) -> DbResult<()> {
    let open = batch_helper::table.find(helper.0).filter(batch_helper::ended_at.is_null());
    let now = batch_helper::heartbeat_at.eq(clock(connection.backend()));
    fenced_unless_found(diesel::update(open).set(now).execute(connection)?)
}

impl Repository {
    /// Pairs a new lease with the heartbeat that keeps it.
    pub(super) fn claimed(&self, lease: Lease, lock: Option<HeldLock>) -> Claimed {
        let repository = self.with_database(self.database.with_own_connections());
        Claimed {
            lease,
            heartbeat: Box::new(LeaseHeartbeat { lease, repository, lock, pending: 0 }),
        }
    }

    pub(super) fn lease_state(&self, execution: ExecutionId) -> Result<LeaseState> {
        self.read(|connection| LeaseState::read(connection, self.database(), execution))
    }

    pub(super) fn watch_lease(&self, execution: &JobExecution) -> Result<Liveness> {
        let started = Instant::now();
        let mut first = None;
        loop {
            let state = self.lease_state(execution.id)?;
            // The time watched also ends the wait, in case the clock has been set back.
            let longest_wait =
                if state.expired { execution.lease.min(GRACE) } else { execution.lease };
            if !state.stored.is_open() {
                return Ok(Liveness::Ended);
            } else if state.holds_lock == Some(false) {
                break;
            } else if *first.get_or_insert(state.beats) != state.beats {
                return Ok(Liveness::Alive);
            } else if started.elapsed() > longest_wait {
                break;
            }
            thread::sleep(POLL);
        }
        // The owner may have ended properly, and let go of its lock, just after its row was read.
        let is_open = self.lease_state(execution.id)?.stored.is_open();
        Ok(if is_open { Liveness::Lost } else { Liveness::Ended })
    }

    pub(super) fn ask_to_stop(&self, execution: ExecutionId) -> Result<()> {
        let file = self.lease_state(execution)?.lock_file;
        let through_file = file.filter(|_| self.database().backend() == Backend::Sqlite);
        if through_file.is_some_and(|file| file.request_stop().is_ok()) {
            return Ok(());
        }
        let open =
            batch_execution::table.find(execution.0).filter(batch_execution::ended_at.is_null());
        let ask = diesel::update(open).set(batch_execution::stop_requested.eq(true));
        self.write(None, |connection| Ok(ask.execute(connection)?)).map(drop)
    }
}
