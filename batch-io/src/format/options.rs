//! How the bytes of a file become records.

use std::collections::{BTreeMap, BTreeSet};

use batch_core::{Error, Result, Setting, connector::Requirements, schema::ColumnType};
use serde::Serialize;

use super::{CsvOptions, FixedOptions, Format, Marked, ReadFormat, XlsxOptions};
use crate::schema::{FieldType, names};

/// The format of a file, and its options. What is not set is detected, or refused if it is ambiguous.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct FormatOptions {
    /// The format. By default, the file's name or else its first bytes decide.
    pub format: Option<Format>,
    /// A WHATWG label, such as `windows-1252`. A byte order mark overrides it. By default, UTF-8.
    pub encoding: Option<String>,
    /// The member of a zip archive, by its name or a glob. By default, the only one.
    pub member: Option<String>,
    /// Names for the fields, in place of a header's. In JSON, XML and Parquet, the fields to read.
    pub fields: Vec<String>,
    /// Where the header is.
    pub header: Header,
    /// How many lines at the end are totals or notes, not counting empty rows. Unless this is set,
    /// a file that seems to have such lines fails its step.
    pub footer_lines: Option<u16>,
    /// The record on the first line, above any header.
    pub lead: Option<Marked>,
    /// The record on the last line. A file without it fails its step.
    pub trailer: Option<Marked>,
    /// Where the records are in a document: `data.items` in JSON, `order/line` in XML.
    pub record_path: Option<String>,
    /// The options of delimited text.
    #[serde(flatten)]
    pub csv: CsvOptions,
    /// The options of fixed width.
    #[serde(flatten)]
    pub fixed: FixedOptions,
    /// The options of workbooks.
    #[serde(flatten)]
    pub xlsx: XlsxOptions,
    /// Whether options that do not apply to the file's format are ignored. By default they are an error.
    #[serde(skip)]
    pub ignore_inapplicable: bool,
}

impl FormatOptions {
    /// The format that is named, or that a layout implies.
    pub(super) fn named_format(&self) -> Option<Format> {
        self.format.or(self.fixed.layout.as_ref().map(|_| Format::Fixed))
    }
}

/// Where a file's header is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Header {
    /// The header is on the first line that is not a title, comment or empty row.
    #[default]
    Detect,
    /// The header is on this line, counted from 1.
    Line(u64),
    /// There is no header: the first line is a record.
    None,
}

/// All that a format is told when it reads a file.
#[derive(Clone, Copy)]
pub(crate) struct ReadRequest<'a> {
    pub(crate) options: &'a FormatOptions,
    /// The format of another crate, if the file is in one.
    pub(crate) custom: Option<&'a dyn ReadFormat>,
    pub(crate) requirements: &'a Requirements,
    /// The types that are declared for fields.
    pub(crate) types: &'a BTreeMap<String, FieldType>,
    /// The source's own key, if it has one.
    pub(crate) key: &'a [String],
    /// The texts that stand for NULL.
    pub(crate) nulls: &'a [String],
}

impl<'a> ReadRequest<'a> {
    /// The source's own key, or else the target's.
    pub(super) fn asked_key(self) -> &'a [String] {
        if self.key.is_empty() { &self.requirements.key } else { self.key }
    }

    /// The names of the target's columns.
    pub(super) fn columns(self) -> impl Iterator<Item = &'a String> {
        self.requirements.columns.iter().map(|column| &column.name)
    }

    /// The fields that the key, the declared types and the target's columns name.
    pub(super) fn named_fields(self) -> impl Iterator<Item = &'a String> {
        self.requirements.key.iter().chain(self.key).chain(self.types.keys()).chain(self.columns())
    }

    /// The names of the inherited fields that a load asks for.
    pub(super) fn inherited_names(self) -> Vec<String> {
        let used = self.requirements.uses.iter().map(|(name, _)| name);
        let named = self.options.fields.iter().chain(self.named_fields()).chain(used);
        let inherited: BTreeSet<_> = named.filter(|name| name.starts_with(names::UP)).collect();
        inherited.into_iter().cloned().collect()
    }

    /// For each field whose type is declared or is that of a column, whether that type is JSON.
    pub(super) fn wants_json(self, fields: &[String]) -> Vec<Option<bool>> {
        let columns = &self.requirements.columns;
        let paired = names::pair(fields, columns).unwrap_or_else(|_| vec![None; fields.len()]);
        let is_json = |(field, column): (&String, Option<usize>)| {
            let declared = self.types.get(field).map(|kind| *kind == FieldType::Json);
            // SQLite keeps JSON in text columns, so those tell nothing.
            let kind = column.map(|at| columns[at].kind).filter(|kind| *kind != ColumnType::TEXT);
            declared.or(kind.map(|kind| kind == ColumnType::Json))
        };
        fields.iter().zip(paired).map(is_json).collect()
    }

    /// The fields of a file that has no record to take them from.
    pub(super) fn names_without_records(self) -> Result<Vec<String>> {
        let choices = [self.options.fields.clone(), self.columns().cloned().collect()];
        choices.into_iter().find(|names| !names.is_empty()).ok_or_else(|| {
            Error::failed("it has no record, so its fields are not known")
                .with_hint(format!("name them with {}", Setting::Fields))
        })
    }
}
