//! Cells as a user's struct.

use std::fmt;

use batch_core::{ColumnType, Error, Result};
use serde::{
    Deserializer,
    de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor},
    forward_to_deserialize_any,
};

use super::{Batch, Decode, Grid, times};
use crate::{Cell, Misfit, fit, names, pin::Reading};

impl<T: DeserializeOwned + Send + 'static> Decode for T {
    const HAS_OWN_TYPES: bool = true;

    fn field_names() -> Vec<String> {
        struct_fields::<T>().iter().map(|name| (*name).to_owned()).collect()
    }

    fn decode(batch: Batch<'_>, reject: &mut dyn FnMut(u32, String)) -> Result<Vec<(u32, T)>> {
        let (own, wanted): (Vec<_>, _) =
            (batch.fields.iter().map(|field| &*field.name).collect(), struct_fields::<T>());
        let paired = names::pair(&own, wanted)?.into_iter().zip(&own);
        let names: Vec<_> =
            paired.map(|(found, own)| found.map_or(*own, |at| wanted[at])).collect();
        let mut items = Vec::with_capacity(batch.indexes.len());
        for (row, index) in batch.indexes.into_iter().enumerate() {
            match T::deserialize(Fields {
                names: &names,
                readings: batch.readings,
                grid: &batch.grid,
                row,
                next: 0,
            }) {
                Ok(item) => items.push((index, item)),
                Err(Fault::Value(reason) | Fault::Other(reason)) => reject(index, reason),
                Err(fault) => {
                    let fields = names::listed(&own);
                    return Err(Error::failed(format!(
                        "the input does not fit {}: {fault}; it has {fields}",
                        std::any::type_name::<T>()
                    )));
                }
            }
        }
        Ok(items)
    }
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    /// Names its column already.
    #[error("{0}")]
    Value(String),
    #[error("{0}")]
    Other(String),
    #[error("it lacks the field {0:?}")]
    Lacks(&'static str),
    #[error("it has a field {0:?} too many")]
    Surplus(String),
    #[error("only asked for the fields")]
    Fields(&'static [&'static str]),
}

impl de::Error for Fault {
    fn custom<M: fmt::Display>(message: M) -> Self {
        Self::Other(message.to_string())
    }

    fn missing_field(name: &'static str) -> Self {
        Self::Lacks(name)
    }

    fn unknown_field(name: &str, _: &'static [&'static str]) -> Self {
        Self::Surplus(name.to_owned())
    }
}

/// The names of `T`'s fields, which serde tells only to a deserializer.
fn struct_fields<T: DeserializeOwned>() -> &'static [&'static str] {
    struct Probe;

    impl<'de> Deserializer<'de> for Probe {
        type Error = Fault;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Fault> {
            Err(Fault::Fields(&[]))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &str,
            fields: &'static [&'static str],
            _: V,
        ) -> Result<V::Value, Fault> {
            Err(Fault::Fields(fields))
        }

        forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    match T::deserialize(Probe) {
        Err(Fault::Fields(fields)) => fields,
        _ => &[],
    }
}

/// One row: a map for a struct, and a sequence for a tuple.
struct Fields<'a> {
    names: &'a [&'a str],
    readings: &'a [Reading],
    grid: &'a Grid,
    row: usize,
    next: usize,
}

impl<'de> Deserializer<'de> for Fields<'_> {
    type Error = Fault;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_map(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        visitor.visit_seq(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct map struct enum identifier ignored_any
    }
}

impl<'de> de::MapAccess<'de> for Fields<'_> {
    type Error = Fault;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Fault> {
        self.names.get(self.next).map(|name| seed.deserialize(name.into_deserializer())).transpose()
    }

    #[inline(always)]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        let (reading, cell) = (&self.readings[self.next], self.grid.cell(self.row, self.next));
        self.next += 1;
        seed.deserialize(Value { reading, cell }).map_err(|fault| match fault {
            Fault::Value(_) => fault,
            other => Fault::Value(format!("column {}: {other}", reading.name)),
        })
    }
}

impl<'de> de::SeqAccess<'de> for Fields<'_> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        (self.next < self.names.len())
            .then(|| de::MapAccess::next_value_seed(self, seed))
            .transpose()
    }
}

/// One cell, converted to whatever type is asked for.
struct Value<'a> {
    reading: &'a Reading,
    cell: Cell<'a>,
}

