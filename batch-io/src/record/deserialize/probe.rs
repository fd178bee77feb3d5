//! What a user's type tells about itself. serde tells it only to a deserializer, so these ask and
//! then fail.

use std::{any::type_name, cell::Cell};

use serde::{
    Deserializer,
    de::{
        DeserializeOwned, DeserializeSeed, Error as _, IntoDeserializer, MapAccess, Visitor,
        value::{Error, MapAccessDeserializer},
    },
    forward_to_deserialize_any,
};

use super::visit_self;
use crate::{FieldType, record::rust_type};

fn answered<T>() -> Result<T, Error> {
    Err(Error::custom("the type was only asked about itself"))
}

/// The names of `T`'s fields, if it is a struct without `flatten`.
pub(super) fn struct_fields<T: DeserializeOwned>() -> &'static [&'static str] {
    let fields = Cell::new(&[][..]);
    _ = T::deserialize(FieldNames(&fields));
    fields.get()
}

/// The column type of `T`'s field `name`, if the field's Rust type is well known.
pub(super) fn field_type<T: DeserializeOwned>(name: &str) -> Option<FieldType> {
    let found = Cell::new(None);
    _ = T::deserialize(MapAccessDeserializer::new(OneField { name, found: &found }));
    found.get()
}

struct FieldNames<'a>(&'a Cell<&'static [&'static str]>);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        answered()
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        _: V,
    ) -> Result<V::Value, Error> {
        self.0.set(fields);
        answered()
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// A record of one field, and also that field's value.
#[derive(Clone, Copy)]
struct OneField<'a> {
    name: &'a str,
    found: &'a Cell<Option<FieldType>>,
}

impl<'de> MapAccess<'de> for OneField<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        seed.deserialize(self.name.into_deserializer()).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.found.set(rust_type::field_type(type_name::<S::Value>()));
        // A function of `deserialize_with` may make any type of what it reads.
        if self.found.get().is_none() && !type_name::<S::Value>().contains("::__DeserializeWith") {
            _ = seed.deserialize(*self);
        }
        answered()
    }
}

impl<'de> Deserializer<'de> for OneField<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        self.found.set(rust_type::field_type(type_name::<V::Value>()));
        answered()
    }

    visit_self!(deserialize_newtype_struct(&str) => visit_newtype_struct;);

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
