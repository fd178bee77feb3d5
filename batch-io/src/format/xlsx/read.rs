//! The cells of a sheet as text, and its header.

use std::{collections::VecDeque, fs::File, ops::Range};

use batch_core::{Error, Result, schema::ColumnType};
use calamine::DataRef;
use chrono::NaiveDate;

use super::{
    choose,
    numbers::{NumberFormats, epoch, moment_of},
    record_range,
    sheet::{ROWS, Sheet, each_cell},
    workbook::{self, Results, damaged},
};
use crate::{
    Cell,
    format::{
        Format, Header, Layout, MAX_RECORD_BYTES, Native, Origin, ReadRequest, RowChecker, Syntax,
        guess::{SampleRow, says_total},
        header,
        input_file::TextFile,
        render::{RenderTask, Rendering},
        too_long,
    },
};

const COLUMNS: usize = 1 << 14;
const SAMPLE_ROWS: usize = 300;

/// The last rows, from 1, in which a column has each sort of cell.
#[derive(Clone, Copy, Default)]
struct ColumnUse {
    text: u64,
    value: u64,
    unsaved: u64,
    zero_result: u64,
    other_result: u64,
}

#[derive(Clone, Copy)]
enum CellKind {
    Text,
    Value,
    /// A formula without a result.
    Unsaved,
    /// A formula whose result is 0, which may only hold the place of one.
    ZeroResult,
    OtherResult,
}

impl CellKind {
    fn of_result(value: &DataRef<'_>) -> Self {
        match value {
            DataRef::Empty => Self::Unsaved,
            DataRef::Float(0.0) => Self::ZeroResult,
            DataRef::DateTime(moment) if moment.as_f64() == 0.0 => Self::ZeroResult,
            _ => Self::OtherResult,
        }
    }
}

/// The rows so far.
struct Rows {
    text: TextFile,
    results: Results,
    epoch: NaiveDate,
    /// The rows that the workbook says are records, even if they look empty.
    records: Range<u64>,
    line: u64,
    row: Vec<u8>,
    /// The column of the row's last cell.
    column: usize,
    /// The columns in which the row has something, and what.
    filled: Vec<(usize, CellKind)>,
    /// The `filled` of each of the last rows, with its line. These may be the footer, so `uses` lacks them.
    held: VecDeque<(u64, Vec<(usize, CellKind)>)>,
    footer_lines: usize,
    uses: Vec<ColumnUse>,
    /// The first rows that are not empty, from the header's on if that is named.
    sample: Vec<(u64, String)>,
    sample_from: u64,
    /// The start of the text, down to the end of the sample.
    head: Vec<u8>,
}

pub(in crate::format) fn render(task: &RenderTask<'_>, file: File) -> Result<Rendering> {
    let (mut workbook, results) = workbook::open(file)?;
    let (name, notes) = match &task.request.options.xlsx.sheet {
        Some(wanted) => (choose::named_sheet(&workbook, wanted)?, Vec::new()),
        None => choose::first_sheet(&mut workbook, task.request)?,
    };
    let epoch = epoch(workbook.has_1904_epoch(), results);
    let mut formats = NumberFormats::of(&mut workbook, &name, task)?;
    let records = record_range::of(&workbook, &name);
    let mut cells = workbook.worksheet_cells_reader(&name).map_err(damaged)?;
    let mut rows = Rows {
        text: task.text_file()?,
        results,
        epoch,
        records,
        line: 1,
        row: Vec::new(),
        column: 0,
        filled: Vec::new(),
        held: VecDeque::new(),
        footer_lines: task.request.options.footer_lines.unwrap_or(0).into(),
        uses: Vec::new(),
        sample: Vec::new(),
        sample_from: if let Header::Line(line) = task.request.options.header { line } else { 1 },
        head: Vec::new(),
    };
    while let Some(mut cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        let (row, column) = cell.pos;
        if row >= ROWS || column as usize >= COLUMNS {
            return Err(damaged("a cell lies outside the sheet"));
        }
        let result = cell.formula.is_some().then(|| CellKind::of_result(&cell.value));
        if let Some(formats) = &mut formats {
            formats.apply(column, &mut cell.value)?;
        }
        if result.is_some() || !matches!(cell.value, DataRef::Empty) {
            task.cx.stop.check()?;
            rows.add(u64::from(row) + 1, column as usize, &cell.value)?;
            rows.filled.extend(result.map(|sort| (column as usize, sort)));
        }
    }
    rows.end_row()?;
    while rows.line < rows.records.end {
        rows.end_row()?;
    }
    let footer = rows.held.front().map_or(u64::MAX, |(line, _)| *line);
    rows.sample.retain(|(line, _)| *line < footer);
    let layout = rows.layout(task.request, name, notes);
    Ok(Rendering::flat(rows.text.finish()?, layout))
}

