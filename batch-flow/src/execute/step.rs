//! One step execution: its start, its work, its hook and its end.

use batch_core::{
    BatchStatus, Counts, Error, ErrorReport, Exit, ExitStatus, NodeKind, Place, Refusal, Result,
    StepExecutionId, StopFlag, VisitId,
    ledger::StoredManifest,
    restart::{InstanceHistory, VisitAction},
    store::{Completion, ExecutionEnd, StepEnd, StepStart, VisitChoice},
};
use chrono::{DateTime, Utc};
use tracing::Span;

use super::{
    ending::{Ending, Stop},
    runner::Runner,
    walk::walk_branches,
    work::commit_visit,
};
use crate::{
    Event, Finished, Step, StepReport, catch_panic,
    commit::KnownProgress,
    connect::Printed,
    define::{Node, Work},
    lock, now,
    scope::{FinishedSteps, PlannedVisit, StepScope},
    spans,
};

/// A step execution that has started, and has not ended.
pub(super) struct StepRun<'a> {
    pub(super) runner: &'a Runner<'a>,
    pub(super) scope: StepScope<'a>,
    node: &'a Node,
    /// The recorded visit that it resumes or replaces.
    pub(super) planned: Option<&'a PlannedVisit<'a>>,
    /// Whether it follows a failure that is not settled, so that a restart will run it anew.
    pub(super) follows_failure: bool,
    pub(super) id: StepExecutionId,
    pub(super) started_at: DateTime<Utc>,
    /// With partitions, their overall progress.
    pub(super) known: KnownProgress,
    /// What earlier executions have committed.
    pub(super) before: Counts,
    /// The notes of the visit's manifest.
    pub(super) pin_notes: Vec<String>,
}

/// What a step's end means to its flow.
pub(super) enum StepResult {
    /// It has completed, or the transition out of it recovers from its failure.
    Done,
    Failed(ErrorReport),
    Stopped(Stop),
}

pub(crate) fn check_start_limit(
    step: &Step,
    history: &InstanceHistory,
    place: &Place,
) -> Result<()> {
    match step.start_limit {
        Some(limit) if history.starts(&step.name, place) >= limit as usize => {
            let message = format!("step {} has spent its start limit of {limit}", step.name);
            Err(Error::refused(Refusal::StartLimit, message))
        }
        Some(_) | None => Ok(()),
    }
}

impl<'a> StepRun<'a> {
    /// Records the start of a step execution, in the `planned` visit or in a new one at `place`.
    pub(super) fn start(
        runner: &'a Runner<'a>,
        node: &'a Node,
        place: &Place,
        planned: Option<&'a PlannedVisit<'a>>,
        finished: &FinishedSteps,
    ) -> Result<Self> {
        let (execution, step, started_at) = (runner.execution, &node.step, now());
        let (launch, kind) = (execution.launch, step.kind());
        execution.history.iter().try_for_each(|history| check_start_limit(step, history, place))?;
        let visit = match planned {
            Some(resumed) if resumed.action == VisitAction::Resume => {
                VisitChoice::Resume(resumed.visit.id)
            }
            replaced => {
                replaced.map(|replaced| lock(&runner.totals).remove(&replaced.visit.id));
                VisitChoice::New { name: step.name.clone(), kind, place: place.clone() }
            }
        };
        let (id, progress) = {
            // Held throughout, so that parallel branches take their numbers in order.
            let mut begun = lock(&runner.steps_begun);
            let start = StepStart { visit, number: *begun, at: started_at };
            *begun += 1;
            launch.store.write(|repository| repository.start_step(&runner.lease, &start))?
        };
        launch.listeners.notify(&Event::StepStarted { step: &step.name, kind });
        let pinned = planned.and_then(|planned| planned.manifest.as_ref());
        let pinned = pinned.filter(|stored| stored.visit == progress.slot.visit);
        Ok(Self {
            runner,
            scope: StepScope::new(execution, step, finished),
            node,
            planned,
            follows_failure: false,
            id,
            started_at,
            before: progress.counts,
            pin_notes: pinned.map(|stored| stored.manifest.notes.clone()).unwrap_or_default(),
            known: KnownProgress { progress, in_doubt: false },
        })
    }

    pub(super) fn visit(&self) -> VisitId {
        self.known.progress.slot.visit
    }

