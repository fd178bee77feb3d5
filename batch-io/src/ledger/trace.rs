//! What every run did with one key.

use batch_core::{
    Change, ChangeFilter, Error, Execution, Fate, History, InstanceId, Result, StepExecutionId,
    StoredManifest,
};
use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::{
    key::{self, KeyReader},
    pin::Detail,
};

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
    let (mut traced, mut other_key, mut was_searched) = (Vec::new(), None, false);
    for stored in history.manifests_for_table(table.strip_prefix("public.").unwrap_or(table)) {
        let stored = stored?;
        match Detail::of(&stored.manifest).ok().and_then(|detail| detail.schema.key_of(parts)) {
            Some(key) => {
                was_searched = true;
                traced.extend(trace_in(history, &stored, &key)?);
            }
            None => other_key = Some(stored.manifest.key),
        }
    }
    match other_key.filter(|_| !was_searched) {
        Some(key) if key.is_empty() => {
            Err(Error::invalid(format!("{table} was loaded without a key")))
        }
        Some(key) => Err(Error::invalid(format!("the key of {table} is ({})", key.join(", ")))
            .with_hint("give one value for each part")),
        None => {
            traced.sort_by_key(|traced| traced.time);
            Ok(traced)
        }
    }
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
        traced.push(Traced {
            line: Some(line),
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
        outcome,
        changes: Vec::new(),
    })
}
