//! One execution, from its claim to its end.

mod attempt;
mod pulse;
mod recorder;
pub(crate) mod redact;
mod rejects;
mod shift;
pub(crate) mod spans;
mod split;
mod trail;
mod turns;
mod visit;
mod walk;
mod work;

pub(crate) use attempt::execute;
pub(crate) use pulse::{Pauses, beating, meanwhile};
pub(crate) use recorder::{Recorder, Totals};
pub(crate) use rejects::{RejectLimit, Stored};
pub(crate) use shift::Shift;
pub(crate) use split::{overall, unfenced};
pub(crate) use trail::Trail;
pub(crate) use turns::{Journal, Sealed, Terms, Turns};
pub(crate) use visit::check_start_limit;
pub(crate) use work::unversioned;
