//! Giving each table one name in the history, however a job spells it and reaches its database.
//!
//! A table keeps the destination under which the history first recorded it, so that its loads, its
//! profile and the bounds of incremental reads stay together.

use batch_core::{
    Result,
    ledger::Destination,
    store::{History, TableIdentity},
};
use batch_repository::{Database, Subject};

use crate::sql::{catalog::TableName, dialect};

const DEFAULT_SCHEMA: &str = "public";

/// The table that a name leads to, or that a load would create under it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResolvedTable {
    /// The name under which the history records the table.
    pub destination: Destination,
    /// The table's schema, on PostgreSQL.
    pub schema: Option<String>,
    pub(super) identity: TableIdentity,
}

impl ResolvedTable {
    /// Asks `database` which table `name` means, and `history` what it calls that table. Creates nothing.
    pub fn find(database: &Database, name: &str, history: &dyn History) -> Result<Self> {
        let (name, exists) = locate(database, &TableName::parse(name, database.backend())?)?;
        Self::of_described(database, &name, exists, history)
    }

    /// Like `find`, for a name that the database has just described, if the table `exists`.
    pub(super) fn of_described(
        database: &Database,
        name: &TableName,
        exists: bool,
        history: &dyn History,
    ) -> Result<Self> {
        let has_schemas = dialect::capabilities(database).has_schemas;
        let is_located = exists || !has_schemas || name.resolved_schema().is_some();
        let name = if is_located { name.clone() } else { locate(database, name)?.0 };
        let is_history_address = database.location() == history.location();
        // By the spelling alone, which is how version 0.1 recorded every table.
        let address = (!is_history_address).then(|| database.location());
        let mut table = Self {
            destination: Destination::Table { database: address, name: name.recorded() },
            schema: name.resolved_schema().map(str::to_owned),
            identity: TableIdentity { database: None, name: name.qualified().recorded() },
        };
        let is_in_default_schema = name.resolved_schema() == Some(DEFAULT_SCHEMA);
        if !has_schemas || (is_history_address && is_in_default_schema) {
            return Ok(table);
        }
        if !is_history_address {
            table.identity.database = database.identity()?;
        }
        let (location, holds_history) = (database.location(), database.holds(history)?);
        let (identity, bare) = (&table.identity, TableName::bare(name.name.clone()).to_string());
        // Version 0.1 recorded a table without its schema if the search path found it.
        let may_be_bare = || -> Result<bool> {
            let found = || locate(database, &TableName::bare(name.name.clone()));
            Ok(exists && (name.schema.is_none() || found()?.0.qualified() == name.qualified()))
        };

        let mut matches = Vec::new();
        for manifest in history.last_loads_of_tables([&identity.name, &bare])? {
            let Some(known @ Destination::Table { database: address, name: recorded }) =
                &manifest.destination
            else {
                continue;
            };
            let stored = TableIdentity::of(&manifest)?;
            let server = stored.as_ref().and_then(|stored| stored.database.as_ref());
            let is_same_database = address
                .as_ref()
                .map_or(holds_history, |address| is_same_address(address, &location))
                || (server.is_some() && server == identity.database.as_ref());
            let is_certain =
                stored.as_ref().map_or(recorded, |stored| &stored.name) == &identity.name;
            if is_same_database && (is_certain || (stored.is_none() && may_be_bare()?)) {
                // Version 0.1 may have recorded one table twice, and its instances must still resume.
                matches.push(((!is_certain, *known != table.destination), known.clone()));
            }
        }
        let unrecorded = Destination::Table {
            database: (!holds_history).then_some(location),
            name: identity.name.clone(),
        };
        let best = matches.into_iter().min_by_key(|(rank, _)| *rank);
        table.destination = best.map_or(unrecorded, |(_, destination)| destination);
        Ok(table)
    }
}

/// The name as the database resolves it, and whether the table exists.
fn locate(database: &Database, name: &TableName) -> Result<(TableName, bool)> {
    if !database.exists() {
        return Ok((name.clone(), false));
    }
    let read = || database.read(|connection| dialect::of(connection).locate(connection, name));
    database.remembered(Subject::Catalog, name, read)
}

/// Whether two URLs differ only in their role, or in how they spell the loopback address.
fn is_same_address(one: &str, other: &str) -> bool {
    fn parts(url: &str) -> Option<(&str, &str)> {
        let rest = url.strip_prefix("postgres://").filter(|rest| !rest.contains('?'))?;
        let rest = rest.rsplit_once('@').map_or(rest, |(_, address)| address);
        // Without a name, the database is the role's own.
        rest.split_once('/').filter(|(_, database)| !database.is_empty())?;
        let (host, port_and_database) = rest.split_at(rest.find([':', '/'])?);
        Some((if host == "localhost" { "127.0.0.1" } else { host }, port_and_database))
    }
    one == other || (parts(one).is_some() && parts(one) == parts(other))
}
