//! Parquet. Its rows are rendered as the rows of a table are, with the types that they have.

mod column;
mod meaning;
mod metadata;
mod nested;
mod write;

use std::{
    fs::File,
    sync::{Arc, mpsc::Receiver},
};

use batch_core::{
    Context, Error, Result, Setting,
    schema::{ColumnType, Field},
};
use column::Column;
use meaning::Meaning;
use nested::Node;
use parquet::{
    basic::{Compression, Repetition},
    errors::ParquetError,
    file::reader::{FileReader, SerializedFileReader},
};

use super::{
    Format, Layout, MAX_FIELDS, ReadFormat, Reader, RecordBuffer, Registration, SpooledRecords,
    Spooling, Tokens, WriteFormat,
    rejects::{Rebuild, typed},
    relay::relay,
};
use crate::Cell;

pub(super) static PARQUET: Registration = Registration {
    reader: Some(Reader::Typed(|options| Box::new(Parquet { chosen: options.fields.clone() }))),
    writer: Some(|_| Ok(Box::new(Spooling(Arc::new(Parquet::default()))))),
    read_options: &[Setting::Fields],
    rebuild: Some(rebuild),
    ..Registration::NONE
};

#[derive(Default)]
struct Parquet {
    /// The fields to read. If there are none, all are read.
    chosen: Vec<String>,
}

impl ReadFormat for Parquet {
    fn name(&self) -> String {
        Format::Parquet.to_string()
    }

    fn read(&self, cx: &Context, file: File) -> Result<RecordBuffer> {
        read(cx, file, &self.chosen)
    }
}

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
    Rebuild { format: Box::new(Parquet::default()), fields, cells }
}

/// The most rows that are decoded at a time, and about the most bytes.
const BATCH_ROWS: usize = 2048;
const BATCH_BYTES: usize = 2 << 20;
const WRITER: &str = "batchctl";

/// Where a field's values come from.
enum Source {
    Leaf(usize, Meaning),
    /// A list, map or struct, which becomes JSON, and its leaves.
    Nested(Node, Vec<(usize, Meaning)>),
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::failed(format!("it is no Parquet file, or one that is cut off or damaged ({error})"))
}

fn read(cx: &Context, file: File, chosen: &[String]) -> Result<RecordBuffer> {
    let most = super::packing::most_unpacked(file.metadata().map_err(damaged)?.len());
    let reader = SerializedFileReader::new(file).map_err(damaged)?;
    let unpacked =
        reader.metadata().row_groups().iter().map(|group| group.total_byte_size().unsigned_abs());
    if unpacked.fold(0, u64::saturating_add) > most {
        return Err(Error::failed(super::packing::too_large()));
    }
    let mut chunks = reader.metadata().row_groups().iter().flat_map(|group| group.columns());
    if chunks.any(|chunk| matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO))
    {
        return Err(Error::failed("it is compressed with Brotli or LZO, which cannot be read")
            .with_hint("write it with Snappy, gzip, LZ4 or zstd"));
    }
    let mut sources = sources(&reader, chosen)?;
    loop {
        let field = |(name, source): &(String, Source)| Field {
            name: name.clone(),
            kind: if let Source::Leaf(_, meaning) = source {
                meaning.kind()
            } else {
                ColumnType::Json
            },
        };
        let mut dump = RecordBuffer::new(cx, &sources.iter().map(field).collect::<Vec<_>>())?;
        let Some(unfit) = copy_rows(cx, &reader, &sources, &mut dump)? else {
            let names: Vec<_> = sources.iter().map(|(name, _)| name.clone()).collect();
            let notes = metadata::pandas_notes(reader.metadata().file_metadata(), &names);
            notes.into_iter().for_each(|note| dump.note(note));
            return Ok(dump);
        };
        match &mut sources[unfit] {
            (_, Source::Leaf(_, meaning @ Meaning::MaybeText)) => *meaning = Meaning::Bytes,
            (name, _) => {
                return Err(damaged(format!(
                    "column {name:?} has a value that is not of its type"
                )));
            }
        }
    }
}

