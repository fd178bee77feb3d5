//! A kit for testing jobs: a list to read from and write to, a step run alone, and crashes.
//!
//! ```
//! use batch_flow::{Job, Step, Verified, testing::{List, Trial, crash_everywhere}};
//!
//! crash_everywhere(|| {
//!     let squares = List::default();
//!     let target = squares.clone();
//!     let build = move || {
//!         let step = Step::chunk("square")
//!             .read(Verified(List::of(1..=5)))
//!             .process(|n: i32| Ok(Some(n * n)))
//!             .write(target.clone())
//!             .chunk_size(2);
//!         Job::builder("squares").start(step).build().unwrap()
//!     };
//!     Trial::new(build, move || squares.items())
//! });
//! ```

mod crash;
mod list;

pub use crash::{Trial, crash_everywhere, launch_and_crash};
pub use list::List;

use batch_core::JobParameters;

use crate::{Declared, Job, Launch, LaunchError, Launcher, MemoryRepository, Report, Step};

/// Runs a step as a job of its own, on a new [`MemoryRepository`].
///
/// The launch's parameters need no declaration. One named `step.name` stands in, in templates, for
/// the value of an earlier step.
pub fn run_step(step: Step, launch: &Launch) -> Result<Report, LaunchError> {
    let declared =
        launch.parameters.iter().map(|(name, value)| Declared::new(name, value.value_type()));
    let job = declared.fold(Job::builder(step.name()), |job, parameter| job.declare(parameter));
    let job = job.start(step).otherwise().end().build();
    let job = job.map_err(|faults| {
        LaunchError::not_started(None, &JobParameters::default(), &faults.into())
    })?;
    Launcher::new(MemoryRepository::new()).launch(&job, launch)
}
