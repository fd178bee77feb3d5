//! What a column's physical values stand for.

use std::borrow::Cow;

use batch_core::schema::ColumnType;
use parquet::{
    basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical},
    schema::types::ColumnDescriptor,
};

use crate::{Cell, Decimal, value::decimal_of};

const NANOS: i128 = 1_000_000_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    Boolean,
    Signed,
    Unsigned,
    Float,
    HalfFloat,
    Decimal {
        scale: u32,
    },
    Date,
    /// `tick` is in nanoseconds.
    Time {
        tick: i128,
    },
    Timestamp {
        tick: i128,
        is_utc: bool,
    },
    Duration {
        tick: i128,
    },
    /// Months, days and milliseconds.
    Interval,
    Text,
    Json,
    Uuid,
    Bytes,
    /// Text if all of the column is UTF-8, and else bytes.
    MaybeText,
    /// The type of a column that has no values.
    Null,
}

impl Meaning {
    pub(super) fn of(leaf: &ColumnDescriptor, marks_text: bool) -> Self {
        use ConvertedType as Old;
        let tick = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1000,
            TimeUnit::NANOS => 1,
        };
        match (leaf.logical_type_ref(), leaf.converted_type(), leaf.physical_type()) {
            (Some(LogicalType::Timestamp(time)), ..) => {
                Self::Timestamp { tick: tick(&time.unit), is_utc: time.is_adjusted_to_u_t_c }
            }
            (Some(LogicalType::Time(time)), ..) => Self::Time { tick: tick(&time.unit) },
            (Some(LogicalType::Unknown), ..) => Self::Null,
            (Some(LogicalType::Uuid), ..) => Self::Uuid,
            (Some(LogicalType::Float16), ..) => Self::HalfFloat,
            (_, Old::TIMESTAMP_MILLIS, _) => Self::Timestamp { tick: 1_000_000, is_utc: true },
            (_, Old::TIMESTAMP_MICROS, _) => Self::Timestamp { tick: 1000, is_utc: true },
            (_, Old::TIME_MILLIS, _) => Self::Time { tick: 1_000_000 },
            (_, Old::TIME_MICROS, _) => Self::Time { tick: 1000 },
            (_, Old::DECIMAL, _) => Self::Decimal { scale: leaf.type_scale().unsigned_abs() },
            (_, Old::DATE, _) => Self::Date,
            (_, Old::INTERVAL, _) => Self::Interval,
            (_, Old::UINT_8 | Old::UINT_16 | Old::UINT_32 | Old::UINT_64, _) => Self::Unsigned,
            (_, Old::UTF8 | Old::ENUM, _) => Self::Text,
            (_, Old::JSON, _) => Self::Json,
            (.., Physical::BOOLEAN) => Self::Boolean,
            (.., Physical::INT32 | Physical::INT64) => Self::Signed,
            (.., Physical::INT96) => Self::Timestamp { tick: 1, is_utc: false },
            (.., Physical::FLOAT | Physical::DOUBLE) => Self::Float,
            (None, Old::NONE, Physical::BYTE_ARRAY) if !marks_text => Self::MaybeText,
            (.., Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => Self::Bytes,
        }
    }

    pub(super) fn kind(self) -> ColumnType {
        match self {
            Self::Boolean => ColumnType::Boolean,
            Self::Signed | Self::Unsigned => ColumnType::INTEGER,
            Self::Float | Self::HalfFloat => ColumnType::FLOAT,
            Self::Decimal { .. } => ColumnType::DECIMAL,
            Self::Date => ColumnType::Date,
            Self::Timestamp { is_utc: true, .. } => ColumnType::INSTANT,
            Self::Timestamp { is_utc: false, .. } => ColumnType::TIMESTAMP,
            Self::Time { .. }
            | Self::Duration { .. }
            | Self::Interval
            | Self::Text
            | Self::MaybeText
            | Self::Null => ColumnType::TEXT,
            Self::Json => ColumnType::Json,
            Self::Uuid => ColumnType::Uuid,
            Self::Bytes => ColumnType::Bytes,
        }
    }

