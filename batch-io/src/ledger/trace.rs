//! What one run did with one key.

use std::fmt;

use batch_core::{
    Error, InstanceId, JobExecution, Result, StepExecutionId,
    ledger::{Change, Destination, Fate, StoredManifest},
    report::Reports,
    store::ChangeFilter,
};
use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{
    Ledger, may_lag,
    search::{FoundRecord, SoughtKey, key_names},
};

/// What one run did with a key.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct TraceEntry {
    /// The instance that met the key.
    pub instance: InstanceId,
    /// When the step began, in the attempt that handled the key.
    pub time: DateTime<Utc>,
    /// The user who ran that attempt.
    pub user: String,
    /// The table's database, without a password; none if that is the history's own.
    pub database: Option<String>,
    /// The name of the input.
    pub source: String,
    /// The input's SHA-256 digest.
    pub sha256: String,
    /// The file that holds the record, where the input has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The SHA-256 digest of `file`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_sha256: Option<String>,
    /// The record's line; none if the row was deleted or restored because the input lacked it.
    pub line: Option<u64>,
    /// What became of the record or the row.
    pub outcome: TraceOutcome,
    /// Whether the table may have the record although it counts as unprocessed.
    /// [`Ledger::may_lag`] says when that happens.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_lag: bool,
    /// Why the record was set aside, or took its step over the limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The values that were overwritten or deleted.
    pub changes: Vec<Change>,
}

impl TraceEntry {
    /// The file that holds the record, or else the whole input, and its SHA-256 digest.
    pub fn origin(&self) -> (&str, &str) {
        let file = self.file.as_ref().unwrap_or(&self.source);
        (file, self.file_sha256.as_ref().unwrap_or(&self.sha256))
    }
}

/// What became of a traced key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TraceOutcome {
    /// The key's record was pinned, but not committed.
    Unprocessed,
    /// The key's row was deleted.
    Deleted,
    /// The key's row got back the values that it had before a corrected or undone instance ran.
    Restored,
    /// The key's record was committed with this fate.
    #[serde(untagged)]
    Committed(Fate),
}

impl fmt::Display for TraceOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Ledger<'_> {
    /// What this step did with a key, in each of its passes. `parts` has a value for each key column.
    pub fn trace(&self, reports: &dyn Reports, parts: &[String]) -> Result<Vec<TraceEntry>> {
        self.check_not_purged()?;
        let mut entries = Vec::new();
        for stored in self.manifests() {
            let key = SoughtKey::new(&stored.manifest, parts)?;
            let key = key.ok_or_else(|| wrong_key(&stored.manifest.source, stored))?;
            entries.extend(trace_in(reports, stored, &key)?);
        }
        Ok(entries)
    }
}

pub(super) fn wrong_key(of: &str, stored: &StoredManifest) -> Error {
    match &key_names(&stored.manifest)[..] {
        [] => Error::invalid(format!("{of} was loaded without a key")),
        key => Error::invalid(format!("the key of {of} is ({})", key.join(", ")))
            .with_hint("give one value for each part"),
    }
}

/// The reason why a record was rejected. If its file is not known, each of the input's is tried.
fn reject_reason(
    history: &dyn Reports,
    stored: &StoredManifest,
    record: &FoundRecord,
    file: Option<&str>,
) -> Result<Option<String>> {
    let parts = &stored.manifest.parts;
    let paths = parts.iter().filter(|_| parts.len() > 1).map(|part| part.path.as_str());
    let paths = paths.filter(|path| file.is_none_or(|file| file == *path));
    for path in std::iter::once(None).chain(paths.map(Some)) {
        let mut there = history.rejects_at(stored.visit, path, record.line)?.into_iter();
        if let Some(found) = there.find(|stored| stored.reject.key == record.shown_key) {
            return Ok(Some(found.reject.reason));
        }
    }
    Ok(None)
}

/// What the run that pinned one input did with a key.
pub(super) fn trace_in(
    history: &dyn Reports,
    stored: &StoredManifest,
    key: &SoughtKey,
) -> Result<Vec<TraceEntry>> {
    let mut entries = Vec::new();
    for record in key.records(history, stored)? {
        let ordinal = record.ordinal;
        let chunk = history.fates(stored.visit, Some(ordinal)).next().transpose()?;
        let step = chunk.as_ref().map(|chunk| chunk.step);
        let fate =
            chunk.and_then(|chunk| chunk.fates.into_each().nth((ordinal - chunk.first) as usize));
        let part = record.part(&stored.manifest).and_then(|at| stored.manifest.parts.get(at));
        let file = part.map(|part| part.path.clone());
        let reason = match fate {
            None | Some(Fate::Rejected) => {
                reject_reason(history, stored, &record, file.as_deref())?
            }
            Some(_) => None,
        };
        let outcome = fate.map_or(TraceOutcome::Unprocessed, TraceOutcome::Committed);
        let changes = history.changes(stored.visit, ChangeFilter::Record(ordinal));
        entries.push(TraceEntry {
            file,
            file_sha256: part.map(|part| part.sha256.clone()),
            line: Some(record.line).filter(|line| *line > 0),
            reason,
            changes: changes.collect::<Result<_>>()?,
            ..bare_entry(history, stored, step, outcome)?
        });
    }
    if entries.is_empty() {
        let changes = key.changes_without_record(history, stored)?;
        if let Some(last) = changes.last() {
            let outcome = last.restored.map_or(TraceOutcome::Deleted, |_| TraceOutcome::Restored);
            entries.push(TraceEntry { changes, ..bare_entry(history, stored, None, outcome)? });
        }
    }
    Ok(entries)
}

/// An entry without details, with the time and user of the step execution `by`, or else of the last.
fn bare_entry(
    history: &dyn Reports,
    stored: &StoredManifest,
    by: Option<StepExecutionId>,
    outcome: TraceOutcome,
) -> Result<TraceEntry> {
    let (mut time, mut user) = (stored.pinned_at, String::new());
    let executions = history.executions(stored.instance)?;
    for JobExecution { owner, steps, .. } in &executions {
        for step in steps.iter().filter(|step| step.slot.visit == stored.visit) {
            if by.is_none_or(|by| by == step.id) {
                (time, user) = (step.started_at, owner.user.clone());
            }
        }
    }
    let database = match &stored.manifest.destination {
        Some(Destination::Table { database, .. }) => database.clone(),
        Some(Destination::File(_)) | None => None,
    };
    Ok(TraceEntry {
        instance: stored.instance,
        time,
        user,
        database,
        source: stored.manifest.source.clone(),
        sha256: stored.manifest.sha256.clone(),
        file: None,
        file_sha256: None,
        line: None,
        reason: None,
        outcome,
        may_lag: outcome == TraceOutcome::Unprocessed && may_lag(stored, &executions),
        changes: Vec::new(),
    })
}
