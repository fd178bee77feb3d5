//! What every run did with one key.

use std::fmt;

use batch_core::{
    Error, InstanceId, JobExecution, ManifestId, Result, StepExecutionId,
    ledger::{Change, Destination, Fate, StoredManifest},
    store::{ChangeFilter, History, KeySearch},
};
use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{
    Ledger, may_lag,
    search::{FoundRecord, SoughtKey, is_computed, key_names},
};
use crate::key::TableKey;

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
    /// The table's database, without a password; none if that is the history's own.
    pub database: Option<String>,
    /// The input.
    pub source: String,
    /// The input's digest.
    pub sha256: String,
    /// The file that holds the record, where the input has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// That file's digest.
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

/// What became of a traced key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TraceOutcome {
    /// Its record was pinned, but not committed.
    Unprocessed,
    /// Its row was deleted.
    Deleted,
    /// Its row got back the values that it had before the instance that was corrected.
    Restored,
    /// Its record met this fate.
    #[serde(untagged)]
    Committed(Fate),
}

impl fmt::Display for TraceOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A reason why a trace may not list all that happened to a row.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum TraceGap {
    /// Runs that wrote to the table were purged.
    Purged {
        /// The last of them.
        last: InstanceId,
    },
    /// Some runs went by a key with another number of parts, or by none.
    OtherKey {
        /// One of them.
        instance: InstanceId,
        /// The parts of its key.
        key: Vec<String>,
    },
    /// Some runs computed the table's key, which only the records that reach the table have.
    ComputedKey,
}

impl fmt::Display for TraceGap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Purged { last } => write!(
                f,
                "runs on this table were purged, the last of them instance {last}, so what they \
                 did with this key is no longer known"
            ),
            Self::OtherKey { instance, key } if key.is_empty() => {
                write!(f, "runs without a key, such as instance {instance}, are not listed")
            }
            Self::OtherKey { instance, key } => write!(
                f,
                "runs that go by the key ({}), such as instance {instance}, are not listed",
                key.join(", ")
            ),
            Self::ComputedKey => f.write_str(
                "this key is computed, so records that never reached the table are not listed: \
                 those that are unprocessed, or were filtered or rejected on the way",
            ),
        }
    }
}

/// Everything that was done with the key of these parts in tables of this name, oldest first. The
/// parts are in the order of the table's key. [`trace_gaps`] says what may be missing.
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
    let table = recorded_name(table);
    let (forms, mut sought) = (history.key_forms(table)?, Vec::new());
    for stored in &forms {
        let key = SoughtKey::new(&stored.manifest, parts)?;
        sought.extend(key.map(|key| (&stored.manifest.key_form, key.encodings)));
    }
    if let Some(other) = forms.iter().max_by_key(|own| own.id).filter(|_| sought.is_empty()) {
        return Err(other_key(table, other));
    }
    let (mut traced, most) = (Vec::new(), enough.saturating_add(1).min(MANIFESTS_AT_ONCE));
    loop {
        let mut near = Vec::new();
        for (form, encodings) in &sought {
            for key in encodings {
                near.extend(history.manifests_near(&KeySearch {
                    table,
                    form,
                    key,
                    before,
                    most,
                })?);
            }
        }
        near.sort();
        near.dedup();
        for &(id, instance) in near.iter().rev().take(most) {
            if traced.len() >= enough {
                return Ok((traced, before));
            }
            for stored in history.manifests(instance)?.iter().filter(|own| own.id == id) {
                if let Some(key) = SoughtKey::new(&stored.manifest, parts)? {
                    traced.extend(trace_in(history, stored, &key)?.into_iter().rev());
                }
            }
            before = Some(id);
        }
        if near.len() < most {
            return Ok((traced, None));
        }
    }
}

