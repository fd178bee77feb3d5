//! The prefix that makes a visit's idempotency keys its own.
//!
//! A visit's number is not enough. A history that was restored from a backup gives out the same
//! numbers again, and a visit that has committed nothing may pin another input. So the prefix also
//! depends on when the visit began, and on what it has pinned.

use batch_core::{
    ExecutionContext, RepositoryId, Result, VisitId, ledger::Manifest, restart::InstanceHistory,
};
use chrono::{DateTime, Utc};
use sha2::{Digest, Sha256};

/// Where an execution's invocation says how its visits make keys. Version 0.1 stored nothing there.
const FORMAT: &str = "idempotency.format";

pub(crate) fn record_format(invocation: &mut ExecutionContext) -> Result<()> {
    invocation.put(FORMAT, 2)
}

/// The prefix for a visit that reads `manifest`. A visit that `history` lacks begins at `now`.
pub(crate) fn prefix(
    repository: RepositoryId,
    visit: VisitId,
    manifest: Option<&Manifest>,
    history: Option<&InstanceHistory>,
    now: DateTime<Utc>,
) -> String {
    let input = manifest.map(input_of);
    let first = history.iter().flat_map(|history| &history.executions).find_map(|execution| {
        let step = execution.steps.iter().find(|step| step.slot.visit == visit)?;
        Some((step.started_at, execution.invocation.iter().any(|(name, _)| name == FORMAT)))
    });
    let (began_at, has_format) = first.unwrap_or((now, true));

    // Version 0.1 may have sent records already. They keep their keys, unless those keys may also
    // have gone out with another input.
    let stored = history.iter().flat_map(|history| &history.manifests);
    let mut pinned = stored.filter(|stored| stored.visit == visit);
    if !has_format && pinned.all(|stored| Some(input_of(&stored.manifest)) == input) {
        return format!("{repository}-{visit}");
    }
    let mut digest = Sha256::new();
    digest.update(repository.0.to_be_bytes());
    digest.update(began_at.timestamp_micros().to_be_bytes());
    for text in input.into_iter().flatten() {
        digest.update((text.len() as u64).to_be_bytes());
        digest.update(text);
    }
    format!("{:.16}-{visit}", hex::encode(digest.finalize()))
}

/// The texts that decide which record has which ordinal: the content's digest, and the options.
fn input_of(manifest: &Manifest) -> Vec<&str> {
    let options = manifest.options.iter().flat_map(|(name, value)| [name, value]);
    std::iter::once(&manifest.sha256).chain(options).map(String::as_str).collect()
}
