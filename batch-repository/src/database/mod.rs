//! Connections, and the transactions that run on them.

mod atomic;
#[cfg(feature = "postgres")]
mod backends;
#[cfg(feature = "sqlite")]
mod checkpoint;
#[cfg(feature = "postgres")]
mod connect_error;
mod connection;
#[cfg(feature = "postgres")]
mod distribution;
mod error;
mod evict;
mod file_identity;
mod identity;
mod location;
#[cfg(feature = "sqlite")]
mod math;
mod memo;
mod paused_owner;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;
mod transaction;
#[cfg(feature = "postgres")]
mod url;
mod user_sql;

use std::{
    fmt,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use batch_core::{Result, store::Lease};
use derive_more::Display;

pub use connection::{Connection, MultiBackend};
pub(crate) use connection::{insert_all, on_backend};
#[cfg(feature = "postgres")]
pub use distribution::use_system_services;
pub use error::database_error;
pub(crate) use evict::is_lock_timeout;
use file_identity::FileIdentity;
use location::Location;
pub use memo::{Memo, Subject};
pub(crate) use paused_owner::PAUSED_WAIT;
#[cfg(feature = "sqlite")]
pub(crate) use sqlite::when_free;
#[cfg(feature = "sqlite")]
pub use sqlite::{sqlite_error, tune_sqlite};
use transaction::Mode;
pub use user_sql::UserSql;

/// A SQLite file or a PostgreSQL database. Clones share a small pool of connections.
#[derive(Clone, Display)]
#[display("{}", pool.location)]
pub struct Database {
    pool: Arc<Pool>,
    /// Declared after the pool, so that the pool's checkpoint ends before these close.
    idle: Arc<Mutex<Vec<Connection>>>,
    lock_timeout: Duration,
    user_sql: Option<UserSql>,
    memo: Option<Memo>,
    atomic: Option<Arc<atomic::Atomic>>,
}

/// The kinds of database.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    /// A SQLite file.
    Sqlite,
    /// A PostgreSQL database.
    Postgres,
}

/// Connections are made on demand, so nobody ever waits for one that another thread holds.
struct Pool {
    location: Location,
    identity: Arc<FileIdentity>,
    /// What [`Database::identity`] has found.
    server_identity: std::sync::OnceLock<String>,
    #[cfg(feature = "sqlite")]
    checkpoint: Mutex<checkpoint::Checkpoint>,
    /// The names of transactions whose connection broke. The server may not have noticed.
    #[cfg(feature = "postgres")]
    disconnected: Mutex<Vec<String>>,
}

impl Pool {
    fn new(location: Location, identity: Arc<FileIdentity>) -> Arc<Self> {
        Arc::new(Self {
            location,
            identity,
            server_identity: std::sync::OnceLock::new(),
            #[cfg(feature = "sqlite")]
            checkpoint: Mutex::default(),
            #[cfg(feature = "postgres")]
            disconnected: Mutex::default(),
        })
    }
}

impl Database {
    /// Names a database, without connecting to it yet. `postgres://…` and `postgresql://…` are
    /// PostgreSQL, and a path is SQLite.
    pub fn new(location: &str) -> Result<Self> {
        let location = Location::parse(location)?;
        let lock_timeout = Duration::from_secs(match location {
            // All writers of a file queue for one lock, so a wait is normal there.
            #[cfg(feature = "sqlite")]
            Location::Sqlite(_) => 30,
            #[cfg(feature = "postgres")]
            Location::Postgres(_) => 10,
        });
        let pool = Pool::new(location, Arc::default());
        Ok(Self {
            pool,
            idle: Arc::default(),
            lock_timeout,
            user_sql: None,
            memo: None,
            atomic: None,
        })
    }

    /// Sets how long a transaction waits for a lock before it fails as transient. The default is 30
    /// seconds on SQLite and 10 on PostgreSQL.
    #[must_use]
    pub fn with_lock_timeout(self, lock_timeout: Duration) -> Self {
        // Both databases count in 32-bit milliseconds, and to PostgreSQL 0 means for ever.
        let (least, most) = (Duration::from_millis(1), Duration::from_millis(i32::MAX as u64));
        Self { lock_timeout: lock_timeout.clamp(least, most), ..self }
    }

    /// Whether the database is SQLite or PostgreSQL.
    pub fn backend(&self) -> Backend {
        if self.file().is_some() { Backend::Sqlite } else { Backend::Postgres }
    }

    /// The database's absolute path, or its URL without the password.
    pub fn location(&self) -> String {
        self.pool.location.to_string()
    }

    /// Like [`Self::location`], for connecting again later: a URL keeps settings such as `sslmode`.
    pub fn storable(&self) -> String {
        match &self.pool.location {
            #[cfg(feature = "sqlite")]
            Location::Sqlite(_) => self.location(),
            #[cfg(feature = "postgres")]
            Location::Postgres(url) => url.storable.clone(),
        }
    }

    /// Whether the database exists. Only a SQLite file can be missing, and only a write creates it.
    pub fn exists(&self) -> bool {
        self.file().is_none_or(|path| path.try_exists().unwrap_or(true))
    }

    /// Runs `work` in a read-only transaction that sees one state of the database.
    pub fn read<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        self.transaction(Mode::Read, None, work)
    }

    /// Runs `work` in a durable transaction, which rolls back if `work` fails or panics.
    ///
    /// The lease is not checked here; [`Self::commit`] does that. It labels the transaction, so
    /// that whoever takes the instance over can end it and free its locks.
    pub fn write<T>(
        &self,
        lease: Option<&Lease>,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        self.transaction(Mode::Write, lease, work)
    }

    /// Like [`Self::write`], for creating or changing tables: one such transaction runs at a time.
    pub fn alter<T>(
        &self,
        lease: Option<&Lease>,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        let altered = self.transaction(Mode::Alter, lease, work);
        self.memo.iter().for_each(Memo::clear);
        altered
    }

    /// The file, if this is SQLite.
    pub(crate) fn file(&self) -> Option<&Path> {
        match &self.pool.location {
            #[cfg(feature = "sqlite")]
            Location::Sqlite(path) => Some(path),
            #[cfg(feature = "postgres")]
            Location::Postgres(_) => None,
        }
    }

    /// A handle to the same database that has its own connections.
    #[must_use]
    pub fn with_own_connections(&self) -> Self {
        let pool = Pool::new(self.pool.location.clone(), Arc::clone(&self.pool.identity));
        Self { pool, idle: Arc::default(), memo: None, atomic: None, ..*self }
    }

    /// A handle to the same database that waits no longer than `wait` for a lock.
    pub(crate) fn waiting_at_most(&self, wait: Duration) -> Self {
        self.clone().with_lock_timeout(self.lock_timeout.min(wait))
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Database").field(&self.location()).finish()
    }
}

/// Ignores poisoning, since a panic cannot leave the pool's lists half changed.
fn lock<T>(list: &Mutex<T>) -> MutexGuard<'_, T> {
    list.lock().unwrap_or_else(PoisonError::into_inner)
}

/// 64 bits from the operating system, whatever seed the program has given its own generators.
pub(crate) fn random() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
}
