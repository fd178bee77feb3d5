//! A flow as text and as Mermaid.

use batch_core::NodeKind;

use super::{Graph, Next, Transition};

impl Graph {
    /// One line for each node, and one beneath it for each transition.
    pub(crate) fn text(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for node in &self.nodes {
            let kind = match node.step.kind() {
                NodeKind::Chunk => "chunk",
                NodeKind::Task => "task",
                NodeKind::Decider => "decider",
                NodeKind::Parallel if node.step.branches().len() == 1 => "flow",
                NodeKind::Parallel => "parallel",
            };
            let rerun = if node.step.rerun { ", rerun" } else { "" };
            lines.push(format!("{} ({kind}{rerun})", node.name()));
            for branch in node.step.branches() {
                for (index, line) in branch.text().into_iter().enumerate() {
                    lines.push(format!("  {} {line}", if index == 0 { '+' } else { '|' }));
                }
            }
            for (label, next) in edges(&node.transitions) {
                let label = if label.is_empty() { label } else { label + " " };
                lines.push(format!("  {label}-> {next}"));
            }
        }
        lines
    }

    /// The statements of a flowchart, whose ids start with `prefix`.
    pub(crate) fn mermaid(&self, prefix: &str) -> Vec<String> {
        let id = |name: &str| {
            format!("{prefix}{}", self.nodes.iter().take_while(|n| n.name() != name).count())
        };
        let (mut shapes, mut arrows) = (Vec::new(), Vec::new());
        for node in &self.nodes {
            let (node_id, name) = (id(node.name()), quoted(node.name()));
            match node.step.kind() {
                NodeKind::Chunk | NodeKind::Task => shapes.push(format!("{node_id}[{name}]")),
                NodeKind::Decider => shapes.push(format!("{node_id}{{{name}}}")),
                NodeKind::Parallel => {
                    shapes.push(format!("subgraph {node_id} [{name}]"));
                    for (index, branch) in node.step.branches().iter().enumerate() {
                        let inner = branch.mermaid(&format!("{node_id}_{index}_"));
                        shapes.extend(inner.into_iter().map(|line| format!("  {line}")));
                    }
                    shapes.push("end".into());
                }
            }
            for (index, (label, next)) in edges(&node.transitions).into_iter().enumerate() {
                let label = if label.is_empty() { label } else { format!("|{}|", quoted(&label)) };
                let ending = |text: &str| format!("{node_id}e{index}([{}])", quoted(text));
                let to = match &next {
                    Next::To(name) => id(name),
                    Next::End(_) | Next::Fail(_) => ending(&next.to_string()),
                    Next::StopAndRestart(name) => format!("{} -.-> {}", ending("stop"), id(name)),
                };
                arrows.push(format!("{node_id} -->{label} {to}"));
            }
        }
        shapes.extend(arrows);
        shapes
    }
}

/// Each transition with its label.
pub(super) fn edges(transitions: &[Transition]) -> Vec<(String, Next)> {
    if transitions.is_empty() {
        return vec![(String::new(), Next::End(None))];
    }
    let label = |transition: &Transition| match &transition.on {
        Some(on) if transition.recovers => format!("{on} (recovers)"),
        Some(on) => on.to_string(),
        None => String::new(),
    };
    transitions.iter().map(|t| (label(t), t.next.clone())).collect()
}

/// Mermaid reads markup inside quotes too, so all but plain characters become entities.
fn quoted(text: &str) -> String {
    let plain = |symbol: char| symbol.is_alphanumeric() || " -_.,()?".contains(symbol);
    let escape = |s: char| if plain(s) { s.to_string() } else { format!("#{};", u32::from(s)) };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
