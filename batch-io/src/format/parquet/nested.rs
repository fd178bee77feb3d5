//! Lists, maps and structs as JSON.

use parquet::{
    errors::ParquetError,
    record::{Field, Row},
};

use super::meaning::Meaning;
use crate::{Cell, output::write_json};

/// The one field of each row.
pub(super) fn documents(
    rows: impl Iterator<Item = Result<Row, ParquetError>>,
) -> Result<Vec<Cell<'static>>, ParquetError> {
    let document = |row: Row| match row.get_column_iter().next() {
        None | Some((_, Field::Null)) => Cell::Null,
        Some((_, field)) => {
            let mut json = Vec::new();
            write(field, &mut json);
            Cell::Text(String::from_utf8_lossy(&json).into_owned().into())
        }
    };
    rows.map(|row| row.map(document)).collect()
}

fn write(field: &Field, out: &mut Vec<u8>) {
    let mut list = |[open, close]: [u8; 2],
                    items: &mut dyn Iterator<Item = (Option<String>, &Field)>| {
        out.push(open);
        for (at, (name, item)) in items.enumerate() {
            out.extend((at > 0).then_some(b','));
            if let Some(name) = name {
                write_json(&Cell::text(&name), false, out);
                out.push(b':');
            }
            write(item, out);
        }
        out.push(close);
    };
    match field {
        Field::Group(row) => {
            list(*b"{}", &mut row.get_column_iter().map(|(name, it)| (Some(name.clone()), it)))
        }
        Field::ListInternal(items) => {
            list(*b"[]", &mut items.elements().iter().map(|it| (None, it)))
        }
        Field::MapInternal(map) => {
            list(
                *b"{}",
                &mut map.entries().iter().map(|(key, it)| (Some(cell(key).to_string()), it)),
            );
        }
        plain => write_json(&cell(plain), false, out),
    }
}

fn cell(field: &Field) -> Cell<'_> {
    let cell = match *field {
        Field::Null => Some(Cell::Null),
        Field::Bool(truth) => Some(Cell::Boolean(truth)),
        Field::Byte(number) => Some(Cell::Integer(number.into())),
        Field::Short(number) => Some(Cell::Integer(number.into())),
        Field::Int(number) => Some(Cell::Integer(number.into())),
        Field::Long(number) => Some(Cell::Integer(number)),
        Field::UByte(number) => Some(Cell::Integer(number.into())),
        Field::UShort(number) => Some(Cell::Integer(number.into())),
        Field::UInt(number) => Some(Cell::Integer(number.into())),
        Field::ULong(number) => Meaning::Unsigned.of_integer(number as i64),
        Field::Float16(float) => Some(Cell::Float(float.into())),
        Field::Float(float) => Some(Cell::from_f32(float)),
        Field::Double(float) => Some(Cell::Float(float)),
        Field::Decimal(ref it) => {
            Meaning::Decimal { scale: it.scale().unsigned_abs() }.of_bytes(it.data())
        }
        Field::Str(ref text) => Some(Cell::text(text)),
        Field::Bytes(ref bytes) => Meaning::Bytes.of_bytes(bytes.data()),
        Field::Date(days) => Some(Cell::Date(days)),
        Field::TimeMillis(millis) => Meaning::Time { tick: 1_000_000 }.of_integer(millis.into()),
        Field::TimeMicros(micros) => Meaning::Time { tick: 1000 }.of_integer(micros),
        Field::TimestampMillis(millis) => millis.checked_mul(1000).map(Cell::Timestamp),
        Field::TimestampMicros(micros) => Some(Cell::Timestamp(micros)),
        Field::Group(_) | Field::ListInternal(_) | Field::MapInternal(_) => None,
    };
    cell.unwrap_or_else(|| Cell::Text(format!("{field:?}").into()))
}
