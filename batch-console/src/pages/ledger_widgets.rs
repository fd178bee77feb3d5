//! The pieces that several pages use to show a step's ledger.

use batch_core::{
    InstanceId, JobInstance,
    ledger::{Change, Restored},
    report::RejectGroup,
};
use batch_io::Ledger;
use batch_jobs::report::{Wording, lag_warning, text};
use maud::{Markup, html};

use super::{Refresh, crumbs, frame};
use crate::{link, reply::Reply, state::ConsoleState, widgets};

/// Frames a page that is one level below an instance's page.
pub(super) fn framed(
    console: &ConsoleState,
    of: &JobInstance,
    title: &str,
    body: &Markup,
) -> Reply {
    let above = Some(crumbs(Some(&of.job), Some(of.id)));
    Ok(frame(console, &format!("{title} of #{}", of.id), above, Refresh::Never, body))
}

pub(super) fn heading(title: &str, instance: &JobInstance, ledger: &Ledger<'_>) -> Markup {
    html! {
        h1 { (title) }
        p { (widgets::named(instance)) " " span.quiet { "· step " (widgets::text(&ledger.visit().name)) } }
    }
}

/// The warning that a step's table may be ahead of its ledger.
pub(super) fn lag(id: InstanceId, wording: &Wording) -> Markup {
    html! { p.quiet { "Note: " (lag_warning(id, wording)) "." } }
}

pub(super) fn value(value: Option<&str>) -> Markup {
    html! {
        @match value {
            None => em.quiet { "NULL" },
            Some("") => em.quiet { "empty" },
            Some(text) => code.raw { (widgets::text(text)) },
        }
    }
}

/// The value after a change, with a tag if it was restored or its row was deleted.
pub(super) fn new_value(change: &Change) -> Markup {
    let new = value(change.new.as_deref());
    match (change.restored, change.ordinal) {
        (Some(Restored::Row), _) => html! { (new) " " span.tag { "row restored" } },
        (Some(Restored::Value), _) => html! { (new) " " span.tag { "restored" } },
        (None, Some(_)) => new,
        (None, None) => html! { span.tag { "row deleted" } },
    }
}

/// A field for each part of a key.
pub(super) fn key_fields(names: &[String], given: &[String]) -> Markup {
    html! {
        @for (at, name) in names.iter().map(|name| widgets::clipped(name, 60)).enumerate() {
            input name="key" required placeholder=(name) aria-label=(name) value=[given.get(at)];
        }
    }
}

pub(super) fn key_form(id: InstanceId, step: &str, names: &[String], given: &[String]) -> Markup {
    html! {
        form.filters action={ (link::instance(id)) "/key" } {
            input type="hidden" name="step" value=(step);
            (key_fields(names, given))
            button { "Find by key" }
        }
    }
}

/// Lists at most `most` groups of rejects, each as a link to its records.
pub(super) fn reject_groups(
    console: &ConsoleState,
    id: InstanceId,
    step: &str,
    groups: &[RejectGroup],
    chosen: Option<u32>,
    most: usize,
) -> Markup {
    html! {
        h4 { "Rejects by reason" }
        ul.groups {
            @for group in groups.iter().take(most) {
                li { a href=(link::ledger(id, "rejects", step, Some(group.number))) aria-current=[(chosen == Some(group.number)).then_some("true")] {
                    strong { (text::number(group.len())) }
                    span {
                        (widgets::clipped(&console.wording.text(group.title()), 300))
                        @if group.blocking > 0 {
                            " " span.tag { @if group.committed > 0 { (text::number(group.blocking)) " " } "over the limit" }
                        }
                        @if group.varies { small { "such as " (widgets::clipped(&console.wording.text(&group.example), 200)) } }
                    }
                } }
            }
            @if groups.len() > most {
                li.more { a href=(link::ledger(id, "rejects", step, None)) { "and " (text::plural((groups.len() - most) as u64, "more reason")) } }
            }
        }
    }
}
