//! Records as sources make them and targets take them: dynamic rows, or a user's serde types.

#[cfg(feature = "database")]
mod builder;
mod deserialize;
mod grid;
#[cfg(feature = "database")]
mod new_columns;
mod row;
mod rust_type;
mod serialize;
mod times;

use std::{collections::BTreeMap, sync::Arc};

use batch_core::{
    Result,
    connector::Requirements,
    ledger::Destination,
    schema::{ColumnType, Field},
};
#[cfg(feature = "database")]
pub(crate) use builder::{Placement, RowBuilder};
pub(crate) use grid::Grid;
#[cfg(feature = "database")]
pub(crate) use new_columns::NewColumns;
pub use row::Row;

use crate::{
    Cell, FieldType,
    schema::{Reading, names::same},
};

/// A record that a target can take: a [`Row`], or any struct or map that implements `Serialize`.
pub trait Encode: Send {
    /// The names of the record's fields, or `None` if they are those that the target was opened with.
    fn names(&self) -> Result<Option<Vec<String>>>;

    /// Hands each value to `out` with its position in `names`. A field that is left out is NULL.
    fn encode(&self, names: &[String], out: impl FnMut(usize, Cell<'_>)) -> Result<()>;

    /// Like `encode`, for a table that says which positions are JSON columns.
    #[doc(hidden)]
    #[inline(always)]
    fn encode_for_table(
        &self,
        names: &[String],
        _is_json_column: impl Fn(usize) -> bool,
        out: impl FnMut(usize, Cell<'_>),
    ) -> Result<()> {
        self.encode(names, out)
    }

    /// Appends the members of its JSON object, if it is a serde type. Other records append nothing.
    #[doc(hidden)]
    #[inline(always)]
    fn write_json_members(&self, _out: &mut Vec<u8>) -> Option<Result<()>> {
        None
    }

    /// The type of a new column for each of its own `names`, or `None` where that is not known.
    #[cfg(feature = "database")]
    #[doc(hidden)]
    fn field_types(&self, names: &[String]) -> Result<Vec<Option<FieldType>>> {
        let mut types = vec![None; names.len()];
        self.encode(names, |position, cell| types[position] = type_of_cell(&cell))?;
        Ok(types)
    }

    /// The record as a source's [`Row`], whose values can be copied without converting each.
    #[doc(hidden)]
    #[inline(always)]
    fn as_row(&self) -> Option<&Row> {
        None
    }
}

/// A record that a source can make: a [`Row`], or any type that implements `Deserialize`.
pub trait Decode: Send + Sized + 'static {
    /// Whether the Rust type decides the type of each field, as a struct does.
    #[doc(hidden)]
    const HAS_OWN_TYPES: bool;

    /// The names that the type gives to the fields of a file with no header.
    #[doc(hidden)]
    fn field_names() -> Vec<String> {
        Vec::new()
    }

    /// The type of a column for its field `name`, if its Rust type tells.
    #[doc(hidden)]
    fn field_type(_name: &str) -> Option<FieldType> {
        None
    }

    /// The records of a batch, each with its index in the chunk, less those handed to `reject`.
    #[doc(hidden)]
    fn decode(batch: Batch<'_>, reject: &mut dyn FnMut(u32, String)) -> Result<Vec<(u32, Self)>>;
}

/// Makes the pin read the key of a table that is yet to be created as `T`'s own fields have it.
/// Otherwise a `String` key whose values are all digits would be pinned as an integer.
pub(crate) fn declare_key_types<T: Decode>(
    source_key: &[String],
    declared: &mut BTreeMap<String, FieldType>,
    requirements: &Requirements,
) {
    let is_for_table = matches!(requirements.destination, Some(Destination::Table { .. }));
    if !is_for_table || !requirements.columns.is_empty() {
        return;
    }
    let is_own_key =
        |name: &&String| source_key.is_empty() || source_key.iter().any(|part| same(part, name));
    let is_undeclared = |name: &&String| !declared.keys().any(|field| same(field, name));
    let parts = requirements.key.iter().filter(is_own_key).filter(is_undeclared);
    let types: Vec<_> =
        parts.filter_map(|name| Some((name.clone(), T::field_type(name)?))).collect();
    declared.extend(types);
}

/// The good records of a chunk, before they are given their type.
pub struct Batch<'a> {
    pub(crate) fields: Arc<[Field]>,
    pub(crate) readings: &'a [Reading],
    /// The type that the pin settled for each field.
    pub(crate) kinds: &'a [ColumnType],
    pub(crate) grid: Grid,
    /// The notation of each cell, row by row. It is empty unless a user's type is read from JSON.
    pub(crate) notations: Vec<Notation>,
    /// For each row, its index in the chunk.
    pub(crate) indexes: Vec<u32>,
}

/// How the input wrote a cell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Notation {
    /// In a format that does not tell a number from text, nor NULL from a missing field.
    Untyped,
    /// The JSON object has no such member.
    Absent,
    /// As a JSON string. The cell has the string's contents.
    JsonString,
    /// As any JSON value. The cell has that JSON, or is NULL for `null`.
    Json,
}

#[cfg(feature = "database")]
fn type_of_cell(cell: &Cell<'_>) -> Option<FieldType> {
    Some(match cell {
        Cell::Null => return None,
        Cell::Boolean(_) => FieldType::Boolean,
        Cell::Integer(_) => FieldType::Integer,
        Cell::Decimal(_) | Cell::LongDecimal(_) => FieldType::Decimal,
        Cell::Float(_) => FieldType::Float,
        Cell::Text(_) => FieldType::Text,
        Cell::Bytes(_) => FieldType::Bytes,
        Cell::Date(_) => FieldType::Date,
        Cell::Timestamp(_) => FieldType::Timestamp,
        Cell::Instant(_) => FieldType::Timestamptz,
    })
}
