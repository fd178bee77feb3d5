//! What keeps a flow from building.

use std::{collections::BTreeSet, fmt};

use batch_core::{Error, Exit, NodeKind, nearest};

use super::{Graph, Next, Node, Transition};

/// One mistake in a job's definition.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct BuildFault {
    /// The part of the job that the fault is about.
    pub kind: BuildFaultKind,
    /// The step or decider that the fault is in, if it is in one.
    pub node: Option<String>,
    /// The pattern of the transition that the fault is in, if it is in one.
    pub pattern: Option<String>,
    /// What is wrong.
    pub message: String,
    /// A likely fix.
    pub suggestion: Option<String>,
}

/// What a [`BuildFault`] is about, for those who point at its place in a job's text.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum BuildFaultKind {
    /// A transition leads to a step that its flow lacks.
    UnknownStep,
    /// No transition leads to a step.
    Unreachable,
    /// The parameter of this name is declared wrongly.
    Parameter(String),
    /// The job's incrementer is no parameter that can be counted up.
    Incrementer,
    /// Anything else about a step or its transitions.
    Other,
}

impl BuildFault {
    pub(crate) fn of_job(message: impl Into<String>) -> Self {
        let (kind, message) = (BuildFaultKind::Other, message.into());
        Self { kind, node: None, pattern: None, message, suggestion: None }
    }

    pub(crate) fn about(self, kind: BuildFaultKind) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn of_node(node: &str, message: impl Into<String>) -> Self {
        Self { node: Some(node.to_owned()), ..Self::of_job(message) }
    }

    fn of_transition(node: &Node, transition: &Transition, message: String) -> Self {
        Self { pattern: transition.pattern(), ..Self::of_node(node.name(), message) }
    }

    pub(crate) fn suggesting(self, suggestion: impl Into<String>) -> Self {
        Self { suggestion: Some(suggestion.into()), ..self }
    }

    pub(crate) fn did_you_mean(self, name: Option<&str>) -> Self {
        let suggestion = name.map(|name| format!("did you mean {name:?}?")).or(self.suggestion);
        Self { suggestion, ..self }
    }
}

impl fmt::Display for BuildFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(node) = &self.node {
            write!(f, "step {node:?}: ")?;
        }
        f.write_str(&self.message)?;
        self.suggestion.iter().try_for_each(|suggestion| write!(f, " ({suggestion})"))
    }
}

/// Everything that is wrong with a job's definition.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", faults.iter().map(BuildFault::to_string).collect::<Vec<_>>().join("\n"))]
pub struct BuildError {
    /// The faults, of which there is at least one.
    pub faults: Vec<BuildFault>,
}

impl From<BuildError> for Error {
    fn from(error: BuildError) -> Self {
        Self::invalid(error.to_string()).with_source(error)
    }
}

pub(super) fn faults(graph: &Graph) -> Vec<BuildFault> {
    let Some(start) = graph.nodes.first() else {
        return vec![BuildFault::of_job("a flow has no steps")];
    };
    let mut faults = Vec::new();
    let mut misspelt = Vec::new();
    for node in &graph.nodes {
        faults.extend(node.step.faults.iter().cloned());
        for transition in &node.transitions {
            if let Some(name) = transition.next.node().filter(|name| graph.node(name).is_none()) {
                let meant = graph.nearest(name);
                misspelt.extend(meant);
                let message = format!("there is no step {name:?} in this flow");
                let fault = BuildFault::of_transition(node, transition, message);
                faults.push(fault.did_you_mean(meant).about(BuildFaultKind::UnknownStep));
            }
            faults.extend(contradiction(node, transition));
        }
        faults.extend(routing(node));
    }
    // A step whose name was misspelt has been reported once already.
    let reached = graph.reachable(misspelt.into_iter().chain([start.name()]));
    for node in &graph.nodes {
        if reached.iter().all(|other| other.name() != node.name()) {
            let fault = BuildFault::of_node(node.name(), "no transition leads to it");
            faults.push(fault.about(BuildFaultKind::Unreachable));
        }
    }
    faults.extend(repeatable_appends(graph));
    faults
}

