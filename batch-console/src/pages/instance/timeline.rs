//! An instance's attempts with their steps, and what operators and launches asked for in between.

use batch_core::{Action, ActionKind, BatchStatus, NodeKind, RecordedRefusal};
use batch_flow::{Report, StepReport};
use batch_jobs::report::{InstanceReport, text};
use chrono::{DateTime, Utc};
use maud::{Markup, html};

use crate::widgets;

const ENTRIES_SHOWN: usize = 30;
const STEPS_SHOWN: usize = 60;

enum Entry<'a> {
    Attempt(&'a Report),
    Action(&'a Action),
    Refusal(&'a RecordedRefusal),
}

pub(super) fn timeline(report: &InstanceReport) -> Markup {
    let attempts = report.attempts.iter().map(|run| (run.started_at, Entry::Attempt(run)));
    let actions = report.actions.iter().map(|action| {
        // A restart is recorded after its attempt has begun, but is listed before that attempt.
        let mut starts = report.attempts.iter().map(|attempt| attempt.started_at);
        let caused =
            starts.rfind(|start| action.kind == ActionKind::Restart && *start <= action.at);
        (caused.unwrap_or(action.at), Entry::Action(action))
    });
    let refusals = report.refusals.iter().rev().take(InstanceReport::REFUSALS_SHOWN);
    let refusals = refusals.map(|refusal| (refusal.at, Entry::Refusal(refusal)));
    let mut entries: Vec<_> = actions.chain(attempts).chain(refusals).collect();
    entries.sort_by_key(|(at, _)| *at);
    let earlier = entries.len().saturating_sub(ENTRIES_SHOWN);
    html! {
        section #timeline {
            h2 { "Timeline" }
            ol.card.timeline {
                @if earlier > 0 || report.refusals.len() > InstanceReport::REFUSALS_SHOWN {
                    li.quiet { "Earlier entries are in the " a href=(format!("/api/instances/{}", report.instance.id)) { "JSON" } "." }
                }
                @for (_, entry) in &entries[earlier..] {
                    @match entry {
                        Entry::Attempt(run) => (attempt(run, run.attempt == report.instance.attempts)),
                        Entry::Action(Action { kind, reason, at, owner }) => li.deed {
                            strong { (match kind {
                                ActionKind::Stop => "Asked to stop",
                                ActionKind::Abandon => "Abandoned",
                                ActionKind::Restart => "Restarted",
                            }) }
                            " " q { (widgets::text(reason)) }
                            small { (text::time(*at)) ", " (widgets::text(&text::owner(owner))) }
                        },
                        Entry::Refusal(RecordedRefusal { at, owner, error }) => li {
                            strong { "A launch was refused" } " " (widgets::clipped(&error.message, 400))
                            small { (text::time(*at)) ", " (widgets::text(&text::owner(owner))) }
                        },
                    }
                }
            }
        }
    }
}

fn attempt(attempt: &Report, is_last: bool) -> Markup {
    let now = widgets::is_running(attempt.status).then(Utc::now);
    let last_sign = attempt.steps.iter().map(|step| step.ended_at.unwrap_or(step.started_at)).max();
    let end = attempt.ended_at.or(now).or(last_sign).unwrap_or(attempt.started_at);
    let earlier = attempt.steps.len().saturating_sub(STEPS_SHOWN);
    html! {
        li.(widgets::tone(attempt.status)) {
            strong { "Attempt " (attempt.attempt) } " " (widgets::badge(attempt.status, &attempt.exit_code))
            @if let Some(took) = text::took(attempt.started_at, attempt.ended_at.or(now)) { " " span.quiet { (took) } }
            small { (text::time(attempt.started_at)) ", " (widgets::text(&text::owner(&attempt.owner))) }
            .steps {
                @if earlier > 0 { p.quiet { (text::plural(earlier as u64, "earlier step")) } }
                @for part in &attempt.steps[earlier..] { (step(attempt, part, end)) }
            }
            @for note in &attempt.notes { small { "note: " (widgets::text(note)) } }
            // The last attempt's error is at the top of the page.
            @if let Some(error) = attempt.error.as_ref().filter(|_| !is_last) {
                (folded(&error.message))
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
    html! {
        .span {
            span.what title=(widgets::text(&step.name)) { (widgets::text(&step.name)) }
            svg.track aria-hidden="true" {
                rect.(widgets::tone(status)) x=(widgets::percent(from, whole)) width=(widgets::percent(length, whole)) height="100%" rx="2" {}
            }
            span.number { @if !is_lost { (text::took(step.started_at, step.ended_at.or(Some(end))).unwrap_or_default()) } }
            span.quiet.outcome {
                (widgets::ending(status, &step.exit_code))
                @if step.kind == NodeKind::Chunk { " · " (widgets::counts(&step.counts)) }
            }
            @for text in InstanceReport::step_messages(attempt, step) {
                (folded(text))
            }
        }
    }
}

/// An error or a command's output, folded to its first line.
fn folded(text: &str) -> Markup {
    html! { details { summary { (widgets::first_line(text, 120)) } pre.message { (widgets::lines(text)) } } }
}
