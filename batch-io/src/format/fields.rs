//! What the formats with names and types of their own have in common.

use batch_core::{Error, Result, Setting, schema::ColumnType};
use serde::{Deserialize, Serialize};

use super::ReadRequest;
use crate::{FieldType, schema::names};

/// How the JSON document `null` is written in a column of documents, where a plain `null` is SQL's
/// NULL. The tab is white space, so any other reader gets an ordinary `null`.
pub(crate) const DOCUMENT_NULL: &str = "null\t";

/// What a format says that a field's values are. If it says nothing, only their spelling tells.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Native {
    pub(crate) text: bool,
    /// Numbers, booleans or times, all plainly spelt.
    pub(crate) values: bool,
    /// JSON objects or arrays.
    pub(crate) documents: bool,
}

impl Native {
    pub(crate) fn absorb(&mut self, other: Self) {
        self.text |= other.text;
        self.values |= other.values;
        self.documents |= other.documents;
    }

    pub(crate) fn has_only_values(self) -> bool {
        self.values && !self.text
    }

    /// Whether these kinds include all of the other's.
    #[inline(always)]
    pub(super) fn covers(self, other: Self) -> bool {
        (self.text | !other.text)
            & (self.values | !other.values)
            & (self.documents | !other.documents)
    }

    /// The type of a new column for it, unless that is to be inferred.
    pub(crate) fn kind(self) -> Option<ColumnType> {
        if self.documents { Some(ColumnType::Json) } else { self.text.then_some(ColumnType::TEXT) }
    }
}

/// The source's own key, or else the target's.
pub(super) fn asked_key<'a>(request: ReadRequest<'a>) -> &'a [String] {
    if request.key.is_empty() { &request.requirements.key } else { request.key }
}

/// The fields that the key, the declared types and the target's columns name.
pub(super) fn named_fields<'a>(request: ReadRequest<'a>) -> impl Iterator<Item = &'a String> {
    let columns = request.requirements.columns.iter().map(|column| &column.name);
    request.requirements.key.iter().chain(request.key).chain(request.types.keys()).chain(columns)
}

/// For each field whose type is declared or is that of a column, whether that type is JSON.
pub(super) fn is_wanted_as_json(fields: &[String], request: ReadRequest<'_>) -> Vec<Option<bool>> {
    let paired = names::pair(fields, &request.requirements.columns)
        .unwrap_or_else(|_| vec![None; fields.len()]);
    let is_json = |(field, column): (&String, Option<usize>)| {
        let declared = request.types.get(field).map(|kind| *kind == FieldType::Json);
        // SQLite keeps JSON in text columns, so those tell nothing.
        let kind = column.map(|column| request.requirements.columns[column].kind);
        declared
            .or(kind.filter(|kind| *kind != ColumnType::TEXT).map(|kind| kind == ColumnType::Json))
    };
    fields.iter().zip(paired).map(is_json).collect()
}

/// The fields of a file that has no record to take them from.
pub(super) fn names_without_records(request: ReadRequest<'_>) -> Result<Vec<String>> {
    let columns: Vec<_> =
        request.requirements.columns.iter().map(|column| column.name.clone()).collect();
    [request.options.fields.clone(), columns]
        .into_iter()
        .find(|names| !names.is_empty())
        .ok_or_else(|| {
            Error::failed("it has no record, so its fields are not known")
                .with_hint(format!("name them with {}", Setting::Fields))
        })
}
