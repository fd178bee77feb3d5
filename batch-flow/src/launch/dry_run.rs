//! A launch that changes nothing.

use std::{
    path::Path,
    sync::{Mutex, PoisonError},
};

use batch_core::{
    Counts, Error, ErrorReport, InstanceId, JobInstance, Result, VisitId,
    connector::{Findings, OpenCache, Opening},
    ledger::{Manifest, StoredManifest},
    restart::flatten,
    store::{Progress, Slot},
};
use serde::Serialize;

use super::{Launcher, decide::decide, exclusion::check_exclusive};
use crate::{
    Job, Launch, LaunchError, Rehearsal,
    commit::{CommitQueue, Journal, Portion, Tally, overall, run_chunks},
    conflict,
    input::{self, Leftovers},
    lock, redact,
    scope::{ExecutionScope, LaunchScope, StepScope, Stored, work_dir},
};

/// What a launch would do.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct DryRun {
    /// The instance that the launch would restart; none if it would create one.
    pub instance: Option<InstanceId>,
    /// The revision that the launch would run.
    pub revision: u32,
    /// The job's chunk steps, on whatever route, except those that a restart would leave as they are.
    pub steps: Vec<Rehearsal>,
    /// The sum of the steps' counts.
    pub totals: Counts,
    /// The notes of pins, sources and targets.
    pub notes: Vec<String>,
    /// Why the launch would fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorReport>,
}

impl Launcher {
    /// Makes the same checks as a launch, and reads and checks every chunk step that can be pinned.
    /// No task runs, and nothing is written, recorded or fenced.
    pub fn dry_run(&self, job: &Job, launch: &Launch) -> Result<DryRun, LaunchError> {
        let launch = LaunchScope { is_dry_run: true, ..self.scope(job, launch)? };
        let not_started = |seen, error| LaunchError::not_started(seen, &launch.parameters, &error);
        let seen = launch.store.latest(&launch.key).map_err(|error| not_started(None, error))?;
        dry_run(&launch, seen.as_ref()).map_err(|error| not_started(seen.as_ref(), error))
    }
}

fn dry_run(launch: &LaunchScope<'_>, seen: Option<&JobInstance>) -> Result<DryRun> {
    if let Some(instance) = seen.filter(|instance| conflict::is_running(instance))
        && let Some(last) = launch.store.call(|history| history.executions(instance.id))?.last()
    {
        return Err(conflict::already_running(last));
    }
    let execution = decide(launch, seen, false, |_, _| Ok(None))?;
    check_exclusive(&execution)?;
    // Fresh pins get a folder of their own, so that they cannot replace a real run's snapshot.
    let scratch = launch.options.work_root()?.join(format!("dry-run-{:016x}", crate::random()));
    let rehearsed = rehearse_all(&execution, &scratch);
    work_dir::remove(&scratch);
    rehearsed
}

/// How far the rehearsal of a step got before its error.
enum Failed {
    AtPin(Error),
    AtChunks(Error),
}

fn rehearse_all(execution: &ExecutionScope<'_>, scratch: &Path) -> Result<DryRun> {
    let (launch, first, route) =
        (execution.launch, execution.first_to_run(), flatten(&execution.route));
    let (mut steps, mut failure) = (Vec::new(), None);
    for step in launch.job.steps().into_iter().filter(|step| step.pipeline().is_some()) {
        let is_first = first.is_some_and(|first| first.name == step.name);
        let last_visit = route.iter().rfind(|planned| planned.visit.name == step.name);
        if !is_first && last_visit.is_some_and(|planned| !planned.runs()) {
            continue;
        }
        let rehearsal = Mutex::new(Rehearsal { name: step.name.clone(), ..Rehearsal::default() });
        let scope = StepScope::new(execution, step, &execution.kept_steps());
        match rehearse(scope, scratch, &rehearsal) {
            Ok(()) => {}
            Err(Failed::AtPin(error @ (Error::Refused(..) | Error::Stopped)))
            | Err(Failed::AtChunks(error @ Error::Stopped)) => return Err(error),
            Err(Failed::AtPin(error @ Error::Invalid(_))) if is_first => return Err(error),
            Err(Failed::AtPin(error)) if !is_first => {
                lock(&rehearsal).skipped = Some(redact::error(&launch.parameters, &error).message);
            }
            Err(Failed::AtPin(error) | Failed::AtChunks(error)) => {
                failure.get_or_insert(launch.name_step(step, launch.failure(&error)));
            }
        }
        steps.push(rehearsal.into_inner().unwrap_or_else(PoisonError::into_inner));
    }
    Ok(DryRun {
        instance: execution.instance,
        revision: execution.revision,
        totals: steps.iter().map(|step| step.counts).sum(),
        steps,
        notes: launch.listeners.take_notes(None),
        error: failure,
    })
}

/// Rehearses a step from its checkpoint, or else on a fresh pin.
fn rehearse(
    mut scope: StepScope<'_>,
    scratch: &Path,
    rehearsal: &Mutex<Rehearsal>,
) -> Result<(), Failed> {
    if let Some(planned) = scope.execution.resumed(scope.step)
        && let Some(StoredManifest { manifest, .. }) = &planned.manifest
    {
        if planned.follows_other_work {
            // That work may yet remake the input, so a difference is no refusal.
            let skip = |error: Error| Failed::AtPin(Error::failed(error.to_string()));
            input::verify(&scope, planned).map_err(skip)?;
        }
        return rehearse_chunks(&scope, manifest, None, &planned.visit.partitions, rehearsal)
            .map_err(Failed::AtChunks);
    }
    scope.cx.work_dir = scratch.to_owned();
    let pin = || input::pin_new_files(&scope, scope.pipeline().input(), Leftovers::Leave);
    let Some(pinned) = scope.retrying(pin).map_err(Failed::AtPin)? else {
        lock(rehearsal).skipped = Some("its input is not there".into());
        return Ok(());
    };
    let start = [Progress::start(Slot { visit: VisitId(0), partition: 0 })];
    rehearse_chunks(&scope, &pinned.manifest, Some(&*pinned.findings), &start, rehearsal)
        .map_err(Failed::AtChunks)
}

fn rehearse_chunks(
    scope: &StepScope<'_>,
    manifest: &Manifest,
    findings: Option<&dyn Findings>,
    partitions: &[Progress],
    rehearsal: &Mutex<Rehearsal>,
) -> Result<()> {
    manifest.notes.iter().for_each(|note| scope.launch.listeners.note(&scope.step.name, note));
    let before = overall(partitions);
    scope.notify_reading(before.counts.read, manifest);
    let (tally, cache) =
        (&Tally { scope, before: before.counts, rehearsal }, &OpenCache::default());
    let run = |progress: &Progress, portion| {
        let queue = CommitQueue::new(Journal::DryRun(tally), progress.clone());
        run_chunks(&queue, Opening { manifest, findings, progress, cache }, portion)
    };
    for unfinished in partitions.iter().filter(|progress| progress.left() > Some(0)) {
        run(unfinished, Portion::Partition)?;
    }
    run(&before, if before.range.is_some() { Portion::Finish } else { Portion::Whole })?;

    // The limit is applied only now, so that the rehearsal counts all rejects.
    let (limit, rehearsal) = (scope.reject_limit_on(manifest), lock(rehearsal));
    let rejected = before.counts.rejected + rehearsal.counts.rejected;
    if limit.is_exceeded_by(rejected) {
        return Err(limit.exceeded(rejected, rehearsal.rejects.iter().cloned(), Stored::Nothing));
    }
    Ok(())
}