/// Whether a step that failed can take the transition.
fn takes_failure(node: &Node, transition: &Transition) -> bool {
    node.step.kind() != NodeKind::Decider
        && node.step.failure_codes().iter().any(|code| transition.admits(code, true))
}

fn contradiction(node: &Node, transition: &Transition) -> Option<BuildFault> {
    let message = match &transition.next {
        Next::End(Some(code)) if code.starts_with(Exit::FAILED) || code == Exit::STOPPED => {
            format!("a job that completes cannot have the code {code:?}")
        }
        Next::Fail(Some(code)) if code.starts_with(Exit::COMPLETED) => {
            format!("a job that fails cannot have the code {code:?}")
        }
        Next::Fail(_) if transition.recovers => "a transition cannot both recover and fail".into(),
        _ if transition.recovers && !takes_failure(node, transition) => {
            "no failure can take this transition, so it cannot recover".into()
        }
        _ => return None,
    };
    Some(BuildFault::of_transition(node, transition, message))
}

fn routing(node: &Node) -> Vec<BuildFault> {
    let codes = node.step.all_codes();
    let mut faults = Vec::new();
    let mut misspelt = Vec::new();
    for (index, transition) in node.transitions.iter().enumerate() {
        let shown = |t: &Transition| t.on.as_ref().map_or("next".into(), |on| format!("\"{on}\""));
        let fault = |message| BuildFault::of_transition(node, transition, message);
        let takes = |t: &Transition, code: &str| t.admits(code, false);
        let wins = |code: &&String| {
            takes(transition, code)
                && node.route(code, false).is_some_and(|best| best.rank() == transition.rank())
        };
        for rival in &node.transitions[..index] {
            if rival.on == transition.on {
                faults.push(fault(format!("{} is given twice", shown(rival))));
            } else if rival.rank() == transition.rank()
                && let Some(code) = codes.iter().filter(wins).find(|code| takes(rival, code))
            {
                let (first, second) = (shown(rival), shown(transition));
                let tie = fault(format!("{first} and {second} match {code:?} equally well"));
                faults.push(tie.suggesting(format!("add a transition on {code:?}")));
            }
        }
        if let Some(on) = &transition.on
            && !codes.iter().any(|code| takes(transition, code))
        {
            let meant = nearest(on.as_str(), codes.iter().map(String::as_str));
            misspelt.extend(meant);
            let unmatched = fault(format!("\"{on}\" matches no code that it can be routed on"));
            let advice = format!("its codes are {}", codes.join(", "));
            faults.push(unmatched.suggesting(advice).did_you_mean(meant));
        }
    }
    for code in node.step.codes_to_route() {
        if node.route(&code, false).is_none() && !misspelt.contains(&code.as_str()) {
            let message = format!("the code {code:?} has nowhere to go");
            let fault = BuildFault::of_node(node.name(), message);
            faults.push(fault.suggesting("add a transition on it, or a next step"));
        }
    }
    faults
}

fn repeatable_appends(graph: &Graph) -> Vec<BuildFault> {
    // Whatever follows a failure that is not settled runs anew after the restart.
    let can_fail = graph.nodes.iter().filter(|node| node.step.kind() != NodeKind::Decider);
    let after_failure = can_fail.flat_map(|node| {
        let codes = node.step.failure_codes().into_iter();
        let failures = codes.filter(|code| code.starts_with(Exit::FAILED));
        let taken = failures.filter_map(|code| node.route(&code, true));
        taken.filter(|transition| !transition.recovers).filter_map(|t| t.next.node())
    });
    let rerun = graph.nodes.iter().filter(|node| node.step.rerun);
    let names: BTreeSet<_> = (graph.reachable(after_failure).into_iter().chain(rerun))
        .flat_map(|node| node.step.with_inner())
        .filter(|step| step.appends())
        .map(|step| step.name.as_str())
        .collect();
    let fault = |name| {
        BuildFault::of_node(name, "it appends rows without a key, and a restart could run it anew")
            .suggesting("give its target a key, or do not run it again or after a failure")
    };
    names.into_iter().map(fault).collect()
}