impl Value<'_> {
    #[inline(always)]
    fn read_as(&self, kind: ColumnType) -> Result<Cell<'_>, Fault> {
        let cell = match &self.cell {
            Cell::Text(text) => self.reading.spelling.read(kind, text),
            other => fit(kind, other.borrowed()),
        };
        cell.and_then(|cell| if cell.is_null() { Err(Misfit::Missing) } else { Ok(cell) }).map_err(
            |misfit| Fault::Value(misfit.reason(&self.reading.name, &self.cell.to_string(), kind)),
        )
    }

    /// A nested value is JSON in its cell.
    fn json(&self) -> Result<serde_json::Value, Fault> {
        serde_json::from_str(&self.read_as(ColumnType::TEXT)?.to_string())
            .map_err(de::Error::custom)
    }
}

#[inline(always)]
fn visit<'de, V: Visitor<'de>>(cell: Cell<'_>, visitor: V) -> Result<V::Value, Fault> {
    match cell {
        Cell::Null => visitor.visit_unit(),
        Cell::Boolean(truth) => visitor.visit_bool(truth),
        Cell::Integer(number) => visitor.visit_i64(number),
        Cell::Float(float) => visitor.visit_f64(float),
        Cell::Text(text) => visitor.visit_str(&text),
        Cell::Bytes(bytes) => visitor.visit_bytes(&bytes),
        // As text, a decimal loses nothing. chrono wants a T between date and time.
        other => visitor.visit_string(other.to_string().replacen(' ', "T", 1)),
    }
}

macro_rules! read_as {
    ($($method:ident)* => $kind:expr) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
            visit(self.read_as($kind)?, visitor)
        }
    )*};
}

macro_rules! read_wide {
    ($($method:ident $visit:ident;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
            match self.read_as(ColumnType::Decimal { bounds: Some((39, 0)), significant: None })? {
                Cell::Integer(number) => visitor.visit_i64(number),
                other => {
                    let text = other.to_string();
                    visitor.$visit(text.split('.').next().unwrap_or_default().parse().map_err(de::Error::custom)?)
                }
            }
        }
    )*};
}

macro_rules! read_json {
    ($($method:ident($($argument:ident: $type:ty),*);)*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, Fault> {
            self.json()?.$method($($argument,)* visitor).map_err(de::Error::custom)
        }
    )*};
}

impl<'de> Deserializer<'de> for Value<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visit(self.cell, visitor)
    }

    read_as!(deserialize_bool => ColumnType::Boolean);
    read_as!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 => ColumnType::INTEGER);
    read_as!(deserialize_u8 deserialize_u16 deserialize_u32 => ColumnType::INTEGER);
    read_as!(deserialize_f32 => ColumnType::Float { bits: 32 });
    read_as!(deserialize_f64 => ColumnType::FLOAT);
    read_as!(deserialize_char deserialize_identifier => ColumnType::TEXT);
    read_as!(deserialize_bytes deserialize_byte_buf => ColumnType::Bytes);

    read_wide! {
        deserialize_u64 visit_u64;
        deserialize_u128 visit_u128;
        deserialize_i128 visit_i128;
    }

    read_json! {
        deserialize_seq();
        deserialize_map();
        deserialize_tuple(length: usize);
        deserialize_tuple_struct(name: &'static str, length: usize);
        deserialize_struct(name: &'static str, fields: &'static [&'static str]);
    }

    /// chrono's types ask for text too. A time that we cannot read may be in a format of the user's own.
    #[inline(always)]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match (times::kind_of::<V::Value>(), &self.cell) {
            (None, Cell::Text(text)) => visitor.visit_str(text),
            (None, _) => visit(self.read_as(ColumnType::TEXT)?, visitor),
            (Some(kind), _) => match self.read_as(kind) {
                Ok(cell) => times::from_cell(&cell).map_or_else(|| visit(cell, visitor), Ok),
                Err(fault) => visit(self.cell.borrowed(), visitor).map_err(|_| fault),
            },
        }
    }

    /// An empty cell is an empty `String`, since a struct that wants to tell has an `Option`.
    #[inline(always)]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.cell.is_null() { visitor.visit_str("") } else { self.deserialize_str(visitor) }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let wants_text = typeid::of::<V::Value>() == typeid::of::<Option<String>>();
        match &self.cell {
            Cell::Null => visitor.visit_none(),
            Cell::Text(text) if !wants_text && text.trim_ascii().is_empty() => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match self.read_as(ColumnType::TEXT)? {
            Cell::Text(name) => visitor.visit_enum(name.trim().into_deserializer()),
            other => visit(other, visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any!(unit unit_struct);
}
