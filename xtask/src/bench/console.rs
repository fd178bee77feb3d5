//! `cargo xtask bench --console`: what a long history costs those who read it, and what they cost a load.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use ureq::Agent;

use super::{
    input::Input,
    long_history::{COPIED_KEY, HIGHEST_KEY, History},
    results::median,
    shape::Shape,
};
use crate::{
    Result,
    command::output,
    postgres::{Installation, Server},
    rig::{self, Database, Engine},
};

/// Of the short history's instances, and of its rejects.
const FEW: u64 = 100;
/// Each look is timed so often for each of `--runs`.
const LOOKS_IN_A_RUN: u32 = 5;
/// Four times as often as a browser does.
const WATCH_EVERY: Duration = Duration::from_millis(250);

/// A path, or else a command. `Console::look` fills in the words in capitals.
const LOOKS: [&str; 22] = [
    "/",
    "/?job=job-1",
    "/instances",
    "/instances?job=job-1&status=COMPLETED&before=MIDDLE",
    "/instances?date=2025-12-30",
    "/instances/LARGE",
    "/instances/LAST",
    "/instances/LARGE/rejects",
    "/instances/LARGE/rejects?group=2&after=LATE",
    "/instances/LARGE/changes",
    "/instances/LARGE/key?key=REJECTED",
    "/trace?table=stock&key=HIGHEST",
    "/trace?table=stock&key=COPIED",
    "/metrics",
    "/api/instances/LARGE",
    "list",
    "list --status FAILED --limit 1",
    "show LARGE",
    "reconcile LARGE",
    "trace HIGHEST --table stock",
    "trace REJECTED --table stock",
    "purge --older-than 1d",
];

struct Console<'a> {
    history: &'a History<'a>,
    process: Child,
    origin: String,
    bearer: String,
    agent: Agent,
}

impl Drop for Console<'_> {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

impl<'a> Console<'a> {
    fn start(history: &'a History<'a>) -> Result<Self> {
        let mut serve = history.command("serve --port 0 job.toml");
        let mut process = serve.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let printed =
            process.stdout.take().and_then(|out| BufReader::new(out).lines().next()?.ok());
        let (origin, token) = printed
            .as_deref()
            .and_then(|it| it.split_once("/?token="))
            .ok_or("serve printed no address")?;
        let agent = Agent::config_builder().proxy(None).build().into();
        Ok(Self {
            history,
            process,
            origin: origin.to_owned(),
            bearer: format!("Bearer {token}"),
            agent,
        })
    }

    fn get(&self, path: &str) -> Result<String> {
        let request =
            self.agent.get(format!("{}{path}", self.origin)).header("authorization", &self.bearer);
        Ok(request
            .call()
            .map_err(|error| format!("{path}: {error}"))?
            .body_mut()
            .read_to_string()?)
    }

    /// In seconds.
    fn look(&self, look: &str) -> Result<f64> {
        let History { instances, rejects, .. } = *self.history;
        let last_rejected = self.history.changes() + rejects;
        let look = [
            ("LARGE", (instances - 1).to_string()),
            ("LAST", instances.to_string()),
            ("MIDDLE", (instances / 2 + FEW / 2).to_string()),
            ("REJECTED", last_rejected.to_string()),
            ("HIGHEST", HIGHEST_KEY.to_string()),
            ("COPIED", COPIED_KEY.to_string()),
            // The place after which come the last hundred rejects.
            ("LATE", format!("%5B%22%22%2C{}%2C0%5D", last_rejected - FEW)),
        ]
        .iter()
        .fold(look.to_owned(), |look, (name, value)| look.replace(name, value));
        timed(|| {
            if look.starts_with('/') {
                self.get(&look)
            } else {
                output(&mut self.history.command(&look))
            }
        })
    }

