//! Files that are made of parts, which several threads encode side by side and append in order.

use std::{
    io::Write,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use batch_core::{
    Error, Result,
    schema::{ColumnType, Field},
};

use super::{Encoder, Writer};
use crate::{Cell, Encode, fit, record::Grid, value::holds};

/// A file whose columns have known types.
pub(crate) trait PartedFile: Send + Sync {
    /// An encoder for one thread.
    fn encoder(&self) -> Result<Box<dyn PartEncoder + '_>>;

    /// Writes what follows the last part.
    fn finish(&self, out: &mut dyn Write) -> Result<()>;
}

/// Encodes parts in memory, one at a time.
pub(crate) trait PartEncoder {
    /// Adds rows to the part. A value that the format cannot hold is a bad record, and spoils the part.
    fn push(&mut self, rows: &Grid) -> Result<()>;

    /// Writes the part, and begins the next.
    fn append(&mut self, out: &mut dyn Write) -> Result<()>;
}

pub(super) fn cannot_write(error: std::io::Error) -> Error {
    Error::failed(format!("cannot write: {error}")).with_source(error)
}

/// A file in a format whose records simply follow one another.
pub(super) struct RecordFile<'a, W: ?Sized> {
    writer: &'a W,
    fields: Vec<Field>,
    names: Vec<String>,
    has_header: AtomicBool,
}

impl<'a, W: Writer + ?Sized> RecordFile<'a, W> {
    pub(super) fn new(writer: &'a W, fields: Vec<Field>) -> Self {
        let names = fields.iter().map(|field| field.name.clone()).collect();
        Self { writer, fields, names, has_header: false.into() }
    }

    /// Writes `bytes`. The first of the file start with the header in place of `separator`.
    fn write(&self, mut bytes: &[u8], separator: &[u8], out: &mut dyn Write) -> Result<()> {
        if !self.has_header.swap(true, Relaxed) {
            out.write_all(&self.writer.header(&self.names)).map_err(cannot_write)?;
            bytes = bytes.strip_prefix(separator).unwrap_or(bytes);
        }
        out.write_all(bytes).map_err(cannot_write)
    }
}

impl<W: Writer + ?Sized> PartedFile for RecordFile<'_, W> {
    fn encoder(&self) -> Result<Box<dyn PartEncoder + '_>> {
        let encoder = self.writer.encoder(&self.names, &self.fields)?;
        Ok(Box::new(RecordPart { file: self, encoder, bytes: Vec::new() }))
    }

    fn finish(&self, out: &mut dyn Write) -> Result<()> {
        self.write(self.writer.footer().as_bytes(), b"", out)
    }
}

struct RecordPart<'a, W: ?Sized> {
    file: &'a RecordFile<'a, W>,
    encoder: Encoder,
    bytes: Vec<u8>,
}

impl<W: Writer + ?Sized> PartEncoder for RecordPart<'_, W> {
    fn push(&mut self, rows: &Grid) -> Result<()> {
        let RecordFile { fields, names, .. } = self.file;
        let row = |row| GridRow { rows, row, fields };
        (0..rows.len()).try_for_each(|at| self.encoder.write(&row(at), names, &mut self.bytes))
    }

    fn append(&mut self, out: &mut dyn Write) -> Result<()> {
        self.file.write(&self.bytes, self.file.writer.separator(), out)?;
        self.bytes.clear();
        Ok(())
    }
}

struct GridRow<'a> {
    rows: &'a Grid,
    row: usize,
    fields: &'a [Field],
}

impl Encode for GridRow<'_> {
    fn names(&self) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    #[inline(always)]
    fn encode(&self, _names: &[String], mut out: impl FnMut(usize, Cell<'_>)) -> Result<()> {
        for (at, field) in self.fields.iter().enumerate() {
            let mut cell = self.rows.cell(self.row, at);
            // Only columns of these types have values that would be written as another.
            if matches!(field.kind, ColumnType::Text { .. } | ColumnType::Float { .. })
                && !holds(field.kind, &cell)
            {
                cell = fit(field.kind, cell)
                    .map_err(|_| Error::bad_record("a value is not of its column's type"))?;
            }
            out(at, cell);
        }
        Ok(())
    }
}
