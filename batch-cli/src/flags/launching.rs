//! What every launch can be told.

use std::{num::NonZeroUsize, path::PathBuf};

use batch_core::{Error, Limit, Result, connector::Orphans};
use batch_flow::{Launch, OnChanged, Retry};
use batch_jobs::TimeSpan;
use clap::builder::NonEmptyStringValueParser;

#[derive(clap::Args)]
#[command(next_help_heading = "Launching")]
pub(crate) struct LaunchFlags {
    /// Check everything, show the first rows and the counts, and write nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Run a new revision whose input replaces the last one's, for this reason
    #[arg(long, value_name = "REASON", value_parser = NonEmptyStringValueParser::new())]
    correct: Option<String>,
    /// What a correction does with rows that the old input brought and the new one lacks
    #[arg(long, value_name = "delete|keep", value_parser = orphans)]
    orphans: Option<Orphans>,
    /// Repeat a complete or abandoned instance as a new revision
    #[arg(long)]
    again: bool,
    /// Exit with 0 if the instance is already complete
    #[arg(long)]
    pub(crate) ok_if_complete: bool,
    /// Work together with other processes that make the same launch, and exit with its result
    #[arg(long)]
    join: bool,
    /// What to do when the input differs from the pinned one
    #[arg(long, value_name = "refuse|new|correct")]
    on_changed: Option<OnChanged>,
    /// How long to keep trying while a database is out of reach or locked [default: 30s]
    #[arg(long, value_name = "TIME")]
    retry_for: Option<TimeSpan>,
    /// How many bad records may be set aside [default: 0, or the step's own limit]
    #[arg(long, value_name = "N|P%")]
    max_rejects: Option<Limit>,
    /// The most records in one transaction
    #[arg(long, value_name = "N")]
    chunk_size: Option<NonZeroUsize>,
    /// How many partitions this process works on at a time [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// How long the run may stand still before another launch takes over [default: 30]
    #[arg(long, value_name = "SECONDS")]
    lease: Option<TimeSpan>,
    /// Where snapshots and sort files go [default: the user's state folder]
    #[arg(long, value_name = "DIR")]
    work_dir: Option<PathBuf>,
}

impl LaunchFlags {
    /// Fills in what the flags say, and keeps the rest of `launch`.
    pub(crate) fn apply(&self, launch: Launch) -> Launch {
        Launch {
            correct: self.correct.clone(),
            orphans: self.orphans,
            again: self.again,
            join: self.join,
            on_changed: self.on_changed,
            retry: self.retry_for.map_or(launch.retry, |time| Retry::within(time.0)),
            max_rejects: self.max_rejects.or(launch.max_rejects),
            chunk_size: self.chunk_size.map(usize::from).or(launch.chunk_size),
            threads: self.threads.map(usize::from).or(launch.threads),
            lease: self.lease.map(|lease| lease.0).or(launch.lease),
            work_dir: self.work_dir.clone().or(launch.work_dir),
            ..launch
        }
    }
}

#[derive(Clone, Copy, clap::Args)]
pub(crate) struct KeepGoing {
    /// With several instances, go on after one has failed
    #[arg(long)]
    pub(crate) keep_going: bool,
}

fn orphans(text: &str) -> Result<Orphans> {
    serde_json::from_value(text.into()).map_err(|error| Error::invalid(error.to_string()))
}
