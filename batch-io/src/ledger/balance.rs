//! Sorts a step's records into accepted, filtered, rejected and unprocessed.

use batch_core::{
    Counts, Result, Visit,
    ledger::{Fate, StoredManifest},
    store::Stream,
};
use serde::{Deserialize, Serialize};

use super::{Ledger, Pass};
use crate::key::{self, KeyReader};

/// How many of an input's records are in each state. The last four fields add up to the first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Balance {
    /// The records in the pinned input.
    pub records: u64,
    /// The records that were inserted, updated, unchanged or kept.
    pub accepted: u64,
    /// The records that were filtered out on purpose.
    pub filtered: u64,
    /// The bad records that were set aside.
    pub rejected: u64,
    /// The records that are not committed, including rejects that exceeded the limit.
    pub unprocessed: u64,
}

impl Balance {
    /// The balance of one visit, given the manifest that it pinned.
    pub fn of(visit: &Visit, stored: &StoredManifest) -> Self {
        Self::new(stored.manifest.records, visit.totals())
    }

    fn new(records: u64, counts: Counts) -> Self {
        Self {
            records,
            accepted: counts.accepted(),
            filtered: counts.filtered,
            rejected: counts.rejected,
            unprocessed: records.saturating_sub(counts.read),
        }
    }
}

/// The part of the [`Balance`] that a record counts towards.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RecordState {
    /// The record was inserted, updated, unchanged or kept.
    Accepted,
    /// The record was filtered out on purpose.
    Filtered,
    /// The record was bad, and was set aside.
    Rejected,
    /// The record is not committed.
    Unprocessed,
}

crate::value::from_serde_names!(RecordState);

impl RecordState {
    fn of(fate: Option<Fate>) -> Self {
        match fate {
            Some(Fate::Inserted | Fate::Updated | Fate::Unchanged | Fate::Kept) => Self::Accepted,
            Some(Fate::Filtered) => Self::Filtered,
            Some(Fate::Rejected) => Self::Rejected,
            None => Self::Unprocessed,
        }
    }
}

impl<'h> Ledger<'h> {
    /// How many of the step's records are in each state. A purge does not affect this.
    pub fn balance(&self) -> Balance {
        Balance::new(self.manifests().map(|stored| stored.manifest.records).sum(), self.totals())
    }

    /// The keys of the records in this state. A record without a key is identified by its number.
    pub fn keys(&self, state: RecordState) -> Result<Stream<'h, Vec<String>>> {
        self.of_every_pass(|pass| self.records(pass, state, key::shown))
    }

    /// Calls `make` with the key and ordinal of each record of a pass that is in this state.
    pub(super) fn records<T: 'h>(
        &self,
        Pass { visit, manifest }: &Pass,
        state: RecordState,
        make: fn(&[u8], u64) -> T,
    ) -> Stream<'h, T> {
        let Some(stored) = manifest else { return Box::new(std::iter::empty()) };
        let mut keys = KeyReader::new(self.history.key_blocks(stored.id, None));
        // A running job may commit more meanwhile, but the keys must agree with the balance.
        let committed =
            visit.partitions.iter().map(|done| done.next() - done.counts.read..done.next());
        let committed: Vec<_> = committed.collect();
        let is_committed = move |ordinal: u64| {
            let at = committed.partition_point(|range| range.end <= ordinal);
            committed.get(at).is_some_and(|range| range.contains(&ordinal))
        };
        let was_committed = is_committed.clone();
        let chunks = self.history.fates(visit.id, None);
        let chunks = chunks
            .filter(move |chunk| chunk.as_ref().map_or(true, |chunk| was_committed(chunk.first)));
        let mut fates = chunks.flat_map(|chunk| {
            let (fates, error) =
                chunk.map_or_else(|error| (None, Some(error)), |chunk| (Some(chunk.fates), None));
            fates.unwrap_or_default().into_each().map(Ok).chain(error.map(Err))
        });
        let mut ordinals = 0..stored.manifest.records;
        let mut next = move || -> Result<Option<T>> {
            for ordinal in ordinals.by_ref() {
                let key = keys.next()?.map_or(&[][..], |entry| entry.key);
                let fate = if is_committed(ordinal) { fates.next().transpose()? } else { None };
                if RecordState::of(fate) == state {
                    return Ok(Some(make(key, ordinal)));
                }
            }
            Ok(None)
        };
        Box::new(std::iter::from_fn(move || next().transpose()))
    }
}
