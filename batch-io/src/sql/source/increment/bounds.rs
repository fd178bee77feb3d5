//! What a manifest keeps of an incremental read: which rows it took, and where the next one starts.

use std::{cmp::Ordering, collections::BTreeSet};

use batch_core::{Result, ledger::Manifest};
use serde::{Deserialize, Serialize};

use super::level::Level;
use crate::input::pin::INCREMENT;

/// The range of one incremental read. This is a stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Bounds {
    /// The digest of what is read, and of the table that it goes to.
    pub(super) series: String,
    /// Version 0.1 stored none.
    #[serde(default)]
    pub(super) route: Option<Route>,
    /// Where this read started; nothing if at the first row.
    pub(super) from: Option<Level>,
    /// Whether the rows that are at `from`, or have no value, are read again. One may have come since,
    /// and a key makes it harmless.
    pub(super) repeats: bool,
    /// Where the next read starts. No row can appear below it any more.
    pub(super) to: Option<Level>,
    /// The values beyond `to` that a target without a key has been given already.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) copied: BTreeSet<String>,
    /// Version 0.1 stored none. It read up to `to`, even if that was in the future.
    #[serde(default)]
    pub(super) extent: Option<Extent>,
}

/// Where rows come from and go to, without the query's text and the rising column.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Route {
    /// The digest of the source's database, the query's values and the target's table.
    pub(super) digest: String,
    /// The source's table; nothing for a query.
    pub(super) table: Option<String>,
}

impl Route {
    /// Whether reads on the two routes can have the same rows.
    pub(super) fn may_overlap(&self, other: &Self) -> bool {
        let tables = self.table.as_ref().zip(other.table.as_ref());
        self.digest == other.digest && tables.is_none_or(|(one, other)| one == other)
    }
}

/// The rows after `from` that a read took.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Extent {
    /// The greatest value that was not in the future.
    pub(super) last: Option<Level>,
    /// For a target with a key, the least and greatest value that was in the future.
    pub(super) ahead: Option<(Level, Level)>,
    /// For a target without one, each value that was in the future.
    pub(super) listed: BTreeSet<String>,
    /// The values that were left out, since an earlier read had listed them.
    pub(super) skipped: BTreeSet<String>,
}

impl Bounds {
    pub(super) fn of(manifest: &Manifest) -> Result<Option<Self>> {
        manifest.detail.get(INCREMENT)
    }

    pub(super) fn extent(&self) -> Extent {
        self.extent.clone().unwrap_or_else(|| Extent { last: self.to.clone(), ..Extent::default() })
    }

    /// Whether a row with this value is within the lower bound.
    pub(super) fn starts_before(&self, level: Option<&Level>) -> Result<bool> {
        let Some(from) = &self.from else { return Ok(true) };
        Ok(match level.map(|level| level.compare(from)).transpose()? {
            Some(Ordering::Less) => false,
            Some(Ordering::Equal) | None => self.repeats,
            Some(Ordering::Greater) => true,
        })
    }

    /// The range in words, unless it is empty.
    pub(super) fn describe(&self, column: &str) -> Option<String> {
        let word = if self.repeats { "from" } else { "after" };
        let from = self.from.as_ref().map(|from| format!(" {word} {from}")).unwrap_or_default();
        let last = self.extent().last.or_else(|| self.to.clone())?;
        Some(format!("rows with {column}{from} up to {last}"))
    }

    /// Whether the read took a row with this value.
    pub(super) fn contains(&self, level: Option<&Level>) -> Result<bool> {
        let is_within_start = self.starts_before(level)?;
        let Some(level) = level.filter(|_| is_within_start) else { return Ok(is_within_start) };
        let Some(extent) = &self.extent else { return Ok(!level.is_after(self.to.as_ref())?) };
        if has(&extent.skipped, level) {
            return Ok(false);
        }
        if !level.is_after(extent.last.as_ref())? || has(&extent.listed, level) {
            return Ok(true);
        }
        let Some((least, greatest)) = &extent.ahead else { return Ok(false) };
        Ok(level.compare(least)?.is_ge() && level.compare(greatest)?.is_le())
    }
}

/// Whether `values`, which are nearly always none, have this one.
pub(super) fn has(values: &BTreeSet<String>, level: &Level) -> bool {
    !values.is_empty() && values.contains(&level.to_string())
}
