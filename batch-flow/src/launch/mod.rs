//! From a request to run a job to a claimed execution, or to a refusal.
//!
//! A launch closes a lost execution and fences its targets (`takeover`), decides between a new instance,
//! a restart and a revision (`decide`), pins the first input, and claims a lease (`claim`).

mod claim;
mod decide;
mod dry_run;
mod exclusion;
mod helper;
mod join;
mod launcher;
mod operator;
mod purge;
mod takeover;

pub use dry_run::DryRun;
pub use launcher::Launcher;
