//! The addresses of pages.
//!
//! Handlers write addresses as if the console were at the root. [`rebase`] then adds the path at which
//! it is mounted, and a session's prefix.

use axum::{
    body,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use batch_core::{BatchStatus, InstanceId};

/// A path with a query. `fields` is a list or tuple of pairs, and those with `None` are left out.
pub(crate) fn to(path: &str, fields: impl serde::Serialize) -> String {
    match serde_urlencoded::to_string(fields) {
        Ok(query) if !query.is_empty() => format!("{path}?{query}"),
        _ => path.to_owned(),
    }
}

pub(crate) fn instance(id: InstanceId) -> String {
    format!("/instances/{id}")
}

/// The preview of an undo, of one step or of all.
pub(crate) fn undo(id: InstanceId, step: Option<&str>) -> String {
    to(&format!("{}/undo", instance(id)), [("step", step)])
}

pub(crate) fn job(name: &str) -> String {
    to("/", [("job", name)])
}

pub(crate) fn runs(job: Option<&str>, status: Option<BatchStatus>) -> String {
    to("/instances", [("job", job), ("status", status.map(BatchStatus::as_str))])
}

/// A page of a step's ledger.
pub(crate) fn ledger(id: InstanceId, page: &str, step: &str, group: Option<u32>) -> String {
    to(&format!("{}/{page}", instance(id)), (("step", step), ("group", group)))
}

/// A page about a key. `within` is the field that names the key's step or table.
pub(crate) fn key(path: &str, within: (&str, &str), key: &[String]) -> String {
    let parts = key.iter().map(|part| ("key", part.as_str()));
    to(path, Vec::from_iter([within].into_iter().chain(parts)))
}

/// Puts `base` before the address of a redirect, and before each address in a page.
pub(crate) async fn rebase(response: Response, base: &str) -> Response {
    let (mut head, body) = response.into_parts();
    let text = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    let is_page = text(header::CONTENT_TYPE).is_some_and(|kind| kind.starts_with("text/html"));
    if let Some(Ok(location)) =
        text(header::LOCATION).map(|path| HeaderValue::try_from(format!("{base}{path}")))
    {
        head.headers.insert(header::LOCATION, location);
    }
    if base.is_empty() || !is_page {
        return Response::from_parts(head, body);
    }
    let Ok(page) = body::to_bytes(body, usize::MAX).await else {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    };
    let mut page = String::from_utf8_lossy(&page).into_owned();
    // A user's text cannot imitate one of these attributes, because its quotes are escaped.
    for name in ["href", "src", "action"] {
        page = page.replace(&format!(" {name}=\"/"), &format!(" {name}=\"{base}/"));
    }
    head.headers.remove(header::CONTENT_LENGTH);
    Response::from_parts(head, page.into())
}
