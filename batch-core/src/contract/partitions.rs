//! Partitions, their terms, and the helpers that take them.

use std::{collections::BTreeSet, thread, time::Duration};

use super::fixture::*;
use crate::BatchStatus::*;

/// Splits a new visit into so many partitions of four records, and offers them.
fn offered(run: &mut Run<'_>, partitions: u64) -> Work {
    let work = run.visit(0);
    let ranges: Vec<_> = (0..partitions).map(|at| at * 4..at * 4 + 4).collect();
    for _and_again in 0..2 {
        run.repository.split(&run.lease, work.visit(), &ranges).unwrap();
    }
    offer(run, &work);
    work
}

fn spec() -> PartitionSpec {
    let (step, values) = ("load".into(), values("unzip.files", 3));
    PartitionSpec {
        step,
        manifest: ManifestId(1),
        values,
        max_rejects: 2.into(),
        for_helpers: true,
    }
}

fn offer(run: &Run<'_>, work: &Work) {
    run.repository.offer(&run.lease, work.step, &spec()).unwrap();
}

fn take(run: &Run<'_>, lease: Lease, of: &Work, token: u64) -> Option<Work> {
    let progress = run.repository.take(&lease, of.visit(), token).unwrap()?;
    Some(Work { lease: lease.holding(&progress), step: of.step, progress })
}

fn add_helper(run: &Run<'_>, token: u64) -> Claimed {
    run.repository.add_helper(&run.execution(), &owner(), token).unwrap().unwrap()
}

fn unfinished_and_free(run: &Run<'_>) -> (u32, u32) {
    let [offer] = run.repository.offers(run.lease.execution).unwrap().try_into().unwrap();
    (offer.unfinished, offer.free)
}

fn is_fenced<T>(result: Result<T>) -> bool {
    matches!(result, Err(Error::Fenced))
}

pub fn each_partition_goes_to_one_taker(repository: &dyn JobRepository) {
    let mut run = Run::of_day(repository, 1);
    let work = offered(&mut run, 12);
    let (lease, visit) = (run.lease, work.visit());
    let first = take(&run, lease, &work, 0).unwrap();
    assert_eq!(first.progress.range, Some(0..4));
    let again = take(&run, lease, &work, 0).unwrap();
    assert_eq!(again.progress, first.progress, "the same call again");
    let taken: Vec<_> = thread::scope(|scope| {
        let take = |token| scope.spawn(move || repository.take(&lease, visit, token).unwrap());
        let takers: Vec<_> = (1..16).map(take).collect();
        takers.into_iter().filter_map(|it| it.join().unwrap()).collect()
    });
    let numbers: BTreeSet<_> = taken.iter().map(|own| own.slot.partition).collect();
    assert_eq!((taken.len(), numbers), (11, (1..12).collect()));
    assert_eq!(unfinished_and_free(&run), (12, 0));
    assert_eq!(repository.offers(lease.execution).unwrap()[0].spec, spec());
}

pub fn a_restart_is_offered_only_the_unfinished_partitions(repository: &dyn JobRepository) {
    let mut first = Run::of_day(repository, 1);
    let work = offered(&mut first, 3);
    let mut taken = [0, 1, 2].map(|token| take(&first, first.lease, &work, token).unwrap());
    first.record(&mut taken[2], outcome("i1"));
    first.record(&mut taken[0], outcome("i3u1"));
    assert_eq!((unfinished_and_free(&first), first.execution().steps[0].counts.read), ((2, 0), 5));
    first.end(Failed);
    assert!(is_fenced(repository.record(&taken[1].next(outcome("i1")))));
    assert!(repository.offers(first.lease.execution).unwrap().is_empty());
    let firsts = all(repository.fates(work.visit(), None)).into_iter().map(|chunk| chunk.first);
    assert_eq!(firsts.collect::<Vec<_>>(), [0, 8]);

    let mut second = Run::of_day(repository, 1);
    let work = second.resume(&work);
    assert!(repository.split(&second.lease, work.visit(), &[]).is_err());
    offer(&second, &work);
    assert!(take(&first, first.lease, &work, 3).is_none());
    let mut again = [4, 5].map(|token| take(&second, second.lease, &work, token).unwrap());
    assert_eq!(again.each_ref().map(|own| own.progress.next()), [4, 9]);
    assert!(take(&second, second.lease, &work, 6).is_none());
    second.record(&mut again[1], outcome("i3"));
    for _and_again in 0..2 {
        repository.withdraw(&second.lease, work.step).unwrap();
    }
    assert!(is_fenced(repository.record(&again[0].next(outcome("i1")))));
    assert_eq!([&first, &second].map(|run| run.execution().steps[0].counts.read), [5, 3]);
}

