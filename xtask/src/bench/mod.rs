//! `cargo xtask bench`: batchctl and its peers, in turn, on the same data.
//!
//! To add a workload, add it to `workloads.rs`.

mod arena;
mod console;
mod delay;
mod duckdb;
mod entrant;
mod formats;
mod input;
mod long_history;
mod measure;
mod peers;
mod plot;
mod report;
mod results;
mod scaling;
mod shape;
mod shell;
mod tool;
mod workloads;

use std::{fs, path::PathBuf};

use clap::{Args, ValueEnum};

use self::{
    arena::Arena,
    entrant::Entrant,
    results::{Results, Series},
    tool::Tool,
    workloads::Workload,
};
use crate::Result;

/// What to measure, and where the results go.
#[derive(Args)]
#[command(after_help = "BATCHCTL names a ready binary, and BATCH_PEERS the folder of built peers.")]
pub struct Options {
    /// Only these workloads. A part of a name selects all workloads that have it
    workloads: Vec<String>,
    /// The size of the reference input, which the other sizes follow
    #[arg(long, default_value_t = 2_000_000)]
    rows: u64,
    /// Runs of each entrant. With 0, only report what --results holds
    #[arg(long, default_value_t = 3)]
    runs: u32,
    /// Run only these; batchctl too is run only if it is named
    #[arg(long, value_delimiter = ',')]
    peers: Vec<Tool>,
    /// A JSON file of earlier results, in which this run replaces what it measures again
    #[arg(long, value_name = "FILE")]
    results: Option<PathBuf>,
    /// Write a plot
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// First build the peers that come from PyPI, crates.io and Maven Central, under target/peers
    #[arg(long)]
    install: bool,
    /// Print the workloads and their entrants, and run nothing
    #[arg(long)]
    list: bool,
    /// Instead, measure how partitions scale
    #[arg(long, conflicts_with = "workloads")]
    scaling: Option<scaling::Scaling>,
    /// Instead, time the console and the commands that read, on a short and on a long history
    #[arg(long, conflicts_with_all = ["workloads", "scaling"])]
    console: bool,
}

impl Options {
    fn wants(&self, tool: Tool) -> bool {
        self.peers.is_empty() || self.peers.contains(&tool)
    }
}

/// Measures and reports. Fails if a run does, or if rows differ; a missed goal is only marked.
pub fn run(options: &Options) -> Result<()> {
    if let Some(scaling) = options.scaling {
        return scaling.measure(options.rows, options.runs);
    }
    if options.console {
        return console::measure(options.rows, options.runs.max(1));
    }
    let mut workloads = workloads::all(options.rows);
    if !options.workloads.is_empty() {
        let names = Vec::from_iter(workloads.iter().map(|it| it.name.clone()));
        let selects = |given: &String, name: &String| {
            if names.contains(given) { name == given } else { name.contains(given) }
        };
        workloads.retain(|it| options.workloads.iter().any(|given| selects(given, &it.name)));
    }
    if workloads.is_empty() {
        return Err("no workload has such a name: see --list".into());
    }
    if options.list {
        for Workload { name, entrants, .. } in &workloads {
            let entrants: Vec<_> = entrants.iter().map(|it| it.name.as_str()).collect();
            println!("{name}: {}", entrants.join(", "));
        }
        return Ok(());
    }
    if options.install {
        let mut tools = Tool::value_variants().iter().filter(|tool| options.wants(**tool));
        tools.try_for_each(|tool| tool.install())?;
    }

    let mut results =
        options.results.as_deref().map(Results::read).transpose()?.unwrap_or_default();
    let mut faults = Vec::new();
    if options.runs > 0 {
        let arena = Arena::open()?;
        for workload in &workloads {
            faults.extend(contest(&arena, workload, options, &mut results));
            options.results.iter().try_for_each(|path| results.write(path))?;
        }
    }

    let groups: Vec<_> =
        workloads.iter().map(|it| report::lines(it, &results, options.rows)).collect();
    faults.extend(groups.iter().filter_map(|lines| report::disagreement(lines)));
    if let Some(path) = &options.svg {
        fs::write(path, plot::svg(&groups, options.rows))?;
    }
    print!("{}", report::markdown(&Vec::from_iter(groups.into_iter().flatten())));
    for tool in Tool::value_variants().iter().filter(|it| options.wants(**it) && it.is_missing()) {
        println!("\n{} is not installed, and was not run: {}.", tool.name(), tool.how_to_get());
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}

/// Runs a workload's entrants in turn, so that a slow spell of the machine falls on all of them.
/// Gives what went wrong.
fn contest(
    arena: &Arena,
    workload: &Workload,
    options: &Options,
    results: &mut Results,
) -> Vec<String> {
    let (name, rows) = (&workload.name, options.rows);
    let enter = |entrant: &Entrant| Series {
        workload: name.clone(),
        entrant: entrant.name.clone(),
        rows,
        fingerprint: String::new(),
        samples: Vec::new(),
    };
    let present =
        workload.entrants.iter().filter(|it| options.wants(it.tool) && !it.tool.is_missing());
    let mut field: Vec<_> = present.map(|entrant| (entrant, enter(entrant), None)).collect();
    if !field.is_empty()
        && let Err(error) = arena.set_up(workload)
    {
        return vec![format!("{name}: {error}")];
    }
    for _ in 0..options.runs {
        for (entrant, series, fault) in field.iter_mut().filter(|(.., fault)| fault.is_none()) {
            if let Err(error) = run_once(arena, workload, entrant, series) {
                eprintln!("{name}: {} failed", entrant.name);
                series.samples.clear();
                *fault = Some(format!("{name}: {}: {error}", entrant.name));
            }
        }
    }
    let keep = |(_, series, fault)| {
        results.put(series);
        fault
    };
    field.into_iter().filter_map(keep).collect()
}

fn run_once(
    arena: &Arena,
    workload: &Workload,
    entrant: &Entrant,
    series: &mut Series,
) -> Result<()> {
    let (sample, fingerprint) = arena.run(workload, entrant)?;
    eprintln!("{}: {} {} s", workload.name, entrant.name, report::seconds(sample.seconds));
    if !series.samples.is_empty() && fingerprint != series.fingerprint {
        return Err("two runs left different rows".into());
    }
    series.fingerprint = fingerprint;
    series.samples.push(sample);
    Ok(())
}
