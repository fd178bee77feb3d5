//! Who gets an instance.

use std::thread;

use chrono::Utc;

use super::fixture::*;
use crate::BatchStatus::*;

pub fn a_claim_stores_instance_and_execution_without_secrets(repository: &dyn JobRepository) {
    let launch = Launch::of("import", 1);
    assert_eq!(repository.latest(&launch.key).unwrap(), None);
    let run = launch.run(repository);
    assert_eq!(run.lease.repository, repository.id().unwrap());

    let instance = run.instance();
    assert_eq!(repository.latest(&launch.key).unwrap().as_ref(), Some(&instance));
    assert_eq!((instance.job.as_str(), &instance.key), ("import", &launch.key));
    assert_eq!((instance.revision, instance.attempts, instance.status), (1, 1, Starting));
    assert_eq!(instance.parameters, launch.parameters.identifying());
    assert_eq!(instance.term, run.lease.term);

    let execution = run.execution();
    assert_eq!(
        (execution.attempt, execution.term, execution.status),
        (1, run.lease.term, Starting)
    );
    assert_eq!(execution.parameters, launch.parameters.public());
    assert_eq!((execution.owner, execution.lease), (owner(), launch.lease));
    assert_eq!(execution.invocation, values("file", "job.toml"));
    assert_eq!((execution.definition.as_str(), execution.ended_at), ("digest", None));
    assert_eq!(repository.instance(InstanceId(instance.id.0 + 1)).unwrap(), None);
}

pub fn one_of_many_simultaneous_claims_wins(repository: &dyn JobRepository) {
    let launch = Launch::of("import", 1);
    let race = |claims: Vec<Claim<'_>>| {
        let winners: Vec<_> = thread::scope(|scope| {
            let start = |claim| scope.spawn(move || repository.claim(claim).unwrap());
            let racers: Vec<_> = claims.iter().map(start).collect();
            racers.into_iter().filter_map(|racer| racer.join().unwrap()).collect()
        });
        assert_eq!(winners.len(), 1);
        repository.end_execution(&winners[0].lease, &ending(Failed), Utc::now()).unwrap();
        repository.latest(&launch.key).unwrap().unwrap()
    };
    let seen = race((0..8).map(|_| launch.revision(None, None)).collect());
    let seen = race((0..8).map(|_| launch.claim(Claimant::Restart(&seen))).collect());
    assert_eq!(seen.attempts, 2);
    let either = [launch.claim(Claimant::Restart(&seen)), launch.revision(Some(&seen), None)];
    race(either.into());
}

pub fn a_claim_that_is_made_again_gives_the_same_lease(repository: &dyn JobRepository) {
    let launch = Launch::of("import", 1);
    let twice = |claim: Claim<'_>| {
        let first = Run::claim(repository, &claim).unwrap().lease;
        let mut again = Run::claim(repository, &claim).unwrap();
        assert_eq!(again.lease, first);
        assert_eq!(again.heartbeat.beat().unwrap(), HeartbeatReply::Continue);
        assert_eq!(again.instance().status, Starting);
        again.end(Failed)
    };
    let seen = twice(launch.revision(None, None));
    assert_eq!(twice(launch.claim(Claimant::Restart(&seen))).attempts, 2);
}

pub fn a_restart_takes_the_term_that_closing_raised(repository: &dyn JobRepository) {
    let first = Run::of_day(repository, 1);
    let closed = first.end(Failed);
    assert!(closed.term > first.lease.term);
    let second = Run::of_day(repository, 1);
    assert_eq!((second.lease.instance, second.lease.term), (closed.id, closed.term));

    let executions = repository.executions(closed.id).unwrap();
    let attempts: Vec<_> = executions.iter().map(|it| (it.attempt, it.status)).collect();
    assert_eq!(attempts, [(1, Failed), (2, Starting)]);
    let ExecutionEnd { exit, error, .. } = ending(Failed);
    assert_eq!((&executions[0].exit, &executions[0].error), (&exit, &error));
    assert!(executions[0].ended_at.is_some());
}

pub fn a_claim_on_a_stale_view_gets_nothing(repository: &dyn JobRepository) {
    let launch = Launch::of("import", 1);
    let stale = launch.run(repository).end(Failed);
    let nothing_for = |seen: &JobInstance| {
        assert!(Run::claim(repository, &launch.claim(Claimant::Restart(seen))).is_none());
        assert!(Run::claim(repository, &launch.revision(Some(seen), None)).is_none());
    };
    let second = launch.run(repository);
    nothing_for(&stale);
    second.end(Failed);
    nothing_for(&stale);
    assert_eq!(second.instance().attempts, 2);
}

