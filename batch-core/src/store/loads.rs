//! What the history needs to recognise a table or a file that it has seen under another name.

use serde::{Deserialize, Serialize};

use crate::{
    ExecutionContext, ManifestId, Result,
    ledger::{Destination, Manifest},
    store::{History, PinnedLoad},
};

/// The entry of a manifest's detail that holds its [`TableIdentity`].
const TABLE_IDENTITY: &str = "target.identity";
/// The entry of a manifest's detail that holds its [`DroppedTable`].
const DROPPED_TABLE: &str = "target.dropped";

/// A table as its database knows it, whatever name and address it was reached by.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableIdentity {
    /// The identity that the server gives its database. It is `None` for a SQLite file, or if the
    /// database was reached by the history's own address.
    pub database: Option<String>,
    /// The table's name, with its schema unless that is `public`.
    pub name: String,
}

impl TableIdentity {
    /// The identity of a manifest's destination. Version 0.1 stored none.
    pub fn of(manifest: &Manifest) -> Result<Option<Self>> {
        manifest.detail.get(TABLE_IDENTITY)
    }

    /// Stores the identity in a manifest's `detail`.
    pub fn store(&self, detail: &mut ExecutionContext) -> Result<()> {
        detail.put(TABLE_IDENTITY, self)
    }
}

/// Records that a pin found a table dropped. Each later manifest for that name repeats the record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DroppedTable {
    /// The last load that committed records to the dropped table.
    last_load: ManifestId,
    /// How many rows the loads since then have left in the table that took its name.
    pub rows_since: u64,
}

impl DroppedTable {
    /// Finds the table that was last dropped at `destination`, whose table is now in `state`.
    pub fn find(
        history: &dyn History,
        destination: &Destination,
        state: TargetState,
    ) -> Result<Option<Self>> {
        let (mut dropped, mut before) = (None, None);
        loop {
            let most = if before.is_some() { 50 } else { 1 };
            let loads = history.loads_into(destination, before, most)?;
            for load in &loads {
                if load.has_commits && state == TargetState::Missing {
                    return Ok(Some(Self { last_load: load.stored.id, rows_since: 0 }));
                }
                // Rows that no load has committed since the drop may have come back from a backup.
                if load.has_commits || state == TargetState::Empty {
                    let noted = Self::of(&load.stored.manifest)?;
                    dropped = dropped.max(noted.map(|it| it.after(history, load)).transpose()?);
                }
                if load.has_commits {
                    return Ok(dropped);
                }
            }
            let Some(oldest) = loads.get(most - 1) else { return Ok(dropped) };
            before = Some(oldest.stored.id);
        }
    }

    /// Adds the rows of the load whose manifest has this record.
    fn after(mut self, history: &dyn History, load: &PinnedLoad) -> Result<Self> {
        let visits = history.visits(load.stored.instance)?;
        let visit = visits.iter().find(|visit| load.has_commits && visit.id == load.stored.visit);
        if let Some(totals) = visit.map(|visit| visit.totals()) {
            self.rows_since = (self.rows_since + totals.inserted).saturating_sub(totals.deleted);
        }
        Ok(self)
    }

    /// The dropped table that a manifest records, if any.
    pub fn of(manifest: &Manifest) -> Result<Option<Self>> {
        manifest.detail.get(DROPPED_TABLE)
    }

    /// Stores this record in a manifest's `detail`.
    pub fn store(self, detail: &mut ExecutionContext) -> Result<()> {
        detail.put(DROPPED_TABLE, self)
    }

    /// Whether the rows of `load` were in the dropped table.
    pub fn had(self, load: ManifestId) -> bool {
        load <= self.last_load
    }
}

/// Whether a target still has what it was given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TargetState {
    /// Nothing shows that the target has lost data.
    Intact,
    /// The target's table has no rows.
    Empty,
    /// The target's table does not exist.
    Missing,
}
