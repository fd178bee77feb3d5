//! A user's struct as cells, or as a JSON object.

#[cfg(feature = "database")]
mod column_types;
mod json;
mod walk;

use std::{collections::BTreeMap, fmt};

use batch_core::{Error, Result};
use serde::{Serialize, ser};
use serde_json::value::RawValue;
use walk::{Parent, Sink, walk};

use super::{Encode, rust_type};
use crate::{Cell, FieldType};

impl<T: Serialize + Send> Encode for T {
    fn names(&self) -> Result<Option<Vec<String>>> {
        let mut names = Names(Vec::new());
        each_field(self, &mut names)?;
        Ok(Some(names.0))
    }

    #[inline]
    fn encode(&self, names: &[String], out: impl FnMut(usize, Cell<'_>)) -> Result<()> {
        let is_document = |_, is_json_value| is_json_value;
        Ok(each_field(self, &mut Cells { names, next: 0, is_document, out })?)
    }

    #[inline]
    fn encode_for_table(
        &self,
        names: &[String],
        is_json_column: impl Fn(usize) -> bool,
        out: impl FnMut(usize, Cell<'_>),
    ) -> Result<()> {
        let is_document = |position, _| is_json_column(position);
        Ok(each_field(self, &mut Cells { names, next: 0, is_document, out })?)
    }

    fn write_json_members(&self, out: &mut Vec<u8>) -> Option<Result<()>> {
        Some(json::write_members(self, out).map_err(Error::from))
    }

    #[cfg(feature = "database")]
    fn field_types(&self, _names: &[String]) -> Result<Vec<Option<FieldType>>> {
        Ok(column_types::of(self)?)
    }
}

pub(super) type Encoded<T = ()> = Result<T, EncodeError>;

#[derive(Debug, thiserror::Error)]
pub(super) enum EncodeError {
    #[error("a record must be a struct, a map with text keys, or an enum variant with data")]
    NoRecord,
    #[error("a record has a field {0:?} that the first record lacks")]
    NewField(String),
    /// The value has parts, so it is written as JSON.
    #[error("a nested value")]
    Nested,
    #[error("{0}")]
    Custom(String),
}

impl ser::Error for EncodeError {
    fn custom<M: fmt::Display>(message: M) -> Self {
        Self::Custom(message.to_string())
    }
}

impl From<EncodeError> for Error {
    fn from(error: EncodeError) -> Self {
        match error {
            EncodeError::Custom(message) => Self::bad_record(message),
            EncodeError::NewField(_) => Self::failed(error.to_string()).with_hint(
                "records whose fields vary can go to JSON or JSON Lines, or to a table if \
                 column_type() declares the fields that some of them lack",
            ),
            other => Self::failed(other.to_string()),
        }
    }
}

/// Hands each field of `record` to `sink`. As in JSON, an enum variant with data is one field that
/// has the variant's name.
#[inline(always)]
fn each_field<T: Serialize>(record: &T, sink: &mut impl Sink) -> Encoded {
    match walk(record, sink) {
        Err(EncodeError::Nested) => {
            variant_as_field(&json::to_string("of the variant", record)?, sink)
        }
        done => done,
    }
}

#[cold]
fn variant_as_field(json: &str, sink: &mut impl Sink) -> Encoded {
    let variant: BTreeMap<String, &RawValue> =
        serde_json::from_str(json).map_err(ser::Error::custom)?;
    variant.iter().try_for_each(|(name, data)| sink.field(name, data, Parent::Map))
}

/// Hands `out` the value's cell and the name of its Rust type.
/// Fails with [`EncodeError::Nested`] if the value has parts.
#[inline(always)]
fn as_cell<T: Serialize + ?Sized>(
    value: &T,
    out: impl FnMut(Cell<'_>, &'static str) -> Encoded,
) -> Encoded {
    walk(value, &mut OneCell(out))
}

struct OneCell<F>(F);

impl<F: FnMut(Cell<'_>, &'static str) -> Encoded> Sink for OneCell<F> {
    #[inline(always)]
    fn plain(&mut self, cell: Cell<'_>, type_name: &'static str) -> Encoded {
        (self.0)(cell, type_name)
    }

    fn open(&self, _: Parent) -> Encoded {
        Err(EncodeError::Nested)
    }

    fn field<T: Serialize + ?Sized>(&mut self, _: &str, _: &T, _: Parent) -> Encoded {
        Err(EncodeError::Nested)
    }
}

/// Collects the names of a record's fields.
struct Names(Vec<String>);

impl Sink for Names {
    fn field<T: Serialize + ?Sized>(&mut self, name: &str, _: &T, _: Parent) -> Encoded {
        self.0.push(name.to_owned());
        Ok(())
    }
}

/// The position of a field among those of the first record. Most are where they are `expected`.
#[inline(always)]
pub(super) fn position_of(name: &str, names: &[String], expected: usize) -> Encoded<usize> {
    if names.get(expected).is_some_and(|known| known == name) {
        return Ok(expected);
    }
    let position = names.iter().position(|known| known == name);
    position.ok_or_else(|| EncodeError::NewField(name.to_owned()))
}

/// Hands each field to `out` as a cell, with its position in `names`.
struct Cells<'a, D, F> {
    names: &'a [String],
    next: usize,
    /// Whether even a plain value is written as JSON. It is given the field's position, and
    /// whether the field is a struct's `serde_json::Value`.
    is_document: D,
    out: F,
}

impl<D: Fn(usize, bool) -> bool, F: FnMut(usize, Cell<'_>)> Sink for Cells<'_, D, F> {
    #[inline(always)]
    fn field<T: Serialize + ?Sized>(&mut self, name: &str, value: &T, parent: Parent) -> Encoded {
        let position = position_of(name, self.names, self.next)?;
        self.next = position + 1;
        let is_json_value =
            parent == Parent::Struct && rust_type::is_optionally::<T, serde_json::Value>();
        let is_document = (self.is_document)(position, is_json_value);
        let plain = as_cell(
            value,
            #[inline(always)]
            |cell, type_name| {
                if is_document && !cell.is_null() && !holds_json_text(type_name) {
                    return Err(EncodeError::Nested);
                }
                (self.out)(position, cell);
                Ok(())
            },
        );
        match plain {
            Err(EncodeError::Nested) => {
                (self.out)(position, Cell::text(&json::to_string(name, value)?));
                Ok(())
            }
            done => done,
        }
    }
}

/// Whether a JSON column takes a string of this Rust type as the text of a document. That goes for
/// a `String`, and for what a `serialize_with` function has made.
fn holds_json_text(type_name: &str) -> bool {
    rust_type::field_type(type_name) == Some(FieldType::Text)
        || type_name.contains("::__SerializeWith")
}
