//! A launch that changes nothing.

use std::sync::Mutex;

use batch_core::{
    BatchStatus, Counts, Error, ErrorReport, ExecutionId, InstanceId, JobInstance, Result,
    StepExecutionId, Term, VisitId,
    connector::{OpenCache, Opening, Preview},
    ledger::Reject,
    store::{Commit, Lease, Progress, Slot},
};
use serde::Serialize;

use super::{
    Action, Intent, Launcher, Scope, Session, flatten, gate, obstacle::Obstacle, operator::running,
    plan, repeats::Leftovers, work_dir::remove_work_dir,
};
use crate::{
    Event, Job, Launch, LaunchError, Step,
    chunk::{Pipeline, Portion, Run},
    lock,
    run::{Journal, RejectLimit, Sealed, Stored, Terms, Turns, overall, redact},
    step::unwinding,
};

const KEPT_REJECTS: usize = 1000;

/// What a launch would do.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct DryRun {
    /// The instance that it would restart; none if it would create one.
    pub instance: Option<InstanceId>,
    /// The revision that it would run.
    pub revision: u32,
    /// Its chunk steps, on whatever route, but for those that a restart would leave as they are.
    pub steps: Vec<Rehearsal>,
    /// The sum of their counts.
    pub totals: Counts,
    /// What pins, sources and targets had to tell.
    pub notes: Vec<String>,
    /// Why it would fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorReport>,
}

/// What one chunk step would do.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Rehearsal {
    /// The step's name.
    pub name: String,
    /// What it would commit, if its reject limit let it.
    pub counts: Counts,
    /// The first thousand of its rejects.
    pub rejects: Vec<Reject>,
    /// Its first rows, as they would be stored.
    pub preview: Preview,
    /// Why it could not be tried, such as that an earlier step makes its input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
}

impl Launcher {
    /// Passes the same gate as a launch, and reads and checks every chunk step that can be pinned.
    /// No task runs, and nothing is written, recorded or fenced.
    pub fn dry_run(&self, job: &Job, launch: &Launch) -> Result<DryRun, LaunchError> {
        let session = self.session(job, launch)?;
        let mut seen = None;
        (session.dry_run(&mut seen)).map_err(|error| {
            LaunchError::not_started(
                Obstacle::or_seen(&error, seen.as_ref()),
                &session.parameters,
                &error,
            )
        })
    }
}

