//! The jobs that this server was started with. It runs no others.

use std::path::PathBuf;

use batch_core::{Error, Refusal, Result};
use batch_flow::Job;
use batch_jobs::{App, JobFile, JobSpec};

/// Job files, by their real paths. The program's own jobs are in its [`App`].
pub(super) struct Served(Vec<PathBuf>);

impl Served {
    /// Refuses a file that has a fault.
    pub(super) fn check(app: &App, paths: &[PathBuf]) -> Result<Self> {
        let checked = paths.iter().map(|path| {
            JobFile::read(path)?.check(app)?;
            path.canonicalize()
                .map_err(|error| Error::invalid(format!("{}: {error}", path.display())))
        });
        checked.collect::<Result<_>>().map(Self)
    }

    /// The job of a spec, to be looked at, if the server may run it.
    pub(super) fn job(&self, app: &App, spec: &JobSpec) -> Result<Job> {
        let why = match spec {
            JobSpec::Registered(name) => return app.registered(name),
            JobSpec::File(path) if path.canonicalize().is_ok_and(|real| self.0.contains(&real)) => {
                return JobFile::read(path)?.check(app);
            }
            JobSpec::File(path) => format!("this server was not started with {}", path.display()),
            JobSpec::Load(..) | JobSpec::Export(_) | JobSpec::Replay(_) => {
                "this server runs only the jobs that it was started with".to_owned()
            }
        };
        Err(Error::refused(Refusal::WrongState, why))
    }
}
