//! Values in PostgreSQL's binary formats.

use std::io::{self, Write};

use batch_core::{Error, Result, schema::ColumnType};

use super::numeric;
use crate::{
    Cell, Decimal,
    sql::dialect::{Pages, Rows},
    value::MICROS_PER_DAY,
};

/// The server starts on a message of a COPY only once it has all of it.
const COPY_MESSAGE: usize = 64 << 10;
/// From 1970 to 2000, where PostgreSQL counts from.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * MICROS_PER_DAY;

/// The types that we read and write ourselves, by their fixed object ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Wire {
    Bool = 16,
    Bytea = 17,
    Int8 = 20,
    Int2 = 21,
    Int4 = 23,
    Text = 25,
    Xid = 28,
    Float4 = 700,
    Float8 = 701,
    Date = 1082,
    Timestamp = 1114,
    Timestamptz = 1184,
    Numeric = 1700,
    Uuid = 2950,
}

impl Wire {
    /// The format of the type with this id, if we know it.
    pub(super) fn of(oid: u32) -> Option<Self> {
        use Wire::*;
        // json, char(n) and varchar(n) are sent as text is.
        if matches!(oid, 114 | 1042 | 1043) {
            return Some(Text);
        }
        let all = [
            Bool,
            Bytea,
            Int8,
            Int2,
            Int4,
            Text,
            Xid,
            Float4,
            Float8,
            Date,
            Timestamp,
            Timestamptz,
            Numeric,
            Uuid,
        ];
        all.into_iter().find(|wire| *wire as u32 == oid)
    }

    /// The format in which a readable column of this kind comes.
    pub(super) fn for_kind(kind: ColumnType) -> Self {
        match kind {
            ColumnType::Boolean => Self::Bool,
            ColumnType::Integer { bits: 16 } => Self::Int2,
            ColumnType::Integer { bits: 32 } => Self::Int4,
            ColumnType::Integer { .. } => Self::Int8,
            ColumnType::Decimal { .. } => Self::Numeric,
            ColumnType::Float { bits: 32 } => Self::Float4,
            ColumnType::Float { .. } => Self::Float8,
            ColumnType::Date => Self::Date,
            ColumnType::Timestamp { .. } => Self::Timestamp,
            ColumnType::Instant { .. } => Self::Timestamptz,
            ColumnType::Bytes => Self::Bytea,
            ColumnType::Uuid => Self::Uuid,
            ColumnType::Text { .. } | ColumnType::Json | ColumnType::Any => Self::Text,
        }
    }

    /// Its name in SQL.
    pub(super) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Appends a length, and a value that fits the type.
    #[inline(always)]
    pub(super) fn write(self, cell: &Cell<'_>, out: &mut Vec<u8>) {
        match (self, cell) {
            (_, Cell::Null) => out.extend_from_slice(&(-1_i32).to_be_bytes()),
            (Self::Text, Cell::Text(text)) => put(out, text.as_bytes()),
            (Self::Int8, Cell::Integer(number)) => put(out, &number.to_be_bytes()),
            (Self::Int4 | Self::Xid, Cell::Integer(number)) => {
                put(out, &(*number as i32).to_be_bytes())
            }
            (Self::Int2, Cell::Integer(number)) => put(out, &(*number as i16).to_be_bytes()),
            (Self::Numeric, _) => numeric::write(cell, out),
            (
                Self::Timestamp | Self::Timestamptz,
                Cell::Timestamp(micros) | Cell::Instant(micros),
            ) => {
                let is_infinite = matches!(*micros, i64::MIN | i64::MAX);
                let epoch = if is_infinite { 0 } else { EPOCH_MICROS };
                put(out, &micros.saturating_sub(epoch).to_be_bytes());
            }
            (Self::Date, Cell::Date(days)) => {
                let is_infinite = matches!(*days, i32::MIN | i32::MAX);
                let epoch = if is_infinite { 0 } else { EPOCH_DAYS };
                put(out, &days.saturating_sub(epoch).to_be_bytes());
            }
            (Self::Bool, Cell::Boolean(truth)) => put(out, &[u8::from(*truth)]),
            (Self::Float8, Cell::Float(float)) => put(out, &float.to_be_bytes()),
            // A key's bytes give a float back as a decimal.
            (Self::Float8, _) => {
                put(out, &cell.to_string().parse().unwrap_or(f64::NAN).to_be_bytes())
            }
            (Self::Float4, _) => {
                put(out, &cell.to_string().parse().unwrap_or(f32::NAN).to_be_bytes())
            }
            (Self::Bytea, Cell::Bytes(bytes)) => put(out, bytes),
            (Self::Uuid, Cell::Text(text)) => {
                put(out, uuid::Uuid::try_parse(text).unwrap_or_default().as_bytes())
            }
            _ => unreachable!("{cell:?} was fitted to its column, which is sent as {self:?}"),
        }
    }

