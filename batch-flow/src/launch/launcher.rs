//! Launching a job.

use std::sync::Arc;

use batch_core::{
    BatchStatus, Error, JobInstance, JobParameters, Result, Value,
    store::{Claimed, InstanceFilter, JobRepository},
};

use super::{Intent, Session, cleanup::remove_copies, obstacle::Obstacle, session::owner};
use crate::{
    Event, Job, Launch, LaunchError, Listener, Report,
    audience::Audience,
    parameter,
    retry::Backoff,
    run::{self, redact},
    store::Store,
    testing::Tripwire,
};

/// Runs jobs, and keeps their history in one repository.
#[derive(Clone)]
pub struct Launcher {
    pub(crate) repository: Arc<dyn JobRepository>,
    pub(crate) listeners: Vec<Arc<dyn Listener>>,
    pub(crate) tripwire: Option<Arc<Tripwire>>,
}

impl Launcher {
    /// A launcher on this repository.
    pub fn new(repository: impl JobRepository + 'static) -> Self {
        Self::shared(Arc::new(repository))
    }

    /// A launcher on a repository that others use too.
    pub fn shared(repository: Arc<dyn JobRepository>) -> Self {
        Self { repository, listeners: Vec::new(), tripwire: None }
    }

    /// Adds a listener to every launch.
    #[must_use]
    pub fn listener(mut self, listener: impl Listener + 'static) -> Self {
        self.listeners.push(Arc::new(listener));
        self
    }

    /// Its repository.
    pub fn repository(&self) -> &Arc<dyn JobRepository> {
        &self.repository
    }

    /// [Launches](Self::launch) a job with these parameters and the default options.
    pub fn run(
        &self,
        job: &Job,
        parameters: impl IntoIterator<Item = (impl Into<String>, impl Into<Value>)>,
    ) -> Result<Report, LaunchError> {
        self.launch(job, &Launch::with(parameters))
    }

    /// Starts or restarts an instance, and waits for the attempt to end. Only one that completes is `Ok`.
    pub fn launch(&self, job: &Job, launch: &Launch) -> Result<Report, LaunchError> {
        if launch.join {
            return self.join(job, launch);
        }
        let (session, mut seen) = (self.session(job, launch)?, None);
        match session.claim(&mut seen) {
            Ok(won) => session.own(won),
            Err(error) => Err(session.turn_away(seen.as_ref(), &error)),
        }
    }

    /// Calls `work`, and calls it again after a transient error for as long as `launch` would. It is
    /// for what has to be asked of a database before the job can be built.
    pub fn retrying<T>(&self, launch: &Launch, work: impl FnMut() -> Result<T>) -> Result<T> {
        let audience = Audience::new(self.listeners.clone(), JobParameters::default());
        let tell = |error: &Error, failures, delay| audience.retrying(None, error, failures, delay);
        Backoff::new(launch.retry, launch.stop.as_ref(), &tell).run(work)
    }

    pub(super) fn session<'a>(
        &self,
        job: &'a Job,
        launch: &'a Launch,
    ) -> Result<Session<'a>, LaunchError> {
        let parameters = self.parameters(job, launch);
        let parameters = parameters
            .map_err(|error| LaunchError::not_started(None, &JobParameters::default(), &error))?;
        Ok(Session::new(self, job, launch, parameters))
    }

    /// The repository, for calls that come before any session.
    pub(super) fn store(&self, launch: &Launch) -> Store {
        let audience = Arc::new(Audience::new(self.listeners.clone(), JobParameters::default()));
        Store::new(self, launch.retry, &audience)
    }

    fn parameters(&self, job: &Job, launch: &Launch) -> Result<JobParameters> {
        if [launch.chunk_size, launch.threads].contains(&Some(0)) || launch.lease.is_zero() {
            return Err(Error::invalid("the chunk size, the threads and the lease cannot be 0"));
        }
        if launch.join && (launch.again || launch.next) {
            return Err(Error::invalid(
                "--join does not go with --again or --next: a process that came late would run the job once more",
            )
            .with_hint("name the instance by its parameters, or launch one process without --join for the others to join"));
        }
        if !launch.next {
            return job.parameters(&launch.parameters);
        }
        let counter =
            job.declared().iter().find(|own| Some(&own.name) == job.head.incrementer.as_ref());
        let counter = counter.ok_or_else(|| {
            Error::invalid(format!("job {} has no incrementer to say what is next", job.name()))
        })?;
        let others: Vec<_> =
            job.declared().iter().filter(|own| own.name != counter.name).cloned().collect();
        let mut given = launch.parameters.clone();
        given.retain(|(name, _)| *name != counter.name);
        let fixed = parameter::resolve(&others, &given)?.identifying();

        let filter = InstanceFilter { job: Some(job.name().into()), ..InstanceFilter::default() };
        let mut series = self.store(launch).call(|history| history.instances(&filter))?;
        series.retain(|instance| {
            instance.parameters.iter().filter(|own| own.name != counter.name).eq(fixed.iter())
        });
        let value = parameter::increment(counter, counter.value(&launch.parameters)?, &series)?;
        given.push((counter.name.clone(), value));
        job.parameters(&given)
    }
}

impl Session<'_> {
    /// Runs the execution that it has claimed.
    pub(super) fn own(
        &self,
        (intent, claimed): (Intent<'_>, Claimed),
    ) -> Result<Report, LaunchError> {
        // A restart does this too, in case the revision's first attempt was killed before it.
        if let Some(earlier) = &intent.earlier
            && let Err(error) = remove_copies(&self.store, self.launch, earlier)
        {
            tracing::warn!("cannot remove the drafts of instance {}: {error}", earlier.instance.id);
        }
        let mut report = run::execute(self, intent, claimed);
        if report.status == BatchStatus::Completed
            && let Err(error) = self.store.commit_point().and_then(|()| self.release_after(&report))
        {
            let error = Error::failed(format!("the instance is complete, but: {error}"))
                .with_hint("the same launch tries that again");
            report.error = Some(redact::error(&self.parameters, &error));
        }
        report.add_notes(self.audience.take_notes(None));
        self.conclude(report)
    }

    pub(super) fn conclude(&self, report: Report) -> Result<Report, LaunchError> {
        self.audience.tell(&Event::JobEnded(&report));
        if report.error.is_none() { Ok(report) } else { Err(LaunchError::Ended(Box::new(report))) }
    }

    pub(super) fn turn_away(&self, seen: Option<&JobInstance>, error: &Error) -> LaunchError {
        let seen = Obstacle::or_seen(error, seen);
        if let (Error::Refused(..), Some(instance)) = (error, seen) {
            // One try: a refusal must not wait on the run that caused it.
            let (repository, report) =
                (self.store.repository(), redact::error(&self.parameters, error));
            if let Err(error) = repository.record_refusal(instance.id, &owner(), &report) {
                tracing::warn!("the refusal is not in the history: {error}");
            }
        }
        LaunchError::not_started(seen, &self.parameters, error)
    }
}
