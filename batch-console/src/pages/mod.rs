//! The pages. `maud` escapes all text, and nothing here opts out of that.

mod instance;
mod instances;
mod ledger;
mod ledger_widgets;
mod overview;
mod trace;
mod undo;

use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use batch_core::{ErrorReport, InstanceId};
use maud::{DOCTYPE, Markup, html};

pub(crate) use self::{
    instance::instance,
    instances::instances,
    ledger::{changes, rejects, workbook},
    overview::overview,
    trace::{key, trace},
    undo::undo,
};
use crate::{link, state::ConsoleState, widgets};

/// How often a browser fetches a page again.
enum Refresh {
    Never,
    Slow,
    /// The page shows something that is running.
    Fast,
}

/// Puts the header, navigation and breadcrumbs around a page's body.
fn frame(
    console: &ConsoleState,
    title: &str,
    above: Option<Markup>,
    refresh: Refresh,
    body: &Markup,
) -> Response {
    let seconds = match refresh {
        Refresh::Never => None,
        Refresh::Slow => Some(5),
        Refresh::Fast => Some(1),
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (widgets::text(title)) " · batchctl" }
                link rel="stylesheet" href="/console.css";
                link rel="icon" href="/icon.svg";
                script src="/console.js" defer {}
            }
            body {
                header.top {
                    a.brand href="/" { img src="/icon.svg" alt="" width="20" height="20"; "batchctl" }
                    nav {
                        a href="/" { "Overview" }
                        a href="/instances" { "Runs" }
                        a href="/trace" { "Find a key" }
                    }
                    span.database title="The history's database" { (widgets::text(&console.app.database.location())) }
                }
                p #stale role="alert" hidden {}
                main data-refresh=[seconds] {
                    nav.crumbs aria-label="Pages above" { @if let Some(above) = above { (above) } }
                    (body)
                }
            }
        }
    };
    Html(page.into_string()).into_response()
}

/// The links to the overview, and to a job and an instance below it.
fn crumbs(job: Option<&str>, instance: Option<InstanceId>) -> Markup {
    html! {
        a href="/" { "Overview" }
        @if let Some(job) = job { a href=(link::job(job)) { (widgets::text(job)) } }
        @if let Some(id) = instance { a href=(link::instance(id)) { "#" (id) } }
    }
}

pub(crate) fn error(
    console: &ConsoleState,
    status: StatusCode,
    error: &ErrorReport,
    back: Option<InstanceId>,
) -> Response {
    let title = match status {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::CONFLICT => "Refused",
        StatusCode::BAD_REQUEST => "That cannot be done",
        StatusCode::SERVICE_UNAVAILABLE => "The database is out of reach",
        _ => "That went wrong",
    };
    let body = html! {
        h1 { (title) }
        section.card.callout.failed { (widgets::error(error)) }
        p {
            @if let Some(id) = back { a href=(link::instance(id)) { "Back to instance " (id) } }
            @else { a href="/" { "Back to the overview" } }
        }
    };
    frame(console, title, None, Refresh::Never, &body)
}