pub fn a_lost_helpers_partition_is_fenced_and_taken_again(repository: &dyn JobRepository) {
    let mut run = Run::of_day(repository, 1);
    let work = offered(&mut run, 2);
    let (Claimed { lease, mut heartbeat }, other) = (add_helper(&run, 1), add_helper(&run, 2));
    assert_eq!(add_helper(&run, 1).lease, lease, "the same call again");
    let [mut done, mut begun] = [3, 4].map(|token| take(&run, lease, &work, token).unwrap());
    run.record(&mut done, outcome("i4"));
    run.record(&mut begun, outcome("i1"));
    assert_eq!(heartbeat.beat().unwrap(), HeartbeatReply::Continue);
    assert_eq!(repository.lost_helpers(lease.execution).unwrap(), []);

    drop(heartbeat);
    let [helper] = repository.lost_helpers(lease.execution).unwrap().try_into().unwrap();
    let [freed] = repository.remove_helper(&run.lease, helper).unwrap().try_into().unwrap();
    assert_eq!((Some(helper), freed.slot), (lease.helper, begun.progress.slot));
    assert_eq!(repository.lost_helpers(lease.execution).unwrap(), []);
    assert!(is_fenced(repository.record(&begun.next(outcome("i1")))));
    assert!(is_fenced(repository.confirm_progress(&begun.lease, freed.slot)));
    assert!(is_fenced(repository.take(&lease, work.visit(), 5)));

    let mut successor = take(&run, other.lease, &work, 6).unwrap();
    assert!(
        begun.lease.partition_term < freed.partition_term
            && freed.partition_term < successor.lease.partition_term
    );
    assert_eq!(run.record(&mut successor, outcome("i3")).first(), 5);
    assert_eq!(unfinished_and_free(&run), (0, 0));
    repository.remove_helper(&other.lease, other.lease.helper.unwrap()).unwrap();
    run.end(Completed);
}

pub fn a_helper_lasts_no_longer_than_its_lease_or_its_execution(repository: &dyn JobRepository) {
    let run = Launch { lease: Duration::from_millis(1), ..Launch::of("import", 1) }.run(repository);
    let Claimed { lease, mut heartbeat } = add_helper(&run, 1);
    thread::sleep(Duration::from_millis(10));
    assert_eq!(repository.lost_helpers(lease.execution).unwrap(), [lease.helper.unwrap()]);
    repository.request_stop(&run.execution()).unwrap();
    run.end(Stopped);
    assert!(is_fenced(heartbeat.beat()));
    assert!(repository.add_helper(&run.execution(), &owner(), 2).unwrap().is_none());
    repository.remove_helper(&lease, lease.helper.unwrap()).unwrap();
}

pub fn partitions_share_one_reject_limit(repository: &dyn JobRepository) {
    let mut run = Run::of_day(repository, 1);
    let work = offered(&mut run, 2);
    let helper = add_helper(&run, 0).lease;
    let [first, second] = [0, 1].map(|token| take(&run, helper, &work, token).unwrap());
    let record = |of: &Work, fates| {
        repository.record(&Commit { max_rejects: Some(3), ..of.next(outcome(fates)) })
    };
    for _and_again in 0..2 {
        record(&first, "r2").unwrap();
    }
    assert!(matches!(record(&second, "i1r2"), Err(Error::OverLimit(4))));
    record(&second, "i1r1").unwrap();
    assert_eq!(run.visits()[0].totals().rejected, 3);

    let error = Error::failed("too many").with_hint("mend them").report();
    repository.fail(&second.lease, second.progress.slot, &error).unwrap();
    let freed = repository.remove_helper(&helper, helper.helper.unwrap()).unwrap();
    assert_eq!((freed.len(), unfinished_and_free(&run)), (1, (2, 1)), "a failed one stays held");
    assert_eq!(repository.offers(run.lease.execution).unwrap()[0].failure, Some(error));
}
