//! What an operator can do to an instance: stop, recover and abandon.

use batch_core::{
    ActionKind, BatchStatus, Error, InstanceId, JobInstance, JobParameters, Refusal, Remedy, Result,
};

use super::{
    Launcher,
    takeover::{ClosedBy, catch_up, close_if_lost, open_execution},
};
use crate::{
    Job, Launch,
    define::parameter,
    input::remove_copies,
    redact,
    scope::{LaunchScope, Store},
};

impl Launcher {
    /// Like [`stop`](Self::stop), and records why.
    pub fn stop_because(&self, instance: InstanceId, reason: &str) -> Result<()> {
        // The request goes first: on SQLite, the record may have to wait for the run to stop.
        self.stop(instance)?;
        (self.store(&Launch::default()).record_action(instance, ActionKind::Stop, reason))
            .map_err(|error| error.at("the run was asked to stop, but the reason is not recorded"))
    }

    /// Asks the process that runs an instance to stop at its next chunk boundary, and returns at once.
    pub fn stop(&self, instance: InstanceId) -> Result<()> {
        let store = self.store(&Launch::default());
        let seen = find(&store, instance)?;
        match open_execution(&store, instance)? {
            Some(execution) if execution.status != BatchStatus::Unknown => {
                store.call(|repository| repository.request_stop(&execution))
            }
            Some(_) => Err(wrong_state(&seen, "no process is there to stop")
                .with_hint(format!("launch it again, or run {}", Remedy::Recover(instance)))),
            None => Err(wrong_state(&seen, "there is nothing to stop")),
        }
    }

    /// Closes an instance's lost execution without restarting it, and says whether there was one.
    ///
    /// With its `job`, targets in other databases are fenced too, and what they committed is recorded.
    /// Of `launch`, only the secret parameters, `retry` and `work_dir` count.
    pub fn recover(
        &self,
        instance: InstanceId,
        job: Option<&Job>,
        launch: &Launch,
    ) -> Result<bool> {
        let store = self.store(launch);
        let was_lost = close_if_lost(&store, find(&store, instance)?.id)? == ClosedBy::Us;
        let seen = find(&store, instance)?;
        if seen.is_unfinished() {
            self.fence_targets(&store, &seen, job, launch)?.map_or(Ok(()), Err)?;
        }
        Ok(was_lost)
    }

    /// Gives an unfinished instance up for good, after doing what [`recover`](Self::recover) does.
    /// What it has committed stays.
    pub fn abandon(
        &self,
        instance: InstanceId,
        reason: &str,
        job: Option<&Job>,
        launch: &Launch,
    ) -> Result<()> {
        let store = self.store(launch);
        let secrets = job.map(|job| parameter::secrets(job.declared(), &launch.parameters));
        let reason = &JobParameters::from(secrets.transpose()?.unwrap_or_default()).redact(reason);
        for tries in 0.. {
            let seen = find(&store, instance)?;
            match seen.status {
                // The answer to the last try may have been lost.
                BatchStatus::Abandoned if tries > 0 => break,
                BatchStatus::Completed | BatchStatus::Abandoned => {
                    return Err(wrong_state(&seen, "it cannot be abandoned"));
                }
                BatchStatus::Failed | BatchStatus::Stopped => {
                    // A target that cannot be fenced is no obstacle: it may be the very reason to give up.
                    self.fence_targets(&store, &seen, job, launch)?;
                    if store.call(|repository| repository.abandon(&seen, reason))? {
                        break;
                    }
                }
                BatchStatus::Starting
                | BatchStatus::Started
                | BatchStatus::Stopping
                | BatchStatus::Unknown => drop(close_if_lost(&store, instance)?),
            }
        }
        store.record_action(instance, ActionKind::Abandon, reason)?;
        remove_copies(&store, launch, &*store.history_of(&find(&store, instance)?)?)
    }

    /// [Catches up](catch_up) with the instance's targets, under the parameters of its last execution.
    fn fence_targets(
        &self,
        store: &Store,
        instance: &JobInstance,
        job: Option<&Job>,
        options: &Launch,
    ) -> Result<Option<Error>> {
        let Some(job) = job else { return Ok(None) };
        if job.name() != instance.job {
            let (id, actual, given) = (instance.id, &instance.job, job.name());
            let message = format!("instance {id} is of job {actual}, not of {given}");
            return Err(Error::invalid(message));
        }
        let mut history = store.history_of(instance)?;
        let stored =
            history.executions.last().map_or(&instance.parameters, |last| &last.parameters);
        let secrets = parameter::secrets(job.declared(), &options.parameters)?;
        let parameters = stored.iter().cloned().chain(secrets).collect();
        let launch = LaunchScope::new(&self.repository, &self.listeners, job, options, parameters);
        let hide = |error| redact::rebuilt(&launch.parameters, error);
        catch_up(&launch, &mut history).map(|unfenced| unfenced.map(hide)).map_err(hide)
    }
}

fn find(store: &Store, id: InstanceId) -> Result<JobInstance> {
    store.instance(id)?.ok_or_else(|| Error::invalid(format!("there is no instance {id}")))
}

fn wrong_state(JobInstance { id, status, .. }: &JobInstance, so: &str) -> Error {
    Error::refused(Refusal::WrongState, format!("instance {id} is {status}, so {so}"))
}
