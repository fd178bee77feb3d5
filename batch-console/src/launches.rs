//! The restarts and undos that run in this process, each on a thread of its own.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use batch_core::{Error, ErrorReport, InstanceId, JobInstance, Refusal};
use batch_flow::{Event, Job, Launch, LaunchError, Launcher};
use batch_jobs::{Runner, UndoSpec};

/// How long a request waits for its restart to begin. Checking a large input takes longer.
const WAIT_FOR_START: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct Launches {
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

impl Launches {
    /// Launches the job, and waits a little to see whether the launch is refused.
    pub(crate) fn restart(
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
        self.spawn(move || {
            if let Err(LaunchError::NotStarted { error, .. }) = launcher.launch(&job, &launch) {
                lock(&states).insert(id, (attempts, RestartState::Refused(error.clone())));
                let _ = refused.send(Err(error));
            } else {
                lock(&states).retain(|other, (after, _)| (*other, *after) != (id, attempts));
            }
        });
        outcome.recv_timeout(WAIT_FOR_START).unwrap_or(Ok(()))
    }

    /// Launches an undo, and waits until it has an instance or is refused.
    pub(crate) fn undo(
        &self,
        runner: Runner,
        undo: UndoSpec,
        launch: Launch,
    ) -> Result<InstanceId, ErrorReport> {
        let (refused, outcome) = mpsc::channel();
        let started = refused.clone();
        let mut runner = runner.listener(move |event| {
            if let Event::JobStarted { instance, .. } = event {
                let _ = started.send(Ok(*instance));
            }
        });
        self.spawn(move || {
            let error = runner
                .undo(undo, launch)
                .map_or_else(|error| Some(error.report()), |ended| ended.error().cloned());
            error.into_iter().for_each(|error| drop(refused.send(Err(error))));
        });
        outcome
            .recv()
            .unwrap_or_else(|_| Err(Error::failed("the undo ended before it began").report()))
    }

    fn spawn(&self, launch: impl FnOnce() + Send + 'static) {
        let mut threads = lock(&self.threads);
        threads.retain(|thread| !thread.is_finished());
        threads.push(thread::spawn(launch));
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
