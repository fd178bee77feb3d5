//! `restart` and `replay`.

use std::path::PathBuf;

use batch_core::Result;
use batch_jobs::App;

use super::{Picked, PickedStep};
use crate::{
    flags::{LaunchFlags, Password},
    launch,
    output::Output,
};

#[derive(clap::Args)]
pub(crate) struct Restart {
    #[command(flatten)]
    instance: Picked,
    /// Secret parameters, and new values for those that do not identify the instance
    #[arg(value_name = "NAME=VALUE")]
    parameters: Vec<String>,
    /// Go back to this step, which the instance must have reached
    #[arg(long, value_name = "STEP")]
    from: Option<String>,
    /// Why, for the history
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reason: Option<String>,
    #[command(flatten)]
    password: Password,
    #[command(flatten)]
    launching: LaunchFlags,
}

impl Restart {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        let mut request = self.password.restart(app, self.instance.id, &self.parameters)?;
        (request.launch.from, request.launch.reason) = (self.from, self.reason);
        launch::one(app, out, &self.launching, request)
    }
}

#[derive(clap::Args)]
pub(crate) struct Replay {
    #[command(flatten)]
    picked: PickedStep,
    /// What `rejects --to` wrote, mended [default: the rejects as they are]
    file: Option<PathBuf>,
    /// A job file's secret parameter; may be repeated
    #[arg(long = "with", value_name = "NAME=VALUE")]
    parameters: Vec<String>,
    /// Widen the columns whose types batchctl chose, so that a load's rejects fit
    #[arg(long)]
    widen: bool,
    #[command(flatten)]
    password: Password,
    #[command(flatten)]
    launching: LaunchFlags,
}

impl Replay {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        let earlier = self.password.restart(app, self.picked.instance.id, &self.parameters)?;
        let mut request = earlier.into_replay(self.picked.step, self.file.as_deref())?;
        if self.widen {
            request.spec.widen()?;
        }
        launch::one(app, out, &self.launching, request)
    }
}
