//! The work of a chunk step or a task: fence, pin or compare, and commit.

use std::{sync::Mutex, thread};

use batch_core::{
    ChunkSize, Commit, Context, Counts, Error, Input, Manifest, Opening, Pinned, Preview, Progress,
    Reject, Result, StepExecutionId, Stream,
};

use super::{
    Journal, RejectLimit, Sealed, Stored, Terms, Turns, attempt::Attempt, redact, visit::Open,
};
use crate::{
    Event, Step,
    chunk::{Pipeline, Run},
    launch::{self, Session, is_keyless},
    lock,
    step::{Work, unwinding},
};

/// More would only keep more chunks in memory, unless processors are slow.
const DEFAULT_THREADS: usize = 2;

impl Attempt<'_> {
    /// Commits all that is left of a visit. It ends without a completion only if there is no input.
    pub(super) fn commit_all(&self, open: &mut Open<'_>) -> Result<()> {
        let (session, step, cx) = (self.session, open.step, &open.cx.clone());
        let journal = &Recorder { attempt: self, step, cx, id: open.id, counts: Mutex::default() };
        let planned = open.arrival.planned;
        open.in_doubt = planned.is_some();
        if open.progress.completion.is_none()
            && session.fence_slot(step, cx, &self.lease, &open.progress)?
        {
            open.progress = journal.settled(&open.progress)?;
        }
        open.in_doubt = false;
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
        let manifest = (fresh.as_ref().map(|pinned| &pinned.manifest))
            .or(stored.map(|stored| &stored.manifest));
        let limit = manifest.map_or(RejectLimit::NONE, |own| session.reject_limit(step, own));
        let findings = fresh.as_ref().map(|pinned| &*pinned.findings);
        if let Some(findings) = findings.filter(|own| limit.is_exceeded_by(own.rejected())) {
            journal.save_blocking(|| findings.rejects())?;
            let stored = Stored::Rejects(self.lease.instance);
            return Err(limit.exceeded(findings.rejected(), findings.rejects().flatten(), stored));
        }

        session.with_backoff(step, |backoff| {
            let (lease, execution) = (self.lease, open.id);
            let terms = Terms { cx, step, lease, execution, limit, backoff, journal };
            let turns = Turns::new(terms, open.progress.clone());
            let result = match (&step.work, manifest) {
                (Work::Task(task), _) => {
                    turns.until_complete(|progress, turn| task.run(cx, &lease, progress, turn))
                }
                (Work::Chunk(pipeline), Some(manifest)) => {
                    let opening = Opening { manifest, findings, progress: &open.progress };
                    session.run_chunks(step, &**pipeline, cx, opening, &turns, None)
                }
                _ => Err(Error::failed("it has commits, but the history has no manifest for them")),
            };
            (open.progress, open.in_doubt) = (turns.progress(), turns.in_doubt());
            open.counts = *lock(&journal.counts);
            result
        })
    }

    /// Pins the input of a visit that has committed nothing, and stores the manifest.
    fn pin(&self, open: &Open<'_>, input: &dyn Input) -> Result<Option<Pinned>> {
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
        let visit = open.progress.slot.visit;
        let own = open.arrival.planned.and_then(|planned| planned.manifest.as_ref());
        let is_current = own.is_some_and(|own| {
            own.visit == visit && unversioned(&own.manifest) == unversioned(&manifest)
        });
        if !is_current {
            let revised = || self.earlier.as_ref()?.last_manifest(&step.name);
            let supersedes = own.or_else(revised).map(|stored| stored.id);
            session.store.write(|repository| {
                let keys = pinned.findings.key_blocks();
                repository.save_manifest(&self.lease, visit, supersedes, &manifest, keys)
            })?;
        }
        Ok(Some(pinned))
    }
}

fn unversioned(manifest: &Manifest) -> Manifest {
    let mut manifest = Manifest { version: String::new(), ..manifest.clone() };
    manifest.parts.iter_mut().for_each(|part| part.version.clear());
    manifest
}

impl Session<'_> {
    pub(crate) fn reject_limit(&self, step: &Step, manifest: &Manifest) -> RejectLimit {
        let limit = self.launch.max_rejects.unwrap_or(step.max_rejects);
        RejectLimit { limit, records: manifest.records }
    }

    pub(crate) fn run_chunks(
        &self,
        step: &Step,
        pipeline: &dyn Pipeline,
        cx: &Context,
        opening: Opening<'_>,
        turns: &Turns<'_>,
        preview: Option<&Mutex<Preview>>,
    ) -> Result<()> {
        let (done, total) = (opening.progress.counts.read, opening.manifest.records);
        self.audience.tell(&Event::Reading { step: &step.name, done, total });
        let mut size = ChunkSize::default();
        size.records = self.launch.chunk_size.or(step.chunk_size).unwrap_or(size.records);
        let cores = || thread::available_parallelism().map_or(1, usize::from);
        let threads = step.threads.unwrap_or_else(|| cores().min(DEFAULT_THREADS));
        unwinding(|| pipeline.run(&Run { cx, opening, turns, size, threads, preview }))
    }
}

/// Keeps a step execution's commits in the repository.
struct Recorder<'a> {
    attempt: &'a Attempt<'a>,
    step: &'a Step,
    cx: &'a Context,
    id: StepExecutionId,
    counts: Mutex<Counts>,
}

impl Recorder<'_> {
    fn settled(&self, known: &Progress) -> Result<Progress> {
        let Attempt { session, lease, .. } = self.attempt;
        session.store.call(|repository| repository.settle(lease, known.slot))
    }

    fn save_blocking<'r>(&self, rejects: impl Fn() -> Stream<'r, Reject>) -> Result<()> {
        let Attempt { session, lease, .. } = self.attempt;
        session.store.write(|repository| {
            let hidden = rejects().map(|reject| Ok(redact::reject(&session.parameters, reject?)));
            repository.save_blocking(lease, self.id, Box::new(hidden))
        })
    }
}

impl Journal for Recorder<'_> {
    fn record(&self, commit: &Commit) -> Result<()> {
        self.attempt.session.store.write(|repository| repository.record(commit))
    }

    fn settle(&self, known: &Progress) -> Result<Progress> {
        self.attempt.session.fence_slot(self.step, self.cx, &self.attempt.lease, known)?;
        self.settled(known)
    }

    fn landed(&self, Sealed { progress, counts, rejects }: &Sealed) {
        *lock(&self.counts) += *counts;
        // A crash here stops the run before its next chunk.
        let _ = self.attempt.session.store.commit_point();
        let (audience, step) = (&self.attempt.session.audience, self.step.name());
        rejects.iter().for_each(|reject| audience.tell(&Event::Reject { step, reject }));
        audience.tell(&Event::Chunk { step, counts: *counts, totals: progress.counts });
    }

    fn block(&self, rejects: &[Reject]) -> Result<()> {
        self.save_blocking(|| Box::new(rejects.iter().cloned().map(Ok)))
    }
}
