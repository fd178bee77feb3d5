//! The pages. `maud` escapes all text, and nothing here opts out of that.

mod frame;
mod instance;
mod instances;
mod ledger;
mod ledger_widgets;
mod overview;
mod trace;

use axum::{http::StatusCode, response::Response};
use batch_core::{ErrorReport, InstanceId};
use maud::html;

use self::frame::{Frame, Refresh};
pub(crate) use self::{
    instance::instance,
    instances::instances,
    ledger::{changes, rejects, workbook},
    overview::overview,
    trace::{key, trace},
};
use crate::{link, state::ConsoleState, widgets};

pub(crate) fn error(
    console: &ConsoleState,
    status: StatusCode,
    error: &ErrorReport,
    back: Option<InstanceId>,
) -> Response {
    let title = match status {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::CONFLICT => "Refused",
        StatusCode::BAD_REQUEST => "That cannot be done",
        StatusCode::SERVICE_UNAVAILABLE => "The database is out of reach",
        _ => "That went wrong",
    };
    let body = html! {
        h1 { (title) }
        section.card.callout.failed { (widgets::error(error)) }
        p {
            @if let Some(id) = back { a href=(link::instance(id)) { "Back to instance " (id) } }
            @else { a href="/" { "Back to the overview" } }
        }
    };
    Frame { title, above: Vec::new(), refresh: Refresh::Never }.around(console, &body)
}
