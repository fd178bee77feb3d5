//! What is measured, beside whom, and the goals.

use std::time::Duration;

use super::{
    duckdb,
    entrant::{
        Entrant,
        Goal::{Faster, Within},
        batchctl, job_file, load, load_again, restart, table_copy, typed_job, undo,
    },
    input::Input,
    peers::{Disposition, dlt, pgloader, spring_batch, spring_batch_rs},
    shape::{Shape, Twist},
    shell::{
        EXPORTED, EXPORTED_PARQUET, Upsert, binary_pipe, export, plain_copy, upsert, upsert_with,
    },
};
use crate::rig::Engine;

/// What the database holds when a run begins.
#[derive(Clone)]
pub(super) enum Start {
    NoTable,
    EmptyTable,
    Rows(Input),
    /// The table is empty, and the table `source` has these rows.
    SourceTable(Input),
    /// batchctl has loaded each of these.
    History(Vec<Input>),
}

/// Where the rows are that the entrants must agree on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Product {
    Table,
    Csv,
    Parquet,
}

pub(super) struct Workload {
    pub(super) name: String,
    pub(super) engine: Engine,
    pub(super) input: Input,
    pub(super) start: Start,
    pub(super) product: Product,
    pub(super) round_trip: Option<Duration>,
    /// The first is ours, and the ratios are its.
    pub(super) entrants: Vec<Entrant>,
}

impl Workload {
    pub(super) fn new(engine: Engine, name: &str, input: Input, ours: Entrant) -> Self {
        let (name, entrants) = (format!("{engine}/{name}"), vec![ours]);
        let (start, product) = (Start::EmptyTable, Product::Table);
        Self { name, engine, input, start, product, round_trip: None, entrants }
    }

    pub(super) fn from(self, start: Start) -> Self {
        Self { start, ..self }
    }

    pub(super) fn beside(mut self, entrant: Entrant) -> Self {
        self.entrants.push(entrant);
        self
    }
}

pub(super) fn all(rows: u64) -> Vec<Workload> {
    let groups = [
        first_loads,
        reloads,
        mishaps,
        atomic_loads,
        interfaces,
        shapes,
        sizes,
        readings,
        super::formats::workloads,
    ];
    let on = |engine| groups.into_iter().flat_map(move |group| group(engine, rows));
    Engine::BOTH.into_iter().flat_map(on).collect()
}

fn receipts(rows: u64) -> Input {
    Input::new(Shape::Receipts, rows)
}

/// A load that is to be no slower than the database's own shell.
fn load_beside_upsert(engine: Engine, name: &str, input: Input) -> Workload {
    Workload::new(engine, name, input, load("")).beside(upsert(engine).goal(Faster(1.0)))
}

fn first_loads(engine: Engine, rows: u64) -> Vec<Workload> {
    let shuffled = load_beside_upsert(engine, "shuffled", receipts(rows).shuffled());
    match engine {
        Engine::Postgres => vec![
            Workload::new(engine, "first-load", receipts(rows), load(""))
                .beside(upsert(engine).goal(Faster(3.5)))
                .beside(plain_copy(engine).goal(Faster(1.5)))
                .beside(duckdb::load(Disposition::Merge, |trial| trial.file()).goal(Faster(2.2)))
                .beside(duckdb::load(Disposition::Append, |trial| trial.file()).goal(Faster(1.2)))
                .beside(spring_batch().goal(Faster(6.0)))
                .beside(spring_batch_rs().goal(Faster(4.0)))
                .beside(dlt(Disposition::Append, |trial| trial.file()).goal(Faster(4.0)))
                .beside(dlt(Disposition::Merge, |trial| trial.file()).goal(Faster(4.0)))
                .beside(pgloader().goal(Faster(4.0))),
            shuffled,
            Workload::new(engine, "table-to-table", receipts(rows), table_copy())
                .from(Start::SourceTable(receipts(rows)))
                .beside(binary_pipe().goal(Faster(1.0))),
            Workload::new(engine, "ten-rows", receipts(10), load(""))
                .beside(spring_batch().goal(Faster(30.0)))
                .beside(upsert(engine)),
            Workload {
                round_trip: Some(Duration::from_millis(5)),
                ..load_beside_upsert(engine, "5-ms-away", receipts(rows))
            },
        ],
        Engine::Sqlite => vec![
            load_beside_upsert(engine, "first-load", receipts(rows))
                .beside(plain_copy(engine).goal(Faster(2.5))),
            shuffled.beside(plain_copy(engine).goal(Faster(6.0))),
            Workload::new(engine, "ten-rows", receipts(10), load("")).beside(upsert(engine)),
        ],
    }
}

fn reloads(engine: Engine, rows: u64) -> Vec<Workload> {
    let reload = |name, per_thousand, on_postgres| {
        let goal = Faster(if engine == Engine::Postgres { on_postgres } else { 1.0 });
        Workload::new(engine, name, receipts(rows).with(Twist::Changed, per_thousand), load(""))
            .from(Start::Rows(receipts(rows)))
            .beside(upsert(engine).goal(goal))
    };
    // One row in six is new, and the others are changes from all over the table.
    let delta = receipts(rows / 200).spread_over(rows * 6).with(Twist::Changed, 1000);
    vec![
        reload("reload-unchanged", 0, 10.0),
        reload("reload-tenth-changed", 100, 6.0),
        reload("reload-all-changed", 1000, 1.0),
        load_beside_upsert(engine, "small-delta", delta).from(Start::Rows(receipts(rows * 5))),
    ]
}