impl Rows {
    fn add(&mut self, line: u64, column: usize, value: &DataRef<'_>) -> Result<()> {
        while self.line < line {
            self.end_row()?;
        }
        if line < self.line || (column <= self.column && !self.row.is_empty()) {
            return Err(damaged(format!("the cells of row {line} are out of order")));
        }
        self.row.resize(self.row.len() + column - self.column, b',');
        self.column = column;
        self.uses.resize(self.uses.len().max(column + 1), ColumnUse::default());
        let cell = match value {
            DataRef::String(text) => Cell::text(text),
            DataRef::SharedString(text) => Cell::text(text),
            DataRef::DurationIso(text) => Cell::text(text),
            DataRef::Error(error) => Cell::Text(error.to_string().into()),
            DataRef::Int(number) => Cell::Integer(*number),
            DataRef::Float(number) => Cell::Float(*number + 0.0),
            DataRef::Bool(truth) => Cell::Boolean(*truth),
            DataRef::DateTime(moment) => moment_of(moment, self.epoch),
            DataRef::DateTimeIso(text) => {
                let kind =
                    if text.contains('T') { ColumnType::TIMESTAMP } else { ColumnType::Date };
                crate::fit(kind, Cell::text(text)).unwrap_or(Cell::text(text))
            }
            DataRef::Empty => Cell::text(""),
        };
        if let Cell::Text(text) = &cell {
            serde_json::to_writer(&mut self.row, text).map_err(damaged)?;
            // A formula that gives nothing leaves empty text among numbers.
            if !text.trim().is_empty() {
                // A subtotal's label is no reason for its column of numbers to stay text.
                let is_label = self.uses[column].value > self.uses[column].text && says_total(text);
                self.filled.push((column, if is_label { CellKind::Value } else { CellKind::Text }));
            }
        } else {
            cell.write_text(&mut self.row);
            self.filled.push((column, CellKind::Value));
        }
        if self.row.len() > MAX_RECORD_BYTES { Err(too_long(line)) } else { Ok(()) }
    }

    fn end_row(&mut self) -> Result<()> {
        let is_filled = !self.filled.is_empty();
        if is_filled {
            self.held.push_back((self.line, std::mem::take(&mut self.filled)));
        } else if self.records.contains(&self.line) {
            // An empty cell more keeps the line from being empty.
            self.row.push(b',');
        } else {
            self.row.clear();
        }
        for (line, filled) in self.held.drain(..self.held.len().saturating_sub(self.footer_lines)) {
            for (column, sort) in filled {
                let column = &mut self.uses[column];
                match sort {
                    CellKind::Text => column.text = line,
                    CellKind::Value => column.value = line,
                    CellKind::Unsaved => column.unsaved = line,
                    CellKind::ZeroResult => column.zero_result = line,
                    CellKind::OtherResult => column.other_result = line,
                }
            }
        }
        let is_sampled = self.sample.len() < SAMPLE_ROWS && self.head.len() < MAX_RECORD_BYTES;
        if is_sampled && is_filled && self.line >= self.sample_from {
            self.sample.push((self.line, String::from_utf8_lossy(&self.row).into_owned()));
        }
        self.row.push(b'\n');
        if is_sampled {
            self.head.extend_from_slice(&self.row);
        }
        self.text.write(&self.row)?;
        self.row.clear();
        (self.line, self.column) = (self.line + 1, 0);
        Ok(())
    }

