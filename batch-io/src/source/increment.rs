//! Reading only the rows that are new since the job last completed.

use std::{cmp::Ordering, time::Duration};

use batch_core::{
    BatchStatus, ColumnType, Context, Destination, Error, ExecutionContext, InstanceFilter,
    Manifest, Result, Wants,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Cell, fit, table::order, value::quoted};

const NAME: &str = "increment";
const PAGE: usize = 20;

/// Says which rows of a table or query are new.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Incremental {
    /// A column of numbers, dates or timestamps that rises whenever a row is added or changed.
    pub column: String,
    /// How far before the last run's greatest value to start, for transactions that were still open.
    #[serde(skip)]
    pub overlap: Duration,
}

/// The rows of one run. It is pinned, and the next run starts from it once the instance is complete.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Bounds {
    /// The digest of what is read, and of the table that it goes to.
    series: String,
    pub(super) from: Option<String>,
    /// Whether the rows that are at `from`, or have no value, are read again. One may have come since,
    /// and a key makes it harmless.
    repeats: bool,
    /// The greatest value that this run or an earlier one has seen.
    to: Option<String>,
    /// Set when it comes from a manifest, so that `to` moves no more.
    #[serde(skip)]
    is_fixed: bool,
}

impl Bounds {
    /// The bounds that follow those of the last complete run of `selection`.
    pub(super) fn next(
        cx: &Context,
        rule: &Incremental,
        selection: &str,
        is_unique: bool,
        wants: &Wants,
    ) -> Result<Self> {
        let table = wants.destination.as_ref().filter(|it| matches!(it, Destination::Table { .. }));
        if table.is_some() && wants.key.is_empty() && !rule.overlap.is_zero() {
            return Err(Error::invalid(
                "an overlap reads rows again, which without a key would be added twice",
            )
            .with_hint("give the target a key"));
        }
        let series =
            hex::encode(Sha256::digest(format!("{selection}\n{}\n{table:?}", rule.column)));
        // A table that is yet to be created has none of the earlier rows.
        let is_new = table.is_some() && wants.columns.is_empty();
        let to = if is_new { None } else { Self::last(cx, &series)?.and_then(|last| last.to) };
        let from = to.as_deref().map(|to| earlier(to, rule)).transpose()?;
        let repeats = !rule.overlap.is_zero() || (!wants.key.is_empty() && !is_unique);
        Ok(Self { series, from, repeats, to, is_fixed: false })
    }

    fn last(cx: &Context, series: &str) -> Result<Option<Self>> {
        let mut filter = InstanceFilter {
            job: Some(cx.job.clone()),
            status: Some(BatchStatus::Completed),
            limit: Some(PAGE),
            ..InstanceFilter::default()
        };
        loop {
            let instances = cx.history.instances(&filter)?;
            for instance in &instances {
                let visits = cx.history.visits(instance.id)?;
                let is_loaded = |id| {
                    visits
                        .iter()
                        .any(|it| it.manifest == Some(id) && it.status == BatchStatus::Completed)
                };
                for stored in cx.history.manifests(instance.id)?.iter().rev() {
                    let bounds =
                        Self::of(&stored.manifest)?.filter(|bounds| bounds.series == series);
                    if bounds.is_some() && stored.step == cx.step && is_loaded(stored.id) {
                        return Ok(bounds);
                    }
                }
            }
            let Some(oldest) = instances.get(PAGE - 1) else { return Ok(None) };
            filter.before = Some(oldest.id);
        }
    }

    pub(super) fn of(manifest: &Manifest) -> Result<Option<Self>> {
        Ok(manifest.detail.get(NAME)?.map(|bounds| Self { is_fixed: true, ..bounds }))
    }

    /// Adds it to a fresh manifest.
    pub(super) fn pin(
        &self,
        column: &str,
        notes: &mut Vec<String>,
        detail: &mut ExecutionContext,
    ) -> Result<()> {
        let from = self
            .from
            .as_ref()
            .map(|from| format!(" {} {from}", if self.repeats { "from" } else { "after" }));
        notes.extend(
            self.to
                .as_ref()
                .map(|to| format!("rows with {column}{} up to {to}", from.unwrap_or_default())),
        );
        detail.put(NAME, self)
    }

    /// Whether the row with this value is read.
    pub(super) fn admit(&mut self, value: &Cell<'_>) -> Result<bool> {
        if value.is_null() {
            return Ok(self.from.is_none() || self.repeats);
        }
        let against = |bound: &str| {
            order(&Cell::text(bound), value).ok_or_else(|| {
                let (value, bound) = (quoted(&value.to_string()), quoted(bound));
                Error::failed(format!(
                    "an incremental read cannot tell whether {value} comes after {bound}"
                ))
                .with_hint("its column must hold numbers, dates or timestamps")
            })
        };
        match self.from.as_deref().map(against).transpose()? {
            Some(Ordering::Less) => return Ok(false),
            Some(Ordering::Equal) => return Ok(self.repeats),
            Some(Ordering::Greater) | None => {}
        }
        let is_beyond = match &self.to {
            Some(to) => against(to)?.is_gt(),
            None => against(&value.to_string()).map(|_| true)?,
        };
        if is_beyond && !self.is_fixed {
            self.to = value.to_text();
        }
        Ok(!(is_beyond && self.is_fixed))
    }
}

fn earlier(to: &str, rule: &Incremental) -> Result<String> {
    if rule.overlap.is_zero() {
        return Ok(to.to_owned());
    }
    let overlap = i64::try_from(rule.overlap.as_micros()).unwrap_or(i64::MAX);
    // The first day that text can give back.
    let less =
        |micros: i64| micros.saturating_sub(overlap).max(-719_162 * crate::value::MICROS_PER_DAY);
    let mut moments = [ColumnType::TIMESTAMP, ColumnType::INSTANT]
        .into_iter()
        .map(|kind| fit(kind, Cell::text(to)));
    match moments.find_map(Result::ok) {
        Some(Cell::Timestamp(micros)) => Ok(Cell::Timestamp(less(micros)).to_string()),
        Some(Cell::Instant(micros)) => Ok(Cell::Instant(less(micros)).to_string()),
        _ => Err(Error::invalid(format!(
            "an overlap needs dates or timestamps, but {} has {}",
            rule.column,
            quoted(to)
        ))),
    }
}
