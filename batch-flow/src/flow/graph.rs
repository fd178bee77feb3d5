//! Nodes, transitions, and where an exit code leads.

use std::fmt;

use batch_core::{Exit, NodeKind};
use serde::{Deserialize, Serialize};

use super::Pattern;
use crate::Step;

/// Where a transition leads.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Next {
    /// To the step or decider of this name.
    To(String),
    /// The flow completes, with this exit code if there is one.
    End(Option<String>),
    /// The flow fails, with this exit code if there is one. A restart runs the node again.
    Fail(Option<String>),
    /// The job stops, and a restart goes on at the step of this name.
    StopAndRestart(String),
}

impl Next {
    /// The node that runs next, now or after a restart.
    pub(crate) fn node(&self) -> Option<&str> {
        match self {
            Self::To(name) | Self::StopAndRestart(name) => Some(name),
            Self::End(_) | Self::Fail(_) => None,
        }
    }
}

impl fmt::Display for Next {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::To(name) => f.write_str(name),
            Self::End(None) => f.write_str("end"),
            Self::End(Some(code)) => write!(f, "end as {code}"),
            Self::Fail(None) => f.write_str("fail"),
            Self::Fail(Some(code)) => write!(f, "fail as {code}"),
            Self::StopAndRestart(name) => write!(f, "stop, and restart at {name}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Transition {
    /// None for a node's `next`.
    pub(crate) on: Option<Pattern>,
    pub(crate) next: Next,
    pub(crate) recovers: bool,
}

/// What a step without any transition does once it completes.
static END: Transition = Transition { on: None, next: Next::End(None), recovers: false };

impl Transition {
    /// Whether it is a candidate for this code. A catch-all never is for a failure.
    pub(crate) fn admits(&self, code: &str, failed: bool) -> bool {
        let failure = failed || code.starts_with(Exit::FAILED);
        match &self.on {
            Some(on) => {
                on.matches(code)
                    && (!failure || on.is_exact() || on.as_str().starts_with(Exit::FAILED))
            }
            None => !failure,
        }
    }

    pub(crate) fn rank(&self) -> Option<impl Ord + use<>> {
        self.on.as_ref().map(Pattern::specificity)
    }
}

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) step: Step,
    pub(crate) transitions: Vec<Transition>,
}

impl Node {
    pub(crate) fn name(&self) -> &str {
        &self.step.name
    }

    /// The transition that an exit code takes. With none, the job fails.
    pub(crate) fn route(&self, code: &str, failed: bool) -> Option<&Transition> {
        route(self.step.kind(), &self.transitions, code, failed)
    }
}

/// The one of a node's transitions that an exit code takes.
pub(super) fn route<'t>(
    kind: NodeKind,
    transitions: &'t [Transition],
    code: &str,
    failed: bool,
) -> Option<&'t Transition> {
    let decider = kind == NodeKind::Decider;
    if decider && failed {
        return None;
    }
    let implied = (transitions.is_empty() && !decider).then_some(&END);
    let candidates = transitions.iter().chain(implied);
    candidates.filter(|candidate| candidate.admits(code, failed)).max_by_key(|t| t.rank())
}

/// One flow. It starts at its first node.
#[derive(Clone, Default)]
pub(crate) struct Graph {
    pub(crate) nodes: Vec<Node>,
}

impl Graph {
    pub(crate) fn start(&self) -> &Node {
        self.nodes.first().expect("a flow without steps does not build")
    }

    pub(crate) fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.name() == name)
    }

    /// Its steps and those of the flows within it, in order of declaration.
    pub(crate) fn steps(&self) -> Vec<&Step> {
        self.nodes.iter().flat_map(|node| node.step.with_inner()).collect()
    }

    /// The nodes that can be reached from those named, and those themselves.
    pub(crate) fn reachable<'a>(&'a self, from: impl Iterator<Item = &'a str>) -> Vec<&'a Node> {
        let mut waiting: Vec<_> = from.collect();
        let mut reached: Vec<&Node> = Vec::new();
        while let Some(name) = waiting.pop() {
            let unseen = reached.iter().all(|node| node.name() != name);
            if let Some(node) = self.node(name).filter(|_| unseen) {
                waiting.extend(node.transitions.iter().filter_map(|t| t.next.node()));
                reached.push(node);
            }
        }
        reached
    }
}
