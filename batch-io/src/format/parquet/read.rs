//! Copies the rows of a Parquet file into a record buffer.

use std::{fs::File, sync::mpsc::Receiver};

use arrow_array::{Int32Array, RecordBatch};
use batch_core::{
    Context, Error, Result, Setting,
    schema::{ColumnType, Field},
};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder},
    },
    basic::{Compression, Repetition},
    file::metadata::{FileMetaData, ParquetMetaDataReader},
};

use super::{WRITER, column::Column, meaning::Meaning, metadata, nested, physical};
use crate::{
    format::{
        Format, MAX_FIELDS, RecordBuffer, packing,
        relay::relay,
        render::{RenderTask, Rendering},
    },
    schema::names,
};

/// The most rows that are decoded at a time, and about the most bytes.
const BATCH_ROWS: usize = 2048;
const BATCH_BYTES: usize = 2 << 20;

/// A field of the file that is read.
struct FileField {
    name: String,
    /// Its position among all of the file's fields.
    position: usize,
    leaves: Vec<Meaning>,
    /// Whether it is a list, map or struct, which becomes JSON.
    is_nested: bool,
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::failed(format!("it is no Parquet file, or one that is cut off or damaged ({error})"))
}

pub(super) fn render(task: &RenderTask<'_>, file: File) -> Result<Rendering> {
    let footer = ParquetMetaDataReader::new().parse_and_finish(&file).map_err(damaged)?;
    let most = packing::most_unpacked(file.metadata().map_err(damaged)?.len());
    let unpacked = footer.row_groups().iter().map(|group| group.total_byte_size().unsigned_abs());
    if unpacked.fold(0, u64::saturating_add) > most {
        return Err(Error::failed(packing::too_large()));
    }
    let mut chunks = footer.row_groups().iter().flat_map(|group| group.columns());
    if chunks.any(|chunk| matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO))
    {
        return Err(Error::failed("it is compressed with Brotli or LZO, which cannot be read")
            .with_hint("write it with Snappy, gzip, LZ4 or zstd"));
    }
    let about_file = footer.file_metadata().clone();
    drop(footer);
    let mut fields = fields(&about_file, &task.request.options.fields)?;
    let physical = physical::metadata(&file, about_file.schema_descr()).map_err(damaged)?;
    loop {
        let typed = fields.iter().map(|field| Field {
            name: field.name.clone(),
            kind: if field.is_nested { ColumnType::Json } else { field.leaves[0].kind() },
        });
        let mut buffer = RecordBuffer::new(task.cx, &typed.collect::<Vec<_>>())?
            .in_form(task.form)
            .of_at_most(task.most_bytes);
        // Decoding takes about as long as storing the cells, so each has a thread.
        let ((), unfit) = relay(
            |send| decode(task.cx, &file, &physical, &fields, send),
            |batches| copy_rows(batches, &mut buffer),
        )?;
        let Some(FileField { name, leaves, .. }) = unfit.map(|at| &mut fields[at]) else {
            let names: Vec<_> = fields.into_iter().map(|field| field.name).collect();
            metadata::pandas_notes(&about_file, &names).into_iter().for_each(|it| buffer.note(it));
            return buffer.into_rendering(Format::Parquet);
        };
        if *leaves != [Meaning::MaybeText] {
            return Err(damaged(format!("column {name:?} has a value that is not of its type")));
        }
        // The column is not UTF-8 after all, so the file is read again.
        leaves[0] = Meaning::Bytes;
    }
}

