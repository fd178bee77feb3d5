//! After any crashes, at any chunk size and in any partitions, a load ends as an undisturbed one does.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use batch_core::{
    Context, Error, Result, Target,
    connector::{
        Chunk, Opening, Outcome, Parallelism, Pinned, Requirements, Sink, Staged, TargetState,
    },
    ledger::Manifest,
    schema::Field,
    store::{Commit, Landed, Lease, Progress, Slot, Turn},
};
use proptest::{
    prelude::*,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};

use super::*;

#[derive(Debug, Clone, Copy)]
enum Crash {
    /// The data is written, and its transaction never commits.
    BeforeCommit,
    /// It commits, and the runner ends before it hears so.
    AfterCommit,
    /// The same, but the runner lives to settle it.
    AnswerLost,
}

/// Crashes in the transactions with these numbers, counted through all attempts.
#[derive(Clone)]
struct Schedule {
    crashes: BTreeMap<usize, Crash>,
    transactions: Arc<AtomicUsize>,
}

struct Dying<'t>(&'t mut dyn Turn);

impl Turn for Dying<'_> {
    fn seal(&mut self, outcome: Outcome) -> Result<Commit> {
        self.0.seal(outcome).and(Err(Error::failed("crash")))
    }
}

impl Schedule {
    fn run(
        &self,
        turn: &mut dyn Turn,
        transaction: impl FnOnce(&mut dyn Turn) -> Result<Landed>,
    ) -> Result<Landed> {
        match self.crashes.get(&self.transactions.fetch_add(1, SeqCst)) {
            None => transaction(turn),
            Some(Crash::BeforeCommit) => transaction(&mut Dying(turn)),
            Some(Crash::AfterCommit) => transaction(turn).and(Err(Error::failed("crash"))),
            Some(Crash::AnswerLost) => transaction(turn).and(Err(Error::transient("crash"))),
        }
    }
}

/// A target, its sink or one of its chunks.
struct Crashing<T>(T, Schedule);

impl Target<Row> for Crashing<TableTarget> {
    fn requirements(&self, cx: &Context) -> Result<Requirements> {
        Target::<Row>::requirements(&self.0, cx)
    }

    fn state(&self, cx: &Context) -> Result<TargetState> {
        Target::<Row>::state(&self.0, cx)
    }

    fn review(&self, cx: &Context, pinned: &Pinned, fields: &[Field]) -> Result<()> {
        Target::<Row>::review(&self.0, cx, pinned, fields)
    }

    fn parallelism(&self, cx: &Context, manifest: &Manifest) -> Result<Parallelism> {
        Target::<Row>::parallelism(&self.0, cx, manifest)
    }

    fn fence(&self, cx: &Context, lease: &Lease, slot: Slot, seq: u64) -> Result<Option<Commit>> {
        Target::<Row>::fence(&self.0, cx, lease, slot, seq)
    }

    fn open<'a>(
        &'a self,
        cx: &Context,
        lease: &Lease,
        opening: &Opening<'a>,
        fields: &[Field],
    ) -> Result<Box<dyn Sink<Row> + 'a>> {
        Ok(Box::new(Crashing(self.0.open(cx, lease, opening, fields)?, self.1.clone())))
    }
}

impl Sink<Row> for Crashing<Box<dyn Sink<Row> + '_>> {
    fn lanes(&self) -> usize {
        self.0.lanes()
    }

    fn stage<'s>(&'s self, chunk: Chunk<Row>) -> Result<Box<dyn Staged + 's>>
    where
        Row: 's,
    {
        Ok(Box::new(Crashing(self.0.stage(chunk)?, self.1.clone())))
    }

    fn finish(&self, progress: &Progress, turn: &mut dyn Turn) -> Result<Landed> {
        self.1.run(turn, |turn| self.0.finish(progress, turn))
    }
}

impl Staged for Crashing<Box<dyn Staged + '_>> {
    fn write(&mut self, turn: &mut dyn Turn) -> Result<Landed> {
        self.1.run(turn, |turn| self.0.write(turn))
    }
}

