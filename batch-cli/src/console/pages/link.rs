//! The addresses of pages.

use batch_core::{BatchStatus, InstanceId};

/// A path, with those of the fields that have a value.
pub(in crate::console) fn to<'a>(
    path: &str,
    fields: impl IntoIterator<Item = (&'a str, Option<String>)>,
) -> String {
    let given: Vec<_> =
        fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    match serde_urlencoded::to_string(given) {
        Ok(query) if !query.is_empty() => format!("{path}?{query}"),
        _ => path.to_owned(),
    }
}

pub(in crate::console) fn instance(id: InstanceId) -> String {
    format!("/instances/{id}")
}

pub(super) fn job(name: &str) -> String {
    to("/", [("job", Some(name.to_owned()))])
}

pub(super) fn runs(job: Option<&str>, status: Option<BatchStatus>) -> String {
    to("/instances", [("job", job.map(String::from)), ("status", status.map(|it| it.to_string()))])
}

/// A page of a step's ledger.
pub(super) fn ledger(id: InstanceId, page: &str, step: &str, group: Option<u32>) -> String {
    let fields = [("step", Some(step.to_owned())), ("group", group.map(|it| it.to_string()))];
    to(&format!("{}/{page}", instance(id)), fields)
}
