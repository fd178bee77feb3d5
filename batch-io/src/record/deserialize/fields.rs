//! One row as serde sees it: a map for a struct, and a sequence for a tuple.

use std::cell::RefCell;

use batch_core::schema::ColumnType;
use serde::{
    Deserializer,
    de::{self, DeserializeSeed, IntoDeserializer, Visitor, value::MapAccessDeserializer},
    forward_to_deserialize_any,
};

use super::{DecodeError, Decoded, Form, Given, json::Json, value::Value, visit_self};
use crate::{
    Cell, Misfit,
    record::{Batch, Notation, rust_type},
};

/// One row of a batch.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub(super) batch: &'a Batch<'a>,
    pub(super) row: usize,
    /// The name by which the user's type knows each column.
    pub(super) names: &'a [&'a str],
    /// The columns of the latest attempt that could have been given in another form.
    pub(super) choices: &'a RefCell<Vec<(usize, Given)>>,
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub(super) fn cell(&self, column: usize) -> Cell<'a> {
        self.batch.grid.cell(self.row, column)
    }

    /// Whether the cell holds a JSON object or array.
    pub(super) fn is_nested(&self, column: usize) -> bool {
        matches!(self.cell(column), Cell::Text(text) if Json::nested(&text).is_some())
    }

    pub(super) fn notation(&self, column: usize) -> Notation {
        let written = self.batch.notations.get(self.row * self.names.len() + column);
        let is_json =
            || self.batch.kinds[column] == ColumnType::Json && !self.cell(column).is_null();
        match written.copied().unwrap_or(Notation::Untyped) {
            Notation::Untyped if is_json() => Notation::Json,
            notation => notation,
        }
    }

    /// The number, time or boolean that a cell stands for in its column's spelling, if it is one.
    pub(super) fn settle(&self, column: usize) -> Decoded<Option<Cell<'a>>> {
        use ColumnType::{Boolean, Date};
        let (reading, cell) = (&self.batch.readings[column], self.cell(column));
        let Cell::Text(text) = &cell else { return Ok(Some(cell).filter(|cell| !cell.is_null())) };
        let pinned = self.batch.kinds[column];
        let others =
            [ColumnType::DECIMAL, Date, ColumnType::TIMESTAMP, ColumnType::INSTANT, Boolean];
        for kind in std::iter::once(pinned).chain(others) {
            match reading.spelling.read(kind, text) {
                Ok(Cell::Null | Cell::Text(_)) => {}
                Ok(settled) => return Ok(Some(settled.to_owned())),
                Err(
                    misfit @ (Misfit::AmbiguousMark | Misfit::OtherMark | Misfit::AmbiguousOrder),
                ) => {
                    return Err(DecodeError::Ambiguous(misfit.reason(&reading.name, text, kind)));
                }
                Err(_) => {}
            }
        }
        Ok(None)
    }
}

pub(super) struct Fields<'a> {
    record: &'a Record<'a>,
    /// The form of each column. If it is empty, all are usual.
    forms: &'a [Form],
    next: usize,
    is_struct: bool,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    pub(super) fn new(record: &'a Record<'a>, forms: &'a [Form]) -> Self {
        record.choices.borrow_mut().clear();
        Self { record, forms, next: 0, is_struct: false }
    }
}

impl<'de> Deserializer<'de> for Fields<'_> {
    type Error = DecodeError;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_map(self)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Decoded<V::Value> {
        visitor.visit_map(Self { is_struct: true, ..self })
    }

    visit_self! {
        deserialize_seq() => visit_seq;
        deserialize_tuple(usize) => visit_seq;
        deserialize_tuple_struct(&str, usize) => visit_seq;
        deserialize_newtype_struct(&str) => visit_newtype_struct;
        deserialize_option() => visit_some;
    }

    /// As in JSON, the record's one field has the variant's name and holds its data.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Decoded<V::Value> {
        let record = self.record;
        let is_there = |column: &usize| {
            !record.cell(*column).is_null() || record.notation(*column) == Notation::Json
        };
        let [next] = (0..record.names.len()).filter(is_there).collect::<Vec<_>>()[..] else {
            return Err(de::Error::custom(
                "an enum needs exactly one field, named for its variant",
            ));
        };
        visitor.visit_enum(MapAccessDeserializer::new(Self { next, is_struct: true, ..self }))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit
        unit_struct map identifier ignored_any
    }
}

impl<'de> de::MapAccess<'de> for Fields<'_> {
    type Error = DecodeError;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Decoded<Option<K::Value>> {
        while self.forms.get(self.next) == Some(&Form::Absent) {
            self.next += 1;
        }
        let name = self.record.names.get(self.next);
        name.map(|name| seed.deserialize(name.into_deserializer())).transpose()
    }

    #[inline(always)]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Decoded<S::Value> {
        let (record, column) = (self.record, self.next);
        self.next += 1;
        let value = Value {
            record,
            column,
            cell: record.cell(column),
            form: self.forms.get(column).copied().unwrap_or(Form::Usual),
            is_string: rust_type::is_optionally::<S::Value, String>(),
            is_json_value: rust_type::is_optionally::<S::Value, serde_json::Value>()
                && self.is_struct,
        };
        seed.deserialize(value).map_err(|error| in_column(error, record, column))
    }
}

#[cold]
fn in_column(error: DecodeError, record: &Record<'_>, column: usize) -> DecodeError {
    match error {
        DecodeError::Value { .. } | DecodeError::Ambiguous(_) => error,
        other => {
            let reason = format!("column {}: {other}", record.batch.readings[column].name);
            DecodeError::Value { column, reason }
        }
    }
}

impl<'de> de::SeqAccess<'de> for Fields<'_> {
    type Error = DecodeError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Decoded<Option<S::Value>> {
        (self.next < self.record.names.len())
            .then(|| de::MapAccess::next_value_seed(self, seed))
            .transpose()
    }
}
