//! What the history needs to recognise a table or a file that it has seen under another name.

use serde::{Deserialize, Serialize};

use crate::{Destination, ExecutionContext, Manifest, Result};

/// The entry of a manifest's detail that holds its [`TableIdentity`].
const TABLE_IDENTITY: &str = "target.identity";

/// A table as its database knows it, whatever name and address it was reached by.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableIdentity {
    /// What the server says the database is. It is not set for a file, or if the database was
    /// reached by the history's own address.
    pub database: Option<String>,
    /// The table's name, with its schema unless that is `public`.
    pub name: String,
}

impl TableIdentity {
    /// The identity of a manifest's destination. Version 0.1 stored none.
    pub fn of(manifest: &Manifest) -> Result<Option<Self>> {
        manifest.detail.get(TABLE_IDENTITY)
    }

    /// Adds it to a manifest's detail.
    pub fn store(&self, detail: &mut ExecutionContext) -> Result<()> {
        detail.put(TABLE_IDENTITY, self)
    }
}

/// Which files to look for among the loads of one table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FileSearch<'a> {
    /// The table.
    pub destination: &'a Destination,
    /// For each of these paths, the newest load of it is wanted, and the newest that has commits.
    pub paths: &'a [&'a str],
    /// Every load of a file with one of these SHA-256 digests is wanted.
    pub digests: &'a [&'a str],
}
