//! The header, navigation and breadcrumbs around every page.

use axum::response::{Html, IntoResponse, Response};
use batch_core::JobInstance;
use maud::{DOCTYPE, Markup, html};

use crate::{link, state::ConsoleState, widgets};

/// How often a browser fetches a page again.
#[derive(Clone, Copy)]
pub(super) enum Refresh {
    Never,
    Slow,
    /// The page shows something that is running.
    Fast,
}

pub(super) struct Frame<'a> {
    pub(super) title: &'a str,
    /// The breadcrumbs, each with its name and address.
    pub(super) above: Vec<(String, String)>,
    pub(super) refresh: Refresh,
}

impl Frame<'_> {
    /// The breadcrumbs of an instance's page.
    pub(super) fn above(instance: &JobInstance) -> Vec<(String, String)> {
        vec![("Overview".into(), "/".into()), (instance.job.clone(), link::job(&instance.job))]
    }

    pub(super) fn around(&self, console: &ConsoleState, body: &Markup) -> Response {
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
