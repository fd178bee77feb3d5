//! From a request to run a job to a claimed execution, or to a refusal.

mod admission;
mod claim;
mod dry_run;
mod gate;
mod help;
mod join;
mod launcher;
mod operator;
mod options;
mod past;
mod plan;
mod session;

pub(crate) use claim::Intent;
pub use dry_run::{DryRun, Rehearsal};
pub(crate) use gate::{is_keyless, pin, verify};
pub use launcher::Launcher;
pub use options::Launch;
pub(crate) use past::Past;
pub(crate) use plan::{Action, Planned, branch_name, flatten};
pub(crate) use session::{Scope, Session, owner};
