//! Rows with their types, kept until a format that cannot be appended to is written whole.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek},
};

use batch_core::{Error, Field, Result};

use crate::{Cell, Decimal};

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
        let (mut bytes, mut cells) = (BufReader::with_capacity(128 << 10, self.file), Vec::new());
        bytes.rewind().map_err(failed)?;
        while !bytes.fill_buf().map_err(failed)?.is_empty() {
            match take_cell(&mut bytes).map_err(failed)? {
                Some(cell) => cells.push(cell),
                None => row(&cells).map(|()| cells.clear())?,
            }
        }
        Ok(())
    }
}

/// Nothing, at the end of a row.
fn take_cell(bytes: &mut impl Read) -> io::Result<Option<Cell<'static>>> {
    fn take<const N: usize>(bytes: &mut impl Read) -> io::Result<[u8; N]> {
        let mut taken = [0; N];
        bytes.read_exact(&mut taken).map(|()| taken)
    }
    let tag = take::<1>(bytes)?;
    if tag == NULL || tag == END_OF_ROW {
        return Ok((tag == NULL).then_some(Cell::Null));
    }
    let number = i64::from_le_bytes(take(bytes)?);
    let mut rest = || {
        let mut rest = Vec::with_capacity((number as usize).min(1 << 20));
        bytes.take(number as u64).read_to_end(&mut rest).map(|_| rest)
    };
    let text = |bytes| String::from_utf8(bytes).map_err(io::Error::other);
    Ok(Some(match &tag {
        b"?" => Cell::Boolean(number != 0),
        b"i" => Cell::Integer(number),
        b"l" => Cell::LongDecimal(text(rest()?)?.into()),
        b"f" => Cell::Float(f64::from_bits(number as u64)),
        b"t" => Cell::Text(text(rest()?)?.into()),
        b"b" => Cell::Bytes(rest()?.into()),
        b"d" => Cell::Date(number as i32),
        b"s" => Cell::Timestamp(number),
        b"z" => Cell::Instant(number),
        b"." => Cell::Decimal(Decimal::new(number, take::<1>(bytes)?[0])),
        _ => return Err(io::ErrorKind::InvalidData.into()),
    }))
}
