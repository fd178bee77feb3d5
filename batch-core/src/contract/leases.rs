//! Who may still write.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use chrono::Utc;

use super::fixture::*;
use crate::BatchStatus::*;

pub fn an_owner_that_beats_is_alive(repository: &dyn JobRepository) {
    let run = Run::of_day(repository, 1);
    let (execution, mut heartbeat, seen) = (run.execution(), run.heartbeat, AtomicBool::new(false));
    let liveness = thread::scope(|scope| {
        scope.spawn(|| {
            while !seen.load(Ordering::Relaxed) {
                assert_eq!(heartbeat.beat().unwrap(), HeartbeatReply::Continue);
                thread::sleep(Duration::from_millis(10));
            }
        });
        let liveness = repository.watch(&execution);
        seen.store(true, Ordering::Relaxed);
        liveness
    });
    assert_eq!(liveness.unwrap(), Liveness::Alive);
}

pub fn a_dead_owner_is_lost_however_long_its_lease(repository: &dyn JobRepository) {
    let launch = Launch { lease: Duration::from_secs(86_400), ..Launch::of("import", 1) };
    let execution = launch.run(repository).execution();
    assert_eq!(repository.watch(&execution).unwrap(), Liveness::Lost);
    assert_eq!(repository.latest(&launch.key).unwrap().unwrap().status, Unknown);
    assert_eq!(repository.executions(execution.instance).unwrap()[0].status, Unknown);
}

pub fn an_owner_that_stands_still_is_lost_once_its_lease_runs_out(repository: &dyn JobRepository) {
    let launch = Launch { lease: Duration::from_millis(50), ..Launch::of("import", 1) };
    let run = launch.run(repository);
    assert_eq!(repository.watch(&run.execution()).unwrap(), Liveness::Lost);
    assert_eq!(run.instance().status, Unknown);
}

pub fn an_execution_that_ended_meanwhile_is_left_as_it_is(repository: &dyn JobRepository) {
    let run = Run::of_day(repository, 1);
    let seen_open = run.execution();
    let ended = run.end(Completed);
    assert_eq!(repository.watch(&seen_open).unwrap(), Liveness::Ended);
    repository.close_lost(&seen_open).unwrap();
    repository.end_execution(&run.lease, &ending(Completed), Utc::now()).unwrap();
    assert_eq!((run.instance(), run.execution().status), (ended, Completed));
}

pub fn a_takeover_closes_the_execution_and_its_open_steps(repository: &dyn JobRepository) {
    let mut old = Run::of_day(repository, 1);
    let done = old.visit(0);
    repository.end_step(&old.lease, done.step, &step_ending(Completed)).unwrap();
    old.visit(1);
    let seen = old.execution();
    repository.close_lost(&seen).unwrap();

    let lost = old.execution();
    assert_eq!((lost.status, lost.exit.code.as_str()), (Failed, Exit::LOST));
    let steps: Vec<_> = lost.steps.iter().map(|it| (it.status, it.exit.code.as_str())).collect();
    assert_eq!(steps, [(Completed, Exit::COMPLETED), (Failed, Exit::LOST)]);
    assert_eq!(old.visits().iter().map(|it| it.status).collect::<Vec<_>>(), [Completed, Failed]);

    // A second launch that saw the same loss comes too late, and must not fence the new owner.
    let mut new = Run::of_day(repository, 1);
    repository.close_lost(&seen).unwrap();
    new.visit(1);
    assert_eq!(new.instance().status, Started);
}

pub fn an_old_term_can_change_nothing(repository: &dyn JobRepository) {
    let mut old = Run::of_day(repository, 1);
    let work = old.visit(0);
    repository.close_lost(&old.execution()).unwrap();
    let new = Run::of_day(repository, 1);
    let state =
        || (new.instance(), new.visits(), repository.executions(new.lease.instance).unwrap());
    let before = state();

    let (lease, visit) = (&old.lease, work.visit());
    let results = [
        old.heartbeat.beat().map(drop),
        repository.record(&work.next(outcome("i1"))),
        repository.confirm_progress(lease, work.progress.slot).map(drop),
        repository
            .start_step(lease, &StepStart { visit: new_visit("", 1), number: 1, at: Utc::now() })
            .map(drop),
        repository.end_step(lease, work.step, &step_ending(Completed)),
        repository.leave_route(lease, &[visit]),
        repository.save_manifest(lease, visit, None, &manifest("t"), stream(vec![])).map(drop),
        repository.save_blocking(lease, work.step, stream(vec![reject(1)])),
        repository.end_execution(lease, &ending(Completed), Utc::now()),
        repository.end_execution(lease, &ending(Failed), Utc::now()),
    ];
    for (index, result) in results.iter().enumerate() {
        assert!(matches!(result, Err(Error::Fenced)), "call {index}: {result:?}");
    }
    assert_eq!(state(), before);
    assert_eq!(all(repository.rejects(visit)), []);
}

pub fn a_stop_reaches_one_execution_through_its_heartbeat(repository: &dyn JobRepository) {
    let (mut run, mut other) = (Run::of_day(repository, 1), Run::of_day(repository, 2));
    repository.request_stop(&run.execution()).unwrap();
    run.visit(0);
    assert_eq!(run.heartbeat.beat().unwrap(), HeartbeatReply::Stop);
    assert_eq!(other.heartbeat.beat().unwrap(), HeartbeatReply::Continue);
    assert_eq!((run.instance().status, run.execution().status), (Stopping, Stopping));

    let seen_open = run.execution();
    run.end(Stopped);
    repository.request_stop(&seen_open).unwrap();
    assert_eq!(run.instance().status, Stopped);
    assert_eq!(Run::of_day(repository, 1).heartbeat.beat().unwrap(), HeartbeatReply::Continue);
}
