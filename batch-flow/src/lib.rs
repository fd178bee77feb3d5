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

mod audience;
mod chunk;
mod command;
mod event;
mod flow;
mod idempotency;
mod job;
mod launch;
mod memory;
mod parameter;
mod report;
mod retry;
mod run;
mod sequence;
mod step;
mod store;
pub mod testing;
mod writer;

use std::{
    hash::{BuildHasher, RandomState},
    sync::{Mutex, MutexGuard, PoisonError},
};

pub use batch_core::{BatchStatus, BoxError, Context, Error, Exit, Partitioner, Split};
pub use chunk::{Reading, Records};
pub use command::Command;
pub use event::{Event, Listener};
pub use flow::{
    BuildError, Fault, FaultKind, Flow, Next, On, Outline, OutlineNode, Pattern, StepRef,
};
pub use job::{Job, JobBuilder, JobHead, OnChanged};
pub use launch::{DryRun, Launch, Launcher, Rehearsal};
pub use memory::MemoryRepository;
pub use parameter::{Declared, ParameterType};
pub use report::{LaunchError, Report, StepReport};
pub use retry::Retry;
pub use sequence::{Items, Sequence, Verified};
pub use step::{Finished, Step, TaskContext};
pub use writer::{Delivery, Writer};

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
