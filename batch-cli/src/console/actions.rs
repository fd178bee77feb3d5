//! Stop, abandon and restart, each with its reason.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use batch_core::{
    ActionKind, BatchStatus, Error, ErrorReport, InstanceId, JobInstance, Limit, Refusal, Result,
};
use batch_flow::{Event, LaunchError, Launcher};
use batch_jobs::Request;
use batch_repository::Repository;

use super::{Console, reply::Fault};
use crate::{commands::operate::job_to_fence, output::Output};

/// What the name of a field for a secret parameter starts with.
pub(super) const SECRET: &str = "secret.";
pub(super) const LONGEST_REASON: usize = 1000;

/// How long an answer waits for a restart to begin. Checking a large input takes longer.
const PATIENCE: Duration = Duration::from_secs(3);

/// What an operator has filled in.
struct Order {
    reason: String,
    max_rejects: Option<Limit>,
    secrets: Vec<(String, String)>,
}

impl Order {
    fn read(fields: Vec<(String, String)>) -> Result<Self> {
        let mut order = Self { reason: String::new(), max_rejects: None, secrets: Vec::new() };
        for (name, value) in fields.into_iter().filter(|(_, value)| !value.is_empty()) {
            match (name.as_str(), name.strip_prefix(SECRET)) {
                ("reason", _) => value.trim().clone_into(&mut order.reason),
                ("max_rejects", _) => order.max_rejects = Some(value.trim().parse()?),
                (_, Some(secret)) => order.secrets.push((secret.to_owned(), value)),
                _ => return Err(Error::invalid(format!("an action has no field {name:?}"))),
            }
        }
        if !(1..=LONGEST_REASON).contains(&order.reason.chars().count()) {
            return Err(Error::invalid(format!(
                "an action needs a reason, of up to {LONGEST_REASON} characters"
            )));
        }
        Ok(order)
    }
}

/// The restarts that this process has begun.
#[derive(Default)]
pub(super) struct Restarts {
    states: Mutex<HashMap<InstanceId, (u32, Restarting)>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

/// A restart of which the history does not tell yet.
#[derive(Clone)]
pub(super) enum Restarting {
    /// It is comparing the input, or waiting out a lease.
    Preparing,
    Refused(ErrorReport),
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Restarts {
    /// What became of the last restart, unless the instance has had an attempt since.
    pub(super) fn of(&self, instance: &JobInstance) -> Option<Restarting> {
        let (attempts, state) = lock(&self.states).get(&instance.id)?.clone();
        (attempts == instance.attempts).then_some(state)
    }

    /// Waits for the runs, which have been told to stop.
    pub(super) fn wait(&self, out: &mut Output) {
        let threads = std::mem::take(&mut *lock(&self.threads));
        if threads.iter().any(|thread| !thread.is_finished()) {
            out.remark("waiting for the restarted jobs to stop at their next chunk");
        }
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}

impl Console {
    /// Does what a form says, and gives the status that the instance is on its way to.
    pub(super) fn act(
        self: &Arc<Self>,
        id: InstanceId,
        kind: ActionKind,
        fields: Vec<(String, String)>,
    ) -> Result<BatchStatus, Fault> {
        let (repository, instance) = self.instance(id)?;
        let Order { reason, max_rejects, secrets } = Order::read(fields)?;
        if kind == ActionKind::Stop {
            Launcher::new(repository).stop_because(id, &reason)?;
            return Ok(BatchStatus::Stopping);
        }
        let mut request = Request::restart(&repository, &instance)?;
        let served = self.served.job(&self.app, &request.spec);
        let known = served.as_ref().map(secret_names).unwrap_or_default();
        for (name, value) in secrets {
            // Any other parameter would be stored and shown, and could point the job elsewhere.
            if !known.contains(&name) {
                return Err(
                    Error::invalid(format!("the job has no secret parameter {name:?}")).into()
                );
            }
            request.launch.parameters.push((name, value.into()));
        }
        if kind == ActionKind::Abandon {
            let job = job_to_fence(&self.app, id, &request, |remark| tracing::warn!("{remark}"));
            Launcher::new(repository).abandon(id, &reason, job.as_ref(), &request.launch)?;
            return Ok(BatchStatus::Abandoned);
        }
        served.map_err(|error| {
            error.with_hint(format!("{} restarts it", batch_core::Remedy::Restart(id)))
        })?;
        request.launch.reason = Some(reason);
        request.launch.max_rejects = max_rejects;
        request.launch.stop = Some(self.closing.narrower());
        self.restart(repository, &instance, request).map(|()| BatchStatus::Starting)
    }

    /// Launches on a thread of its own, and waits a little to see whether that is refused.
    fn restart(
        self: &Arc<Self>,
        repository: Repository,
        instance: &JobInstance,
        mut request: Request,
    ) -> Result<(), Fault> {
        let job = request.prepare(&self.app)?;
        let (id, attempts) = (instance.id, instance.attempts);
        let earlier = lock(&self.restarts.states).insert(id, (attempts, Restarting::Preparing));
        if matches!(earlier, Some((after, Restarting::Preparing)) if after == attempts) {
            let message = format!("instance {id} is being restarted already");
            return Err(Error::refused(Refusal::AlreadyRunning, message).into());
        }
        let (console, (tell, told)) = (Arc::clone(self), mpsc::channel());
        let has_begun = tell.clone();
        let launcher = Launcher::new(repository).listener(move |event: &Event<'_>| {
            if let Event::JobStarted { .. } = event {
                let _ = has_begun.send(None);
            }
        });
        let thread = thread::spawn(move || {
            let launched = launcher.launch(&job, &request.launch);
            let mut states = lock(&console.restarts.states);
            if let Err(LaunchError::NotStarted { error, .. }) = launched {
                states.insert(id, (attempts, Restarting::Refused(error.clone())));
                let _ = tell.send(Some(error));
            } else {
                states.retain(|own, (after, _)| (*own, *after) != (id, attempts));
            }
        });
        let mut threads = lock(&self.restarts.threads);
        threads.retain(|thread| !thread.is_finished());
        threads.push(thread);
        drop(threads);
        told.recv_timeout(PATIENCE).ok().flatten().map_or(Ok(()), |error| Err(error.into()))
    }
}

pub(super) fn secret_names(job: &batch_flow::Job) -> Vec<String> {
    let secrets = job.declared().iter().filter(|own| own.role == batch_core::Role::Secret);
    secrets.map(|own| own.name.clone()).collect()
}
