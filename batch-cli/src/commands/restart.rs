//! `restart` and `replay`.

use std::path::PathBuf;

use batch_flow::Launch;
use batch_jobs::App;

use super::{Picked, PickedStep, earlier::Password};
use crate::{
    failure::Verdict,
    launch::{self, Plan},
    options::{Launching, absolute},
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
    launching: Launching,
}

impl Restart {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Verdict {
        let (repository, instance) = app.instance(self.instance.id)?;
        let (recipe, launch) = self.password.recall(&repository, &instance, &self.parameters)?;
        let plan = Plan::run(recipe, Launch { from: self.from, reason: self.reason, ..launch });
        launch::one(app, out, &self.launching, plan)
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
    launching: Launching,
}

impl Replay {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Verdict {
        let (repository, instance) = app.instance(self.picked.instance.id)?;
        let (recipe, earlier) = self.password.recall(&repository, &instance, &self.parameters)?;
        let mended = self.file.as_deref().map(absolute).transpose()?;
        // Not its reject limit, under which records that are still bad would pass unnoticed.
        let mut launch =
            Launch { replays: Some(instance.id), work_dir: earlier.work_dir, ..Launch::default() };
        if !recipe.is_built_in() {
            // Not those that only an earlier replay has.
            launch
                .parameters
                .extend(earlier.parameters.into_iter().filter(|(name, _)| !name.contains('.')));
        }
        let recipe = recipe.replayed(instance.id, self.picked.step, mended)?;
        let recipe = if self.widen { recipe.widening()? } else { recipe };
        launch::one(app, out, &self.launching, Plan::run(recipe, launch))
    }
}
