//! batchctl: load files, run jobs and see what became of every record.
//!
//! This crate turns arguments into calls of the other crates, and their results into text and JSON.
//! A team's own `main` registers its jobs with [`Cli`], and has every command of `batchctl`:
//!
//! ```no_run
//! use batch_flow::{BuildError, Job, Step};
//! use batch_io::{Csv, Row, Tables};
//! use batch_repository::Database;
//!
//! fn import(db: &Database) -> Result<Job, BuildError> {
//!     let load = Step::chunk("load")
//!         .read(Csv::<Row>::from_path("inbox/${date}.csv"))
//!         .write(db.upsert("receipts"));
//!     Job::builder("import").parameter::<chrono::NaiveDate>("date").start(load).build()
//! }
//!
//! // PROGRAM run import date=2031-01-31
//! fn main() -> std::process::ExitCode {
//!     batch_cli::Cli::new().job(import).main()
//! }
//! ```

mod cli;
mod commands;
mod failure;
mod flags;
mod launch;
mod logging;
mod output;
mod render;
mod signals;
mod wording;

pub use cli::Cli;
