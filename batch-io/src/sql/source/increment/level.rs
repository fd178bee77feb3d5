//! The values of a rising column, and the clock that tells which of them lie in the future.

use std::{cmp::Ordering, fmt, time::Duration};

use batch_core::{Error, Result, schema::ColumnType};
use serde::{Deserialize, Serialize};

use crate::{
    Cell, fit,
    value::{MICROS_PER_DAY, order_by_meaning, quoted},
};

/// The first day that text can give back.
const EARLIEST: i64 = -719_162 * MICROS_PER_DAY;

/// A number, date or timestamp in the rising column. It is stored as its text.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(super) struct Level(Cell<'static>);

impl Level {
    /// The level of a value that is not NULL. Text is taken for what it says.
    pub(super) fn of(value: &Cell<'_>) -> Result<Self> {
        let level = match value {
            Cell::Text(_) => [ColumnType::DECIMAL, ColumnType::TIMESTAMP, ColumnType::INSTANT]
                .into_iter()
                .find_map(|kind| fit(kind, value.borrowed()).ok().filter(|cell| !cell.is_null())),
            Cell::Null | Cell::Boolean(_) | Cell::Bytes(_) => None,
            _ => Some(value.borrowed()),
        };
        level.map(|level| Self(level.to_owned())).ok_or_else(|| {
            let value = quoted(&value.to_string());
            Error::failed(format!("an incremental read cannot tell whether {value} is new"))
                .with_hint("its column must hold numbers, dates or timestamps")
        })
    }

    pub(super) fn cell(&self) -> Cell<'static> {
        self.0.clone()
    }

    pub(super) fn compare(&self, other: &Self) -> Result<Ordering> {
        let by_value = || match (&self.0, &other.0, self.micros().zip(other.micros())) {
            (Cell::Integer(this), Cell::Integer(other), _) => Some(this.cmp(other)),
            (_, _, Some((this, other))) => Some(this.cmp(&other)),
            (this, other, None) => order_by_meaning(this, other),
        };
        match (self.infinity(), other.infinity()) {
            (0, 0) => by_value().ok_or_else(|| {
                let (this, other) = (quoted(&self.to_string()), quoted(&other.to_string()));
                Error::failed(format!(
                    "an incremental read cannot tell whether {this} comes after {other}"
                ))
                .with_hint("its column must hold either numbers, or dates and timestamps")
            }),
            (this, other) => Ok(this.cmp(&other)),
        }
    }

    /// Whether it comes after `bound`. Every level comes after no bound.
    pub(super) fn is_after(&self, bound: Option<&Self>) -> Result<bool> {
        bound.map_or(Ok(true), |bound| Ok(self.compare(bound)?.is_gt()))
    }

    /// Whether it is later than `clock`, so that rows which are written later can come before it.
    pub(super) fn is_ahead_of(&self, clock: Clock) -> bool {
        let now = if matches!(self.0, Cell::Instant(_)) { clock.utc } else { clock.zoneless };
        self.infinity() > 0 || self.micros().is_some_and(|micros| micros > now)
    }

    /// The level that is `time` earlier. A number has none.
    pub(super) fn earlier_by(&self, time: Duration) -> Option<Self> {
        let time = i64::try_from(time.as_micros()).unwrap_or(i64::MAX);
        let less = |micros: i64| micros.saturating_sub(time).max(EARLIEST);
        match self.0 {
            _ if time == 0 || self.infinity() != 0 => Some(self.clone()),
            Cell::Instant(micros) => Some(Self(Cell::Instant(less(micros)))),
            _ => self.micros().map(|micros| Self(Cell::Timestamp(less(micros)))),
        }
    }

    fn micros(&self) -> Option<i64> {
        match self.0 {
            Cell::Date(days) => Some(i64::from(days).saturating_mul(MICROS_PER_DAY)),
            Cell::Timestamp(micros) | Cell::Instant(micros) => Some(micros),
            _ => None,
        }
    }

    /// 1 above all finite levels, -1 below them, and else 0. NaN is above, as in PostgreSQL.
    fn infinity(&self) -> i8 {
        match self.0 {
            Cell::Text(_) => 1,
            _ if self.0.is_finite() => 0,
            Cell::Float(float) if float < 0.0 => -1,
            Cell::Date(i32::MIN) | Cell::Timestamp(i64::MIN) | Cell::Instant(i64::MIN) => -1,
            _ => 1,
        }
    }
}

/// A stored level that cannot be read back has a year out of range, and counts as infinity.
impl From<String> for Level {
    fn from(text: String) -> Self {
        let text = Cell::Text(text.into());
        Self::of(&text).unwrap_or(Self(text))
    }
}

impl From<Level> for String {
    fn from(level: Level) -> Self {
        level.to_string()
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The time at the source, in microseconds since 1970.
#[derive(Debug, Clone, Copy)]
pub(super) struct Clock {
    utc: i64,
    /// A value without a time zone may be in UTC or in local time, so this is the earlier of the two.
    zoneless: i64,
}

impl Clock {
    /// The clock of a place whose local time is `offset` seconds ahead of UTC.
    pub(super) fn new(utc: i64, offset: i64) -> Self {
        Self { utc, zoneless: utc + offset.min(0) * 1_000_000 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn level(text: &str) -> Level {
        text.to_owned().into()
    }

    #[test]
    fn levels_rise_by_what_they_say() {
        let numbers = ["-Infinity", "-2", "9", "9.5", "10", "NaN"];
        let times =
            ["-infinity", "2020-01-02", "2020-01-02T12:00+05:00", "2020-01-02 08:00", "infinity"];
        for pair in numbers.windows(2).chain(times.windows(2)) {
            assert!(level(pair[1]).compare(&level(pair[0])).unwrap().is_gt(), "{pair:?}");
            assert!(level(pair[0]).compare(&level(pair[1])).unwrap().is_lt(), "{pair:?}");
        }
        assert!(level("7").compare(&level("2020-01-02")).is_err());
    }

    #[test]
    fn a_time_without_a_zone_is_ahead_if_it_is_so_in_local_time() {
        let noon = MICROS_PER_DAY / 2;
        let (west, east) = (Clock::new(noon, -8 * 3600), Clock::new(noon, 8 * 3600));
        assert!(level("1970-01-01 10:00").is_ahead_of(west));
        assert!(!level("1970-01-01T10:00Z").is_ahead_of(west));
        assert!(!level("1970-01-01 10:00").is_ahead_of(east));
        assert!(level("1970-01-01 13:00").is_ahead_of(east));
    }
}
