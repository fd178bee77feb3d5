//! Columns of values as Arrow arrays of Parquet's physical types.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, FixedSizeBinaryArray, Float64Array, Int32Array, Int64Array,
    LargeBinaryArray,
};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};
use arrow_schema::DataType;
use batch_core::{
    Error, Result,
    schema::{ColumnType, Field},
};

use crate::{Cell, fit, record::Grid};

/// The precision of a decimal that is stored as a 64-bit integer.
pub(super) const SHORT_DIGITS: u16 = 18;

/// Describes the arrays that [`of_column`] makes for a field.
pub(super) fn field(field: &Field) -> arrow_schema::Field {
    let physical = match field.kind {
        ColumnType::Boolean => DataType::Boolean,
        ColumnType::Date => DataType::Int32,
        ColumnType::Integer { .. }
        | ColumnType::Timestamp { .. }
        | ColumnType::Instant { .. }
        | ColumnType::Decimal { bounds: Some((SHORT_DIGITS, _)), .. } => DataType::Int64,
        ColumnType::Float { .. } => DataType::Float64,
        ColumnType::Decimal { .. } | ColumnType::Uuid => DataType::FixedSizeBinary(16),
        ColumnType::Bytes | ColumnType::Json | ColumnType::Text { .. } | ColumnType::Any => {
            DataType::LargeBinary
        }
    };
    arrow_schema::Field::new(&field.name, physical, true)
}

/// The values of column `at`, which a survey has found `kind` to hold.
pub(super) fn of_column(rows: &Grid, at: usize, kind: ColumnType) -> Result<ArrayRef> {
    let mut column = Column { rows, at, kind, nulls: NullBufferBuilder::new(rows.len()) };
    Ok(match kind {
        ColumnType::Boolean => {
            let truths = column.values(|cell| Some(*cell == Cell::Boolean(true)))?;
            Arc::new(BooleanArray::new(truths.into(), column.nulls.finish()))
        }
        ColumnType::Date => {
            let days =
                column.values(|cell| if let Cell::Date(it) = cell { Some(*it) } else { None });
            Arc::new(Int32Array::new(days?.into(), column.nulls.finish()))
        }
        ColumnType::Integer { .. } | ColumnType::Timestamp { .. } | ColumnType::Instant { .. } => {
            let numbers = column.values(|cell| match *cell {
                Cell::Integer(number) | Cell::Timestamp(number) | Cell::Instant(number) => {
                    Some(number)
                }
                _ => None,
            });
            Arc::new(Int64Array::new(numbers?.into(), column.nulls.finish()))
        }
        ColumnType::Float { .. } => {
            let floats = column.values(|cell| match fit(kind, cell.borrowed()) {
                Ok(Cell::Float(float)) => Some(float),
                _ => None,
            });
            Arc::new(Float64Array::new(floats?.into(), column.nulls.finish()))
        }
        ColumnType::Decimal { bounds: Some((SHORT_DIGITS, scale)), .. } => {
            let units = column.values(|cell| i64::try_from(units(cell, scale)?).ok())?;
            Arc::new(Int64Array::new(units.into(), column.nulls.finish()))
        }
        ColumnType::Decimal { bounds, .. } => {
            let (_, scale) = bounds.unwrap_or_default();
            column.of_16_bytes(|cell| Some(units(cell, scale)?.to_be_bytes()))?
        }
        ColumnType::Uuid => column.of_16_bytes(|cell| match cell {
            Cell::Text(text) => Some(uuid::Uuid::try_parse(text).ok()?.into_bytes()),
            _ => None,
        })?,
        ColumnType::Bytes | ColumnType::Json | ColumnType::Text { .. } | ColumnType::Any => {
            let mut bytes = Vec::with_capacity(16 * rows.len());
            let lengths = column.values(|cell| {
                let start = bytes.len();
                match cell {
                    Cell::Text(text) => bytes.extend_from_slice(text.as_bytes()),
                    Cell::Bytes(raw) if kind == ColumnType::Bytes => bytes.extend_from_slice(raw),
                    other => other.write_text(&mut bytes),
                }
                Some(bytes.len() - start)
            });
            let offsets = OffsetBuffer::from_lengths(lengths?);
            Arc::new(LargeBinaryArray::new(offsets, bytes.into(), column.nulls.finish()))
        }
    })
}

/// The digits of an exact number, with `scale` of them after the point.
#[inline]
fn units(number: &Cell<'_>, scale: i16) -> Option<i128> {
    let (units, own_scale) = match number.short_decimal() {
        Some(decimal) => (decimal.units.into(), decimal.scale.into()),
        None => {
            let text = number.to_string();
            let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
            (format!("{whole}{fraction}").parse::<i128>().ok()?, fraction.len())
        }
    };
    match usize::try_from(scale).ok()?.checked_sub(own_scale)? {
        0 => Some(units),
        missing => units.checked_mul(10_i128.checked_pow(missing as u32)?),
    }
}

struct Column<'a> {
    rows: &'a Grid,
    at: usize,
    kind: ColumnType,
    nulls: NullBufferBuilder,
}

impl Column<'_> {
    /// Converts each value, and notes the NULLs. Their places get the default.
    #[inline(always)]
    fn values<T: Default>(
        &mut self,
        mut convert: impl FnMut(&Cell<'_>) -> Option<T>,
    ) -> Result<Vec<T>> {
        let mut values = Vec::with_capacity(self.rows.len());
        for row in 0..self.rows.len() {
            let cell = self.rows.cell(row, self.at);
            self.nulls.append(!cell.is_null());
            let value = if cell.is_null() { Some(T::default()) } else { convert(&cell) };
            let misfit = || Error::failed(format!("{cell} does not fit {}", self.kind));
            values.push(value.ok_or_else(misfit)?);
        }
        Ok(values)
    }

    fn of_16_bytes(mut self, convert: impl Fn(&Cell<'_>) -> Option<[u8; 16]>) -> Result<ArrayRef> {
        let bytes = self.values(convert)?.into_flattened();
        Ok(Arc::new(FixedSizeBinaryArray::new(16, bytes.into(), self.nulls.finish())))
    }
}
