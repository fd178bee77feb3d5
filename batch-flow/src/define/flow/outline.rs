//! The shape of a flow, which each execution stores so that it can be drawn without the job.

use batch_core::{BatchStatus, ExecutionContext, NodeKind, Result, Visit};
use serde::{Deserialize, Serialize};

use super::{Graph, Next, Transition, draw, graph};

const STORED_AS: &str = "flow";

/// A flow without the work of its steps. It starts at its first node.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct Outline {
    /// The flow's steps and deciders.
    pub nodes: Vec<OutlineNode>,
}

/// A step or decider in an [`Outline`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutlineNode {
    /// The step's name.
    pub name: String,
    /// The kind of step.
    pub kind: NodeKind,
    /// The flows within the step.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub branches: Vec<Outline>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    transitions: Vec<Transition>,
}

impl Outline {
    pub(crate) fn of(graph: &Graph) -> Self {
        let nodes = graph.nodes.iter().map(|node| OutlineNode {
            name: node.name().to_owned(),
            kind: node.step.kind(),
            branches: node.step.branches().iter().map(Self::of).collect(),
            transitions: node.transitions.clone(),
        });
        Self { nodes: nodes.collect() }
    }

    pub(crate) fn store(&self, invocation: &mut ExecutionContext) -> Result<()> {
        invocation.put(STORED_AS, self)
    }

    /// The flow of the execution with this invocation, as it was then.
    pub fn stored(invocation: &ExecutionContext) -> Result<Option<Self>> {
        invocation.get(STORED_AS)
    }
}

impl OutlineNode {
    /// Where the step can lead, each way labelled with its exit codes. The default way has no label.
    pub fn ways(&self) -> Vec<(String, Next)> {
        draw::edges(&self.transitions)
    }

    /// Where a visit of this step has led.
    pub fn way_of(&self, visit: &Visit) -> Option<&Next> {
        let failed = visit.status == BatchStatus::Failed;
        let way = graph::route(self.kind, &self.transitions, &visit.exit.code, failed);
        way.filter(|_| failed || visit.status == BatchStatus::Completed).map(|way| &way.next)
    }
}
