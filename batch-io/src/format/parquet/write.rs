//! Rows as a Parquet file, with the narrowest types that hold all of their values.

use std::{
    fs::File,
    mem,
    sync::{Arc, mpsc::Receiver},
};

use batch_core::{
    Error, Result,
    schema::{ColumnType, Field},
};
use bytes::Bytes;
use parquet::{
    basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical},
    column::writer::ColumnWriter,
    data_type::{ByteArray, FixedLenByteArray},
    errors::ParquetError,
    file::{properties::WriterProperties, writer::SerializedFileWriter},
    schema::types::Type,
};

use crate::{
    Cell, fit,
    format::{SpooledRecords, Survey, relay::relay},
    value::{Digits, holds},
};

/// About how much memory a row group takes while it is gathered.
const GROUP_BYTES: usize = 16 << 20;
/// The most digits that other readers take in a decimal.
const MOST_DIGITS: i64 = 38;

/// One column's type, and its values in the row group at hand.
#[derive(Default)]
struct Column {
    /// The digits before and after the point.
    digits: (i64, i64),
    levels: Vec<i16>,
    numbers: Vec<i128>,
    floats: Vec<f64>,
    /// Texts or byte strings one after another, and the length of each.
    bytes: Vec<u8>,
    lengths: Vec<usize>,
}

fn failed(error: ParquetError) -> Error {
    Error::failed(format!("cannot write Parquet: {error}"))
}

pub(super) fn write(rows: &SpooledRecords<'_>, out: &File) -> Result<()> {
    let (kinds, mut columns) = survey(rows)?;
    let fields = rows.fields().iter().zip(&kinds).zip(&columns);
    let fields =
        fields.map(|((field, kind), column)| describe(field, *kind, column.digits).map(Arc::new));
    let fields = fields.collect::<Result<_, _>>().map_err(failed)?;
    let schema = Type::group_type_builder("schema").with_fields(fields).build().map_err(failed)?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_created_by(super::WRITER.to_owned());
    let mut writer = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties.build()))
        .map_err(failed)?;
    let gather = |send: &dyn Fn(Vec<Column>) -> bool| {
        let (mut bytes, hand_on) = (0, |columns: &mut [Column]| {
            let is_taken = send(columns.iter_mut().map(Column::take).collect());
            is_taken.then_some(()).ok_or_else(|| Error::failed("a row group was not written"))
        });
        rows.for_each(|cells| {
            for ((column, kind), cell) in columns.iter_mut().zip(&kinds).zip(cells) {
                let pushed = column.push(*kind, cell);
                bytes +=
                    pushed.ok_or_else(|| Error::failed(format!("{cell} does not fit {kind}")))?;
            }
            if bytes >= GROUP_BYTES {
                bytes = 0;
                hand_on(&mut columns)?;
            }
            Ok(())
        })?;
        if bytes > 0 { hand_on(&mut columns) } else { Ok(()) }
    };
    relay(gather, |groups: Receiver<_>| {
        groups.iter().try_for_each(|group| write_group(&mut writer, group)).map_err(failed)
    })?;
    writer.close().map(drop).map_err(failed)
}

fn survey(rows: &SpooledRecords<'_>) -> Result<(Vec<ColumnType>, Vec<Column>)> {
    let mut seen: Vec<_> =
        rows.fields().iter().map(|field| (Survey::new(field.kind), Column::default())).collect();
    rows.for_each(|cells| {
        for ((observed, Column { digits: (whole, scale), .. }), cell) in seen.iter_mut().zip(cells)
        {
            observed.observe(cell);
            let (before, after) = match cell {
                Cell::Integer(number) => {
                    (number.unsigned_abs().checked_ilog10().map_or(0, |log| log + 1).into(), 0)
                }
                Cell::Decimal(decimal) => {
                    (i64::from(decimal.digits()) - i64::from(decimal.scale), decimal.scale.into())
                }
                Cell::LongDecimal(text) => Digits::parse(text)
                    .map_or((0, 0), |(digits, scale)| (digits.magnitude(), scale as i64)),
                _ => continue,
            };
            (*whole, *scale) = (before.max(*whole), after.max(*scale));
        }
        Ok(())
    })?;
    let settle = |(observed, column): (Survey, Column)| match observed.settled() {
        ColumnType::Decimal { .. } if column.digits.0 + column.digits.1 > MOST_DIGITS => {
            (ColumnType::TEXT, column)
        }
        ColumnType::Decimal { .. } => (ColumnType::DECIMAL, column),
        kind => (kind, column),
    };
    Ok(seen.into_iter().map(settle).unzip())
}

