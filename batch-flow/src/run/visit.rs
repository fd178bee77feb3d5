//! One step execution: its start, its work, its hook and its end.

use batch_core::{
    BatchStatus, Context, Counts, Error, Exit, ExitStatus, NodeKind, Place, Refusal, Result,
    StepExecutionId, StopFlag,
    store::{Completion, ExecutionEnd, Progress, StepEnd, StepStart, VisitChoice},
};
use chrono::{DateTime, Utc};

use super::{
    Trail,
    attempt::Attempt,
    spans,
    trail::values_of,
    walk::{failed, stopped},
};
use crate::{
    Event, Finished, Step, StepReport,
    command::Printed,
    flow::Node,
    launch::{Action, Past, Planned},
    lock, now,
    step::{Work, unwinding},
};

/// The flow's arrival at a node.
pub(super) struct Arrival<'a> {
    pub(super) node: &'a Node,
    pub(super) place: Place,
    pub(super) planned: Option<&'a Planned<'a>>,
    /// Whether a restart will run it anew.
    pub(super) doomed: bool,
    /// That of the flow that it is in.
    pub(super) stop: &'a StopFlag,
}

/// A step execution that is open.
pub(super) struct Open<'a> {
    pub(super) arrival: &'a Arrival<'a>,
    pub(super) step: &'a Step,
    pub(super) cx: Context,
    pub(super) id: StepExecutionId,
    pub(super) started_at: DateTime<Utc>,
    /// With partitions, their [`overall`](super::overall) progress.
    pub(super) progress: Progress,
    /// What earlier attempts committed.
    pub(super) before: Counts,
    /// Whether a commit may have landed that `progress` lacks.
    pub(super) in_doubt: bool,
    /// Those of its visit's manifest.
    pub(super) notes: Vec<String>,
}

pub(crate) fn check_start_limit(step: &Step, past: Option<&Past>, place: &Place) -> Result<()> {
    match (step.start_limit, past) {
        (Some(limit), Some(past)) if past.starts(&step.name, place) >= limit as usize => {
            let message = format!("step {} has spent its start limit of {limit}", step.name);
            Err(Error::refused(Refusal::StartLimit, message))
        }
        _ => Ok(()),
    }
}

