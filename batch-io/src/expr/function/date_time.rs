//! Functions of dates and timestamps. One with a time zone counts in UTC.

use std::fmt::Write;

use batch_core::{Error, Result, nearest, schema::ColumnType};
use chrono::{Datelike, Months, NaiveDate, NaiveDateTime, TimeDelta, TimeZone, Timelike};
use chrono_tz::Tz;

use super::text;
use crate::{
    Cell, Misfit,
    expr::{
        EvalError, Type,
        convert::convert,
        node::Evaluated,
        number::{self, whole},
    },
    value::{DateTimeParts, MICROS_PER_DAY, days_of, fit_date_time, quoted, timestamp_of},
};

const SECOND: i64 = 1_000_000;
const UNITS: [&str; 8] = ["year", "quarter", "month", "week", "day", "hour", "minute", "second"];
const OTHER_PARTS: [&str; 5] = ["dow", "isodow", "doy", "isoyear", "epoch"];

fn out_of_range() -> EvalError {
    "a date lies outside the years 1 to 9999".to_owned()
}

fn local(cell: &Cell<'_>) -> Result<NaiveDateTime, EvalError> {
    cell.micros().and_then(timestamp_of).ok_or_else(out_of_range)
}

/// A value of the type of `model`. A date that has been given a time becomes a timestamp.
fn like(model: &Cell<'_>, at: Option<NaiveDateTime>) -> Evaluated<'static> {
    let at = at.filter(|at| (1..=9999).contains(&at.year())).ok_or_else(out_of_range)?;
    let micros = at.and_utc().timestamp_micros();
    Ok(match model {
        Cell::Date(_) if micros % MICROS_PER_DAY == 0 => Cell::Date(days_of(at.date())),
        Cell::Instant(_) => Cell::Instant(micros),
        _ => Cell::Timestamp(micros),
    })
}

/// An INTERVAL.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    months: i64,
    seconds: i64,
}

impl Span {
    pub(in crate::expr) fn parse(text: &str) -> Option<Self> {
        let (text, mut span) = (text.to_lowercase(), Self::default());
        let words: Vec<_> = text.split_whitespace().collect();
        for pair in words.chunks(2) {
            let [count, unit] = pair else { return None };
            let (months, seconds) = match unit.trim_end_matches('s') {
                "year" => (12, 0),
                "month" => (1, 0),
                "week" => (0, 7 * 86_400),
                "day" => (0, 86_400),
                "hour" => (0, 3_600),
                "minute" => (0, 60),
                "second" => (0, 1),
                _ => return None,
            };
            let count = i64::from(count.parse::<i32>().ok()?);
            span.months = span.months.checked_add(count * months)?;
            span.seconds = span.seconds.checked_add(count * seconds)?;
        }
        (!words.is_empty()).then_some(span)
    }

    pub(in crate::expr) fn has_time(self) -> bool {
        self.seconds % 86_400 != 0
    }

    pub(in crate::expr) fn reversed(self) -> Self {
        Self { months: self.months.saturating_neg(), seconds: self.seconds.saturating_neg() }
    }

    pub(in crate::expr) fn after(self, moment: &Cell<'_>) -> Evaluated<'static> {
        if moment.is_null() {
            return Ok(Cell::Null);
        }
        let (at, months) =
            (local(moment)?, u32::try_from(self.months.unsigned_abs()).unwrap_or(u32::MAX));
        let at = match self.months {
            0.. => at.checked_add_months(Months::new(months)),
            _ => at.checked_sub_months(Months::new(months)),
        };
        like(moment, at.and_then(|at| at.checked_add_signed(TimeDelta::try_seconds(self.seconds)?)))
    }
}

/// A number or a moment, which text may spell.
fn addend<'a>(cell: &'a Cell<'_>) -> Evaluated<'a> {
    convert(cell.borrowed(), Type::Number)
        .or_else(|error| convert(cell.borrowed(), Type::DateTime).or(Err(error)))
}

fn days_after(moment: &Cell<'_>, days: i64) -> Evaluated<'static> {
    Span { months: 0, seconds: days.saturating_mul(86_400) }.after(moment)
}

/// A number that is added to a moment counts days.
pub(in crate::expr) fn plus(left: &Cell<'_>, right: &Cell<'_>) -> Evaluated<'static> {
    match (addend(left)?, addend(right)?) {
        (Cell::Null, _) | (_, Cell::Null) => Ok(Cell::Null),
        (moment, days) | (days, moment) if !moment.is_number() => {
            days_after(&moment, whole(&days)?)
        }
        (left, right) => number::add(&left, &right),
    }
}

/// The difference of two moments is in days.
pub(in crate::expr) fn minus(left: &Cell<'_>, right: &Cell<'_>) -> Evaluated<'static> {
    match (addend(left)?, addend(right)?) {
        (Cell::Null, _) | (_, Cell::Null) => Ok(Cell::Null),
        (left, right) if left.is_number() => number::subtract(&left, &right),
        (moment, days) if days.is_number() => days_after(&moment, whole(&days)?.saturating_neg()),
        (end, start) => {
            let micros =
                (local(&end)? - local(&start)?).num_microseconds().ok_or_else(out_of_range)?;
            number::divide(&Cell::Integer(micros), &Cell::Integer(MICROS_PER_DAY))
        }
    }
}

