//! One execution, from its claim to its end.

mod ending;
mod runner;
mod step;
mod walk;
mod work;

pub(crate) use runner::execute;
pub(crate) use step::check_start_limit;
