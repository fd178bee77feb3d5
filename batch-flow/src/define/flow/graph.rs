//! Nodes, transitions, and where an exit code leads.

use batch_core::{
    Exit, NodeKind,
    restart::{self, Next},
};
use serde::{Deserialize, Serialize};

use super::Pattern;
use crate::Step;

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

    pub(super) fn pattern(&self) -> Option<String> {
        self.on.as_ref().map(Pattern::to_string)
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

impl restart::Node for Node {
    fn name(&self) -> &str {
        &self.step.name
    }

    fn kind(&self) -> NodeKind {
        self.step.kind()
    }

    fn is_rerun(&self) -> bool {
        self.step.rerun
    }

    fn appends(&self) -> bool {
        self.step.appends()
    }

    fn next(&self, code: &str, failed: bool) -> Option<&Next> {
        self.route(code, failed).map(|transition| &transition.next)
    }

    fn branches(&self) -> impl Iterator<Item = &[Self]> {
        self.step.branches().iter().map(|graph| &graph.nodes[..])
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

    /// The name of the node that may be meant by a misspelt `name`.
    pub(super) fn nearest(&self, name: &str) -> Option<&str> {
        batch_core::nearest(name, self.nodes.iter().map(Node::name))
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
