//! The restarts that run in this process, each on a thread of its own.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use batch_core::{Error, ErrorReport, InstanceId, JobInstance, Refusal};
use batch_flow::{Event, Job, Launch, LaunchError, Launcher};

/// How long a request waits for its restart to begin. Checking a large input takes longer.
const WAIT_FOR_START: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct Restarts {
    /// Each instance's last restart, and how many attempts the instance had before it.
    states: Arc<Mutex<HashMap<InstanceId, (u32, RestartState)>>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

/// A restart that has no attempt in the history.
#[derive(Clone)]
pub(crate) enum RestartState {
    /// The launcher is comparing the input, or waiting for a lease to expire.
    Preparing,
    Refused(ErrorReport),
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Restarts {
    /// Launches the job, and waits a little to see whether the launch is refused.
    pub(crate) fn start(
        &self,
        launcher: Launcher,
        instance: &JobInstance,
        job: Job,
        launch: Launch,
    ) -> Result<(), ErrorReport> {
        let (id, attempts) = (instance.id, instance.attempts);
        let earlier = lock(&self.states).insert(id, (attempts, RestartState::Preparing));
        if matches!(earlier, Some((after, RestartState::Preparing)) if after == attempts) {
            let message = format!("instance {id} is being restarted already");
            return Err(Error::refused(Refusal::AlreadyRunning, message).report());
        }
        let (states, (refused, outcome)) = (Arc::clone(&self.states), mpsc::channel());
        let started = refused.clone();
        let launcher = launcher.listener(move |event: &Event<'_>| {
            if let Event::JobStarted { .. } = event {
                let _ = started.send(Ok(()));
            }
        });
        let thread = thread::spawn(move || {
            if let Err(LaunchError::NotStarted { error, .. }) = launcher.launch(&job, &launch) {
                lock(&states).insert(id, (attempts, RestartState::Refused(error.clone())));
                let _ = refused.send(Err(error));
            } else {
                lock(&states).retain(|other, (after, _)| (*other, *after) != (id, attempts));
            }
        });
        lock(&self.threads).retain(|thread| !thread.is_finished());
        lock(&self.threads).push(thread);
        outcome.recv_timeout(WAIT_FOR_START).unwrap_or(Ok(()))
    }

    /// The state of an instance's last restart, unless the instance has had an attempt since.
    pub(crate) fn state(&self, instance: &JobInstance) -> Option<RestartState> {
        let (attempts, state) = lock(&self.states).get(&instance.id)?.clone();
        (attempts == instance.attempts).then_some(state)
    }

    pub(crate) fn are_running(&self) -> bool {
        lock(&self.threads).iter().any(|thread| !thread.is_finished())
    }

    pub(crate) fn join(&self) {
        let threads = std::mem::take(&mut *lock(&self.threads));
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}
