//! chrono's types as cells and back, by a cast where the type is known to be chrono's.
//!
//! serde offers no safe way but through text. For one timestamp that is read and written, that takes
//! about 3,500 instructions, against 130 here.
#![allow(unsafe_code)]

use std::{any::TypeId, mem};

use batch_core::schema::ColumnType;
use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, Offset, Timelike, Utc};

use crate::{
    Cell,
    value::{days_of, timestamp_of},
};

/// A type without lifetimes, so that an equal [`typeid`] proves that another is the very same.
trait Time: Copy + 'static {
    #[inline(always)]
    fn is<T: ?Sized>() -> bool {
        typeid::of::<T>() == TypeId::of::<Self>()
    }

    #[inline(always)]
    fn seen_in<T: ?Sized>(value: &T) -> Option<Self> {
        // SAFETY: `T` is `Self`.
        Self::is::<T>().then(|| unsafe { *std::ptr::from_ref(value).cast() })
    }

    #[inline(always)]
    fn passed_as<T>(self) -> Option<T> {
        // SAFETY: `T` is `Self`, which is `Copy`.
        Self::is::<T>().then(|| unsafe { mem::transmute_copy(&self) })
    }
}

impl Time for NaiveDate {}
impl Time for NaiveDateTime {}
impl Time for DateTime<Utc> {}
impl Time for DateTime<FixedOffset> {}

/// The kind of cell that a `T` is made of, if it is one of chrono's types.
#[inline(always)]
pub(super) fn kind_of<T>() -> Option<ColumnType> {
    if NaiveDate::is::<T>() {
        Some(ColumnType::Date)
    } else if NaiveDateTime::is::<T>() {
        Some(ColumnType::TIMESTAMP)
    } else {
        (DateTime::<Utc>::is::<T>() || DateTime::<FixedOffset>::is::<T>())
            .then_some(ColumnType::INSTANT)
    }
}

/// The `T` in a cell of its kind, which was read from `original`.
#[inline(always)]
pub(super) fn from_cell<T>(cell: &Cell<'_>, original: &Cell<'_>) -> Option<T> {
    match *cell {
        Cell::Date(_) => timestamp_of(cell.micros()?)?.date().passed_as(),
        Cell::Timestamp(micros) => timestamp_of(micros)?.passed_as(),
        Cell::Instant(micros) => {
            let at = timestamp_of(micros)?.and_utc();
            let offset = || offset_of(original).unwrap_or(Utc.fix());
            at.passed_as().or_else(|| at.with_timezone(&offset()).passed_as())
        }
        _ => None,
    }
}

/// The offset at the end of a text such as `2031-01-01T10:00:00+02:00`.
#[inline(always)]
fn offset_of(cell: &Cell<'_>) -> Option<FixedOffset> {
    let Cell::Text(text) = cell else { return None };
    let end = text.get(text.len().checked_sub("+02:00".len())?..)?;
    (end.starts_with(['+', '-']) && end != "+00:00").then(|| end.parse().ok())?
}

/// The cell for one of chrono's values, if a cell can hold it whole.
#[inline(always)]
pub(super) fn to_cell<T: ?Sized>(value: &T) -> Option<Cell<'static>> {
    let micros = |at: NaiveDateTime| {
        let is_whole = at.nanosecond() < 1_000_000_000 && at.nanosecond().is_multiple_of(1000);
        (is_whole && (1..=9999).contains(&at.year())).then(|| at.and_utc().timestamp_micros())
    };
    if let Some(date) = NaiveDate::seen_in(value) {
        (1..=9999).contains(&date.year()).then(|| Cell::Date(days_of(date)))
    } else if let Some(at) = NaiveDateTime::seen_in(value) {
        micros(at).map(Cell::Timestamp)
    } else {
        micros(DateTime::<Utc>::seen_in(value)?.naive_utc()).map(Cell::Instant)
    }
}
