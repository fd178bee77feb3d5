//! One cell as whatever type a user's field has.

use std::any::type_name;

use batch_core::schema::ColumnType;
use serde::{
    Deserializer,
    de::{self, IntoDeserializer, Visitor},
    forward_to_deserialize_any,
};

use super::{
    DecodeError, Decoded, Form, Given, Record,
    decimal::visit_decimal,
    json::{Json, is_raw_value},
};
use crate::{
    Cell, FieldType, Misfit, fit,
    record::{Notation, rust_type, times},
    schema::Reading,
    value::{Plain, is_date_time},
};

pub(super) struct Value<'a> {
    pub(super) record: &'a Record<'a>,
    pub(super) column: usize,
    pub(super) cell: Cell<'a>,
    pub(super) form: Form,
    /// Whether the field is a `String`, which gets the text as it stands.
    pub(super) is_string: bool,
    /// Whether the field is a struct's `serde_json::Value`, which files hold as JSON.
    pub(super) is_json_value: bool,
}

impl<'a> Value<'a> {
    #[inline(always)]
    fn reading(&self) -> &'a Reading {
        &self.record.batch.readings[self.column]
    }

    fn notation(&self) -> Notation {
        self.record.notation(self.column)
    }

    /// Whether the pin found that the column holds something else than text.
    fn is_pinned_as_value(&self) -> bool {
        use ColumnType::{Any, Json, Text, Uuid};
        !matches!(self.record.batch.kinds[self.column], Text { .. } | Uuid | Json | Any)
    }

    fn note(&self, given: Given) {
        self.record.choices.borrow_mut().push((self.column, given));
    }

    #[inline(always)]
    fn read_as(&self, kind: ColumnType) -> Decoded<Cell<'_>> {
        let cell = match &self.cell {
            Cell::Text(text) => self.reading().spelling.read(kind, text),
            other => fit(kind, other.borrowed()),
        };
        cell.and_then(|cell| if cell.is_null() { Err(Misfit::Missing) } else { Ok(cell) })
            .map_err(|misfit| self.misfit(misfit, kind))
    }

    #[cold]
    fn misfit(&self, misfit: Misfit, kind: ColumnType) -> DecodeError {
        let reason = misfit.reason(&self.reading().name, &self.cell.to_string(), kind);
        DecodeError::Value { column: self.column, reason }
    }

    /// Hands `then` the cell as JSON, which is how a cell holds a nested value.
    fn with_json<T>(&self, then: impl FnOnce(Json<'_>) -> Decoded<T>) -> Decoded<T> {
        match self.read_as(ColumnType::TEXT)? {
            Cell::Text(text) => then(Json::new(&text)?),
            other => then(Json::new(&other.to_string())?),
        }
    }

    /// Whether the text is a JSON string that still has its quotes.
    #[inline(always)]
    fn is_quoted(&self, text: &str) -> bool {
        text.starts_with('"') && self.notation() == Notation::Json
    }

    /// Whether a `String` field gets the text of a document, as it does from or for a JSON column.
    fn wants_document(&self) -> bool {
        self.is_string
            && (self.record.batch.notations.is_empty()
                || (self.reading().is_checked && self.reading().kind == ColumnType::Json))
    }

    /// Whether the text looks like a plain number, but is another or an ambiguous one in its column.
    fn is_misleading(&self, text: &str) -> bool {
        let Some(plain @ Plain::Decimal(_)) = Plain::parse(text.trim()) else { return false };
        let read = self.reading().spelling.read(ColumnType::DECIMAL, text);
        !read.is_ok_and(|number| number.is_same(&plain.cell()))
    }

    /// Gives the text as it stands to a type that may parse it.
    fn offer_text<'de, V: Visitor<'de>>(&self, text: &str, visitor: V) -> Decoded<V::Value> {
        if self.is_misleading(text) {
            self.note(Given::Trial);
            return visitor.visit_string(format!("{text},0"));
        }
        self.note(Given::Text);
        visitor.visit_str(text)
    }

    fn visit_settled<'de, V: Visitor<'de>>(&self, visitor: V) -> Decoded<V::Value> {
        match (self.record.settle(self.column)?, &self.cell) {
            (Some(settled), _) => visit_self_describing(settled, visitor),
            (None, Cell::Text(text)) => match Json::nested(text) {
                Some(json) => json.deserialize_any(visitor),
                None => visitor.visit_str(text),
            },
            (None, _) => visitor.visit_unit(),
        }
    }

    fn visit_decimal<'de, V: Visitor<'de>>(&self, visitor: V) -> Decoded<V::Value> {
        match &self.cell {
            Cell::Text(text) if self.is_quoted(text) => Json::new(text)?.deserialize_any(visitor),
            _ => visit_decimal(&self.read_as(ColumnType::DECIMAL)?.to_string(), visitor),
        }
    }

    /// A time that we cannot read may still be one that chrono reads, such as one with nanoseconds.
    #[inline(always)]
    fn visit_time<'de, V: Visitor<'de>>(&self, kind: ColumnType, visitor: V) -> Decoded<V::Value> {
        match self.read_as(kind) {
            Ok(cell) => {
                times::from_cell(&cell, &self.cell).map_or_else(|| visit(cell, visitor), Ok)
            }
            Err(error) => visit(self.cell.borrowed(), visitor).map_err(|_| error),
        }
    }
}

