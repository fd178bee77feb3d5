//! What became of each record, from the history alone: no source file is needed.

mod hidden;
mod rejects_file;
mod rejects_rows;
#[cfg(feature = "xlsx")]
mod rejects_workbook;
mod replay;
mod trace;
#[cfg(feature = "database")]
mod verify;

use batch_core::{
    Change, ChangeFilter, Cursor, Destination, Error, Fate, History, Instance, InstanceId, LeftOut,
    Manifest, NodeKind, Page, Refusal, RejectGroup, Result, StoredManifest, StoredReject, Stream,
    Visit, nearest,
};
use serde::{Deserialize, Serialize};
pub use trace::{TraceOutcome, Traced, trace, trace_back};
#[cfg(feature = "database")]
pub use verify::Verification;

use crate::{
    key::{self, KeyReader},
    pin::Detail,
};

/// The ledger of one chunk step of one instance.
pub struct Ledger<'h> {
    history: &'h dyn History,
    instance: Instance,
    visit: Visit,
    manifest: Option<StoredManifest>,
}

/// The records of a manifest, by where they stand. The last four always add up to the first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Balance {
    /// Pinned.
    pub records: u64,
    /// Inserted, updated, unchanged or kept.
    pub accepted: u64,
    /// Left out on purpose.
    pub filtered: u64,
    /// Set aside.
    pub rejected: u64,
    /// Not committed, blocking rejects among them.
    pub unprocessed: u64,
}

impl Balance {
    /// That of a visit with this manifest.
    pub fn of(visit: &Visit, manifest: Option<&StoredManifest>) -> Self {
        let (records, counts) =
            (manifest.map_or(0, |stored| stored.manifest.records), visit.totals());
        Self {
            records,
            accepted: counts.accepted(),
            filtered: counts.filtered,
            rejected: counts.rejected,
            unprocessed: records.saturating_sub(counts.read),
        }
    }
}

/// The lines of an input that are neither a header nor a record. A manifest of version 0.1 does not
/// list them, so they are worked out from the text that it kept.
pub fn left_out(manifest: &Manifest) -> Vec<LeftOut> {
    if !manifest.left_out.is_empty() {
        return manifest.left_out.clone();
    }
    let has_lead = manifest.options.contains_key("lead");
    Detail::of(manifest).map(|detail| detail.left_out(has_lead)).unwrap_or_default()
}

/// Where a record stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    /// Inserted, updated, unchanged or kept.
    Accepted,
    /// Left out on purpose.
    Filtered,
    /// Set aside.
    Rejected,
    /// Not committed.
    Unprocessed,
}

crate::choice::from_serde_names!(Standing);

impl Standing {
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
    /// The ledger of the last visit to `step`. Without a name it takes the only chunk step, or the
    /// only one that writes to a table.
    pub fn open(history: &'h dyn History, id: InstanceId, step: Option<&str>) -> Result<Self> {
        let instance = history.instance(id)?.ok_or_else(|| {
            Error::invalid(format!("{} has no instance {id}", history.location()))
                .with_hint("`batchctl list` shows those that it has")
        })?;
        let manifests = history.manifests(id)?;
        let mut visits = history.visits(id)?;
        visits.retain(|visit| visit.kind == NodeKind::Chunk);
        visits.sort_by_key(|visit| {
            (visit.name.clone(), std::cmp::Reverse((visit.on_route, visit.id)))
        });
        visits.dedup_by(|later, first| later.name == first.name);
        let fits = |visit: &&Visit| match step {
            Some(step) => visit.name == step,
            None if visits.len() == 1 => true,
            None => visit.manifest_in(&manifests).is_some_and(|stored| {
                matches!(stored.manifest.destination, Some(Destination::Table { .. }))
            }),
        };
        let [visit] = visits.iter().filter(fits).collect::<Vec<_>>()[..] else {
            return Err(no_such_step(id, step, &visits));
        };
        Ok(Self {
            history,
            instance,
            manifest: visit.manifest_in(&manifests).cloned(),
            visit: visit.clone(),
        })
    }

    /// The visit that it is the ledger of.
    pub fn visit(&self) -> &Visit {
        &self.visit
    }

    /// The step's input, if it has come as far as to pin one.
    pub fn manifest(&self) -> Option<&StoredManifest> {
        self.manifest.as_ref()
    }