    /// The last manifest that the step pinned in an earlier execution.
    pub(super) fn stored_manifest(&self) -> Option<&'a StoredManifest> {
        self.planned?.manifest.as_ref()
    }

    /// Does the step's work, records its end, and adds it to `finished`. `stop` is the flow's flag.
    /// Only an error that ends the whole execution is an `Err`.
    pub(super) fn run(
        mut self,
        stop: &StopFlag,
        finished: &mut FinishedSteps,
        span: &Span,
    ) -> Result<StepResult> {
        let step = self.scope.step;
        self.scope.cx.stop = step.stop_within(stop);
        let mut ending = self.work(finished)?;
        if let Ending::Stopped(Stop::Flag) = ending
            && let Some(mut error) = step.timeout_error(&self.scope.cx.stop, stop)
        {
            // The flow names a step in its error, unless that step has branches whose errors it passes on.
            if step.kind() == NodeKind::Parallel {
                error = error.at(format_args!("step {}", step.name));
            }
            ending = Ending::failed(None, error.report());
        }
        let (visit, error) = self.conclude(ending.clone().into());
        let is_settled = self.record_end(&visit, &error, span)?;
        finished.push(visit);
        Ok(match (ending, error) {
            (Ending::Stopped(stop), _) => StepResult::Stopped(stop),
            (_, Some(error)) if !is_settled => StepResult::Failed(error),
            (Ending::Completed(_) | Ending::Failed(..), _) => StepResult::Done,
        })
    }

    fn work(&mut self, finished: &mut FinishedSteps) -> Result<Ending> {
        let StepScope { launch, step, .. } = self.scope;
        let exit = match &step.work {
            Work::Branches(_) => return walk_branches(self, finished),
            Work::Decider(decide) => {
                let route = finished.route();
                (self.scope.retrying(|| decide(&self.scope.cx, &route)))
                    .and_then(|code| step.check_code(&code).map(|()| ExitStatus::new(code)))
            }
            Work::Chunk(_) | Work::Task(_) => catch_panic(|| commit_visit(self)).map(|()| {
                let progress = &self.known.progress;
                match &progress.completion {
                    Some(Completion { exit: Some(exit), .. }) => exit.clone(),
                    Some(_) if progress.counts.rejected > 0 => ExitStatus::new(Exit::WITH_SKIPS),
                    Some(_) => ExitStatus::new(Exit::COMPLETED),
                    None => ExitStatus::new(Exit::NO_INPUT),
                }
            }),
        };
        Ok(match exit {
            Ok(exit) => Ending::Completed(exit),
            Err(Error::Fenced) => return Err(Error::Fenced),
            Err(Error::Stopped) => Ending::Stopped(Stop::Flag),
            Err(error) => {
                if let Error::Transient(_) = error {
                    launch.store.fail_fast();
                }
                let printed = Printed::of_failure(&error).unwrap_or_default();
                let exit = ExitStatus::new(Exit::FAILED).described(printed);
                Ending::Failed(exit, launch.failure(&error))
            }
        })
    }

    /// The visit as later steps see it, with its notes and after its hook, and why it did not complete.
    fn conclude(&mut self, end: ExecutionEnd) -> (Finished, Option<ErrorReport>) {
        let ExecutionEnd { status, mut exit, mut error } = end;
        let StepScope { launch, step, .. } = self.scope;
        let (name, kind, totals) = (step.name.clone(), step.kind(), self.known.progress.counts);
        if kind == NodeKind::Chunk {
            let described = exit.description.lines().map(String::from);
            let notes = described.chain(launch.listeners.take_notes(Some(&name)));
            exit.description = notes.collect::<Vec<_>>().join("\n");
        }
        let completion = self.known.progress.completion.take().filter(|_| error.is_none());
        let published = completion.unwrap_or_default().published;
        let mut visit = Finished { name, kind, status, exit, totals, published };
        if let Err(failure) = self.apply_hook(&mut visit) {
            visit.status = BatchStatus::Failed;
            visit.exit.code = Exit::FAILED.into();
            error.get_or_insert(launch.failure(&failure.at("its hook")));
        }
        (visit, error)
    }

    fn apply_hook(&mut self, visit: &mut Finished) -> Result<()> {
        let StepScope { step, cx, .. } = &mut self.scope;
        let Some(hook) = step.after.as_ref().filter(|_| visit.status != BatchStatus::Stopped)
        else {
            return Ok(());
        };
        let revealed = visit.revealed(&cx.parameters);
        cx.values.merge(revealed.values());
        let Some(code) = catch_panic(|| hook(cx, &revealed))? else { return Ok(()) };
        step.check_code(&code)?;
        if visit.status == BatchStatus::Completed || !code.starts_with(Exit::COMPLETED) {
            visit.exit.code = code;
        }
        Ok(())
    }

    /// Records the end of the step execution, and says whether it is a failure that is settled.
    fn record_end(
        &self,
        visit: &Finished,
        error: &Option<ErrorReport>,
        span: &Span,
    ) -> Result<bool> {
        let (runner, launch, at) = (self.runner, self.scope.launch, now());
        let Finished { name, kind, status, exit, totals, published } = visit.clone();
        let recovers = self.node.route(&exit.code, true).is_some_and(|way| way.recovers);
        // A failure is not written off while the history may lack one of its commits.
        let failure_handled = status == BatchStatus::Failed && recovers && !self.known.in_doubt;
        let report = StepReport {
            name,
            kind,
            status,
            exit_code: exit.code.clone(),
            description: exit.description.clone(),
            counts: totals - self.before,
            started_at: self.started_at,
            ended_at: Some(at),
            error: error.clone(),
        };
        spans::end(span, status, &report.exit_code, &report.counts);
        lock(&runner.totals).insert(self.visit(), totals);
        let notes = report.notes_after(&self.pin_notes);
        lock(&runner.steps_ended).insert(self.id, (report.clone(), notes));
        let end = StepEnd { status, exit, error: error.clone(), failure_handled, published, at };
        launch.store.write(|repository| repository.end_step(&runner.lease, self.id, &end))?;
        launch.listeners.notify(&Event::StepEnded(&report));
        Ok(failure_handled)
    }
}
