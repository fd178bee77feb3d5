//! Launching one instance.

use std::sync::Arc;

use batch_core::{ErrorKind, InstanceId, Result, StopFlag};
use batch_flow::{Event, Job, Launch, LaunchError, Launcher, MemoryRepository, Report};
use batch_repository::Repository;

use super::{outcome::Outcome, request::Request};
use crate::{app::App, spec::JobSpec};

/// Launches [`Request`]s, and keeps their history in an [`App`]'s database.
#[must_use]
pub struct Runner {
    pub(super) app: App,
    pub(super) dry_run: bool,
    ok_if_complete: bool,
    listener: Arc<dyn Fn(&Event<'_>) + Send + Sync>,
    /// Kept from one instance to the next, once it has been found.
    repository: Option<Repository>,
}

impl Runner {
    /// A runner for the jobs and the history of `app`.
    pub fn new(app: &App) -> Self {
        let (app, listener) = (app.clone(), Arc::new(|_: &Event<'_>| ()));
        Self { app, dry_run: false, ok_if_complete: false, listener, repository: None }
    }

    /// Whether launches only check and count their records, and write nothing.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Whether a complete instance gives [`Outcome::AlreadyComplete`] in place of a refusal.
    pub fn ok_if_complete(self, ok_if_complete: bool) -> Self {
        Self { ok_if_complete, ..self }
    }

    /// Sets the function that is told of each launch's events.
    pub fn listener(self, listener: impl Fn(&Event<'_>) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), ..self }
    }

    /// Starts or restarts an instance, and waits for the attempt to end. An attempt that fails or is
    /// refused is an [`Outcome`]; `Err` means that the job could not be built or the history read.
    pub fn launch(&mut self, mut request: Request) -> Result<Outcome> {
        if let Err(error) = self.identify(&mut request) {
            return Ok(Outcome::NotStarted(None, error.report()));
        }
        let job = request.prepare(&self.app)?;
        let ended = if self.dry_run {
            let launcher = self.app.repository()?.map_or_else(in_memory, Launcher::new);
            self.watched(launcher).dry_run(&job, &request.launch).map(Outcome::DryRun)
        } else {
            self.run(&job, &request).map(Outcome::Ran)
        };
        let (instance, error) = match ended {
            Ok(outcome) => return Ok(outcome),
            Err(LaunchError::Ended(report)) => return Ok(Outcome::Ran(*report)),
            Err(LaunchError::NotStarted { instance, error, .. }) => (instance, error),
        };
        if error.kind == ErrorKind::AlreadyComplete {
            if let Some(id) = instance.filter(|_| self.ok_if_complete) {
                return Ok(Outcome::AlreadyComplete(
                    last_attempt(&self.app.database.repository(), id)?,
                    error.message,
                ));
            }
            // The launch has archived the files that an earlier one left, and the others are new.
            if (instance, request.launch.restarts) == (None, None)
                && let JobSpec::Load(_, input) = &mut request.spec
                && input.retain_present()
            {
                return self.launch(request);
            }
        }
        Ok(Outcome::NotStarted(instance, error))
    }

    /// Finds the names under which the history knows a load.
    fn identify(&self, Request { spec, launch }: &mut Request) -> Result<()> {
        self.watched(in_memory()).retrying(launch, || spec.identify(&self.app, launch))
    }

    fn run(&mut self, job: &Job, request: &Request) -> Result<Report, LaunchError> {
        if self.repository.is_none() {
            match self.app.repository() {
                Ok(None) if request.spec.is_built_in() => self.try_out(job, &request.launch)?,
                // The launch itself retries a database that cannot be reached, and says so.
                found => self.repository = found.ok().flatten(),
            }
        }
        let repository = self.repository.clone().unwrap_or_else(|| self.app.database.repository());
        self.watched(Launcher::new(repository)).launch(job, &request.launch)
    }

    /// Keeps a mistyped request from creating a repository, by a dry run up to its first record.
    fn try_out(&self, job: &Job, launch: &Launch) -> Result<(), LaunchError> {
        let stop = StopFlag::default();
        let launch = Launch { stop: Some(stop.clone()), ..launch.clone() };
        let launcher = in_memory().listener(move |_: &Event<'_>| stop.raise());
        let Err(error) = launcher.dry_run(job, &launch) else { return Ok(()) };
        // If a repository exists by now, the cause may be the work of a launch that got in first.
        let is_final = matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Refused);
        if is_final && matches!(self.app.repository(), Ok(None)) { Err(error) } else { Ok(()) }
    }

    fn watched(&self, launcher: Launcher) -> Launcher {
        let listener = Arc::clone(&self.listener);
        launcher.listener(move |event: &Event<'_>| listener(event))
    }
}

/// The attempt that completed an instance, without its steps and notes.
pub(super) fn last_attempt(history: &Repository, id: InstanceId) -> Result<Report> {
    let mut last =
        Report::attempts(history, id)?.pop().expect("a complete instance has an attempt");
    last.steps.clear();
    last.notes.clear();
    Ok(last)
}

fn in_memory() -> Launcher {
    Launcher::new(MemoryRepository::new())
}
