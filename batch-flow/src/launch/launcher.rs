//! Launching a job.

use std::sync::Arc;

use batch_core::{
    BatchStatus, Error, ErrorKind, Interruption, JobInstance, JobParameters, Result, Setting,
    Value,
    store::{Claimed, InstanceFilter, JobRepository},
};

use super::{
    claim::{claim, refusal_as_complete},
    join::join,
};
use crate::{
    Event, Job, Launch, LaunchError, Report,
    define::parameter,
    event::Listener,
    execute::execute,
    input,
    listeners::Listeners,
    redact,
    retry::Backoff,
    scope::{CommitHook, ExecutionScope, LaunchScope, Store, this_process},
};

pub(super) type LaunchResult = Result<Report, LaunchError>;

/// Runs jobs, and keeps their history in one repository.
#[derive(Clone)]
pub struct Launcher {
    pub(super) repository: Arc<dyn JobRepository>,
    pub(super) listeners: Vec<Listener>,
    pub(crate) commit_hook: Option<CommitHook>,
}

impl Launcher {
    /// A launcher on this repository.
    pub fn new(repository: impl JobRepository + 'static) -> Self {
        Self { repository: Arc::new(repository), listeners: Vec::new(), commit_hook: None }
    }

    /// Adds a listener to every launch. It is called on the run's own threads, so it should be quick,
    /// and it cannot change what happens: its panics are logged and passed over.
    #[must_use]
    pub fn listener(mut self, listener: impl Fn(&Event<'_>) + Send + Sync + 'static) -> Self {
        self.listeners.push(Arc::new(listener));
        self
    }

    /// The repository that keeps the history.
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
        let launch = self.scope(job, launch)?;
        if launch.options.join {
            return join(self, &launch);
        }
        let mut seen = None;
        match claim(&launch, &mut seen) {
            Ok((execution, claimed)) => run_claimed(&execution, claimed).0,
            Err(error) => Err(not_started(&launch, seen.as_ref(), &error)),
        }
    }

    /// The error with which [`Self::launch`] would refuse a complete instance, if that is all that it
    /// would do. This writes nothing to the history, so it may go by answers that were read ahead.
    pub fn refusal_as_complete(&self, job: &Job, launch: &Launch) -> Option<LaunchError> {
        let launch = self.scope(job, launch).ok()?;
        let (instance, error) = refusal_as_complete(&launch)?;
        Some(LaunchError::not_started(Some(&instance), &launch.parameters, &error))
    }

    /// Calls `work`, and calls it again after a transient error for as long as `launch` would. It is
    /// for what has to be asked of a database before the job can be built.
    pub fn retrying<T>(&self, launch: &Launch, work: impl FnMut() -> Result<T>) -> Result<T> {
        let listeners = self.jobless_listeners();
        Backoff::new(launch.retry, launch.stop.as_ref(), listeners.on_retry(None)).run(work)
    }

    pub(super) fn scope<'a>(
        &self,
        job: &'a Job,
        options: &'a Launch,
    ) -> Result<LaunchScope<'a>, LaunchError> {
        let parameters = (check_options(job, options).and_then(|()| self.parameters(job, options)))
            .map_err(|error| LaunchError::not_started(None, &JobParameters::default(), &error))?;
        let mut launch =
            LaunchScope::new(&self.repository, &self.listeners, job, options, parameters);
        launch.store.commit_hook.clone_from(&self.commit_hook);
        Ok(launch)
    }

    /// The repository, for calls that are made without a job or before its parameters are known.
    pub(super) fn store(&self, options: &Launch) -> Store {
        Store::new(&self.repository, options.retry, Arc::new(self.jobless_listeners()))
    }

    fn jobless_listeners(&self) -> Listeners {
        Listeners::new(self.listeners.clone(), JobParameters::default())
    }

    /// The job's parameters for this launch, with the incrementer's value if it asks for the next.
    fn parameters(&self, job: &Job, options: &Launch) -> Result<JobParameters> {
        if !options.next {
            return job.parameters(&options.parameters);
        }
        let mut others = job.declared().to_vec();
        let at = others.iter().position(|other| Some(&other.name) == job.head.incrementer.as_ref());
        let counter = at.map(|at| others.remove(at)).ok_or_else(|| {
            Error::invalid(format!("job {} has no incrementer to say what is next", job.name()))
        })?;
        let mut given = options.parameters.clone();
        given.retain(|(name, _)| *name != counter.name);
        let fixed = parameter::resolve(&others, &given)?.identifying();

        let filter = InstanceFilter { job: Some(job.name().into()), ..InstanceFilter::default() };
        let mut series = self.store(options).instances(&filter)?;
        series.retain(|instance| {
            instance.parameters.iter().filter(|other| other.name != counter.name).eq(fixed.iter())
        });
        let value = parameter::increment(&counter, counter.value(&options.parameters)?, &series)?;
        given.push((counter.name.clone(), value));
        job.parameters(&given)
    }
}