impl Attempt<'_> {
    /// Runs a node, and adds it to the trail. Only an error that ends the attempt is an `Err`.
    pub(super) fn visit(&self, arrival: Arrival<'_>, trail: &mut Trail) -> Result<StepEnd> {
        let (session, step) = (self.session, &arrival.node.step);
        let (name, kind, started_at) = (step.name.clone(), step.kind(), now());
        let span = spans::step(&name).entered();
        let (id, progress) = self.start(&arrival, started_at)?;
        session.audience.tell(&Event::StepStarted { step: &name, kind });
        let stop = step.stop_within(arrival.stop);
        let cx = Context { stop, ..session.context(&self.scope, step, trail) };
        let before = progress.counts;
        let pinned = arrival.planned.and_then(|planned| planned.manifest.as_ref());
        let pinned = pinned.filter(|stored| stored.visit == progress.slot.visit);
        let notes = pinned.map(|stored| stored.manifest.notes.clone()).unwrap_or_default();
        let mut open = Open {
            arrival: &arrival,
            step,
            cx,
            id,
            started_at,
            progress,
            before,
            in_doubt: false,
            notes,
        };

        let mut end = self.work(&mut open, trail)?;
        if end.error == Some(Error::Stopped.report())
            && let Some(late) = step.lateness(&open.cx.stop, arrival.stop)
        {
            // The flow names any other step, and takes this one for passing an error on.
            let late = if kind == NodeKind::Parallel {
                late.at(format_args!("step {name}"))
            } else {
                late
            };
            end = failed(None, late.report());
        }
        let ExecutionEnd { status, mut exit, error } = end;
        if kind == NodeKind::Chunk {
            let own = exit.description.lines().map(String::from);
            let notes = own.chain(session.audience.take_notes(Some(&name)));
            exit.description = notes.collect::<Vec<_>>().join("\n");
        }
        let completion = open.progress.completion.take().filter(|_| error.is_none());
        let published = completion.unwrap_or_default().published;
        let totals = open.progress.counts;
        let mut finished = Finished { name: name.clone(), kind, status, exit, totals, published };
        let mut error = error;
        if let Err(hook) = apply_hook(step, &mut open.cx, &mut finished) {
            finished.status = BatchStatus::Failed;
            finished.exit.code = Exit::FAILED.into();
            error.get_or_insert(session.failure(&hook.at("its hook")));
        }

        let Finished { status, exit, published, .. } = finished.clone();
        let recovers = arrival.node.route(&exit.code, true).is_some_and(|way| way.recovers);
        // A failure is not written off while the history may lack one of its commits.
        let settled = status == BatchStatus::Failed && recovers && !open.in_doubt;
        let at = now();
        let report = StepReport {
            name,
            kind,
            status,
            exit_code: exit.code.clone(),
            description: exit.description.clone(),
            counts: totals - open.before,
            started_at,
            ended_at: Some(at),
            error: error.clone(),
        };
        spans::end(&span, status, &report.exit_code, &report.counts);
        let end = StepEnd { status, exit, error, settled, published, at };
        lock(&self.totals).insert(open.progress.slot.visit, totals);
        lock(&self.ended).insert(id, (report.clone(), report.notes_after(&open.notes)));
        session.store.write(|repository| repository.end_step(&self.lease, id, &end))?;
        session.audience.tell(&Event::StepEnded(&report));
        trail.push(finished);
        Ok(end)
    }

    fn start(
        &self,
        arrival: &Arrival<'_>,
        at: DateTime<Utc>,
    ) -> Result<(StepExecutionId, Progress)> {
        let Arrival { node: Node { step, .. }, place, planned, .. } = arrival;
        check_start_limit(step, self.past.as_ref(), place)?;
        let visit = match planned.filter(|planned| planned.action == Action::Resume) {
            Some(planned) => VisitChoice::Resume(planned.visit.id),
            None => {
                planned.map(|replaced| lock(&self.totals).remove(&replaced.visit.id));
                VisitChoice::New {
                    name: step.name.clone(),
                    kind: step.kind(),
                    place: place.clone(),
                }
            }
        };
        // Held throughout, so that parallel branches take their numbers in order.
        let mut begun = lock(&self.begun);
        let start = StepStart { visit, number: *begun, at };
        *begun += 1;
        self.session.store.write(|repository| repository.start_step(&self.lease, &start))
    }

    fn work(&self, open: &mut Open<'_>, trail: &mut Trail) -> Result<ExecutionEnd> {
        let step = open.step;
        let exit = match &step.work {
            Work::Branches(_) => {
                return self.walk_branches(open, trail);
            }
            Work::Decider(decide) => {
                let revealed = |visit: &Finished| visit.revealed(&open.cx.parameters);
                let route: Vec<_> = trail.visits().iter().map(revealed).collect();
                (self.session.attempt(step, || decide(&open.cx, &route)))
                    .and_then(|code| step.check_code(&code).map(|()| ExitStatus::new(code)))
            }
            Work::Chunk(_) | Work::Task(_) => unwinding(|| self.commit_all(open)).map(|()| {
                let skips = open.progress.counts.rejected > 0;
                match &open.progress.completion {
                    Some(Completion { exit: Some(exit), .. }) => exit.clone(),
                    Some(_) if skips => ExitStatus::new(Exit::WITH_SKIPS),
                    Some(_) => ExitStatus::new(Exit::COMPLETED),
                    None => ExitStatus::new(Exit::NO_INPUT),
                }
            }),
        };
        Ok(match exit {
            Ok(exit) => ExecutionEnd { status: BatchStatus::Completed, exit, error: None },
            Err(Error::Fenced) => return Err(Error::Fenced),
            Err(error @ Error::Stopped) => stopped(None, error.report()),
            Err(error) => {
                if let Error::Transient(_) = error {
                    self.session.store.lose_patience();
                }
                let mut end = failed(None, self.session.failure(&error));
                end.exit.description = Printed::behind(&error).unwrap_or_default();
                end
            }
        })
    }
}

fn apply_hook(step: &Step, cx: &mut Context, finished: &mut Finished) -> Result<()> {
    let Some(hook) = step.after.as_ref().filter(|_| finished.status != BatchStatus::Stopped) else {
        return Ok(());
    };
    let revealed = finished.revealed(&cx.parameters);
    cx.values.merge(values_of(&revealed));
    let Some(code) = unwinding(|| hook(cx, &revealed))? else { return Ok(()) };
    step.check_code(&code)?;
    if finished.status == BatchStatus::Completed || !code.starts_with(Exit::COMPLETED) {
        finished.exit.code = code;
    }
    Ok(())
}
