//! Writing the in-memory repository.

use std::{
    thread,
    time::{Duration, Instant},
};

use batch_core::{
    Action, BatchStatus, Counts, Error, ErrorReport, ExecutionContext, Exit, ExitStatus,
    InstanceId, JobExecution, JobInstance, ManifestId, Owner, RecordedRefusal, Result,
    StepExecution, StepExecutionId, Visit, VisitId,
    ledger::{ChunkFates, KeyBlock, Manifest, Part, Reject, StoredManifest, StoredReject},
    store::{
        Claim, Claimant, Claimed, Commit, Completion, ExecutionEnd, JobRepository, Lease, Liveness,
        Progress, Purge, Slot, StepEnd, StepStart, Stream,
    },
};
use chrono::{DateTime, Utc};

use super::{
    MemoryRepository,
    state::{ExecutionRow, State, VisitRow, missing},
};

const WATCH_POLL: Duration = Duration::from_millis(2);

impl JobRepository for MemoryRepository {
    fn claim(&self, claim: &Claim<'_>) -> Result<Option<Claimed>> {
        let mut state = self.connect()?;
        let key = match &claim.instance {
            Claimant::New { key, .. } => *key,
            Claimant::Restart(seen) => &seen.key,
        };
        let id = match state.win(claim) {
            Some(instance) => state.add_execution(claim, instance)?,
            None => {
                let same = |row: &&ExecutionRow| {
                    row.token == claim.token && state.instances[&row.execution.instance].key == *key
                };
                let Some(made) = state.executions.values().rfind(same) else { return Ok(None) };
                made.execution.id
            }
        };
        let owned = state.owned(id)?;
        let JobExecution { instance, term, .. } = owned.execution;
        Ok(Some(owned.life.grant(self, Lease::of_owner(self.id, instance, id, term))))
    }

    fn watch(&self, execution: &JobExecution) -> Result<Liveness> {
        let began = Instant::now();
        loop {
            match self.connect()?.owned(execution.id)? {
                owned if !owned.execution.status.is_open() => return Ok(Liveness::Ended),
                owned if owned.is_lost() => return Ok(Liveness::Lost),
                owned if owned.life.renewed > began => return Ok(Liveness::Alive),
                _ => {}
            }
            thread::sleep(WATCH_POLL);
        }
    }

    fn close_lost(&self, execution: &JobExecution) -> Result<()> {
        let why = "its process died, or stood still for too long";
        let error = Some(Error::failed(why).report());
        let (status, exit) = (BatchStatus::Failed, ExitStatus::new(Exit::LOST).described(why));
        self.connect()?.close(execution.id, &ExecutionEnd { status, exit, error }, Utc::now())
    }

    fn end_execution(&self, lease: &Lease, end: &ExecutionEnd, at: DateTime<Utc>) -> Result<()> {
        let mut state = self.connect()?;
        let execution = &state.owned(lease.execution)?.execution;
        let made_before = execution.status == end.status && execution.exit == end.exit;
        if execution.term != lease.term || !(execution.status.is_open() || made_before) {
            return Err(Error::Fenced);
        }
        state.close(lease.execution, end, at)
    }

    fn start_step(&self, lease: &Lease, start: &StepStart) -> Result<(StepExecutionId, Progress)> {
        let mut state = self.connect_under(lease)?;
        let same = |(_, at): &(_, &(_, _, _))| (at.0, at.1) == (lease.execution, start.number);
        if let Some((&id, _)) = state.steps.iter().find(same) {
            let slot = state.step(id)?.slot;
            return Ok((id, state.progress(slot)?.clone()));
        }
        if !state.owned(lease.execution)?.execution.status.is_open() {
            return Err(Error::Fenced);
        }
        let Visit { id: visit, name, kind, status, exit, .. } =
            state.open_visit(lease.instance, &start.visit)?;
        let id = StepExecutionId(state.steps.len() as i64 + 1);
        let slot = Slot { visit, partition: 0 };
        let execution = &mut state.owned(lease.execution)?.execution;
        let index = execution.steps.len();
        execution.status = status;
        execution.steps.push(StepExecution {
            id,
            slot,
            name,
            kind,
            status,
            exit,
            error: None,
            counts: Counts::default(),
            started_at: start.at,
            ended_at: None,
        });
        state.steps.insert(id, (lease.execution, start.number, index));
        Ok((id, state.progress(slot)?.clone()))
    }

