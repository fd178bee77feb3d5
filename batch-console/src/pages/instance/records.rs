//! What each step of an instance has done with its records.

use batch_core::{
    BatchStatus, Counts, Result, Visit,
    report::{RejectGroup, Reports},
};
use batch_io::{Balance, Ledger, key_names};
use batch_jobs::report::{InstanceReport, Reconciliation, text};
use chrono::Utc;
use maud::{Markup, html};

use crate::{
    draw, link,
    pages::ledger_widgets::{key_form, lag, reject_groups},
    state::ConsoleState,
    widgets,
};

const GROUPS_SHOWN: usize = 5;

pub(super) fn steps(
    console: &ConsoleState,
    history: &dyn Reports,
    report: &InstanceReport,
) -> Result<Markup> {
    // A ledger covers all passes of its step.
    let is_last = |visit: &&Visit| {
        let last = report.chunk_visits().rfind(|last| last.name == visit.name);
        last.is_some_and(|last| last.id == visit.id)
    };
    Ok(html! {
        section #records {
            @if report.chunk_visits().next().is_some() { h2 { "Records" } }
            @for visit in report.chunk_visits().filter(is_last) { (step(console, history, report, visit)?) }
        }
    })
}

fn step(
    console: &ConsoleState,
    history: &dyn Reports,
    report: &InstanceReport,
    visit: &Visit,
) -> Result<Markup> {
    let (id, name) = (report.instance.id, &visit.name);
    let ledger = Ledger::open(history, id, Some(name))?;
    let Some(stored) = ledger.manifest() else {
        return Ok(
            html! { article.card { h3 { (widgets::text(name)) } p.quiet { "It has pinned no input." } } },
        );
    };
    let Reconciliation { balance, may_lag, left_out, .. } = Reconciliation::of(&ledger)?;
    let (totals, input) = (ledger.totals(), &stored.manifest);
    let is_purged = report.instance.purged_at.is_some();
    let groups = if is_purged { Vec::new() } else { ledger.reject_groups(history)? };
    let left_out = Vec::from_iter(left_out.into_iter().map(|lines| lines.text)).join("; ");
    let key = key_names(input);
    let earlier_passes = ledger.manifests().count() as u64 - 1;
    let accepted = Counts { read: 0, filtered: 0, rejected: 0, ..totals };
    Ok(html! {
        article.card.step {
            header {
                h3 { (widgets::text(name)) }
                span.quiet.last { (text::plural(balance.records, "record")) " in the input" (pace(report, visit, balance)) }
            }
            p.quiet.path {
                (widgets::clipped(&input.source, 200))
                @if earlier_passes > 0 { " and " (text::plural(earlier_passes, "earlier input")) }
                @if let Some(destination) = &input.destination { " → " (widgets::text(&text::destination(destination))) }
            }
            (draw::balance_bar(balance))
            ul.balance {
                @for (name, count) in draw::shares(balance) {
                    li.zero[count == 0] { strong { (text::number(count)) } span.key.(name) { (name) } }
                }
            }
            p.quiet { (text::fates(&accepted)) }
            @if may_lag { (lag(id, &console.wording)) }
            @if !left_out.is_empty() { p.quiet { "Left out: " (widgets::clipped(&left_out, 400)) } }
            @if let Some(at) = report.instance.purged_at {
                p.quiet { "Its keys, rejects and changed values were purged on " (at.date_naive()) "." }
            } @else {
                div { @if !groups.is_empty() { (reject_groups(console, id, name, &groups, None, GROUPS_SHOWN)) } }
                .tools {
                    span {
                        @if !groups.is_empty() {
                            a.button.rejects-link href=(link::ledger(id, "rejects", name, None)) {
                                (text::plural(groups.iter().map(RejectGroup::len).sum(), "reject"))
                            }
                            a.button href=(link::ledger(id, "rejects.xlsx", name, None)) { "Download xlsx" }
                        }
                        @if totals.updated + totals.deleted > 0 {
                            a.button href=(link::ledger(id, "changes", name, None)) { "Changed values" }
                        }
                    }
                    @if !key.is_empty() { (key_form(id, name, &key, &[])) }
                }
            }
        }
    })
}

/// The progress, speed and remaining time of a running step.
fn pace(report: &InstanceReport, visit: &Visit, balance: Balance) -> String {
    let is_running = report.instance.status == BatchStatus::Started && visit.status.is_open();
    let Some(attempt) = report.attempts.last().filter(|_| is_running) else { return String::new() };
    let step = attempt.steps.iter().rfind(|step| step.name == visit.name);
    let Some(step) = step.filter(|step| step.counts.read + attempt.pending > 0) else {
        return String::new();
    };
    let (read, unprocessed) =
        (step.counts.read + attempt.pending, balance.unprocessed.saturating_sub(attempt.pending));
    let rate = read as f64 / (Utc::now() - step.started_at).as_seconds_f64().max(0.001);
    let left = std::time::Duration::from_secs((unprocessed as f64 / rate).ceil() as u64);
    let left = humantime::format_duration(left);
    let done = (balance.records - unprocessed) * 100 / balance.records.max(1);
    let state = if attempt.pending > 0 { "written, to be committed together" } else { "done" };
    format!(" · {done} % {state} · {} a second · about {left} left", text::number(rate as u64))
}
