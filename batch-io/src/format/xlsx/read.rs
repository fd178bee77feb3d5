//! The cells of a sheet as text, and its header.

use std::{
    collections::VecDeque,
    fs::File,
    io::{BufReader, Read},
};

use batch_core::{ColumnType, Error, Result};
use calamine::{DataRef, ExcelDateTime, Reader, Xlsx};

use super::{Sheet, choose, each_cell};
use crate::{
    Cell, Header,
    format::{
        Format, Layout, MAX_RECORD_BYTES, Native, Origin, Syntax,
        asides::{self, Asides},
        header::{self, Found, SampleRow},
        packing,
        render::{Extract, Rendering, Task},
        too_long,
        total::says_total,
    },
};

const ROWS: u32 = 1 << 20;
const COLUMNS: usize = 1 << 14;
const SAMPLE_ROWS: usize = 300;

pub(super) type Workbook = Xlsx<BufReader<File>>;

/// The last rows, from 1, in which a column has each sort of cell.
#[derive(Clone, Copy, Default)]
struct Use {
    text: u64,
    value: u64,
    unsaved: u64,
}

#[derive(Clone, Copy)]
enum Sort {
    Text,
    Value,
    /// A formula without a result.
    Unsaved,
}

/// The rows so far.
struct Rows<'a> {
    extract: Extract<'a>,
    line: u64,
    row: Vec<u8>,
    /// The column of the row's last cell.
    column: usize,
    /// The columns in which the row has something, and what.
    filled: Vec<(usize, Sort)>,
    /// The same of the last rows, with their lines. They may be the footer, so they are no `uses` yet.
    held: VecDeque<(u64, Vec<(usize, Sort)>)>,
    footer_lines: usize,
    uses: Vec<Use>,
    /// The first rows that are not empty, from the header's on if that is named.
    sample: Vec<(u64, String)>,
    sample_from: u64,
    /// The start of the text, down to the end of the sample at least.
    head: Vec<u8>,
}

pub(super) fn damaged(error: impl std::fmt::Display) -> Error {
    Error::failed(format!("it is no xlsx workbook, or one that is cut off or damaged ({error})"))
}

pub(in crate::format) fn render(task: &Task<'_>, file: File) -> Result<Rendering> {
    check_expansion(&file)?;
    let mut workbook = Workbook::new(BufReader::new(file)).map_err(damaged)?;
    let (name, notes) = match &task.options.sheet {
        Some(wanted) => (choose::named(&workbook, wanted)?, Vec::new()),
        None => choose::first(&mut workbook, task.wants)?,
    };
    let mut cells = workbook.worksheet_cells_reader(&name).map_err(damaged)?;
    let mut rows = Rows {
        extract: Extract::new(task.cx)?,
        line: 1,
        row: Vec::new(),
        column: 0,
        filled: Vec::new(),
        held: VecDeque::new(),
        footer_lines: task.options.footer_lines.unwrap_or(0).into(),
        uses: Vec::new(),
        sample: Vec::new(),
        sample_from: if let Header::Line(line) = task.options.header { line } else { 1 },
        head: Vec::new(),
    };
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        let (row, column) = cell.pos;
        if row >= ROWS || column as usize >= COLUMNS {
            return Err(damaged("a cell lies outside the sheet"));
        }
        if cell.formula.is_some() || !matches!(cell.value, DataRef::Empty) {
            task.cx.stop.check()?;
            rows.add(u64::from(row) + 1, column as usize, &cell.value)?;
        }
    }
    rows.end_row()?;
    let footer = rows.held.front().map_or(u64::MAX, |(line, _)| *line);
    rows.sample.retain(|(line, _)| *line < footer);
    let layout = rows.layout(task, name, notes);
    Ok(Rendering { text: rows.extract.finish()?, layout })
}

/// The library reads shared strings whole, and does not hold a part to the size that it declares.
fn check_expansion(file: &File) -> Result<()> {
    let mut room = packing::most_unpacked(file.metadata().map_err(damaged)?.len());
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    for at in 0..archive.len() {
        let part = archive.by_index(at).map_err(damaged)?;
        let size =
            std::io::copy(&mut part.take(room + 1), &mut std::io::sink()).map_err(damaged)?;
        room = room.checked_sub(size).ok_or_else(|| Error::failed(packing::too_large()))?;
    }
    Ok(())
}