fn mishaps(engine: Engine, rows: u64) -> Vec<Workload> {
    let rejects = |name, twist, per_thousand, goal| {
        let [input, clean] = [twist, Twist::Absent].map(|it| receipts(rows).with(it, per_thousand));
        Workload::new(engine, name, input, load("--max-rejects 5%"))
            .beside(load("").named("load of the good rows").reading(clean).goal(Within(goal)))
    };
    vec![
        rejects("unconvertible-rows", Twist::Unconvertible, 10, 1.2),
        rejects("refused-rows", Twist::Refused, 1, 2.0),
        Workload::new(engine, "restart", receipts(rows), restart())
            .beside(load("").named("full load").goal(Within(0.3))),
    ]
}

fn atomic_loads(engine: Engine, rows: u64) -> Vec<Workload> {
    let chunked = || load("").named("chunked load").goal(Within(1.5));
    let changed = receipts(rows).with(Twist::Changed, 100);
    vec![
        Workload::new(engine, "atomic", receipts(rows), load("--atomic")).beside(chunked()),
        Workload::new(engine, "undo", receipts(rows), undo()).beside(chunked().with_other_rows()),
        Workload::new(engine, "undo-tenth-changed", changed, undo())
            .from(Start::Rows(receipts(rows)))
            .beside(chunked().with_other_rows()),
    ]
}

fn interfaces(engine: Engine, rows: u64) -> Vec<Workload> {
    let (account, units, currency) =
        ("account || '-' || status", "units * 2 + 1", "lower(currency)");
    let filter = "status <> 'REVERSED'";
    let keys = format!(
        "columns = {{ account = {account:?}, units = {units:?}, currency = {currency:?} }}\n\
         filter = {filter:?}"
    );
    let select = format!(
        "SELECT receipt_id, {account}, {units}, amount, {currency}, booked_at, status, memo \
         FROM stage WHERE {filter}"
    );
    let through = |name, ours| Workload::new(engine, name, receipts(rows), ours);
    vec![
        through("typed-job", typed_job()).beside(load("").named("load")),
        through("job-file", job_file(String::new())).beside(load("").named("load")),
        through("job-file-computed", job_file(keys))
            .beside(load("").named("load").with_other_rows())
            .beside(upsert_with(engine, Upsert { select, ..Upsert::default() }).goal(Faster(1.0))),
    ]
}

fn shapes(engine: Engine, rows: u64) -> Vec<Workload> {
    let shaped = |name, shape, rows| load_beside_upsert(engine, name, Input::new(shape, rows));
    let creating = Upsert { before: Shape::Receipts.create(engine), ..Upsert::default() };
    vec![
        shaped("text-key", Shape::TextKey, rows),
        shaped("uuid-key", Shape::UuidKey, rows),
        shaped("composite-key", Shape::CompositeKey, rows),
        shaped("200-columns", Shape::Wide, rows / 20),
        shaped("long-text", Shape::LongText, rows / 50),
        shaped("index-and-foreign-key", Shape::Indexed, rows),
        Workload::new(engine, "inferred-types", receipts(rows), load(""))
            .from(Start::NoTable)
            .beside(upsert_with(engine, creating).goal(Faster(1.0))),
    ]
}

/// 1,000 of them for two million rows.
fn small_files(rows: u64) -> Input {
    receipts(rows / 100).in_files_of(20)
}

fn sizes(engine: Engine, rows: u64) -> Vec<Workload> {
    let file_by_file = Upsert { files_per_commit: 1, ..Upsert::default() };
    vec![
        Workload::new(engine, "small-files", small_files(rows), load(""))
            .beside(upsert_with(engine, file_by_file).goal(Faster(1.0))),
        Workload::new(engine, "small-files-again", small_files(rows), load_again())
            .beside(load("").named("first load")),
        Workload::new(engine, "small-files-together", small_files(rows), load("--together"))
            .beside(upsert(engine).goal(Faster(1.0))),
        load_beside_upsert(engine, "ten-times-the-rows", receipts(rows * 10)).beside(
            (load("").named("load of a tenth").reading(receipts(rows)))
                .with_other_rows()
                .goal(Within(12.0)),
        ),
    ]
}

fn readings(engine: Engine, rows: u64) -> Vec<Workload> {
    let exported = |name, file, product| {
        let ours = batchctl(&format!("export --table t --to {file}"));
        let goal = Faster(if engine == Engine::Postgres { 1.5 } else { 2.0 });
        Workload { product, ..Workload::new(engine, name, receipts(rows), ours) }
            .from(Start::Rows(receipts(rows)))
            .beside(duckdb::export(file).goal(goal))
    };
    let changed = receipts(rows).with(Twist::Changed, 100);
    // Large instances. `--console` times the same commands among many.
    let history = Start::History(vec![receipts(rows), changed]);
    let looking = |name, words: &str| {
        Workload::new(engine, name, receipts(rows), batchctl(words)).from(history.clone())
    };
    vec![
        exported("export-csv", EXPORTED, Product::Csv).beside(export(engine).goal(Faster(1.0))),
        exported("export-parquet", EXPORTED_PARQUET, Product::Parquet),
        looking("history-reconcile", "reconcile 2"),
        looking("history-reconcile-keys", "reconcile 2 --keys accepted"),
        looking("history-reconcile-verify", "reconcile 2 --verify"),
        looking("history-trace", &format!("trace {} --table t", rows / 20 + 1)),
        looking("history-purge", "purge --older-than 0s"),
    ]
}
