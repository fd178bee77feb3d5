//! Dates and times, read and written without going through a format string.

use batch_core::{Error, Result, schema::ColumnType};
use chrono::{
    DateTime, Datelike, Month, NaiveDate, NaiveDateTime,
    format::{Fixed, Item, Numeric, Parsed, StrftimeItems, parse_and_remainder},
};
use serde::{Deserialize, Serialize};

pub(crate) const MICROS_PER_DAY: i64 = 86_400_000_000;
/// The days of the years 1 to 9999, which text can give back.
pub(crate) const DAYS: std::ops::RangeInclusive<i64> = -719_162..=2_932_896;
const EPOCH_FROM_COMMON_ERA: i32 = 719_163;
/// The calendar repeats after 400 years, which have so many days.
const DAYS_PER_CYCLE: i32 = 146_097;
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";

/// Whether a column of this type holds dates or timestamps.
pub(crate) fn is_date_time(kind: ColumnType) -> bool {
    matches!(kind, ColumnType::Date | ColumnType::Timestamp { .. } | ColumnType::Instant { .. })
}

/// Which comes first in `03/04/2026`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// A date, with the time and offset that its text gave.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct DateTimeParts {
    pub(crate) days: i32,
    /// Nanoseconds since midnight.
    pub(crate) time: Option<i64>,
    /// Seconds ahead of UTC.
    pub(crate) offset: Option<i32>,
}

impl DateTimeParts {
    /// Reads the spellings that can mean one thing only, and with an `order` also `03/04/2026`.
    #[inline]
    pub(crate) fn parse(text: &str, order: Option<DateOrder>) -> Option<Self> {
        let mut rest = Cursor(text.as_bytes());
        let date = rest.iso_date().or_else(|| rest.other_date(order))?;
        Self::with_rest(date, rest)
    }

    /// The day of XML Schema's `2026-01-14+01:00` or `2026-01-14Z`, as it is written.
    pub(super) fn parse_zoned_date(text: &str) -> Option<Self> {
        const FARTHEST_ZONE: i32 = 14 * 3600;
        let mut rest = Cursor(text.as_bytes());
        let days = days_of(rest.iso_date()?);
        let is_zone = matches!(rest.0, [b'Z'] | [b'+' | b'-', _, _, b':', _, _])
            && rest.offset()?.abs() <= FARTHEST_ZONE;
        is_zone.then_some(Self { days, time: None, offset: None })
    }

    /// Reads a day whose year has a sign, as ISO 8601 writes the years outside 1 to 9999:
    /// `-0043-03-15` or `+10000-01-01`. A time may follow.
    pub(super) fn parse_signed_year(text: &str) -> Option<Self> {
        /// The years of which microseconds since 1970 can count every moment.
        const WITH_TIMES: std::ops::RangeInclusive<i32> = -290_307..=294_246;
        let mut rest = Cursor(text.as_bytes());
        let sign = if rest.skip(b'-') { -1 } else { rest.skip(b'+').then_some(1)? };
        let year = sign * rest.number(4, 7)? as i32;
        let mut part = || rest.skip(b'-').then(|| rest.number(2, 2))?;
        let in_cycle = NaiveDate::from_ymd_opt(year.rem_euclid(400), part()?, part()?)?;
        let moment = Self::with_rest(in_cycle, rest)?;
        let days = i64::from(year.div_euclid(400)) * i64::from(DAYS_PER_CYCLE);
        let days = i32::try_from(days + i64::from(moment.days)).ok()?;
        let is_in_range = moment.time.is_none() || WITH_TIMES.contains(&year);
        is_in_range.then_some(Self { days, ..moment })
    }

    /// Reads a strftime format. A time may follow a format that has none.
    pub(crate) fn parse_as(text: &str, format: &str) -> Option<Self> {
        let mut parsed = Parsed::new();
        let rest = StrftimeItems::new(format)
            .try_fold(text, |rest, item| take_item(&mut parsed, rest, item))?;
        // `%Y` takes the 31 of 14/01/31 for a year of the first century.
        if parsed.year().is_some_and(|year| year < 1000 && !text.contains(&format!("{year:04}"))) {
            return None;
        }
        let has_time =
            parsed.hour_mod_12().or(parsed.minute()).is_some() || parsed.timestamp().is_some();
        if !has_time && parsed.offset().is_none() {
            let date =
                parsed.to_naive_date().ok().filter(|date| (1..=9999).contains(&date.year()))?;
            return Self::with_rest(date, Cursor(rest.as_bytes()));
        }
        if parsed.minute().is_none() && parsed.hour_mod_12().is_some() {
            parsed.set_minute(0).ok()?;
        }
        let local = parsed.to_naive_datetime_with_offset(parsed.offset().unwrap_or(0)).ok()?;
        let moment = Self::local(local).filter(|_| rest.is_empty())?;
        Some(Self { offset: parsed.offset().or(parsed.timestamp().map(|_| 0)), ..moment })
    }

