//! The history and the commits of batch jobs, in SQLite or PostgreSQL.
//!
//! A [`Database`] runs transactions. Its [`Repository`] keeps instances and lets one process at a
//! time work on each. [`Database::commit`] lands a chunk's data together with its checkpoint, in the
//! repository's own database or in another.
//!
//! ```
//! use batch_core::{store::{History, InstanceFilter}};
//! use batch_repository::{Database, Repository};
//!
//! # let path = std::env::temp_dir().join(format!("batch-{}.db", std::process::id()));
//! let database = Database::new(&path.to_string_lossy())?;
//! assert!(Repository::open(&database)?.is_none(), "looking creates nothing");
//! for instance in database.repository().instances(&InstanceFilter::default())? {
//!     println!("{} {} {}", instance.id, instance.job, instance.status);
//! }
//! assert!(Repository::open(&database)?.is_some());
//! # drop(database);
//! # std::fs::remove_file(path).unwrap();
//! # Ok::<(), batch_core::Error>(())
//! ```
//!
//! This crate knows nothing of flows or file formats. It is empty without one of the features
//! `sqlite` and `postgres`.
#![cfg(any(feature = "sqlite", feature = "postgres"))]

mod columns;
mod commit;
mod database;
mod error;
mod history;
mod lease;
mod lock_file;
mod migration;
mod repository;
mod schema;
mod settings;
#[cfg(feature = "testing")]
mod testing;

#[cfg(feature = "postgres")]
pub use database::use_system_services;
pub use database::{
    Backend, Connection, Database, Memo, MultiBackend, Subject, UserSql, database_error,
};
#[cfg(feature = "sqlite")]
pub use database::{sqlite_error, tune_sqlite};
pub use migration::{Migrated, is_own_table};
pub use repository::Repository;
#[cfg(feature = "testing")]
pub use testing::TestDatabase;
