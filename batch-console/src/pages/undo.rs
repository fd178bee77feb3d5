//! What an undo would do, and the form that starts it.

use batch_core::{InstanceId, NodeKind, store::History};
use batch_flow::Launch;
use batch_io::UndoPreview;
use batch_jobs::{UndoSpec, report::text};
use maud::{Markup, html};

use super::{Refresh, crumbs, frame};
use crate::{
    actions::LONGEST_REASON, link, query::Query, reply::Reply, state::ConsoleState, widgets,
};

pub(crate) fn undo(console: &ConsoleState, id: InstanceId, query: &Query) -> Reply {
    let (history, instance) = console.instance(id)?;
    let step = query.text("step");
    let spec = UndoSpec { step: step.map(str::to_owned), ..UndoSpec::new(id, "") };
    let previews = spec
        .preview(&console.app, &Launch { stop: Some(console.stop.child()), ..Launch::default() });
    let visits = history.visits(id)?;
    let steps = visits.iter().filter(|visit| visit.kind == NodeKind::Chunk && visits.len() > 1);
    let steps: std::collections::BTreeSet<_> = steps.map(|visit| visit.name.as_str()).collect();
    let body = html! {
        header { h1 { "Undo instance " (id) @if let Some(step) = step { ", step " (widgets::text(step)) } } p { (widgets::named(&instance)) } }
        @match &previews {
            Ok(previews) => {
                @for preview in previews { (table(preview)) }
                (form(&spec, previews.iter().any(|preview| preview.conflicts > 0), !instance.is_final()))
            }
            Err(error) => {
                @let error = { let mut error = error.report(); console.wording.error(&mut error); error };
                section.card.callout.failed { (widgets::error(&error)) }
            }
        }
        @if step.is_none() && !steps.is_empty() {
            p { "Undo one step alone: " @for step in steps { a href=(link::undo(id, Some(step))) { (widgets::text(step)) } " " } }
        }
    };
    let above = crumbs(Some(&instance.job), Some(id));
    Ok(frame(console, &format!("Undo #{id}"), Some(above), Refresh::Never, &body))
}

fn table(UndoPreview { table, deletes, restores, conflicts, listed }: &UndoPreview) -> Markup {
    html! {
        section.card {
            h2 { (widgets::text(table)) }
            p { "The undo would delete " (text::plural(*deletes, "row")) " and restore " (text::plural(*restores, "row")) "." }
            @if *conflicts > 0 {
                p { "In conflict: " (text::plural(*conflicts, "key")) @if *conflicts > listed.len() as u64 { ", of which these are the first" } "." }
                table {
                    thead { tr { th { "Key" } th { "Conflict" } } }
                    tbody { @for conflict in listed {
                        tr { td { (widgets::clipped(&conflict.key.join(", "), 200)) } td { (widgets::text(&conflict.reason)) } }
                    } }
                }
            }
        }
    }
}

fn form(spec: &UndoSpec, has_conflicts: bool, is_unfinished: bool) -> Markup {
    html! {
        section.card { details.action open {
            summary.button { "undo…" }
            form method="post" action=(link::undo(spec.of, None)) {
                p {
                    "The undo is an instance of its own, which can be undone in its turn."
                    @if is_unfinished { " Instance " (spec.of) " is unfinished, and will be abandoned." }
                }
                @if let Some(step) = &spec.step { input type="hidden" name="step" value=(step); }
                label {
                    "Reason " span.quiet { "(kept in the history)" }
                    input name="reason" required maxlength=(LONGEST_REASON) autocomplete="off";
                }
                @if has_conflicts {
                    label { input type="checkbox" name="skip_changed" value="true" required; " Leave the keys in conflict alone" }
                }
                button.primary.danger { "undo instance " (spec.of) }
            }
        } }
    }
}
