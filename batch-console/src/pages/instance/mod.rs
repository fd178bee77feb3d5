//! One instance: what happened, what it has committed, and what to do next.

mod records;
mod situation;
mod timeline;

use batch_core::{
    Exit, InstanceId, LinkKind,
    ledger::{Destination, StoredManifest},
};
use batch_flow::{Launch, Outline};
use batch_jobs::report::{InstanceReport, ManifestReport, text};
use maud::{Markup, html};

use super::{Refresh, crumbs, frame};
use crate::{
    draw, launches::RestartState, link, query::Query, reply::Reply, state::ConsoleState, widgets,
};

/// An input may have thousands of files.
const FACTS_SHOWN: usize = 30;
const MANIFESTS_SHOWN: usize = 20;

pub(crate) fn instance(console: &ConsoleState, id: InstanceId, _: &Query) -> Reply {
    let (history, instance) = console.instance(id)?;
    let outline = Outline::stored(&Launch::restart(&history, id)?.invocation)?;
    let refusals = InstanceReport::REFUSALS_SHOWN + 1;
    let report = InstanceReport::read(&history, instance, refusals, &console.wording)?;
    let instance = &report.instance;
    let restarting = console.launches.state(instance);
    let is_busy =
        widgets::is_running(instance.status) || matches!(restarting, Some(RestartState::Preparing));
    let flow = outline.and_then(|outline| draw::flow(&outline, &report.route, instance.status));
    let body = html! {
        (heading(&report))
        (situation::situation(console, &history, &report, restarting))
        .columns {
            div {
                (records::steps(console, &history, &report)?)
                (timeline::timeline(&report))
                (manifests(&report))
            }
            @if let Some(flow) = flow { section #flow { h2 { "Flow" } .card.chart { (flow) } } }
        }
    };
    let title = format!("{} #{id} {}", instance.status, instance.job);
    let refresh = if is_busy { Refresh::Fast } else { Refresh::Slow };
    Ok(frame(console, &title, Some(crumbs(Some(&instance.job), None)), refresh, &body))
}

fn heading(report: &InstanceReport) -> Markup {
    let instance = &report.instance;
    let exit_code = report.attempts.last().map_or(Exit::EXECUTING, |last| &last.exit_code);
    let has_table = |stored: &StoredManifest| {
        matches!(stored.manifest.destination, Some(Destination::Table { .. }))
    };
    let can_be_undone =
        !widgets::is_running(instance.status) && report.manifests.iter().any(has_table);
    let passive = |kind| match kind {
        LinkKind::Corrects => "Corrected by",
        LinkKind::Repeats => "Repeated by",
        LinkKind::Follows => "Followed by",
        LinkKind::Replays => "Rejects replayed by",
        LinkKind::Undoes => "Undone by",
    };
    html! {
        header #heading {
            h1 { "#" (instance.id) " " (widgets::text(&instance.job)) " " span #status { (widgets::badge(instance.status, exit_code)) } }
            p {
                (widgets::parameters(&instance.parameters))
                span.quiet {
                    "revision " (instance.revision) " · " (text::plural(instance.attempts.into(), "attempt"))
                    " · first launched " (text::time(instance.created_at))
                    " · " a href=(format!("/api/instances/{}", instance.id)) { "JSON" }
                    @if can_be_undone { " · " a #undo href=(link::undo(instance.id, None)) { "Undo…" } }
                }
            }
            @if let Some(relation) = &instance.link {
                p.relation {
                    "This " (text::variant(relation.kind)) " " a href=(link::instance(relation.to)) { "instance " (relation.to) } ": " (widgets::text(&relation.reason))
                }
            }
            @for (later, relation) in report.later.iter().filter_map(|later| Some((later, later.link.as_ref()?))) {
                p.relation {
                    (passive(relation.kind)) " " a href=(link::instance(later.id)) { "instance " (later.id) } " "
                    (widgets::badge(later.status, later.status.as_str())) " " (widgets::text(&relation.reason))
                }
            }
        }
    }
}

fn manifests(report: &InstanceReport) -> Markup {
    let is_current = |stored: &StoredManifest| {
        report.route.iter().any(|visit| visit.manifest == Some(stored.id))
    };
    let earlier = report.manifests.len().saturating_sub(MANIFESTS_SHOWN);
    html! {
        section #manifests {
            @if !report.manifests.is_empty() { h2 { "Pinned inputs" } }
            @if earlier > 0 { p.quiet { "The first " (earlier) " are left out here." } }
            @for stored in &report.manifests[earlier..] {
                @let facts = ManifestReport::facts(&stored.manifest);
                details.card.manifest open[report.manifests.len() == 1] {
                    summary {
                        strong { (widgets::text(&stored.step)) } " "
                        span.quiet {
                            "manifest " (stored.id) ", pinned " (text::time(stored.pinned_at))
                            @if let Some(old) = stored.supersedes { ", in place of manifest " (old) }
                            @if !is_current(stored) { ", no longer in use" }
                        }
                    }
                    dl { @for (name, text) in facts.iter().take(FACTS_SHOWN) { dt { (name) } dd { (widgets::text(text)) } } }
                    @if facts.len() > FACTS_SHOWN {
                        a href=(format!("/api/instances/{}/manifest", stored.instance)) { "All of it, as JSON" }
                    }
                }
            }
        }
    }
}
