//! One instance: what happened, what is in, and what to do.

use batch_core::{Exit, InstanceId, JobInstance, LinkKind, ledger::StoredManifest, store::History};
use batch_flow::{Launch, Outline};
use maud::{Markup, html};

use super::{Asked, Frame, Refresh, link, parts, records, situation, timeline};
use crate::{
    commands::{
        manifest,
        show::{REFUSALS_TOLD, Story, word},
    },
    console::{
        Console,
        actions::Restarting,
        draw,
        reply::{self, Reply},
    },
    render,
};

/// An input may have thousands of files.
const FACTS_SHOWN: usize = 30;
const MANIFESTS_SHOWN: usize = 20;

/// The pages above an instance's.
pub(super) fn above(instance: &JobInstance) -> Vec<(String, String)> {
    vec![("Overview".into(), "/".into()), (instance.job.clone(), link::job(&instance.job))]
}

pub(in crate::console) fn instance(console: &Console, id: InstanceId, _: &Asked) -> Reply {
    let (history, instance) = console.instance(id)?;
    let outline = Outline::stored(&Launch::restart(&history, id)?.invocation)?;
    let story = Story::read(&history, instance, REFUSALS_TOLD + 1)?;
    let instance = &story.instance;
    let restarting = console.restarts.of(instance);
    let is_busy =
        parts::is_at_work(instance.status) || matches!(restarting, Some(Restarting::Preparing));
    let flow = outline.and_then(|outline| draw::flow(&outline, &story.route, instance.status));
    let body = html! {
        (heading(&story))
        (situation::situation(console, &history, &story, restarting)?)
        .columns {
            div {
                (records::steps(&history as &dyn History, &story)?)
                (timeline::timeline(&story))
                (manifests(&story))
            }
            @if let Some(flow) = flow { section #flow { h2 { "Flow" } .card.chart { (flow) } } }
        }
    };
    let title = format!("{} #{id} {}", instance.status, instance.job);
    let frame = Frame {
        title: &title,
        above: above(instance),
        refresh: if is_busy { Refresh::Fast } else { Refresh::Slow },
    };
    Ok(reply::page(frame.around(console, &body)))
}

fn heading(story: &Story) -> Markup {
    let instance = &story.instance;
    let exit_code = story.attempts.last().map_or(Exit::EXECUTING, |last| &last.exit_code);
    let passive = |kind| match kind {
        LinkKind::Corrects => "Corrected by",
        LinkKind::Repeats => "Repeated by",
        LinkKind::Follows => "Followed by",
        LinkKind::Replays => "Rejects replayed by",
    };
    html! {
        header #heading {
            h1 { "#" (instance.id) " " (parts::text(&instance.job)) " " span #status { (parts::badge(instance.status, exit_code)) } }
            p {
                (parts::parameters(&instance.parameters))
                span.quiet {
                    "revision " (instance.revision) " · " (render::plural(instance.attempts.into(), "attempt"))
                    " · first launched " (render::time(instance.created_at))
                    " · " a href=(format!("/api/instances/{}", instance.id)) { "JSON" }
                }
            }
            @if let Some(own) = &instance.link {
                p.relation {
                    "This " (word(own.kind)) " " a href=(link::instance(own.to)) { "instance " (own.to) } ": " (parts::text(&own.reason))
                }
            }
            @for (later, own) in story.later.iter().filter_map(|it| Some((it, it.link.as_ref()?))) {
                p.relation {
                    (passive(own.kind)) " " a href=(link::instance(later.id)) { "instance " (later.id) } " "
                    (parts::badge(later.status, later.status.as_str())) " " (parts::text(&own.reason))
                }
            }
        }
    }
}

fn manifests(story: &Story) -> Markup {
    let is_current =
        |stored: &StoredManifest| story.route.iter().any(|it| it.manifest == Some(stored.id));
    let earlier = story.manifests.len().saturating_sub(MANIFESTS_SHOWN);
    html! {
        section #manifests {
            @if !story.manifests.is_empty() { h2 { "Pinned inputs" } }
            @if earlier > 0 { p.quiet { "The first " (earlier) " are left out here." } }
            @for stored in &story.manifests[earlier..] {
                @let facts = manifest::facts(&stored.manifest);
                details.card.manifest open[story.manifests.len() == 1] {
                    summary {
                        strong { (parts::text(&stored.step)) } " "
                        span.quiet {
                            "manifest " (stored.id) ", pinned " (render::time(stored.pinned_at))
                            @if let Some(old) = stored.supersedes { ", in place of manifest " (old) }
                            @if !is_current(stored) { ", no longer in use" }
                        }
                    }
                    dl { @for (name, text) in facts.iter().take(FACTS_SHOWN) { dt { (name) } dd { (parts::text(text)) } } }
                    @if facts.len() > FACTS_SHOWN {
                        a href=(format!("/api/instances/{}/manifest", stored.instance)) { "All of it, as JSON" }
                    }
                }
            }
        }
    }
}
