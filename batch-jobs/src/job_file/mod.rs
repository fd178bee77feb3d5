//! Jobs that are written in TOML. A job file only puts together what the libraries offer.
//!
//! Reading and assembling never stop at a fault: what is wrong is noted with its line and left out,
//! so that one pass finds all of them.

mod assembler;
mod chunk;
mod diagnostics;
mod document;
mod flow;
mod model;
mod parameters;
mod schema;
mod step;
mod task;

use std::path::{Path, PathBuf};

use assembler::Assembler;
use batch_core::{Error, Result, connector::Replay};
use batch_flow::{Job, JobBuilder, Launch, Step};
pub use diagnostics::Diagnostic;
use diagnostics::Diagnostics;
pub use schema::schema;

use crate::app::App;

/// The longest job file.
const MAX_BYTES: u64 = 4 << 20;

/// The text of a job file, and its place, to which its paths are relative.
pub struct JobFile {
    path: PathBuf,
    text: String,
}

/// What a job file is assembled for.
enum Purpose<'a> {
    /// To be looked at, with no parameters and no database.
    Check,
    Run(&'a Launch),
    /// To run one step on its rejects, so that its own source is not needed.
    Replay(&'a Launch),
}

impl JobFile {
    /// Reads a job file. What it says is checked when a job is built from it.
    pub fn read(path: &Path) -> Result<Self> {
        let path = crate::paths::absolute(path)?;
        let unreadable = |cause: &dyn std::fmt::Display| {
            Error::invalid(format!("cannot read the job file {}: {cause}", path.display()))
        };
        let metadata = path.metadata().map_err(|error| unreadable(&error))?;
        if !metadata.is_file() || metadata.len() > MAX_BYTES {
            return Err(unreadable(&format_args!("it is no file of up to {} MB", MAX_BYTES >> 20)));
        }
        let text = std::fs::read_to_string(&path).map_err(|error| unreadable(&error))?;
        Ok(Self { path, text })
    }

    /// Builds the job to be looked at, with no parameters and no database. `Err` has every fault, in
    /// order of line.
    pub fn faults(&self, app: &App) -> Result<Job, Vec<Diagnostic>> {
        self.assemble(app, Purpose::Check, |assembler| assembler.job())
    }

    /// Like [`Self::faults`], with one error that lists them all.
    pub fn check(&self, app: &App) -> Result<Job> {
        self.faults(app).map_err(|faults| self.refusal(&faults))
    }

    /// Builds the job for `launch`, whose parameters may name its databases.
    pub fn job(&self, app: &App, launch: &Launch) -> Result<Job> {
        self.assemble(app, Purpose::Run(launch), |assembler| assembler.job())
            .map_err(|faults| self.refusal(&faults))
    }

    /// An empty job called `job` with the file's parameters, and the file's `step` as a replay.
    pub(crate) fn replaying(
        &self,
        app: &App,
        launch: &Launch,
        (job, step): (&str, &str),
        replay: Replay,
    ) -> Result<(JobBuilder, Step)> {
        let parts = |assembler: &Assembler<'_>| {
            Some((assembler.head(job), assembler.replaying(step, replay)?))
        };
        self.assemble(app, Purpose::Replay(launch), parts).map_err(|faults| self.refusal(&faults))
    }

    fn assemble<T>(
        &self,
        app: &App,
        purpose: Purpose<'_>,
        build: impl FnOnce(&Assembler<'_>) -> Option<T>,
    ) -> Result<T, Vec<Diagnostic>> {
        let faults = Diagnostics::of(&self.text);
        let root = faults.root();
        let job = document::read(&self.text, &root).and_then(|model| {
            let values = assembler::values(&root, &model, &app.database);
            build(&Assembler { file: self, model: &model, root, app, purpose, values })
        });
        let faults = faults.into_sorted();
        job.filter(|_| faults.is_empty()).ok_or(faults)
    }

    /// One error that tells of all the faults.
    pub fn refusal(&self, faults: &[Diagnostic]) -> Error {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let lines = faults.iter().map(|fault| {
            format!("\n{name}, line {}: {} ({})", fault.line, fault.message, fault.suggestion)
        });
        let count = match faults.len() {
            1 => "a fault".to_owned(),
            count => format!("{count} faults"),
        };
        let (path, lines) = (self.path.display(), lines.collect::<String>());
        Error::invalid(format!("{path} has {count}, so nothing ran{lines}"))
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }
}
