//! Finds the records and rows with one key in the ledger of one pinned input.

use batch_core::{
    Result,
    ledger::{Change, KeyBlock, Manifest, StoredManifest},
    store::{ChangeFilter, History},
};

use crate::{
    input::{ReadPlan, pin::Sequence},
    key::{self, KeyEntry, KeyReader, TableKey},
    schema::Schema,
};

/// A key to search for, encoded as the ledger of one input encodes keys.
pub(super) struct SoughtKey {
    /// The byte strings that may stand for the key.
    pub(super) encodings: Vec<Vec<u8>>,
    pub(super) among: Keys,
}

/// The stored keys that a search looks through.
pub(super) enum Keys {
    /// The keys that the pin found in the input.
    Pinned(Schema),
    /// The table's own keys, because the step computed them or is an undo.
    Computed(TableKey),
}

/// A record in a pinned input.
pub(super) struct FoundRecord {
    pub(super) ordinal: u64,
    /// Zero if the source keeps no lines.
    pub(super) line: u64,
    /// The record's key as a reject would show it.
    pub(super) shown_key: Vec<String>,
    part: Option<usize>,
}

/// Whether the step computes the table's key, so that the pinned keys cannot be used to find a row.
pub(super) fn is_computed(manifest: &Manifest) -> bool {
    manifest.key.is_empty() || key::is_sources_own(manifest)
}

/// The names of the key's columns, in the order in which a trace of this input takes their values.
pub fn key_names(manifest: &Manifest) -> Vec<String> {
    match TableKey::of(&manifest.detail) {
        Ok(Some(TableKey(columns))) => columns.into_iter().map(|column| column.name).collect(),
        Ok(None) | Err(_) => manifest.key.clone(),
    }
}

impl SoughtKey {
    /// Reads `parts` as the table's key if that was stored and has as many columns, or else as the
    /// input's key. Returns none if neither key has that many columns.
    pub(super) fn new(manifest: &Manifest, parts: &[String]) -> Result<Option<Self>> {
        let table_key = TableKey::of(&manifest.detail)?.filter(|key| key.0.len() == parts.len());
        let parts =
            table_key.as_ref().map_or_else(|| parts.to_vec(), |key| key.in_step_order(parts));
        let plan = ReadPlan::of(manifest);
        let among = match table_key.filter(|_| is_computed(manifest) || plan.is_err()) {
            Some(table_key) => Keys::Computed(table_key),
            None => match plan {
                Ok(ReadPlan { schema, .. }) if schema.key.len() == parts.len() => {
                    Keys::Pinned(schema)
                }
                // Only the built-in source pins keys.
                Ok(_) | Err(_) => return Ok(None),
            },
        };
        Ok((!parts.is_empty()).then(|| Self { encodings: among.encodings(&parts), among }))
    }

    /// The records with this key, in order.
    pub(super) fn records(
        &self,
        history: &dyn History,
        stored: &StoredManifest,
    ) -> Result<Vec<FoundRecord>> {
        let mut found = Vec::new();
        for key in &self.encodings {
            let mut keys = KeyReader::new(match self.among {
                Keys::Pinned(_) => history.key_blocks(stored.id, Some(key)),
                Keys::Computed(_) => history.row_keys(stored.visit, Some(key)),
            });
            while let Some(entry) = keys.next()? {
                match self.among {
                    _ if entry.key != key => {}
                    Keys::Pinned(_) => found.push(FoundRecord::of(&entry)),
                    // A row key has its record's ordinal in the place of a line.
                    Keys::Computed(_) => found.push(FoundRecord::at(history, stored, entry.line)?),
                }
            }
        }
        found.sort_by_key(|record| record.ordinal);
        Ok(found)
    }

    /// The values that the step restored or deleted in this key's row because the input lacked the key.
    pub(super) fn changes_without_record(
        &self,
        history: &dyn History,
        stored: &StoredManifest,
    ) -> Result<Vec<Change>> {
        let (mut found, mut last_key, mut is_sought) = (Vec::new(), Vec::new(), false);
        // Only an instance that stems from another restores anything.
        let link = history.instance(stored.instance)?.and_then(|instance| instance.link);
        let filters = link.map(|_| ChangeFilter::Restorations).into_iter();
        let filters = filters.chain([ChangeFilter::Deletions]);
        for change in filters.flat_map(|filter| history.changes(stored.visit, filter)) {
            let change = change?;
            if change.key != last_key {
                // The table may have padded the key, or spelt it in another case or scale.
                let encodings = self.among.encodings(&change.key);
                is_sought = encodings.iter().any(|key| self.encodings.contains(key));
                last_key.clone_from(&change.key);
            }
            found.extend(is_sought.then_some(change));
        }
        Ok(found)
    }
}

impl Keys {
    fn encodings(&self, parts: &[String]) -> Vec<Vec<u8>> {
        match self {
            Self::Pinned(schema) => Vec::from_iter(schema.key_of(parts)),
            Self::Computed(table_key) => table_key.encodings(parts),
        }
    }
}

impl FoundRecord {
    fn of(&KeyEntry { ordinal, key, line, part }: &KeyEntry<'_>) -> Self {
        Self { ordinal, line, shown_key: key::shown(key, ordinal), part }
    }

    /// The record with this ordinal. Only the block that holds it is unpacked.
    fn at(history: &dyn History, stored: &StoredManifest, ordinal: u64) -> Result<Self> {
        let is_before = |block: &KeyBlock| block.first + u64::from(block.records) <= ordinal;
        let block =
            history.key_blocks(stored.id, None).find(|block| !block.as_ref().is_ok_and(is_before));
        let mut keys = KeyReader::new(Box::new(block.into_iter()));
        while let Some(entry) = keys.next()? {
            if entry.ordinal == ordinal {
                return Ok(Self::of(&entry));
            }
        }
        Ok(Self::of(&KeyEntry { ordinal, key: &[], line: 0, part: None }))
    }

    /// The index of the record's file, if the input has several. Version 0.1 did not
    /// store that for sorted records.
    pub(super) fn part(&self, manifest: &Manifest) -> Option<usize> {
        if self.part.is_some() || manifest.parts.len() < 2 {
            return self.part;
        }
        let ReadPlan { blocks, sequence, .. } = ReadPlan::of(manifest).ok()?;
        let mut end = 0;
        blocks.iter().filter(|_| sequence != Sequence::Sorted).find_map(|block| {
            end += u64::from(block.records);
            (self.ordinal < end).then_some(block.part)
        })
    }
}
