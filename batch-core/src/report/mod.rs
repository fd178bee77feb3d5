//! Summaries of a history, for lists, dashboards and metrics.

mod overview;
mod reject_group;

pub use overview::{Day, InstanceSummary, JobSummary};
pub use reject_group::RejectGroup;
