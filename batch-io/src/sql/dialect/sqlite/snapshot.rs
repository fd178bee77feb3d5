//! One state of the file for several transactions. They have it if nobody commits while they begin.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use batch_core::Result;
use batch_repository::{Connection, Database};

use crate::sql::{
    catalog::Table,
    dialect::{SharedSnapshot, integer, select},
};

/// Without a write-ahead log, a writer that waits for our readers keeps out new ones.
const PATIENCE: Duration = Duration::from_millis(100);

/// One connection that watches for commits, and the version that it saw before any reader began.
/// Versions can be compared only within a connection, so the watch ends with its first error.
pub(super) struct CommitWatch(Mutex<Option<(Database, i64)>>);

impl CommitWatch {
    pub(super) fn start(database: &Database) -> Self {
        let watcher = database.with_own_connections().with_lock_timeout(PATIENCE);
        Self(Mutex::new(watcher.read(data_version).ok().map(|version| (watcher, version))))
    }
}

impl SharedSnapshot for CommitWatch {
    fn join(&self, connection: &mut Connection, _table: &Table) -> Result<bool> {
        // A transaction's first read decides what it sees.
        data_version(connection)?;
        let mut watch = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        watch.take_if(|(watcher, version)| watcher.read(data_version).ok() != Some(*version));
        Ok(watch.is_some())
    }
}

fn data_version(connection: &mut Connection) -> Result<i64> {
    Ok(integer(&select(connection, "PRAGMA data_version", &[])?, 0, 0))
}