    fn end_step(&self, lease: &Lease, step: StepExecutionId, end: &StepEnd) -> Result<()> {
        let mut state = self.connect_under(lease)?;
        state.offers.remove(&step);
        let step = state.step(step)?;
        if step.status.is_open() {
            let StepEnd { status, exit, error, failure_handled, published, at } = end.clone();
            (step.status, step.exit) = (status, exit.clone());
            (step.error, step.ended_at) = (error, Some(at));
            let id = step.slot.visit;
            let visit = &mut state.ledger(id)?.visit;
            (visit.status, visit.exit) = (status, exit);
            (visit.failure_handled, visit.published) = (failure_handled, published);
        }
        Ok(())
    }

    fn leave_route(&self, lease: &Lease, visits: &[VisitId]) -> Result<()> {
        for VisitRow { visit, .. } in self.connect_under(lease)?.visits.values_mut() {
            visit.on_route &= visit.instance != lease.instance || !visits.contains(&visit.id);
        }
        Ok(())
    }

    fn save_manifest(
        &self,
        lease: &Lease,
        visit: VisitId,
        supersedes: Option<ManifestId>,
        manifest: &Manifest,
        keys: Stream<'_, KeyBlock>,
    ) -> Result<ManifestId> {
        let keys = keys.collect::<Result<_>>()?;
        let mut state = self.connect_under(lease)?;
        let current = state.ledger(visit)?.visit.manifest.and_then(|id| state.manifests.get(&id));
        if let Some((current, _)) = current
            && (current.supersedes, &current.manifest) == (supersedes, manifest)
        {
            return Ok(current.id);
        }
        let id = ManifestId(state.manifests.len() as i64 + 1);
        let row = &mut state.ledger(visit)?.visit;
        row.manifest = Some(id);
        let (instance, step, pinned_at) = (row.instance, row.name.clone(), crate::now());
        let manifest = manifest.clone();
        let stored = StoredManifest { id, supersedes, instance, visit, step, pinned_at, manifest };
        state.manifests.insert(id, (stored, keys));
        Ok(id)
    }

    fn save_parts(&self, manifest: ManifestId, parts: &[Part]) -> Result<()> {
        let mut state = self.connect()?;
        let row =
            state.manifests.get_mut(&manifest).ok_or_else(|| missing("manifest", manifest))?;
        row.0.manifest.parts = parts.to_vec();
        Ok(())
    }

    fn save_blocking(
        &self,
        lease: &Lease,
        step: StepExecutionId,
        rejects: Stream<'_, Reject>,
    ) -> Result<()> {
        let blocking = rejects.map(|reject| Ok(StoredReject { reject: reject?, blocking: true }));
        let blocking: Vec<_> = blocking.collect::<Result<_>>()?;
        let mut state = self.connect_under(lease)?;
        let visit = state.step(step)?.slot.visit;
        let stored = &mut state.ledger(visit)?.rejects;
        stored.retain(|reject| !reject.blocking);
        stored.extend(blocking);
        Ok(())
    }

    fn record(&self, commit: &Commit) -> Result<()> {
        let slot = commit.progress.slot;
        let mut state = self.connect_holding(&commit.lease, slot)?;
        let (stored, seq) = (state.progress(slot)?.seq, commit.progress.seq);
        if stored >= seq {
            return Ok(());
        }
        if stored + 1 < seq {
            return Err(Error::failed(format!("commit {seq} cannot follow commit {stored}")));
        }
        commit.check_limit(state.ledger(slot.visit)?.visit.totals().rejected)?;
        state.step(commit.step)?.counts += commit.counts;
        if !commit.lease.partition_term.is_taken() {
            state.owned(commit.lease.execution)?.life.renewed = Instant::now();
        }
        let progress = state.progress(slot)?;
        *progress = Progress { partition_term: progress.partition_term, ..commit.progress.clone() };
        let VisitRow { fates, rejects, changes, row_keys, .. } = state.ledger(slot.visit)?;
        if commit.counts.read > 0 {
            let (first, step) = (commit.first(), commit.step);
            let at = fates.partition_point(|earlier| earlier.first < first);
            fates.insert(at, ChunkFates { first, step, fates: commit.fates.clone() });
        }
        let committed = commit.rejects.iter().cloned();
        rejects.extend(committed.map(|reject| StoredReject { reject, blocking: false }));
        row_keys.extend(commit.row_keys.clone());
        row_keys.sort_by_key(|block| block.first);
        changes.extend(commit.changes.to_vec()?);
        Ok(())
    }

