//! What became of each record, from the history alone: no source file is needed.

mod balance;
mod hidden;
mod pages;
mod rejects_file;
mod rejects_input;
#[cfg(feature = "xlsx")]
mod rejects_workbook;
mod replay;
mod search;
mod table;
mod trace;
#[cfg(feature = "database")]
mod verify;

use std::collections::BTreeSet;

pub use balance::{Balance, RecordState};
use batch_core::{
    BatchStatus, Counts, Error, InstanceId, JobExecution, JobInstance, NodeKind, Refusal, Remedy,
    Result, Setting, Visit,
    ledger::{Change, Destination, LeftOut, Manifest, StoredManifest, StoredReject},
    nearest,
    store::{ChangeFilter, History, Stream},
};
pub use search::key_names;
pub use table::{TableLedger, TraceGap};
pub use trace::{TraceEntry, TraceOutcome};
#[cfg(feature = "database")]
pub use verify::Verification;

use crate::input::ReadPlan;

/// What one chunk step of one instance did with each record.
///
/// A step in a loop is visited several times. Each visit is a *pass*, and the ledger covers them all.
pub struct Ledger<'h> {
    history: &'h dyn History,
    instance: JobInstance,
    /// The passes, oldest first. There is at least one.
    passes: Vec<Pass>,
}

/// One visit to the step, with its input if it has pinned one.
struct Pass {
    visit: Visit,
    manifest: Option<StoredManifest>,
}

/// The lines of an input that are neither a header nor a record. A manifest of version 0.1 does not
/// list them, so they are worked out from the text that it kept.
pub fn left_out(manifest: &Manifest) -> Vec<LeftOut> {
    if !manifest.left_out.is_empty() {
        return manifest.left_out.clone();
    }
    let has_lead = manifest.options.contains_key("lead");
    ReadPlan::of(manifest).map(|plan| plan.left_out(has_lead)).unwrap_or_default()
}

impl<'h> Ledger<'h> {
    /// Opens the ledger of `step`. Without a name it takes the only chunk step, or the only one that
    /// writes to a table.
    pub fn open(history: &'h dyn History, id: InstanceId, step: Option<&str>) -> Result<Self> {
        let instance = history.instance(id)?.ok_or_else(|| {
            Error::invalid(format!("{} has no instance {id}", history.location()))
                .with_hint(format!("{} shows those that it has", Remedy::ListInstances))
        })?;
        let (manifests, mut visits) = (history.manifests(id)?, history.visits(id)?);
        visits.retain(|visit| visit.kind == NodeKind::Chunk);
        let name = choose_step(id, step, &visits, &manifests)?;
        visits.retain(|visit| visit.name == name);
        // If a restart has taken all of the step's visits off the route, the last one counts.
        if visits.iter().any(|visit| visit.on_route) {
            visits.retain(|visit| visit.on_route);
        } else {
            visits.drain(..visits.len() - 1);
        }
        let pass = |visit: Visit| Pass { manifest: visit.manifest_in(&manifests).cloned(), visit };
        Ok(Self { history, instance, passes: visits.into_iter().map(pass).collect() })
    }

    /// Drops the passes before the last completed visit to `step`, but always keeps the last pass.
    /// This way, a step in a loop that reports rejects sees each pass once.
    pub(crate) fn since(mut self, step: &str) -> Result<Self> {
        let visits = self.history.visits(self.instance.id)?;
        let is_report =
            |visit: &&Visit| visit.on_route && visit.name == step && visit.has_completion();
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

    /// The last input that the step has pinned, if it has pinned any.
    pub fn manifest(&self) -> Option<&StoredManifest> {
        self.manifests().next_back()
    }

    /// The input of each pass that has pinned one, oldest first.
    pub fn manifests(&self) -> impl DoubleEndedIterator<Item = &StoredManifest> {
        self.passes.iter().filter_map(|pass| pass.manifest.as_ref())
    }

    /// The counts that the step has committed, summed over its passes.
    pub fn totals(&self) -> Counts {
        self.passes.iter().map(|pass| pass.visit.totals()).sum()
    }

    /// Whether the table may hold a chunk that the ledger lacks, or one for each partition.
    ///
    /// A table in another database commits each chunk before the history does, so the ledger may
    /// lag if the step's process was killed. Recovering, restarting or abandoning the instance
    /// with its job brings the history up to date.
    pub fn may_lag(&self) -> Result<bool> {
        let Some(stored) = self.manifest() else { return Ok(false) };
        Ok(may_lag(stored, &self.history.executions(self.instance.id)?))
    }

    /// The rejects by pass and line, including those over the limit. If there are several passes, each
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
        self.check_not_purged()?;
        let lists: Vec<_> = self.passes.iter().map(list).collect();
        Ok(Box::new(lists.into_iter().flatten()))
    }

    /// The name of a pass's input, if there are several passes and a line number is thus ambiguous.
    fn source_to_name(&self, pass: &Pass) -> Option<String> {
        let stored = pass.manifest.as_ref().filter(|_| self.passes.len() > 1)?;
        Some(stored.manifest.source.clone())
    }

    /// Fails if the keys, rejects and changes were purged.
    fn check_not_purged(&self) -> Result<()> {
        let Some(at) = self.instance.purged_at else { return Ok(()) };
        let (id, day) = (self.instance.id, at.date_naive());
        let message =
            format!("the keys, rejects and changes of instance {id} were purged on {day}");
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

/// The name of the step that [`Ledger::open`] takes, among an instance's visits to chunk steps.
fn choose_step(
    id: InstanceId,
    wanted: Option<&str>,
    visits: &[Visit],
    manifests: &[StoredManifest],
) -> Result<String> {
    let names = Vec::from_iter(BTreeSet::from_iter(visits.iter().map(|visit| visit.name.as_str())));
    let writes_table = |name: &str| {
        let mut of_step = manifests.iter().filter(|stored| stored.step == name);
        of_step.any(|stored| matches!(stored.manifest.destination, Some(Destination::Table { .. })))
    };
    let fits = |name: &&&str| {
        wanted.map_or_else(|| names.len() == 1 || writes_table(name), |step| step == **name)
    };
    if let [name] = names.iter().filter(fits).collect::<Vec<_>>()[..] {
        return Ok((*name).to_owned());
    }
    let choice = format!("pick one with {}: {}", Setting::Step, names.join(", "));
    Err(match wanted {
        _ if names.is_empty() => {
            Error::invalid(format!("instance {id} has not come to a step that reads records"))
        }
        None => Error::invalid(format!("instance {id} has several steps that read records"))
            .with_hint(choice),
        Some(step) => {
            let near = nearest(step, names.iter().copied());
            Error::invalid(format!("instance {id} has not read records in a step {step:?}"))
                .with_hint(near.map_or(choice, |near| format!("did you mean {near:?}?")))
        }
    })
}

/// The index in `manifest.parts` of the file that a reject names.
fn part_of(manifest: &Manifest, file: Option<&str>) -> usize {
    manifest.parts.iter().position(|part| Some(&*part.path) == file).unwrap_or(0)
}