fn describe(
    field: &Field,
    kind: ColumnType,
    (whole, scale): (i64, i64),
) -> Result<Type, ParquetError> {
    let of = |physical, logical| {
        let builder = Type::primitive_type_builder(&field.name, physical);
        builder.with_repetition(Repetition::OPTIONAL).with_logical_type(logical)
    };
    let moment =
        |is_utc| of(Physical::INT64, Some(LogicalType::timestamp(is_utc, TimeUnit::MICROS)));
    match kind {
        ColumnType::Boolean => of(Physical::BOOLEAN, None),
        ColumnType::Integer { .. } => of(Physical::INT64, None),
        ColumnType::Float { .. } => of(Physical::DOUBLE, None),
        ColumnType::Decimal { .. } => {
            let (physical, length, precision) = if whole + scale <= 18 {
                (Physical::INT64, -1, 18)
            } else {
                (Physical::FIXED_LEN_BYTE_ARRAY, 16, 38)
            };
            let decimal = of(physical, Some(LogicalType::decimal(scale as i32, precision)));
            decimal.with_length(length).with_precision(precision).with_scale(scale as i32)
        }
        ColumnType::Date => of(Physical::INT32, Some(LogicalType::Date)),
        ColumnType::Timestamp { .. } => moment(false),
        ColumnType::Instant { .. } => moment(true),
        ColumnType::Bytes => of(Physical::BYTE_ARRAY, None),
        ColumnType::Uuid => {
            of(Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)).with_length(16)
        }
        ColumnType::Json => of(Physical::BYTE_ARRAY, Some(LogicalType::Json)),
        ColumnType::Text { .. } | ColumnType::Any => {
            of(Physical::BYTE_ARRAY, Some(LogicalType::String))
        }
    }
    .build()
}

impl Column {
    /// Its values so far, which leaves it empty.
    fn take(&mut self) -> Self {
        mem::replace(self, Self { digits: self.digits, ..Self::default() })
    }

    /// Says how much memory the value takes.
    #[inline]
    fn push(&mut self, kind: ColumnType, cell: &Cell<'_>) -> Option<usize> {
        self.levels.push((!cell.is_null()).into());
        let scaled = |units: i128, scale: i64| {
            units.checked_mul(10_i128.checked_pow(u32::try_from(self.digits.1 - scale).ok()?)?)
        };
        let fitted;
        let cell = if holds(kind, cell) {
            cell
        } else {
            fitted = fit(kind, cell.borrowed()).ok()?;
            &fitted
        };
        let number = match (kind, cell) {
            (_, Cell::Null) => return Some(2),
            (ColumnType::Decimal { .. }, Cell::Decimal(decimal)) => {
                scaled(decimal.units.into(), decimal.scale.into())?
            }
            (ColumnType::Decimal { .. }, number) => {
                let text = number.to_string();
                let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
                scaled(format!("{whole}{fraction}").parse().ok()?, fraction.len() as i64)?
            }
            (ColumnType::Uuid, uuid) => {
                u128::from_str_radix(&uuid.to_string().replace('-', ""), 16).ok()? as i128
            }
            (_, &Cell::Boolean(truth)) => truth.into(),
            (_, &Cell::Date(days)) => days.into(),
            (_, &(Cell::Integer(number) | Cell::Timestamp(number) | Cell::Instant(number))) => {
                number.into()
            }
            (_, &Cell::Float(float)) => {
                self.floats.push(float);
                return Some(10);
            }
            (_, other) => {
                let start = self.bytes.len();
                match other {
                    Cell::Bytes(bytes) => self.bytes.extend_from_slice(bytes),
                    _ => other.write_text(&mut self.bytes),
                }
                let length = self.bytes.len() - start;
                self.lengths.push(length);
                return Some(length + 10);
            }
        };
        self.numbers.push(number);
        Some(18)
    }
}

fn write_group(
    writer: &mut SerializedFileWriter<&File>,
    columns: Vec<Column>,
) -> Result<(), ParquetError> {
    fn each<T>(numbers: &[i128], narrow: impl Fn(i128) -> T) -> Vec<T> {
        numbers.iter().copied().map(narrow).collect()
    }
    let mut group = writer.next_row_group()?;
    for Column { levels, numbers, floats, bytes, lengths, .. } in columns {
        let Some(mut out) = group.next_column()? else { break };
        let levels = Some(&levels[..]);
        match out.untyped() {
            ColumnWriter::BoolColumnWriter(out) => {
                out.write_batch(&each(&numbers, |number| number != 0), levels, None)
            }
            ColumnWriter::Int32ColumnWriter(out) => {
                out.write_batch(&each(&numbers, |number| number as i32), levels, None)
            }
            ColumnWriter::Int64ColumnWriter(out) => {
                out.write_batch(&each(&numbers, |number| number as i64), levels, None)
            }
            ColumnWriter::DoubleColumnWriter(out) => out.write_batch(&floats, levels, None),
            ColumnWriter::ByteArrayColumnWriter(out) => {
                let mut rest = Bytes::from(bytes);
                let arrays = lengths.iter().map(|length| ByteArray::from(rest.split_to(*length)));
                out.write_batch(&Vec::from_iter(arrays), levels, None)
            }
            ColumnWriter::FixedLenByteArrayColumnWriter(out) => out.write_batch(
                &each(&numbers, |number| FixedLenByteArray::from(number.to_be_bytes().to_vec())),
                levels,
                None,
            ),
            _ => Err(ParquetError::General("no column has this type".to_owned())),
        }?;
        out.close()?;
    }
    group.close().map(drop)
}
