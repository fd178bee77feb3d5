//! Rows that are made from other records, without copying what they can share.

use std::sync::Arc;

use batch_core::Result;

use super::{Encode, Grid, Row, row::Rows};
use crate::Cell;

/// Builds rows a value or a record at a time.
pub(crate) struct RowBuilder {
    /// The rows whose text `grid` starts with.
    source: Option<Arc<Rows>>,
    grid: Grid,
}

/// Which field of a record goes to which column.
#[derive(Default)]
pub(crate) struct Placement {
    names: Vec<String>,
    destinations: Vec<Option<usize>>,
    /// The field of each column.
    sources: Vec<usize>,
    /// Whether each field goes to a JSON column. It is empty if none does.
    documents: Vec<bool>,
}

impl Placement {
    /// Each column must be the destination of exactly one field.
    pub(crate) fn new(names: &[&str], destinations: Vec<Option<usize>>) -> Self {
        let mut sources: Vec<_> =
            (0..names.len()).filter(|at| destinations[*at].is_some()).collect();
        sources.sort_by_key(|at| destinations[*at]);
        let names = names.iter().map(|name| (*name).to_owned()).collect();
        Self { names, destinations, sources, documents: Vec::new() }
    }

    /// Says which columns hold JSON. They get a user's enums and other values as serde_json writes them.
    pub(crate) fn with_json_columns(self, is_json: impl Fn(usize) -> bool) -> Self {
        let documents = self.destinations.iter().map(|column| column.is_some_and(&is_json));
        let documents: Vec<_> = documents.collect();
        Self { documents: if documents.contains(&true) { documents } else { Vec::new() }, ..self }
    }

    /// Each field, with its column.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, Option<usize>)> {
        self.names.iter().map(String::as_str).zip(self.destinations.iter().copied())
    }
}

impl RowBuilder {
    /// A builder that takes values from `model`, and the rows of its chunk, without copying each text.
    pub(crate) fn like(model: Option<&Row>, width: usize, rows: usize) -> Self {
        let source = model.map(|model| Arc::clone(&model.rows));
        let shared = source.as_ref().map(|source| source.grid.sharing(width, rows));
        Self { source, grid: shared.unwrap_or_else(|| Grid::new(width, rows)) }
    }

    #[inline(always)]
    fn shares_with(&self, row: &Row) -> bool {
        self.source.as_ref().is_some_and(|source| Arc::ptr_eq(source, &row.rows))
    }

    #[inline(always)]
    pub(crate) fn push_field(&mut self, row: &Row, position: usize) {
        if self.shares_with(row) {
            self.grid.push_from(&row.rows.grid, row.index, &[position]);
        } else {
            self.push(&row.cell(position));
        }
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, cell: &Cell<'_>) {
        self.grid.push(cell);
    }

    /// Adds a whole row, or nothing if the record cannot be encoded.
    #[inline]
    pub(crate) fn push_record(&mut self, record: &impl Encode, fields: &Placement) -> Result<()> {
        if let Some(row) = record.as_row().filter(|row| self.shares_with(row)) {
            self.grid.push_from(&row.rows.grid, row.index, &fields.sources);
            return Ok(());
        }
        self.grid.push_with(|grid, start| {
            record.encode_for_table(
                &fields.names,
                #[inline(always)]
                |field| fields.documents.get(field) == Some(&true),
                #[inline(always)]
                |field, cell| {
                    if let Some(column) = fields.destinations[field] {
                        grid.set(0, start + column, &cell);
                    }
                },
            )
        })
    }

    /// About how much memory the rows take so far.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.grid.bytes()
    }

    pub(crate) fn into_grid(self) -> Grid {
        self.grid.counted()
    }
}
