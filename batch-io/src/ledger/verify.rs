//! Looks for the accepted keys in the target.

use batch_core::{
    Error, Result,
    ledger::{Destination, Manifest, StoredManifest},
};
use batch_repository::Database;
use serde::Serialize;

use super::{Ledger, RecordState, search::is_computed};
use crate::{
    key,
    schema::names,
    sql::{self, Table, TableName},
};

const KEYS_AT_ONCE: usize = 20_000;
const EXAMPLES: usize = 20;

/// Whether the accepted keys are still in the table.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Verification {
    /// How many keys were looked for.
    pub checked: u64,
    /// How many keys were not found.
    pub missing: u64,
    /// The first few of the missing keys.
    pub examples: Vec<Vec<String>>,
}

impl Ledger<'_> {
    /// Looks for each accepted key in the step's table, which `database` holds.
    pub fn verify(&self, database: &Database) -> Result<Verification> {
        let mut verification = Verification::default();
        self.check_not_purged()?;
        for pass in &self.passes {
            let Some(StoredManifest { manifest, .. }) = &pass.manifest else { continue };
            let by_source_key = manifest.destination.as_ref().filter(|_| !is_computed(manifest));
            let Some(Destination::Table { name, .. }) = by_source_key else {
                let message =
                    "only a step that writes to a table by its source's key can be verified";
                return Err(Error::invalid(message));
            };
            let name = TableName::parse(name, database.backend())?;
            let table = if database.exists() {
                database.read(|connection| sql::describe(connection, &name))?
            } else {
                None
            };
            let mut accepted = self.records(pass, RecordState::Accepted, |key, _| key.to_vec());
            loop {
                let keys = accepted.by_ref().take(KEYS_AT_ONCE).collect::<Result<Vec<_>>>()?;
                let present = match &table {
                    _ if keys.is_empty() => break,
                    Some(table) => database.read(|connection| {
                        sql::present(connection, table, &key_columns(manifest, table)?, &keys)
                    })?,
                    None => vec![false; keys.len()],
                };
                verification.checked += keys.len() as u64;
                for (key, _) in keys.iter().zip(present).filter(|(_, is_present)| !is_present) {
                    verification.missing += 1;
                    if verification.examples.len() < EXAMPLES {
                        verification.examples.push(key::texts(key));
                    }
                }
            }
        }
        Ok(verification)
    }
}

/// The columns that the key's fields went to. Where they were renamed, that is the primary key.
fn key_columns(manifest: &Manifest, table: &Table) -> Result<Vec<String>> {
    let fields = &manifest.key;
    let columns: Vec<_> = table.columns.iter().map(|column| column.name.as_str()).collect();
    let named = names::pair(fields, &columns)?.into_iter().map(|at| Some(columns[at?].to_owned()));
    let primary = || (table.primary_key.len() == fields.len()).then(|| table.primary_key.clone());
    named.collect::<Option<_>>().or_else(primary).ok_or_else(|| {
        let (table, key) = (&table.name, names::listed(fields));
        Error::invalid(format!("{table} has no columns for the key {key}"))
    })
}
