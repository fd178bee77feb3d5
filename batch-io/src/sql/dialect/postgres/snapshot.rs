//! One snapshot for several transactions, which the server exports and imports.

use std::sync::OnceLock;

use batch_core::Result;
use batch_repository::Connection;

use crate::sql::{
    catalog::Table,
    dialect::{SharedSnapshot, execute_batch, select},
};

/// With stale statistics, the planner might scan and sort the whole table for each range.
const BY_INDEX: &str = "SET LOCAL enable_sort = off";

/// The snapshot's name, once it has been offered.
#[derive(Default)]
pub(super) struct ExportedSnapshot(OnceLock<String>);

impl SharedSnapshot for ExportedSnapshot {
    fn offer(&self, connection: &mut Connection) -> Result<()> {
        let name = select(connection, "SELECT quote_literal(pg_export_snapshot())", &[])?;
        self.0.get_or_init(|| name.cell(0, 0).to_string());
        execute_batch(connection, BY_INDEX)
    }

    /// Waiting for the lock would be a deadlock that the server cannot see, if an `ALTER TABLE` were
    /// waiting for the offering transaction. The import fails once that transaction has ended.
    fn join(&self, connection: &mut Connection, table: &Table) -> Result<bool> {
        let (Some(name), table) = (self.0.get(), table.name.quoted()) else { return Ok(false) };
        let join = format!(
            "LOCK TABLE {table} IN ACCESS SHARE MODE NOWAIT; SET TRANSACTION SNAPSHOT {name}; {BY_INDEX}"
        );
        execute_batch(connection, &join).map(|()| true)
    }
}
