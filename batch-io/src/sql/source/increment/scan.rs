//! Choosing the rows of a fresh incremental read, as they come.

use std::{cmp::Ordering, collections::BTreeSet};

use batch_core::{Error, Result};

use super::{
    bounds::{Bounds, Extent, has},
    level::{Clock, Level},
};

/// The most values in the future that are remembered for a target without a key.
const MOST_LISTED: usize = 1_000;

/// How far the bound may advance.
pub(super) enum Advance {
    /// To the last row that is read, since the source's writers commit in the order of their values.
    ToLastRow,
    /// To this value. Beyond it, an open transaction may still add rows.
    To(Option<Level>),
}

/// A fresh incremental read while its rows arrive.
pub(super) struct Scan {
    /// The read's bounds, in which `to` and `copied` are still those of the earlier read.
    pub(super) bounds: Bounds,
    pub(super) advance: Advance,
    pub(super) clock: Clock,
    pub(super) takes_repeats: bool,
    column: String,
    extent: Extent,
    /// The values so far by which a later read will skip a row. Each must occur only once.
    met: BTreeSet<String>,
    last_is_tied: bool,
    /// How many rows were in the future, and how many of those were left for later.
    ahead: u64,
    postponed: u64,
}

impl Scan {
    pub(super) fn new(bounds: Bounds, column: &str, takes_repeats: bool, clock: Clock) -> Self {
        let skipped = if takes_repeats { BTreeSet::new() } else { bounds.copied.clone() };
        Self {
            bounds,
            advance: Advance::ToLastRow,
            clock,
            column: column.to_owned(),
            takes_repeats,
            extent: Extent { skipped, ..Extent::default() },
            met: BTreeSet::new(),
            last_is_tied: false,
            ahead: 0,
            postponed: 0,
        }
    }

    /// Whether the row with this value is read.
    pub(super) fn admit(&mut self, level: Option<Level>) -> Result<bool> {
        match level {
            None if self.takes_repeats => self.bounds.starts_before(None),
            None => Err(may_tie(&self.column, "is NULL in a row")),
            Some(level) if self.takes_repeats => self.admit_with_repeats(level),
            Some(level) => self.admit_once(level),
        }
    }

    fn admit_with_repeats(&mut self, level: Level) -> Result<bool> {
        if !self.bounds.starts_before(Some(&level))? {
            return Ok(false);
        }
        if !level.is_ahead_of(self.clock) {
            return self.raise_last(level).map(|()| true);
        }
        self.ahead += 1;
        let (least, greatest) =
            self.extent.ahead.get_or_insert_with(|| (level.clone(), level.clone()));
        if level.compare(least)?.is_lt() {
            *least = level;
        } else if level.compare(greatest)?.is_gt() {
            *greatest = level;
        }
        Ok(true)
    }

    fn admit_once(&mut self, level: Level) -> Result<bool> {
        let against_start =
            self.bounds.from.as_ref().map(|from| level.compare(from)).transpose()?;
        if against_start == Some(Ordering::Less) {
            return Ok(false);
        }
        if against_start == Some(Ordering::Equal) || has(&self.extent.skipped, &level) {
            return self.meet(&level).map(|()| false);
        }
        if level.is_ahead_of(self.clock) {
            let Extent { listed, skipped, .. } = &mut self.extent;
            if listed.len() + skipped.len() >= MOST_LISTED {
                self.postponed += 1;
                return Ok(false);
            }
            listed.insert(level.to_string());
            return self.meet(&level).map(|()| true);
        }
        match &self.advance {
            Advance::To(limit) if level.is_after(limit.as_ref())? => Ok(false),
            Advance::To(_) | Advance::ToLastRow => self.raise_last(level).map(|()| true),
        }
    }

    fn raise_last(&mut self, level: Level) -> Result<()> {
        match self.extent.last.as_ref().map(|last| level.compare(last)).transpose()? {
            Some(Ordering::Less) => {}
            Some(Ordering::Equal) => self.last_is_tied = true,
            Some(Ordering::Greater) | None => {
                (self.extent.last, self.last_is_tied) = (Some(level), false);
            }
        }
        Ok(())
    }

    fn meet(&mut self, level: &Level) -> Result<()> {
        if self.met.insert(level.to_string()) { Ok(()) } else { Err(self.tie_at(level)) }
    }

    fn tie_at(&self, level: &Level) -> Error {
        may_tie(&self.column, &format!("is {level} in several rows"))
    }

    /// The bounds to pin, once all rows have come.
    pub(super) fn finish(self, notes: &mut Vec<String>) -> Result<Bounds> {
        if let Some(last) = &self.extent.last
            && self.last_is_tied
            && !self.takes_repeats
        {
            return Err(self.tie_at(last));
        }
        let Self { bounds, advance, extent, column, ahead, postponed, .. } = self;
        let reached = match advance {
            Advance::ToLastRow => extent.last.clone(),
            Advance::To(limit) => limit,
        };
        let to = match reached {
            Some(reached) if reached.is_after(bounds.to.as_ref())? => Some(reached),
            _ => bounds.to,
        };
        let mut copied = BTreeSet::new();
        for value in extent.skipped.union(&extent.listed) {
            if Level::from(value.clone()).is_after(to.as_ref())? {
                copied.insert(value.clone());
            }
        }
        if ahead > 0 {
            notes.push(format!(
                "rows whose {column} is in the future, which each run reads: {ahead}"
            ));
        }
        if postponed > 0 {
            notes.push(format!("rows that wait until their {column} has passed: {postponed}"));
        }
        Ok(Bounds { to, copied, extent: Some(extent), ..bounds })
    }
}

/// The refusal of a column that does not tell rows apart, as `how` says, for a target without a key.
pub(super) fn may_tie(column: &str, how: &str) -> Error {
    let message = format!(
        "the incremental column {column} {how}, and the target has no key, so a row that comes \
         later with the same value would be missed"
    );
    Error::invalid(message).with_hint(
        "give the target a key; for a target that is no table and can take a row twice, set an overlap",
    )
}
