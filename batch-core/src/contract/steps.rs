//! Visits, step executions and their commits.

use chrono::Utc;

use super::fixture::*;
use crate::BatchStatus::*;

pub fn a_step_gives_its_visit_its_ending(repository: &dyn JobRepository) {
    let mut run = Run::of_day(repository, 1);
    let start = StepStart { visit: new_visit("", 0), number: 0, at: Utc::now() };
    let (step, progress) = repository.start_step(&run.lease, &start).unwrap();
    assert_eq!(progress, Progress::start(progress.slot));
    assert_eq!(run.visit(0).step, step, "the same call again");
    assert_eq!((run.instance().status, run.execution().status), (Started, Started));
    assert_eq!(run.visits()[0].status, Started);

    let end =
        StepEnd { failure_handled: true, published: values("rows", 5), ..step_ending(Failed) };
    for _and_again in 0..2 {
        repository.end_step(&run.lease, step, &end).unwrap();
    }
    let [visit] = run.visits().try_into().unwrap();
    assert_eq!((visit.name.as_str(), visit.kind, visit.on_route), ("load", NodeKind::Chunk, true));
    assert_eq!((visit.status, &visit.exit, visit.failure_handled), (Failed, &end.exit, true));
    assert_eq!((visit.published, visit.partitions), (end.published, vec![progress.clone()]));
    let [stored] = run.execution().steps.try_into().unwrap();
    assert_eq!((stored.id, stored.slot, stored.name.as_str()), (step, progress.slot, "load"));
    assert_eq!((stored.status, stored.exit, stored.error), (Failed, end.exit, end.error));
    assert!(stored.ended_at.is_some());
}

pub fn ending_an_execution_closes_its_open_steps(repository: &dyn JobRepository) {
    let mut run = Run::of_day(repository, 1);
    run.visit(0);
    run.end(Failed);
    assert_eq!((run.execution().steps[0].status, run.visits()[0].status), (Failed, Failed));
}

pub fn a_visit_leaves_the_route_when_told_or_replaced(repository: &dyn JobRepository) {
    let (mut run, mut other) = (Run::of_day(repository, 1), Run::of_day(repository, 2));
    other.visit(0);
    let places = [("", 0), ("", 1), ("left", 0), ("", 0)];
    let works = places.map(|(branch, position)| run.start(new_visit(branch, position)));
    let on_route = |run: &Run<'_>| run.visits().iter().map(|it| it.on_route).collect::<Vec<_>>();
    assert_eq!(on_route(&run), [false, true, true, true]);
    repository.leave_route(&run.lease, &[works[1].visit()]).unwrap();
    assert_eq!(on_route(&run), [false, false, true, true]);
    assert_eq!(on_route(&other), [true]);
    assert_eq!(run.visits()[2].place, Place { branch: "left".into(), position: 0 });
}

pub fn progress_outlives_attempts_and_each_gets_its_own_credit(repository: &dyn JobRepository) {
    let mut first = Run::of_day(repository, 1);
    let mut work = first.visit(0);
    let chunk = Outcome { checkpoint: values("at", 21), deleted: 7, ..outcome("i1u2s3k4f5r6") };
    let early = first.record(&mut work, chunk);
    first.end(Failed);

    let mut second = Run::of_day(repository, 1);
    let mut work = second.resume(&work);
    assert_eq!(work.progress, early.progress);
    assert_eq!(second.visits()[0].status, Started);
    let late = second.record(&mut work, outcome("i2"));
    let last = second.record(&mut work, Outcome::finished());

    let confirmed = repository.confirm_progress(&second.lease, work.progress.slot).unwrap();
    assert_eq!(confirmed, last.progress);
    assert_eq!(second.visits()[0].partitions, [last.progress]);
    assert_eq!(first.execution().steps[0].counts, early.counts);
    assert_eq!(second.execution().steps[0].counts, late.counts);
}

pub fn commits_are_recorded_once_and_in_order(repository: &dyn JobRepository) {
    let mut run = Run::of_day(repository, 1);
    let mut work = run.visit(0);
    let first = run.record(&mut work, Outcome { rejects: vec![reject(2)], ..outcome("i1r1") });
    let second = run.record(&mut work, outcome("i2"));
    repository.record(&second).unwrap();
    repository.record(&first).unwrap();

    work.progress = work.next(outcome("i2")).progress;
    assert!(repository.record(&work.next(outcome("i2"))).is_err(), "commit 3 is missing");
    assert_eq!(run.visits()[0].partitions, [second.progress]);
    assert_eq!(run.execution().steps[0].counts.read, 4);
    assert_eq!(all(repository.rejects(work.visit())).len(), 1);
}

pub fn the_next_term_catches_up_on_a_lost_runs_commit(repository: &dyn JobRepository) {
    let mut lost = Run::of_day(repository, 1);
    let unrecorded = lost.visit(0).next(outcome("i3"));
    repository.close_lost(&lost.execution()).unwrap();
    let seen = lost.instance();

    let lease = Lease { term: seen.term, ..lost.lease };
    repository.record(&Commit { lease, ..unrecorded.clone() }).unwrap();
    let confirmed = repository.confirm_progress(&lease, unrecorded.progress.slot).unwrap();
    assert_eq!(confirmed, unrecorded.progress);
    let step = &lost.execution().steps[0];
    assert_eq!((step.status, step.counts.inserted), (Failed, 3));
    assert_eq!(lost.instance(), seen, "so that a claim on that view still succeeds");
}
