//! `cargo xtask crash`: seeded faults on real processes and databases, and then the promises.

mod check;
mod faults;
mod job;
mod joined;
mod launch;
mod model;
mod play;
mod runner;
mod schedule;
mod site;
mod tripwire;

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{
        atomic::{AtomicUsize, Ordering},
        mpsc::{self, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use clap::Args;

use self::{job::Job, play::Story, schedule::Schedule, site::Site};
use crate::{
    Result,
    rig::{self, Engine},
};

/// Ends the search for words that no schedule has.
const MOST_SEEDS_PER_MATCH: usize = 1_000;

/// Which schedules to play, and how.
#[derive(Args)]
#[command(after_help = "BATCHCTL names a ready binary. Without it, a release build is made.")]
pub struct Options {
    /// How many schedules to play [default: 100, or 1 with --seed or --rows]
    #[arg(long)]
    schedules: Option<usize>,
    /// The seed of the first schedule. It fixes the job, its data and its faults, but not timing
    #[arg(long)]
    seed: Option<u64>,
    /// Only the schedules whose description has all these words, such as Pause,KeylessFile
    #[arg(long, value_delimiter = ',', value_name = "WORDS", conflicts_with = "rows")]
    only: Vec<String>,
    /// Reach PostgreSQL through PgBouncer in transaction mode
    #[arg(long)]
    pgbouncer: bool,
    /// Instead, load so many rows into each database, killed at random moments until it finishes
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    rows: Option<u32>,
    /// Play only schedules of four joined processes, which are otherwise one in ten
    #[arg(long, conflicts_with = "rows")]
    joined: bool,
    /// Schedules at once, each with a server of its own
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..))]
    jobs: u8,
    /// Tell how every launch ended, and not only in a schedule that fails
    #[arg(long)]
    verbose: bool,
}

impl Options {
    fn schedules(&self) -> Vec<Schedule> {
        let is_single = self.seed.is_some() || self.rows.is_some();
        let count = self.schedules.unwrap_or(if is_single { 1 } else { 100 });
        let of = |seed| match self.rows {
            Some(rows) => Engine::BOTH.map(|it| Schedule::large(seed, it, rows as usize)).into(),
            None if self.joined || seed % 10 == 9 => vec![Schedule::joined(seed)],
            None => vec![Schedule::of(seed)],
        };
        let is_wanted = |schedules: &Vec<Schedule>| {
            self.only.iter().all(|word| format!("{schedules:?}").contains(word))
        };
        let seeds = (self.seed.unwrap_or(0)..).take(count * MOST_SEEDS_PER_MATCH);
        seeds.map(of).filter(is_wanted).take(count).flatten().collect()
    }

    fn replay(&self, seed: u64) -> String {
        let rows = self.rows.map(|rows| format!(" --rows {rows}")).unwrap_or_default();
        let pgbouncer = if self.pgbouncer { " --pgbouncer" } else { "" };
        let joined = if self.joined { " --joined" } else { "" };
        format!("cargo xtask crash --seed {seed}{rows}{pgbouncer}{joined}")
    }
}

type Played<'a> = (&'a Schedule, Story, Result<()>);

/// Plays the schedules, and fails if any of them breaks a promise.
pub fn run(options: &Options) -> Result<()> {
    let (batchctl, schedules) = (rig::batchctl()?, options.schedules());
    if schedules.is_empty() {
        return Err("there is no such schedule to play".into());
    }
    let (next, started) = (AtomicUsize::new(0), Instant::now());
    let take = || schedules.get(next.fetch_add(1, Ordering::Relaxed));
    let (mut faults, mut failed) = (BTreeMap::<_, (usize, usize)>::new(), Vec::new());
    let mut slowest = (Duration::ZERO, 0);
    thread::scope(|scope| {
        let (tell, played) = mpsc::channel();
        let (batchctl, take) = (&batchctl, &take);
        let start = |tell| scope.spawn(move || work(options, batchctl, take, tell));
        let workers = vec![tell; schedules.len().min(options.jobs.into())];
        let workers: Vec<_> = workers.into_iter().map(start).collect();
        for (done, (schedule, story, result)) in (1..).zip(played) {
            for (label, landed) in &story.faults {
                let counts = faults.entry(*label).or_default();
                *counts = (counts.0 + usize::from(*landed), counts.1 + 1);
            }
            slowest = slowest.max((story.time, schedule.seed));
            if options.verbose || result.is_err() {
                let job = Schedule { faults: Vec::new(), ..schedule.clone() };
                println!("{job:?}\n{}", story.lines.join("\n"));
            }
            if let Err(error) = result {
                println!("FAILED: {error}\nReplay it with `{}`\n", options.replay(schedule.seed));
                failed.push(schedule.seed);
            }
            if done % 100 == 0 {
                eprintln!("{done} of {} schedules played", schedules.len());
            }
        }
        workers.into_iter().try_for_each(|it| it.join().unwrap_or(Err("a worker panicked".into())))
    })?;

    println!("landed  of  fault");
    for (label, (landed, tried)) in faults {
        println!("{landed:5} {tried:4}  {label}");
    }
    println!("The slowest schedule was {}, at {:.1?}", slowest.1, slowest.0);
    let (count, seconds) = (schedules.len(), started.elapsed().as_secs());
    println!("{} of {count} schedules kept every promise, in {seconds} s", count - failed.len());
    if failed.is_empty() { Ok(()) } else { Err(format!("these seeds failed: {failed:?}").into()) }
}

fn work<'a>(
    options: &Options,
    batchctl: &Path,
    take: impl Fn() -> Option<&'a Schedule>,
    tell: Sender<Played<'a>>,
) -> Result<()> {
    // A port that was found free stays so until its server is up, and must not be found twice.
    static OPENING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let mut site = {
        let _alone = OPENING.lock();
        if options.pgbouncer { Site::open()?.behind_pgbouncer()? } else { Site::open()? }
    };
    while let Some(schedule) = take() {
        let (job, mut story) = (Job::set_up(schedule, &site, batchctl)?, Story::default());
        let started = Instant::now();
        let result = play::play(&job, &mut site, &mut story);
        story.time = started.elapsed();
        if result.is_err() {
            story.lines.push(format!("its files are in {}", job.keep().display()));
            site.server.restart()?;
        }
        tell.send((schedule, story, result)).map_err(|error| error.to_string())?;
    }
    Ok(())
}
