//! The order, the retries and the limits of a chunk step's transactions.

use std::{
    io,
    num::ParseIntError,
    sync::{
        Arc, Barrier, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use batch_core::{
    ErrorKind, StopFlag, Target,
    connector::{Chunk, Opening, Sink, Staged},
    schema::Field,
    store::{Commit, Landed, Lease, Slot, Turn},
};
use batch_flow::{
    BoxError, Context, Error, Event, Items, Launch, Launcher, Sequence, Step, Verified, Writer,
    testing::{List, run_step},
};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::support::{
    Launched, Script, go, job, memory, named, on_every_repository, quickly, report, story, visits,
};

/// Decides a try at a chunk, given its first ordinal, the try's number, and the real write.
type Meddle = dyn Fn(u64, u32, &mut dyn FnMut() -> Result<Landed, Error>) -> Result<Landed, Error>
    + Send
    + Sync;

/// A list with three lanes, two of which write at once, and whose writes can be meddled with.
#[derive(Clone)]
struct Lanes(List<u32>, Arc<Meddle>);

fn lanes(
    table: &List<u32>,
    meddle: impl Fn(u64, u32, &mut dyn FnMut() -> Result<Landed, Error>) -> Result<Landed, Error>
    + Send
    + Sync
    + 'static,
) -> Lanes {
    Lanes(table.clone(), Arc::new(meddle))
}

impl Target<u32> for Lanes {
    fn fence(
        &self,
        cx: &Context,
        lease: &Lease,
        slot: Slot,
        seq: u64,
    ) -> Result<Option<Commit>, Error> {
        self.0.fence(cx, lease, slot, seq)
    }

    fn open<'a>(
        &'a self,
        cx: &Context,
        lease: &Lease,
        opening: &Opening<'a>,
        fields: &[Field],
    ) -> Result<Box<dyn Sink<u32> + 'a>, Error> {
        Ok(Box::new(Open(Target::open(&self.0, cx, lease, opening, fields)?, &*self.1)))
    }
}

struct Open<'a>(Box<dyn Sink<u32> + 'a>, &'a Meddle);

impl Sink<u32> for Open<'_> {
    fn lanes(&self) -> usize {
        3
    }

    fn stage<'s>(&'s self, chunk: Chunk<u32>) -> Result<Box<dyn Staged + 's>, Error>
    where
        u32: 's,
    {
        let first = chunk.outcome.first;
        Ok(Box::new(Tried { staged: self.0.stage(chunk)?, meddle: self.1, first, tries: 0 }))
    }
}

struct Tried<'a> {
    staged: Box<dyn Staged + 'a>,
    meddle: &'a Meddle,
    first: u64,
    tries: u32,
}

impl Staged for Tried<'_> {
    fn write(&mut self, turn: &mut dyn Turn) -> Result<Landed, Error> {
        self.tries += 1;
        (self.meddle)(self.first, self.tries, &mut || self.staged.write(turn))
    }
}

fn copy(records: u32, target: impl Target<u32> + 'static) -> Step {
    Step::chunk("load")
        .read(Verified(List::of(0..records)))
        .write(target)
        .chunk_size(2)
        .retry(quickly(3))
}

fn alone(step: Step) -> Launched {
    run_step(step, &Launch::default())
}

fn rejects(launcher: &Launcher) -> Vec<(u64, bool)> {
    let stored = launcher.repository().rejects(visits(launcher)[0].id);
    stored.map(|own| own.map(|own| (own.reject.line, own.blocking)).unwrap()).collect()
}

#[test]
fn an_error_takes_its_chunks_place_while_earlier_chunks_commit() {
    let (table, both) = (List::default(), Barrier::new(2));
    let target = lanes(&table, move |first, _, write| match first {
        // The first chunk does not seal before the second has failed.
        0 => (both.wait(), write()).1,
        2 => (both.wait(), Err(Error::failed("no room"))).1,
        _ => write(),
    });
    assert_eq!(alone(copy(10, target)).unwrap_err().to_string(), "no room");
    assert_eq!(table.items(), [0, 1]);
}

