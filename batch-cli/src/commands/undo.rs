//! `undo`.

use std::path::PathBuf;

use batch_core::Result;
use batch_flow::{Launch, Retry};
use batch_jobs::{App, Runner, TimeSpan, UndoSpec};

use super::Picked;
use crate::{
    flags::{Password, assignments},
    launch,
    output::Output,
};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    instance: Picked,
    /// The secret parameters of an unfinished instance's job
    #[arg(value_name = "NAME=VALUE")]
    parameters: Vec<String>,
    /// Why, for the history
    #[arg(long, required_unless_present = "dry_run", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reason: Option<String>,
    /// Undo only this step
    #[arg(long, value_name = "NAME")]
    step: Option<String>,
    /// Leave the keys that are in conflict alone, and undo the rest
    #[arg(long)]
    skip_changed: bool,
    /// Show what would be deleted and restored, and which keys are in conflict, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Exit with 0 if the instance has been undone already
    #[arg(long)]
    ok_if_complete: bool,
    #[command(flatten)]
    password: Password,
    /// How long to keep trying while a database is out of reach or locked [default: 30s]
    #[arg(long, value_name = "TIME")]
    retry_for: Option<TimeSpan>,
    /// How long the run may stand still before another launch takes over [default: 30]
    #[arg(long, value_name = "SECONDS")]
    lease: Option<TimeSpan>,
    /// Where sort files go [default: the instance's own work folder]
    #[arg(long, value_name = "DIR")]
    work_dir: Option<PathBuf>,
}

impl Arguments {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        let Self { step, skip_changed, work_dir, .. } = self;
        let (of, reason) = (self.instance.id, self.reason.unwrap_or_default());
        let undo = UndoSpec { of, reason, step, skip_changed, target: self.password.target };
        let secrets =
            assignments(&self.parameters)?.into_iter().map(|(name, value)| (name, value.into()));
        let options = Launch {
            parameters: secrets.collect(),
            retry: self.retry_for.map_or_else(Retry::default, |time| Retry::within(time.0)),
            lease: self.lease.map(|lease| lease.0),
            work_dir,
            ..Launch::default()
        };
        let runner = Runner::new(app).dry_run(self.dry_run).ok_if_complete(self.ok_if_complete);
        launch::undo(app, out, runner, undo, options)
    }
}
