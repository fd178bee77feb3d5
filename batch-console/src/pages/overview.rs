//! The first page: what needs attention, what is running, and how each job has been doing.

use batch_core::{
    BatchStatus, NodeKind, Remedy, Result, Setting,
    report::{InstanceSummary, JobSummary, Reports},
    store::InstanceFilter,
};
use batch_io::Balance;
use batch_jobs::report::text;
use chrono::{NaiveDate, Utc};
use maud::{Markup, html};

use super::{Refresh, crumbs, frame, instances};
use crate::{
    draw::{self, Calendar},
    link,
    query::Query,
    reply::Reply,
    state::ConsoleState,
    widgets,
};

const JOBS_ON_A_PAGE: usize = 8;
/// How many unfinished runs of each status are listed.
const URGENT_SHOWN: usize = 5;
const RECENT_SHOWN: usize = 5;

pub(crate) fn overview(console: &ConsoleState, query: &Query) -> Reply {
    let (history, only) = (console.app.repository()?, query.text("job"));
    let all = history.as_ref().map_or(Ok(Vec::new()), Reports::jobs)?;
    let mut jobs: Vec<_> =
        all.iter().filter(|job| only.is_none_or(|name| name == job.name)).collect();
    jobs.sort_by_key(|job| (job.lost + job.failed == 0, job.stopped + job.running == 0));
    let title = only.unwrap_or("Overview");
    let refresh =
        if jobs.iter().any(|job| job.running > 0) { Refresh::Fast } else { Refresh::Slow };
    let body = match &history {
        Some(history) if !jobs.is_empty() => html! {
            .heading { h1 { (widgets::text(title)) } (instances::filters(&Vec::from_iter(all.iter().map(|job| job.name.clone())), query)) }
            (urgent(console, history, &jobs, only)?)
            (running(history, &jobs, only)?)
            (cards(history, &jobs, query)?)
        },
        _ => empty(console, history.is_some(), only),
    };
    Ok(frame(console, title, only.map(|_| crumbs(None, None)), refresh, &body))
}

fn empty(console: &ConsoleState, has_history: bool, job: Option<&str>) -> Markup {
    let database = widgets::text(&console.app.database.location());
    html! {
        section.card.empty {
            h1 { @if let Some(job) = job { "No job " (widgets::text(job)) " has run" } @else { "No job has run yet" } }
            p {
                @if has_history { "The history in " code { (database) } " has no such run." }
                @else { "There is no history in " code { (database) } ". The first launch creates it, and " code { (console.wording.text(&Setting::Db.to_string())) } " names another." }
            }
            (widgets::advice(&console.wording.text(&format!("{} loads a file, and this page shows it at once.", Remedy::Load))))
        }
    }
}

fn unfinished(
    history: &dyn Reports,
    job: Option<&str>,
    status: BatchStatus,
) -> Result<Vec<InstanceSummary>> {
    let (job, status, limit) = (job.map(String::from), Some(status), Some(URGENT_SHOWN));
    let filter = InstanceFilter { job, status, limit, unfinished: true, ..Default::default() };
    history.summaries(&filter)
}

/// How many runs of these jobs wait for a restart, for each status that has any.
fn waiting(jobs: &[&JobSummary]) -> Vec<(BatchStatus, u64)> {
    let counts = [
        (BatchStatus::Unknown, jobs.iter().map(|job| job.lost).sum()),
        (BatchStatus::Failed, jobs.iter().map(|job| job.failed).sum()),
        (BatchStatus::Stopped, jobs.iter().map(|job| job.stopped).sum::<u64>()),
    ];
    counts.into_iter().filter(|(_, count)| *count > 0).collect()
}

fn urgent(
    console: &ConsoleState,
    history: &dyn Reports,
    jobs: &[&JobSummary],
    only: Option<&str>,
) -> Result<Markup> {
    let kinds = waiting(jobs);
    Ok(html! {
        section #urgent {
            @if kinds.is_empty() {
                p.card.callout.completed.calm { "Nothing needs attention: no run is lost, failed or stopped." }
            } @else {
                h2 { "Needs attention " span.count { (text::number(kinds.iter().map(|(_, count)| count).sum())) } }
                ul.card.rows {
                    @for (status, count) in kinds {
                        @for run in unfinished(history, only, status)? {
                            (row(&run, &html! {
                                p.cause {
                                    @if let Some(error) = &run.error { (widgets::first_line(&console.wording.text(&error.message), 240)) }
                                    @else { "Its process is gone, or has stood still for longer than its lease." }
                                }
                            }))
                        }
                        @if count > URGENT_SHOWN as u64 {
                            li.more { a href=(link::runs(only, Some(status))) {
                                "and " (text::number(count - URGENT_SHOWN as u64)) " more " (widgets::tone(status))
                            } }
                        }
                    }
                }
            }
        }
    })
}

