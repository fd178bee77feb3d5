//! From a request to run a job to a claimed execution, or to a refusal.

mod admission;
mod allowances;
mod claim;
mod cleanup;
mod dry_run;
mod exclusion;
mod gate;
mod help;
mod intent;
mod join;
mod launcher;
mod obstacle;
mod operator;
mod options;
mod past;
mod plan;
mod repeats;
mod session;
mod work_dir;

pub use dry_run::{DryRun, Rehearsal};
pub(crate) use gate::{is_keyless, pin, verify};
pub(crate) use intent::Intent;
pub use launcher::Launcher;
pub(crate) use operator::record_action;
pub use options::Launch;
pub(crate) use past::Past;
pub(crate) use plan::{Action, Planned, branch_name, flatten};
pub(crate) use session::{Scope, Session, owner};
