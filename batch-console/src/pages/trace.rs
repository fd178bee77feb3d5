//! What became of one key: in one step, or in every run that wrote to a table.

use batch_core::{
    Error, InstanceId, ManifestId,
    ledger::{Destination, Fate},
};
use batch_io::{Ledger, TableLedger, TraceEntry, TraceOutcome, key_names};
use batch_jobs::report::{lag_warning, text};
use maud::{Markup, html};

use super::{
    Refresh, crumbs, frame,
    ledger_widgets::{framed, heading, key_fields, key_form, new_value, value},
};
use crate::{link, query::Query, reply::Reply, state::ConsoleState, widgets};

const RUNS_ON_A_PAGE: usize = 20;

fn found(console: &ConsoleState, entries: &[TraceEntry]) -> Markup {
    let tone = |outcome| match outcome {
        TraceOutcome::Committed(Fate::Rejected) | TraceOutcome::Deleted => "failed",
        TraceOutcome::Committed(Fate::Filtered) => "abandoned",
        TraceOutcome::Committed(_) | TraceOutcome::Restored => "completed",
        TraceOutcome::Unprocessed => "stopped",
    };
    html! {
        ul.card.rows #traced {
            @for entry in entries { li {
                div { span.badge.(tone(entry.outcome)) { (entry.outcome) } }
                div {
                    a.name href=(link::instance(entry.instance)) { "instance " (entry.instance) } " "
                    span.quiet { "by " (widgets::text(&entry.user)) }
                    @if let Some(database) = &entry.database { " " span.tag { "in " (widgets::clipped(database, 200)) } }
                    p.cause {
                        @let (file, sha256) = entry.origin();
                        (widgets::clipped(file, 200))
                        @if let Some(line) = entry.line { ", line " (line) }
                        " (sha256 " (format!("{sha256:.12}")) ")"
                    }
                    @if entry.may_lag { p.quiet { (lag_warning(entry.instance, &console.wording)) } }
                    @if let Some(reason) = &entry.reason { p.rejects { (widgets::text(&console.wording.text(reason))) } }
                    @for change in &entry.changes {
                        p { (widgets::text(&change.column)) ": " (value(change.old.as_deref())) " → " (new_value(change)) }
                    }
                }
                .aside { (text::time(entry.time)) }
            } }
        }
    }
}

pub(crate) fn key(console: &ConsoleState, id: InstanceId, query: &Query) -> Reply {
    let (history, instance) = console.instance(id)?;
    let ledger = Ledger::open(&history, id, query.text("step"))?;
    let key = query.all("key");
    let entries = ledger.trace(&history, &key)?;
    let input = ledger.manifest().map(|stored| &stored.manifest);
    let body = html! {
        (heading(&format!("Key {}", widgets::clipped(&key.join(", "), 100)), &instance, &ledger))
        .tools {
            @if let Some(input) = input { (key_form(id, &ledger.visit().name, &key_names(input), &key)) }
            @if let Some(Destination::Table { name, .. }) = input.and_then(|input| input.destination.as_ref()) {
                a.button href=(link::key("/trace", ("table", name), &key)) { "This key in every run" }
            }
        }
        @if entries.is_empty() { p.card.empty { "This step's input has no such key, and it deleted no such row." } }
        @else { (found(console, &entries)) }
    };
    framed(console, &instance, "A key", &body)
}

pub(crate) fn trace(console: &ConsoleState, query: &Query) -> Reply {
    let (history, table) = (console.app.repository()?, query.text("table"));
    let key = query.all("key");
    let before = query.parsed("before")?.map(ManifestId);
    let mut names = Vec::new();
    let mut result = html! {
        p.card.empty { "Name a table and a key, to see what every run did with that row." }
    };
    if let Some((history, table)) = history.as_ref().zip(table) {
        let ledger = TableLedger::resolve(history, &console.app.database, table)?;
        names = ledger.key_names();
        let gaps = html! {
            @for gap in ledger.gaps(&key)? { p.quiet { "Note: " (widgets::text(&gap.to_string())) "." } }
        };
        let to = |id: Option<ManifestId>| query.with("/trace", "before", id);
        result = match ledger.trace_page(&key, before, RUNS_ON_A_PAGE) {
            Ok((entries, _)) if entries.is_empty() => html! {
                p.card.empty { "The history knows nothing of this key in table " (widgets::text(ledger.table())) "." } (gaps)
            },
            Ok((entries, next)) => html! {
                h2 { "Newest first" } (found(console, &entries)) (gaps) (widgets::pager(before.map(|_| to(None)), next.map(|id| to(Some(id)))))
            },
            // The key has the wrong number of parts. The form below has a field for each.
            Err(error @ Error::Invalid(_)) => {
                html! { .card.callout.stopped { (widgets::error(&error.report())) } }
            }
            Err(error) => return Err(error.into()),
        };
    }
    names.extend(names.is_empty().then(|| "key".to_owned()));
    let body = html! {
        .heading {
            h1 { "Find a key" }
            form.filters action="/trace" {
                input name="table" required placeholder="table" aria-label="Table" value=[table];
                (key_fields(&names, &key))
                button { "Find" }
            }
        }
        (result)
    };
    Ok(frame(console, "Find a key", Some(crumbs(None, None)), Refresh::Never, &body))
}