/// The fields that were chosen, or else all.
fn fields(metadata: &FileMetaData, chosen: &[String]) -> Result<Vec<FileField>> {
    let schema = metadata.schema_descr();
    let roots = schema.root_schema().get_fields();
    if roots.is_empty() || roots.len() > MAX_FIELDS {
        return Err(Error::failed(format!("it has no fields, or more than {MAX_FIELDS}")));
    }
    // Old writers do not mark text as such.
    let marks_text =
        metadata.created_by().is_some_and(|writer| writer == WRITER || writer.contains("arrow"))
            || schema.columns().iter().any(|leaf| Meaning::of(leaf, true) == Meaning::Text);
    let is_nested = |at: usize| {
        roots[at].is_group() || roots[at].get_basic_info().repetition() == Repetition::REPEATED
    };
    let durations = metadata::durations(metadata).unwrap_or_default();
    let mut leaves = vec![Vec::new(); roots.len()];
    for (at, leaf) in schema.columns().iter().enumerate() {
        let root = schema.get_column_root_idx(at);
        let meaning = Meaning::of(leaf, marks_text || is_nested(root));
        let duration = durations.get(at).copied().flatten().filter(|_| meaning == Meaning::Signed);
        leaves[root].push(duration.unwrap_or(meaning));
    }
    let all: Vec<_> = roots.iter().map(|root| root.name()).collect();
    let field = |position: usize| FileField {
        name: all[position].to_owned(),
        position,
        leaves: leaves[position].clone(),
        is_nested: is_nested(position),
    };
    if chosen.is_empty() {
        return Ok((0..all.len()).map(field).collect());
    }
    let option = Setting::Fields.to_string();
    chosen.iter().map(|name| names::find(&option, name, &all).map(field)).collect()
}

/// A number of rows, and their columns.
type Batch = (usize, Vec<Column>);

/// Hands batches to `send` for as long as it wants more.
fn decode(
    cx: &Context,
    file: &File,
    metadata: &ArrowReaderMetadata,
    fields: &[FileField],
    send: &dyn Fn(Batch) -> bool,
) -> Result<()> {
    // The reader gives each field once, in the file's order, and leaves out a group with no leaves.
    let with_leaves = fields.iter().filter(|field| !field.leaves.is_empty());
    let mut read: Vec<_> = with_leaves.map(|field| field.position).collect();
    read.sort_unstable();
    read.dedup();
    let column = |batch: &RecordBatch, field: &FileField| match read.binary_search(&field.position)
    {
        Ok(at) if field.is_nested => nested::documents(batch.columns().get(at)?, &field.leaves),
        Ok(at) => Column::new(batch.columns().get(at)?, field.leaves[0]),
        Err(_) => Column::new(&Int32Array::new_null(batch.num_rows()), Meaning::Null),
    };
    let mask = ProjectionMask::roots(metadata.parquet_schema(), read.iter().copied());
    for (at, group) in metadata.metadata().row_groups().iter().enumerate() {
        let mut left = usize::try_from(group.num_rows()).map_err(damaged)?;
        let row_bytes = group.total_byte_size().unsigned_abs() as usize / left.max(1);
        let file = file.try_clone().map_err(damaged)?;
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone())
            .with_row_groups(vec![at])
            .with_projection(mask.clone())
            .with_batch_size(BATCH_ROWS.min(BATCH_BYTES / row_bytes.max(1) + 1));
        let mut batches = reader.build().map_err(damaged)?;
        while left > 0 {
            cx.stop.check()?;
            let batch =
                batches.next().ok_or_else(|| damaged("a row group lacks some of its rows"))?;
            let batch = batch.map_err(damaged)?;
            let columns: Option<_> = fields.iter().map(|field| column(&batch, field)).collect();
            let columns = columns.ok_or_else(|| damaged("a nested value is not of its type"))?;
            let rows = batch.num_rows().min(left);
            left -= rows;
            if !send((rows, columns)) {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Stops at a column with a value that is not what the column means, and gives its position.
fn copy_rows(batches: Receiver<Batch>, buffer: &mut RecordBuffer) -> Result<Option<usize>> {
    for (rows, columns) in batches {
        for row in 0..rows {
            for (at, column) in columns.iter().enumerate() {
                let Some(cell) = column.cell(row) else { return Ok(Some(at)) };
                buffer.push_cell(at, &cell);
            }
            buffer.end_row()?;
        }
    }
    Ok(None)
}
