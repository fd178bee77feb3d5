//! `stop`, `abandon` and `recover`.

use batch_core::{
    BatchStatus, ErrorKind, InstanceId, JobInstance, Result,
    store::{History, InstanceFilter},
};
use batch_flow::{Job, Launch, Launcher};
use batch_jobs::{App, Request};
use batch_repository::Repository;
use clap::builder::NonEmptyStringValueParser;
use serde_json::json;

use super::{Picked, instance_id};
use crate::{failure::Verdict, flags::Password, output::Output};

#[derive(clap::Args)]
pub(crate) struct Stop {
    #[command(flatten)]
    instance: Picked,
    /// Why, for the history
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    reason: Option<String>,
}

impl Stop {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Verdict {
        let id = self.instance.id;
        let launcher = Launcher::new(app.instance(id)?.0);
        self.reason
            .map_or_else(|| launcher.stop(id), |reason| launcher.stop_because(id, &reason))?;
        out.document(&json!({ "instance": id, "status": BatchStatus::Stopping }));
        out.line(format_args!("instance {id} will stop once its chunk has ended"));
        Ok(())
    }
}

/// What it takes to shut a lost run out of its targets.
#[derive(clap::Args)]
struct Secrets {
    /// The job's secret parameters
    #[arg(value_name = "NAME=VALUE")]
    parameters: Vec<String>,
    #[command(flatten)]
    password: Password,
}

impl Secrets {
    fn job(
        &self,
        app: &App,
        out: &mut Output,
        (repository, instance): (&Repository, &JobInstance),
    ) -> Result<(Option<Job>, Launch)> {
        let request =
            self.password.add_to(Request::restart(repository, instance)?, &self.parameters)?;
        let job = job_to_fence(app, instance.id, &request, |remark| out.remark(remark));
        Ok((job, request.launch))
    }
}

/// An instance whose job is gone must still be possible to close, so that is only remarked on.
pub(crate) fn job_to_fence(
    app: &App,
    id: InstanceId,
    request: &Request,
    remark: impl FnOnce(String),
) -> Option<Job> {
    let unfenced =
        |error| remark(format!("instance {id} is not fenced in other databases: {error}"));
    request.spec.job(app, &request.launch).map_err(unfenced).ok()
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
    pub(super) fn run(self, app: &App, out: &mut Output) -> Verdict {
        let id = self.instance.id;
        let (repository, instance) = app.instance(id)?;
        let (job, launch) = self.secrets.job(app, out, (&repository, &instance))?;
        Launcher::new(repository).abandon(id, &self.reason, job.as_ref(), &launch)?;
        out.document(&json!({ "instance": id, "status": BatchStatus::Abandoned }));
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
    pub(super) fn run(self, app: &App, out: &mut Output) -> Verdict {
        let lost = InstanceFilter { status: Some(BatchStatus::Unknown), ..Default::default() };
        let ids = match (self.id, app.repository()?) {
            (Some(id), _) => vec![id],
            (None, Some(history)) => {
                history.instances(&lost)?.iter().rev().map(|it| it.id).collect()
            }
            (None, None) => Vec::new(),
        };
        let mut recovered = Vec::new();
        for id in ids {
            let (repository, instance) = app.instance(id)?;
            let (job, launch) = self.secrets.job(app, out, (&repository, &instance))?;
            match Launcher::new(repository).recover(id, job.as_ref(), &launch) {
                Ok(true) => {
                    let next = out.advice(&format!("`batchctl restart {id}` goes on with it"));
                    out.line(format_args!("instance {id} is now FAILED (LOST); {next}"));
                    recovered.push(id);
                }
                Ok(false) => {}
                // A launch has taken it over since it was listed.
                Err(error) if self.id.is_none() && error.kind() == ErrorKind::AlreadyRunning => {}
                Err(error) => return Err(error.into()),
            }
        }
        if recovered.is_empty() {
            out.line("no execution was lost");
        }
        out.document(&json!({ "recovered": recovered }));
        Ok(())
    }
}
