//! Steps, flows and the launcher of batch jobs that run exactly once.
//!
//! A [`Job`] is a graph of [`Step`]s, routed by their exit codes. A [`Launcher`] runs each instance
//! of it to completion at most once, and after a failure, a stop or a crash the same launch goes on
//! where it left off. This crate knows no SQL and no file formats: `batch-repository` keeps the
//! history in SQLite or PostgreSQL, and `batch-io` has sources and targets. It runs on Unix.
//!
//! ```
//! use batch_flow::{Error, Exit, Job, Launcher, MemoryRepository, Step, Verified, testing::List};
//!
//! let stock = List::default();
//! let load = Step::chunk("load")
//!     .read(Verified(List::of([4, 0, -1, 7])))
//!     .process(|units: i64| match units {
//!         ..0 => Err(Error::bad_record("units cannot be negative").into()),
//!         _ => Ok((units > 0).then_some(units)),
//!     })
//!     .write(stock.clone())
//!     .max_rejects(100);
//! let report = Step::run("report", |task| {
//!     println!("{} set aside", task.values.require::<u64>("load.rejected")?);
//!     Ok(())
//! });
//! let job = Job::builder("count-stock")
//!     .parameter::<i64>("shop")
//!     .start(load)
//!     .on(Exit::WITH_SKIPS).to(report)
//!     .from("load").on("*").end()
//!     .build()?;
//!
//! let launcher = Launcher::new(MemoryRepository::new());
//! let report = launcher.run(&job, [("shop", 7)])?;
//! assert_eq!((report.exit_code.as_str(), stock.items()), (Exit::WITH_SKIPS, vec![4, 7]));
//! assert!(launcher.run(&job, [("shop", 7)]).is_err(), "that instance is complete");
//! # Ok::<(), batch_flow::BoxError>(())
//! ```

mod commit;
mod conflict;
mod connect;
mod define;
mod event;
mod execute;
mod heartbeat;
mod idempotency;
mod input;
mod launch;
mod listeners;
mod memory;
mod partition;
mod redact;
mod report;
mod retry;
mod scope;
mod spans;
pub mod testing;

use std::{
    hash::{BuildHasher, RandomState},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Mutex, MutexGuard, PoisonError},
};

pub use batch_core::{
    BatchStatus, BoxError, Context, Error, Exit, Partitioner, Split,
    restart::{Next, OnChanged},
};
pub use commit::Rehearsal;
pub use connect::{Command, Delivery, Items, Sequence, Verified, Writer};
pub use define::{
    BuildError, BuildFault, BuildFaultKind, Declared, Finished, Flow, Job, JobBuilder, JobHead, On,
    Outline, OutlineNode, ParameterType, Pattern, Reading, Records, Step, StepRef, TaskContext,
};
pub use event::Event;
pub use launch::{DryRun, Launcher};
pub use memory::MemoryRepository;
pub use report::{LaunchError, Report, StepReport};
pub use retry::Retry;
pub use scope::Launch;

/// Turns a panic in a user's code into a failure.
fn catch_panic<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
        Err(Error::failed(format!("panicked: {}", text.unwrap_or("no message"))))
    })
}

/// Panics in users' code are caught, and nothing that we lock is left half changed by one.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Not from the thread's generator, which a job may have seeded.
fn random() -> u64 {
    RandomState::new().hash_one(())
}

/// The time as a repository keeps it, so that a launch reports what the history will.
fn now() -> chrono::DateTime<chrono::Utc> {
    chrono::SubsecRound::trunc_subsecs(chrono::Utc::now(), 6)
}
