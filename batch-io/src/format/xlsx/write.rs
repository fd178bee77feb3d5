//! Rows as a workbook. Text is always a text cell, and so is a value that no other cell holds exactly.

use std::{fs::File, sync::Arc};

use batch_core::{Error, Result, schema::ColumnType};
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Workbook, Worksheet, XlsxError};

use super::{
    record_range,
    sheet::{ROWS, each_cell},
};
use crate::{
    Cell,
    format::{
        Layout, SpooledRecords, Spooling, Syntax, ValueCheck, WriteFormat, WriteRequest, Writer,
        rejects::{Rebuild, typed},
    },
    value::{Digits, MICROS_PER_DAY},
};

const LONGEST_TEXT: usize = 32_767;
/// The serial number of 1970-01-01.
const EPOCH: i64 = 25_569;
/// From 1900-03-01, after the leap day that Excel makes up, to 9999-12-31.
const SERIALS: std::ops::Range<i64> = 61..2_958_466;

pub(super) struct WorkbookFormat {
    pub(super) sheet: Option<String>,
}

pub(super) fn writer(request: &WriteRequest<'_>) -> Result<Box<dyn Writer>> {
    Ok(Box::new(Spooling(Arc::new(WorkbookFormat { sheet: request.options.xlsx.sheet.clone() }))))
}

impl WriteFormat for WorkbookFormat {
    fn name(&self) -> String {
        format!("xlsx, sheet {:?}", self.sheet.as_deref().unwrap_or_default())
    }

    /// Writes the columns' names, unless there are none, and then the rows.
    fn write(&self, rows: &SpooledRecords<'_>, out: &File) -> Result<()> {
        let failed =
            |error: XlsxError| Error::failed(format!("cannot write the workbook: {error}"));
        let mut workbook = Workbook::new();
        // The time of writing would make the file differ after a restart.
        let created = ExcelDateTime::from_ymd(2000, 1, 1).map_err(failed)?;
        workbook.set_properties(&DocProperties::new().set_creation_datetime(&created));
        workbook.set_tempdir(rows.scratch_folder()).map_err(failed)?;
        let cells = workbook.add_worksheet_with_constant_memory().map_err(failed)?;
        let sheet = self.sheet.as_deref().unwrap_or("Sheet1");
        cells.set_name(sheet).map_err(failed)?;
        cells.set_formula_result_default("");
        let formats = ["yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss", "@"]
            .map(|format| Format::new().set_num_format(format));
        let bold = Format::new().set_bold();
        for (column, field) in (0..).zip(rows.fields()) {
            cells.write_string_with_format(0, column, &field.name, &bold).map_err(failed)?;
            let width = field.name.chars().count().clamp(18, 60) as f64 + 1.0;
            cells.set_column_width(column, width).map_err(failed)?;
        }
        let mut row = u32::from(!rows.fields().is_empty());
        cells.set_freeze_panes(row, 0).map_err(failed)?;
        let mut has_blank_record = false;
        rows.for_each(|values| {
            if row == ROWS {
                let message = format!("a sheet holds {} records, and there are more", ROWS - 1);
                return Err(Error::failed(message).with_hint("write them in another format"));
            }
            for (column, value) in (0..).zip(values) {
                write_cell(cells, (row, column), value, &formats).map_err(failed)?;
            }
            has_blank_record |= values.iter().all(is_blank);
            row += 1;
            Ok(())
        })?;
        if has_blank_record && !rows.fields().is_empty() {
            record_range::define(&mut workbook, sheet, row).map_err(failed)?;
        }
        workbook.save_to_writer(std::io::BufWriter::new(out)).map_err(failed)
    }

    fn value_check(&self) -> Option<ValueCheck> {
        Some(check_cell)
    }
}

/// A workbook of rejects has the sheet's name, and its rows above the records.
pub(super) fn rebuild(layout: &Layout) -> Rebuild {
    let sheet =
        if let Syntax::Sheet(sheet) = &layout.syntax { Some(sheet.name.clone()) } else { None };
    Rebuild { format: Box::new(WorkbookFormat { sheet }), fields: Vec::new(), cells }
}

/// The values of a rendered row, with the types that they had.
fn cells(layout: &Layout, row: &str) -> Vec<Cell<'static>> {
    let kinds = [ColumnType::FLOAT, ColumnType::Boolean, ColumnType::Date, ColumnType::TIMESTAMP];
    let mut cells = Vec::new();
    each_cell(row, |_, span, text| {
        cells.push(text.map_or_else(|| typed(&kinds, &row[span]), |text| typed(&[], text)));
    });
    cells.resize(cells.len().max(layout.names.len()), Cell::Null);
    cells
}

/// Refuses a value that no cell can hold.
fn check_cell(cell: &Cell<'_>) -> Result<(), &'static str> {
    let length = match cell {
        Cell::Text(text) | Cell::LongDecimal(text) if text.len() > LONGEST_TEXT => {
            text.encode_utf16().count()
        }
        Cell::Bytes(bytes) => bytes.len() * 2 + 2,
        _ => 0,
    };
    (length <= LONGEST_TEXT).then_some(()).ok_or("is longer than the 32,767 characters of a cell")
}

fn is_blank(value: &Cell<'_>) -> bool {
    value.is_null() || matches!(value, Cell::Text(text) if text.trim().is_empty())
}

fn write_cell(
    cells: &mut Worksheet,
    (row, column): (u32, u16),
    value: &Cell<'_>,
    [date, timestamp, text]: &[Format; 3],
) -> Result<(), XlsxError> {
    let is_a_day = |days: i64| SERIALS.contains(&(days + EPOCH));
    // Excel keeps 15 digits of a number.
    let is_kept = || {
        Digits::of(value)
            .is_some_and(|it| it.digits.len() <= 15 && (-300..=15).contains(&it.magnitude()))
    };
    match *value {
        Cell::Null => return Ok(()),
        // The library would leave the cell of an empty text blank, and that is NULL.
        Cell::Text(ref text) if text.is_empty() => cells.write_formula(row, column, r#"="""#),
        Cell::Boolean(truth) => cells.write_boolean(row, column, truth),
        Cell::Float(float) if float.is_normal() || float.to_bits() == 0 => {
            cells.write_number(row, column, float)
        }
        Cell::Integer(number) if number.unsigned_abs() < 10_u64.pow(15) => {
            cells.write_number(row, column, number as f64)
        }
        Cell::Decimal(_) | Cell::LongDecimal(_) if is_kept() => {
            cells.write_number(row, column, value.to_string().parse().unwrap_or(f64::NAN))
        }
        Cell::Date(days) if is_a_day(days.into()) => {
            cells.write_number_with_format(row, column, (i64::from(days) + EPOCH) as f64, date)
        }
        Cell::Timestamp(micros)
            if micros % 1000 == 0 && is_a_day(micros.div_euclid(MICROS_PER_DAY)) =>
        {
            let serial = (micros / 1000 + EPOCH * 86_400_000) as f64 / 86_400_000.0;
            cells.write_number_with_format(row, column, serial, timestamp)
        }
        _ => cells.write_string_with_format(row, column, value.to_string(), text),
    }
    .map(drop)
}
