use std::{
    sync::{
        Arc, Barrier, Mutex,
        atomic::{AtomicBool, AtomicU32, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use batch_core::{Context, StopFlag, connector::Pinned};
use batch_flow::{
    BoxError, Error, Job, Launch, Launcher, Partitioner, Step, Verified,
    testing::{List, Trial, crash_everywhere},
};

use crate::support::*;

/// Copies 0 to 39 in four partitions and chunks of three, and calls `at` for each record.
fn copy(to: &List<u32>, at: impl Fn(u32) -> Result<(), BoxError> + Send + Sync + 'static) -> Step {
    let read = Step::chunk("load").read(Verified(List::of(0..40)));
    read.process(move |n| at(n).map(|()| Some(n))).write(to.clone()).chunk_size(3).partitions(4)
}

fn sorted(list: &List<u32>) -> Vec<u32> {
    let mut items = list.items();
    items.sort_unstable();
    items
}

fn bad_if(is_bad: bool) -> Result<(), BoxError> {
    if is_bad { Err(Error::bad_record("bad").into()) } else { Ok(()) }
}

fn joining() -> Launch {
    Launch { join: true, threads: Some(1), ..Launch::default() }
}

/// Launches each job at once, as the owner and its helpers. The first is the owner.
fn together(launcher: &Launcher, members: &[(Job, Launch)]) -> Vec<Launched> {
    thread::scope(|scope| {
        let launch = |member| {
            let (job, launch): &(Job, Launch) = member;
            let launched = scope.spawn(|| launcher.launch(job, launch));
            while launcher.repository().instance(FIRST).unwrap().is_none() {
                thread::yield_now();
            }
            launched
        };
        let launched: Vec<_> = members.iter().map(launch).collect();
        launched.into_iter().map(|own| own.join().unwrap()).collect()
    })
}

/// Holds the first record of partitions 0 and 1 until both have been taken.
fn meeting() -> impl Fn(u32) + Clone + Send + Sync {
    let (barrier, arrivals) = (Arc::new(Barrier::new(2)), Arc::new(AtomicU32::new(0)));
    move |n| {
        if [0, 10].contains(&n) && arrivals.fetch_add(1, SeqCst) < 2 {
            barrier.wait();
        }
    }
}

#[test]
fn partitions_run_side_by_side_and_add_up() {
    on_every_repository(|launcher| {
        let (list, meet) = (List::in_any_order(), meeting());
        let step = copy(&list, move |n| {
            meet(n);
            bad_if(n % 13 == 12)
        });
        let report =
            launcher.launch(&job(step.max_rejects(3).threads(2)), &Launch::default()).unwrap();
        assert_eq!(
            (report.exit_code.as_str(), report.totals.rejected),
            ("COMPLETED WITH SKIPS", 3)
        );
        assert_eq!(report.steps[0].counts, report.totals);
        assert_eq!(sorted(&list), Vec::from_iter((0..40).filter(|n| n % 13 != 12)));
        let ranges = visits(launcher)[0].partitions.clone().into_iter().flat_map(|own| own.range);
        assert_eq!(Vec::from_iter(ranges), [0..10, 10..20, 20..30, 30..40]);
    });
}

#[test]
fn a_restart_keeps_the_split_and_runs_only_what_is_left() {
    on_every_repository(|launcher| {
        let (list, seen) = (List::in_any_order(), Arc::new(Mutex::new(Vec::new())));
        let failing = copy(&list, |n| if n == 24 { Err("down".into()) } else { Ok(()) });
        assert_eq!(go(launcher, &job(failing.threads(1))), "load: FAILED");
        let saw = Arc::clone(&seen);
        let step = copy(&list, move |n| {
            saw.lock().unwrap().push(n);
            Ok(())
        });
        let job = job(step.partitions(7).threads(1));
        assert_eq!(launcher.dry_run(&job, &Launch::default()).unwrap().totals.read, 17);
        seen.lock().unwrap().clear();
        let report = launcher.launch(&job, &Launch::default()).unwrap();
        assert_eq!(*seen.lock().unwrap(), Vec::from_iter(23..40));
        assert_eq!((report.steps[0].counts.read, visits(launcher)[0].partitions.len()), (17, 4));
        assert_eq!(sorted(&list), Vec::from_iter(0..40));
    });
}

#[test]
fn a_step_that_committed_nothing_is_split_anew() {
    on_every_repository(|launcher| {
        let list = List::in_any_order();
        assert_eq!(go(launcher, &job(copy(&list, |_| Err("down".into())))), "load: FAILED");
        assert_eq!(go(launcher, &job(copy(&list, |_| Ok(())).partitions(1))), "load: COMPLETED");
        assert_eq!((list.items(), visits(launcher)[0].partitions.len()), ((0..40).collect(), 1));
    });
}

#[test]
fn the_reject_limit_is_for_all_partitions_together() {
    on_every_repository(|launcher| {
        let list = List::in_any_order();
        let step = || copy(&list, |n| bad_if(n % 10 == 1)).threads(4);
        let failed = launcher.launch(&job(step().max_rejects(3)), &Launch::default());
        assert!(failed.as_ref().unwrap_err().to_string().starts_with("4 records are bad"));
        assert_eq!(report(&failed).totals.rejected, 3);
        assert_eq!(
            go(launcher, &job(step().max_rejects(4))),
            "load: COMPLETED as COMPLETED WITH SKIPS"
        );
        assert_eq!(sorted(&list), Vec::from_iter((0..40).filter(|n| n % 10 != 1)));
    });
}

#[test]
fn a_target_that_needs_order_gets_one_partition() {
    let list = List::default();
    let report = memory().launch(&job(copy(&list, |_| Ok(()))), &Launch::default()).unwrap();
    assert_eq!(list.items(), Vec::from_iter(0..40));
    assert!(report.notes[0].starts_with("ran as one partition, because"), "{:?}", report.notes);
}

#[test]
fn a_partitioner_of_ones_own_says_where_to_cut() {
    struct At(u64);
    impl Partitioner for At {
        fn cuts(&self, _: &Context, _: &Pinned) -> batch_core::Result<Vec<u64>> {
            Ok(vec![self.0])
        }
    }
    let (launcher, list) = (memory(), List::in_any_order());
    let cut = |at| job(copy(&list, |_| Ok(())).partition_by(At(at)));
    assert_eq!(
        [go(&launcher, &cut(41)), go(&launcher, &cut(1))],
        ["load: FAILED", "load: COMPLETED"]
    );
    assert_eq!(visits(&launcher)[0].partitions[1].range, Some(1..40));
    assert!(named().start(copy(&list, |_| Ok(())).partitions(0)).build().is_err());
}

#[test]
fn a_crash_anywhere_among_partitions_changes_nothing() {
    let points = crash_everywhere(|| {
        let list = List::in_any_order();
        let target = list.clone();
        let build = move || job(copy(&target, |n| bad_if(n % 13 == 12)).max_rejects(3).threads(2));
        Trial::new(build, move || sorted(&list))
    });
    assert!(points > 50, "{points}");
}

#[test]
fn joined_launches_share_partitions_and_run_other_steps_once() {
    on_every_repository(|launcher| {
        let (list, meet, runs) = (List::in_any_order(), meeting(), Arc::new(AtomicU32::new(0)));
        let counted = Arc::clone(&runs);
        let first = Step::run("first", move |task| {
            Ok(task.publish("add", 1 + counted.fetch_add(1, SeqCst))?)
        });
        let load =
            Step::chunk("load").read(Verified(List::of(0..40))).process_with(move |cx, n| {
                meet(n);
                Ok(Some(n + cx.values.require::<u32>("first.add")?))
            });
        let job =
            named().start(first).next(load.write(list.clone()).partitions(4)).build().unwrap();
        let mut ends = together(launcher, &vec![(job.clone(), joining()); 3]);
        ends.push(launcher.launch(&job, &joining()));
        assert_eq!(Vec::from_iter(ends.iter().map(story)), ["first load: COMPLETED"; 4]);
        assert_eq!((sorted(&list), runs.load(SeqCst)), ((1..41).collect(), 1));
    });
}

#[test]
fn the_others_go_on_when_owner_or_helper_dies_or_leaves() {
    for (victim, dies) in [(0, true), (0, false), (1, true), (1, false)] {
        on_every_repository(|launcher| {
            let (list, meet) = (List::in_any_order(), meeting());
            let members = [0, 1].map(|member| {
                let (meet, stop, struck) =
                    (meet.clone(), StopFlag::default(), AtomicBool::new(false));
                let launch = Launch { stop: Some(stop.clone()), ..joining() };
                let step = copy(&list, move |n| {
                    meet(n);
                    if member == victim && n % 10 == 4 && !struck.swap(true, SeqCst) {
                        stop.raise();
                        return if dies { Err(Error::Fenced.into()) } else { Ok(()) };
                    }
                    Ok(())
                });
                (job(step), launch)
            });
            let ends = together(launcher, &members);
            assert!(ends[victim].is_err());
            assert_eq!(story(&ends[1 - victim]), "load: COMPLETED");
            assert_eq!(sorted(&list), Vec::from_iter(0..40));
        });
    }
}

#[test]
fn a_helpers_failure_is_everyones() {
    on_every_repository(|launcher| {
        let (list, meet) = (List::in_any_order(), meeting());
        let members = [false, true].map(|fails| {
            let meet = meet.clone();
            let step = copy(&list, move |n| {
                meet(n);
                if fails { Err("out of paper".into()) } else { Ok(()) }
            });
            (job(step), joining())
        });
        for end in together(launcher, &members) {
            assert_eq!(story(&end), "load: FAILED");
            assert!(end.unwrap_err().to_string().ends_with("out of paper"));
        }
    });
}

#[test]
fn another_definition_or_input_may_not_join() {
    on_every_repository(|launcher| {
        let (list, refused) = (List::in_any_order(), Arc::new(AtomicBool::new(false)));
        let released = Arc::clone(&refused);
        let owner = job(copy(&list, move |_| {
            while !released.load(SeqCst) {
                thread::sleep(Duration::from_millis(2));
            }
            Ok(())
        }));
        let other_input = Step::chunk("load").read(Verified(List::of(1..41))).write(list.clone());
        let other_job = named().definition("other").start(copy(&list, |_| Ok(()))).build().unwrap();
        let stories = thread::scope(|scope| {
            scope.spawn(|| launcher.launch(&owner, &joining()).unwrap());
            while launcher.repository().instance(FIRST).unwrap().is_none() {
                thread::yield_now();
            }
            let stories =
                [job(other_input), other_job].map(|job| story(&launcher.launch(&job, &joining())));
            refused.store(true, SeqCst);
            stories
        });
        assert_eq!(stories, ["InputChanged", "WrongState"]);
        assert_eq!(sorted(&list), Vec::from_iter(0..40));
        assert_eq!(
            story(&launcher.launch(&owner, &Launch { again: true, ..joining() })),
            "Invalid"
        );
    });
}
