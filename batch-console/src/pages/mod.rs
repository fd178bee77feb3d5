//! The pages. `maud` escapes all text, and nothing here opts out of that.

mod instance;
mod instances;
mod ledger;
mod overview;
mod records;
mod situation;
mod timeline;
mod trace;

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
};
use crate::{link, state::ConsoleState, widgets};

/// How often a browser fetches a page again.
#[derive(Clone, Copy)]
enum Refresh {
    Never,
    Slow,
    /// Something on it is at work.
    Fast,
}

struct Frame<'a> {
    title: &'a str,
    /// The pages above it, each with its name and address.
    above: Vec<(String, String)>,
    refresh: Refresh,
}

impl Frame<'_> {
    fn around(&self, console: &ConsoleState, body: &Markup) -> Response {
        let seconds = match self.refresh {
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
                    title { (widgets::text(self.title)) " · batchctl" }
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
                        nav.crumbs aria-label="Pages above" {
                            @for (name, address) in &self.above { a href=(address) { (widgets::text(name)) } }
                        }
                        (body)
                    }
                }
            }
        };
        Html(page.into_string()).into_response()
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
    Frame { title, above: Vec::new(), refresh: Refresh::Never }.around(console, &body)
}
