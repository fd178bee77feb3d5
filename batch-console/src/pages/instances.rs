//! All runs, newest first, with filters.

use batch_core::{BatchStatus, InstanceId, report::Reports, store::InstanceFilter};
use batch_jobs::report::text;
use maud::{Markup, html};

use super::{Refresh, crumbs, frame};
use crate::{query::Query, reply::Reply, state::ConsoleState, widgets};

const RUNS_ON_A_PAGE: usize = 50;

pub(super) fn filters(jobs: &[String], query: &Query) -> Markup {
    let is_chosen = |name, value: &str| query.text(name) == Some(value);
    html! {
        form.filters action="/instances" {
            select name="job" aria-label="Job" {
                option value="" { "Any job" }
                @for job in jobs {
                    option value=(job) selected[is_chosen("job", job)] { (widgets::clipped(job, 40)) }
                }
            }
            select name="status" aria-label="Status" {
                option value="" { "Any status" }
                @for status in BatchStatus::ALL {
                    option value=(status) selected[is_chosen("status", status.as_str())] { (widgets::ending(status, status.as_str())) }
                }
            }
            input type="date" name="date" aria-label="Business date" title="Business date" value=[query.text("date")];
            button { "Find runs" }
        }
    }
}

pub(crate) fn instances(console: &ConsoleState, query: &Query) -> Reply {
    let filter = InstanceFilter {
        job: query.text("job").map(String::from),
        status: query.parsed("status")?,
        date: query.parsed("date")?,
        before: query.parsed("before")?.map(InstanceId),
        limit: Some(RUNS_ON_A_PAGE + 1),
        ..InstanceFilter::default()
    };
    let (jobs, mut runs) = match console.app.repository()? {
        Some(history) => (history.job_names()?, history.summaries(&filter)?),
        None => Default::default(),
    };
    let has_more = runs.len() > RUNS_ON_A_PAGE;
    runs.truncate(RUNS_ON_A_PAGE);
    let before = |id: Option<InstanceId>| query.with("/instances", "before", id);
    let next = runs.last().filter(|_| has_more).map(|last| before(Some(last.instance.id)));
    let body = html! {
        .heading { h1 { "Runs" } (filters(&jobs, query)) }
        @if runs.is_empty() { p.card.empty { "No run matches." } } @else {
            table.card.list.runs {
                thead { tr {
                    th { "Status" } th { "Instance" } th { "Began" } th.number { "Took" }
                    th.number { "Attempts" } th.number { "Read" } th.number { "Rejected" }
                } }
                tbody { @for run in &runs { tr {
                    td.whole { (widgets::badge(run.instance.status, &run.exit_code)) }
                    td.whole { (widgets::named(&run.instance)) }
                    td.time { (text::time(run.started_at)) }
                    td.number data-name="took" { (widgets::took(run).unwrap_or("–".into())) }
                    td.number data-name="attempts" { (run.instance.attempts) }
                    td.number data-name="read" { (text::number(run.totals.read)) }
                    td.number.rejects[run.totals.rejected > 0] data-name="rejected" { (text::number(run.totals.rejected)) }
                } } }
            }
        }
        (widgets::pager(filter.before.map(|_| before(None)), next))
    };
    Ok(frame(console, "Runs", Some(crumbs(filter.job.as_deref(), None)), Refresh::Slow, &body))
}
