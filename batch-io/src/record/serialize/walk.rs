//! The serializer, which tells a [`Sink`] what a user's value is made of, one level deep.

use std::{borrow::Cow, fmt::Write};

use serde::{Serialize, Serializer, ser};

use super::{EncodeError, Encoded, as_cell};
use crate::{
    Cell,
    record::{rust_type, times},
    value::parse_number,
};

/// Stands for the type's name when a cell is the name of an enum variant.
pub(super) const UNIT_VARIANT: &str = "unit variant";

/// Receives a plain value, or the fields of one that has parts. By default it takes only a record.
pub(super) trait Sink {
    /// Receives a plain value and the name of its Rust type, inside any `Some` or newtype.
    fn plain(&mut self, _: Cell<'_>, _type_name: &'static str) -> Encoded {
        Err(EncodeError::NoRecord)
    }

    /// Making a cell of an `f32` is slow, so a sink that needs none can do without.
    #[inline(always)]
    fn plain_f32(&mut self, float: f32, type_name: &'static str) -> Encoded {
        self.plain(Cell::from_f32(float), type_name)
    }

    /// Fails unless the sink takes the fields of such a value.
    #[inline(always)]
    fn open(&self, parent: Parent) -> Encoded {
        match parent {
            Parent::Struct | Parent::Map => Ok(()),
            Parent::List => Err(EncodeError::NoRecord),
            Parent::Variant => Err(EncodeError::Nested),
        }
    }

    /// Receives a field. The items of a list have an empty name.
    fn field<T: Serialize + ?Sized>(&mut self, name: &str, value: &T, parent: Parent) -> Encoded;

    /// Receives a field that `skip_serializing_if` leaves out.
    fn skipped(&mut self, name: &str) -> Encoded {
        self.field(name, &Skipped, Parent::Struct)
    }
}

/// A NULL of no known type.
#[derive(Serialize)]
struct Skipped;

/// What a field is part of. A struct with `flatten` is a map to serde.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parent {
    Struct,
    Map,
    List,
    /// A tuple or struct variant of an enum.
    Variant,
}

#[inline(always)]
pub(super) fn walk<T: Serialize + ?Sized>(value: &T, sink: &mut impl Sink) -> Encoded {
    let type_name = std::any::type_name::<T>();
    match times::to_cell(value) {
        Some(time) => sink.plain(time, type_name),
        None => value.serialize(Walk { sink, type_name, is_decimal: rust_type::is_decimal::<T>() }),
    }
}

struct Walk<'a, S> {
    sink: &'a mut S,
    type_name: &'static str,
    is_decimal: bool,
}

/// Defines the methods for plain values.
macro_rules! cells {
    ($($method:ident($($argument:tt: $type:ty),*) => $cell:expr;)*) => {$(
        #[inline(always)]
        fn $method(self, $($argument: $type),*) -> Encoded {
            self.sink.plain($cell, self.type_name)
        }
    )*};
}

/// Defines the methods that start a value with parts.
macro_rules! parents {
    ($($method:ident($($type:ty),*) => $parent:expr;)*) => {$(
        #[inline(always)]
        fn $method(self, $(_: $type),*) -> Encoded<Parts<'a, S>> {
            self.sink.open($parent)?;
            Ok(Parts { sink: self.sink, key: String::new() })
        }
    )*};
}

fn wide_integer(number: impl itoa::Integer) -> Cell<'static> {
    parse_number(itoa::Buffer::new().format(number)).expect("an integer is a number")
}

impl<'a, S: Sink> Serializer for Walk<'a, S> {
    type Ok = ();
    type Error = EncodeError;
    type SerializeMap = Parts<'a, S>;
    type SerializeStruct = Parts<'a, S>;
    type SerializeSeq = Parts<'a, S>;
    type SerializeTuple = Parts<'a, S>;
    type SerializeTupleStruct = Parts<'a, S>;
    type SerializeTupleVariant = Parts<'a, S>;
    type SerializeStructVariant = Parts<'a, S>;

