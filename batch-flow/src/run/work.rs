//! The work of a chunk step or a task: fence, pin or compare, and commit.

use batch_core::{
    Context, Error, ManifestId, Result,
    connector::{Input, Notice, Pinned},
    ledger::Manifest,
    store::{Progress, Slot},
};

use super::{
    Recorder, RejectLimit, Shift, Stored, Totals, Turns, attempt::Attempt, overall, redact,
    visit::Open,
};
use crate::{
    Event, Step,
    chunk::Portion,
    idempotency,
    launch::{self, Scope, is_keyless},
    lock,
    step::{Work, remove_marker},
};

impl Attempt<'_> {
    /// Commits all that is left of a visit. It ends without a completion only if there is no input.
    pub(super) fn commit_all(&self, open: &mut Open<'_>) -> Result<()> {
        self.commit_rest(open)?;
        if open.progress.completion.is_none() {
            return Ok(());
        }
        remove_marker(&open.cx, &open.progress);
        if let Err(error) = self.erase_commits_in_target(open) {
            // The step's work is committed, so it must not be routed as a failure.
            let note = format!("the target still holds a copy of the step's last commit: {error}");
            open.cx.notify(Notice::Note(&note));
        }
        Ok(())
    }

    /// Fences the target of a complete visit, so that it erases its copies of the visit's commits.
    fn erase_commits_in_target(&self, open: &Open<'_>) -> Result<()> {
        let (lease, last) = if open.progress.range.is_some() {
            let visits = self.session.store.call(|history| history.visits(self.lease.instance))?;
            let visit = visits.into_iter().find(|visit| visit.id == open.progress.slot.visit);
            (self.lease.closing(), visit.and_then(|mut visit| visit.partitions.pop()))
        } else {
            (self.lease, None)
        };
        let last = last.as_ref().unwrap_or(&open.progress);
        self.session.fence_target(open.step, &open.cx, &lease, last).map(drop)
    }

    fn commit_rest(&self, open: &mut Open<'_>) -> Result<()> {
        let (session, step, cx, totals) =
            (self.session, open.step, &open.cx.clone(), &Totals::of(&[]));
        let recorder = Recorder { session, step, cx, lease: self.lease, id: open.id, totals };
        let planned = open.arrival.planned;
        open.in_doubt = planned.is_some();
        let partitions = match &open.progress {
            Progress { range: Some(_), slot, .. } => recorder.gather(slot.visit)?,
            done @ Progress { completion: Some(_), .. } => vec![done.clone()],
            only => vec![recorder.caught_up(only.clone())?],
        };
        totals.learn(&partitions, |_, _| {});
        (open.progress, open.in_doubt) = (overall(&partitions), false);
        open.before = open.progress.counts;
        if open.progress.completion.is_some() {
            return Ok(());
        }
        if let Some(planned) = planned {
            if open.progress.seq > 0 && !planned.has_commits() {
                let message = "a commit of the last attempt has only now come to light";
                return Err(Error::transient(message));
            }
            if !self.compared.contains(&planned.visit.id) {
                session.attempt(step, || launch::verify(planned, cx))?;
            }
        }

        let fresh = match step.pinned_input().filter(|_| open.progress.seq == 0) {
            Some(input) => match self.pin(open, input)? {
                None => return Ok(()),
                pinned => pinned,
            },
            None => None,
        };
        let stored = planned.and_then(|planned| planned.manifest.as_ref());
        let manifest = (fresh.as_ref().map(|(id, pinned)| (*id, &pinned.manifest)))
            .or(stored.map(|stored| (stored.id, &stored.manifest)));
        let limit =
            manifest.map_or(RejectLimit::NONE, |(_, own)| self.scope.reject_limit(step, own));
        let findings = fresh.as_ref().map(|(_, pinned)| &*pinned.findings);
        if let Some(findings) = findings.filter(|own| limit.is_exceeded_by(own.rejected())) {
            recorder.save_blocking(|| findings.rejects())?;
            let stored = Stored::Rejects(self.lease.instance);
            return Err(limit.exceeded(findings.rejected(), findings.rejects().flatten(), stored));
        }
        if let Some((_, pinned)) = &fresh {
            self.split(open, &recorder, pinned)?;
        }

        let idempotency_prefix = idempotency::prefix(
            self.lease.repository,
            open.progress.slot.visit,
            manifest.map(|(_, manifest)| manifest),
            self.past.as_ref(),
            open.started_at,
        );
        let cx = &Context { idempotency_prefix, ..cx.clone() };
        let recorder = Recorder { cx, ..recorder };
        match (&step.work, manifest) {
            (Work::Task(task), _) => open.commit(&recorder, limit, |turns| {
                turns.until_complete(|progress, turn| task.run(cx, &self.lease, progress, turn))
            }),
            (Work::Chunk(pipeline), Some((id, manifest))) => {
                let (pipeline, progress) = (&**pipeline, open.progress.clone());
                let (visit, kept) = (progress.slot.visit, &*session.kept(step, id));
                let shift = Shift { recorder, pipeline, visit, manifest, findings, kept, limit };
                let (done, total) = (progress.counts.read, manifest.records);
                session.audience.tell(&Event::Reading { step: &step.name, done, total });
                match progress.range {
                    Some(_) => shift.lead(open, id),
                    None => open.commit(&recorder, limit, |turns| {
                        shift.run(Portion::Whole, &progress, turns)
                    }),
                }
            }
            _ => Err(Error::failed("it has commits, but the history has no manifest for them")),
        }
    }

    /// Records the partitions of a fresh pin, in place of those of an attempt that committed nothing.
    fn split(&self, open: &mut Open<'_>, recorder: &Recorder<'_>, pinned: &Pinned) -> Result<()> {
        let (ranges, visit) = (recorder.ranges(pinned)?, open.progress.slot.visit);
        if !ranges.is_empty() || open.progress.range.is_some() {
            self.session.store.write(|crew| crew.split(&self.lease, visit, &ranges))?;
            let first = Progress::start(Slot { visit, partition: 0 });
            open.progress = Progress { range: ranges.first().cloned(), ..first };
        }
        Ok(())
    }

    /// Pins the input of a visit that has committed nothing, and stores the manifest.
    fn pin(&self, open: &mut Open<'_>, input: &dyn Input) -> Result<Option<(ManifestId, Pinned)>> {
        let (session, step) = (self.session, open.step);
        let early = lock(&self.pinned).take_if(|(name, _)| *name == step.name);
        let pinned = match early {
            Some((_, pinned)) => pinned,
            None => session.attempt(step, || launch::pin(step, input, &open.cx)),
        };
        let Some(pinned) = pinned? else { return Ok(None) };
        if (open.arrival.doomed || step.rerun) && is_keyless(&pinned.manifest) {
            return Err(Error::failed(
                "it appends rows without a key, and a restart would do so again",
            )
            .with_hint("give its target a key"));
        }

        let manifest = redact::manifest(&session.parameters, &pinned.manifest);
        open.notes.clone_from(&manifest.notes);
        let visit = open.progress.slot.visit;
        let own = open.arrival.planned.and_then(|planned| planned.manifest.as_ref());
        let current = own.filter(|own| {
            own.visit == visit && unversioned(&own.manifest) == unversioned(&manifest)
        });
        if let Some(current) = current {
            return Ok(Some((current.id, pinned)));
        }
        let revised = || self.earlier.as_ref()?.last_manifest(&step.name);
        let supersedes = own.or_else(revised).map(|stored| stored.id);
        let id = session.store.write(|repository| {
            let keys = pinned.findings.key_blocks();
            repository.save_manifest(&self.lease, visit, supersedes, &manifest, keys)
        })?;
        session.attempt(step, || {
            session.check_stored_files(&self.scope, (step, input), &open.cx, &pinned)
        })?;
        Ok(Some((id, pinned)))
    }
}

pub(crate) fn unversioned(manifest: &Manifest) -> Manifest {
    let mut manifest = Manifest { version: String::new(), ..manifest.clone() };
    manifest.parts.iter_mut().for_each(|part| part.version.clear());
    manifest
}

impl Open<'_> {
    /// Makes the commits of a visit that is not split.
    fn commit(
        &mut self,
        recorder: &Recorder<'_>,
        limit: RejectLimit,
        work: impl FnOnce(&Turns<'_>) -> Result<()>,
    ) -> Result<()> {
        recorder.with_turns(limit, self.progress.clone(), |turns| {
            let result = work(turns);
            (self.progress, self.in_doubt) = (turns.progress(), turns.in_doubt());
            result
        })
    }
}

impl Scope {
    pub(crate) fn reject_limit(&self, step: &Step, manifest: &Manifest) -> RejectLimit {
        let limit = self.allowances.max_rejects(step);
        RejectLimit { limit, records: manifest.records }
    }
}
