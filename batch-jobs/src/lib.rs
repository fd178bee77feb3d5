//! Job files, built-in loads and exports, restarts and reports, without a command line.
//!
//! A [`JobSpec`] says which job to run: a job file, a load, an export, a replay, an undo, or a job in Rust
//! that the [`App`] has registered. A [`Runner`] launches it and stores the spec with the execution,
//! so that [`Request::restart`] needs only the instance.
//!
//! ```
//! use batch_flow::Launch;
//! use batch_jobs::{App, JobSpec, LoadInput, LoadSpec, Outcome, Request, Runner};
//! use batch_repository::Database;
//!
//! let folder = std::env::temp_dir().join(format!("stock-{}", std::process::id()));
//! std::fs::create_dir_all(&folder)?;
//! std::fs::write(folder.join("stock.csv"), "sku,units\nmug,4\ntray,7\n")?;
//!
//! let app = App::new(Database::new(&folder.join("shop.db").to_string_lossy())?);
//! let load = LoadSpec { table: "stock".into(), ..LoadSpec::default() };
//! let spec = JobSpec::Load(load.into(), LoadInput::Files(vec![folder.join("stock.csv")]));
//! let launch = Launch { work_dir: Some(folder.join("work")), ..Launch::default() };
//! let outcome = Runner::new(&app).launch(Request::new(spec, launch)?)?;
//! assert!(matches!(outcome, Outcome::Ran(report) if report.totals.inserted == 2));
//! # std::fs::remove_dir_all(folder)?;
//! # Ok::<(), batch_flow::BoxError>(())
//! ```

mod app;
mod inspect;
pub mod job_file;
mod launch;
pub mod operate;
mod options;
mod paths;
pub mod report;
mod spec;

pub use app::{App, JobFactory};
pub use inspect::Inspection;
pub use job_file::JobFile;
pub use launch::{Backfill, LoadPlan, Outcome, Request, Runner, Skip};
pub use options::{Address, FileSpec, ReadSpec, TableSpec, TimeSpan};
pub use paths::output_path;
pub use spec::{ExportSpec, JobSpec, LoadIdentity, LoadInput, LoadSpec, ReplaySpec, UndoSpec};
