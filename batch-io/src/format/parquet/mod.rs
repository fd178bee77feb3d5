//! Parquet. Its rows are rendered as the rows of a table are, with the types that they have.

mod column;
mod meaning;
mod nested;
mod write;

use std::{fs::File, sync::Arc};

use batch_core::{ColumnType, Error, Field, Result};
use column::Column;
use meaning::Meaning;
use parquet::{
    basic::Repetition,
    file::reader::{FileReader, SerializedFileReader},
    schema::types::{Type, TypePtr},
};
pub(crate) use write::write;

use super::{
    Format, Layout, MAX_FIELDS, Origin,
    render::{Rendering, Task},
};
use crate::{Cell, source::Dump};

/// The most rows that are decoded at a time, and about the most bytes.
const BATCH_ROWS: usize = 2048;
const BATCH_BYTES: usize = 8 << 20;
const WRITER: &str = "batchctl";

/// Where a field's values come from.
enum Source {
    Leaf(usize, Meaning),
    /// A list, map or struct, which becomes JSON.
    Nested(TypePtr),
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::failed(format!("it is no Parquet file, or one that is cut off or damaged ({error})"))
}

pub(super) fn render(task: &Task<'_>, file: File) -> Result<Rendering> {
    let most = super::packing::most_unpacked(file.metadata().map_err(damaged)?.len());
    let reader = SerializedFileReader::new(file).map_err(damaged)?;
    let unpacked =
        reader.metadata().row_groups().iter().map(|group| group.total_byte_size().unsigned_abs());
    if unpacked.fold(0, u64::saturating_add) > most {
        return Err(Error::failed(super::packing::too_large()));
    }
    let mut sources = sources(&reader, &task.options.fields)?;
    loop {
        let field = |(name, source): &(String, Source)| Field {
            name: name.clone(),
            kind: if let Source::Leaf(_, meaning) = source {
                meaning.kind()
            } else {
                ColumnType::Json
            },
        };
        let mut dump = Dump::new(task.cx, &sources.iter().map(field).collect::<Vec<_>>())?;
        match copy_rows(task, &reader, &sources, &mut dump)? {
            Some(binary) => {
                if let Source::Leaf(_, meaning) = &mut sources[binary].1 {
                    *meaning = Meaning::Bytes;
                }
            }
            None => {
                let piece = dump.finish(String::new(), Vec::new())?;
                let origin = Some(Origin::bare(Format::Parquet));
                let layout = piece.layout.map(|layout| Layout { origin, ..layout });
                return Ok(Rendering {
                    text: piece.content,
                    layout: layout.ok_or_else(|| damaged("no layout")),
                });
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
    let mut leaves = vec![None; schema.root_schema().get_fields().len()];
    (0..schema.num_columns())
        .for_each(|leaf| leaves[schema.get_column_root_idx(leaf)] = Some(leaf));
    let source = |at: usize| {
        let field = &schema.root_schema().get_fields()[at];
        let is_flat =
            field.is_primitive() && field.get_basic_info().repetition() != Repetition::REPEATED;
        let source = match leaves[at].filter(|_| is_flat) {
            Some(leaf) => Source::Leaf(leaf, Meaning::of(&schema.column(leaf), marks_text)),
            None => Source::Nested(Arc::clone(field)),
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
    chosen.iter().map(|name| crate::names::find("--fields", name, &names).map(source)).collect()
}

/// Stops, and gives its position, at a column that was taken for text and is none.
fn copy_rows(
    task: &Task<'_>,
    reader: &impl FileReader,
    sources: &[(String, Source)],
    dump: &mut Dump,
) -> Result<Option<usize>> {
    let schema = reader.metadata().file_metadata().schema_descr();
    for group in 0..reader.num_row_groups() {
        let group = reader.get_row_group(group).map_err(damaged)?;
        let (mut columns, mut nested) = (Vec::new(), Vec::new());
        for (_, source) in sources {
            columns.push(match source {
                Source::Leaf(leaf, meaning) => {
                    Some(Column::new(group.get_column_reader(*leaf).map_err(damaged)?, *meaning))
                }
                Source::Nested(field) => {
                    let root = Type::group_type_builder(schema.name())
                        .with_fields(vec![Arc::clone(field)]);
                    nested.push(
                        group
                            .get_row_iter(Some(root.build().map_err(damaged)?))
                            .map_err(damaged)?,
                    );
                    None
                }
            });
        }
        let mut left = usize::try_from(group.metadata().num_rows()).map_err(damaged)?;
        let row_bytes = group.metadata().total_byte_size().unsigned_abs() as usize / left.max(1);
        while left > 0 {
            task.cx.stop.check()?;
            let rows = left.min(BATCH_ROWS).min(BATCH_BYTES / row_bytes.max(1) + 1);
            left -= rows;
            columns
                .iter_mut()
                .flatten()
                .try_for_each(|column| column.read(rows))
                .map_err(damaged)?;
            let (mut cells, mut nested) = (Vec::new(), nested.iter_mut());
            for (at, column) in columns.iter().enumerate() {
                let batch = match column {
                    Some(column) => column.cells(rows),
                    None => Some(
                        nested::documents(nested.next().into_iter().flatten().take(rows))
                            .map_err(damaged)?,
                    ),
                };
                match (batch, &sources[at]) {
                    (Some(batch), _) if batch.len() == rows => cells.push(batch.into_iter()),
                    (None, (_, Source::Leaf(_, Meaning::MaybeText))) => return Ok(Some(at)),
                    (_, (name, _)) => {
                        return Err(damaged(format!(
                            "column {name:?} has a value that is not of its type"
                        )));
                    }
                }
            }
            for _ in 0..rows {
                dump.push(cells.iter_mut().map(|column| column.next().unwrap_or(Cell::Null)))?;
            }
        }
    }
    Ok(None)
}
