//! One execution, from its claim to its end.

mod attempt;
pub(crate) mod redact;
mod rejects;
mod trail;
mod turns;
mod visit;
mod walk;
mod work;

pub(crate) use attempt::execute;
pub(crate) use rejects::{RejectLimit, Stored};
pub(crate) use trail::Trail;
pub(crate) use turns::{Journal, Sealed, Terms, Turns};
pub(crate) use visit::check_start_limit;
