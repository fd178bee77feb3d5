//! Keeps secret parameters out of everything that is stored or reported.

use batch_core::{
    Error, ErrorReport, ExecutionContext, JobParameters, Result,
    connector::Outcome,
    ledger::{Change, Destination, Manifest, OldType, Part, Reject},
    store::Progress,
};

fn texts<'a>(parameters: &JobParameters, texts: impl IntoIterator<Item = &'a mut String>) {
    if parameters.has_secrets() {
        texts.into_iter().for_each(|text| *text = parameters.redact(text));
    }
}

fn messages<'a>(parameters: &JobParameters, messages: impl IntoIterator<Item = &'a mut String>) {
    messages.into_iter().for_each(|message| *message = parameters.censor(message));
}

pub(crate) fn error(parameters: &JobParameters, error: &Error) -> ErrorReport {
    let mut report = error.report();
    messages(parameters, report.hint.iter_mut().chain([&mut report.message]));
    report
}

/// The same error for a caller, without its source.
pub(crate) fn rebuilt(parameters: &JobParameters, original: Error) -> Error {
    let ErrorReport { message, hint, .. } = error(parameters, &original);
    let rebuilt = match original {
        Error::Invalid(_) => Error::invalid(message),
        Error::Refused(refusal, _) => Error::refused(refusal, message),
        Error::Transient(_) => Error::transient(message),
        _ => Error::failed(message),
    };
    hint.into_iter().fold(rebuilt, Error::with_hint)
}

pub(crate) fn reject(parameters: &JobParameters, mut reject: Reject) -> Reject {
    hide_in(parameters, &mut reject);
    reject
}

fn hide_in(parameters: &JobParameters, reject: &mut Reject) {
    let Reject { file, key, reason, raw, redacted, line: _ } = reject;
    let shown = parameters.redact_record(raw);
    *redacted |= shown != *raw;
    *raw = shown;
    texts(parameters, file.iter_mut().chain(key));
    messages(parameters, [reason]);
}

/// Checkpoints and published values are read again, so their secrets are only concealed.
pub(crate) fn outcome(parameters: &JobParameters, outcome: &mut Outcome) -> Result<()> {
    if parameters.has_secrets() {
        outcome.rejects.iter_mut().for_each(|reject| hide_in(parameters, reject));
        outcome.changes =
            outcome.changes.edited(|Change { key, old, new, old_type, .. }| {
                let stored = old.clone();
                texts(parameters, key.iter_mut().chain(&mut *old).chain(new));
                if *old != stored {
                    *old_type = Some(OldType::Redacted);
                }
            })?;
    }
    outcome.checkpoint = parameters.conceal(&outcome.checkpoint);
    if let Some(completion) = &mut outcome.completion {
        messages(parameters, completion.exit.iter_mut().map(|exit| &mut exit.description));
        completion.published = parameters.conceal(&completion.published);
    }
    Ok(())
}

/// A slot's progress as its source, target or task left it.
pub(crate) fn revealed(parameters: &JobParameters, progress: &Progress) -> Progress {
    Progress { checkpoint: parameters.reveal(&progress.checkpoint), ..progress.clone() }
}

pub(crate) fn manifest(parameters: &JobParameters, manifest: &Manifest) -> Manifest {
    let mut stored = manifest.clone();
    texts(parameters, stored.notes.iter_mut().chain([&mut stored.source]));
    if let Some(Destination::File(path)) = &mut stored.destination {
        texts(parameters, [path]);
    }
    Manifest { parts: parts(parameters, stored.parts), ..stored }
}

pub(crate) fn parts(parameters: &JobParameters, mut parts: Vec<Part>) -> Vec<Part> {
    let paths = parts.iter_mut().flat_map(|part| part.archived.iter_mut().chain([&mut part.path]));
    texts(parameters, paths);
    parts
}

pub(crate) fn values(parameters: &JobParameters, values: &ExecutionContext) -> ExecutionContext {
    values.edited(&str::to_owned, &|leaf| {
        leaf.as_str().map_or_else(|| leaf.clone(), |text| parameters.redact(text).into())
    })
}
