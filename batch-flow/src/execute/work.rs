//! The work of a chunk step or a task: fence, pin or compare, and commit.

use batch_core::{
    Error, ManifestId, Result,
    connector::{Findings, Input, Notice, Opening, Pinned},
    ledger::{Manifest, ManifestFlag},
    store::{Progress, Slot},
};

use super::step::StepRun;
use crate::{
    commit::{
        CommitQueue, Journal, KnownProgress, Portion, Recorder, VisitCounts, fence_target, overall,
        run_chunks,
    },
    define::{Work, remove_marker},
    idempotency, input, lock,
    partition::{self, PartitionWorkers},
    redact,
    scope::{StepScope, Stored},
};

/// Commits all that is left of a visit. It ends without a completion only if there is no input.
pub(super) fn commit_visit(run: &mut StepRun<'_>) -> Result<()> {
    let counts = &catch_up(run)?;
    if run.known.progress.completion.is_none() {
        check_plan(run)?;
        match run.scope.step.pinned_input().filter(|_| run.known.progress.seq == 0) {
            Some(input) => {
                let Some((id, pinned)) = pin(run, input)? else { return Ok(()) };
                check_known_rejects(run, counts, &pinned)?;
                record_split(run, &pinned)?;
                commit_rest(run, counts, Some((id, &pinned.manifest)), Some(&*pinned.findings))?;
            }
            None => {
                let stored = run.stored_manifest().map(|stored| (stored.id, &stored.manifest));
                commit_rest(run, counts, stored, None)?;
            }
        }
    }
    remove_marker(&run.scope.cx, &run.known.progress);
    if let Err(error) = erase_commits_in_target(run, counts) {
        // The step's work is committed, so it must not be routed as a failure.
        let note = format!("the target still holds a copy of the step's last commit: {error}");
        run.scope.cx.notify(Notice::Note(&note));
    }
    Ok(())
}

fn recorder<'a>(run: &'a StepRun<'a>, counts: &'a VisitCounts) -> Recorder<'a> {
    Recorder { scope: &run.scope, lease: run.runner.lease, step_execution: run.id, counts }
}

/// Fences the visit's targets, and takes in any commit that an earlier execution has left there.
fn catch_up(run: &mut StepRun<'_>) -> Result<VisitCounts> {
    run.known.in_doubt = run.planned.is_some();
    let nothing = VisitCounts::default();
    let partitions = match &run.known.progress {
        Progress { range: Some(_), .. } => {
            recorder(run, &nothing).catch_up_partitions(run.visit())?
        }
        done @ Progress { completion: Some(_), .. } => vec![done.clone()],
        only => vec![recorder(run, &nothing).catch_up(only.clone())?],
    };
    run.known = KnownProgress { progress: overall(&partitions), in_doubt: false };
    run.before = run.known.progress.counts;
    Ok(VisitCounts::of(&partitions))
}

/// Checks what the launch could not check when it planned the restart.
fn check_plan(run: &StepRun<'_>) -> Result<()> {
    let Some(planned) = run.planned else { return Ok(()) };
    if run.known.progress.seq > 0 && !planned.has_commits() {
        return Err(Error::transient("a commit of the last attempt has only now come to light"));
    }
    let is_compared = run.scope.execution.is_caught_up && !planned.follows_other_work;
    if is_compared { Ok(()) } else { input::verify(&run.scope, planned) }
}

/// Pins the input of a visit that has committed nothing, and stores the manifest.
fn pin(run: &mut StepRun<'_>, input: &dyn Input) -> Result<Option<(ManifestId, Pinned)>> {
    let scope @ StepScope { launch, execution, step, .. } = &run.scope;
    let early = lock(&execution.early_pin).take_if(|early| early.step == step.name);
    let pinned =
        early.map_or_else(|| scope.retrying(|| input::pin(scope, input)), |pin| pin.result);
    let Some(pinned) = pinned? else { return Ok(None) };
    if (run.follows_failure || step.rerun) && pinned.manifest.has(ManifestFlag::Keyless) {
        let message = "it appends rows without a key, and a restart would do so again";
        return Err(Error::failed(message).with_hint("give its target a key"));
    }

    let manifest = redact::manifest(&launch.parameters, &pinned.manifest);
    let (visit, stored) = (run.visit(), run.stored_manifest());
    run.pin_notes.clone_from(&manifest.notes);
    if let Some(stored) = stored
        && stored.visit == visit
        && input::is_same_pin(&stored.manifest, &manifest)
    {
        return Ok(Some((stored.id, pinned)));
    }
    let of_previous_revision = || execution.previous.as_ref()?.last_manifest(&step.name);
    let supersedes = stored.or_else(of_previous_revision).map(|stored| stored.id);
    let id = launch.store.write(|repository| {
        let keys = pinned.findings.key_blocks();
        repository.save_manifest(&run.runner.lease, visit, supersedes, &manifest, keys)
    })?;
    scope.retrying(|| input::check_stored_files(scope, input, &pinned))?;
    Ok(Some((id, pinned)))
}

