//! All runs, newest first, with filters.

use batch_core::{BatchStatus, InstanceId, report::Reports, store::InstanceFilter};
use maud::{Markup, html};

use super::{Asked, Frame, Refresh, link, parts};
use crate::{
    console::{
        Console,
        reply::{self, Reply},
    },
    render,
};

const RUNS_ON_A_PAGE: usize = 50;

pub(super) fn filters(jobs: &[String], asked: &Asked) -> Markup {
    let is_asked = |name, value: &str| asked.text(name) == Some(value);
    html! {
        form.filters action="/instances" {
            select name="job" aria-label="Job" {
                option value="" { "Any job" }
                @for job in jobs {
                    option value=(job) selected[is_asked("job", job)] { (parts::clipped(job, 40)) }
                }
            }
            select name="status" aria-label="Status" {
                option value="" { "Any status" }
                @for status in BatchStatus::ALL {
                    option value=(status) selected[is_asked("status", status.as_str())] { (parts::ending(status, status.as_str())) }
                }
            }
            input type="date" name="date" aria-label="Business date" title="Business date" value=[asked.text("date")];
            button { "Find runs" }
        }
    }
}

pub(in crate::console) fn instances(console: &Console, asked: &Asked) -> Reply {
    let filter = InstanceFilter {
        job: asked.text("job").map(String::from),
        status: asked.parsed("status")?,
        date: asked.parsed("date")?,
        before: asked.parsed("before")?.map(InstanceId),
        limit: Some(RUNS_ON_A_PAGE + 1),
        ..InstanceFilter::default()
    };
    let (jobs, mut runs) = match console.app.repository()? {
        Some(history) => (history.job_names()?, history.summaries(&filter)?),
        None => Default::default(),
    };
    let has_more = runs.len() > RUNS_ON_A_PAGE;
    runs.truncate(RUNS_ON_A_PAGE);
    let before =
        |id: Option<InstanceId>| asked.with("/instances", "before", id.map(|it| it.to_string()));
    let next = runs.last().filter(|_| has_more).map(|last| before(Some(last.instance.id)));
    let body = html! {
        .heading { h1 { "Runs" } (filters(&jobs, asked)) }
        @if runs.is_empty() { p.card.empty { "No run matches." } } @else {
            table.card.list.runs {
                thead { tr {
                    th { "Status" } th { "Instance" } th { "Began" } th.number { "Took" }
                    th.number { "Attempts" } th.number { "Read" } th.number { "Rejected" }
                } }
                tbody { @for run in &runs { tr {
                    td.whole { (parts::badge(run.instance.status, &run.exit_code)) }
                    td.whole { (parts::named(&run.instance)) }
                    td.time { (render::time(run.started_at)) }
                    td.number data-name="took" { (parts::took(run).unwrap_or("–".into())) }
                    td.number data-name="attempts" { (run.instance.attempts) }
                    td.number data-name="read" { (render::number(run.totals.read)) }
                    td.number.rejects[run.totals.rejected > 0] data-name="rejected" { (render::number(run.totals.rejected)) }
                } } }
            }
        }
        (parts::pager(filter.before.map(|_| before(None)), next))
    };
    let mut above = vec![("Overview".to_owned(), "/".to_owned())];
    above.extend(filter.job.map(|job| (job.clone(), link::job(&job))));
    Ok(reply::page(Frame { title: "Runs", above, refresh: Refresh::Slow }.around(console, &body)))
}
