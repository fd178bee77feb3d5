//! Rows with their types, kept until a format that cannot be appended to is written whole.

use std::{
    fs::File,
    io::{self, BufWriter, Read, Seek, Write},
    path::Path,
};

use batch_core::{Error, Result, schema::Field};

use super::WriteFormat;
use crate::{Cell, Decimal, storage};

/// How much is read back at a time, unless a row is longer.
const BLOCK_BYTES: usize = 128 << 10;
pub(super) const NULL: &[u8] = b"n";
pub(super) const END_OF_ROW: &[u8] = b"\n";

pub(super) fn push_cell(cell: &Cell<'_>, out: &mut Vec<u8>) {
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

/// All records of an output, in order, of which a [`WriteFormat`](crate::WriteFormat) makes a file.
pub struct SpooledRecords<'a> {
    pub(crate) file: &'a File,
    pub(crate) fields: &'a [Field],
    pub(crate) scratch: &'a Path,
}

/// Writes a whole file in `format`, with the rows that `rows` gives. Temporary files go to `scratch`.
pub(crate) fn write_whole(
    format: &dyn WriteFormat,
    fields: &[Field],
    rows: impl Iterator<Item = Result<Vec<Cell<'static>>>>,
    scratch: &Path,
    out: &File,
) -> Result<()> {
    let failed = || storage::cannot("write in", scratch);
    let file = tempfile::tempfile_in(scratch).map_err(failed())?;
    let (mut spool, mut bytes) = (BufWriter::new(&file), Vec::new());
    for row in rows {
        bytes.clear();
        row?.iter().for_each(|cell| push_cell(cell, &mut bytes));
        bytes.extend(END_OF_ROW);
        spool.write_all(&bytes).map_err(failed())?;
    }
    spool.flush().map_err(failed())?;
    format.write(&SpooledRecords { file: &file, fields, scratch }, out)
}

impl SpooledRecords<'_> {
    /// The fields of the records. The type is `Any` where only the values tell it.
    pub fn fields(&self) -> &[Field] {
        self.fields
    }

    /// A folder for temporary files.
    pub fn scratch_folder(&self) -> &Path {
        self.scratch
    }

    /// Hands `row` the values of each record, one for each field. Each call is a new pass.
    pub fn for_each(&self, mut row: impl FnMut(&[Cell<'_>]) -> Result<()>) -> Result<()> {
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
