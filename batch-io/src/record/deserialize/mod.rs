//! Cells as a user's struct.

mod value;

use std::fmt;

use batch_core::{Error, Result};
use serde::{
    Deserializer,
    de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor},
    forward_to_deserialize_any,
};
use value::Value;

use super::{Batch, Decode, Grid};
use crate::{names, pin::Reading};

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
