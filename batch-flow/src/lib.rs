//! Steps, flows and the launcher of batch jobs that run exactly once.

mod audience;
mod chunk;
mod event;
mod flow;
mod job;
mod launch;
mod memory;
mod parameter;
mod report;
mod retry;
mod run;
mod step;
mod store;
pub mod testing;

use std::{
    hash::{BuildHasher, RandomState},
    sync::{Mutex, MutexGuard, PoisonError},
};

pub use batch_core::{BatchStatus, BoxError, Context, Error, Exit};
pub use chunk::{Reading, Records};
pub use event::{Event, Listener};
pub use flow::{BuildError, Fault, Flow, Next, On, Pattern, StepRef};
pub use job::{Job, JobBuilder, JobHead, OnChanged};
pub use launch::{DryRun, Launch, Launcher, Rehearsal};
pub use memory::MemoryRepository;
pub use parameter::{Declared, ParameterType};
pub use report::{LaunchError, Report, StepReport};
pub use retry::Retry;
pub use step::{Finished, Step, TaskContext};

/// Panics in users' code are caught, and nothing that we lock is left half changed by one.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Not from the thread's generator, which a job may have seeded.
fn random() -> u64 {
    RandomState::new().hash_one(())
}
