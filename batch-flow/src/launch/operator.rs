//! Taking an instance from its owner: stop, abandon and recover.

use batch_core::{
    Action, ActionKind, BatchStatus, Context, Error, InstanceId, JobExecution, JobInstance,
    JobParameters, Owner, Refusal, Result,
    store::{Commit, Lease, Liveness, Progress},
};

use super::{Launcher, Past, Session, cleanup::remove_copies, owner};
use crate::{
    Job, Launch, Step, parameter,
    run::{self, Trail},
    step::Work,
    store::Store,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Vacancy {
    /// The owner was gone, and its execution has been closed.
    Lost,
    /// Someone else has closed the execution.
    Ended,
}

pub(super) fn open_execution(store: &Store, instance: InstanceId) -> Result<Option<JobExecution>> {
    let last = store.call(|history| history.executions(instance))?.pop();
    Ok(last.filter(|execution| execution.status.is_open()))
}

/// Sees to it that the instance's open execution is closed, or refuses because it is running.
pub(super) fn vacate(store: &Store, instance: &JobInstance) -> Result<Vacancy> {
    let Some(execution) = open_execution(store, instance.id)? else { return Ok(Vacancy::Ended) };
    match store.call(|repository| repository.watch(&execution))? {
        Liveness::Alive => Err(running(&execution)),
        Liveness::Lost => {
            store.call(|repository| repository.close_lost(&execution)).map(|()| Vacancy::Lost)
        }
        Liveness::Ended => Ok(Vacancy::Ended),
    }
}

pub(super) fn running(execution: &JobExecution) -> Error {
    let (id, Owner { host, process, .. }) = (execution.instance, &execution.owner);
    let message = format!("instance {id} is already running, as process {process} on {host}");
    Error::refused(Refusal::AlreadyRunning, message)
        .with_hint(format!("wait for it to end, or run `batchctl stop {id}`"))
}

fn find(store: &Store, id: InstanceId) -> Result<JobInstance> {
    let instance = store.call(|history| history.instance(id))?;
    instance.ok_or_else(|| Error::invalid(format!("there is no instance {id}")))
}

fn wrong_state(instance: &JobInstance, so: &str) -> Error {
    let JobInstance { id, status, .. } = instance;
    Error::refused(Refusal::WrongState, format!("instance {id} is {status}, so {so}"))
}

/// Remembers what this process has done for an operator.
pub(crate) fn record_action(
    store: &Store,
    id: InstanceId,
    kind: ActionKind,
    reason: &str,
) -> Result<()> {
    let action = Action { kind, reason: reason.to_owned(), at: chrono::Utc::now(), owner: owner() };
    store.call(|repository| repository.record_action(id, &action))
}

impl Launcher {
    /// Like [`stop`](Self::stop), and records why.
    pub fn stop_because(&self, instance: InstanceId, reason: &str) -> Result<()> {
        // The request goes first: on SQLite, the record may have to wait for the run to stop.
        self.stop(instance)?;
        record_action(&self.store(&Launch::default()), instance, ActionKind::Stop, reason)
            .map_err(|error| error.at("the run was asked to stop, but the reason is not recorded"))
    }

    /// Asks the process that runs an instance to stop at its next chunk boundary, and returns at once.
    pub fn stop(&self, instance: InstanceId) -> Result<()> {
        let store = self.store(&Launch::default());
        let instance = find(&store, instance)?;
        match open_execution(&store, instance.id)? {
            Some(execution) if execution.status != BatchStatus::Unknown => {
                store.call(|repository| repository.request_stop(&execution))
            }
            Some(_) => Err(wrong_state(&instance, "no process is there to stop")
                .with_hint(format!("launch it again, or run `batchctl recover {}`", instance.id))),
            None => Err(wrong_state(&instance, "there is nothing to stop")),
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
        let lost = vacate(&store, &find(&store, instance)?)? == Vacancy::Lost;
        let instance = find(&store, instance)?;
        if instance.is_unfinished() {
            self.fence(&store, &instance, job, launch)?.map_or(Ok(()), Err)?;
        }
        Ok(lost)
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
                    // A target that is beyond repair is the very reason to give up.
                    self.fence(&store, &seen, job, launch)?;
                    if store.call(|repository| repository.abandon(&seen, reason))? {
                        break;
                    }
                }
                BatchStatus::Starting
                | BatchStatus::Started
                | BatchStatus::Stopping
                | BatchStatus::Unknown => drop(vacate(&store, &seen)?),
            }
        }
        record_action(&store, instance, ActionKind::Abandon, reason)?;
        remove_copies(&store, launch, &Past::read(&store, &find(&store, instance)?)?)
    }

    fn fence(
        &self,
        store: &Store,
        instance: &JobInstance,
        job: Option<&Job>,
        launch: &Launch,
    ) -> Result<Option<Error>> {
        let Some(job) = job else { return Ok(None) };
        if job.name() != instance.job {
            let (id, own, given) = (instance.id, &instance.job, job.name());
            return Err(Error::invalid(format!("instance {id} is of job {own}, not of {given}")));
        }
        let mut past = Past::read(store, instance)?;
        let stored = past.executions.last().map_or(&instance.parameters, |last| &last.parameters);
        let secrets = parameter::secrets(job.declared(), &launch.parameters)?;
        let parameters: JobParameters = stored.iter().cloned().chain(secrets).collect();
        let session = Session::new(self, job, launch, parameters);
        let hide = |error| run::redact::rebuilt(&session.parameters, error);
        session.catch_up(&mut past).map(|unfenced| unfenced.map(hide)).map_err(hide)
    }
}

