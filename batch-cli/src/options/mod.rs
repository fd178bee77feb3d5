//! Options, each defined once: as a flag, as a key of a job file, and as a stored launch has it.

mod launching;
mod reading;
mod values;
mod writing;

pub(crate) use launching::{Launching, Settings};
pub(crate) use reading::Reading;
pub(crate) use values::{Address, Span, absolute, assignment, character};
pub(crate) use writing::Writing;
