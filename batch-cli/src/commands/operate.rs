//! `stop`, `abandon` and `recover`.

use batch_core::{ErrorKind, InstanceId, Remedy, Result};
use batch_jobs::{App, operate};
use clap::builder::NonEmptyStringValueParser;
use serde_json::json;

use super::{Picked, instance_id};
use crate::{flags::Password, output::Output};

#[derive(clap::Args)]
pub(crate) struct Stop {
    #[command(flatten)]
    instance: Picked,
    /// Why, for the history
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    reason: Option<String>,
}

impl Stop {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        let id = self.instance.id;
        out.document(&operate::stop(app, id, self.reason.as_deref())?);
        out.line(format_args!("instance {id} will stop once its chunk has ended"));
        Ok(())
    }
}

/// The secrets that are needed to fence a lost run out of its targets.
#[derive(clap::Args)]
struct Secrets {
    /// The job's secret parameters
    #[arg(value_name = "NAME=VALUE")]
    parameters: Vec<String>,
    #[command(flatten)]
    password: Password,
}

#[derive(clap::Args)]
pub(crate) struct Abandon {
    #[command(flatten)]
    instance: Picked,
    /// Why, for the history
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    reason: String,
    #[command(flatten)]
    secrets: Secrets,
}

impl Abandon {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        let id = self.instance.id;
        let request = self.secrets.password.restart(app, id, &self.secrets.parameters)?;
        let change = operate::abandon(app, &request, &self.reason, |warning| out.remark(warning))?;
        out.document(&change);
        out.line(format_args!("instance {id} is abandoned; what it has committed stays"));
        Ok(())
    }
}

#[derive(clap::Args)]
pub(crate) struct Recover {
    /// The instance's number [default: all whose process is gone]
    #[arg(value_parser = instance_id)]
    id: Option<InstanceId>,
    #[command(flatten)]
    secrets: Secrets,
}

impl Recover {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        let mut recovered = Vec::new();
        for id in self.id.map_or_else(|| operate::lost_instances(app), |id| Ok(vec![id]))? {
            let request = self.secrets.password.restart(app, id, &self.secrets.parameters)?;
            match operate::recover(app, &request, |warning| out.remark(warning)) {
                Ok(true) => {
                    let next =
                        out.adviser.advice(&format!("{} goes on with it", Remedy::Restart(id)));
                    out.line(format_args!("instance {id} is now FAILED (LOST); {next}"));
                    recovered.push(id);
                }
                Ok(false) => {}
                // A launch has taken it over since it was listed.
                Err(error) if self.id.is_none() && error.kind() == ErrorKind::AlreadyRunning => {}
                Err(error) => return Err(error),
            }
        }
        if recovered.is_empty() {
            out.line("no execution was lost");
        }
        out.document(&json!({ "recovered": recovered }));
        Ok(())
    }
}