    /// How many records stand where. This survives a purge.
    pub fn balance(&self) -> Balance {
        Balance::of(&self.visit, self.manifest())
    }

    /// The keys of the records that stand so. Where there is no key, a record's number stands for it.
    pub fn keys(&self, standing: Standing) -> Result<Stream<'h, Vec<String>>> {
        self.records(standing, key::shown)
    }

    /// The rejects by line, blocking ones included.
    pub fn rejects(&self) -> Result<Stream<'h, StoredReject>> {
        self.has_detail().map(|()| self.history.rejects(self.visit.id))
    }

    /// The values that were overwritten or deleted.
    pub fn changes(&self) -> Result<Stream<'h, Change>> {
        self.has_detail().map(|()| self.history.changes(self.visit.id, ChangeFilter::All))
    }

    /// The rejects by kind of reason, the most common first. This reads none of them.
    pub fn reject_groups(&self) -> Result<Vec<RejectGroup>> {
        self.has_detail().and_then(|()| self.history.reject_groups(self.visit.id))
    }

    /// At most `size` of the rejects, or of those in one group.
    pub fn reject_page(
        &self,
        group: Option<u32>,
        after: Option<&Cursor>,
        size: usize,
    ) -> Result<Page<StoredReject>> {
        self.has_detail().and_then(|()| self.history.reject_page(self.visit.id, group, after, size))
    }

    /// At most `size` of the changes.
    pub fn change_page(&self, after: Option<&Cursor>, size: usize) -> Result<Page<Change>> {
        self.has_detail().and_then(|()| self.history.change_page(self.visit.id, after, size))
    }

    /// What `make` gives for the key and ordinal of each record that stands so.
    fn records<T: 'h>(
        &self,
        standing: Standing,
        make: fn(&[u8], u64) -> T,
    ) -> Result<Stream<'h, T>> {
        self.has_detail()?;
        let Some(stored) = self.manifest() else { return Ok(Box::new(std::iter::empty())) };
        let mut keys = KeyReader::new(self.history.key_blocks(stored.id, None));
        // A running job may commit more meanwhile, but the keys must agree with the balance.
        let committed =
            self.visit.partitions.iter().map(|own| own.next() - own.counts.read..own.next());
        let committed: Vec<_> = committed.collect();
        let is_committed = move |ordinal: u64| {
            let at = committed.partition_point(|range| range.end <= ordinal);
            committed.get(at).is_some_and(|range| range.contains(&ordinal))
        };
        let counts = is_committed.clone();
        let chunks = self.history.fates(self.visit.id, None);
        let chunks = chunks.filter(move |chunk| chunk.as_ref().map_or(true, |it| counts(it.first)));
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
                if Standing::of(fate) == standing {
                    return Ok(Some(make(key, ordinal)));
                }
            }
            Ok(None)
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }

    fn has_detail(&self) -> Result<()> {
        let Some(at) = self.instance.purged_at else { return Ok(()) };
        let message = format!(
            "the keys, rejects and changes of instance {} were purged on {}",
            self.instance.id,
            at.date_naive()
        );
        Err(Error::refused(Refusal::WrongState, message)
            .with_hint("its manifest and totals remain"))
    }
}

fn no_such_step(id: InstanceId, step: Option<&str>, visits: &[Visit]) -> Error {
    let names: Vec<_> = visits.iter().map(|visit| visit.name.as_str()).collect();
    let choice = format!("pick one with --step: {}", names.join(", "));
    match step {
        _ if names.is_empty() => {
            Error::invalid(format!("instance {id} has not come to a step that reads records"))
        }
        None => Error::invalid(format!("instance {id} has several steps that read records"))
            .with_hint(choice),
        Some(step) => {
            Error::invalid(format!("instance {id} has not read records in a step {step:?}"))
                .with_hint(
                    nearest(step, names.iter().copied())
                        .map_or(choice, |near| format!("did you mean {near:?}?")),
                )
        }
    }
}

/// The position among an input's parts of the file that a reject names.
fn part_of(manifest: &Manifest, file: Option<&str>) -> usize {
    manifest.parts.iter().position(|part| Some(&*part.path) == file).unwrap_or(0)
}