    fn confirm_progress(&self, lease: &Lease, slot: Slot) -> Result<Progress> {
        Ok(self.connect_holding(lease, slot)?.progress(slot)?.clone())
    }

    fn record_refusal(&self, instance: InstanceId, by: &Owner, error: &ErrorReport) -> Result<()> {
        let refusal = RecordedRefusal { at: Utc::now(), owner: by.clone(), error: error.clone() };
        self.connect()?.refusals.push((instance, refusal));
        Ok(())
    }

    fn record_action(&self, instance: InstanceId, action: &Action) -> Result<()> {
        let (mut state, entry) = (self.connect()?, (instance, action.clone()));
        if !state.actions.contains(&entry) {
            state.actions.push(entry);
        }
        Ok(())
    }

    fn request_stop(&self, execution: &JobExecution) -> Result<()> {
        self.connect()?.owned(execution.id)?.stop = true;
        Ok(())
    }

    fn abandon(&self, seen: &JobInstance, reason: &str) -> Result<bool> {
        let mut state = self.connect()?;
        let may = seen.is_unfinished() && state.is_as_seen(seen);
        let instance = state.instance(seen.id)?;
        if may {
            instance.abandoned_because = Some(reason.to_owned());
        }
        let made_before = seen.is_unfinished() && instance.attempts == seen.attempts;
        Ok(made_before && instance.abandoned_because.as_deref() == Some(reason))
    }

    fn purge(&self, purge: &Purge) -> Result<u64> {
        let mut state = self.connect()?;
        let is_due = |instance: &JobInstance| {
            let ended = state.last_execution(instance.id).and_then(|last| last.execution.ended_at);
            let is_finished =
                matches!(instance.status, BatchStatus::Completed | BatchStatus::Abandoned);
            (is_finished || !state.is_latest(instance))
                && instance.purged_at.is_none()
                && purge.job.as_ref().is_none_or(|job| *job == instance.job)
                && ended.is_some_and(|ended| ended < purge.ended_before)
        };
        let all = state.instances.values().map(|instance| state.read(instance));
        let due: Vec<_> = all.filter(is_due).map(|instance| instance.id).collect();
        for &instance in &due {
            state.purge(instance)?;
        }
        Ok(due.len() as u64)
    }
}

impl State {
    /// Drops an instance's ledger, and erases all else that may quote its records.
    fn purge(&mut self, id: InstanceId) -> Result<()> {
        let erase = |error: &mut ErrorReport| {
            (error.message, error.hint) = (ErrorReport::PURGED_MESSAGE.to_owned(), None);
        };
        let mut files = Vec::new();
        for (stored, keys) in self.manifests.values_mut().filter(|row| row.0.instance == id) {
            keys.clear();
            stored.manifest.purge()?;
            files.extend(stored.manifest.parts.iter().cloned());
        }
        for ledger in self.visits.values_mut().filter(|row| row.visit.instance == id) {
            (ledger.fates, ledger.rejects, ledger.changes) = Default::default();
            ledger.row_keys.clear();
            ledger.visit.exit.description.clear();
            ledger.visit.published = ledger.visit.published.kept_by_purge(&files)?;
            for progress in &mut ledger.visit.partitions {
                progress.checkpoint = ExecutionContext::default();
                progress.completion = progress.completion.take().map(|_| Completion::default());
            }
        }
        for row in self.executions.values_mut().filter(|row| row.execution.instance == id) {
            let JobExecution { exit, error, steps, .. } = &mut row.execution;
            let steps = steps.iter_mut().map(|step| (&mut step.exit, &mut step.error));
            for (exit, error) in steps.chain([(exit, error)]) {
                exit.description.clear();
                error.iter_mut().for_each(erase);
            }
        }
        let refusals = self.refusals.iter_mut().filter(|(instance, _)| *instance == id);
        refusals.for_each(|(_, refusal)| erase(&mut refusal.error));
        self.instance(id)?.purged_at = Some(Utc::now());
        Ok(())
    }
}
