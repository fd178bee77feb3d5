//! `list`.

use batch_core::{BatchStatus, History, Instance, InstanceFilter};
use serde_json::{Value, json};

use crate::{
    failure::Verdict,
    output::Output,
    render::{self, Table},
    site::Site,
};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Only this job's
    #[arg(long)]
    job: Option<String>,
    /// Only those with this status, such as FAILED
    #[arg(long)]
    status: Option<BatchStatus>,
    /// At most so many
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

impl Arguments {
    pub(super) fn run(self, site: &Site, out: &mut Output) -> Verdict {
        let (job, status, limit) = (self.job, self.status, self.limit.map(|limit| limit as usize));
        let filter = InstanceFilter { job, status, limit, ..InstanceFilter::default() };
        let instances = site.repository()?.map(|history| history.instances(&filter)).transpose()?;
        let instances = instances.unwrap_or_default();
        out.each(instances.iter().map(Ok), to_json, |_, _| {})?;
        if instances.is_empty() {
            out.remark(format_args!("no instances in {}", site.database));
            return Ok(());
        }
        let mut table = Table::default();
        table.row(["ID", "JOB", "REVISION", "STATUS", "ATTEMPTS", "CREATED", "PARAMETERS"]);
        for instance in instances {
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
        Ok(())
    }
}

pub(super) fn to_json(instance: &Instance) -> Value {
    json!({
        "instance": instance.id,
        "job": instance.job,
        "parameters": render::parameters(&instance.parameters),
        "revision": instance.revision,
        "status": instance.status,
        "attempts": instance.attempts,
        "created_at": instance.created_at,
    })
}
