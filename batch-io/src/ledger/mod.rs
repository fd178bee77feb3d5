//! What became of each record, from the history alone: no source file is needed.

mod hidden;
mod pages;
mod rejects_file;
mod rejects_input;
mod rejects_rows;
#[cfg(feature = "xlsx")]
mod rejects_workbook;
mod replay;
mod search;
mod table;
mod trace;
#[cfg(feature = "database")]
mod verify;

use batch_core::{
    BatchStatus, Counts, Error, InstanceId, JobExecution, JobInstance, NodeKind, Refusal, Result,
    Visit,
    ledger::{Change, Destination, Fate, LeftOut, Manifest, StoredManifest, StoredReject},
    nearest,
    store::{ChangeFilter, History, Stream},
};
pub use search::key_names;
use serde::{Deserialize, Serialize};
pub use table::{TableLedger, TraceGap};
pub use trace::{TraceEntry, TraceOutcome};
#[cfg(feature = "database")]
pub use verify::Verification;

use crate::{
    input::ReadPlan,
    key::{self, KeyReader},
};

/// The ledger of one chunk step of one instance. In a loop, it covers every pass.
pub struct Ledger<'h> {
    history: &'h dyn History,
    instance: JobInstance,
    /// Oldest first. There is at least one.
    passes: Vec<Pass>,
}

/// One visit to the step, with its input if it has come as far as to pin one.
struct Pass {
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
        Self::new(manifest.map_or(0, |stored| stored.manifest.records), visit.totals())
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

/// The lines of an input that are neither a header nor a record. A manifest of version 0.1 does not
/// list them, so they are worked out from the text that it kept.
pub fn left_out(manifest: &Manifest) -> Vec<LeftOut> {
    if !manifest.left_out.is_empty() {
        return manifest.left_out.clone();
    }
    let has_lead = manifest.options.contains_key("lead");
    ReadPlan::of(manifest).map(|detail| detail.left_out(has_lead)).unwrap_or_default()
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

crate::value::from_serde_names!(Standing);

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
    /// The ledger of `step`. Without a name it takes the only chunk step, or the only one that
    /// writes to a table.
    pub fn open(history: &'h dyn History, id: InstanceId, step: Option<&str>) -> Result<Self> {
        let instance = history.instance(id)?.ok_or_else(|| {
            Error::invalid(format!("{} has no instance {id}", history.location()))
                .with_hint("`batchctl list` shows those that it has")
        })?;
        let manifests = history.manifests(id)?;
        let mut visits = history.visits(id)?;
        visits.retain(|visit| visit.kind == NodeKind::Chunk);
        let every_visit = visits.clone();
        visits.sort_by_key(|visit| {
            (visit.name.clone(), std::cmp::Reverse((visit.on_route, visit.id)))
        });
        visits.dedup_by(|later, first| later.name == first.name);
        let fits = |visit: &&Visit| match step {
            Some(step) => visit.name == step,
            None if visits.len() == 1 => true,
            None => manifests.iter().any(|stored| {
                stored.step == visit.name
                    && matches!(stored.manifest.destination, Some(Destination::Table { .. }))
            }),
        };
        let [visit] = visits.iter().filter(fits).collect::<Vec<_>>()[..] else {
            return Err(no_such_step(id, step, &visits));
        };
        let is_pass = |own: &Visit| own.id == visit.id || (own.on_route && own.name == visit.name);
        let pass = |visit: Visit| Pass { manifest: visit.manifest_in(&manifests).cloned(), visit };
        Ok(Self {
            history,
            instance,
            passes: every_visit.into_iter().filter(is_pass).map(pass).collect(),
        })
    }

    /// Leaves out the passes that came before the last completed visit to `step`, unless none is left.
    /// A report step within a loop thereby sees each pass once.
    pub(crate) fn since(mut self, step: &str) -> Result<Self> {
        let visits = self.history.visits(self.instance.id)?;
        let is_report = |it: &&Visit| it.on_route && it.name == step && it.has_completion();
        if let Some(report) = visits.iter().rfind(is_report) {
            let earlier = self.passes.partition_point(|pass| pass.visit.id < report.id);
            self.passes.drain(..earlier.min(self.passes.len() - 1));
        }
        Ok(self)
    }

    /// The visit of the step's last pass.
    pub fn visit(&self) -> &Visit {
        &self.passes[self.passes.len() - 1].visit
    }

    /// The last input that the step has pinned, if it has come as far as that.
    pub fn manifest(&self) -> Option<&StoredManifest> {
        self.manifests().next_back()
    }

    /// The input of each pass that has pinned one, oldest first.
    pub fn manifests(&self) -> impl DoubleEndedIterator<Item = &StoredManifest> {
        self.passes.iter().filter_map(|pass| pass.manifest.as_ref())
    }

    /// What the step has committed.
    pub fn totals(&self) -> Counts {
        self.passes.iter().map(|pass| pass.visit.totals()).sum()
    }

    /// How many records stand where. This survives a purge.
    pub fn balance(&self) -> Balance {
        Balance::new(self.manifests().map(|stored| stored.manifest.records).sum(), self.totals())
    }

    /// Whether the table may hold a chunk that the ledger lacks, or one for each partition.
    ///
    /// A table in another database commits each chunk before the history does, so that is so when
    /// the step's process was killed. Recovering, restarting or abandoning the instance with its job
    /// brings the history up to date.
    pub fn may_lag(&self) -> Result<bool> {
        let Some(stored) = self.manifest() else { return Ok(false) };
        Ok(may_lag(stored, &self.history.executions(self.instance.id)?))
    }

    /// The keys of the records that stand so. Where there is no key, a record's number stands for it.
    pub fn keys(&self, standing: Standing) -> Result<Stream<'h, Vec<String>>> {
        self.of_every_pass(|pass| self.records(pass, standing, key::shown))
    }

