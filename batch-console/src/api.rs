//! The JSON API's reports. Each is what the command of the same name prints with `--json`.

use std::io::Write;

use batch_core::{Error, InstanceId, Result, store::InstanceFilter};
use batch_io::Ledger;
use batch_jobs::report::{self, InstanceReport, KeyTrace, Reconciliation};
use serde::Serialize;

use crate::{
    query::Query,
    reply::{self, HttpError, JSON, Reply},
    state::ConsoleState,
};

pub(crate) fn list(console: &ConsoleState, query: &Query) -> Reply {
    query.allow("list", &["job", "status", "before", "limit"])?;
    let filter = InstanceFilter {
        job: query.exactly("job")?,
        status: query.exactly("status")?,
        before: query.exactly("before")?.map(InstanceId),
        limit: query.exactly("limit")?,
        ..InstanceFilter::default()
    };
    let instances = report::instances(&console.app, filter)?;
    reply::streamed(JSON, |body| write_array(body, instances))
}

pub(crate) fn trace(console: &ConsoleState, query: &Query) -> Reply {
    query.allow("trace", &["table", "key"])?;
    let key = query.all("key");
    let table = query.exactly::<String>("table")?.filter(|_| !key.is_empty());
    let table = table.ok_or_else(|| Error::invalid("trace needs a table and a key"))?;
    let trace = KeyTrace::read(&console.app, &table, &key, &console.wording)?;
    reply::streamed(JSON, |body| write_array(body, trace.entries.into_iter().map(Ok)))
}

pub(crate) fn show(console: &ConsoleState, id: InstanceId, query: &Query) -> Reply {
    let (history, instance) = console.instance(id)?;
    query.allow("show", &[])?;
    reply::json(&InstanceReport::read(&history, instance, usize::MAX, &console.wording)?)
}

pub(crate) fn manifest(console: &ConsoleState, id: InstanceId, query: &Query) -> Reply {
    let (history, _) = console.instance(id)?;
    query.allow("manifest", &["step"])?;
    let step: Option<String> = query.exactly("step")?;
    let manifests = report::manifests(&history, id, step.as_deref(), &console.wording)?;
    reply::streamed(JSON, |body| write_array(body, manifests.into_iter().map(Ok)))
}

pub(crate) fn reconcile(console: &ConsoleState, id: InstanceId, query: &Query) -> Reply {
    query.allow("reconcile", &["step", "keys"])?;
    let state = query.exactly("keys")?;
    from_ledger(console, id, query, move |ledger, body| match state {
        Some(state) => write_array(body, ledger.keys(state)?),
        None => Ok(writeln!(body, "{}", reply::json_text(&Reconciliation::of(ledger)?)?)?),
    })
}

pub(crate) fn rejects(console: &ConsoleState, id: InstanceId, query: &Query) -> Reply {
    query.allow("rejects", &["step"])?;
    let wording = console.wording.clone();
    from_ledger(console, id, query, move |ledger, body| {
        write_array(body, report::rejects(ledger, &wording)?)
    })
}

pub(crate) fn changes(console: &ConsoleState, id: InstanceId, query: &Query) -> Reply {
    query.allow("changes", &["step"])?;
    from_ledger(console, id, query, |ledger, body| write_array(body, report::changes(ledger)?))
}

/// Streams what `write` reads from the ledger of the step that the query names.
fn from_ledger(
    console: &ConsoleState,
    id: InstanceId,
    query: &Query,
    write: impl FnOnce(&Ledger<'_>, &mut dyn Write) -> Result<(), HttpError> + Send + 'static,
) -> Reply {
    let (history, _) = console.instance(id)?;
    let step: Option<String> = query.exactly("step")?;
    reply::streamed(JSON, move |body| write(&Ledger::open(&history, id, step.as_deref())?, body))
}

/// Writes a JSON array with one item on each line.
fn write_array<T: Serialize>(
    body: &mut dyn Write,
    items: impl Iterator<Item = Result<T>>,
) -> Result<(), HttpError> {
    let mut is_empty = true;
    for item in items {
        write!(body, "{}\n{}", if is_empty { '[' } else { ',' }, reply::json_text(&item?)?)?;
        is_empty = false;
    }
    Ok(writeln!(body, "{}]", if is_empty { '[' } else { '\n' })?)
}