    fn local(at: NaiveDateTime) -> Option<Self> {
        let time = (at.time() - chrono::NaiveTime::MIN).num_nanoseconds()?;
        let in_range = (1..=9999).contains(&at.year()) && time < MICROS_PER_DAY * 1000;
        in_range.then_some(Self { days: days_of(at.date()), time: Some(time), offset: None })
    }

    #[inline]
    fn with_rest(date: NaiveDate, mut rest: Cursor<'_>) -> Option<Self> {
        let days = days_of(date);
        if rest.0.is_empty() {
            return Some(Self { days, time: None, offset: None });
        }
        rest.skip(b',');
        (rest.skip(b' ') || rest.skip(b'T')).then_some(())?;
        // SQL Server pads hours and days with a space.
        rest.skip(b' ');
        let time = Some(rest.time()?);
        let offset = if rest.0.is_empty() { None } else { Some(rest.offset()?) };
        rest.0.is_empty().then_some(Self { days, time, offset })
    }
}

/// Parses one item of a format, and returns the rest of the text.
fn take_item<'a>(parsed: &mut Parsed, text: &'a str, item: Item<'_>) -> Option<&'a str> {
    match item {
        // chrono would take `%f` for a count of nanoseconds, and not for a fraction.
        Item::Numeric(Numeric::Nanosecond, _) => {
            let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
            let scale = 10_i64.pow(9_usize.checked_sub(digits.len())? as u32);
            parsed.set_nanosecond(digits.parse::<i64>().ok()? * scale).ok().map(|()| rest)
        }
        // chrono would skip any zone's name. Most names stand for several zones, so only UTC is read.
        Item::Fixed(Fixed::TimezoneName) => {
            let rest = ["UTC", "GMT", "Z"].iter().find_map(|name| text.strip_prefix(name))?;
            parsed.set_offset(0).ok().map(|()| rest)
        }
        _ => parse_and_remainder(parsed, text, [item].into_iter()).ok(),
    }
}

pub(crate) fn check_date_format(format: &str) -> Result<()> {
    if format.contains('%') && StrftimeItems::new(format).parse().is_ok() {
        return Ok(());
    }
    Err(Error::invalid(format!("{format:?} is not a date format"))
        .with_hint("write it as for strftime, such as %d/%m/%Y"))
}

struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    #[inline]
    fn skip(&mut self, byte: u8) -> bool {
        let found = self.0.first() == Some(&byte);
        self.0 = &self.0[usize::from(found)..];
        found
    }

    fn skip_word(&mut self, word: &str) -> bool {
        let found =
            self.0.get(..word.len()).is_some_and(|w| w.eq_ignore_ascii_case(word.as_bytes()));
        self.0 = &self.0[if found { word.len() } else { 0 }..];
        found
    }

    /// A number of `least` to `most` digits.
    #[inline(always)]
    fn number(&mut self, least: usize, most: usize) -> Option<u32> {
        let (mut value, mut length) = (0, 0);
        while length < most && self.0.get(length).is_some_and(u8::is_ascii_digit) {
            value = value * 10 + u32::from(self.0[length] - b'0');
            length += 1;
        }
        (length >= least).then(|| {
            self.0 = &self.0[length..];
            value
        })
    }

    #[inline]
    fn iso_date(&mut self) -> Option<NaiveDate> {
        let mut rest = Cursor(self.0);
        let year = rest.number(4, 4)?;
        let separator = *rest.0.first().filter(|byte| b"-/.".contains(byte))?;
        rest.skip(separator);
        // 2026.1.2 is more often a version.
        let least = if separator == b'.' { 2 } else { 1 };
        let month = rest.number(least, 2)?;
        rest.skip(separator).then_some(())?;
        let date = calendar(year, month, rest.number(least, 2)?)?;
        self.0 = rest.0;
        Some(date)
    }

    /// `Jan 2, 2026`, `2 January 2026`, `02-Jan-2026`, `02JAN2026`, `02.01.2026` or `02/01/2026`.
    fn other_date(&mut self, order: Option<DateOrder>) -> Option<NaiveDate> {
        let starts_with_letter = self.0.first().is_some_and(u8::is_ascii_alphabetic);
        let mut is_weekday = |day: &str| self.skip_word(day) || self.skip_word(&day[..3]);
        if starts_with_letter && WEEKDAYS.split(' ').any(&mut is_weekday) {
            self.skip(b',');
            self.skip(b' ').then_some(())?;
        }
        let Some(first) = self.number(1, 2) else {
            let month = self.month()?;
            self.skip(b'.');
            self.skip(b' ').then_some(())?;
            self.skip(b' ');
            let day = self.number(1, 2)?;
            self.skip(b',');
            self.skip(b' ').then_some(())?;
            return calendar(self.number(4, 4)?, month, day);
        };
        if let Some(month) = self.month() {
            return calendar(self.number(4, 4)?, month, first);
        }
        let separator = *self.0.first().filter(|byte| b"-/. ".contains(byte))?;
        self.skip(separator);
        let (month, day) = match (self.month(), separator) {
            (Some(month), _) => (month, first),
            (None, b' ') => return None,
            // No country puts the month first between points.
            (None, b'.') => (self.number(1, 2)?, first),
            (None, _) => match (self.number(1, 2)?, order?) {
                (second, DateOrder::DayFirst) => (second, first),
                (second, DateOrder::MonthFirst) => (first, second),
            },
        };
        self.skip(separator).then_some(())?;
        calendar(self.number(4, 4)?, month, day)
    }

    fn month(&mut self) -> Option<u32> {
        self.0.first().filter(|byte| byte.is_ascii_alphabetic())?;
        let mut is_named = |month: Month| {
            self.skip_word(month.name())
                || (month == Month::September && self.skip_word("sept"))
                || self.skip_word(&month.name()[..3])
        };
        (1..=12).find(|number| Month::try_from(*number as u8).is_ok_and(&mut is_named))
    }

    #[inline]
    fn time(&mut self) -> Option<i64> {
        let mut hour = self.number(1, 2)?;
        self.skip(b':').then_some(())?;
        let minute = self.number(2, 2)?;
        let (mut second, mut nanos) = (0, 0);
        if self.skip(b':') {
            second = self.number(2, 2)?;
            if self.skip(b'.') || self.skip(b',') {
                let before = self.0.len();
                nanos = self.number(1, 9)? * 10_u32.pow(9 - (before - self.0.len()) as u32);
            }
        }
        if !self.0.is_empty() {
            _ = self.skip(b' ') || self.skip_word("\u{202f}");
            let afternoon = self.skip_word("pm");
            if afternoon || self.skip_word("am") {
                (1..=12).contains(&hour).then_some(())?;
                hour = hour % 12 + if afternoon { 12 } else { 0 };
                self.skip(b' ');
            }
        }
        (hour < 24 && minute < 60 && second < 60).then(|| {
            i64::from(hour * 3600 + minute * 60 + second) * 1_000_000_000 + i64::from(nanos)
        })
    }

    fn offset(&mut self) -> Option<i32> {
        if ["z", "utc", "gmt"].iter().any(|word| self.skip_word(word)) {
            return Some(0);
        }
        let sign = if self.skip(b'-') { -1 } else { self.skip(b'+').then_some(1)? };
        let mut seconds = self.number(2, 2).filter(|hours| *hours < 24)? * 3600;
        for unit in [60, 1] {
            if !self.0.is_empty() {
                self.skip(b':');
                seconds += self.number(2, 2).filter(|count| *count < 60)? * unit;
            }
        }
        Some(sign * seconds as i32)
    }
}

#[inline]
fn calendar(year: u32, month: u32, day: u32) -> Option<NaiveDate> {
    NaiveDate::from_ymd_opt(year as i32, month, day).filter(|_| year > 0)
}

/// Days since 1970-01-01.
#[inline]
pub(crate) fn days_of(date: NaiveDate) -> i32 {
    date.num_days_from_ce() - EPOCH_FROM_COMMON_ERA
}

#[inline]
fn date_of(days: i32) -> Option<NaiveDate> {
    NaiveDate::from_num_days_from_ce_opt(days.checked_add(EPOCH_FROM_COMMON_ERA)?)
}

#[inline]
pub(crate) fn timestamp_of(micros: i64) -> Option<NaiveDateTime> {
    DateTime::from_timestamp_micros(micros).map(|at| at.naive_utc())
}

#[inline]
fn pair(number: u32) -> [u8; 2] {
    [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8]
}

