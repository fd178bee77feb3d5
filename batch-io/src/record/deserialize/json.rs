//! A JSON document as a user's value.
//!
//! serde_json checks and splits the text, but the numbers are read here. By default its floats can
//! be off by one bit, and it gives a `Decimal` only a float.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{
        self, Error as _, IntoDeserializer, MapAccess, Visitor,
        value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};
use serde_json::value::RawValue;

use super::{DecodeError, Decoded, decimal::visit_decimal, visit_self};
use crate::record::rust_type;

/// serde_json has the same limit, which keeps a document from overflowing the stack.
const MAX_DEPTH: usize = 128;

/// The text of one valid JSON value, with no spaces around it.
#[derive(Clone, Copy)]
pub(super) struct Json<'a> {
    text: &'a str,
    depth: usize,
}

type Object<'de, 'a> = MapDeserializer<'de, std::vec::IntoIter<(Key, Json<'a>)>, DecodeError>;

impl<'a> Json<'a> {
    pub(super) fn new(text: &'a str) -> Decoded<Self> {
        let value: &RawValue = serde_json::from_str(text).map_err(DecodeError::custom)?;
        Ok(Self { text: value.get(), depth: 0 })
    }

    /// The JSON of `text`, if that is an object or an array.
    pub(super) fn nested(text: &'a str) -> Option<Self> {
        text.trim_ascii_start().starts_with(['{', '[']).then(|| Self::new(text).ok())?
    }

    fn parse<T: Deserialize<'a>>(self) -> Decoded<T> {
        if self.depth >= MAX_DEPTH {
            return Err(DecodeError::Other(format!("it is nested more than {MAX_DEPTH} deep")));
        }
        serde_json::from_str(self.text).map_err(DecodeError::custom)
    }

    fn inner(self, value: &'a RawValue) -> Self {
        Self { text: value.get(), depth: self.depth + 1 }
    }

    /// The object's members, starting with the one named `first`.
    fn members<'de>(self, first: Option<&str>) -> Decoded<Object<'de, 'a>> {
        let Members(members) = self.parse()?;
        let mut members: Vec<_> =
            members.into_iter().map(|(key, value)| (Key(key), self.inner(value))).collect();
        members.sort_by_key(|(key, _)| Some(&*key.0) != first);
        Ok(MapDeserializer::new(members.into_iter()))
    }

    fn visit_number<'de, V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        if rust_type::is_decimal::<V::Value>() {
            return visit_decimal(self.text, visitor);
        }
        match (self.text.parse(), self.text.parse(), self.text.parse::<f64>()) {
            (Ok(number), ..) => visitor.visit_u64(number),
            (_, Ok(number), _) => visitor.visit_i64(number),
            (.., Ok(float)) if float.is_finite() => visitor.visit_f64(float),
            _ => Err(DecodeError::Other(format!("{} is too large for a float", self.text))),
        }
    }
}

/// Defines methods that parse `self.$text` as their own type, or else fall back on `deserialize_any`.
macro_rules! parse_as {
    ($text:tt; $($method:ident $visit:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
            match self.$text.parse() {
                Ok(parsed) => visitor.$visit(parsed),
                Err(_) => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Json<'_> {
    type Error = DecodeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match self.text.as_bytes().first() {
            Some(b'{') => self.members(None)?.deserialize_any(visitor),
            Some(b'[') => {
                let items = self.parse::<Vec<&RawValue>>()?.into_iter();
                SeqDeserializer::new(items.map(|item| self.inner(item))).deserialize_any(visitor)
            }
            Some(b'"') if rust_type::is_decimal::<V::Value>() => {
                visit_decimal(&self.parse::<String>()?, visitor)
            }
            Some(b'"') => visitor.visit_string(self.parse()?),
            Some(b'-' | b'0'..=b'9') => self.visit_number(visitor),
            Some(b'n') => visitor.visit_unit(),
            _ => visitor.visit_bool(self.text == "true"),
        }
    }

    parse_as!(text; deserialize_i128 visit_i128 deserialize_u128 visit_u128);

    /// Going through an `f64` would round twice.
    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match self.text.parse::<f32>() {
            Ok(float) if float.is_finite() => visitor.visit_f32(float),
            Ok(_) => Err(DecodeError::Other(format!("{} is too large for f32", self.text))),
            Err(_) => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        if self.text == "null" { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Decoded<V::Value> {
        if !is_raw_value(name) {
            return visitor.visit_newtype_struct(self);
        }
        let mut parser = serde_json::Deserializer::from_reader(self.text.as_bytes());
        parser.deserialize_newtype_struct(name, visitor).map_err(DecodeError::custom)
    }

    /// An adjacently tagged enum is a struct whose first field is the tag. `jsonb` may have moved
    /// that behind the content, and serde then loses the content's types.
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Decoded<V::Value> {
        if self.text.starts_with('{') {
            self.members(fields.first().copied())?.deserialize_any(visitor)
        } else {
            self.deserialize_any(visitor)
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Decoded<V::Value> {
        match self.text.as_bytes().first() {
            Some(b'"') => visitor.visit_enum(self.parse::<String>()?.into_deserializer()),
            Some(b'{') => {
                let mut members = self.members(None)?;
                let value = visitor.visit_enum(MapAccessDeserializer::new(&mut members))?;
                members.end().map(|()| value)
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f64 char str string bytes byte_buf unit unit_struct seq
        tuple tuple_struct map identifier
    }
}

/// Whether this is the name under which serde_json's `RawValue` asks for a document's own text.
pub(super) fn is_raw_value(newtype: &str) -> bool {
    newtype.starts_with("$serde_json::")
}

impl IntoDeserializer<'_, DecodeError> for Json<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// A member's name, which is a string even if the map's keys are numbers.
struct Key(String);

impl<'de> Deserializer<'de> for Key {
    type Error = DecodeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_string(self.0)
    }

    parse_as! { 0;
        deserialize_bool visit_bool deserialize_f32 visit_f32 deserialize_f64 visit_f64
        deserialize_i8 visit_i8 deserialize_i16 visit_i16 deserialize_i32 visit_i32
        deserialize_i64 visit_i64 deserialize_i128 visit_i128
        deserialize_u8 visit_u8 deserialize_u16 visit_u16 deserialize_u32 visit_u32
        deserialize_u64 visit_u64 deserialize_u128 visit_u128
    }

    visit_self! {
        deserialize_option() => visit_some;
        deserialize_newtype_struct(&str) => visit_newtype_struct;
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Decoded<V::Value> {
        visitor.visit_enum(self.0.into_deserializer())
    }

    forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map struct identifier
        ignored_any
    }
}

impl IntoDeserializer<'_, DecodeError> for Key {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// The members of an object, in their order.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> de::Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut object: M) -> Result<Self, M::Error> {
        while let Some(member) = object.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
