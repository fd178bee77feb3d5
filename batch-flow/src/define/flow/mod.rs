//! The graph of a job: how it is declared, checked, followed and drawn.

mod builder;
mod check;
mod draw;
mod graph;
mod outline;
mod pattern;

use batch_core::restart::Next;
pub use builder::{Flow, On, StepRef};
pub use check::{BuildError, BuildFault, BuildFaultKind};
pub(crate) use graph::{Graph, Node, Transition};
pub use outline::{Outline, OutlineNode};
pub use pattern::Pattern;