pub(super) fn write_date(days: i32, out: &mut Vec<u8>) {
    match date_of(days) {
        Some(date) if (1..=9999).contains(&date.year()) => {
            let year = date.year() as u32;
            let ([a, b], [c, d]) = (pair(year / 100), pair(year % 100));
            let ([e, f], [g, h]) = (pair(date.month()), pair(date.day()));
            out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
        }
        _ if days == i32::MAX => out.extend_from_slice(b"infinity"),
        _ if days == i32::MIN => out.extend_from_slice(b"-infinity"),
        _ => {
            // PostgreSQL has more years than chrono does.
            let in_cycle = date_of(days.rem_euclid(DAYS_PER_CYCLE)).unwrap_or_default();
            let year = in_cycle.year() + days.div_euclid(DAYS_PER_CYCLE) * 400;
            let (month, day) = (in_cycle.month(), in_cycle.day());
            out.extend_from_slice(format!("{year:+05}-{month:02}-{day:02}").as_bytes());
        }
    }
}

pub(super) fn write_timestamp(micros: i64, out: &mut Vec<u8>) {
    if micros == i64::MAX || micros == i64::MIN {
        return write_date(if micros > 0 { i32::MAX } else { i32::MIN }, out);
    }
    write_date(micros.div_euclid(MICROS_PER_DAY) as i32, out);
    let time = micros.rem_euclid(MICROS_PER_DAY);
    let (seconds, fraction) = ((time / 1_000_000) as u32, time % 1_000_000);
    let ([a, b], [c, d], [e, f]) =
        (pair(seconds / 3600), pair(seconds / 60 % 60), pair(seconds % 60));
    out.extend_from_slice(&[b' ', a, b, b':', c, d, b':', e, f]);
    if fraction > 0 {
        out.extend_from_slice(format!(".{fraction:06}").trim_end_matches('0').as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_day_agree() {
        let day = DateTimeParts::parse("2026-01-02", None).unwrap();
        for text in [
            "2026/1/2",
            "2026.01.02",
            "2 Jan 2026",
            "02-JAN-2026",
            "02JAN2026",
            "Fri, 02 Jan 2026",
            "Friday, January 2, 2026",
            "Fri Jan  2 2026",
            "Jan. 2, 2026",
            "January 2, 2026",
            "02.01.2026",
        ] {
            assert_eq!(DateTimeParts::parse(text, None), Some(day), "{text}");
        }
        assert_eq!(DateTimeParts::parse("02/01/2026", Some(DateOrder::DayFirst)), Some(day));
        assert_eq!(DateTimeParts::parse("1/2/2026", Some(DateOrder::MonthFirst)), Some(day));
        assert_eq!(DateTimeParts::parse_as("260102", "%y%m%d"), Some(day));
    }

    #[test]
    fn times_and_offsets_are_read() {
        let read =
            |text| DateTimeParts::parse(text, None).map(|moment| (moment.time, moment.offset));
        assert_eq!(read("2026-01-02 12:05 AM"), Some((Some(300_000_000_000), None)));
        assert_eq!(read("2026-01-02T00:00:01.5-05:30"), Some((Some(1_500_000_000), Some(-19_800))));
        for text in ["Jan  2 2026  9:30AM", "2026-01-02 9:30\u{202f}AM", "2026-01-02 09:30:00,000"]
        {
            assert_eq!(read(text), read("2026-01-02 09:30:00"), "{text}");
        }
        assert_eq!(read("2026-01-02 00:00:00 UTC"), Some((Some(0), Some(0))));
    }

    #[test]
    fn a_format_drops_no_part_of_a_value() {
        let plain = |text| DateTimeParts::parse(text, None);
        assert_eq!(
            DateTimeParts::parse_as("02/01/2026 09", "%d/%m/%Y %H"),
            plain("2026-01-02 09:00")
        );
        assert_eq!(DateTimeParts::parse_as("02/01/2026 09:30", "%d/%m/%Y %I:%M"), None);
        assert_eq!(DateTimeParts::parse_as("02/01/2026 +0100", "%d/%m/%Y %z"), None);
        assert_eq!(DateTimeParts::parse_as("02/01/26", "%d/%m/%Y"), None);
        assert_eq!(DateTimeParts::parse_as("02/01/0001", "%d/%m/%Y"), plain("0001-01-02"));
        assert_eq!(DateTimeParts::parse_as("86400", "%s"), plain("1970-01-02 00:00Z"));
    }

    #[test]
    fn what_is_no_date_is_refused() {
        for text in
            ["02/01/2026", "2026-02-30", "0000-01-01", "2026-01-02 24:00", "2026-01-021", "1.2.26"]
        {
            assert_eq!(DateTimeParts::parse(text, None), None, "{text}");
        }
    }
}
