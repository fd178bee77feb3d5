//! The file that an execution's owner holds locked for as long as it lives.
//!
//! Its name is random and is stored with the execution, so a free lock proves that this very owner is
//! dead, which a host name and a process id cannot. A file that is not there proves nothing.
//!
//! With SQLite, a long write would hold up the heartbeat and requests to stop. So there the file
//! also carries the heartbeat (eight bytes of microseconds, and eight for the pending records) and a
//! request to stop (one more byte).

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use chrono::{DateTime, NaiveDateTime, Utc};

use crate::{Database, database::random};

const PENDING_AT: usize = 8;
const STOP_AT: usize = 16;

/// The path of an owner's lock file.
pub(crate) struct LockFile(PathBuf);

/// The lock, held until this is dropped.
pub(crate) struct HeldLock(File);

/// What a lock file tells of its owner.
#[derive(Clone, Copy)]
pub(crate) struct LockState {
    pub(crate) held: bool,
    pub(crate) beat: Option<NaiveDateTime>,
    pub(crate) pending: u64,
    pub(crate) stop: bool,
}

impl LockFile {
    /// Creates and locks a lock file. Also returns the name to store, for [`Self::find`].
    pub(crate) fn create(database: &Database) -> io::Result<(String, HeldLock)> {
        let unique = format!("{:016x}", random());
        let (stored, path) = match database.file() {
            Some(file) => (unique.clone(), beside(file, &unique)),
            None => {
                let path = std::path::absolute(std::env::temp_dir())?.join(host_prefix() + &unique);
                (path.to_string_lossy().into_owned(), path)
            }
        };
        let file = File::options().read(true).write(true).create_new(true).open(path)?;
        if let Some(database) = database.file() {
            // Whoever may write to the database may ask for a stop. Not every file system has modes.
            let _ = file.set_permissions(fs::metadata(database)?.permissions());
        }
        Ok((stored, HeldLock::lock(file)?))
    }

    /// The lock file with this stored name, unless its lock cannot be seen from this host.
    pub(crate) fn find(database: &Database, stored: Option<&str>) -> Option<Self> {
        let stored = stored?;
        let is_unique = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
        match database.file() {
            Some(file) => is_unique(stored).then(|| beside(file, stored)),
            None => {
                let name = Path::new(stored).file_name()?.to_str()?;
                is_unique(name.strip_prefix(&host_prefix())?).then(|| stored.into())
            }
        }
        .map(Self)
    }

    /// Locks a stored lock file again, for a claim that is repeated.
    pub(crate) fn hold(database: &Database, stored: Option<&str>) -> Option<HeldLock> {
        let Self(path) = Self::find(database, stored)?;
        File::options().read(true).write(true).open(path).and_then(HeldLock::lock).ok()
    }

    pub(crate) fn probe(&self) -> Option<LockState> {
        let mut file = File::open(&self.0).ok()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let held = match file.try_lock() {
            Ok(()) => {
                drop(HeldLock(file));
                false
            }
            Err(TryLockError::WouldBlock) => true,
            Err(TryLockError::Error(_)) => return None,
        };
        let micros = bytes.first_chunk().map(|beat| i64::from_le_bytes(*beat));
        let beat = micros.and_then(DateTime::from_timestamp_micros).map(|at| at.naive_utc());
        let pending = bytes.get(PENDING_AT..).and_then(<[u8]>::first_chunk);
        let pending = pending.map_or(0, |pending| u64::from_le_bytes(*pending));
        Some(LockState { held, beat, pending, stop: bytes.len() > STOP_AT })
    }

    pub(crate) fn request_stop(&self) -> io::Result<()> {
        File::options().write(true).open(&self.0)?.write_all_at(b"S", STOP_AT as u64)
    }

    /// Removes the file once its execution is closed. A file that stays does no harm.
    pub(crate) fn remove(&self) {
        let _ = fs::remove_file(&self.0);
    }
}

impl HeldLock {
    /// Takes a shared lock, so that a repeated claim can hold it too. A probe asks for an exclusive
    /// one.
    fn lock(file: File) -> io::Result<Self> {
        file.lock_shared()?;
        Ok(Self(file))
    }

    /// Writes the heartbeat, and returns whether a stop was requested.
    pub(crate) fn beat(&self, pending: u64) -> io::Result<bool> {
        let beat = [Utc::now().timestamp_micros().to_le_bytes(), pending.to_le_bytes()];
        self.0.write_all_at(beat.as_flattened(), 0)?;
        Ok(self.0.metadata()?.len() > STOP_AT as u64)
    }
}

/// Closing is not enough: a child process that is just being started has a copy of the descriptor.
impl Drop for HeldLock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

fn beside(database: &Path, unique: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(format!("-lease-{unique}"));
    path.into()
}

/// A file name prefix with the kernel's boot id. Machines that share a folder may not share locks.
fn host_prefix() -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!("batchctl-lease-{}-", boot.trim())
}
