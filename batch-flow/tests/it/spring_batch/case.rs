//! A flow as Spring Batch would declare it, and running that flow here.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use batch_flow::{BoxError, BuildError, Job, Next, Step};

use crate::support::{go, memory, named};

#[derive(Default)]
pub(super) struct Node {
    name: &'static str,
    is_decider: bool,
    /// Spring Batch's `allowStartIfComplete`.
    rerun: bool,
    start_limit: Option<u32>,
}

pub(super) fn step(name: &'static str) -> Node {
    Node { name, ..Node::default() }
}

pub(super) fn decider(name: &'static str) -> Node {
    Node { is_decider: true, ..step(name) }
}

impl Node {
    pub(super) fn rerun(self) -> Self {
        Self { rerun: true, ..self }
    }

    pub(super) fn start_limit(self, starts: u32) -> Self {
        Self { start_limit: Some(starts), ..self }
    }
}

pub(super) fn to(node: &str) -> Next {
    Next::To(node.into())
}

pub(super) fn end(code: &str) -> Next {
    Next::End(Some(code.into()))
}

pub(super) fn fail() -> Next {
    Next::Fail(None)
}

pub(super) fn stop(restart_at: &str) -> Next {
    Next::StopAndRestart(restart_at.into())
}

/// What nodes do in one launch, as in `("a", "fail, complete:ODD")`: one action for each run, and the
/// last for all further runs. An action is `complete`, `fail` or a decider's `answer`, with any code
/// after a colon. A node that is not listed completes.
type Actions = &'static [(&'static str, &'static str)];

pub(super) struct Case {
    pub(super) id: &'static str,
    /// The first one starts.
    nodes: Vec<Node>,
    restartable: bool,
    recovers: bool,
    transitions: Vec<(&'static str, &'static str, Next)>,
    launches: Vec<(Actions, &'static str)>,
}

impl Case {
    pub(super) fn new(id: &'static str, nodes: impl Into<Vec<Node>>) -> Self {
        let (nodes, transitions, launches) = (nodes.into(), Vec::new(), Vec::new());
        Self { id, nodes, restartable: true, recovers: true, transitions, launches }
    }

    pub(super) fn not_restartable(self) -> Self {
        Self { restartable: false, ..self }
    }

    /// In Spring Batch every routed failure recovers. This case shows our default instead.
    pub(super) fn without_recovery(self) -> Self {
        Self { recovers: false, ..self }
    }

    pub(super) fn on(mut self, from: &'static str, pattern: &'static str, next: Next) -> Self {
        self.transitions.push((from, pattern, next));
        self
    }

    /// Adds a launch, with the steps that Spring Batch runs and how it ends, or else its refusal.
    pub(super) fn launch(mut self, actions: Actions, result: &'static str) -> Self {
        self.launches.push((actions, result));
        self
    }

    pub(super) fn in_spring_batch(&self) -> Vec<&'static str> {
        self.launches.iter().map(|(_, result)| *result).collect()
    }

    /// The result of each launch here.
    pub(super) fn run(&self) -> Vec<String> {
        let (runs, launcher) = (Runs::default(), memory());
        let Ok(job) = self.build(&runs) else { return vec!["does not build".into()] };
        let launch = |(actions, _): &(Actions, _)| {
            *runs.0.lock().unwrap() = (actions, HashMap::new());
            go(&launcher, &job)
        };
        self.launches.iter().map(launch).collect()
    }

    fn build(&self, runs: &Runs) -> Result<Job, BuildError> {
        let mut job = if self.restartable { named() } else { named().not_restartable() };
        for node in &self.nodes {
            let name = node.name;
            let out: Vec<_> = self.transitions.iter().filter(|(from, ..)| *from == name).collect();
            let actions = self.launches.iter().flat_map(|(actions, _)| actions_of(actions, name));
            let given = actions.filter_map(|action| Some(action.split_once(':')?.1));
            let exact = out.iter().map(|(_, on, _)| *on).filter(|on| !on.contains(['*', '?']));
            let codes: Vec<_> = given.chain(exact).collect();
            let (work, hook) = (runs.clone(), runs.clone());
            let mut step = if node.is_decider {
                Step::decider(name, codes, move |_, _| Ok(work.run(name)?.unwrap()))
            } else {
                Step::run(name, move |_| work.run(name).map(drop))
                    .after(codes, move |_, _| Ok(hook.action(name, 0).1))
            };
            if node.rerun {
                step = step.rerun();
            }
            if let Some(limit) = node.start_limit {
                step = step.start_limit(limit);
            }
            job = job.step(step);
            for (_, pattern, next) in &out {
                let routes_failure = *pattern == "FAILED" && !node.is_decider && *next != fail();
                let on = job.on(pattern);
                job = if routes_failure && self.recovers { on.recovers() } else { on }
                    .then(next.clone());
            }
            if !out.is_empty() {
                job = job.otherwise().fail();
            }
        }
        job.build()
    }
}

fn actions_of(actions: Actions, node: &str) -> Vec<&'static str> {
    let own = actions.iter().find(|(name, _)| *name == node);
    own.map_or("complete", |(_, own)| own).split(", ").collect()
}

/// The actions of the launch in hand, and how often each node has run in it.
#[derive(Clone, Default)]
struct Runs(Arc<Mutex<(Actions, HashMap<&'static str, usize>)>>);

impl Runs {
    /// The node's action as its verb and its code, after `advance` more runs.
    fn action(&self, node: &'static str, advance: usize) -> (&'static str, Option<&'static str>) {
        let (actions, runs) = &mut *self.0.lock().unwrap();
        let run = runs.entry(node).or_default();
        *run += advance;
        let actions = actions_of(actions, node);
        // One case loops for ever unless its start limit ends it.
        let action =
            if *run > 4 && node == "d" { "fail" } else { actions[(*run).min(actions.len()) - 1] };
        action.split_once(':').map_or((action, None), |(verb, code)| (verb, Some(code)))
    }

    fn run(&self, node: &'static str) -> Result<Option<&'static str>, BoxError> {
        let (verb, code) = self.action(node, 1);
        if verb == "fail" { Err("as the case says".into()) } else { Ok(code) }
    }
}
