//! One cell as whatever type a user's field has.

use batch_core::ColumnType;
use serde::{
    Deserializer,
    de::{self, IntoDeserializer, Visitor},
    forward_to_deserialize_any,
};

use super::Fault;
use crate::{Cell, Misfit, fit, pin::Reading, record::times};

pub(super) struct Value<'a> {
    pub(super) reading: &'a Reading,
    pub(super) cell: Cell<'a>,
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
