//! The JSON Schemas of values whose types other crates define.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer,
    de::{Error as _, Visitor, value::Error},
};

/// One of the words of an enum that another crate defines.
pub(crate) fn choice<T: for<'de> Deserialize<'de>>(_: &mut SchemaGenerator) -> Schema {
    let mut words = Words(&[]);
    let _ = T::deserialize(&mut words);
    json_schema!({ "type": "string", "enum": words.0 })
}

pub(crate) fn field_types(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "object", "additionalProperties": choice::<batch_io::FieldType>(generator) })
}

pub(crate) fn count_or_text(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": ["integer", "string"], "minimum": 0 })
}

/// Deserializes nothing, but is told an enum's variants.
struct Words(&'static [&'static str]);

impl<'de> Deserializer<'de> for &mut Words {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("there is no value"))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.0 = variants;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}