#[test]
fn a_later_lane_rolls_back_when_an_earlier_one_waits_for_its_lock() {
    let (table, both, row) = (List::default(), Barrier::new(2), Mutex::new(()));
    let rolled_back = List::default();
    let log = rolled_back.clone();
    let target = lanes(&table, move |first, tries, write| match (first, tries) {
        (0, 1) => (both.wait(), Err(Error::transient("lock timeout"))).1,
        (2, 1) => {
            let _held = row.lock().unwrap();
            both.wait();
            write()
                .inspect_err(|error| log.edit(|log| log.push(matches!(error, Error::RolledBack))))
        }
        (0, _) => (drop(row.lock().unwrap()), write()).1,
        // The spare lane may have begun before the first one timed out.
        (4, 1) => write(),
        _ => {
            let _only_lane = row.try_lock().expect("two lanes are still at work");
            write()
        }
    });
    assert_eq!(alone(copy(10, target)).unwrap().totals.read, 10);
    assert_eq!((table.items(), rolled_back.items()), ((0..10).collect(), vec![true]));
}

#[test]
fn a_commit_whose_answer_was_lost_is_settled_and_not_written_again() {
    on_every_repository(|launcher| {
        let table = List::default();
        let target =
            lanes(&table, |_, _, write| write().and(Err(Error::transient("connection lost"))));
        let done = launcher.launch(&job(copy(6, target).retry(quickly(1))), &Launch::default());
        assert_eq!((done.unwrap().totals.read, table.items()), (6, (0..6).collect()));
    });
}

#[test]
fn counts_and_rejects_are_the_same_however_often_a_chunk_is_tried() {
    on_every_repository(|launcher| {
        let (written, script) = (List::default(), Script::default());
        script.set("10", &["fail", "fail"]);
        let table = written.clone();
        let writer = Writer::new(move |&n: &u32, _| {
            script.act(&n.to_string()).map_err(|_| Error::transient("busy"))?;
            if n == 8 {
                return Err(Error::bad_record("refused").into());
            }
            table.edit(|rows| rows.push(n));
            Ok(())
        });
        let step = (Step::chunk("load").read(Verified(List::of(1..=10))))
            .process(|n| Ok((![2, 4, 6].contains(&n)).then_some(n)))
            .write(writer);
        let done = launcher.launch(&job(step.max_rejects(1).retry(quickly(3))), &Launch::default());
        let totals = done.unwrap().totals;
        assert_eq!((totals.read, totals.filtered, totals.rejected, totals.inserted), (10, 3, 1, 6));
        assert_eq!(
            (rejects(launcher), written.items()),
            (vec![(8, false)], vec![1, 3, 5, 7, 9, 10])
        );
    });
}

#[test]
fn retries_run_out_with_the_last_error_and_no_record_is_left_out() {
    for failures in [2, 3] {
        let (sent, left, launcher) = (List::default(), AtomicU64::new(failures), memory());
        let log = sent.clone();
        let writer = Writer::new(move |&n: &u32, delivery| {
            if n == 2 && left.load(Ordering::SeqCst) > 0 {
                return Err(io::Error::other(format!(
                    "{} to go",
                    left.fetch_sub(1, Ordering::SeqCst)
                ))
                .into());
            }
            log.edit(|log| log.push((n, delivery.idempotency_key())));
            Ok(())
        });
        let job = job(copy(5, writer).chunk_size(5).retry_on(|_: &io::Error| true));
        let mut launched = launcher.launch(&job, &Launch::default());
        if failures == 3 {
            let error = launched.unwrap_err();
            assert_eq!(
                (error.kind(), &*error.to_string()),
                (ErrorKind::Unavailable, "line 3: 1 to go")
            );
            launched = launcher.launch(&job, &Launch { chunk_size: Some(1), ..Launch::default() });
        }
        assert_eq!(launched.unwrap().totals.inserted, 5);
        let mut distinct = sent.items();
        distinct.sort();
        distinct.dedup();
        assert_eq!(distinct.iter().map(|own| own.0).collect::<Vec<_>>(), [0, 1, 2, 3, 4]);
        assert_ne!(distinct[0].1, distinct[1].1);
    }
}

