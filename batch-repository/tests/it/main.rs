//! Tests on real SQLite files and, where `BATCH_TEST_POSTGRES` is set, a real PostgreSQL server.
#![allow(clippy::unwrap_used)]

mod audit;
mod commit;
mod contract;
mod database;
mod network;
mod processes;
mod support;
mod takeover;
mod upkeep;
