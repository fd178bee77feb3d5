//! Creating a console, serving it and shutting it down.

use std::{io, net::TcpListener, path::PathBuf, sync::Arc, time::Duration};

use axum::{Router, serve::ListenerExt};
use batch_core::{Error, Result, StopFlag};
use batch_jobs::{App, JobFile, report::Wording};
use tokio::sync::Semaphore;

use crate::{access::Token, launches::Launches, routes, state::ConsoleState};

const WORKERS: usize = 8;

/// The pages, JSON API and metrics of one [`App`].
pub struct Console(Arc<ConsoleState>);

/// The settings of a [`Console`].
#[derive(Clone, Default)]
pub struct Options {
    /// The job files whose instances the console may restart, besides the app's registered jobs.
    pub job_files: Vec<PathBuf>,
    /// How the console words the commands and options that it suggests.
    pub wording: Wording,
    /// Raising this flag stops the jobs that the console has restarted, and ends [`Console::serve`].
    pub stop: StopFlag,
}

impl Console {
    /// Checks the job files and the connection to the history, so that neither fails on every page.
    /// This blocks, and creates no history.
    pub fn new(app: App, Options { job_files, wording, stop }: Options) -> Result<Self> {
        let checked = job_files.iter().map(|path| {
            JobFile::read(path)?.check(&app)?;
            path.canonicalize()
                .map_err(|error| Error::invalid(format!("{}: {error}", path.display())))
        });
        let job_files = checked.collect::<Result<_>>()?;
        app.repository()?;
        let (launches, workers) = (Launches::default(), Arc::new(Semaphore::new(WORKERS)));
        Ok(Self(Arc::new(ConsoleState { app, wording, job_files, launches, stop, workers })))
    }

    /// A router that answers only requests which carry `token` and name this machine as their host.
    /// Mount it under a fixed path with [`Router::nest_service`], or serve it at the root.
    pub fn router(&self, token: &Token) -> Router {
        routes::router(Arc::clone(&self.0), token)
    }

    /// Serves the [router](Self::router) on a runtime of its own, until [`Options::stop`] is raised.
    pub fn serve(&self, listener: TcpListener, token: &Token) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        listener.set_nonblocking(true)?;
        let served = runtime.block_on(async {
            // Without this, a body that follows its headers would wait for their acknowledgement.
            let listener = tokio::net::TcpListener::from_std(listener)?
                .tap_io(|stream| drop(stream.set_nodelay(true)));
            tokio::spawn(axum::serve(listener, self.router(token)).into_future());
            while !self.0.stop.is_raised() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            Ok(())
        });
        runtime.shutdown_timeout(Duration::from_secs(2));
        served
    }

    /// Whether a job that the console has restarted is still running.
    pub fn has_running_jobs(&self) -> bool {
        self.0.launches.are_running()
    }

    /// Raises [`Options::stop`], and blocks until the restarted jobs have stopped at their next chunk.
    pub fn shut_down(self) {
        self.0.stop.raise();
        self.0.launches.join();
    }
}
