//! Tests on real SQLite files and, where `BATCH_TEST_POSTGRES` is set, a real PostgreSQL server.
#![allow(clippy::unwrap_used)]

mod contract;
mod database;