    #[inline(always)]
    pub(super) fn of_integer(self, number: i64) -> Option<Cell<'static>> {
        Some(match self {
            Self::Unsigned if number < 0 => Cell::LongDecimal((number as u64).to_string().into()),
            Self::Decimal { scale: scale @ 0..=18 } if number.unsigned_abs() < 10_u64.pow(18) => {
                Cell::Decimal(Decimal::new(number, scale as u8))
            }
            Self::Decimal { .. } => {
                return self.of_bytes(&number.to_be_bytes()).map(|cell| cell.to_owned());
            }
            Self::Date => Cell::Date(i32::try_from(number).ok()?),
            Self::Time { tick } if i128::from(number) * tick == 86_400 * NANOS => {
                Cell::text("24:00:00")
            }
            Self::Time { tick } => {
                let nanos = i128::from(number) * tick;
                let (seconds, nanos) =
                    (u32::try_from(nanos / NANOS).ok()?, u32::try_from(nanos % NANOS).ok()?);
                let time = chrono::NaiveTime::from_num_seconds_from_midnight_opt(seconds, nanos)?;
                Cell::Text(time.to_string().into())
            }
            Self::Timestamp { tick: 1000, is_utc: false } => Cell::Timestamp(number),
            Self::Timestamp { tick, is_utc } => {
                return timestamp(i128::from(number) * tick, is_utc);
            }
            Self::Duration { tick } => duration(0, 0, i128::from(number) * tick),
            _ => Cell::Integer(number),
        })
    }

    #[inline(always)]
    pub(super) fn of_bytes(self, bytes: &[u8]) -> Option<Cell<'_>> {
        match self {
            Self::Text | Self::MaybeText | Self::Json => {
                simdutf8::basic::from_utf8(bytes).ok().map(Cell::text)
            }
            Self::Decimal { scale } => decimal(bytes, scale),
            Self::Uuid => Some(Cell::Text(uuid::Uuid::from_slice(bytes).ok()?.to_string().into())),
            // INT96 has the nanoseconds of the day, and then the Julian day.
            Self::Timestamp { .. } => {
                let (nanos, day) = bytes.split_first_chunk()?;
                let days = i128::from(i32::from_le_bytes(day.try_into().ok()?)) - 2_440_588;
                timestamp(days * 86_400 * NANOS + i128::from(i64::from_le_bytes(*nanos)), false)
            }
            Self::Interval => {
                let (&[months, days, millis], []) = bytes.as_chunks() else { return None };
                let [months, days, millis] = [months, days, millis].map(u32::from_le_bytes);
                Some(duration(months, days, i128::from(millis) * 1_000_000))
            }
            Self::HalfFloat => {
                Some(Cell::Float(half::f16::from_le_bytes(bytes.try_into().ok()?).to_f64()))
            }
            _ => Some(Cell::Bytes(Cow::Borrowed(bytes))),
        }
    }
}

/// What is finer than a microsecond is kept as text.
fn timestamp(nanos: i128, is_utc: bool) -> Option<Cell<'static>> {
    if nanos % 1000 == 0 {
        let micros = i64::try_from(nanos / 1000).ok()?;
        return Some(if is_utc { Cell::Instant(micros) } else { Cell::Timestamp(micros) });
    }
    let second = Cell::Timestamp(i64::try_from(nanos.div_euclid(NANOS) * 1_000_000).ok()?);
    let zone = if is_utc { "+00:00" } else { "" };
    Some(Cell::Text(format!("{second}.{:09}{zone}", nanos.rem_euclid(NANOS)).into()))
}

/// As ISO 8601 spells it. Each part has its own sign, as PostgreSQL needs.
fn duration(months: u32, days: u32, nanos: i128) -> Cell<'static> {
    let part =
        |count: i128, unit| if count == 0 { String::new() } else { format!("{count}{unit}") };
    let (minutes, rest) = (nanos / (60 * NANOS), nanos % (60 * NANOS));
    let date = part(months.into(), 'M') + &part(days.into(), 'D');
    let mut time = part(minutes / 60, 'H') + &part(minutes % 60, 'M');
    if rest != 0 || (date.is_empty() && time.is_empty()) {
        let sign = if rest < 0 { "-" } else { "" };
        let seconds = format!("{sign}{}.{:09}", rest.abs() / NANOS, rest.abs() % NANOS);
        time.extend([seconds.trim_end_matches('0').trim_end_matches('.'), "S"]);
    }
    Cell::Text(format!("P{date}{}{time}", if time.is_empty() { "" } else { "T" }).into())
}

/// A big-endian number in two's complement, of up to 256 bits.
fn decimal(bytes: &[u8], scale: u32) -> Option<Cell<'static>> {
    let is_negative = *bytes.first().filter(|_| bytes.len() <= 32 && scale <= 100)? >= 0x80;
    if bytes.len() <= 16 && scale <= 18 {
        let units =
            bytes.iter().fold(-i128::from(is_negative), |sum, byte| sum << 8 | i128::from(*byte));
        if units.unsigned_abs() < 10_u128.pow(18) {
            return Some(Cell::Decimal(Decimal::new(units as i64, scale as u8)));
        }
    }
    let units = num_bigint::BigInt::from_signed_bytes_be(bytes);
    Some(decimal_of(is_negative, &units.magnitude().to_string(), scale as usize))
}
