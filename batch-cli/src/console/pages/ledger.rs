//! A step's rejects and changed values, a page at a time.

use axum::{http::header::CONTENT_DISPOSITION, response::IntoResponse};
use batch_core::{
    BatchStatus, InstanceId, JobInstance, Remedy, Setting,
    ledger::{Change, Restored, StoredReject},
    report::Cursor,
    report::RejectGroup,
};
use batch_io::Ledger;
use batch_jobs::report::{Wording, lag_warning};
use maud::{Markup, html};

use super::{Asked, Frame, Refresh, instance, link, parts, records};
use crate::{
    console::{
        Console,
        reply::{self, Reply},
    },
    render,
};

const ROWS_ON_A_PAGE: usize = 100;
const XLSX: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";

/// A page beneath an instance's.
pub(super) fn beneath(console: &Console, own: &JobInstance, title: &str, body: &Markup) -> Reply {
    let mut above = instance::above(own);
    above.push((format!("#{}", own.id), link::instance(own.id)));
    let title = format!("{title} of #{}", own.id);
    Ok(reply::page(Frame { title: &title, above, refresh: Refresh::Never }.around(console, body)))
}

pub(super) fn heading(title: &str, instance: &JobInstance, ledger: &Ledger<'_>) -> Markup {
    html! {
        h1 { (title) }
        p { (parts::named(instance)) " " span.quiet { "· step " (parts::text(&ledger.visit().name)) } }
    }
}

/// The warning that a step's table may be ahead of its ledger.
pub(super) fn lag(id: InstanceId, wording: &Wording) -> Markup {
    html! { p.quiet { "Note: " (lag_warning(id, wording)) "." } }
}

fn pager(id: InstanceId, page: &str, asked: &Asked, next: Option<Cursor>) -> Markup {
    let after = |place| asked.with(&format!("{}/{page}", link::instance(id)), "after", place);
    parts::pager(asked.cursor().map(|_| after(None)), next.map(|Cursor(place)| after(Some(place))))
}

/// A key, as a link to what became of it.
fn key(id: InstanceId, step: &str, key: &[String]) -> Markup {
    let parts = key.iter().map(|part| ("key", Some(part.clone())));
    let fields = [("step", Some(step.to_owned()))].into_iter().chain(parts);
    let is_short = key.iter().map(String::len).sum::<usize>() < 500;
    let address = is_short.then(|| link::to(&format!("{}/key", link::instance(id)), fields));
    html! { @if !key.is_empty() { a href=[address] { (parts::clipped(&key.join(", "), 200)) } } }
}

pub(in crate::console) fn rejects(console: &Console, id: InstanceId, asked: &Asked) -> Reply {
    let (history, instance) = console.instance(id)?;
    let (ledger, group) = (Ledger::open(&history, id, asked.text("step"))?, asked.parsed("group")?);
    let (step, groups) = (&ledger.visit().name, ledger.reject_groups(&history)?);
    let page = ledger.reject_page(&history, group, asked.cursor().as_ref(), ROWS_ON_A_PAGE)?;
    let count = groups
        .iter()
        .filter(|it| group.is_none_or(|own| own == it.number))
        .map(RejectGroup::len)
        .sum();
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
                (records::groups(console, id, step, &groups, group, usize::MAX))
                (parts::advice(&console.wording.text(&next)))
            }
            .heading {
                h2 { (render::plural(count, "record")) @if group.is_some() { " with this reason" } }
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
                        (parts::text(&console.wording.text(&reject.reason)))
                        @if *blocking { " " span.tag { "over the limit" } }
                        @if let Some(file) = &reject.file { small { (parts::text(file)) } }
                    }
                    td.whole { code.raw { (parts::text(&reject.raw)) } }
                } } }
            }
            (pager(id, "rejects", asked, page.next))
        }
    };
    beneath(console, &instance, "Rejects", &body)
}

pub(in crate::console) fn workbook(console: &Console, id: InstanceId, asked: &Asked) -> Reply {
    let (history, _) = console.instance(id)?;
    let (scratch, file) = (tempfile::tempdir()?, tempfile::tempfile()?);
    let ledger = Ledger::open(&history, id, asked.text("step"))?;
    ledger.write_workbook(&history, asked.parsed("group")?, scratch.path(), &file)?;
    let name = format!("attachment; filename=\"rejects-{id}.xlsx\"");
    Ok(([(CONTENT_DISPOSITION, name)], reply::file(file, XLSX)?).into_response())
}

pub(super) fn value(value: Option<&str>) -> Markup {
    html! {
        @match value {
            None => em.quiet { "NULL" },
            Some("") => em.quiet { "empty" },
            Some(text) => code.raw { (parts::text(text)) },
        }
    }
}

/// What a change has left.
pub(super) fn new_value(change: &Change) -> Markup {
    let new = value(change.new.as_deref());
    match (change.restored, change.ordinal) {
        (Some(Restored::Row), _) => html! { (new) " " span.tag { "row restored" } },
        (Some(Restored::Value), _) => html! { (new) " " span.tag { "restored" } },
        (None, Some(_)) => new,
        (None, None) => html! { span.tag { "row deleted" } },
    }
}

pub(in crate::console) fn changes(console: &Console, id: InstanceId, asked: &Asked) -> Reply {
    let (history, instance) = console.instance(id)?;
    let ledger = Ledger::open(&history, id, asked.text("step"))?;
    let page = ledger.change_page(&history, asked.cursor().as_ref(), ROWS_ON_A_PAGE)?;
    let (step, totals) = (&ledger.visit().name, ledger.totals());
    let body = html! {
        (heading("Changed values", &instance, &ledger)) @if ledger.may_lag()? { (lag(id, &console.wording)) }
        @if page.items.is_empty() { p.card.empty { "This step has overwritten and deleted nothing." } } @else {
            h2 { (render::plural(totals.updated, "row")) " updated, " (render::number(totals.deleted)) " deleted" }
            table.card.list #changes {
                thead { tr { th { "Key" } th { "Column" } th { "Before" } th { "After" } } }
                tbody { @for change in &page.items { tr {
                    td data-name="key" { (key(id, step, &change.key)) }
                    td data-name="column" { (parts::text(&change.column)) }
                    td.whole data-name="before" { (value(change.old.as_deref())) }
                    td.whole data-name="after" { (new_value(change)) }
                } } }
            }
            (pager(id, "changes", asked, page.next))
        }
    };
    beneath(console, &instance, "Changed values", &body)
}
