//! Tests on real files and databases.
#![allow(clippy::unwrap_used)]

mod control;
mod delimited;
mod extension;
mod foreign;
mod formats;
mod incremental;
mod ledger;
mod mapping;
mod output;
mod pinning;
mod script;
mod serde_types;
mod table;
mod untidy;
mod workshop;
