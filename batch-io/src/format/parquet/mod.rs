//! Parquet. Its rows are rendered as the rows of a table are, with the types that they have.

mod array;
mod column;
mod meaning;
mod metadata;
mod nested;
mod physical;
mod read;
mod write;

use std::{fs::File, sync::Arc};

use batch_core::{
    Result, Setting,
    schema::{ColumnType, Field},
};

use super::{
    Format, Layout, Reader, Registration, SpooledRecords, Spooling, Tokens, WriteFormat,
    rejects::{Rebuild, typed},
};
use crate::Cell;

pub(super) static PARQUET: Registration = Registration {
    reader: Some(Reader::Binary(read::render)),
    writer: Some(|_| Ok(Box::new(write::ParquetWriter(Spooling(Arc::new(Parquet)))))),
    read_options: &[Setting::Fields],
    rebuild: Some(rebuild),
    ..Registration::NONE
};

struct Parquet;

impl WriteFormat for Parquet {
    fn name(&self) -> String {
        Format::Parquet.to_string()
    }

    fn write(&self, records: &SpooledRecords<'_>, out: &File) -> Result<()> {
        write::write(records, out)
    }
}

/// A file of rejects has the fields and the types of its source.
fn rebuild(layout: &Layout) -> Rebuild {
    let field = |(name, kind): (&String, &ColumnType)| Field { name: name.clone(), kind: *kind };
    let fields = layout.names.iter().zip(&layout.kinds).map(field).collect();
    let cells = |layout: &Layout, row: &str| {
        let mut tokens = Tokens::default();
        layout.split(row, &mut tokens);
        let cell = |(at, kind): (usize, &ColumnType)| {
            tokens.get(row, at).map_or(Cell::Null, |text| typed(&[*kind], text))
        };
        layout.kinds.iter().enumerate().map(cell).collect()
    };
    Rebuild { format: Box::new(Parquet), fields, cells }
}

/// What a written file names as its writer.
const WRITER: &str = "batchctl";
