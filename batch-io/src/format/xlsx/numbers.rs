//! What a cell's number means: the format `00000` makes it a code with leading zeros, and others make
//! it a day or a time.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{BufReader, BufWriter, Read, Seek, Write},
};

use batch_core::Result;
use calamine::{DataRef, ExcelDateTime, ExcelDateTimeType, Style};
use chrono::{NaiveDate, NaiveTime, TimeDelta};

use super::workbook::{Results, Workbook, damaged};
use crate::{
    Cell,
    format::render::{RenderTask, Version},
    storage,
};

/// Shorter formats line up quantities, such as hours.
const DIGITS: std::ops::RangeInclusive<usize> = 3..=255;

/// The days that a cell in a time format can count. A greater number is a real day and time, of
/// which the sheet shows only the time.
const DAYS_OF_A_TIME: std::ops::Range<f64> = 1.0..366.0;

enum NumberFormat {
    /// A code with leading zeros, in this mask.
    Code(String),
    /// Hours, minutes or seconds, without a day.
    Time,
    Other,
}

pub(super) struct NumberFormats {
    /// The format of each style.
    formats: Vec<NumberFormat>,
    /// The style of each cell in turn. The library gives a cell's style or its formula, but not
    /// both in one pass.
    styles: BufReader<File>,
    /// The columns in which a format for codes also has a fraction or a negative number.
    quantities: BTreeSet<u32>,
}

impl NumberFormats {
    /// None, and no pass over the sheet, unless the workbook has such a format.
    pub(super) fn of(
        workbook: &mut Workbook,
        sheet: &str,
        task: &RenderTask<'_>,
    ) -> Result<Option<Self>> {
        let cx = task.cx;
        let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
        let format = |style| match mask(style) {
            Some(mask) => NumberFormat::Code(mask),
            None if task.origin.version > Version::First && is_time(style) => NumberFormat::Time,
            None => NumberFormat::Other,
        };
        let formats: Vec<_> = cells.styles().iter().map(format).collect();
        if formats.iter().all(|format| matches!(format, NumberFormat::Other)) {
            return Ok(None);
        }
        let failed = || storage::cannot("write a temporary file in", storage::parent(&cx.work_dir));
        let mut out = BufWriter::new(storage::nameless(&cx.work_dir)?);
        let mut quantities = BTreeSet::new();
        while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
            cx.stop.check()?;
            if let (Some(NumberFormat::Code(_)), &DataRef::Float(number)) =
                (formats.get(style), cell.get_value())
                && (number.fract() != 0.0 || !(0.0..1e15).contains(&number))
            {
                quantities.insert(cell.get_position().1);
            }
            let style = u16::try_from(style).unwrap_or(u16::MAX);
            out.write_all(&style.to_le_bytes()).map_err(failed())?;
        }
        let mut file = out.into_inner().map_err(|error| failed()(error.into()))?;
        file.rewind().map_err(failed())?;
        Ok(Some(Self { formats, styles: BufReader::new(file), quantities }))
    }

    /// Makes the next cell's value a code or a duration, if its format says that it is one.
    pub(super) fn apply(&mut self, column: u32, value: &mut DataRef<'_>) -> Result<()> {
        let mut style = [0; 2];
        self.styles.read_exact(&mut style).map_err(damaged)?;
        match (self.formats.get(usize::from(u16::from_le_bytes(style))), &*value) {
            (Some(NumberFormat::Code(mask)), DataRef::Float(number))
                if !self.quantities.contains(&column) =>
            {
                *value = DataRef::String(shown(*number as u64, mask));
            }
            (Some(NumberFormat::Time), DataRef::DateTime(time))
                if DAYS_OF_A_TIME.contains(&time.as_f64().abs()) =>
            {
                let duration =
                    ExcelDateTime::new(time.as_f64(), ExcelDateTimeType::TimeDelta, false);
                *value = DataRef::DateTime(duration);
            }
            _ => {}
        }
        Ok(())
    }
}

/// Whether a style's format shows hours or seconds, and neither a day nor a year.
fn is_time(style: &Style) -> bool {
    let Some(format) = &style.number_format else { return false };
    let (mut letters, mut symbols) = (format.format_code.chars(), String::new());
    while let Some(letter) = letters.next() {
        match letter {
            ';' => break,
            // Literal text, a colour or a locale.
            '"' => _ = letters.find(|end| *end == '"'),
            '[' => _ = letters.find(|end| *end == ']'),
            '\\' | '_' | '*' => _ = letters.next(),
            _ => symbols.push(letter.to_ascii_lowercase()),
        }
    }
    symbols.contains(['h', 's']) && !symbols.contains(['d', 'y'])
}

/// A format of zeros, with at most hyphens and spaces between them.
fn mask(style: &Style) -> Option<String> {
    let mask =
        style.number_format.as_ref()?.format_code.split(';').next()?.replace(['\\', '"'], "");
    let is_padded = mask.starts_with('0')
        && mask.ends_with('0')
        && DIGITS.contains(&mask.matches('0').count())
        && mask.bytes().all(|byte| b"0- ".contains(&byte));
    is_padded.then_some(mask)
}

/// Digits for which the mask has no place come before it.
fn shown(number: u64, mask: &str) -> String {
    let width = mask.matches('0').count();
    let digits = format!("{number:0width$}");
    let (before, placed) = digits.split_at(digits.len() - width);
    let mut placed = placed.chars();
    let rest = mask.chars().filter_map(|mark| if mark == '0' { placed.next() } else { Some(mark) });
    before.chars().chain(rest).collect()
}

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
        let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
        let time = format!("{sign}{hour:02}:{minute:02}:{second:02}.{:03}", millis % 1000);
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
