//! Converting a value that fits its column's kind into the form that the database stores.

use batch_core::{Result, schema::ColumnType};

use crate::{
    Cell, fit,
    record::Grid,
    sql::catalog::{Conversion, TableColumn, as_kind},
    value::Digits,
};

/// The most digits after the point in PostgreSQL's numeric. It takes more before it.
const NUMERIC_DIGITS: usize = 16_383;

/// Applies the column's [`Conversion`] to one value. The error says what is wrong with the value.
#[inline(always)]
pub(crate) fn convert(
    column: &TableColumn,
    grid: &mut Grid,
    row: usize,
    at: usize,
    scratch: &mut Vec<u8>,
) -> Result<(), &'static str> {
    const FLOAT_HOLDS: ColumnType = ColumnType::Decimal { bounds: None, significant: Some(15) };
    let cell = grid.cell(row, at);
    scratch.clear();
    match (column.conversion, &cell) {
        (Conversion::NoNul | Conversion::ServerParsed, Cell::Text(text)) => {
            let has_nul = memchr::memchr(0, text.as_bytes()).is_some();
            return if has_nul {
                Err("has a NUL character, which PostgreSQL cannot store")
            } else {
                Ok(())
            };
        }
        (Conversion::NoNan | Conversion::Untyped, Cell::Float(float)) if float.is_nan() => {
            return Err("would be stored as NULL by SQLite");
        }
        (Conversion::AsText | Conversion::Shortest, Cell::Float(float)) if !float.is_finite() => {
            return Err("is not a number that SQLite can keep as a decimal");
        }
        (Conversion::Money, Cell::Float(_)) => return Err("is not an amount of money"),
        (Conversion::NumberLike, Cell::Text(text)) if is_changed_as_number(text) => {
            return Err(
                "would be stored as a number by SQLite, since the column's type is not TEXT",
            );
        }
        (Conversion::Numeric | Conversion::Money, Cell::LongDecimal(digits))
            if digits.len() > NUMERIC_DIGITS =>
        {
            return Err("has more digits than PostgreSQL keeps");
        }
        (_, Cell::Null) => return Ok(()),
        (Conversion::Shortest, _) => {
            Digits::of(&cell).unwrap_or_default().to_cell(0).write_text(scratch);
        }
        (Conversion::AsText | Conversion::NoNul | Conversion::ServerParsed, _) => {
            cell.write_text(scratch)
        }
        (Conversion::Untyped, Cell::Decimal(_) | Cell::LongDecimal(_))
            if fit(FLOAT_HOLDS, cell.borrowed()).is_err() =>
        {
            cell.write_text(scratch);
        }
        _ => return Ok(()),
    }
    grid.set(row, at, &Cell::text(str::from_utf8(scratch).map_err(|_| "is not text")?));
    Ok(())
}

/// Whether SQLite's numeric affinity takes the text for a number that it spells differently.
fn is_changed_as_number(text: &str) -> bool {
    let bare = text.trim_matches(|letter: char| letter.is_ascii_whitespace() || letter == '\x0b');
    let Ok(float) = bare.parse::<f64>() else { return false };
    if !bare.bytes().any(|byte| byte.is_ascii_digit()) {
        return false;
    }
    let float = Cell::Float(float);
    let stored = match bare.parse() {
        Ok(whole) => Cell::Integer(whole),
        Err(_) if bare.len() > 15 => return true,
        Err(_) => as_kind(ColumnType::INTEGER, &float),
    };
    stored.to_string() != text
}
