//! The rules of restarts, as pure functions of what the history says.
//!
//! [`admit`] decides whether a launch restarts the latest instance, follows it with a revision, or is
//! refused. [`plan`] then decides what a restart does with each visit of the recorded route.

mod admission;
mod flow;
mod history;
mod plan;
#[cfg(test)]
mod tests;

pub use admission::{Admission, InputState, OnChanged, Request, admit, input_changed};
pub use flow::{Next, Node};
pub use history::InstanceHistory;
pub use plan::{PlannedVisit, VisitAction, first_to_run, flatten, plan};
