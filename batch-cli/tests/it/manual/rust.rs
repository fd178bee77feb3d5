//! The manual's Rust, at work. Another test sees to it that each of its blocks stands here.

use std::{env, fs, process::Command};

use batch_core::{ErrorKind, InstanceId};
use batch_flow::{
    BoxError, Context, Exit, Items, Launch, Launcher, Sequence, Verified, Writer,
    testing::{List, Trial, crash_everywhere, run_step},
};
use batch_io::Ledger;
use batch_repository::TestDatabase;
use diesel::prelude::*;

use std::process::ExitCode;

use batch_cli::Cli;
use batch_flow::{BuildError, Error, Job, Step};
use batch_io::{Csv, FileTarget, Row, Sources, Tables};
use batch_repository::Database;
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize)]
struct Receipt {
    receipt_id: i64,
    account: String,
    units: i64,
}

fn import(db: &Database) -> Result<Job, BuildError> {
    let load = Step::chunk("load")
        .read(Csv::<Receipt>::from_path("inbox/${date}.csv"))
        .process(|receipt: Receipt| match receipt.units {
            ..0 => Err(Error::bad_record("units cannot be negative").into()),
            0 => Ok(None),
            1.. => Ok(Some(receipt)),
        })
        .write(db.upsert("receipts").key(["receipt_id"]).create())
        .max_rejects(100);
    let totals = "SELECT account, sum(units) AS units FROM receipts GROUP BY 1 ORDER BY 1";
    let report = Step::chunk("report")
        .read(db.query::<Row>(totals))
        .write(FileTarget::new("out/totals-${date}.csv"));
    Job::builder("import").parameter::<NaiveDate>("date").start(load).next(report).build()
}

fn main() -> ExitCode {
    Cli::new().job(import).main()
}

const RECEIPTS: &str = "receipt_id,account,units\n1,north,11\n2,north,0\n3,south,-3\n4,north,4\n";
const DATE: [(&str, &str); 1] = [("date", "2031-01-31")];

/// The examples have relative paths, so each runs in a process with a folder of its own.
fn in_folder(example: impl FnOnce() -> Result<(), BoxError>) {
    if env::var_os("IN_FOLDER").is_some() {
        return example().unwrap();
    }
    let (folder, test) = (tempfile::tempdir().unwrap(), std::thread::current());
    fs::create_dir(folder.path().join("inbox")).unwrap();
    fs::write(folder.path().join("inbox/2031-01-31.csv"), RECEIPTS).unwrap();
    let mut again = Command::new(env::current_exe().unwrap());
    again.args(["--exact", test.name().unwrap()]).current_dir(&folder);
    let ran = again.env("IN_FOLDER", "1").env("XDG_STATE_HOME", folder.path()).output().unwrap();
    let said = String::from_utf8_lossy(&ran.stdout);
    assert!(said.contains("ok. 1 passed"), "{said}");
}

