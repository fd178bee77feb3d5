//! The JSON Schema of job files, which editors use, and by which unknown keys are found.

use schemars::{
    Schema, SchemaGenerator, generate::SchemaSettings, json_schema, transform::RecursiveTransform,
};
use serde::{
    Deserialize, Deserializer,
    de::{Error as _, Visitor, value::Error},
};
use serde_json::Value;

use super::model;

pub(crate) fn generate() -> Value {
    let mut settings = SchemaSettings::draft07().with_transform(RecursiveTransform(without_null));
    settings.inline_subschemas = true;
    settings.into_generator().into_root_schema_for::<model::Job>().to_value()
}

/// TOML has no null: an optional key is left out.
fn without_null(schema: &mut Schema) {
    schema.remove("default");
    if let Some(Value::Array(kinds)) = schema.get_mut("type") {
        kinds.retain(|kind| kind != "null");
        if let [only] = &kinds.clone()[..] {
            schema.insert("type".into(), only.clone());
        }
    }
    if let Some(Value::Array(forms)) = schema.get_mut("anyOf") {
        forms.retain(|form| form["type"] != "null");
    }
}

/// One of the words of an enum that another crate defines.
pub(crate) fn choice<T: for<'de> Deserialize<'de>>(_: &mut SchemaGenerator) -> Schema {
    let mut words = Words(&[]);
    let _ = T::deserialize(&mut words);
    json_schema!({ "type": "string", "enum": words.0 })
}

pub(crate) fn field_types(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "object", "additionalProperties": choice::<batch_io::FieldType>(generator) })
}

pub(crate) fn texts(generator: &mut SchemaGenerator) -> Schema {
    generator.subschema_for::<model::Texts>()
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