#[test]
fn the_reject_limit_counts_across_attempts_and_the_exceeding_chunk_blocks() {
    on_every_repository(|launcher| {
        let table = List::default();
        let step = (Step::chunk("load")
            .read(Verified(List::of(["1", "x", "3", "y", "5"].map(String::from)))))
        .process(|text| Ok(Some(text.parse::<u32>()?)))
        .write(lanes(&table, |_, _, write| write()));
        let job = job(step.chunk_size(2).max_rejects(1).reject_on(|_: &ParseIntError| true));
        for _ in 0..2 {
            let message = launcher.launch(&job, &Launch::default()).unwrap_err().to_string();
            assert!(
                message
                    .starts_with("2 records are bad, and the limit is 1:\n  line 4: invalid digit")
            );
            assert_eq!((rejects(launcher), table.items()), (vec![(2, false), (4, true)], vec![1]));
        }
        let lenient = Launch { max_rejects: "40%".parse().ok(), ..Launch::default() };
        assert_eq!(
            story(&launcher.launch(&job, &lenient)),
            "load: COMPLETED as COMPLETED WITH SKIPS"
        );
        assert_eq!(
            (rejects(launcher), table.items()),
            (vec![(2, false), (4, false)], vec![1, 3, 5])
        );
    });
}

#[test]
fn bad_records_that_the_pin_finds_fail_the_step_before_it_writes() {
    struct MostlyBad;
    impl Sequence for MostlyBad {
        type Item = u32;

        fn name(&self, _: &Context) -> Result<String, BoxError> {
            Ok("mostly bad".into())
        }

        fn open(&self, _: &Context, skip: usize) -> Result<Items<'_, u32>, BoxError> {
            let record = |n| if n < 5 { Ok(n) } else { Err(Error::bad_record("torn").into()) };
            Ok(Box::new((0..30).skip(skip).map(record)))
        }
    }
    let (table, launcher) = (List::default(), memory());
    let job = job(Step::chunk("load").read(Verified(MostlyBad)).write(table.clone()).chunk_size(2));
    let message = launcher.launch(&job, &Launch::default()).unwrap_err().to_string();
    assert!(
        message.starts_with("25 records are bad")
            && message.ends_with("line 25: torn\n  and 5 more")
    );
    assert_eq!((rejects(&launcher).len(), table.items().len()), (25, 0));
    let done = launcher.launch(&job, &Launch { max_rejects: Some(25.into()), ..Launch::default() });
    assert_eq!((done.unwrap().totals.rejected, table.items().len()), (25, 5));
}

#[test]
fn an_input_that_changes_while_it_is_read_commits_nothing_foreign() {
    let (input, table, launcher) = (List::of(0..25_000), List::default(), memory());
    let step = Step::chunk("load").read(Verified(input.clone())).write(table.clone());
    let (job, edited) = (job(step.chunk_size(3000)), input.clone());
    let meddling = launcher.clone().listener(move |event: &Event<'_>| {
        if let Event::Reading { .. } = event {
            edited.edit(|input| input[22_000] = 0);
        }
    });
    let message = meddling.launch(&job, &Launch::default()).unwrap_err().to_string();
    assert_eq!(message, "the list changed while it was read, in records 20001 to 25000");
    assert_eq!(go(&launcher, &job), "InputChanged");
    input.edit(|input| input[22_000] = 22_000);
    assert_eq!(launcher.launch(&job, &Launch::default()).unwrap().steps[0].counts.read, 7000);
    assert_eq!(table.items(), input.items());
}

#[test]
fn a_stop_ends_at_a_chunk_boundary_and_listeners_can_draw_the_progress() {
    let (table, stop, events) = (List::default(), StopFlag::default(), List::default());
    let job = named().start(Script::default().copy("load", &table)).build().unwrap();
    let (raise, log) = (stop.clone(), events.clone());
    let launcher = memory().listener(move |event: &Event<'_>| match event {
        Event::Reading { done, total, .. } => log.edit(|log| log.push(format!("{done}/{total}"))),
        Event::Chunk { totals, .. } => {
            log.edit(|log| log.push(totals.read.to_string()));
            raise.raise();
        }
        Event::JobEnded(_) => panic!("a listener's panic changes nothing"),
        _ => {}
    });
    let stopped = launcher.launch(&job, &Launch { stop: Some(stop), ..Launch::default() });
    assert_eq!((story(&stopped), table.items()), ("load: STOPPED".into(), vec![1, 2]));
    assert_eq!(go(&launcher, &job), "load: COMPLETED");
    assert_eq!(events.items(), ["0/4", "2", "2/4", "4", "4"]);
}