/// The name of a part of a date in lower case, or an empty text if there is no such part.
fn known_part(name: &str) -> &'static str {
    let mut parts = UNITS.into_iter().chain(OTHER_PARTS);
    parts.find(|known| known.eq_ignore_ascii_case(name)).unwrap_or_default()
}

pub(super) fn part(unit: &str, moment: &Cell<'_>) -> Evaluated<'static> {
    let at = local(moment)?;
    let seconds = |micros| number::divide(&Cell::Integer(micros), &Cell::Integer(SECOND));
    Ok(Cell::Integer(match known_part(unit) {
        "year" => at.year().into(),
        "isoyear" => at.iso_week().year().into(),
        "quarter" => at.quarter().into(),
        "month" => at.month().into(),
        "week" => at.iso_week().week().into(),
        "day" => at.day().into(),
        "doy" => at.ordinal().into(),
        "dow" => at.weekday().num_days_from_sunday().into(),
        "isodow" => at.weekday().number_from_monday().into(),
        "hour" => at.hour().into(),
        "minute" => at.minute().into(),
        "second" => return seconds(at.and_utc().timestamp_micros().rem_euclid(60 * SECOND)),
        "epoch" => return seconds(at.and_utc().timestamp_micros()),
        _ => return Err(format!("{} is not a part of a date", quoted(unit))),
    }))
}

pub(super) fn truncate([unit, moment, _]: [Cell<'_>; 3]) -> Evaluated<'_> {
    let (unit, at) = (text::of(&unit), local(&moment)?);
    let first_of = |month| NaiveDate::from_ymd_opt(at.year(), month, 1).map(NaiveDateTime::from);
    let time = |hour, minute, second| at.date().and_hms_opt(hour, minute, second);
    let start = match known_part(unit) {
        "year" => first_of(1),
        "quarter" => first_of(at.quarter() * 3 - 2),
        "month" => first_of(at.month()),
        "week" => at.date().week(chrono::Weekday::Mon).checked_first_day().map(NaiveDateTime::from),
        "day" => time(0, 0, 0),
        "hour" => time(at.hour(), 0, 0),
        "minute" => time(at.hour(), at.minute(), 0),
        "second" => time(at.hour(), at.minute(), at.second()),
        _ => return Err(format!("{} is not a unit of time", quoted(unit))),
    };
    like(&moment, start)
}

pub(super) fn make_date([year, month, day]: [Cell<'_>; 3]) -> Evaluated<'_> {
    let (year, month, day) = (whole(&year)?, whole(&month)?, whole(&day)?);
    let date = || {
        NaiveDate::from_ymd_opt(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?)
    };
    let date = date().ok_or_else(|| format!("there is no date {year}-{month:02}-{day:02}"))?;
    like(&Cell::Date(0), Some(date.into()))
}

pub(super) fn format([moment, format, _]: [Cell<'_>; 3]) -> Evaluated<'_> {
    let (format, mut out) = (text::of(&format), String::new());
    write!(out, "{}", local(&moment)?.format(format))
        .map_err(|_| format!("{} is not a date format", quoted(format)))?;
    Ok(Cell::Text(out.into()))
}

pub(super) fn parse<const TIME: bool>([text, format, _]: [Cell<'_>; 3]) -> Evaluated<'_> {
    let (text, format) = (text::of(&text).trim(), text::of(&format));
    let kind = if TIME { ColumnType::TIMESTAMP } else { ColumnType::Date };
    match DateTimeParts::parse_as(text, format) {
        _ if text.is_empty() => Ok(Cell::Null),
        Some(moment) => fit_date_time(kind, moment).map_err(|misfit| misfit.cause(text, kind)),
        None => Err(format!("{} is not a {kind} like {format}", quoted(text))),
    }
}

/// A local time in `zone` as a moment, or the other way round.
pub(in crate::expr) fn at_zone(moment: &Cell<'_>, zone: Tz) -> Evaluated<'static> {
    match moment {
        Cell::Null => Ok(Cell::Null),
        Cell::Instant(_) => {
            like(&Cell::Timestamp(0), Some(zone.from_utc_datetime(&local(moment)?).naive_local()))
        }
        _ => match zone.from_local_datetime(&local(moment)?).single() {
            Some(at) => like(&Cell::Instant(0), Some(at.naive_utc())),
            None => Err(Misfit::ClockChange.cause(&moment.to_string(), ColumnType::INSTANT)),
        },
    }
}

pub(in crate::expr) fn zone(name: &str) -> Result<Tz> {
    name.parse().map_err(|_| {
        let near = nearest(name, chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name()));
        Error::invalid(format!("{name:?} is not a time zone"))
            .with_hint(format!("name one such as '{}'", near.unwrap_or("Europe/Berlin")))
    })
}

fn check_among(word: &str, words: &[&str]) -> Result<()> {
    if words.iter().any(|known| known.eq_ignore_ascii_case(word)) {
        return Ok(());
    }
    Err(Error::invalid(format!("{word:?} is not a unit here"))
        .with_hint(format!("there are {}", words.join(", "))))
}

pub(super) fn check_unit(unit: &str) -> Result<()> {
    check_among(unit, &UNITS)
}

pub(super) fn check_part(unit: &str) -> Result<()> {
    check_among(unit, &[&UNITS[..], &OTHER_PARTS].concat())
}