fn rows(db: &TestDatabase, query: &str) -> String {
    db.rows(query).into_iter().flatten().flatten().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_whole_program_runs() {
    // The other examples' tests run such a `main`.
    let _: fn() -> ExitCode = main;
    in_folder(|| {
        let db = Database::new("batch.db")?;
        let launcher = Launcher::new(db.repository());
        let launch = Launch { chunk_size: Some(1000), ..Launch::with([("date", "2031-01-31")]) };
        match launcher.launch(&import(&db)?, &launch) {
            Ok(report) => println!("{} inserted", report.totals.inserted),
            Err(error) if error.kind() == ErrorKind::AlreadyComplete => println!("nothing to do"),
            Err(error) => return Err(error.into()),
        }
        let history = db.repository();
        let ledger = Ledger::open(&history, InstanceId(1), Some("load"))?;
        assert_eq!(ledger.balance().unprocessed, 0);
        for stored in ledger.rejects()? {
            println!("{}", stored?.reject);
        }
        assert_eq!((ledger.balance().filtered, ledger.balance().rejected), (1, 1));
        assert_eq!(fs::read_to_string("out/totals-2031-01-31.csv")?, "account,units\nnorth,15\n");
        Ok(())
    });
}

#[test]
fn the_flows_run() {
    in_folder(|| {
        let (store, date) = (TestDatabase::sqlite(), NaiveDate::from_ymd_opt(2031, 1, 31).unwrap());
        let (db, task) = (store.database(), |name| Step::run(name, |_| Ok(())));
        let report = task("report");
        let load = Step::chunk("load")
            .read(Csv::<Receipt>::from_path("inbox/${date}.csv"))
            .process(|receipt: Receipt| Ok((receipt.units > 0).then_some(receipt)))
            .write(db.upsert("receipts").key(["receipt_id"]).create())
            .max_rejects(100);
        let job = Job::builder("import-receipts")
            .parameter::<NaiveDate>("date")
            .start(load)
            .on(Exit::WITH_SKIPS)
            .to(report)
            .from("load")
            .on("*")
            .end()
            .build()?;
        Launcher::new(db.repository()).run(&job, [("date", date)])?;
        assert_eq!(rows(&store, "SELECT receipt_id FROM receipts"), "1 4");

        let store = TestDatabase::sqlite();
        let (db, report, clean) = (store.database(), task("report"), task("clean"));
        let load = Step::chunk("load")
            .read(Csv::<Receipt>::from_path("inbox/${date}.csv"))
            .write(db.upsert("receipts").key(["receipt_id"]).create());
        let job = Job::builder("import-receipts")
            .parameter::<NaiveDate>("date")
            .start(load)
            .on(Exit::WITH_SKIPS)
            .to(report)
            .from("load")
            .on("*")
            .to(clean)
            .from("report")
            .next("clean")
            .build()?;
        Launcher::new(db.repository()).run(&job, [("date", date)])?;
        assert_eq!(rows(&store, "SELECT name FROM batch_visit ORDER BY id"), "load clean");
        Ok(())
    });
}

#[test]
fn a_sequence_reaches_a_writer() {
    struct Pages;

    impl Sequence for Pages {
        type Item = u32;

        fn name(&self, _: &Context) -> Result<String, BoxError> {
            Ok("the pages".into())
        }

        fn open(&self, _: &Context, skip: usize) -> Result<Items<'_, u32>, BoxError> {
            Ok(Box::new((1..=5).skip(skip).map(Ok)))
        }
    }

    let send = Writer::new(|page: &u32, delivery| {
        println!("page {page}, as {}", delivery.idempotency_key());
        Ok(())
    });
    let step = Step::chunk("send").read(Verified(Pages)).write(send).chunk_size(1);
    assert_eq!(run_step(step, &Launch::default()).unwrap().totals.inserted, 5);
}

#[test]
fn a_job_is_crashed_everywhere() {
    crash_everywhere(|| {
        let squares = List::default();
        let target = squares.clone();
        let build = move || {
            let step = Step::chunk("square")
                .read(Verified(List::of(1..=5)))
                .process(|n: i32| Ok(Some(n * n)))
                .write(target.clone())
                .chunk_size(2);
            Job::builder("squares").start(step).build().unwrap()
        };
        Trial::new(build, move || squares.items())
    });
}