/// Fails before anything is written if the pin has found more bad records than the limit allows.
fn check_known_rejects(run: &StepRun<'_>, counts: &VisitCounts, pinned: &Pinned) -> Result<()> {
    let (limit, findings) = (run.scope.reject_limit_on(&pinned.manifest), &pinned.findings);
    if !limit.is_exceeded_by(findings.rejected()) {
        return Ok(());
    }
    recorder(run, counts).save_blocking(|| findings.rejects())?;
    let stored = Stored::Rejects(run.runner.lease.instance);
    Err(limit.exceeded(findings.rejected(), findings.rejects().flatten(), stored))
}

/// Records the partitions of a fresh pin, in place of those of an execution that committed nothing.
fn record_split(run: &mut StepRun<'_>, pinned: &Pinned) -> Result<()> {
    let (ranges, visit) = (partition::split(&run.scope, pinned)?, run.visit());
    if !ranges.is_empty() || run.known.progress.range.is_some() {
        run.scope.launch.store.write(|queue| queue.split(&run.runner.lease, visit, &ranges))?;
        let first = Progress::start(Slot { visit, partition: 0 });
        run.known.progress = Progress { range: ranges.first().cloned(), ..first };
    }
    Ok(())
}

/// Runs the visit's transactions up to its completion.
fn commit_rest(
    run: &mut StepRun<'_>,
    counts: &VisitCounts,
    manifest: Option<(ManifestId, &Manifest)>,
    findings: Option<&dyn Findings>,
) -> Result<()> {
    let (lease, progress) = (run.runner.lease, &run.known.progress.clone());
    let mut scope = run.scope.clone();
    let (input, history) = (manifest.map(|(_, input)| input), scope.execution.history.as_deref());
    scope.cx.idempotency_prefix =
        idempotency::prefix(lease.repository, run.visit(), input, history, run.started_at);
    if let Some(input) = input {
        scope.reject_limit = scope.reject_limit_on(input);
    }
    let recorder = Recorder { scope: &scope, lease, step_execution: run.id, counts };
    let queue = CommitQueue::new(Journal::Repository(recorder), progress.clone());
    let committed = match (&scope.step.work, manifest) {
        (Work::Task(task), _) => {
            queue.until_complete(|progress, turn| task.run(&scope.cx, &lease, progress, turn))
        }
        (Work::Chunk(_), Some((id, manifest))) => {
            let opening = Opening { manifest, findings, progress, cache: &scope.open_cache(id) };
            scope.notify_reading(progress.counts.read, manifest);
            if progress.range.is_some() {
                let workers = PartitionWorkers { recorder, opening };
                return partition::run_partitions(workers, id, &mut run.known);
            }
            run_chunks(&queue, opening, Portion::Whole)
        }
        _ => Err(Error::failed("it has commits, but the history has no manifest for them")),
    };
    run.known = queue.known();
    committed
}

/// Fences the target of a complete visit, so that it erases its copies of the visit's commits.
fn erase_commits_in_target(run: &StepRun<'_>, counts: &VisitCounts) -> Result<()> {
    let (lease, progress) = (run.runner.lease, &run.known.progress);
    if progress.range.is_none() {
        return fence_target(&run.scope, &lease, progress).map(drop);
    }
    let partitions = recorder(run, counts).partitions(run.visit())?;
    fence_target(&run.scope, &lease.closing(), partitions.last().unwrap_or(progress)).map(drop)
}
