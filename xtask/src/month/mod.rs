//! `cargo xtask month`: seeded histories of thirty days, compared with a model after each operation.
//!
//! `model` states the rules for loads and uses none of the product's code. `feed` and `replica` play
//! the operations on one table each, and `check` compares the results.

mod check;
mod choices;
mod command;
mod delivery;
mod feed;
mod launch;
mod model;
mod profile;
mod replica;
mod shell;
mod site;
mod undo;

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU64, Ordering},
    thread,
    time::Instant,
};

use clap::Args;
use fastrand::Rng;

use self::{
    feed::{Feed, Month},
    replica::Replica,
    site::{Postgres, Site},
};
use crate::{Result, rig};

const DAYS: u64 = 30;

/// Which months to play.
#[derive(Args)]
#[command(after_help = "BATCHCTL names a ready binary. Without it, a release build is made.")]
pub struct Options {
    /// How many months to play [default: 100, or 1 with --seed]
    #[arg(long)]
    months: Option<u64>,
    /// The seed of the first month. It fixes the operations and the data, but not where a kill lands
    #[arg(long)]
    seed: Option<u64>,
    /// How many months to play at once
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..))]
    jobs: u8,
    /// Print the commands of every month, and not only of one that fails
    #[arg(long)]
    verbose: bool,
}

/// What one worker has played.
#[derive(Default)]
struct Summary {
    operations: BTreeMap<&'static str, usize>,
    failed: Vec<u64>,
}

/// Plays the months, and fails if the product and the model disagree in any of them.
pub fn run(options: &Options) -> Result<()> {
    let (batchctl, postgres, started) = (rig::batchctl()?, Postgres::default(), Instant::now());
    let count = options.months.unwrap_or(if options.seed.is_some() { 1 } else { 100 });
    let (first, taken) = (options.seed.unwrap_or(0), AtomicU64::new(0));
    let work = |worker| -> Result<Summary> {
        let mut summary = Summary::default();
        while let number = taken.fetch_add(1, Ordering::Relaxed)
            && number < count
        {
            let seed = first.wrapping_add(number);
            let mut site = Site::open(seed, &batchctl, &postgres, worker)?;
            let result = play(seed, &mut site);
            for operation in &site.operations {
                *summary.operations.entry(operation).or_default() += 1;
            }
            let commands = site.log.join("\n");
            match result {
                Ok(()) if options.verbose => println!("{commands}\n"),
                Ok(()) => {}
                Err(error) => {
                    println!(
                        "{commands}\nFAILED, seed {seed}: {error}\nIts files are in {}. \
                         Play it again with `cargo xtask month --seed {seed}`\n",
                        site.keep().display()
                    );
                    summary.failed.push(seed);
                }
            }
            if (number + 1) % 100 == 0 {
                eprintln!("{} of {count} months played", number + 1);
            }
        }
        Ok(summary)
    };
    let summaries: Result<Vec<_>> = thread::scope(|scope| {
        let start = |worker| scope.spawn(move || work(worker));
        let workers: Vec<_> = (0..options.jobs).map(start).collect();
        workers.into_iter().map(|it| it.join().unwrap_or(Err("a worker panicked".into()))).collect()
    });

    let mut all = Summary::default();
    for summary in summaries? {
        all.failed.extend(summary.failed);
        for (operation, times) in summary.operations {
            *all.operations.entry(operation).or_default() += times;
        }
    }
    for (operation, times) in all.operations {
        println!("{times:6}  {operation}");
    }
    let (passed, seconds) = (count - all.failed.len() as u64, started.elapsed().as_secs());
    println!("{passed} of {count} months agreed with the model, in {seconds} s");
    all.failed.sort_unstable();
    match all.failed.as_slice() {
        [] => Ok(()),
        seeds => Err(format!("these seeds failed: {seeds:?}").into()),
    }
}

fn play(seed: u64, site: &mut Site<'_>) -> Result<()> {
    let mut month = Rng::with_seed(seed);
    let (tables, has_replica): (&[_], _) = match month.u8(..8) {
        0..3 => (&[("stock", true)], false),
        3 => (&[("stock", true), ("prices", true)], false),
        4 | 5 => (&[("stock", true), ("sales", false)], false),
        6 => (&[("stock", true)], true),
        _ => (&[("sales", false)], true),
    };
    let kind = if seed % 4 == 3 { Month::Reversible } else { Month::Mixed };
    let mut feeds = Vec::new();
    for (name, is_keyed) in tables {
        feeds.push(Feed::begin(name, *is_keyed, kind, site, &mut month)?);
    }
    let mut replica = has_replica.then(|| Replica::begin(site, &mut month)).transpose()?;

    for day in 1..=DAYS {
        // Each day has its own generator, so a kill that lands elsewhere changes as little as possible.
        let rng = &mut month.fork();
        site.log.push(format!("# day {day}"));
        if rng.u8(..45) == 0 && kind == Month::Mixed {
            site.count("purge");
            site.expect("purge --older-than 0s", &[0])?;
            feeds.iter_mut().for_each(|feed| feed.table.purge());
            replica.iter_mut().for_each(|replica| replica.is_purged = true);
        }
        match &mut replica {
            Some(replica) if rng.u8(..3) == 0 => replica.play_day(site, rng)?,
            _ => {
                let which = rng.usize(..feeds.len());
                let feed = &mut feeds[which];
                feed.play_day(day, seed.wrapping_mul(DAYS).wrapping_add(day), site, rng)?;
                check::one_answer(&feed.table, site, rng)?;
            }
        }
    }

    site.log.push("# the end of the month".into());
    for feed in &mut feeds {
        feed.finish(site, &mut month)?;
    }
    feeds.iter().try_for_each(|feed| check::all_answers(&feed.table, site, &mut month))?;
    let mut reversible =
        feeds.iter().filter(|feed| kind == Month::Reversible && feed.table.is_keyed);
    reversible.try_for_each(|feed| undo::all(&feed.table, site))
}
