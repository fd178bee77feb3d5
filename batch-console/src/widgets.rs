//! Small pieces of HTML and text that several pages use.

use batch_core::{
    BatchStatus, Counts, ErrorReport, JobInstance, JobParameters, report::InstanceSummary,
};
use batch_jobs::report::text;
use chrono::{DateTime, Utc};
use maud::{Markup, html};

use crate::link;

/// A record may be megabytes long. The API and the commands give all of it.
const LONGEST_TEXT: usize = 2000;
const LINES_UNFOLDED: usize = 4;

/// Cuts a user's text to `most` characters, and escapes its control characters.
pub(crate) fn clipped(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => text::safe(&text[..end]) + "…",
        None => text::safe(text),
    }
}

pub(crate) fn text(text: &str) -> String {
    clipped(text, LONGEST_TEXT)
}

pub(crate) fn lines(lines: &str) -> String {
    lines.lines().map(text).collect::<Vec<_>>().join("\n")
}

/// The CSS class that gives a status its colour.
pub(crate) fn tone(status: BatchStatus) -> &'static str {
    match status {
        BatchStatus::Starting | BatchStatus::Started | BatchStatus::Stopping => "running",
        BatchStatus::Stopped => "stopped",
        BatchStatus::Completed => "completed",
        BatchStatus::Failed => "failed",
        BatchStatus::Abandoned => "abandoned",
        BatchStatus::Unknown => "lost",
    }
}

pub(crate) fn is_running(status: BatchStatus) -> bool {
    status.is_open() && status != BatchStatus::Unknown
}

/// A status, and an exit code if that says more.
pub(crate) fn ending(status: BatchStatus, exit_code: &str) -> String {
    match status {
        BatchStatus::Unknown => "UNKNOWN (LOST)".into(),
        BatchStatus::Abandoned => status.to_string(),
        _ => clipped(&text::ending(status, exit_code), 60),
    }
}

pub(crate) fn badge(status: BatchStatus, exit_code: &str) -> Markup {
    html! { span.badge.(tone(status)) { (ending(status, exit_code)) } }
}

pub(crate) fn parameters(parameters: &JobParameters) -> Markup {
    html! {
        @for (name, value) in text::parameters(parameters) {
            span.parameter { span.quiet { (text(&name)) "=" } (clipped(&value, 200)) } " "
        }
    }
}

/// An instance's number, job and parameters, as a link.
pub(crate) fn named(instance: &JobInstance) -> Markup {
    html! {
        a.name href=(link::instance(instance.id)) { "#" (instance.id) " " (text(&instance.job)) } " "
        (parameters(&instance.parameters))
        @if instance.revision > 1 { span.quiet { "revision " (instance.revision) } }
    }
}

/// How long ago something was, with the exact time as a tooltip.
pub(crate) fn ago(at: DateTime<Utc>) -> Markup {
    let ago = match (Utc::now() - at).num_minutes() {
        ..1 => "just now".to_owned(),
        minutes @ ..120 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    };
    html! { time datetime=(at.to_rfc3339()) title=(text::time(at)) { (ago) } }
}

/// How long a run took, or has taken so far. Nobody knows when a lost one ended.
pub(crate) fn took(run: &InstanceSummary) -> Option<String> {
    text::took(run.started_at, run.ended_at.or(is_running(run.instance.status).then(Utc::now)))
}

pub(crate) fn counts(counts: &Counts) -> Markup {
    html! {
        (text::number(counts.read)) " read"
        @if counts.rejected > 0 { ", " span.rejects { (text::number(counts.rejected)) " rejected" } }
    }
}

/// Shows advice, with a button to copy each command that it has in backticks.
pub(crate) fn advice(advice: &str) -> Markup {
    html! {
        @for line in advice.lines() {
            p.advice {
                @for (at, piece) in line.split('`').enumerate() {
                    @if at % 2 == 0 { (text(piece)) }
                    @else { span.command { code { (text(piece)) } button.copy type="button" { "Copy" } } }
                }
            }
        }
    }
}

/// A message, folded after its first lines if it has many.
pub(crate) fn message(message: &str) -> Markup {
    let fold =
        message.match_indices('\n').nth(LINES_UNFOLDED - 1).map(|(at, _)| message.split_at(at + 1));
    html! {
        @match fold.filter(|(_, rest)| rest.lines().count() > 2) {
            Some((start, rest)) => .message {
                pre { (lines(start)) }
                details { summary { (text::plural(rest.lines().count() as u64, "more line")) } pre { (lines(rest)) } }
            },
            None => pre.message { (lines(message)) },
        }
    }
}

pub(crate) fn first_line(message: &str, most: usize) -> String {
    clipped(message.lines().next().unwrap_or_default().trim_end_matches(':'), most)
}

pub(crate) fn error(error: &ErrorReport) -> Markup {
    html! {
        (message(&error.message))
        @if let Some(hint) = &error.hint { (advice(hint)) }
    }
}

/// Links to the first page, unless this is it, and to the next, if there is one.
pub(crate) fn pager(first: Option<String>, next: Option<String>) -> Markup {
    html! {
        @if first.is_some() || next.is_some() {
            nav.pager aria-label="Pages" {
                @if let Some(first) = first { a.button href=(first) { "First page" } }
                @if let Some(next) = next { a.button rel="next" href=(next) { "Next page" } }
            }
        }
    }
}

/// `part` as a percentage of `whole`, for a length in SVG.
pub(crate) fn percent(part: f64, whole: f64) -> String {
    format!("{:.2}%", if whole > 0.0 { (part / whole * 100.0).clamp(0.0, 100.0) } else { 0.0 })
}
