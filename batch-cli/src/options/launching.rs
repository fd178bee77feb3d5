//! What every launch can be told.

use std::{num::NonZeroUsize, path::PathBuf};

use batch_core::{Error, Limit, Result, connector::Orphans};
use batch_flow::{Launch, OnChanged, Retry};
use clap::builder::NonEmptyStringValueParser;
use serde::{Deserialize, Serialize};

use super::{absolute, values::Span};

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Launching")]
pub(crate) struct Launching {
    /// Check everything, show the first rows and the counts, and write nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Run a new revision whose input replaces the last one's, for this reason
    #[arg(long, value_name = "REASON", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) correct: Option<String>,
    /// What a correction does with rows that the old input brought and the new one lacks
    #[arg(long, value_name = "delete|keep", value_parser = orphans)]
    pub(crate) orphans: Option<Orphans>,
    /// Repeat a complete or abandoned instance as a new revision
    #[arg(long)]
    pub(crate) again: bool,
    /// Exit with 0 if the instance is already complete
    #[arg(long)]
    pub(crate) ok_if_complete: bool,
    /// Work together with other processes that make the same launch, and exit with its result
    #[arg(long)]
    pub(crate) join: bool,
    /// What to do when the input differs from the pinned one
    #[arg(long, value_name = "refuse|new|correct")]
    pub(crate) on_changed: Option<OnChanged>,
    /// How long to keep trying while a database is out of reach or locked [default: 30s]
    #[arg(long, value_name = "TIME")]
    retry_for: Option<Span>,
    #[command(flatten)]
    pub(crate) settings: Settings,
}

/// The part that `restart` takes over from the last attempt.
#[derive(Debug, Clone, Default, clap::Args, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    /// How many bad records may be set aside [default: 0, or the step's own limit]
    #[arg(long, value_name = "N|P%")]
    // The launcher records the limits. Only version 0.1 stored one here.
    #[serde(skip_serializing)]
    pub(crate) max_rejects: Option<Limit>,
    /// The most records in one transaction
    #[arg(long, value_name = "N")]
    chunk_size: Option<NonZeroUsize>,
    /// How many partitions this process works on at a time [default: one for each core]
    #[arg(long, value_name = "N")]
    #[serde(skip)]
    threads: Option<NonZeroUsize>,
    /// How long the run may stand still before another launch takes over [default: 30]
    #[arg(long, value_name = "SECONDS")]
    lease: Option<Span>,
    /// Where snapshots and sort files go [default: the user's state folder]
    #[arg(long, value_name = "DIR")]
    work_dir: Option<PathBuf>,
}

impl Launching {
    /// Fills in what this says, and keeps the rest of `launch`.
    pub(crate) fn apply(&self, launch: Launch) -> Launch {
        self.settings.apply(Launch {
            correct: self.correct.clone(),
            orphans: self.orphans,
            again: self.again,
            join: self.join,
            on_changed: self.on_changed,
            retry: self.retry_for.map_or(launch.retry, |time| Retry::within(time.0)),
            ..launch
        })
    }
}

impl Settings {
    pub(crate) fn apply(&self, launch: Launch) -> Launch {
        Launch {
            max_rejects: self.max_rejects.or(launch.max_rejects),
            chunk_size: self.chunk_size.map(usize::from).or(launch.chunk_size),
            threads: self.threads.map(usize::from).or(launch.threads),
            lease: self.lease.map_or(launch.lease, |lease| lease.0),
            work_dir: self.work_dir.clone().or(launch.work_dir),
            ..launch
        }
    }

    /// Those of a launch, so that they mean the same from any folder.
    pub(crate) fn of(launch: &Launch) -> Result<Self> {
        Ok(Self {
            max_rejects: launch.max_rejects,
            chunk_size: launch.chunk_size.and_then(NonZeroUsize::new),
            threads: None,
            lease: Some(Span(launch.lease)),
            work_dir: launch.work_dir.as_deref().map(absolute).transpose()?,
        })
    }
}

fn orphans(text: &str) -> Result<Orphans> {
    serde_json::from_value(text.into()).map_err(|error| Error::invalid(error.to_string()))
}
