//! What every run did with one key.

use batch_core::{
    Change, ChangeFilter, Error, Execution, Fate, History, InstanceId, KeySearch, ManifestId,
    Result, StepExecutionId, StoredManifest, StoredReject,
};
use chrono::{DateTime, Utc};
use serde::Serialize;

use super::Ledger;
use crate::{
    key::{self, KeyReader},
    pin::Detail,
};

const MANIFESTS_AT_ONCE: usize = 500;

/// What one run did with a key.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Traced {
    /// The instance.
    pub instance: InstanceId,
    /// When the attempt that did it began its step.
    pub time: DateTime<Utc>,
    /// Who ran that attempt.
    pub user: String,
    /// The input.
    pub source: String,
    /// The input's digest.
    pub sha256: String,
    /// The record's line; none if the row was deleted because the input lacked it.
    pub line: Option<u64>,
    /// What became of the record or the row.
    pub outcome: TraceOutcome,
    /// Why the record was set aside, or took its step over the limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The values that were overwritten or deleted.
    pub changes: Vec<Change>,
}

/// What became of a traced key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TraceOutcome {
    /// Its record was pinned, but not committed.
    Unprocessed,
    /// Its row was deleted.
    Deleted,
    /// Its record met this fate.
    #[serde(untagged)]
    Committed(Fate),
}

impl std::fmt::Display for TraceOutcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Everything that was done with the key of these parts in tables of this name, oldest first.
/// Purged instances no longer know their keys.
pub fn trace(history: &dyn History, table: &str, parts: &[String]) -> Result<Vec<Traced>> {
    let (mut traced, _) = trace_back(history, table, parts, None, usize::MAX)?;
    traced.reverse();
    traced.sort_by_key(|traced| traced.time);
    Ok(traced)
}

/// The same from the newest input back, and before the manifest `before`. It stops once it has
/// `enough`, and then gives the manifest to go on before.
pub fn trace_back(
    history: &dyn History,
    table: &str,
    parts: &[String],
    mut before: Option<ManifestId>,
    enough: usize,
) -> Result<(Vec<Traced>, Option<ManifestId>)> {
    let table = table.strip_prefix("public.").unwrap_or(table);
    let forms = history.key_forms(table)?;
    let keys: Vec<_> = forms.iter().filter_map(|own| Some((own, key_in(own, parts)?))).collect();
    if let Some(other) = forms.iter().max_by_key(|own| own.id).filter(|_| keys.is_empty()) {
        return Err(other_key(table, other));
    }
    let (mut traced, most) = (Vec::new(), enough.saturating_add(1).min(MANIFESTS_AT_ONCE));
    loop {
        let mut near = Vec::new();
        for (stored, key) in &keys {
            let search = KeySearch { table, form: &stored.manifest.key_form, key, before, most };
            near.extend(history.manifests_near(&search)?.into_iter().map(|found| (found, key)));
        }
        near.sort();
        for &((id, instance), key) in near.iter().rev().take(most) {
            if traced.len() >= enough {
                return Ok((traced, before));
            }
            for stored in history.manifests(instance)?.iter().filter(|own| own.id == id) {
                traced.extend(trace_in(history, stored, key)?.into_iter().rev());
            }
            before = Some(id);
        }
        if near.len() < most {
            return Ok((traced, None));
        }
    }
}

impl Ledger<'_> {
    /// What this step did with the key of these parts.
    pub fn trace(&self, parts: &[String]) -> Result<Vec<Traced>> {
        self.has_detail()?;
        let Some(stored) = self.manifest() else { return Ok(Vec::new()) };
        let key =
            key_in(stored, parts).ok_or_else(|| other_key(&stored.manifest.source, stored))?;
        trace_in(self.history, stored, &key)
    }
}

/// The key of these parts, as a manifest's blocks spell it.
fn key_in(stored: &StoredManifest, parts: &[String]) -> Option<Vec<u8>> {
    Detail::of(&stored.manifest).ok()?.schema.key_of(parts).filter(|_| !parts.is_empty())
}

fn other_key(of: &str, stored: &StoredManifest) -> Error {
    match &stored.manifest.key[..] {
        [] => Error::invalid(format!("{of} was loaded without a key")),
        key => Error::invalid(format!("the key of {of} is ({})", key.join(", ")))
            .with_hint("give one value for each part"),
    }
}

/// The reason of the reject with this key on this line, in whichever file of the input.
fn reason_at(
    history: &dyn History,
    stored: &StoredManifest,
    key: &[u8],
    line: u64,
) -> Result<Option<String>> {
    let parts = &stored.manifest.parts;
    let files = parts.iter().filter(|_| parts.len() > 1).map(|part| Some(part.path.as_str()));
    let texts = key::texts(key);
    for file in std::iter::once(None).chain(files) {
        let there = history.rejects_at(stored.visit, file, line)?;
        if let Some(StoredReject { reject, .. }) =
            there.into_iter().find(|it| it.reject.key == texts)
        {
            return Ok(Some(reject.reason));
        }
    }
    Ok(None)
}

fn trace_in(history: &dyn History, stored: &StoredManifest, key: &[u8]) -> Result<Vec<Traced>> {
    let mut found = Vec::new();
    let mut keys = KeyReader::new(history.key_blocks(stored.id, Some(key)));
    while let Some(entry) = keys.next()? {
        found.extend((entry.key == key).then_some((entry.ordinal, entry.line)));
    }
    let mut traced = Vec::new();
    for &(ordinal, line) in &found {
        let chunk = history.fates(stored.visit, Some(ordinal)).next().transpose()?;
        let step = chunk.as_ref().map(|chunk| chunk.step);
        let fate =
            chunk.and_then(|chunk| chunk.fates.into_each().nth((ordinal - chunk.first) as usize));
        let changes =
            history.changes(stored.visit, ChangeFilter::Record(ordinal)).collect::<Result<_>>()?;
        let outcome = fate.map_or(TraceOutcome::Unprocessed, TraceOutcome::Committed);
        let may_be_bad = matches!(fate, None | Some(Fate::Rejected));
        traced.push(Traced {
            line: Some(line),
            reason: if may_be_bad { reason_at(history, stored, key, line)? } else { None },
            changes,
            ..credited(history, stored, step, outcome)?
        });
    }
    if found.is_empty() {
        let texts = key::texts(key);
        let deletions = history.changes(stored.visit, ChangeFilter::Deletions);
        let changes: Vec<_> = deletions
            .filter(|change| !change.as_ref().is_ok_and(|change| change.key != texts))
            .collect::<Result<_>>()?;
        if !changes.is_empty() {
            traced.push(Traced {
                changes,
                ..credited(history, stored, None, TraceOutcome::Deleted)?
            });
        }
    }
    Ok(traced)
}

/// An entry in the name of the attempt that had this step execution, or else of the last one.
fn credited(
    history: &dyn History,
    stored: &StoredManifest,
    by: Option<StepExecutionId>,
    outcome: TraceOutcome,
) -> Result<Traced> {
    let (mut time, mut user) = (stored.pinned_at, String::new());
    for Execution { owner, steps, .. } in history.executions(stored.instance)? {
        for step in steps.iter().filter(|step| step.slot.visit == stored.visit) {
            if by.is_none_or(|by| by == step.id) {
                (time, user) = (step.started_at, owner.user.clone());
            }
        }
    }
    let (source, sha256) = (stored.manifest.source.clone(), stored.manifest.sha256.clone());
    Ok(Traced {
        instance: stored.instance,
        time,
        user,
        source,
        sha256,
        line: None,
        reason: None,
        outcome,
        changes: Vec::new(),
    })
}