fn check_options(job: &Job, options: &Launch) -> Result<()> {
    if [options.chunk_size, options.threads].contains(&Some(0)) || options.lease().is_zero() {
        return Err(Error::invalid("the chunk size, the threads and the lease cannot be 0"));
    }
    if let Some(step) = job.steps().into_iter().find(|step| options.join && step.is_atomic()) {
        let (join, name) = (Setting::Join, step.name());
        return Err(Error::invalid(format!(
            "{join} does not go with step {name}, which is atomic: processes cannot share one transaction"
        ))
        .with_hint(format!("launch one process, without {join}")));
    }
    if options.join && (options.again || options.next) {
        let (join, again, next) = (Setting::Join, Setting::Again, Setting::Next);
        return Err(Error::invalid(format!(
            "{join} does not go with {again} or {next}: a process that came late would run the job \
             once more"
        ))
        .with_hint(format!(
            "name the instance by its parameters, or launch one process without {join} for the \
             others to join"
        )));
    }
    Ok(())
}

/// Runs an execution that the launch has claimed, and clears up after it.
pub(super) fn run_claimed(
    execution: &ExecutionScope<'_>,
    claimed: Claimed,
) -> (LaunchResult, Option<Interruption>) {
    let launch = execution.launch;
    // A restart does this too, in case the revision's first attempt was killed before it.
    if let Some(previous) = &execution.previous
        && let Err(error) = input::remove_copies(&launch.store, launch.options, previous)
    {
        tracing::warn!("cannot remove the drafts of instance {}: {error}", previous.instance.id);
    }
    let (mut report, interruption) = execute(execution, claimed);
    if report.status == BatchStatus::Completed
        && let Err(error) =
            launch.store.commit_point().and_then(|()| input::release_after(launch, &report))
    {
        let error = Error::failed(format!("the instance is complete, but: {error}"))
            .with_hint("the same launch tries that again");
        report.error = Some(redact::error(&launch.parameters, &error));
    }
    report.add_notes(launch.listeners.take_notes(None));
    (ended(launch, report), interruption)
}

/// Tells listeners how an execution has ended, and makes that the launch's result.
pub(super) fn ended(launch: &LaunchScope<'_>, report: Report) -> LaunchResult {
    launch.listeners.notify(&Event::JobEnded(&report));
    if report.error.is_none() { Ok(report) } else { Err(LaunchError::Ended(Box::new(report))) }
}

/// The result of a launch that created no execution. A refusal is also noted in the history.
pub(super) fn not_started(
    launch: &LaunchScope<'_>,
    seen: Option<&JobInstance>,
    error: &Error,
) -> LaunchError {
    let result = LaunchError::not_started(seen, &launch.parameters, error);
    let is_expected = launch.options.expects_complete && error.kind() == ErrorKind::AlreadyComplete;
    if let (Error::Refused(..), Some(instance), false) = (error, result.instance(), is_expected) {
        // One try: a refusal must not wait on the run that caused it.
        let repository = launch.store.repository();
        if let Err(error) = repository.record_refusal(instance, &this_process(), result.error()) {
            tracing::warn!("the refusal is not in the history: {error}");
        }
    }
    result
}