#[derive(Clone, Serialize)]
struct Order {
    id: i64,
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Head {
    id: i64,
}

#[derive(Clone, Serialize)]
struct Line {
    order_id: i64,
    sku: &'static str,
}

impl Order {
    fn head(&self) -> Head {
        Head { id: self.id }
    }
}

diesel::table!(accounts (account) { account -> Text, units -> BigInt });

#[test]
fn several_tables_and_own_sql_are_written() {
    in_folder(|| {
        let store = TestDatabase::sqlite();
        store.execute(
            "CREATE TABLE orders (id integer PRIMARY KEY);
             CREATE TABLE order_lines (order_id integer, sku text, PRIMARY KEY (order_id, sku));
             CREATE TABLE accounts AS SELECT 'north' AS account, 100 AS units;
             CREATE TABLE days AS SELECT true AS open",
        );
        let db = store.database();
        let lines = ["mug", "tray"].map(|sku| Line { order_id: 7, sku }).to_vec();
        let orders = Step::chunk("orders").read(Verified(List::of([Order { id: 7, lines }])));
        let orders = orders.write(
            db.upsert("orders")
                .fed_with(|order: &Order| order.head())
                .and(db.upsert("order_lines"), |order| order.lines.clone()),
        );
        let book = Step::chunk("book").read(Csv::<Receipt>::from_path("inbox/${date}.csv"));
        let book = book.write(db.writer(|connection, receipts: &[Receipt]| {
            for receipt in receipts {
                diesel::update(accounts::table.find(&receipt.account))
                    .set(accounts::units.eq(accounts::units + receipt.units))
                    .execute(connection)?;
            }
            Ok(())
        }));
        let close = Step::task(
            "close",
            db.task(|connection, cx| {
                let closed =
                    diesel::sql_query("UPDATE days SET open = false").execute(connection)?;
                Ok(cx.publish("days", closed)?)
            }),
        );
        let job = Job::builder("day").parameter::<NaiveDate>("date");
        Launcher::new(db.repository())
            .run(&job.start(orders).next(book).next(close).build()?, DATE)?;
        let all = "SELECT sku, units, open FROM order_lines, accounts, days ORDER BY sku";
        assert_eq!(rows(&store, all), "mug 115 0 tray 115 0");
        Ok(())
    });
}

#[test]
fn a_job_file_is_run_and_restarted() {
    use batch_flow::Report;
    use batch_jobs::{App, JobSpec, Outcome, Request, Runner};

    in_folder(|| {
        let step = "name = 'load'\nread.file = 'inbox/${date}.csv'\nrequire.sold = 'units >= 0'\n\
                    write = { table = 'receipts', key = ['receipt_id'], create = true }";
        fs::write("job.toml", format!("name = 'j'\nparameters.date = {{}}\n[[step]]\n{step}"))?;
        let app = App::new(Database::new("batch.db")?);
        let launch = Launch::with([("date", "2031-01-31")]);
        let request = Request::new(JobSpec::File("job.toml".into()), launch)?;
        let outcome = Runner::new(&app).launch(request)?;

        if let Outcome::Ran(Report { instance, error: Some(_), .. }) = outcome {
            let (history, instance) = app.instance(instance)?;
            let mut restart = Request::restart(&history, &instance)?;
            restart.launch.max_rejects = Some(100.into());
            Runner::new(&app).launch(restart)?;
        }
        let (history, instance) = app.instance(InstanceId(1))?;
        let balance = Ledger::open(&history, instance.id, None)?.balance();
        assert_eq!((instance.attempts, balance.accepted, balance.rejected), (2, 3, 1));
        Ok(())
    });
}

#[test]
fn a_program_undoes_an_instance() {
    use batch_jobs::{App, Runner, UndoSpec};

    in_folder(|| {
        let db = Database::new("batch.db")?;
        let records = Csv::<Receipt>::from_path("inbox/2031-01-31.csv");
        let load = Step::chunk("load")
            .read(records)
            .write(db.upsert("receipts").key(["receipt_id"]).create().atomic());
        let job = Job::builder("import").start(load).build()?;
        let loaded = Launcher::new(db.repository()).launch(&job, &Launch::default())?;
        let instance = loaded.instance;

        let undo = UndoSpec::new(instance, "wrong file");
        let outcome = Runner::new(&App::new(db)).undo(undo, Launch::default())?;
        let batch_jobs::Outcome::Ran(report) = outcome else { panic!("{outcome:?}") };
        assert_eq!((report.totals.deleted, loaded.totals.inserted), (4, 4));
        Ok(())
    });
}