#[test]
fn a_panic_fails_the_step_wherever_it_is() {
    let process =
        Step::chunk("load").read(Verified(List::of(0..9))).process(|n: u32| Ok(Some(9 / (4 - n))));
    let write = lanes(
        &List::default(),
        |first, _, write| if first == 4 { panic!("boom") } else { write() },
    );
    for step in [process.write(List::default()).chunk_size(2), copy(9, write)] {
        let launched = alone(step);
        assert_eq!(report(&launched).totals.read, 4);
        assert!(launched.unwrap_err().to_string().starts_with("panicked: "));
    }
    let task = Step::run("a", |_| panic!("boom"));
    let hook = Step::run("a", |_| Ok(())).after(["X"], |_, _| panic!("boom"));
    for step in [task, hook, Step::decider("a", ["X"], |_, _| panic!("boom"))] {
        assert!(alone(step).unwrap_err().to_string().ends_with("panicked: boom"));
    }
}

#[test]
fn reading_stays_a_few_chunks_ahead_of_writing() {
    let (processed, lead) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
    let (count, most) = (Arc::clone(&processed), Arc::clone(&lead));
    let step = (Step::chunk("load").read(Verified(List::of(0..200))))
        .process(move |n| {
            count.fetch_add(1, Ordering::SeqCst);
            Ok(Some(n))
        })
        .write(lanes(&List::default(), move |first, _, write| {
            std::thread::yield_now();
            most.fetch_max(
                processed.load(Ordering::SeqCst).saturating_sub(first),
                Ordering::SeqCst,
            );
            write()
        }));
    alone(step.chunk_size(1).threads(2)).unwrap();
    // The other two lanes may have written their chunks before the first has.
    assert!(
        (1..=6).contains(&lead.load(Ordering::SeqCst)),
        "three lanes and two workers: {lead:?}"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_trouble_on_any_thread_leaves_each_record_once_and_in_order(
        records in 0..40u32,
        size in 1..7usize,
        threads in 1..4usize,
        troubles in prop::collection::vec(0..12u8, 0..25),
    ) {
        let (table, launcher) = (List::default(), memory());
        let (launches, troubles) = (troubles.len() + 1, Arc::new(Mutex::new(troubles)));
        let early = Arc::clone(&troubles);
        let step = Step::chunk("load").read(Verified(List::of(0..records))).process(move |n| {
            match early.lock().unwrap().pop_if(|trouble| *trouble < 2) {
                Some(0) => Err(Error::transient("a lookup timed out").into()),
                Some(_) => Err("a bug".into()),
                None if n % 5 == 0 => Err(Error::bad_record("a fifth").into()),
                None => Ok(Some(n)),
            }
        });
        let step = step.write(lanes(&table, move |_, _, write| {
            let trouble = troubles.lock().unwrap().pop();
            match trouble {
                Some(2 | 3) => Err(Error::transient("before the commit")),
                Some(4 | 5) => write().and(Err(Error::transient("after the commit"))),
                Some(6) => Err(Error::failed("for good")),
                Some(7) => write().and(Err(Error::Fenced)),
                _ => write(),
            }
        }));
        let job = job(step.chunk_size(size).threads(threads).max_rejects(8).retry(quickly(2)));
        let done = (0..launches).find_map(|_| launcher.launch(&job, &Launch::default()).ok());
        prop_assert_eq!(done.map(|done| done.totals.read), Some(records.into()));
        prop_assert_eq!(table.items(), (0..records).filter(|n| n % 5 != 0).collect::<Vec<_>>());
        let fifths: Vec<_> = (0..records).step_by(5).map(|n| (u64::from(n) + 1, false)).collect();
        prop_assert_eq!(rejects(&launcher), fifths);
    }
}
