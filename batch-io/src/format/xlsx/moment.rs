//! The numbers that a sheet shows as days and times.

use calamine::ExcelDateTime;
use chrono::{NaiveDate, NaiveTime, TimeDelta};

use super::package::Results;
use crate::Cell;

/// The day from which negative numbers count back. Excel has no such days, but other programs do.
pub(super) fn epoch(is_1904: bool, results: Results) -> NaiveDate {
    let (year, month, day) = match results {
        _ if is_1904 => (1904, 1, 1),
        Results::OfXlsxWriter => (1899, 12, 31),
        Results::Calculated | Results::ToBeRecalculated => (1899, 12, 30),
    };
    NaiveDate::from_ymd_opt(year, month, day).expect("each epoch is a day")
}

/// A day, a day and time, or as text a time of day or a duration.
pub(super) fn moment_of(moment: &ExcelDateTime, epoch: NaiveDate) -> Cell<'static> {
    let serial = moment.as_f64();
    if moment.is_duration() || (0.0..1.0).contains(&serial) {
        let millis = (serial.abs() * 86_400_000.0).round() as u64;
        let (sign, seconds) = (if serial < 0.0 { "-" } else { "" }, millis / 1000);
        let time = format!(
            "{sign}{:02}:{:02}:{:02}.{:03}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60,
            millis % 1000
        );
        return Cell::Text(time.trim_end_matches(".000").to_owned().into());
    }
    let moment = match serial {
        1.0..2_958_466.0 => {
            let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
            NaiveDate::from_ymd_opt(year.into(), month.into(), day.into()).and_then(|date| {
                date.and_hms_milli_opt(hour.into(), minute.into(), second.into(), milli.into())
            })
        }
        // Back to the year 1. Less than a day is more likely a difference of two times.
        -693_593.0..=-1.0 => {
            let before = TimeDelta::milliseconds((serial * 86_400_000.0).round() as i64);
            Some(epoch.and_time(NaiveTime::MIN) + before)
        }
        _ => None,
    };
    match moment {
        Some(day) if day.time() == NaiveTime::MIN => Cell::Date(crate::value::days_of(day.date())),
        Some(moment) => Cell::Timestamp(moment.and_utc().timestamp_micros()),
        // Excel shows no day for it either.
        None => Cell::Float(serial),
    }
}
