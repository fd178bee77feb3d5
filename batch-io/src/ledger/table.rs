//! Traces a key through every run that wrote to one table.

use std::fmt;

use batch_core::{
    InstanceId, ManifestId, Result,
    ledger::StoredManifest,
    report::{KeySearch, Reports},
};

use super::{
    search::{Keys, SoughtKey, is_computed, key_names},
    trace::{TraceEntry, trace_in, wrong_key},
};

const MANIFESTS_AT_ONCE: usize = 500;

/// The ledgers of all runs that wrote to tables of one name, in any database.
///
/// Its methods take a key as one value for each column of the table's key, in that key's order.
pub struct TableLedger<'h> {
    history: &'h dyn Reports,
    table: String,
    /// One manifest for each way in which those runs encoded their keys.
    key_forms: Vec<StoredManifest>,
}

impl<'h> TableLedger<'h> {
    /// Opens the ledgers of the tables that the history has under this name.
    pub fn open(history: &'h dyn Reports, table: &str) -> Result<Self> {
        let table = table.strip_prefix("public.").unwrap_or(table).to_owned();
        Ok(Self { history, key_forms: history.key_forms(&table)?, table })
    }

    /// Opens the ledgers of the table that `database` knows as `name`. If nothing was loaded into that
    /// table, `name` is taken as it is, since it may be a table in another database.
    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    pub fn resolve(
        history: &'h dyn Reports,
        database: &batch_repository::Database,
        name: &str,
    ) -> Result<Self> {
        use batch_core::{Error, ledger::Destination};
        match crate::ResolvedTable::find(database, name, history).map(|table| table.destination) {
            Ok(Destination::Table { name: resolved, .. }) => {
                let ledger = Self::open(history, &resolved)?;
                if ledger.key_forms.is_empty() { Self::open(history, name) } else { Ok(ledger) }
            }
            // The other database may allow a name that this one does not.
            Ok(_) | Err(Error::Invalid(_)) => Self::open(history, name),
            Err(error) => Err(error),
        }
    }

    /// The table's name as the history has it.
    pub fn table(&self) -> &str {
        &self.table
    }

    /// The columns of the table's key; none if nothing was loaded into the table.
    pub fn key_names(&self) -> Vec<String> {
        self.newest().map(|stored| key_names(&stored.manifest)).unwrap_or_default()
    }

    /// Everything that was done with a key, oldest first. [`Self::gaps`] says what may be missing.
    pub fn trace(&self, key: &[String]) -> Result<Vec<TraceEntry>> {
        let (mut entries, _) = self.trace_page(key, None, usize::MAX)?;
        entries.reverse();
        entries.sort_by_key(|entry| entry.time);
        Ok(entries)
    }

    /// A part of a key's trace, newest first, from the manifests older than `before`. Once it has
    /// `enough` entries it stops, and also returns the `before` of the next part.
    pub fn trace_page(
        &self,
        key: &[String],
        mut before: Option<ManifestId>,
        enough: usize,
    ) -> Result<(Vec<TraceEntry>, Option<ManifestId>)> {
        let (history, table, mut encoded) = (self.history, self.table(), Vec::new());
        for StoredManifest { manifest, .. } in &self.key_forms {
            let sought = SoughtKey::new(manifest, key)?;
            encoded.extend(sought.map(|sought| (&manifest.key_form, sought.encodings)));
        }
        if let Some(newest) = self.newest().filter(|_| encoded.is_empty()) {
            return Err(wrong_key(table, newest));
        }
        let (mut entries, most) = (Vec::new(), enough.saturating_add(1).min(MANIFESTS_AT_ONCE));
        loop {
            let mut candidates = Vec::new();
            for (form, encodings) in &encoded {
                for key in encodings {
                    let search = KeySearch { table, form, key, before, most };
                    candidates.extend(history.manifests_near(&search)?);
                }
            }
            candidates.sort();
            candidates.dedup();
            for &(id, instance) in candidates.iter().rev().take(most) {
                if entries.len() >= enough {
                    return Ok((entries, before));
                }
                for stored in history.manifests(instance)?.iter().filter(|stored| stored.id == id) {
                    if let Some(sought) = SoughtKey::new(&stored.manifest, key)? {
                        entries.extend(trace_in(history, stored, &sought)?.into_iter().rev());
                    }
                }
                before = Some(id);
            }
            if candidates.len() < most {
                return Ok((entries, None));
            }
        }
    }

    /// The reasons why the trace of a key may not list all that happened to its row.
    pub fn gaps(&self, key: &[String]) -> Result<Vec<TraceGap>> {
        let (mut purged, mut other_key, mut computed) = (None, None, None);
        for &StoredManifest { instance, ref manifest, .. } in &self.key_forms {
            purged = purged.max(self.history.last_purged(&self.table, &manifest.key_form)?);
            match SoughtKey::new(manifest, key)?.map(|sought| sought.among) {
                Some(Keys::Computed(_)) if is_computed(manifest) => {
                    computed = Some(TraceGap::ComputedKey)
                }
                Some(_) => {}
                None => other_key = Some(TraceGap::OtherKey { instance, key: key_names(manifest) }),
            }
        }
        let purged = purged.map(|last| TraceGap::Purged { last });
        Ok([purged, other_key, computed].into_iter().flatten().collect())
    }

    fn newest(&self) -> Option<&StoredManifest> {
        self.key_forms.iter().max_by_key(|stored| stored.id)
    }
}

/// A reason why a trace may not list all that happened to a row.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum TraceGap {
    /// Runs that wrote to the table were purged.
    Purged {
        /// The last purged instance.
        last: InstanceId,
    },
    /// Some runs used a key with another number of columns, or no key.
    OtherKey {
        /// One instance with such a key.
        instance: InstanceId,
        /// The columns of that instance's key.
        key: Vec<String>,
    },
    /// Some runs computed the table's key, which only the records that reach the table have.
    ComputedKey,
}

impl fmt::Display for TraceGap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Purged { last } => write!(
                f,
                "runs on this table were purged, the last of them instance {last}, so what they \
                 did with this key is no longer known"
            ),
            Self::OtherKey { instance, key } if key.is_empty() => {
                write!(f, "runs without a key, such as instance {instance}, are not listed")
            }
            Self::OtherKey { instance, key } => write!(
                f,
                "runs that go by the key ({}), such as instance {instance}, are not listed",
                key.join(", ")
            ),
            Self::ComputedKey => f.write_str(
                "this key is computed, so records that never reached the table are not listed: \
                 those that are unprocessed, or were filtered or rejected on the way",
            ),
        }
    }
}