impl Session<'_> {
    /// Shuts earlier attempts out of the targets of unfinished visits, and records what they had
    /// committed there. Gives the error of a target that can be reached, but not fenced.
    pub(super) fn catch_up(&self, past: &mut Past) -> Result<Option<Error>> {
        let Some(last) = past.executions.last() else { return Ok(None) };
        let repository = self.store.call(|history| history.id())?;
        let lease = Lease::of_owner(repository, past.instance.id, last.id, past.instance.term);
        let (scope, trail) = (self.scope_of(past)?, Trail::of(past.route()));
        let (mut unfenced, mut recorded) = (None, false);
        for visit in past.route().filter(|visit| visit.status != BatchStatus::Completed) {
            let Some(step) = self.job.step(&visit.name) else { continue };
            let cx = self.context(&scope, step, &trail);
            for progress in run::unfenced(&visit.partitions) {
                match self.fence_slot(step, &cx, &lease, progress) {
                    Ok(ahead) => recorded |= ahead,
                    Err(error @ (Error::Failed(_) | Error::Invalid(_))) => unfenced = Some(error),
                    Err(error) => return Err(error),
                }
            }
        }
        if recorded {
            *past = Past::read(&self.store, &past.instance)?;
        }
        Ok(unfenced)
    }

    /// Fences one slot's target, records the commit that it is ahead by, and says if there was one.
    pub(crate) fn fence_slot(
        &self,
        step: &Step,
        cx: &Context,
        lease: &Lease,
        known: &Progress,
    ) -> Result<bool> {
        let last = self.fence_target(step, cx, lease, known)?;
        let Some(ahead) = last.filter(|last| last.progress.seq > known.seq) else {
            return Ok(false);
        };
        let commit = Commit { lease: *lease, most_rejects: None, ..ahead };
        self.store.call(|repository| repository.record(&commit))?;
        // Now that the history has the commit, the target can erase its copy.
        self.fence_target(step, cx, lease, &commit.progress).map(|_| true)
    }

    /// Fences one slot's target, and tells it that the history has the commits of `known`.
    pub(crate) fn fence_target(
        &self,
        step: &Step,
        cx: &Context,
        lease: &Lease,
        known: &Progress,
    ) -> Result<Option<Commit>> {
        self.attempt(step, || match &step.work {
            Work::Chunk(pipeline) => pipeline.fence(cx, lease, known.slot, known.seq),
            Work::Task(task) => task.fence(cx, lease, known.slot, known.seq),
            Work::Decider(_) | Work::Branches(_) => Ok(None),
        })
    }
}
