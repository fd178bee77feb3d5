//! Crashing a run at a chosen point.

use std::{
    fmt::Debug,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use batch_core::{
    BatchStatus, Counts, Error, JobInstance, Result, StopFlag,
    ledger::StoredReject,
    store::{History, InstanceFilter},
};

use crate::{Job, Launch, LaunchError, Launcher, MemoryRepository, Report};

/// Launches a job, and crashes it at its `point`th commit point, counted from 0. Gives nothing if it
/// crashed, and the result if it ended before it got there.
///
/// There is a commit point just before and just after each thing that a run records. From the chosen
/// one on, the run records nothing more, as if its process had died there.
pub fn launch_and_crash(
    launcher: &Launcher,
    job: &Job,
    launch: &Launch,
    point: u64,
) -> Option<Result<Report, LaunchError>> {
    let stop = launch.stop.as_ref().map(StopFlag::child).unwrap_or_default();
    let (passed, flag) = (Arc::new(AtomicU64::new(0)), stop.clone());
    let counter = Arc::clone(&passed);
    let crash = move || {
        if counter.fetch_add(1, Ordering::SeqCst) < point {
            return Ok(());
        }
        // The flag halts the steps whose targets commit to the repository by themselves.
        flag.raise();
        Err(Error::Fenced)
    };
    let launch = Launch { stop: Some(stop), ..launch.clone() };
    let mut launcher = launcher.clone();
    launcher.commit_hook = Some(Arc::new(crash));
    let result = launcher.launch(job, &launch);
    (passed.load(Ordering::SeqCst) <= point).then_some(result)
}

/// A job with its own repository, inputs and targets, for [`crash_everywhere`].
#[must_use]
pub struct Trial<O> {
    build: Box<dyn FnMut() -> Job>,
    launcher: Launcher,
    launch: Launch,
    observe: Box<dyn FnOnce() -> O>,
}

impl<O> Trial<O> {
    /// A job on a new [`MemoryRepository`]. `observe` reads what the job has made, once it has ended.
    ///
    /// `build` is called for each launch, because a crash loses all that a job's closures remember.
    /// So create their state inside it, and what outlives a process, such as a table, outside it.
    pub fn new(
        build: impl FnMut() -> Job + 'static,
        observe: impl FnOnce() -> O + 'static,
    ) -> Self {
        let (launcher, launch) = (Launcher::new(MemoryRepository::new()), Launch::default());
        Self { build: Box::new(build), launcher, launch, observe: Box::new(observe) }
    }

    /// Runs the job with another launcher, such as one on the database that it writes to.
    pub fn launcher(self, launcher: Launcher) -> Self {
        Self { launcher, ..self }
    }

    /// Launches the job with these parameters and options.
    pub fn launch(self, launch: Launch) -> Self {
        Self { launch: Launch { stop: None, ..launch }, ..self }
    }

    /// Runs the job to its end through a crash at `point`, and says if it got as far as that.
    fn run(self, point: u64) -> Result<(bool, TrialResult<O>)> {
        let Self { mut build, launcher, launch, observe } = self;
        let job = build();
        let history = &**launcher.repository();
        let result = launch_and_crash(&launcher, &job, &launch, point);
        let crashed = result.is_none();
        if let Some(Err(error @ LaunchError::NotStarted { .. })) = result {
            return Err(Error::failed(format!("the job did not start: {error}")));
        }
        let status = newest(history, &job)?.status;
        // A complete instance may have its inputs left to archive.
        let tidies = status == BatchStatus::Completed && !job.head.repeatable;
        if crashed && (status.is_open() || tidies) {
            // The history tells how it went.
            let _ = launcher.launch(&build(), &Launch { again: false, ..launch });
        }
        let JobInstance { id, revision, status, .. } = newest(history, &job)?;
        let mut visits = history.visits(id)?;
        visits.retain(|visit| visit.on_route);
        // Not by id, since parallel branches begin in any order.
        visits.sort_by_key(|visit| (visit.name.clone(), visit.place.position));
        let mut route = Vec::new();
        for visit in visits {
            let rejects = history.rejects(visit.id).collect::<Result<_>>()?;
            route.push((visit.totals(), rejects, visit.name, visit.exit.code));
        }
        let exit_code = history.executions(id)?.pop().map(|last| last.exit.code);
        Ok((crashed, TrialResult { revision, status, exit_code, route, observed: observe() }))
    }
}

fn newest(history: &dyn History, job: &Job) -> Result<JobInstance> {
    let job = Some(job.name().to_owned());
    let newest =
        history.instances(&InstanceFilter { job, limit: Some(1), ..Default::default() })?;
    newest.into_iter().next().ok_or_else(|| Error::failed("the job has no instance"))
}

/// What a trial leaves behind.
#[derive(Debug, PartialEq)]
struct TrialResult<O> {
    revision: u32,
    status: BatchStatus,
    exit_code: Option<String>,
    route: Vec<(Counts, Vec<StoredReject>, String, String)>,
    observed: O,
}

/// Runs a fresh trial undisturbed, and then one for each commit point, which is crashed there,
/// built anew and launched again. Gives the number of points.
///
/// # Panics
///
/// If a trial's status, route, totals, rejects or observation differ from the undisturbed one's.
#[track_caller]
pub fn crash_everywhere<O: PartialEq + Debug>(mut set_up: impl FnMut() -> Trial<O>) -> u64 {
    let mut run = |point| set_up().run(point).unwrap_or_else(|error| panic!("{error}"));
    let (_, undisturbed) = run(u64::MAX);
    let mut point = 0;
    loop {
        let (crashed, left) = run(point);
        assert_eq!(left, undisturbed, "a crash at commit point {point} (left) changed the result");
        if !crashed {
            return point;
        }
        point += 1;
    }
}
