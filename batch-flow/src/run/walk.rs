//! Following a flow from node to node.

use std::thread;

use batch_core::{
    BatchStatus, Error, ErrorReport, Exit, ExitStatus, Place, Result, StopFlag, store::ExecutionEnd,
};

use super::{
    Trail,
    attempt::Attempt,
    visit::{Arrival, Open},
};
use crate::{
    Finished, Next,
    flow::Graph,
    launch::{Action, Planned, branch_name, flatten},
};

/// One flow to follow: the job's own, or a branch.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub(super) graph: &'a Graph,
    pub(super) branch: &'a str,
    /// What a restart has planned for its recorded visits.
    pub(super) route: &'a [Planned<'a>],
    /// Whether it follows a failure that is not settled, so that a restart will run it anew.
    pub(super) doomed: bool,
    /// The launch's, or that of the step that it is within.
    pub(super) stop: &'a StopFlag,
}

impl Attempt<'_> {
    /// Follows a flow to its ending. An error ends the whole attempt, and is not routed.
    pub(super) fn walk(&self, line: Line<'_>, trail: &mut Trail) -> Result<ExecutionEnd> {
        let Line { graph, branch, route: mut ahead, stop, .. } = line;
        let before = trail.visits().len();
        let mut node = ahead.first().map_or(graph.start(), |planned| planned.node);
        let mut failure: Option<ErrorReport> = None;
        // A flow whose failure an outer step has recovered from runs again only for the sake of some
        // of its steps. The failed one is kept, so the flow still ends as failed.
        let mut kept_failure: Option<ErrorReport> = None;
        let mut position = 0;
        loop {
            let place = Place { branch: branch.into(), position };
            position += 1;
            let planned = ahead.split_off_first();
            if let Some(kept) = planned.filter(|planned| planned.action == Action::Keep) {
                let visits = flatten(std::slice::from_ref(kept));
                visits.into_iter().for_each(|own| trail.push((&own.visit).into()));
                if kept.visit.status != BatchStatus::Completed && !kept.visit.settled {
                    let message =
                        format!("step {} did not complete in an earlier attempt", kept.visit.name);
                    kept_failure.get_or_insert(Error::failed(message).report());
                }
                // The past is not decided again.
                if let Some(next) = ahead.first() {
                    node = next.node;
                    continue;
                }
                if let Some(failure) = kept_failure {
                    let code = match kept.recorded_next() {
                        Some(Next::Fail(code)) => code.as_deref(),
                        Some(Next::To(_) | Next::End(_) | Next::StopAndRestart(_)) | None => None,
                    };
                    return Ok(failed(code, failure));
                }
            } else if stop.is_raised() {
                return Ok(stopped(failure, Error::Stopped.report()));
            } else {
                let doomed = line.doomed || failure.is_some();
                let end = self.visit(Arrival { node, place, planned, doomed, stop }, trail)?;
                match end.error {
                    Some(error) if end.status == BatchStatus::Stopped => {
                        return Ok(stopped(failure, error));
                    }
                    Some(error) if !end.settled => {
                        failure.get_or_insert(self.session.blame(&node.step, error));
                    }
                    Some(_) | None => {}
                }
            }

            let Finished { name, status, exit, .. } =
                trail.visits().last().expect("a visit has just been added");
            let next = node.route(&exit.code, *status == BatchStatus::Failed).map(|way| &way.next);
            let ended_with = format!("step {name} ended with {}", exit.code);
            let fails = |why: &str| Error::failed(format!("{ended_with}, {why}")).report();
            let target = next.and_then(Next::node);
            let is_expected = |own: &Planned<'_>| Some(own.node.name()) == target;
            let goes_on =
                target.is_some() || (failure.is_none() && matches!(next, Some(Next::End(_))));
            // If the flow fails right here, the visits ahead can wait for the next restart.
            if goes_on && (failure.is_some() || !ahead.first().is_some_and(is_expected)) {
                let leaving = flatten(ahead);
                if let Some(stranded) = leaving.iter().find(|own| own.must_stay()) {
                    let name = &stranded.visit.name;
                    let why = format!("which would leave behind what step {name} has committed");
                    return Ok(failed(None, failure.unwrap_or_else(|| fails(&why))));
                }
                self.leave_route(&leaving.iter().map(|own| own.visit.id).collect::<Vec<_>>())?;
                ahead = &[];
            }
            let has_stopped = !ahead.is_empty()
                || planned.is_some_and(|own| own.stop_taken && own.recorded_next() == next);
            let name = match (next, failure.clone().or_else(|| kept_failure.clone())) {
                (Some(Next::To(name)), _) => name,
                (Some(Next::Fail(code)), failure) => {
                    let error = failure.unwrap_or_else(|| fails("on which the job fails"));
                    return Ok(failed(code.as_deref(), error));
                }
                (_, Some(failure)) => return Ok(failed(None, failure)),
                (None, None) => return Ok(failed(None, fails("from which no transition leads"))),
                (Some(Next::End(code)), None) => {
                    return Ok(completed(code.as_deref(), &trail.visits()[before..]));
                }
                (Some(Next::StopAndRestart(name)), None) if has_stopped => name,
                (Some(Next::StopAndRestart(name)), None) => {
                    let message =
                        format!("{ended_with}, on which the job stops before step {name}");
                    return Ok(stopped(None, ErrorReport { message, ..Error::Stopped.report() }));
                }
            };
            node = graph.node(name).expect("a transition to an unknown step does not build");
        }
    }

    /// Follows the flows within a step side by side, and gives the worst of their endings.
    pub(super) fn walk_branches(&self, open: &Open<'_>, trail: &mut Trail) -> Result<ExecutionEnd> {
        let Open { step, arrival, .. } = open;
        let (visit, stop) = (open.progress.slot.visit, &open.cx.stop);
        let routes = arrival.planned.map_or(&[][..], |planned| &planned.branches);
        let before = trail.visits().len();
        let walked: Vec<_> = thread::scope(|scope| {
            let walks = step.branches().iter().enumerate().map(|(index, graph)| {
                let route = routes.get(index).map_or(&[][..], Vec::as_slice);
                let (mut trail, doomed) = (trail.clone(), arrival.doomed);
                let span = tracing::Span::current();
                scope.spawn(move || {
                    let _within = span.entered();
                    let branch = &branch_name(visit, graph);
                    let line = Line { graph, branch: branch.as_str(), route, doomed, stop };
                    self.walk(line, &mut trail).map(|end| (end, trail))
                })
            });
            let walks: Vec<_> = walks.collect();
            walks.into_iter().map(|walk| walk.join().expect("steps catch panics")).collect()
        });
        let mut ends = Vec::new();
        for walk in walked {
            let (end, own) = walk?;
            own.visits()[before..].iter().for_each(|visit| trail.push(visit.clone()));
            ends.push(end);
        }
        if ends.len() == 1 {
            return Ok(ends.remove(0));
        }
        let error_of = |status| ends.iter().find(|end| end.status == status)?.error.clone();
        Ok(match (error_of(BatchStatus::Failed), error_of(BatchStatus::Stopped)) {
            (Some(failure), _) => failed(None, failure),
            (None, Some(stop)) => stopped(None, stop),
            (None, None) => completed(None, &trail.visits()[before..]),
        })
    }
}

fn completed(code: Option<&str>, visits: &[Finished]) -> ExecutionEnd {
    let skips = visits.iter().any(|visit| visit.totals.rejected > 0);
    let code = code.unwrap_or(if skips { Exit::WITH_SKIPS } else { Exit::COMPLETED });
    ExecutionEnd { status: BatchStatus::Completed, exit: ExitStatus::new(code), error: None }
}

pub(super) fn failed(code: Option<&str>, error: ErrorReport) -> ExecutionEnd {
    let exit = ExitStatus::new(code.unwrap_or(Exit::FAILED));
    ExecutionEnd { status: BatchStatus::Failed, exit, error: Some(error) }
}

/// A stop does not hide a failure that came before it.
pub(super) fn stopped(failure: Option<ErrorReport>, stop: ErrorReport) -> ExecutionEnd {
    let exit = ExitStatus::new(Exit::STOPPED);
    let stopped = ExecutionEnd { status: BatchStatus::Stopped, exit, error: Some(stop) };
    failure.map_or(stopped, |failure| failed(None, failure))
}