    parents! {
        serialize_map(Option<usize>) => Parent::Map;
        serialize_struct(&'static str, usize) => Parent::Struct;
        serialize_seq(Option<usize>) => Parent::List;
        serialize_tuple(usize) => Parent::List;
        serialize_tuple_struct(&'static str, usize) => Parent::List;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) => Parent::Variant;
        serialize_struct_variant(&'static str, u32, &'static str, usize) => Parent::Variant;
    }

    cells! {
        serialize_bool(truth: bool) => Cell::Boolean(truth);
        serialize_i8(number: i8) => Cell::Integer(number.into());
        serialize_i16(number: i16) => Cell::Integer(number.into());
        serialize_i32(number: i32) => Cell::Integer(number.into());
        serialize_i64(number: i64) => Cell::Integer(number);
        serialize_i128(number: i128) => wide_integer(number);
        serialize_u8(number: u8) => Cell::Integer(number.into());
        serialize_u16(number: u16) => Cell::Integer(number.into());
        serialize_u32(number: u32) => Cell::Integer(number.into());
        serialize_u64(number: u64) => i64::try_from(number).map_or_else(|_| wide_integer(number), Cell::Integer);
        serialize_u128(number: u128) => wide_integer(number);
        serialize_f64(float: f64) => Cell::Float(float);
        serialize_char(letter: char) => Cell::text(letter.encode_utf8(&mut [0; 4]));
        serialize_bytes(bytes: &[u8]) => Cell::Bytes(Cow::Borrowed(bytes));
        serialize_none() => Cell::Null;
        serialize_unit() => Cell::Null;
        serialize_unit_struct(_: &'static str) => Cell::Null;
    }

    #[inline(always)]
    fn serialize_f32(self, float: f32) -> Encoded {
        self.sink.plain_f32(float, self.type_name)
    }

    #[inline(always)]
    fn serialize_str(self, text: &str) -> Encoded {
        let number = if self.is_decimal { parse_number(text) } else { None };
        self.sink.plain(number.unwrap_or(Cell::text(text)), self.type_name)
    }

    #[inline(always)]
    fn serialize_unit_variant(self, _: &str, _: u32, variant: &'static str) -> Encoded {
        self.sink.plain(Cell::text(variant), UNIT_VARIANT)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &str,
        data: &T,
    ) -> Encoded {
        self.sink.field(variant, data, Parent::Struct)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, inner: &T) -> Encoded {
        walk(inner, self.sink)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, inner: &T) -> Encoded {
        walk(inner, self.sink)
    }
}

struct Parts<'a, S> {
    sink: &'a mut S,
    /// The key of the map entry whose value comes next.
    key: String,
}

/// Implements the traits whose parts need no name.
macro_rules! items {
    ($($compound:ident::$method:ident($($type:ty)?) => $parent:expr;)*) => {$(
        impl<S: Sink> ser::$compound for Parts<'_, S> {
            type Ok = ();
            type Error = EncodeError;

            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $type,)? item: &T) -> Encoded {
                self.sink.field("", item, $parent)
            }

            fn end(self) -> Encoded {
                Ok(())
            }
        }
    )*};
}

items! {
    SerializeSeq::serialize_element() => Parent::List;
    SerializeTuple::serialize_element() => Parent::List;
    SerializeTupleStruct::serialize_field() => Parent::List;
    SerializeTupleVariant::serialize_field() => Parent::Variant;
    SerializeStructVariant::serialize_field(&str) => Parent::Variant;
}

impl<S: Sink> ser::SerializeStruct for Parts<'_, S> {
    type Ok = ();
    type Error = EncodeError;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Encoded {
        self.sink.field(name, value, Parent::Struct)
    }

    fn skip_field(&mut self, name: &'static str) -> Encoded {
        self.sink.skipped(name)
    }

    #[inline]
    fn end(self) -> Encoded {
        Ok(())
    }
}

impl<S: Sink> ser::SerializeMap for Parts<'_, S> {
    type Ok = ();
    type Error = EncodeError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Encoded {
        self.key.clear();
        // With a closure's own type, a key that can hold maps would be compiled without end.
        let keep: &mut dyn FnMut(Cell<'_>, &'static str) -> Encoded =
            &mut |cell, _| write!(self.key, "{cell}").map_err(ser::Error::custom);
        as_cell(key, keep).map_err(|_| EncodeError::NoRecord)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Encoded {
        self.sink.field(&self.key, value, Parent::Map)
    }

    fn end(self) -> Encoded {
        Ok(())
    }
}