/// The columns after `id`, and whether `id` is the key.
const TABLES: [(&str, bool); 4] = [
    ("v int CHECK (v <> 13)", true),
    ("v int UNIQUE", true),
    ("v int REFERENCES t", true),
    ("v int CHECK (v <> 13)", false),
];

#[derive(Debug, Clone)]
struct Case {
    table: (&'static str, bool),
    records: Vec<(u8, u8)>,
    deletes: bool,
    /// Whether the history is in another database than the table.
    apart: bool,
    chunk_size: usize,
    partitions: u32,
    crashes: BTreeMap<usize, Crash>,
}

fn cases() -> impl Strategy<Value = Case> {
    let crash =
        prop::sample::select(&[Crash::BeforeCommit, Crash::AfterCommit, Crash::AnswerLost][..]);
    let records = prop::collection::vec((0..24_u8, 0..24_u8), 0..30);
    let crashes = prop::collection::btree_map(0..8_usize, crash, 1..4);
    (
        prop::sample::select(&TABLES[..]),
        records,
        any::<[bool; 2]>(),
        (1..12_usize, 1..5_u32),
        crashes,
    )
        .prop_map(|(table, records, [deletes, apart], (chunk_size, partitions), crashes)| {
            Case { table, records, deletes, apart, chunk_size, partitions, crashes }
        })
}

/// Totals, rows, rejects and changes.
fn result(data: &Bench<'_>, history: &Bench<'_>, case: &Case) -> (String, [Vec<String>; 3]) {
    let (columns, is_keyed) = case.table;
    let key = if is_keyed { "PRIMARY KEY" } else { "" };
    data.execute(&format!(
        "DROP TABLE IF EXISTS t; CREATE TABLE t (id int {key}, {columns}); \
         INSERT INTO t VALUES (2, 2), (3, NULL), (5, 5), (8, NULL), (21, 21)"
    ));
    let target = match (is_keyed, case.deletes) {
        (false, _) => data.t().append(),
        (true, false) => data.t(),
        (true, true) if columns.contains("REFERENCES") => data.t(),
        (true, true) => data.t().delete_missing().max_deletes(5),
    };
    let record = |at: i64| match case.records[at as usize] {
        (id, 0) => format!("{id},lots"),
        (id, 1) => format!("{id},"),
        (id, v) => format!("{id},{v}"),
    };
    history.deliver(&lines("id,v", 0..case.records.len() as i64, record));
    let schedule = Schedule { crashes: case.crashes.clone(), transactions: Arc::default() };
    let read = Step::chunk("load").read(Csv::<Row>::from_path(history.path()));
    let step = read.write(Crashing(target, schedule)).chunk_size(case.chunk_size);
    let job = history.job(step.partitions(case.partitions));
    let counts = loop {
        match history.launcher().launch(&job, &history.options()) {
            Err(error) if error.to_string().contains("crash") => {}
            launched => break totals(launched),
        }
    };
    let mut changes = history.changes();
    changes.sort();
    (counts, [data.rows("SELECT * FROM t ORDER BY id, v"), history.rejects(), changes])
}

#[test]
fn crashes_chunk_sizes_and_partitions_make_no_difference() {
    on_both(|data| {
        let other = TestDatabase::sqlite();
        let other = Bench::new(&other);
        let config = Config {
            cases: 40,
            failure_persistence: None,
            max_shrink_iters: 50,
            ..Config::default()
        };
        let mut runner =
            TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
        let checked = runner.run(&cases(), |case| {
            let history = if case.apart { &other } else { data };
            let undisturbed =
                Case { chunk_size: 1000, partitions: 1, crashes: BTreeMap::new(), ..case.clone() };
            prop_assert_eq!(result(data, history, &case), result(data, history, &undisturbed));
            Ok(())
        });
        checked.unwrap();
        let restarts = "SELECT count(*) FROM batch_execution WHERE attempt > 1";
        for history in [data, &other] {
            assert!(
                history.rows(restarts)[0].parse::<u32>().unwrap() > 5,
                "the crashes must happen"
            );
        }
    });
}