    /// Puts a value into a column of the last row of `pages`.
    #[inline(always)]
    pub(super) fn read(self, bytes: &[u8], column: usize, pages: &mut Pages<'_>) -> Result<()> {
        let decoded = self.decode(
            bytes,
            #[inline(always)]
            |cell| pages.set(column, cell, bytes.len()),
        );
        match decoded {
            Some(()) => Ok(()),
            None => Err(self.unreadable()),
        }
    }

    #[cold]
    fn unreadable(self) -> Error {
        Error::failed(format!("the server sent a {} that cannot be read", self.name()))
    }

    /// Each arm hands its own cell on, so that none is moved through memory.
    #[inline(always)]
    fn decode(self, bytes: &[u8], then: impl FnOnce(&Cell<'_>)) -> Option<()> {
        let micros = || {
            let micros = i64::from_be_bytes(bytes.try_into().ok()?);
            // PostgreSQL's last 30 years do not fit, and must not turn into infinity.
            let is_infinite = micros == i64::MIN || micros == i64::MAX;
            if is_infinite { Some(micros) } else { micros.checked_add(EPOCH_MICROS) }
        };
        match self {
            Self::Text => then(&Cell::text(str::from_utf8(bytes).ok()?)),
            Self::Int8 => then(&Cell::Integer(i64::from_be_bytes(bytes.try_into().ok()?))),
            Self::Int4 => then(&Cell::Integer(i32::from_be_bytes(bytes.try_into().ok()?).into())),
            Self::Int2 => then(&Cell::Integer(i16::from_be_bytes(bytes.try_into().ok()?).into())),
            Self::Xid => then(&Cell::Integer(u32::from_be_bytes(bytes.try_into().ok()?).into())),
            Self::Numeric => match numeric::read_short(bytes) {
                Some(Decimal { units, scale: 0 }) => then(&Cell::Integer(units)),
                Some(decimal) => then(&Cell::Decimal(decimal)),
                None => then(&numeric::read_long(bytes)?),
            },
            Self::Timestamp => then(&Cell::Timestamp(micros()?)),
            Self::Timestamptz => then(&Cell::Instant(micros()?)),
            Self::Date => then(&Cell::Date(match i32::from_be_bytes(bytes.try_into().ok()?) {
                i32::MIN => i32::MIN,
                days => days.saturating_add(EPOCH_DAYS),
            })),
            Self::Bool => then(&Cell::Boolean(*bytes.first()? != 0)),
            Self::Float8 => then(&Cell::Float(f64::from_be_bytes(bytes.try_into().ok()?))),
            Self::Float4 => then(&Cell::from_f32(f32::from_be_bytes(bytes.try_into().ok()?))),
            Self::Bytea => then(&Cell::Bytes(bytes.into())),
            Self::Uuid => then(&Cell::text(
                uuid::Uuid::from_slice(bytes).ok()?.hyphenated().encode_lower(&mut [0; 36]),
            )),
        }
        Some(())
    }

    /// An array of these values.
    pub(super) fn array<'a>(self, cells: impl ExactSizeIterator<Item = Cell<'a>>) -> Vec<u8> {
        // One dimension, maybe with NULLs, of this type and length, numbered from 1.
        let header = [1, 1, self as u32, cells.len() as u32, 1];
        let mut bytes: Vec<u8> = header.into_iter().flat_map(u32::to_be_bytes).collect();
        bytes.reserve(cells.len() * 12);
        cells.for_each(|cell| self.write(&cell, &mut bytes));
        bytes
    }
}

#[inline(always)]
fn put(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend_from_slice(&(bytes.len() as u32).to_be_bytes());
    out.extend_from_slice(bytes);
}

/// Writes rows as a binary COPY has them.
pub(super) fn write_rows(wires: &[Wire], rows: Rows<'_>, out: &mut dyn Write) -> io::Result<()> {
    let mut message = Vec::with_capacity(2 * COPY_MESSAGE);
    for &row in rows.numbers {
        message.extend_from_slice(&(wires.len() as u16).to_be_bytes());
        for (at, wire) in wires.iter().enumerate() {
            wire.write(&rows.grid.cell(row, at), &mut message);
        }
        if message.len() >= COPY_MESSAGE {
            out.write_all(&message)?;
            message.clear();
        }
    }
    out.write_all(&message)
}
