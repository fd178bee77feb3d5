//! Keeps secret parameters out of everything that is stored or reported.

use batch_core::{
    Destination, Error, ErrorReport, ExecutionContext, Manifest, Outcome, Parameters, Part, Reject,
    Result,
};
use serde_json::Value;

fn texts<'a>(parameters: &Parameters, texts: impl IntoIterator<Item = &'a mut String>) {
    if parameters.has_secrets() {
        texts.into_iter().for_each(|text| *text = parameters.redact(text));
    }
}

pub(crate) fn error(parameters: &Parameters, error: &Error) -> ErrorReport {
    let mut report = error.report();
    texts(parameters, report.hint.iter_mut().chain([&mut report.message]));
    report
}

/// The same error for a caller, without its source.
pub(crate) fn rebuilt(parameters: &Parameters, original: Error) -> Error {
    let ErrorReport { message, hint, .. } = error(parameters, &original);
    let rebuilt = match original {
        Error::Invalid(_) => Error::invalid(message),
        Error::Refused(refusal, _) => Error::refused(refusal, message),
        Error::Transient(_) => Error::transient(message),
        _ => Error::failed(message),
    };
    hint.into_iter().fold(rebuilt, Error::with_hint)
}

pub(crate) fn reject(parameters: &Parameters, mut reject: Reject) -> Reject {
    texts(parameters, reject_texts(&mut reject));
    reject
}

fn reject_texts(reject: &mut Reject) -> impl Iterator<Item = &mut String> {
    let Reject { file, key, reason, raw, line: _ } = reject;
    file.iter_mut().chain(key).chain([reason, raw])
}

pub(crate) fn outcome(parameters: &Parameters, outcome: &mut Outcome) -> Result<()> {
    texts(parameters, outcome.rejects.iter_mut().flat_map(reject_texts));
    if parameters.has_secrets() {
        outcome.changes = outcome
            .changes
            .edited(|change| texts(parameters, change.old.iter_mut().chain(&mut change.new)))?;
    }
    if let Some(completion) = &mut outcome.completion {
        texts(parameters, completion.exit.iter_mut().map(|exit| &mut exit.description));
        completion.published = values(parameters, &completion.published)?;
    }
    Ok(())
}

pub(crate) fn manifest(parameters: &Parameters, manifest: &Manifest) -> Manifest {
    let mut stored = manifest.clone();
    texts(parameters, stored.notes.iter_mut().chain([&mut stored.source]));
    if let Some(Destination::File(path)) = &mut stored.destination {
        texts(parameters, [path]);
    }
    Manifest { parts: parts(parameters, stored.parts), ..stored }
}

pub(crate) fn parts(parameters: &Parameters, mut parts: Vec<Part>) -> Vec<Part> {
    let paths = parts.iter_mut().flat_map(|part| part.archived.iter_mut().chain([&mut part.path]));
    texts(parameters, paths);
    parts
}

pub(crate) fn values(
    parameters: &Parameters,
    values: &ExecutionContext,
) -> Result<ExecutionContext> {
    let mut hidden = ExecutionContext::default();
    for (name, value) in values.iter() {
        let mut value = value.clone();
        json(parameters, &mut value);
        hidden.put(name, value)?;
    }
    Ok(hidden)
}

fn json(parameters: &Parameters, value: &mut Value) {
    match value {
        Value::String(text) => texts(parameters, [text]),
        Value::Array(items) => items.iter_mut().for_each(|item| json(parameters, item)),
        Value::Object(fields) => fields.values_mut().for_each(|field| json(parameters, field)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