#[inline(always)]
fn visit<'de, V: Visitor<'de>>(cell: Cell<'_>, visitor: V) -> Decoded<V::Value> {
    match cell {
        Cell::Null => visitor.visit_unit(),
        Cell::Boolean(truth) => visitor.visit_bool(truth),
        Cell::Integer(number) => visitor.visit_i64(number),
        Cell::Float(float) => visitor.visit_f64(float),
        Cell::Text(text) => visitor.visit_str(&text),
        Cell::Bytes(bytes) => visitor.visit_bytes(&bytes),
        other => visitor.visit_string(plain_text(&other)),
    }
}

/// The usual spelling of a value that is not text. ISO 8601 has a T between date and time.
fn plain_text(cell: &Cell<'_>) -> String {
    cell.to_string().replacen(' ', "T", 1)
}

/// serde has no decimals, so one is a number if that keeps its value, and otherwise a string.
fn visit_self_describing<'de, V: Visitor<'de>>(cell: Cell<'_>, visitor: V) -> Decoded<V::Value> {
    if !matches!(cell, Cell::Decimal(_) | Cell::LongDecimal(_)) {
        return visit(cell, visitor);
    }
    let text = cell.to_string();
    match (text.parse(), text.parse()) {
        (Ok(whole), _) => visitor.visit_u64(whole),
        (_, Ok(float)) if Cell::Float(float).is_same(&cell) => visitor.visit_f64(float),
        _ => visitor.visit_string(text),
    }
}

macro_rules! read_as {
    ($($method:ident)* => $kind:expr) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
            visit(self.read_as($kind)?, visitor)
        }
    )*};
}

macro_rules! read_wide {
    ($($method:ident $visit:ident;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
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
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Decoded<V::Value> {
            self.with_json(|json| json.$method($($argument,)* visitor))
        }
    )*};
}