fn row(run: &InstanceSummary, detail: &Markup) -> Markup {
    html! {
        li {
            div { (widgets::badge(run.instance.status, &run.exit_code)) }
            div { (widgets::named(&run.instance)) (detail) }
            .aside { (widgets::ago(run.ended_at.unwrap_or(run.started_at))) span { (widgets::counts(&run.totals)) } }
        }
    }
}

fn running(history: &dyn Reports, jobs: &[&JobSummary], only: Option<&str>) -> Result<Markup> {
    let count: u64 = jobs.iter().map(|job| job.running).sum();
    let mut runs = Vec::new();
    for status in
        BatchStatus::ALL.into_iter().filter(|status| count > 0 && widgets::is_running(*status))
    {
        runs.extend(unfinished(history, only, status)?);
    }
    Ok(html! {
        section #running {
            @if !runs.is_empty() {
                h2 { "Running " span.count { (text::number(count)) } }
                ul.card.rows {
                    @for run in &runs { (row(run, &progress(history, run)?)) }
                    @if count > runs.len() as u64 {
                        li.more { a href=(link::runs(only, Some(BatchStatus::Started))) { "all that are running" } }
                    }
                }
            }
        }
    })
}

fn progress(history: &dyn Reports, run: &InstanceSummary) -> Result<Markup> {
    let visits = history.visits(run.instance.id)?;
    let Some(visit) = visits.iter().rfind(|visit| visit.status.is_open()) else {
        return Ok(html! {});
    };
    let manifests = history.manifests(run.instance.id)?;
    let pinned = visit.manifest_in(&manifests).filter(|_| visit.kind == NodeKind::Chunk);
    let balance = pinned.map(|stored| Balance::of(visit, stored));
    Ok(html! {
        p.cause {
            "step " (widgets::text(&visit.name))
            @if let Some(Balance { records, unprocessed, .. }) = balance {
                ": " (text::number(records - unprocessed)) " of " (text::plural(records, "record"))
            }
        }
        @if let Some(balance) = balance { (draw::balance_bar(balance)) }
    })
}

fn cards(history: &dyn Reports, jobs: &[&JobSummary], query: &Query) -> Result<Markup> {
    let page =
        query.parsed::<usize>("page")?.unwrap_or(1).clamp(1, jobs.len().div_ceil(JOBS_ON_A_PAGE));
    let to = |page: Option<usize>| query.with("/", "page", page);
    Ok(html! {
        section #jobs {
            @if query.text("job").is_none() { h2 { "Jobs " span.count { (jobs.len()) } } }
            @for job in jobs.iter().skip((page - 1) * JOBS_ON_A_PAGE).take(JOBS_ON_A_PAGE) {
                (card(history, job, query.parsed("until")?)?)
            }
            (widgets::pager((page > 1).then(|| to(None)), (page * JOBS_ON_A_PAGE < jobs.len()).then(|| to(Some(page + 1)))))
        }
    })
}

fn card(history: &dyn Reports, job: &JobSummary, until: Option<NaiveDate>) -> Result<Markup> {
    let (name, limit) = (Some(job.name.clone()), Some(draw::PLOTTED));
    let runs = history.summaries(&InstanceFilter { job: name, limit, ..Default::default() })?;
    let calendar = job.dates.map(|dates| Calendar::new(dates, until, Utc::now().date_naive()));
    Ok(html! {
        article.card.job {
            header {
                h3 { a href=(link::job(&job.name)) { (widgets::text(&job.name)) } }
                @for (status, count) in waiting(&[job]) {
                    a.badge.(widgets::tone(status)) href=(link::runs(Some(&job.name), Some(status))) {
                        (text::number(count)) " " (widgets::tone(status))
                    }
                }
                span.quiet.last {
                    @if let Some(at) = job.last_success { "last success " (widgets::ago(at)) } @else { "has never completed" }
                }
            }
            .panels {
                div {
                    h4 { "Recent runs" a href=(link::runs(Some(&job.name), None)) { "all" } }
                    ul.recent { @for run in runs.iter().take(RECENT_SHOWN) { (recent(run)) } }
                }
                @if let Some(calendar) = calendar {
                    div { (calendar.draw(&job.name, &history.days(&job.name, calendar.dates())?)) }
                }
                .plots { (draw::plot(&runs)) }
            }
        }
    })
}

fn recent(run: &InstanceSummary) -> Markup {
    let (instance, ending) = (&run.instance, widgets::ending(run.instance.status, &run.exit_code));
    let values = text::parameters(&instance.parameters).into_values();
    // The end of a path tells more than its start.
    let values: Vec<_> =
        values.map(|value| value.rsplit('/').next().unwrap_or_default().to_owned()).collect();
    html! {
        li { a href=(link::instance(instance.id)) title=(ending) {
            span.dot.(widgets::tone(instance.status)) role="img" aria-label=(ending) {}
            span.what {
                "#" (instance.id) " " (widgets::clipped(&values.join(" "), 80))
                @if instance.revision > 1 { span.quiet { " revision " (instance.revision) } }
            }
            span.quiet { (widgets::ago(run.started_at)) }
        } }
    }
}
