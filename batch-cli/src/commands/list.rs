//! `list`.

use batch_core::{BatchStatus, InstanceId, Result, store::InstanceFilter};
use batch_jobs::{
    App,
    report::{self, InstanceEntry},
};

use crate::{
    output::{Output, Style},
    render::{self, Table},
};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Only this job's
    #[arg(long)]
    job: Option<String>,
    /// Only those with this status, such as FAILED
    #[arg(long)]
    status: Option<BatchStatus>,
    /// Only those older than this instance
    #[arg(long, value_name = "ID", value_parser = super::instance_id)]
    before: Option<InstanceId>,
    /// At most so many [default: 100, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

const SCREENFUL: usize = 100;

impl Arguments {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Result<()> {
        let Self { job, status, before, limit } = self;
        let limit = limit.map(|limit| limit as usize);
        let mut filter = InstanceFilter { job, status, before, limit, ..InstanceFilter::default() };
        if out.style == Style::Json {
            out.each(report::instances(app, filter)?, |_, _| {})?;
            return Ok(());
        }
        filter.limit.get_or_insert(SCREENFUL + 1);
        let mut instances: Vec<_> = report::instances(app, filter)?.collect::<Result<_>>()?;
        let has_more = limit.is_none() && instances.len() > SCREENFUL;
        instances.truncate(limit.unwrap_or(SCREENFUL));
        let Some(last) = instances.last().map(|InstanceEntry(last)| last.id) else {
            out.remark(format_args!("no instances in {}", app.database));
            return Ok(());
        };
        let mut table = Table::default();
        table.row(["ID", "JOB", "REVISION", "STATUS", "ATTEMPTS", "CREATED", "PARAMETERS"]);
        for InstanceEntry(instance) in instances {
            table.row([
                instance.id.to_string(),
                instance.job,
                instance.revision.to_string(),
                instance.status.to_string(),
                instance.attempts.to_string(),
                render::time(instance.created_at),
                instance.parameters.to_string(),
            ]);
        }
        out.table("", &table);
        if has_more {
            out.remark(format_args!("there are older ones: add --before {last}, or --limit N"));
        }
        Ok(())
    }
}
