//! The caller's stop flag stops a launch, but what ends one launch does not raise that flag.

use std::{
    thread,
    time::{Duration, Instant},
};

use batch_core::StopFlag;
use batch_flow::{Launch, Launcher, Step, testing::launch_and_crash};

use crate::support::{FIRST, Script, job, memory, on_every_repository, story};

/// Launches a task that calls `interrupt`, and then waits until it is told to stop.
fn interrupted(
    launcher: &Launcher,
    stop: &StopFlag,
    interrupt: impl Fn(&Launcher) + Send + Sync + 'static,
) -> String {
    let own = launcher.clone();
    let job = job(Step::run("wait", move |task| {
        interrupt(&own);
        let started = Instant::now();
        while started.elapsed() < Duration::from_secs(60) {
            task.stop.check()?;
            thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }));
    let (stop, lease) = (Some(stop.clone()), Duration::from_millis(900));
    story(&launcher.launch(&job, &Launch { stop, lease: Some(lease), ..Launch::default() }))
}

#[test]
fn a_stop_request_leaves_the_callers_flag_alone() {
    on_every_repository(|launcher| {
        let stop = StopFlag::default();
        assert_eq!(interrupted(launcher, &stop, |own| own.stop(FIRST).unwrap()), "wait: STOPPED");
        assert!(!stop.is_raised());
    });
}

#[test]
fn a_takeover_leaves_the_callers_flag_alone() {
    let stop = StopFlag::default();
    let ending = interrupted(&memory(), &stop, |own| {
        let repository = own.repository();
        repository.close_lost(&repository.executions(FIRST).unwrap()[0]).unwrap();
    });
    assert_eq!((ending.as_str(), stop.is_raised()), ("wait: FAILED as LOST", false));
}

#[test]
fn a_simulated_crash_leaves_the_callers_flag_alone() {
    let stop = StopFlag::default();
    let launch = Launch { stop: Some(stop.clone()), ..Launch::default() };
    assert!(launch_and_crash(&memory(), &job(Script::default().task("a")), &launch, 1).is_none());
    assert!(!stop.is_raised());
}

#[test]
fn the_callers_flag_stops_the_launch() {
    let stop = StopFlag::default();
    let flag = stop.clone();
    assert_eq!(interrupted(&memory(), &stop, move |_| flag.raise()), "wait: STOPPED");
}
