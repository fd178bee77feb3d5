//! Following a flow from node to node.

use std::{
    ops::ControlFlow::{self, Break, Continue},
    thread,
};

use batch_core::{
    BatchStatus, Branch, Error, ErrorReport, Place, Result, StopFlag,
    restart::{Node as _, flatten},
};

use super::{
    ending::{Ending, Stop},
    runner::Runner,
    step::{StepResult, StepRun},
};
use crate::{
    Finished, Next,
    define::{Graph, Node},
    scope::{FinishedSteps, PlannedVisit},
    spans,
};

/// Follows a flow to its ending: the job's own, or one within the step `parent`. `route` is what a
/// restart has planned for its recorded visits. An error ends the whole execution, and is not routed.
pub(super) fn walk(
    runner: &Runner<'_>,
    graph: &Graph,
    route: &[PlannedVisit<'_>],
    parent: Option<&StepRun<'_>>,
    finished: &mut FinishedSteps,
) -> Result<Ending> {
    let branch = parent.map(|parent| Branch::within(parent.visit(), graph.start().name()));
    let mut walk = Walk {
        runner,
        graph,
        stop: parent.map_or(&runner.execution.launch.stop, |parent| &parent.scope.cx.stop),
        follows_failure: parent.is_some_and(|parent| parent.follows_failure),
        finished,
        ahead: route,
        failure: None,
        kept_failure: None,
    };
    let mut place = Place { branch: branch.unwrap_or_default(), position: 0 };
    let mut node = route.first().map_or(graph.start(), |planned| planned.node);
    loop {
        let next = match walk.ahead.split_off_first() {
            Some(kept) if !kept.runs() => walk.keep(kept)?,
            planned => walk.visit(node, &place, planned)?,
        };
        match next {
            Continue(next) => (node, place.position) = (next, place.position + 1),
            Break(ending) => return Ok(ending),
        }
    }
}

/// Follows the flows within a step side by side, and returns the worst of their endings.
pub(super) fn walk_branches(parent: &StepRun<'_>, finished: &mut FinishedSteps) -> Result<Ending> {
    let routes = parent.planned.map_or(&[][..], |planned| &planned.branches);
    let first_visit = finished.visits.len();
    let walked: Vec<_> = finished.with_branches(|new_branch| {
        thread::scope(|threads| {
            let walks = parent.scope.step.branches().iter().enumerate().map(|(index, graph)| {
                let route = routes.get(index).map_or(&[][..], Vec::as_slice);
                let (mut finished, span) = (new_branch(), tracing::Span::current());
                threads.spawn(move || {
                    let _within = span.entered();
                    let ending = walk(parent.runner, graph, route, Some(parent), &mut finished);
                    ending.map(|ending| (ending, finished.visits))
                })
            });
            let walks: Vec<_> = walks.collect();
            walks.into_iter().map(|walk| walk.join().expect("steps catch panics")).collect()
        })
    });
    let mut endings = Vec::new();
    for walk in walked {
        let (ending, of_branch) = walk?;
        of_branch.into_iter().for_each(|visit| finished.push_revealed(visit));
        endings.push(ending);
    }
    if endings.len() == 1 {
        return Ok(endings.remove(0));
    }
    let worst = endings.into_iter().min_by_key(|ending| match ending {
        Ending::Failed(..) => 0,
        Ending::Stopped(_) => 1,
        Ending::Completed(_) => 2,
    });
    Ok(match worst {
        Some(Ending::Failed(_, error)) => Ending::failed(None, error),
        Some(stopped @ Ending::Stopped(_)) => stopped,
        Some(Ending::Completed(_)) | None => {
            Ending::completed(None, &finished.visits[first_visit..])
        }
    })
}

/// The node that comes next, or the flow's ending.
type Onward<'a> = ControlFlow<Ending, &'a Node>;

/// How far one flow has been followed.
struct Walk<'a> {
    runner: &'a Runner<'a>,
    graph: &'a Graph,
    /// The launch's flag, or that of the step that the flow is within.
    stop: &'a StopFlag,
    /// Whether the step that the flow is within follows a failure that is not settled.
    follows_failure: bool,
    finished: &'a mut FinishedSteps,
    /// The planned visits that have not been reached yet.
    ahead: &'a [PlannedVisit<'a>],
    /// The first failure of this execution that no transition has recovered from.
    failure: Option<ErrorReport>,
    /// A failure of an earlier execution, which an outer step has recovered from. The flow runs again
    /// only for the sake of some of its steps, and still ends as failed.
    kept_failure: Option<ErrorReport>,
}

