//! Chooses the writer of an output file.

use std::{path::Path, sync::Arc};

use batch_core::{
    Error, Result,
    schema::{ColumnType, Field},
};

use super::{
    Encoder, Format, FormatOptions, PartedFile, Survey, WriteFormat, applicability,
    encoder::{Slot, ValueWriter},
    parts::RecordFile,
    spooled,
};

/// Gives the bytes that a target appends to its draft: the header, each record, and the footer.
pub(crate) trait Writer: Send + Sync {
    /// The format and its settings, as a manifest stores them.
    fn name(&self) -> String;

    /// The encoder of records with these columns. `fields` has their types, or is empty.
    fn encoder(&self, columns: &[String], fields: &[Field]) -> Result<Encoder>;

    fn header(&self, _columns: &[String]) -> Vec<u8> {
        Vec::new()
    }

    /// What each record starts with, but for the file's first.
    fn separator(&self) -> &'static [u8] {
        b""
    }

    fn footer(&self) -> String {
        String::new()
    }

    /// The format that makes the file of the draft, if the draft is only a spool.
    fn converter(&self) -> Option<&dyn WriteFormat> {
        None
    }

    /// Whether [`Self::parted`] gives the format's own file, and not a spool.
    fn has_parts(&self) -> bool {
        self.converter().is_none()
    }

    /// The type in which a column with these values is written.
    fn column_type(&self, values: &Survey) -> ColumnType {
        values.family()
    }

    /// A file with these fields, whose parts can be encoded side by side.
    fn parted(&self, fields: Vec<Field>) -> Result<Box<dyn PartedFile + '_>> {
        Ok(Box::new(RecordFile::new(self, fields)))
    }
}

/// All that a format is told when it writes a file.
pub(crate) struct WriteRequest<'a> {
    pub(crate) path: &'a Path,
    pub(crate) options: &'a FormatOptions,
    /// The text for NULL.
    pub(crate) null: Option<&'a str>,
}

impl WriteRequest<'_> {
    /// The writer of the format that the options or the file's name give.
    pub(crate) fn writer(&self) -> Result<Box<dyn Writer>> {
        let (extension, format) = (self.extension(), self.format());
        if Format::is_compression(&extension) || ["xls", "ods", "xlsm"].contains(&&*extension) {
            return Err(Error::invalid(format!("files that end in .{extension} are not written"))
                .with_hint("end its name in .csv, .jsonl, .json, .xml, .xlsx or .parquet"));
        }
        format.registration().writer.ok_or_else(|| format.not_built())?(self)
    }

    /// Fails if an option is set that does not apply to the format.
    pub(crate) fn check(&self) -> Result<()> {
        applicability::check_writing(self, self.format())
    }

    pub(super) fn extension(&self) -> String {
        self.path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
    }

    fn format(&self) -> Format {
        self.options.named_format().or(Format::of_path(self.path)).unwrap_or(Format::Csv)
    }
}

/// Writes a spool for a format that cannot be appended to.
pub(crate) struct Spooling(pub(crate) Arc<dyn WriteFormat>);

impl Writer for Spooling {
    fn name(&self) -> String {
        self.0.name()
    }

    fn encoder(&self, columns: &[String], _fields: &[Field]) -> Result<Encoder> {
        let slot = |_| Slot {
            lead: Vec::new(),
            null: spooled::NULL.into(),
            value: ValueWriter::Spooled(self.0.value_check()),
        };
        let encoder = Encoder::new("", columns.iter().map(slot), "");
        Ok(Encoder { ending: spooled::END_OF_ROW.into(), ..encoder })
    }

    fn converter(&self) -> Option<&dyn WriteFormat> {
        Some(&*self.0)
    }
}