impl Rows<'_> {
    fn add(&mut self, line: u64, column: usize, value: &DataRef<'_>) -> Result<()> {
        while self.line < line {
            self.end_row()?;
        }
        if line < self.line || (column <= self.column && !self.row.is_empty()) {
            return Err(damaged(format!("the cells of row {line} are out of order")));
        }
        self.row.resize(self.row.len() + column - self.column, b',');
        self.column = column;
        self.uses.resize(self.uses.len().max(column + 1), Use::default());
        let cell = match value {
            DataRef::String(text) => Cell::text(text),
            DataRef::SharedString(text) => Cell::text(text),
            DataRef::DurationIso(text) => Cell::text(text),
            DataRef::Error(error) => Cell::Text(error.to_string().into()),
            DataRef::Int(number) => Cell::Integer(*number),
            DataRef::Float(number) => Cell::Float(*number + 0.0),
            DataRef::Bool(truth) => Cell::Boolean(*truth),
            DataRef::DateTime(moment) => moment_of(moment),
            DataRef::DateTimeIso(text) => {
                let kind =
                    if text.contains('T') { ColumnType::TIMESTAMP } else { ColumnType::Date };
                crate::fit(kind, Cell::text(text)).unwrap_or(Cell::text(text))
            }
            DataRef::Empty => {
                self.filled.push((column, Sort::Unsaved));
                Cell::text("")
            }
        };
        if let Cell::Text(text) = &cell {
            serde_json::to_writer(&mut self.row, text).map_err(damaged)?;
            // A formula that gives nothing leaves empty text among numbers.
            if !text.trim().is_empty() {
                // A subtotal's label is no reason for its column of numbers to stay text.
                let is_label = self.uses[column].value > self.uses[column].text && says_total(text);
                self.filled.push((column, if is_label { Sort::Value } else { Sort::Text }));
            }
        } else {
            cell.write_text(&mut self.row);
            self.filled.push((column, Sort::Value));
        }
        if self.row.len() > MAX_RECORD_BYTES { Err(too_long(line)) } else { Ok(()) }
    }

    fn end_row(&mut self) -> Result<()> {
        let is_filled = !self.filled.is_empty();
        if is_filled {
            self.held.push_back((self.line, std::mem::take(&mut self.filled)));
        } else {
            self.row.clear();
        }
        for (line, filled) in self.held.drain(..self.held.len().saturating_sub(self.footer_lines)) {
            for (column, sort) in filled {
                let column = &mut self.uses[column];
                match sort {
                    Sort::Text => column.text = line,
                    Sort::Value => column.value = line,
                    Sort::Unsaved => column.unsaved = line,
                }
            }
        }
        let is_sampled = self.sample.len() < SAMPLE_ROWS && self.head.len() < MAX_RECORD_BYTES;
        if is_sampled && is_filled && self.line >= self.sample_from {
            self.sample.push((self.line, String::from_utf8_lossy(&self.row).into_owned()));
        }
        self.row.push(b'\n');
        if is_sampled || self.head.len() < asides::HEAD_BYTES {
            self.head.extend_from_slice(&self.row);
        }
        self.extract.write(&self.row)?;
        self.row.clear();
        (self.line, self.column) = (self.line + 1, 0);
        Ok(())
    }

    /// The columns that have anything from this row on.
    fn columns_from(&self, line: u64) -> std::ops::Range<usize> {
        let is_used = |column: &Use| column.text.max(column.value) >= line;
        let end = self.uses.iter().rposition(is_used).map_or(0, |last| last + 1);
        self.uses.iter().position(is_used).unwrap_or(0)..end
    }

    fn sample_row(
        &self,
        (line, row): &(u64, String),
        columns: &std::ops::Range<usize>,
    ) -> SampleRow {
        let mut cells = vec![String::new(); columns.len()];
        each_cell(row, |column, span, text| {
            if let Some(cell) = cells.get_mut(column.wrapping_sub(columns.start)) {
                text.unwrap_or(&row[span]).trim().clone_into(cell);
            }
        });
        SampleRow { line: *line, cells }
    }

    fn layout(&self, task: &Task<'_>, name: String, mut notes: Vec<String>) -> Result<Layout> {
        let (options, columns) = (task.options, self.columns_from(self.sample_from));
        let sample: Vec<_> = self.sample.iter().map(|row| self.sample_row(row, &columns)).collect();
        if sample.is_empty() {
            return Err(Error::failed(format!(
                "the sheet {name:?} is empty from row {} on",
                self.sample_from
            )));
        }
        let found = header::locate(&sample, options, task.wants);
        let line = found.map_or(0, |found| sample[found.row()].line);
        if let Some(row) = self.uses.iter().map(|it| it.unsaved).find(|row| *row >= line.max(1)) {
            return Err(Error::failed(format!("row {row} has a formula without a saved result"))
                .with_hint("open the workbook in a spreadsheet program, and save it again"));
        }
        notes.extend(header::judge(found, &sample, options)?);
        let columns = self.columns_from(line.max(1));
        let row = self.sample_row(&self.sample[found.map_or(0, Found::row)], &columns);
        let mut names = header::names(Some(&row), found.is_some(), options, task.wants)?;
        names.resize(names.len().max(columns.len()), String::new());
        let head = String::from_utf8_lossy(&self.head);
        let preamble: String = head.split_inclusive('\n').take(line as usize).collect();
        let sheet = Sheet { name, columns: columns.start..columns.start + names.len() };
        let layout = Layout::new(Syntax::Sheet(sheet), names);
        let asides = Asides::find(&layout, &head[preamble.len()..], options);
        let units = sample.iter().filter(|row| row.line > line);
        let units = units.take(asides.as_ref().map_or(0, Asides::units));
        let above = units.last().map_or(line, |row| row.line);
        let native = |column: &Use| Native {
            text: column.text > above,
            values: column.value > above,
            documents: false,
        };
        let natives = self.uses[columns].iter().map(native).collect();
        let origin = Some(Origin::bare(Format::Xlsx));
        Ok(Layout { preamble, origin, asides, natives, notes, ..layout })
    }
}

/// A day, a day and time, or as text a time of day or a duration.
fn moment_of(moment: &ExcelDateTime) -> Cell<'static> {
    let serial = moment.as_f64();
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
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
    let date = chrono::NaiveDate::from_ymd_opt(year.into(), month.into(), day.into());
    let time = chrono::NaiveTime::from_hms_milli_opt(
        hour.into(),
        minute.into(),
        second.into(),
        milli.into(),
    );
    match date.zip(time).filter(|_| (0.0..2_958_466.0).contains(&serial)) {
        Some((date, chrono::NaiveTime::MIN)) => Cell::Date(crate::value::days_of(date)),
        Some((date, time)) => Cell::Timestamp(date.and_time(time).and_utc().timestamp_micros()),
        // Excel shows no day for it either.
        None => Cell::Float(serial),
    }
}
