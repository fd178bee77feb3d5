//! Options, each defined once: as a flag, as a key of a job file, and as a stored launch has it.

mod filing;
mod launching;
mod reading;
mod values;
mod writing;

pub(crate) use filing::Filing;
pub(crate) use launching::{Launching, Settings};
pub(crate) use reading::Reading;
pub(crate) use values::{Address, Span, absolute, assignment};
pub(crate) use writing::Writing;
