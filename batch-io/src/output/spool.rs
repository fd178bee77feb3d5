//! Rows with their types, kept until a format that cannot be appended to is written whole.

use std::{
    fs::File,
    io::{self, Read, Seek},
};

use batch_core::{Error, Result, schema::Field};

use crate::{Cell, Decimal};

/// How much is read back at a time, unless a row is longer.
const BLOCK_BYTES: usize = 128 << 10;
pub(crate) const NULL: &[u8] = b"n";
pub(crate) const END_OF_ROW: &[u8] = b"\n";

pub(crate) fn push_cell(cell: &Cell<'_>, out: &mut Vec<u8>) {
    let mut push = |tag: u8, number: i64, rest: &[u8]| {
        out.push(tag);
        out.extend_from_slice(&number.to_le_bytes());
        out.extend_from_slice(rest);
    };
    match cell {
        Cell::Null => out.extend_from_slice(NULL),
        Cell::Boolean(truth) => push(b'?', (*truth).into(), &[]),
        Cell::Integer(number) => push(b'i', *number, &[]),
        Cell::Decimal(decimal) => push(b'.', decimal.units, &[decimal.scale]),
        Cell::LongDecimal(digits) => push(b'l', digits.len() as i64, digits.as_bytes()),
        Cell::Float(float) => push(b'f', float.to_bits() as i64, &[]),
        Cell::Text(text) => push(b't', text.len() as i64, text.as_bytes()),
        Cell::Bytes(bytes) => push(b'b', bytes.len() as i64, bytes),
        Cell::Date(days) => push(b'd', (*days).into(), &[]),
        Cell::Timestamp(micros) => push(b's', *micros, &[]),
        Cell::Instant(micros) => push(b'z', *micros, &[]),
    }
}

/// A spool that is complete.
pub(crate) struct Spooled<'a> {
    pub(crate) file: &'a File,
    pub(crate) fields: &'a [Field],
}

impl Spooled<'_> {
    pub(crate) fn each(&self, mut row: impl FnMut(&[Cell<'_>]) -> Result<()>) -> Result<()> {
        let failed = |error| Error::failed(format!("cannot read back what was written: {error}"));
        let (mut file, mut bytes) = (self.file, Vec::new());
        file.rewind().map_err(failed)?;
        while file
            .take(bytes.len().max(BLOCK_BYTES) as u64)
            .read_to_end(&mut bytes)
            .map_err(failed)?
            > 0
        {
            let (mut rest, mut cells) = (&bytes[..], Vec::new());
            while let Some(after) = take_row(rest, &mut cells) {
                row(&cells)?;
                rest = after;
            }
            bytes.drain(..bytes.len() - rest.len());
        }
        if bytes.is_empty() { Ok(()) } else { Err(failed(io::ErrorKind::InvalidData.into())) }
    }
}

/// Gives what follows the first row, if that is whole.
fn take_row<'a>(mut bytes: &'a [u8], cells: &mut Vec<Cell<'a>>) -> Option<&'a [u8]> {
    cells.clear();
    loop {
        let tag = bytes.split_off(..1)?;
        if tag == END_OF_ROW {
            return Some(bytes);
        }
        if tag == NULL {
            cells.push(Cell::Null);
            continue;
        }
        let number = i64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?);
        let mut rest = || bytes.split_off(..usize::try_from(number).ok()?);
        let text = |bytes| simdutf8::basic::from_utf8(bytes).ok();
        cells.push(match tag {
            b"?" => Cell::Boolean(number != 0),
            b"i" => Cell::Integer(number),
            b"l" => Cell::LongDecimal(text(rest()?)?.into()),
            b"f" => Cell::Float(f64::from_bits(number as u64)),
            b"t" => Cell::text(text(rest()?)?),
            b"b" => Cell::Bytes(rest()?.into()),
            b"d" => Cell::Date(number as i32),
            b"s" => Cell::Timestamp(number),
            b"z" => Cell::Instant(number),
            b"." => Cell::Decimal(Decimal::new(number, *bytes.split_off_first()?)),
            _ => return None,
        });
    }
}
