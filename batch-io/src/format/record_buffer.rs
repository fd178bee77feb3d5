//! Rows that have types already, written out so that they are pinned like any file.

use batch_core::{Context, Error, Result, schema::Field};

use super::{
    Form, Format, InputFile, Layout, Survey, Syntax, csv,
    input_file::TextFile,
    render::{Origin, Rendering},
};
use crate::Cell;

/// The records that a [`ReadFormat`](crate::ReadFormat) has read, in a temporary file.
///
/// Messages place the first record on line 2, as if a header stood above it.
pub struct RecordBuffer {
    text: TextFile,
    line: Vec<u8>,
    layout: Layout,
    columns: Vec<Survey>,
}

impl RecordBuffer {
    /// An empty buffer for records with these fields. A field has the type of its values, and its own
    /// type if all are NULL. Text is converted for the column that it is loaded into.
    pub fn new(cx: &Context, fields: &[Field]) -> Result<Self> {
        let names = fields.iter().map(|field| field.name.clone()).collect();
        let (text, layout) = (TextFile::new(cx)?, Layout::new(Syntax::default(), names));
        let mut buffer = Self { text, line: Vec::new(), layout, columns: Vec::new() };
        // With a header, renamed columns change the digest too.
        let mut header = Vec::new();
        csv::write_row(fields.iter().map(|field| Cell::text(&field.name)), b',', &mut header);
        buffer.text.write(&header)?;
        buffer.layout.preamble = String::from_utf8_lossy(&header).into_owned();
        buffer.columns = fields.iter().map(|field| Survey::new(field.kind)).collect();
        Ok(buffer)
    }

    /// Stores the records in this form. None has been added yet.
    pub(crate) fn in_form(mut self, form: Form) -> Self {
        self.layout.form = form;
        form.begin(&mut self.line);
        self
    }

    /// Makes it an error to store more than this many bytes.
    #[cfg(feature = "parquet")]
    pub(super) fn of_at_most(mut self, bytes: u64) -> Self {
        self.text.most = bytes;
        self
    }

    /// Adds a record. One with more or fewer values than there are fields becomes a reject.
    #[inline]
    pub fn push<'a>(&mut self, row: impl IntoIterator<Item = Cell<'a>>) -> Result<()> {
        row.into_iter().enumerate().for_each(|(at, cell)| self.push_cell(at, &cell));
        self.end_row()
    }

    /// Adds a note about the file, which the manifest keeps and the operator is shown.
    pub fn note(&mut self, note: impl Into<String>) {
        self.layout.notes.push(note.into());
    }

    /// Adds the cell of column `at`. Those of a row come in order.
    #[inline(always)]
    pub(crate) fn push_cell(&mut self, at: usize, cell: &Cell<'_>) {
        self.layout.form.push(at, cell, &mut self.line);
        if let Some(column) = self.columns.get_mut(at) {
            column.observe(cell);
        }
    }

    #[inline]
    pub(crate) fn end_row(&mut self) -> Result<()> {
        self.layout.form.end(&mut self.line);
        let written = self.text.write(&self.line);
        self.layout.form.begin(&mut self.line);
        written
    }

    /// Widens the kind of column `at` for a value that is not written.
    #[cfg(feature = "database")]
    pub(crate) fn observe(&mut self, at: usize, cell: &Cell<'_>) {
        self.columns[at].observe(cell);
    }

    /// Gives the columns the types of values that are not in the buffer.
    #[cfg(feature = "database")]
    pub(crate) fn surveyed(self, columns: &[Survey]) -> Self {
        Self { columns: columns.to_vec(), ..self }
    }

    /// The bytes written so far.
    #[cfg(feature = "database")]
    pub(crate) fn length(&self) -> u64 {
        self.text.length
    }

    /// Messages call the rows `name`. No two of them are equal in the columns of `unique_key`.
    pub(crate) fn finish(self, name: String, unique_key: Vec<String>) -> Result<InputFile> {
        let kinds = self.columns.iter().map(Survey::settled).collect();
        let layout = Layout { kinds, unique_key, ..self.layout };
        let version = format!("{} bytes", self.text.length);
        Ok(InputFile { path: name, version, content: self.text.finish()?, layout: Some(layout) })
    }

    /// The records as the text of a file in `format`. A file of their rejects is in that format.
    pub(super) fn into_rendering(self, format: Format) -> Result<Rendering> {
        if self.layout.names.is_empty() {
            return Err(Error::failed("it has no fields"));
        }
        let mut origin = Origin::bare(format);
        if format.registration().rebuild.is_none() {
            origin.envelope = [self.layout.preamble.clone(), "\n".to_owned(), "\n".to_owned()];
        }
        let kinds = self.columns.iter().map(Survey::settled).collect();
        let layout = Layout { kinds, origin: Some(origin), ..self.layout };
        Ok(Rendering::flat(self.text.finish()?, Ok(layout)))
    }
}
