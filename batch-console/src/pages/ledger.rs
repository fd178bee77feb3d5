//! A step's rejects and changed values, a page at a time.

use std::io::{self, Seek};

use axum::{
    http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH},
    response::IntoResponse,
};
use batch_core::{
    BatchStatus, InstanceId, Remedy, Setting,
    ledger::StoredReject,
    report::{Cursor, RejectGroup},
};
use batch_io::Ledger;
use batch_jobs::report::text;
use maud::{Markup, html};

use super::ledger_widgets::{framed, heading, lag, new_value, reject_groups, value};
use crate::{
    link,
    query::Query,
    reply::{self, Reply},
    state::ConsoleState,
    widgets,
};

const ROWS_ON_A_PAGE: usize = 100;
const XLSX: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";

fn pager(id: InstanceId, page: &str, query: &Query, next: Option<Cursor>) -> Markup {
    let path = format!("{}/{page}", link::instance(id));
    let first = query.cursor().map(|_| query.with(&path, "after", None::<&str>));
    widgets::pager(first, next.map(|Cursor(place)| query.with(&path, "after", Some(place))))
}

/// A key, as a link to what became of it.
fn key(id: InstanceId, step: &str, key: &[String]) -> Markup {
    let is_short = key.iter().map(String::len).sum::<usize>() < 500;
    let address =
        is_short.then(|| link::key(&format!("{}/key", link::instance(id)), ("step", step), key));
    html! { @if !key.is_empty() { a href=[address] { (widgets::clipped(&key.join(", "), 200)) } } }
}

pub(crate) fn rejects(console: &ConsoleState, id: InstanceId, query: &Query) -> Reply {
    let (history, instance) = console.instance(id)?;
    let (ledger, group) = (Ledger::open(&history, id, query.text("step"))?, query.parsed("group")?);
    let (step, groups) = (&ledger.visit().name, ledger.reject_groups(&history)?);
    let page = ledger.reject_page(&history, group, query.cursor().as_ref(), ROWS_ON_A_PAGE)?;
    let shown = groups.iter().filter(|known| group.is_none_or(|number| number == known.number));
    let count = shown.map(RejectGroup::len).sum();
    let in_step = Setting::Step.to(step);
    let mut next = format!(
        "{} with {in_step} writes them in the source's own layout, to mend",
        Remedy::ExportRejects(id)
    );
    if matches!(instance.status, BatchStatus::Completed | BatchStatus::Abandoned) {
        next += &format!("\n{} with {in_step} loads the mended file", Remedy::Replay(id));
    }
    let body = html! {
        (heading("Rejects", &instance, &ledger)) @if ledger.may_lag()? { (lag(id, &console.wording)) }
        @if groups.is_empty() { p.card.empty { "This step has no rejects." } } @else {
            section.card {
                (reject_groups(console, id, step, &groups, group, usize::MAX))
                (widgets::advice(&console.wording.text(&next)))
            }
            .heading {
                h2 { (text::plural(count, "record")) @if group.is_some() { " with this reason" } }
                .tools { span {
                    @if group.is_some() { a.button href=(link::ledger(id, "rejects", step, None)) { "All reasons" } }
                    a.button href=(link::ledger(id, "rejects.xlsx", step, group)) { "Download xlsx" }
                } }
            }
            table.card.list #rejects {
                thead { tr { th.number { "Line" } th { "Key" } th { "Reason" } th { "Record" } } }
                tbody { @for StoredReject { reject, blocking } in &page.items { tr {
                    td.number data-name="line" { (reject.line) }
                    td data-name="key" { (key(id, step, &reject.key)) }
                    td.whole {
                        (widgets::text(&console.wording.text(&reject.reason)))
                        @if *blocking { " " span.tag { "over the limit" } }
                        @if let Some(file) = &reject.file { small { (widgets::text(file)) } }
                    }
                    td.whole { code.raw { (widgets::text(&reject.raw)) } }
                } } }
            }
            (pager(id, "rejects", query, page.next))
        }
    };
    framed(console, &instance, "Rejects", &body)
}

pub(crate) fn workbook(console: &ConsoleState, id: InstanceId, query: &Query) -> Reply {
    let (history, _) = console.instance(id)?;
    let (scratch, mut file) = (tempfile::tempdir()?, tempfile::tempfile()?);
    let ledger = Ledger::open(&history, id, query.text("step"))?;
    let reword = |reason: &str| console.wording.text(reason);
    ledger.write_workbook(&history, query.parsed("group")?, reword, scratch.path(), &file)?;
    let name = format!("attachment; filename=\"rejects-{id}.xlsx\"");
    let headers =
        [(CONTENT_DISPOSITION, name), (CONTENT_LENGTH, file.metadata()?.len().to_string())];
    file.rewind()?;
    let body = reply::streamed(XLSX, move |body| Ok(io::copy(&mut file, body).map(drop)?))?;
    Ok((headers, body).into_response())
}

pub(crate) fn changes(console: &ConsoleState, id: InstanceId, query: &Query) -> Reply {
    let (history, instance) = console.instance(id)?;
    let ledger = Ledger::open(&history, id, query.text("step"))?;
    let page = ledger.change_page(&history, query.cursor().as_ref(), ROWS_ON_A_PAGE)?;
    let (step, totals) = (&ledger.visit().name, ledger.totals());
    let body = html! {
        (heading("Changed values", &instance, &ledger)) @if ledger.may_lag()? { (lag(id, &console.wording)) }
        @if page.items.is_empty() { p.card.empty { "This step has overwritten and deleted nothing." } } @else {
            h2 { (text::plural(totals.updated, "row")) " updated, " (text::number(totals.deleted)) " deleted" }
            table.card.list #changes {
                thead { tr { th { "Key" } th { "Column" } th { "Before" } th { "After" } } }
                tbody { @for change in &page.items { tr {
                    td data-name="key" { (key(id, step, &change.key)) }
                    td data-name="column" { (widgets::text(&change.column)) }
                    td.whole data-name="before" { (value(change.old.as_deref())) }
                    td.whole data-name="after" { (new_value(change)) }
                } } }
            }
            (pager(id, "changes", query, page.next))
        }
    };
    framed(console, &instance, "Changed values", &body)
}