    /// The seconds that a load takes, and how many pages were fetched meanwhile.
    fn load(&self, input: Input, number: u64, is_watched: bool) -> Result<(f64, u32)> {
        let (database, table) = (&self.history.database, format!("t{number}"));
        let file = &input.files()?[0];
        database.sql(
            &input.shape.create(database.engine()).replace("TABLE t ", &format!("TABLE {table} ")),
        )?;
        if database.engine() == Engine::Postgres {
            database.sql("CHECKPOINT;")?;
        }
        rustix::fs::sync();
        let (has_ended, own) =
            (AtomicBool::new(false), format!("/instances/{}", self.history.instances + number));
        thread::scope(|scope| {
            let watcher = scope.spawn(|| {
                let mut pages = 0;
                while is_watched && !has_ended.load(Ordering::Relaxed) {
                    let began = Instant::now();
                    // The instance is not there until its input is pinned.
                    pages += ["/", &own]
                        .map(|path| u32::from(self.get(path).is_ok()))
                        .iter()
                        .sum::<u32>();
                    thread::sleep(WATCH_EVERY.saturating_sub(began.elapsed()));
                }
                pages
            });
            let seconds =
                timed(|| output(self.history.command(&format!("load --table {table}")).arg(file)));
            has_ended.store(true, Ordering::Relaxed);
            let pages = watcher.join().map_err(|_| "the watcher has panicked")?;
            database.sql(&format!("DROP TABLE {table};"))?;
            Ok((seconds?, pages))
        })
    }
}

fn timed(work: impl FnOnce() -> Result<String>) -> Result<f64> {
    let started = Instant::now();
    work().map(|_| started.elapsed().as_secs_f64())
}

/// With the default of two million `rows`, the long history has 100,000 instances and a million rejects.
pub(super) fn measure(rows: u64, runs: u32) -> Result<()> {
    let installation = Installation::find().ok_or("PostgreSQL's server is not installed")?;
    let (binary, server) =
        (rig::batchctl()?, Server::start(&installation, &super::arena::SETTINGS)?);
    let folder = tempfile::Builder::new().prefix("batchctl-console-").tempdir()?;
    for engine in Engine::BOTH {
        let make = |name: &str, instances: u64, rejects: u64| -> Result<History<'_>> {
            let folder = folder.path().join(format!("{engine}-{name}"));
            let database = match engine {
                Engine::Sqlite => Database::Sqlite(folder.join("bench.db")),
                Engine::Postgres => {
                    server.sql("postgres", &format!("CREATE DATABASE {name}"))?;
                    Database::postgres(&installation, server.port(), name)
                }
            };
            let history = History {
                binary: &binary,
                database,
                folder,
                instances: instances.max(FEW),
                rejects: rejects.max(FEW),
            };
            eprintln!("{engine}: making the {name} history");
            history.make().map(|()| history)
        };
        let (short, long) = (make("short", FEW, FEW)?, make("long", rows / 20, rows / 2)?);
        let both = [Console::start(&short)?, Console::start(&long)?];
        println!(
            "\n| {engine} | {FEW} instances and rejects, ms | {} and {}, ms | ratio | of the fastest |",
            long.instances, long.rejects
        );
        println!("| --- | ---: | ---: | ---: | ---: |");
        for look in LOOKS {
            let mut times = [Vec::new(), Vec::new()];
            for round in 0..(runs * LOOKS_IN_A_RUN) as usize {
                // Each goes first in turn.
                for which in [round % 2, 1 - round % 2] {
                    times[which].push(both[which].look(look)? * 1000.0);
                }
            }
            // Other work on the machine moves the medians, but hardly the fastest looks.
            let least =
                times.each_ref().map(|times| times.iter().copied().fold(f64::MAX, f64::min));
            let [short, long] = times.map(median);
            println!(
                "| `{look}` | {short:.1} | {long:.1} | {:.2} | {:.2} |",
                long / short,
                least[1] / least[0]
            );
        }
        watch(&both[1], Input::new(Shape::Receipts, rows / 2), runs)?;
        let [all, none] = [(); 2].map(|()| both[1].look("purge --older-than 0s"));
        println!(
            "Purging all of the long history takes {:.2} s, and the next purge {:.3} s.",
            all?, none?
        );
    }
    Ok(())
}

fn watch(console: &Console<'_>, input: Input, runs: u32) -> Result<()> {
    let (mut times, mut pages) = ([Vec::new(), Vec::new()], 0);
    for number in 1..=u64::from(runs) * 2 {
        // Alone, watched, watched, alone: a drift of the machine falls on both.
        let is_watched = number % 4 >= 2;
        let (seconds, fetched) = console.load(input, number, is_watched)?;
        times[usize::from(is_watched)].push(seconds);
        pages += fetched;
    }
    let [alone, watched] = times.map(median);
    println!(
        "\nA load of {} rows takes {alone:.2} s alone and {watched:.2} s watched ({:.2}×), with {} pages fetched in each.",
        input.rows,
        watched / alone,
        pages / runs
    );
    Ok(())
}