impl<'a> Walk<'a> {
    /// Passes a visit that the restart leaves as it is.
    fn keep(&mut self, kept: &'a PlannedVisit<'a>) -> Result<Onward<'a>> {
        for planned in flatten(std::slice::from_ref(kept)) {
            self.finished.push((&planned.visit).into());
        }
        if kept.visit.status != BatchStatus::Completed && !kept.visit.failure_handled {
            let message =
                format!("step {} did not complete in an earlier attempt", kept.visit.name);
            self.kept_failure.get_or_insert(Error::failed(message).report());
        }
        // The past is not decided again.
        if let Some(next) = self.ahead.first() {
            return Ok(Continue(next.node));
        }
        let Some(failure) = self.kept_failure.take() else {
            return self.follow_transition(kept.node, Some(kept));
        };
        let code = match kept.recorded_next() {
            Some(Next::Fail(code)) => code.as_deref(),
            Some(Next::To(_) | Next::End(_) | Next::StopAndRestart(_)) | None => None,
        };
        Ok(Break(Ending::failed(code, failure)))
    }

    /// Runs a node, unless the flow has been asked to stop.
    fn visit(
        &mut self,
        node: &'a Node,
        place: &Place,
        planned: Option<&'a PlannedVisit<'a>>,
    ) -> Result<Onward<'a>> {
        let result = if self.stop.is_raised() {
            StepResult::Stopped(Stop::Flag)
        } else {
            let span = spans::step(node.name()).entered();
            let mut run = StepRun::start(self.runner, node, place, planned, self.finished)?;
            run.follows_failure = self.follows_failure || self.failure.is_some();
            run.run(self.stop, self.finished, &span)?
        };
        match result {
            StepResult::Done => {}
            StepResult::Failed(error) => {
                let launch = self.runner.execution.launch;
                self.failure.get_or_insert(launch.name_step(&node.step, error));
            }
            // A stop does not hide a failure that came before it.
            StepResult::Stopped(stop) => {
                let failed = self.failure.take().map(|failure| Ending::failed(None, failure));
                return Ok(Break(failed.unwrap_or(Ending::Stopped(stop))));
            }
        }
        self.follow_transition(node, planned)
    }

    /// Takes the transition out of `node`, whose visit is the last that has finished.
    fn follow_transition(
        &mut self,
        node: &Node,
        planned: Option<&PlannedVisit<'_>>,
    ) -> Result<Onward<'a>> {
        let Finished { name, status, exit, .. } =
            self.finished.visits.last().expect("a visit has just been added");
        let next = node.next(&exit.code, *status == BatchStatus::Failed);
        let ended_with = format!("step {name} ended with {}", exit.code);
        let fails = |why: &str| Error::failed(format!("{ended_with}, {why}")).report();

        if self.leaves_planned_route(next) {
            let leaving = flatten(std::mem::take(&mut self.ahead));
            if let Some(stranded) = leaving.iter().find(|planned| planned.must_stay()) {
                let name = &stranded.visit.name;
                let why = format!("which would leave behind what step {name} has committed");
                let error = self.failure.take().unwrap_or_else(|| fails(&why));
                return Ok(Break(Ending::failed(None, error)));
            }
            let leaving: Vec<_> = leaving.iter().map(|planned| planned.visit.id).collect();
            self.runner.leave_route(&leaving)?;
        }
        let has_stopped_here = !self.ahead.is_empty()
            || planned.is_some_and(|planned| planned.stop_taken && planned.recorded_next() == next);
        let go_to = |name| {
            Continue(self.graph.node(name).expect("a transition to an unknown step does not build"))
        };
        Ok(match (next, self.failure.clone().or_else(|| self.kept_failure.clone())) {
            (Some(Next::To(name)), _) => go_to(name),
            (Some(Next::Fail(code)), failure) => {
                let error = failure.unwrap_or_else(|| fails("on which the job fails"));
                Break(Ending::failed(code.as_deref(), error))
            }
            (_, Some(failure)) => Break(Ending::failed(None, failure)),
            (None, None) => Break(Ending::failed(None, fails("from which no transition leads"))),
            (Some(Next::End(code)), None) => {
                Break(Ending::completed(code.as_deref(), &self.finished.visits))
            }
            (Some(Next::StopAndRestart(name)), None) if has_stopped_here => go_to(name),
            (Some(Next::StopAndRestart(name)), None) => {
                let message = format!("{ended_with}, on which the job stops before step {name}");
                Break(Ending::Stopped(Stop::Transition(message)))
            }
        })
    }

    /// Whether taking `next` gives up the planned visits ahead. If the flow fails right here, they stay,
    /// and wait for the next restart.
    fn leaves_planned_route(&self, next: Option<&Next>) -> bool {
        match next {
            Some(Next::To(name) | Next::StopAndRestart(name)) => {
                let is_planned = self.ahead.first().is_some_and(|first| first.node.name() == name);
                self.failure.is_some() || !is_planned
            }
            Some(Next::End(_)) => self.failure.is_none(),
            Some(Next::Fail(_)) | None => false,
        }
    }
}
