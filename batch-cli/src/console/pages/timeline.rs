//! An instance's attempts with their steps, and what operators and launches asked for in between.

use batch_core::{Action, ActionKind, BatchStatus, NodeKind, RecordedRefusal};
use batch_flow::{Report, StepReport};
use chrono::{DateTime, Utc};
use maud::{Markup, html};

use super::parts;
use crate::{
    commands::show::{REFUSALS_TOLD, Story, who},
    render,
};

const ENTRIES_SHOWN: usize = 30;
const STEPS_SHOWN: usize = 60;

enum Entry<'a> {
    Attempt(&'a Report),
    Action(&'a Action),
    Refusal(&'a RecordedRefusal),
}

pub(super) fn timeline(story: &Story) -> Markup {
    let attempts = story.attempts.iter().map(|it| (it.started_at, Entry::Attempt(it)));
    let actions = story.actions.iter().map(|it| {
        // A restart is recorded once its attempt exists, and is told before it.
        let caused = story
            .attempts
            .iter()
            .rfind(|own| it.kind == ActionKind::Restart && own.started_at <= it.at);
        (caused.map_or(it.at, |own| own.started_at), Entry::Action(it))
    });
    let refusals =
        story.refusals.iter().rev().take(REFUSALS_TOLD).map(|it| (it.at, Entry::Refusal(it)));
    let mut entries: Vec<_> = actions.chain(attempts).chain(refusals).collect();
    entries.sort_by_key(|(at, _)| *at);
    let earlier = entries.len().saturating_sub(ENTRIES_SHOWN);
    html! {
        section #timeline {
            h2 { "Timeline" }
            ol.card.timeline {
                @if earlier > 0 || story.refusals.len() > REFUSALS_TOLD {
                    li.quiet { "Earlier entries are in the " a href=(format!("/api/instances/{}", story.instance.id)) { "JSON" } "." }
                }
                @for (_, entry) in &entries[earlier..] {
                    @match entry {
                        Entry::Attempt(own) => (attempt(own, own.attempt == story.instance.attempts)),
                        Entry::Action(Action { kind, reason, at, owner }) => li.deed {
                            strong { (match kind {
                                ActionKind::Stop => "Asked to stop",
                                ActionKind::Abandon => "Abandoned",
                                ActionKind::Restart => "Restarted",
                            }) }
                            " " q { (parts::text(reason)) }
                            small { (render::time(*at)) ", " (parts::text(&who(owner))) }
                        },
                        Entry::Refusal(RecordedRefusal { at, owner, error }) => li {
                            strong { "A launch was refused" } " " (parts::clipped(&error.message, 400))
                            small { (render::time(*at)) ", " (parts::text(&who(owner))) }
                        },
                    }
                }
            }
        }
    }
}

fn attempt(attempt: &Report, is_last: bool) -> Markup {
    let now = parts::is_at_work(attempt.status).then(Utc::now);
    let last_sign = attempt.steps.iter().map(|step| step.ended_at.unwrap_or(step.started_at)).max();
    let end = attempt.ended_at.or(now).or(last_sign).unwrap_or(attempt.started_at);
    let earlier = attempt.steps.len().saturating_sub(STEPS_SHOWN);
    html! {
        li.(parts::tone(attempt.status)) {
            strong { "Attempt " (attempt.attempt) } " " (parts::badge(attempt.status, &attempt.exit_code))
            @if let Some(took) = render::took(attempt.started_at, attempt.ended_at.or(now)) { " " span.quiet { (took) } }
            small { (render::time(attempt.started_at)) ", " (parts::text(&who(&attempt.owner))) }
            .steps {
                @if earlier > 0 { p.quiet { (render::plural(earlier as u64, "earlier step")) } }
                @for own in &attempt.steps[earlier..] { (step(attempt, own, end)) }
            }
            @for note in &attempt.notes { small { "note: " (parts::text(note)) } }
            // The last one's is at the top of the page.
            @if let Some(error) = attempt.error.as_ref().filter(|_| !is_last) {
                (said(&error.message))
            }
        }
    }
}

fn step(attempt: &Report, step: &StepReport, end: DateTime<Utc>) -> Markup {
    let is_lost = step.status.is_open() && attempt.status == BatchStatus::Unknown;
    let status = if is_lost { BatchStatus::Unknown } else { step.status };
    let since = |at: DateTime<Utc>| (at - attempt.started_at).as_seconds_f64();
    let whole = since(end).max(0.001);
    let from = since(step.started_at).min(whole * 0.99);
    let length = (since(step.ended_at.unwrap_or(end)) - from).max(whole / 100.0);
    let is_untold = |text: &&String| {
        !text.is_empty() && attempt.error.iter().all(|it| !it.message.contains(*text))
    };
    let printed = Some(&step.description).filter(|_| step.kind != NodeKind::Chunk);
    html! {
        .span {
            span.what title=(parts::text(&step.name)) { (parts::text(&step.name)) }
            svg.track aria-hidden="true" {
                rect.(parts::tone(status)) x=(parts::percent(from, whole)) width=(parts::percent(length, whole)) height="100%" rx="2" {}
            }
            span.number { @if !is_lost { (render::took(step.started_at, step.ended_at.or(Some(end))).unwrap_or_default()) } }
            span.quiet.outcome {
                (parts::ending(status, &step.exit_code))
                @if step.kind == NodeKind::Chunk { " · " (parts::counts(&step.counts)) }
            }
            @for text in printed.into_iter().chain(step.error.as_ref().map(|it| &it.message)).filter(is_untold) {
                (said(text))
            }
        }
    }
}

/// An error or a command's output, folded to its first line.
fn said(text: &str) -> Markup {
    html! { details { summary { (parts::first_line(text, 120)) } pre.message { (parts::lines(text)) } } }
}
