//! The history and the commits of batch jobs, in SQLite or PostgreSQL.
//!
//! This crate knows nothing of flows or file formats. It is empty without one of the features
//! `sqlite` and `postgres`.
#![cfg(any(feature = "sqlite", feature = "postgres"))]

mod commit;
mod database;
#[cfg(feature = "testing")]
mod testing;

#[cfg(feature = "sqlite")]
pub use database::sqlite_error;
pub use database::{Backend, Connection, Database, MultiBackend, database_error};
#[cfg(feature = "testing")]
pub use testing::TestDatabase;