/// The reasons why a [`trace`] of this key may not list all that happened to its row.
pub fn trace_gaps(history: &dyn History, table: &str, parts: &[String]) -> Result<Vec<TraceGap>> {
    let table = recorded_name(table);
    let (mut purged, mut other_key, mut is_key_computed) = (None, None, false);
    for StoredManifest { instance, manifest, .. } in history.key_forms(table)? {
        purged = purged.max(history.last_purged(table, &manifest.key_form)?);
        if SoughtKey::new(&manifest, parts)?.is_none() {
            other_key = Some(TraceGap::OtherKey { instance, key: key_names(&manifest) });
        }
        let table_key = TableKey::of(&manifest.detail)?.filter(|it| it.0.len() == parts.len());
        is_key_computed |= table_key.is_some() && is_computed(&manifest);
    }
    let purged = purged.map(|last| TraceGap::Purged { last });
    let computed = is_key_computed.then_some(TraceGap::ComputedKey);
    Ok([purged, other_key, computed].into_iter().flatten().collect())
}

/// The parts of the key that a [`trace`] in this table takes; none if nothing was loaded into it.
pub fn trace_key(history: &dyn History, table: &str) -> Result<Vec<String>> {
    let newest = history.key_forms(recorded_name(table))?.into_iter().max_by_key(|own| own.id);
    Ok(newest.map(|stored| key_names(&stored.manifest)).unwrap_or_default())
}

/// The name under which the history has the table that `database` knows as `name`. If nothing was
/// loaded into that table, it is `name` itself, which may be that of a table in another database.
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub fn traced_table(
    history: &dyn History,
    database: &batch_repository::Database,
    name: &str,
) -> Result<String> {
    match crate::ResolvedTable::find(database, name, history).map(|table| table.destination) {
        Ok(Destination::Table { name, .. }) if !history.key_forms(&name)?.is_empty() => Ok(name),
        // The other database may allow a name that this one does not.
        Ok(_) | Err(Error::Invalid(_)) => Ok(name.to_owned()),
        Err(error) => Err(error),
    }
}

fn recorded_name(table: &str) -> &str {
    table.strip_prefix("public.").unwrap_or(table)
}

impl Ledger<'_> {
    /// What this step did with the key of these parts, in each of its passes.
    pub fn trace(&self, parts: &[String]) -> Result<Vec<Traced>> {
        self.has_detail()?;
        let mut traced = Vec::new();
        for stored in self.manifests() {
            let key = SoughtKey::new(&stored.manifest, parts)?;
            let key = key.ok_or_else(|| other_key(&stored.manifest.source, stored))?;
            traced.extend(trace_in(self.history, stored, &key)?);
        }
        Ok(traced)
    }
}

fn other_key(of: &str, stored: &StoredManifest) -> Error {
    match &key_names(&stored.manifest)[..] {
        [] => Error::invalid(format!("{of} was loaded without a key")),
        key => Error::invalid(format!("the key of {of} is ({})", key.join(", ")))
            .with_hint("give one value for each part"),
    }
}

/// The reason why a record was rejected. If its file is not known, each of the input's is tried.
fn reject_reason(
    history: &dyn History,
    stored: &StoredManifest,
    record: &FoundRecord,
    file: Option<&str>,
) -> Result<Option<String>> {
    let parts = &stored.manifest.parts;
    let paths = parts.iter().filter(|_| parts.len() > 1).map(|part| part.path.as_str());
    let paths = paths.filter(|path| file.is_none_or(|file| file == *path));
    for path in std::iter::once(None).chain(paths.map(Some)) {
        let mut there = history.rejects_at(stored.visit, path, record.line)?.into_iter();
        if let Some(found) = there.find(|it| it.reject.key == record.shown_key) {
            return Ok(Some(found.reject.reason));
        }
    }
    Ok(None)
}

fn trace_in(
    history: &dyn History,
    stored: &StoredManifest,
    key: &SoughtKey,
) -> Result<Vec<Traced>> {
    let mut traced = Vec::new();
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
        traced.push(Traced {
            file,
            file_sha256: part.map(|part| part.sha256.clone()),
            line: Some(record.line).filter(|line| *line > 0),
            reason,
            changes: changes.collect::<Result<_>>()?,
            ..credited(history, stored, step, outcome)?
        });
    }
    if traced.is_empty() {
        let changes = key.changes_without_record(history, stored)?;
        if let Some(last) = changes.last() {
            let outcome = last.restored.map_or(TraceOutcome::Deleted, |_| TraceOutcome::Restored);
            traced.push(Traced { changes, ..credited(history, stored, None, outcome)? });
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
    Ok(Traced {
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