    /// The rejects by pass and line, blocking ones included. Where there are several passes, each
    /// reject names its file.
    pub fn rejects(&self) -> Result<Stream<'h, StoredReject>> {
        self.of_every_pass(|pass| {
            let source = self.source_to_name(pass);
            Box::new(self.history.rejects(pass.visit.id).map(move |stored| {
                let mut stored = stored?;
                stored.reject.file = stored.reject.file.or_else(|| source.clone());
                Ok(stored)
            }))
        })
    }

    /// The values that were overwritten, deleted or restored.
    pub fn changes(&self) -> Result<Stream<'h, Change>> {
        self.of_every_pass(|pass| self.history.changes(pass.visit.id, ChangeFilter::All))
    }

    fn of_every_pass<T: 'h>(&self, list: impl Fn(&Pass) -> Stream<'h, T>) -> Result<Stream<'h, T>> {
        self.has_detail()?;
        let lists: Vec<_> = self.passes.iter().map(list).collect();
        Ok(Box::new(lists.into_iter().flatten()))
    }

    /// The input of a pass, if a line alone does not say which pass a record is of.
    fn source_to_name(&self, pass: &Pass) -> Option<String> {
        let stored = pass.manifest.as_ref().filter(|_| self.passes.len() > 1)?;
        Some(stored.manifest.source.clone())
    }

    /// What `make` gives for the key and ordinal of each record of a pass that stands so.
    fn records<T: 'h>(
        &self,
        Pass { visit, manifest }: &Pass,
        standing: Standing,
        make: fn(&[u8], u64) -> T,
    ) -> Stream<'h, T> {
        let Some(stored) = manifest else { return Box::new(std::iter::empty()) };
        let mut keys = KeyReader::new(self.history.key_blocks(stored.id, None));
        // A running job may commit more meanwhile, but the keys must agree with the balance.
        let committed = visit.partitions.iter().map(|own| own.next() - own.counts.read..own.next());
        let committed: Vec<_> = committed.collect();
        let is_committed = move |ordinal: u64| {
            let at = committed.partition_point(|range| range.end <= ordinal);
            committed.get(at).is_some_and(|range| range.contains(&ordinal))
        };
        let counts = is_committed.clone();
        let chunks = self.history.fates(visit.id, None);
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
        Box::new(std::iter::from_fn(move || next().transpose()))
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

/// Whether this input goes to a table in another database, and its last attempt was killed.
fn may_lag(stored: &StoredManifest, executions: &[JobExecution]) -> bool {
    let is_elsewhere =
        matches!(stored.manifest.destination, Some(Destination::Table { database: Some(_), .. }));
    let was_killed = executions.last().is_some_and(|last| {
        let step = last.steps.iter().rfind(|step| step.slot.visit == stored.visit);
        step.is_some_and(|step| {
            step.is_lost() || (step.status.is_open() && last.status == BatchStatus::Unknown)
        })
    });
    is_elsewhere && was_killed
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
