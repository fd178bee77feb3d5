//! `list`.

use batch_core::{
    BatchStatus, InstanceId, JobInstance, Result,
    store::{History, InstanceFilter},
};
use batch_jobs::App;
use serde_json::{Value, json};

use crate::{
    failure::Verdict,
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
const FETCHED_AT_ONCE: usize = 2000;

/// The instances that match, fetched a page at a time.
fn stream(
    history: &dyn History,
    mut filter: InstanceFilter,
    most: usize,
) -> impl Iterator<Item = Result<JobInstance>> {
    let mut left = most;
    let pages = std::iter::from_fn(move || {
        let size = Some(left.min(FETCHED_AT_ONCE)).filter(|size| *size > 0)?;
        filter.limit = Some(size);
        let page = history.instances(&filter);
        let full = page.as_ref().ok().and_then(|page| page.get(size - 1));
        (filter.before, left) = full.map_or((None, 0), |last| (Some(last.id), left - size));
        Some(page.map_or_else(|error| vec![Err(error)], |page| page.into_iter().map(Ok).collect()))
    });
    pages.flatten()
}

impl Arguments {
    pub(super) fn run(self, app: &App, out: &mut Output) -> Verdict {
        let Self { job, status, before, limit } = self;
        let (filter, limit) = (
            InstanceFilter { job, status, before, ..InstanceFilter::default() },
            limit.map(|it| it as usize),
        );
        let repository = app.repository()?;
        let filter = &filter;
        let found = |most| repository.iter().flat_map(move |it| stream(it, filter.clone(), most));
        if out.style() == Style::Json {
            out.each(found(limit.unwrap_or(usize::MAX)), |it| to_json(&it), |_, _| {})?;
            return Ok(());
        }
        let mut instances: Vec<_> = found(limit.unwrap_or(SCREENFUL + 1)).collect::<Result<_>>()?;
        let has_more = limit.is_none() && instances.len() > SCREENFUL;
        instances.truncate(limit.unwrap_or(SCREENFUL));
        let Some(last) = instances.last().map(|last| last.id) else {
            out.remark(format_args!("no instances in {}", app.database));
            return Ok(());
        };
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
        if has_more {
            out.remark(format_args!("there are older ones: add --before {last}, or --limit N"));
        }
        Ok(())
    }
}

pub(super) fn to_json(instance: &JobInstance) -> Value {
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