impl<'de> Deserializer<'de> for Value<'_> {
    type Error = DecodeError;

    /// Decimals ask in this way, and so do `serde_json::Value`, `flatten` and tagged enums.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        if rust_type::is_decimal::<V::Value>() {
            return self.visit_decimal(visitor);
        }
        let text = match (&self.cell, self.form) {
            (Cell::Null, _) => return visitor.visit_unit(),
            (cell, Form::Text) => return visitor.visit_string(cell.to_string()),
            (Cell::Text(text), Form::Usual) => text,
            _ => {
                self.note(Given::Settled);
                return self.visit_settled(visitor);
            }
        };
        let json = match self.notation() {
            Notation::JsonString => return self.offer_text(text, visitor),
            Notation::Json => Json::new(text).ok(),
            _ if self.is_json_value && !self.is_misleading(text) => Json::new(text).ok(),
            _ => Json::nested(text),
        };
        // A time is a string to serde, so a `String` behind `flatten` would not refuse the settled one.
        let is_time = is_date_time(self.record.batch.kinds[self.column]);
        let is_settled = self.is_pinned_as_value()
            && (!is_time || rust_type::is_optionally::<V::Value, serde_json::Value>());
        if json.is_none() && !is_settled {
            return self.offer_text(text, visitor);
        }
        self.note(Given::Settled);
        match json {
            Some(json) => json.deserialize_any(visitor),
            None => self.visit_settled(visitor),
        }
    }

    read_as!(deserialize_bool => ColumnType::Boolean);
    read_as!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 => ColumnType::INTEGER);
    read_as!(deserialize_u8 deserialize_u16 deserialize_u32 => ColumnType::INTEGER);
    read_as!(deserialize_f32 => ColumnType::Float { bits: 32 });
    read_as!(deserialize_f64 => ColumnType::FLOAT);
    read_as!(deserialize_char deserialize_identifier => ColumnType::TEXT);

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

    /// serde_json writes bytes as an array of numbers.
    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match &self.cell {
            Cell::Text(text) if text.starts_with('[') => {
                visitor.visit_byte_buf(serde_json::from_str(text).map_err(de::Error::custom)?)
            }
            _ => visit(self.read_as(ColumnType::Bytes)?, visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        self.deserialize_bytes(visitor)
    }

    #[inline(always)]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match (times::kind_of::<V::Value>(), &self.cell) {
            (_, Cell::Text(text)) if self.is_quoted(text) && !self.wants_document() => {
                Json::new(text)?.deserialize_any(visitor)
            }
            (Some(kind), _) => self.visit_time(kind, visitor),
            _ if rust_type::is_decimal::<V::Value>() => self.visit_decimal(visitor),
            (None, Cell::Text(text)) if self.is_string => visitor.visit_str(text),
            (None, Cell::Text(text)) if self.form == Form::Usual => self.offer_text(text, visitor),
            (None, _) if self.form == Form::Settled => match self.record.settle(self.column)? {
                Some(settled) => visitor.visit_string(plain_text(&settled)),
                None => visit(self.read_as(ColumnType::TEXT)?, visitor),
            },
            (None, cell) => {
                if !self.is_string && !cell.is_null() {
                    self.note(Given::Text);
                }
                visit(self.read_as(ColumnType::TEXT)?, visitor)
            }
        }
    }

    /// An empty cell is an empty `String`, since a struct that wants to tell has an `Option`.
    /// JSON has an empty string of its own, so its null is not one.
    #[inline(always)]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        if self.cell.is_null() && self.notation() != Notation::Json {
            visitor.visit_str("")
        } else {
            self.deserialize_str(visitor)
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match &self.cell {
            Cell::Null => visitor.visit_none(),
            Cell::Text(text) if text == "null" && self.notation() == Notation::Json => {
                if self.wants_document() { visitor.visit_some(self) } else { visitor.visit_none() }
            }
            Cell::Text(text) if !self.is_string && text.trim_ascii().is_empty() => {
                let may_be_text = !self.is_pinned_as_value()
                    && rust_type::field_type(type_name::<V::Value>())
                        .is_none_or(|kind| matches!(kind, FieldType::Text | FieldType::Json));
                if self.form == Form::Null || !may_be_text {
                    return visitor.visit_none();
                }
                self.note(Given::Blank);
                visitor.visit_some(self)
            }
            _ => visitor.visit_some(self),
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Decoded<V::Value> {
        if !is_raw_value(name) {
            return visitor.visit_newtype_struct(self);
        }
        let text = match (&self.cell, self.notation()) {
            (Cell::Null, _) => "null".to_owned(),
            (cell, Notation::JsonString) => serde_json::json!(cell.to_string()).to_string(),
            (cell, _) => cell.to_string(),
        };
        Json::new(&text)?.deserialize_newtype_struct(name, visitor)
    }

    /// A variant without data is its name. One with data is JSON.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        match self.read_as(ColumnType::TEXT)? {
            Cell::Text(text) if text.starts_with(['{', '"']) && !variants.contains(&&*text) => {
                Json::new(&text)?.deserialize_enum(name, variants, visitor)
            }
            Cell::Text(text) => visitor.visit_enum(text.trim().into_deserializer()),
            other => visit(other, visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any!(unit unit_struct);
}
