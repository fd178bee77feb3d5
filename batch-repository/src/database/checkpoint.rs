//! Checkpointing SQLite's write-ahead log on a background thread, instead of in the writer's
//! commits.

use std::{
    path::Path,
    thread::{self, JoinHandle},
    time::Duration,
};

use diesel::{RunQueryDsl, dsl::sql, sql_types::BigInt};

use super::{Mode, sqlite};

/// When the log has this many pages, the writer checkpoints too. Only that lets the log start over,
/// because no transaction can begin during the writer's own checkpoint.
pub(super) const LONGEST_LOG: i64 = 4096;
/// A commit of fewer pages is not worth a thread, a connection and a sync.
pub(super) const WORTHWHILE_PAGES: i32 = 32;

/// Before 3.51.3, a checkpoint beside a writer that starts the log over could corrupt the database.
const SAFE_VERSION: i32 = 3_051_003;

/// The thread of the latest checkpoint. It returns whether the log has grown too long.
#[derive(Default)]
pub(super) struct Checkpoint(Option<JoinHandle<bool>>);

impl Checkpoint {
    /// Starts a checkpoint, unless the last is still running or the writer's own is due.
    pub(super) fn start(&mut self, database: &Path) {
        if version() < SAFE_VERSION
            || self.0.as_ref().is_some_and(|last| !last.is_finished())
            || self.wait()
        {
            return;
        }
        let database = database.to_owned();
        // If it fails, the writer's own checkpoint does the work, and reports what is wrong.
        self.0 = thread::Builder::new()
            .spawn(move || run(&database).is_none_or(|pages| pages >= LONGEST_LOG))
            .ok();
    }

    fn wait(&mut self) -> bool {
        self.0.take().is_some_and(|last| last.join().unwrap_or(true))
    }
}

/// The last connection to close removes the log, so this one must not outlive the program's own.
impl Drop for Checkpoint {
    fn drop(&mut self) {
        self.wait();
    }
}

#[allow(unsafe_code)]
fn version() -> i32 {
    // SAFETY: it only returns a constant.
    unsafe { libsqlite3_sys::sqlite3_libversion_number() }
}

fn run(database: &Path) -> Option<i64> {
    let mut connection = sqlite::connect(database, Mode::Read, Duration::ZERO).ok()?;
    let checkpoint = sql::<(BigInt, BigInt, BigInt)>("PRAGMA wal_checkpoint(PASSIVE)");
    let (_, log_pages, _): (i64, i64, i64) = checkpoint.get_result(&mut connection).ok()?;
    Some(log_pages)
}