impl Session<'_> {
    fn dry_run(&self, seen: &mut Option<JobInstance>) -> Result<DryRun> {
        *seen = self.latest()?;
        if let Some(instance) = seen.as_ref().filter(|own| own.status.is_open())
            && let Some(last) = self.store.call(|history| history.executions(instance.id))?.last()
            && instance.status != BatchStatus::Unknown
        {
            return Err(running(last));
        }
        let intent = self.decide(seen.as_ref(), false, |_, _| Ok(None))?;
        self.check_exclusive(&intent)?;
        // Fresh pins get a folder of their own, so that they cannot replace a real run's snapshot.
        let work_dir = self.launch.work_root()?.join(format!("dry-run-{:016x}", crate::random()));
        let scratch = Scope { work_dir, ..intent.scope.clone() };
        let rehearsed = self.rehearse_all(&intent, &scratch);
        remove_work_dir(&scratch.work_dir);
        rehearsed
    }

    fn rehearse_all(&self, intent: &Intent<'_>, scratch: &Scope) -> Result<DryRun> {
        let first = plan::upcoming(&self.job.graph, &intent.route).map(Step::name);
        let planned = flatten(&intent.route);
        let (mut steps, mut failure) = (Vec::new(), None);
        for step in self.job.steps() {
            let last = planned.iter().rfind(|own| own.visit.name == step.name);
            let is_first = first == Some(step.name());
            let stands = !is_first && last.is_some_and(|last| last.action == Action::Keep);
            let Some(pipeline) = step.pipeline().filter(|_| !stands) else { continue };
            let mut rehearsal = Rehearsal { name: step.name.clone(), ..Rehearsal::default() };
            match self.rehearse(intent, scratch, (step, pipeline), &mut rehearsal) {
                Ok(()) => {}
                Err(Stage::Pin(error @ (Error::Refused(..) | Error::Stopped)))
                | Err(Stage::Run(error @ Error::Stopped)) => return Err(error),
                Err(Stage::Pin(error @ Error::Invalid(_))) if is_first => return Err(error),
                Err(Stage::Pin(error)) if !is_first => {
                    rehearsal.skipped = Some(redact::error(&self.parameters, &error).message);
                }
                Err(Stage::Pin(error) | Stage::Run(error)) => {
                    failure.get_or_insert(self.blame(step, self.failure(&error)));
                }
            }
            steps.push(rehearsal);
        }
        Ok(DryRun {
            instance: intent.scope.instance,
            revision: intent.scope.revision,
            totals: steps.iter().map(|step| step.counts).sum(),
            steps,
            notes: self.audience.take_notes(None),
            error: failure,
        })
    }

    fn rehearse(
        &self,
        intent: &Intent<'_>,
        scratch: &Scope,
        (step, pipeline): (&Step, &dyn Pipeline),
        rehearsal: &mut Rehearsal,
    ) -> Result<(), Stage> {
        let resumed = intent.resumed(step);
        let resumed = resumed.and_then(|own| Some((own, &own.manifest.as_ref()?.manifest)));
        let scope = if resumed.is_some() { &intent.scope } else { scratch };
        let cx = &self.context(scope, step, &intent.trail());
        let (pinned, nothing);
        let (manifest, findings, partitions) = if let Some((planned, manifest)) = resumed {
            if planned.behind {
                let skip = |error: Error| Stage::Pin(Error::failed(error.to_string()));
                self.attempt(step, || gate::verify(planned, cx)).map_err(skip)?;
            }
            (manifest, None, &planned.visit.partitions[..])
        } else {
            let pin = self.attempt(step, || {
                self.pin_new_files(&intent.scope, (step, pipeline.input()), cx, Leftovers::Leave)
            });
            let Some(found) = pin.map_err(Stage::Pin)? else {
                rehearsal.skipped = Some("its input is not there".into());
                return Ok(());
            };
            (pinned, nothing) =
                (found, [Progress::start(Slot { visit: VisitId(0), partition: 0 })]);
            (&pinned.manifest, Some(&*pinned.findings), &nothing[..])
        };
        manifest.notes.iter().for_each(|note| self.audience.note(&step.name, note));
        let (before, total) = (overall(partitions), manifest.records);
        self.audience.tell(&Event::Reading { step: &step.name, done: before.counts.read, total });

        let repository = self.store.call(|history| history.id()).map_err(Stage::Run)?;
        let instance = scope.instance.unwrap_or(InstanceId(0));
        let lease = Lease::of_owner(repository, instance, ExecutionId(0), Term(0));
        let rehearsal = Mutex::new(rehearsal);
        let journal = &Tally { session: self, step: &step.name, before: before.counts, rehearsal };
        let (preview, kept) = (Mutex::default(), &OpenCache::default());
        let run = |portion, progress: &Progress| {
            self.with_backoff(step, &cx.stop, |backoff| {
                let (execution, limit, others) =
                    (StepExecutionId(0), RejectLimit::NONE, Counts::default());
                let terms = Terms { cx, step, lease, execution, limit, others, backoff, journal };
                let turns = Turns::new(terms, progress.clone());
                turns.use_one_lane();
                let progress = &turns.progress();
                let opening = Opening { manifest, findings, progress, kept };
                let run = Run::new(self, step, cx, portion, opening, &turns);
                unwinding(|| pipeline.run(&Run { preview: Some(&preview), ..run }))
            })
        };
        let mut unfinished = partitions.iter().filter(|own| own.left() > Some(0));
        let last = if before.range.is_some() { Portion::Finish } else { Portion::Whole };
        let result = (unfinished.try_for_each(|own| run(Portion::Records, own)))
            .and_then(|()| run(last, &before));
        let mut rehearsal = lock(&journal.rehearsal);
        rehearsal.preview = std::mem::take(&mut lock(&preview));
        let cells = rehearsal.preview.rows.iter_mut().flatten().flatten();
        cells.for_each(|cell| *cell = self.parameters.redact(cell));
        result.map_err(Stage::Run)?;

        let limit = intent.scope.reject_limit(step, manifest);
        let rejected = before.counts.rejected + rehearsal.counts.rejected;
        if limit.is_exceeded_by(rejected) {
            let at_hand = rehearsal.rejects.iter().cloned();
            return Err(Stage::Run(limit.exceeded(rejected, at_hand, Stored::Nothing)));
        }
        Ok(())
    }
}

/// How far a rehearsal got before its error.
enum Stage {
    Pin(Error),
    Run(Error),
}

/// Adds up commits that go nowhere.
struct Tally<'a> {
    session: &'a Session<'a>,
    step: &'a str,
    before: Counts,
    rehearsal: Mutex<&'a mut Rehearsal>,
}

impl Journal for Tally<'_> {
    fn record(&self, _: &Commit) -> Result<()> {
        Ok(())
    }

    fn settle(&self, known: &Progress) -> Result<Progress> {
        Ok(known.clone())
    }

    fn landed(&self, Sealed { counts, rejects, .. }: &Sealed) {
        let mut rehearsal = lock(&self.rehearsal);
        rehearsal.counts += *counts;
        let room = KEPT_REJECTS - rehearsal.rejects.len();
        rehearsal.rejects.extend(rejects.iter().take(room).cloned());
        let totals = [self.before, rehearsal.counts].into_iter().sum();
        let chunk = Event::Chunk { step: self.step, counts: *counts, totals };
        self.session.audience.tell(&chunk);
    }

    fn block(&self, _: &[Reject]) -> Result<()> {
        Ok(())
    }
}