    /// The columns that have anything from this row on.
    fn columns_from(&self, line: u64) -> Range<usize> {
        let is_used = |column: &ColumnUse| column.text.max(column.value) >= line;
        let end = self.uses.iter().rposition(is_used).map_or(0, |last| last + 1);
        self.uses.iter().position(is_used).unwrap_or(0)..end
    }

    fn sample_row(&self, (line, row): &(u64, String), columns: &Range<usize>) -> SampleRow {
        let mut cells = vec![String::new(); columns.len()];
        each_cell(row, |column, span, text| {
            if let Some(cell) = cells.get_mut(column.wrapping_sub(columns.start)) {
                text.unwrap_or(&row[span]).trim().clone_into(cell);
            }
        });
        SampleRow { line: *line, cells }
    }

    /// Fails if a formula from this row on has no result, and gives a note if some may have none.
    fn check_formulas(&self, line: u64) -> Result<Option<String>> {
        const HINT: &str = "open the workbook in a spreadsheet program, recalculate, and save it";
        let only_zeros =
            self.uses.iter().filter(|it| it.zero_result >= line && it.other_result < line);
        let zero = only_zeros.map(|it| it.zero_result).next();
        let is_placeholder = self.results == Results::OfXlsxWriter
            && self.uses.iter().all(|it| it.other_result < line);
        let unsaved = self.uses.iter().map(|it| it.unsaved).find(|row| *row >= line);
        if let Some(row) = unsaved.or(zero.filter(|_| is_placeholder)) {
            return Err(Error::failed(format!("row {row} has a formula without a saved result"))
                .with_hint(HINT));
        }
        Ok(zero.filter(|_| self.results != Results::Calculated).map(|row| {
            format!("all formulas of a column give 0, as in row {row}; if that is wrong, {HINT}")
        }))
    }

    fn layout(
        &self,
        request: ReadRequest<'_>,
        name: String,
        mut notes: Vec<String>,
    ) -> Result<Layout> {
        let (options, columns) = (request.options, self.columns_from(self.sample_from));
        let sample: Vec<_> = self.sample.iter().map(|row| self.sample_row(row, &columns)).collect();
        if sample.is_empty() {
            let row = self.sample_from;
            return Err(Error::failed(format!("the sheet {name:?} is empty from row {row} on")));
        }
        let found = header::locate(&sample, request);
        let line = found.map_or(0, |found| sample[found.row].line);
        notes.extend(self.check_formulas(line.max(1))?);
        notes.extend(header::judge(found, &sample, options)?);
        let columns = self.columns_from(line.max(1));
        let row = self.sample_row(&self.sample[found.map_or(0, |found| found.row)], &columns);
        let mut names = header::names(Some(&row), found.is_some(), request)?;
        names.resize(names.len().max(columns.len()), String::new());
        let head = String::from_utf8_lossy(&self.head);
        let preamble: String = head.split_inclusive('\n').take(line as usize).collect();
        let sheet = Sheet { name, columns: columns.start..columns.start + names.len() };
        let layout = Layout::new(Syntax::Sheet(sheet), names);
        let records = self.sample.iter().filter(|(row_line, _)| *row_line > line);
        let records: Vec<_> = records.map(|row| self.sample_row(row, &columns)).collect();
        let row_checker = RowChecker::new(found.map(|_| &row), &records, request)?;
        // Units below the header are no reason for a column of numbers to stay text.
        let above =
            records[..row_checker.leading_strays(&records)].last().map_or(line, |row| row.line);
        let native = |column: &ColumnUse| Native {
            text: column.text > above,
            values: column.value > above,
            documents: false,
        };
        let natives = self.uses[columns].iter().map(native).collect();
        let origin = Some(Origin::bare(Format::Xlsx));
        Ok(Layout { preamble, origin, row_checker: Some(row_checker), natives, notes, ..layout })
    }
}
