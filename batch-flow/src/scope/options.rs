//! What a launch can be told.

use std::{path::PathBuf, time::Duration};

use batch_core::{
    Error, ExecutionContext, InstanceId, Limit, Result, Setting, StopFlag, Value,
    connector::Orphans, store::History,
};

use crate::{OnChanged, Retry};

/// The options of one launch. The default starts the instance, or restarts it if it is unfinished.
///
/// ```
/// # use batch_flow::Launch;
/// let launch = Launch { again: true, ..Launch::with([("date", "2031-01-31")]) };
/// ```
#[derive(Clone, Default)]
pub struct Launch {
    /// Values for the job's parameters, each of its declared type or as text.
    pub parameters: Vec<(String, Value)>,
    /// Lets the job's incrementer choose its parameter. A value given for that is the minimum.
    pub next: bool,
    /// Runs a new revision that corrects the last one, for this reason. Launching the same
    /// correction again restarts it, or finds it complete.
    pub correct: Option<String>,
    /// What a correction does with the rows that its input no longer has.
    pub orphans: Option<Orphans>,
    /// Repeats a complete or abandoned instance as a new revision.
    pub again: bool,
    /// Makes incremental reads start from the first row.
    pub full_refresh: bool,
    /// What to do if the input has changed, in place of the job's own rule.
    pub on_changed: Option<OnChanged>,
    /// Links a new instance to the one whose rejects it runs.
    pub replays: Option<InstanceId>,
    /// The instance that this one takes back, and why. The new instance links to it.
    pub undoes: Option<(InstanceId, String)>,
    /// Refuses to work on any instance but this one, or to follow it with a revision unasked.
    pub restarts: Option<InstanceId>,
    /// Why an operator restarts the instance, for its [actions](History::actions).
    pub reason: Option<String>,
    /// Restarts at this step, which the instance must have reached.
    pub from: Option<String>,
    /// The reject limit, in place of every chunk step's own. When the launch restarts an instance, it is
    /// only for the step that failed, and the other steps keep the limits that they had.
    pub max_rejects: Option<Limit>,
    /// The reject limit of the last attempt, for a restart of an instance that version 0.1 began. That
    /// version left it to the caller to store the limit.
    pub earlier_max_rejects: Option<Limit>,
    /// The most records in one transaction, in place of every chunk step's own number.
    pub chunk_size: Option<usize>,
    /// The number of [threads](crate::Step::threads), in place of every chunk step's own.
    pub threads: Option<usize>,
    /// Works together with other processes that make the same launch. One owns the execution, the
    /// others take partitions or stand by, and all give its result. Raising `stop` makes only this
    /// one leave.
    pub join: bool,
    /// Whether a complete instance is only passed over, so that the history notes no refusal.
    pub expects_complete: bool,
    /// How long the run may stand still before another takes over. The default is 30 seconds.
    pub lease: Option<Duration>,
    /// How to retry calls to the repository, and steps without a rule of their own.
    pub retry: Retry,
    /// Holds each instance's work folder. The default is in the user's state directory.
    pub work_dir: Option<PathBuf>,
    /// Stored with the execution, for whoever wants to make the same launch again.
    pub invocation: ExecutionContext,
    /// Raise it to stop the run. The launcher never raises it, so many launches can share one.
    pub stop: Option<StopFlag>,
}

impl Launch {
    /// The default options, with these parameters.
    pub fn with(
        parameters: impl IntoIterator<Item = (impl Into<String>, impl Into<Value>)>,
    ) -> Self {
        let parameters = parameters.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self { parameters: parameters.collect(), ..Self::default() }
    }

    /// A restart of an instance, with the parameters and invocation of its last attempt. Secrets
    /// were not stored, and have to be added.
    pub fn restart(history: &dyn History, instance: InstanceId) -> Result<Self> {
        let last = history.executions(instance)?.pop();
        let last =
            last.ok_or_else(|| Error::invalid(format!("there is no instance {instance}")))?;
        let stored = last.parameters.iter().map(|given| (given.name.clone(), given.value.clone()));
        Ok(Self { restarts: Some(instance), invocation: last.invocation, ..Self::with(stored) })
    }

    /// The lease that was given, or else the default.
    pub fn lease(&self) -> Duration {
        self.lease.unwrap_or(Duration::from_secs(30))
    }

    /// The folder that holds each instance's work folder.
    pub fn work_root(&self) -> Result<PathBuf> {
        let state = || Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("batchctl"));
        let root = self.work_dir.clone().or_else(state).ok_or_else(|| {
            Error::invalid("this user has no home, so there is no default work folder")
                .with_hint(format!("name one with {}", Setting::WorkDir))
        })?;
        // Commands run in other folders.
        std::path::absolute(&root)
            .map_err(|error| Error::invalid(format!("work folder {}: {error}", root.display())))
    }
}
