//! What the engine works with: one scope each for a launch, an execution and a step.
//!
//! A [`StepScope`] borrows its [`ExecutionScope`], which borrows its [`LaunchScope`]. The scopes hold
//! no lease, so a launch can use them before its claim, and a dry run without any claim.

mod allowances;
mod execution;
mod finished_steps;
mod join_cache;
mod launch;
mod options;
mod reject_limit;
mod step;
mod store;
pub(crate) mod work_dir;

pub(crate) use allowances::{Allowances, Repeats};
pub(crate) use execution::{EarlyPin, ExecutionScope, PlannedVisit};
pub(crate) use finished_steps::FinishedSteps;
pub(crate) use join_cache::JoinCache;
pub(crate) use launch::{LaunchScope, this_process};
pub use options::Launch;
pub(crate) use reject_limit::{RejectLimit, Stored};
pub(crate) use step::StepScope;
pub(crate) use store::{CommitHook, Store};
