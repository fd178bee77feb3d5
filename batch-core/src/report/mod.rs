//! Summaries of a history, for lists, dashboards and metrics.

mod overview;
mod page;
mod reject_group;
mod reports;

pub use overview::{Day, InstanceSummary, JobSummary};
pub use page::{Cursor, Page};
pub use reject_group::RejectGroup;
pub use reports::{KeySearch, Reports};
