//! Launching one instance or several from a [`JobSpec`](crate::JobSpec).

mod backfill;
mod each;
mod files;
mod outcome;
mod pass_over;
mod request;
mod runner;
mod undo;

pub use backfill::Backfill;
pub use files::LoadPlan;
pub use outcome::{Outcome, Skip};
pub use request::Request;
pub use runner::Runner;
