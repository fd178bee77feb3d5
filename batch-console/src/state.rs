//! What all requests share.

use std::{path::PathBuf, sync::Arc};

use batch_core::{Error, InstanceId, JobInstance, Refusal, Result, Role, StopFlag};
use batch_jobs::{App, JobFile, JobSpec, report::Wording};
use batch_repository::Repository;
use tokio::sync::Semaphore;

use crate::{launches::Launches, reply::HttpError};

pub(crate) struct ConsoleState {
    pub(crate) app: App,
    pub(crate) wording: Wording,
    /// The canonical paths of the job files whose instances may be restarted.
    pub(crate) job_files: Vec<PathBuf>,
    pub(crate) launches: Launches,
    pub(crate) stop: StopFlag,
    /// Limits the requests that are handled at once, since each connects to the database.
    pub(crate) workers: Arc<Semaphore>,
}

impl ConsoleState {
    /// The instance that a path names, and its repository.
    pub(crate) fn instance(&self, id: InstanceId) -> Result<(Repository, JobInstance), HttpError> {
        self.app.instance(id).map_err(|error| match error {
            Error::Invalid(_) => HttpError::not_found(&error),
            other => other.into(),
        })
    }

    /// The names of a job's secret parameters. Fails if the console may not restart that job.
    pub(crate) fn secrets_for_restart(&self, spec: &JobSpec) -> Result<Vec<String>> {
        let refused = |why: &str| Err(Error::refused(Refusal::WrongState, why));
        let job = match spec {
            JobSpec::Registered(name) => self.app.registered(name)?,
            JobSpec::File(path)
                if path.canonicalize().is_ok_and(|real| self.job_files.contains(&real)) =>
            {
                JobFile::read(path)?.check(&self.app)?
            }
            JobSpec::File(path) => {
                return refused(&format!("this server was not started with {}", path.display()));
            }
            _ => return refused("this server runs only the jobs that it was started with"),
        };
        let secrets = job.declared().iter().filter(|parameter| parameter.role == Role::Secret);
        Ok(secrets.map(|parameter| parameter.name.clone()).collect())
    }
}
