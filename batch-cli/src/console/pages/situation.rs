//! Why an instance stands as it does, what to type, and what can be done from here.

use batch_core::{ActionKind, BatchStatus, ErrorReport, InstanceId, Result, store::History};
use batch_jobs::{Request, report::InstanceReport};
use maud::{Markup, html};

use super::parts;
use crate::{
    console::{
        Console,
        actions::{LONGEST_REASON, Restarting, SECRET, secret_names},
    },
    render,
};

pub(super) fn situation(
    console: &Console,
    history: &dyn History,
    report: &InstanceReport,
    restarting: Option<Restarting>,
) -> Result<Markup> {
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
    let tone = if is_superseded { "abandoned" } else { parts::tone(instance.status) };
    Ok(html! {
        section #situation {
            @if let Some(next) = &report.next {
                .card.callout.(tone) {
                    h2 { (headline) }
                    @if let Some(reason) = &instance.abandoned_because { p { q { (parts::text(reason)) } } }
                    div { @if let Some(error) = error { (parts::message(&error.message)) } }
                    div { (parts::advice(&next.text)) }
                    div { @if let Some(Restarting::Refused(error)) = &restarting { (refused(console, error)) } }
                    @if let Some(Restarting::Preparing) = restarting {
                        p.preparing { span.dot.running {} " Restarting: the input is being compared with the one that was pinned." }
                    } @else if !is_superseded {
                        (actions(console, history, report)?)
                    }
                }
            }
        }
    })
}

fn refused(console: &Console, error: &ErrorReport) -> Markup {
    let mut error = error.clone();
    console.wording.error(&mut error);
    html! { h2 { "The last restart from here was refused" } (parts::error(&error)) }
}

fn actions(console: &Console, history: &dyn History, report: &InstanceReport) -> Result<Markup> {
    let id = report.instance.id;
    match report.instance.status {
        BatchStatus::Starting | BatchStatus::Started => {
            let effect = "It stops at its next chunk, and can be restarted.";
            return Ok(html! { .actions { (form(id, ActionKind::Stop, effect, &html! {})) } });
        }
        BatchStatus::Failed | BatchStatus::Stopped | BatchStatus::Unknown => {}
        BatchStatus::Stopping | BatchStatus::Completed | BatchStatus::Abandoned => {
            return Ok(html! {});
        }
    }
    let served =
        console.served.job(&console.app, &Request::restart(history, &report.instance)?.spec);
    let secrets = html! {
        @for name in served.iter().flat_map(secret_names) {
            label {
                (parts::text(&name)) " " span.quiet { "(a secret, which is not stored)" }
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
    Ok(html! {
        .actions {
            @if served.is_ok() {
                (form(id, ActionKind::Restart, "It goes on from its last commit, in this server's process.", &restart))
            }
            (form(id, ActionKind::Abandon, "It can never be restarted. What it has committed stays.", &secrets))
            @if let Err(error) = &served {
                p.quiet { "Restart it with the command above: " (parts::text(&error.to_string())) "." }
            }
        }
    })
}

fn form(id: InstanceId, kind: ActionKind, effect: &str, fields: &Markup) -> Markup {
    let verb = render::variant(kind);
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