pub fn a_later_revision_shuts_out_the_earlier_one(repository: &dyn JobRepository) {
    let launch = Launch::of("import", 1);
    let first = launch.run(repository).end(Failed);
    let link = Link { kind: LinkKind::Corrects, to: first.id, reason: "wrong \0 units".into() };
    let claim = || launch.revision(Some(&first), Some(link.clone()));
    let second = Run::claim(repository, &claim()).unwrap().end(Completed);

    assert!(second.id > first.id);
    assert_eq!((second.revision, second.link.as_ref()), (2, Some(&link)));
    assert_eq!(repository.latest(&launch.key).unwrap(), Some(second));
    assert!(Run::claim(repository, &claim()).is_none());
    assert!(Run::claim(repository, &launch.claim(Claimant::Restart(&first))).is_none());
}

pub fn abandoning_needs_a_closed_instance_as_it_was_seen(repository: &dyn JobRepository) {
    let launch = Launch::of("import", 1);
    let stale = launch.run(repository).end(Failed);
    let run = launch.run(repository);
    assert!(!repository.abandon(&run.instance(), "open").unwrap());
    let seen = run.end(Stopped);
    assert!(!repository.abandon(&stale, "stale").unwrap());

    for _and_again in 0..2 {
        assert!(repository.abandon(&seen, "not needed").unwrap());
    }
    let abandoned = run.instance();
    assert_eq!(abandoned.status, Abandoned);
    assert_eq!(abandoned.abandoned_because.as_deref(), Some("not needed"));
    assert!(Run::claim(repository, &launch.claim(Claimant::Restart(&seen))).is_none());
}

pub fn refusals_are_kept_in_order(repository: &dyn JobRepository) {
    let id = Run::of_day(repository, 1).end(Completed).id;
    let errors = [Refusal::AlreadyComplete, Refusal::InputChanged]
        .map(|why| Error::refused(why, "no \0").with_hint("ask").report());
    for error in &errors {
        repository.record_refusal(id, &owner(), error).unwrap();
    }
    let kept = repository.last_refusals(id, usize::MAX).unwrap();
    let kept = kept.into_iter().map(|it| (it.owner, it.error));
    assert_eq!(kept.collect::<Vec<_>>(), errors.map(|error| (owner(), error)));
    assert_eq!(repository.executions(id).unwrap().len(), 1);
}

pub fn instances_are_filtered_and_paged_newest_first(repository: &dyn JobRepository) {
    let a = Run::of_day(repository, 1).end(Completed);
    let b = Launch::of("export", 1).run(repository).end(Failed).id;
    let dead = Run::of_day(repository, 2).lease.instance;
    let link = Link { kind: LinkKind::Repeats, to: a.id, reason: "again".into() };
    let live =
        Run::claim(repository, &Launch::of("import", 1).revision(Some(&a), Some(link))).unwrap();
    let (a, d) = (a.id, live.lease.instance);

    let ids = |change: &dyn Fn(&mut InstanceFilter)| {
        let mut filter = InstanceFilter::default();
        change(&mut filter);
        repository.instances(&filter).unwrap().iter().map(|it| it.id).collect::<Vec<_>>()
    };
    assert_eq!(ids(&|_| {}), [d, dead, b, a]);
    assert_eq!(ids(&|it| it.job = Some("import".into())), [d, dead, a]);
    assert_eq!(ids(&|it| it.linked_to = Some(a)), [d]);
    assert_eq!(ids(&|it| (it.before, it.limit) = (Some(d), Some(2))), [dead, b]);
    for (status, id) in [(Completed, a), (Failed, b), (Unknown, dead), (Starting, d)] {
        assert_eq!(ids(&|it| (it.status, it.limit) = (Some(status), Some(1))), [id]);
    }
}

pub fn actions_are_kept_once_and_in_order(repository: &dyn JobRepository) {
    let id = Run::of_day(repository, 1).end(Completed).id;
    let actions = [(ActionKind::Stop, 0), (ActionKind::Restart, 1)].map(|(kind, later)| Action {
        kind,
        reason: "it's \0 late".into(),
        at: chrono::SubsecRound::trunc_subsecs(chrono::Utc::now(), 6)
            + chrono::TimeDelta::seconds(later),
        owner: owner(),
    });
    for action in actions.iter().chain(&actions) {
        repository.record_action(id, action).unwrap();
    }
    assert_eq!(repository.actions(id).unwrap(), actions);

    for message in ["a", "b", "c"] {
        repository.record_refusal(id, &owner(), &Error::failed(message).report()).unwrap();
    }
    let last = repository.last_refusals(id, 2).unwrap().into_iter().map(|it| it.error.message);
    assert_eq!(last.collect::<Vec<_>>(), ["b", "c"]);
}
