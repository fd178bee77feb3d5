//! Tests on real files and databases.

mod control;
mod delimited;
mod incremental;
mod ledger;
mod mapping;
mod output;
mod pinning;
mod script;
mod table;
mod workshop;
