//! Declaring a flow.

use std::cmp::Reverse;

use super::{BuildFault, Graph, Next, Node, Pattern, Transition, check};
use crate::Step;

/// Steps and the transitions between them, as they are being declared: a job's, or a part of one
/// for [`Step::flow`] and [`Step::parallel`].
///
/// `next` and `on` lead out of the step that was named last. Mistakes are kept until the job is
/// built, which reports them all.
#[derive(Clone, Default)]
#[must_use]
pub struct Flow<Head = ()> {
    pub(crate) head: Head,
    steps: Vec<Step>,
    transitions: Vec<(String, Transition)>,
    current: String,
}

/// A step to add to the flow, or the name of one that is added elsewhere.
pub struct StepRef {
    name: String,
    step: Option<Step>,
}

impl From<Step> for StepRef {
    fn from(step: Step) -> Self {
        Self { name: step.name.clone(), step: Some(step) }
    }
}

impl From<&str> for StepRef {
    fn from(name: &str) -> Self {
        Self { name: name.to_owned(), step: None }
    }
}

impl Flow {
    /// A flow with no steps yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A flow that starts with this step.
    pub fn of(step: Step) -> Self {
        Self::new().start(step)
    }
}

impl From<Step> for Flow {
    fn from(step: Step) -> Self {
        Self::of(step)
    }
}

impl<Head> Flow<Head> {
    /// Adds the step that runs first.
    pub fn start(self, step: Step) -> Self {
        let mut flow = self.step(step);
        flow.steps.rotate_right(1);
        flow
    }

    /// Adds a step that transitions reach by its name. Without `start`, the first one runs first.
    pub fn step(mut self, step: Step) -> Self {
        self.current.clone_from(&step.name);
        self.steps.push(step);
        self
    }

    /// Goes back to a step, to add transitions out of it.
    pub fn from(mut self, name: impl Into<String>) -> Self {
        self.current = name.into();
        self
    }

    /// Where the step goes when it completes and no pattern matches.
    pub fn next(self, step: impl Into<StepRef>) -> Self {
        self.otherwise().to(step)
    }

    /// Like `next`, for any kind of transition.
    pub fn otherwise(self) -> On<Head> {
        On { flow: self, on: None, recovers: false }
    }

    /// Begins a transition for the exit codes that match a [`Pattern`].
    pub fn on(self, pattern: impl ToString) -> On<Head> {
        On { flow: self, on: Some(Pattern::new(pattern.to_string())), recovers: false }
    }

    /// Wires the graph, and finds what is wrong with it.
    pub(crate) fn wire(self) -> (Head, Graph, Vec<BuildFault>) {
        let nodes = self.steps.into_iter().map(|step| Node { step, transitions: Vec::new() });
        let mut graph = Graph { nodes: nodes.collect() };
        let mut faults = Vec::new();
        for (from, transition) in self.transitions {
            if let Some(node) = graph.nodes.iter_mut().find(|node| node.name() == from) {
                node.transitions.push(transition);
            } else {
                let message = format!("a transition leads out of {from:?}, which is no step");
                faults.push(BuildFault::of_job(message).did_you_mean(graph.nearest(&from)));
            }
        }
        for node in &mut graph.nodes {
            // So that nothing, a drawing or a digest included, depends on the order of declaration.
            node.transitions.sort_by_key(|way| (Reverse(way.rank()), way.pattern()));
        }
        faults.extend(check::faults(&graph));
        (self.head, graph, faults)
    }
}

/// A transition that is yet to be told where it leads.
#[must_use]
pub struct On<Head> {
    flow: Flow<Head>,
    on: Option<Pattern>,
    recovers: bool,
}

impl<Head> On<Head> {
    /// Settles the failure that takes this transition, so that the job can still complete.
    /// Otherwise the branch runs, and then the job fails.
    pub fn recovers(self) -> Self {
        Self { recovers: true, ..self }
    }

    /// Leads to a step or decider, out of which the following transitions then lead.
    pub fn to(self, step: impl Into<StepRef>) -> Flow<Head> {
        self.reach(step.into(), Next::To)
    }

    /// Stops the job. A restart goes on at `step`, out of which the following transitions then lead.
    pub fn stop_and_restart(self, step: impl Into<StepRef>) -> Flow<Head> {
        self.reach(step.into(), Next::StopAndRestart)
    }

    /// Completes the flow.
    pub fn end(self) -> Flow<Head> {
        self.then(Next::End(None))
    }

    /// Completes the flow with an exit code.
    pub fn end_with(self, code: impl ToString) -> Flow<Head> {
        self.then(Next::End(Some(code.to_string())))
    }

    /// Fails the flow. A restart runs this step again.
    pub fn fail(self) -> Flow<Head> {
        self.then(Next::Fail(None))
    }

    /// Fails the flow with an exit code.
    pub fn fail_with(self, code: impl ToString) -> Flow<Head> {
        self.then(Next::Fail(Some(code.to_string())))
    }

    /// Leads wherever `next` says. The following transitions lead out of the same step as this one.
    pub fn then(self, next: Next) -> Flow<Head> {
        let Self { mut flow, on, recovers } = self;
        flow.transitions.push((flow.current.clone(), Transition { on, next, recovers }));
        flow
    }

    fn reach(self, target: StepRef, next: fn(String) -> Next) -> Flow<Head> {
        let flow = self.then(next(target.name.clone()));
        match target.step {
            Some(step) => flow.step(step),
            None => flow.from(target.name),
        }
    }
}
