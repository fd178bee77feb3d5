//! The box at the top of an instance's page: its error, the next command, and the forms for actions.

use batch_core::{ActionKind, BatchStatus, ErrorReport, InstanceId, store::History};
use batch_jobs::{
    Request,
    report::{InstanceReport, text},
};
use maud::{Markup, html};

use crate::{
    actions::{LONGEST_REASON, SECRET},
    launches::RestartState,
    state::ConsoleState,
    widgets,
};

pub(super) fn situation(
    console: &ConsoleState,
    history: &dyn History,
    report: &InstanceReport,
    restarting: Option<RestartState>,
) -> Markup {
    let (instance, last) = (&report.instance, report.attempts.last());
    let is_superseded = report.successor().is_some();
    let headline = match instance.status {
        _ if is_superseded => "A later revision has taken its place",
        BatchStatus::Starting | BatchStatus::Started => "It is running",
        BatchStatus::Stopping => "It is stopping",
        BatchStatus::Stopped => "It was stopped",
        BatchStatus::Failed => "It failed",
        BatchStatus::Unknown => "It was lost",
        BatchStatus::Abandoned => "It was abandoned; what it committed stays",
        BatchStatus::Completed => "It completed, with rejects",
    };
    let error = last.and_then(|last| last.error.as_ref());
    let tone = if is_superseded { "abandoned" } else { widgets::tone(instance.status) };
    html! {
        section #situation {
            @if let Some(next) = &report.next {
                .card.callout.(tone) {
                    h2 { (headline) }
                    @if let Some(reason) = &instance.abandoned_because { p { q { (widgets::text(reason)) } } }
                    div { @if let Some(error) = error { (widgets::message(&error.message)) } }
                    div { (widgets::advice(&next.text)) }
                    div { @if let Some(RestartState::Refused(error)) = &restarting { (refused(console, error)) } }
                    @if let Some(RestartState::Preparing) = restarting {
                        p.preparing { span.dot.running {} " Restarting: the input is being compared with the one that was pinned." }
                    } @else if !is_superseded {
                        (actions(console, history, report))
                    }
                }
            }
        }
    }
}

fn refused(console: &ConsoleState, error: &ErrorReport) -> Markup {
    let mut error = error.clone();
    console.wording.error(&mut error);
    html! { h2 { "The last restart from here was refused" } (widgets::error(&error)) }
}

fn actions(console: &ConsoleState, history: &dyn History, report: &InstanceReport) -> Markup {
    let id = report.instance.id;
    match report.instance.status {
        BatchStatus::Starting | BatchStatus::Started => {
            let effect = "It stops at its next chunk, and can be restarted.";
            return html! { .actions { (form(id, ActionKind::Stop, effect, &html! {})) } };
        }
        BatchStatus::Failed | BatchStatus::Stopped | BatchStatus::Unknown => {}
        BatchStatus::Stopping | BatchStatus::Completed | BatchStatus::Abandoned => {
            return html! {};
        }
    }
    let restartable = Request::restart(history, &report.instance)
        .and_then(|request| console.secrets_for_restart(&request.spec));
    let secrets = html! {
        @for name in restartable.iter().flatten() {
            label {
                (widgets::text(name)) " " span.quiet { "(a secret, which is not stored)" }
                input type="password" name={ (SECRET) (name) } autocomplete="off";
            }
        }
    };
    let restart = html! {
        label {
            "Reject limit " span.quiet { "(if it is to change)" }
            input name="max_rejects" placeholder="500, or 2%" autocomplete="off";
        }
        (secrets)
    };
    html! {
        .actions {
            @if restartable.is_ok() {
                (form(id, ActionKind::Restart, "It goes on from its last commit, in this server's process.", &restart))
            }
            (form(id, ActionKind::Abandon, "It can never be restarted. What it has committed stays.", &secrets))
            @if let Err(error) = &restartable {
                p.quiet { "Restart it with the command above: " (widgets::text(&console.wording.text(&error.to_string()))) "." }
            }
        }
    }
}

fn form(id: InstanceId, kind: ActionKind, effect: &str, fields: &Markup) -> Markup {
    let verb = text::variant(kind);
    html! {
        details.action id=(verb) name="action" {
            summary.button.primary[kind == ActionKind::Restart] { (verb) "…" }
            form method="post" action={ "/instances/" (id) "/" (verb) } {
                p { (effect) }
                label {
                    "Reason " span.quiet { "(kept in the history)" }
                    input name="reason" required maxlength=(LONGEST_REASON) autocomplete="off";
                }
                (fields)
                button.primary.danger[kind == ActionKind::Abandon] { (verb) " instance " (id) }
            }
        }
    }
}
