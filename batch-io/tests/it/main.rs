//! Tests on real files and databases.

mod delimited;
mod ledger;
mod output;
mod pinning;
mod table;
mod workshop;