/// The fields that were chosen, or else all.
fn sources(reader: &impl FileReader, chosen: &[String]) -> Result<Vec<(String, Source)>> {
    let metadata = reader.metadata().file_metadata();
    let schema = metadata.schema_descr();
    // Old writers do not mark text as such.
    let marks_text =
        metadata.created_by().is_some_and(|writer| writer == WRITER || writer.contains("arrow"))
            || schema.columns().iter().any(|leaf| Meaning::of(leaf, true) == Meaning::Text);
    let mut leaves = vec![Vec::new(); schema.root_schema().get_fields().len()];
    (0..schema.num_columns()).for_each(|leaf| leaves[schema.get_column_root_idx(leaf)].push(leaf));
    let durations = metadata::durations(metadata).unwrap_or_default();
    let meaning = |leaf: usize, marks_text| match Meaning::of(&schema.column(leaf), marks_text) {
        Meaning::Signed => durations.get(leaf).copied().flatten().unwrap_or(Meaning::Signed),
        own => own,
    };
    let source = |at: usize| {
        let field = &schema.root_schema().get_fields()[at];
        let is_flat =
            field.is_primitive() && field.get_basic_info().repetition() != Repetition::REPEATED;
        let source = match leaves[at][..] {
            [leaf] if is_flat => Source::Leaf(leaf, meaning(leaf, marks_text)),
            _ => {
                let leaf = |leaf: &usize| (*leaf, meaning(*leaf, true));
                Source::Nested(Node::of(field), leaves[at].iter().map(leaf).collect())
            }
        };
        (field.name().to_owned(), source)
    };
    let names: Vec<_> =
        schema.root_schema().get_fields().iter().map(|field| field.name()).collect();
    if names.is_empty() || names.len() > MAX_FIELDS {
        return Err(Error::failed(format!("it has no fields, or more than {MAX_FIELDS}")));
    }
    if chosen.is_empty() {
        return Ok((0..names.len()).map(source).collect());
    }
    chosen
        .iter()
        .map(|name| {
            crate::schema::names::find(&Setting::Fields.to_string(), name, &names).map(source)
        })
        .collect()
}

/// The columns of so many rows.
type Batch = (usize, Vec<Column>);

/// Decodes on this thread and writes text on another, which is about as much work. Stops, and gives
/// its position, at a column with a value that is not what it means.
fn copy_rows(
    cx: &Context,
    reader: &impl FileReader,
    sources: &[(String, Source)],
    dump: &mut RecordBuffer,
) -> Result<Option<usize>> {
    let write = |batches: Receiver<Batch>| {
        for (rows, mut columns) in batches {
            for row in 0..rows {
                for (at, column) in columns.iter_mut().enumerate() {
                    if column.take(row, |cell| dump.push_cell(at, cell)).is_none() {
                        return Ok(Some(at));
                    }
                }
                dump.end_row()?;
            }
        }
        Ok(None)
    };
    let read = |send: &dyn Fn(Batch) -> bool| {
        decode(reader, sources, |batch| cx.stop.check().map(|()| send(batch)))
    };
    relay(read, write).map(|((), unfit)| unfit)
}

/// Hands on batches for as long as `take` wants more.
fn decode<'s>(
    reader: &impl FileReader,
    sources: &'s [(String, Source)],
    mut take: impl FnMut(Batch) -> Result<bool>,
) -> Result<()> {
    type Decoder<'a> = Box<dyn FnMut(usize) -> Result<Column, ParquetError> + 'a>;
    for group in 0..reader.num_row_groups() {
        let group = reader.get_row_group(group).map_err(damaged)?;
        let decoder = |(_, source): &'s (String, Source)| -> Result<Decoder<'s>, ParquetError> {
            Ok(match *source {
                Source::Leaf(leaf, meaning) => {
                    let mut reader = group.get_column_reader(leaf)?;
                    Box::new(move |rows| Column::read(&mut reader, meaning, rows, None))
                }
                Source::Nested(ref node, ref leaves) => {
                    let reader = |&(leaf, meaning)| Ok((group.get_column_reader(leaf)?, meaning));
                    let readers: Result<Vec<_>, ParquetError> = leaves.iter().map(reader).collect();
                    let mut readers = readers?;
                    Box::new(move |rows| {
                        node.documents(&mut readers, rows).map(Column::of_documents)
                    })
                }
            })
        };
        let mut decoders =
            sources.iter().map(decoder).collect::<Result<Vec<_>, _>>().map_err(damaged)?;
        let mut left = usize::try_from(group.metadata().num_rows()).map_err(damaged)?;
        let row_bytes = group.metadata().total_byte_size().unsigned_abs() as usize / left.max(1);
        while left > 0 {
            let rows = left.min(BATCH_ROWS).min(BATCH_BYTES / row_bytes.max(1) + 1);
            left -= rows;
            let columns = decoders.iter_mut().map(|decoder| decoder(rows));
            if !take((rows, columns.collect::<Result<_, _>>().map_err(damaged)?))? {
                return Ok(());
            }
        }
    }
    Ok(())
}
