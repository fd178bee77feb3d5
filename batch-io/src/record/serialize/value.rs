//! One plain value of a user's record as a cell.

use std::borrow::Cow;

use serde::{Serialize, Serializer, ser::Impossible};

use super::{EncodeError, Encoded, refuse};
use crate::{
    Cell,
    record::{rust_type, times},
    value::parse_number,
};

/// Stands for the type's name when a cell is the name of an enum variant.
pub(super) const UNIT_VARIANT: &str = "unit variant";

/// Hands `out` the value's cell and the name of its Rust type, inside any `Some` or newtype.
/// Fails with [`EncodeError::Nested`] if the value has parts.
#[inline(always)]
pub(super) fn as_cell<T: Serialize + ?Sized, R>(
    value: &T,
    out: impl FnOnce(Cell<'_>, &'static str) -> R,
) -> Encoded<R> {
    let type_name = std::any::type_name::<T>();
    match times::to_cell(value) {
        Some(time) => Ok(out(time, type_name)),
        None => value.serialize(Value { out, type_name, is_decimal: rust_type::is_decimal::<T>() }),
    }
}

struct Value<F> {
    out: F,
    type_name: &'static str,
    is_decimal: bool,
}

macro_rules! cells {
    ($($method:ident($($argument:tt: $type:ty),*) => $cell:expr;)*) => {$(
        #[inline(always)]
        fn $method(self, $($argument: $type),*) -> Encoded<R> {
            Ok((self.out)($cell, self.type_name))
        }
    )*};
}

fn wide_integer(number: impl itoa::Integer) -> Cell<'static> {
    parse_number(itoa::Buffer::new().format(number)).expect("an integer is a number")
}

impl<R, F: FnOnce(Cell<'_>, &'static str) -> R> Serializer for Value<F> {
    type Ok = R;
    type Error = EncodeError;
    type SerializeMap = Impossible<R, EncodeError>;
    type SerializeStruct = Impossible<R, EncodeError>;
    type SerializeSeq = Impossible<R, EncodeError>;
    type SerializeTuple = Impossible<R, EncodeError>;
    type SerializeTupleStruct = Impossible<R, EncodeError>;
    type SerializeTupleVariant = Impossible<R, EncodeError>;
    type SerializeStructVariant = Impossible<R, EncodeError>;

    refuse! { EncodeError::Nested;
        serialize_map(Option<usize>) -> Self::SerializeMap;
        serialize_struct(&'static str, usize) -> Self::SerializeStruct;
        serialize_seq(Option<usize>) -> Self::SerializeSeq;
        serialize_tuple(usize) -> Self::SerializeTuple;
        serialize_tuple_struct(&'static str, usize) -> Self::SerializeTupleStruct;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Self::SerializeTupleVariant;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Self::SerializeStructVariant;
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
        serialize_f32(float: f32) => Cell::from_f32(float);
        serialize_f64(float: f64) => Cell::Float(float);
        serialize_char(letter: char) => Cell::text(letter.encode_utf8(&mut [0; 4]));
        serialize_bytes(bytes: &[u8]) => Cell::Bytes(Cow::Borrowed(bytes));
        serialize_none() => Cell::Null;
        serialize_unit() => Cell::Null;
        serialize_unit_struct(_: &'static str) => Cell::Null;
    }

    #[inline(always)]
    fn serialize_str(self, text: &str) -> Encoded<R> {
        let number = if self.is_decimal { parse_number(text) } else { None };
        Ok((self.out)(number.unwrap_or(Cell::text(text)), self.type_name))
    }

    #[inline(always)]
    fn serialize_unit_variant(self, _: &str, _: u32, variant: &'static str) -> Encoded<R> {
        Ok((self.out)(Cell::text(variant), UNIT_VARIANT))
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: &T,
    ) -> Encoded<R> {
        Err(EncodeError::Nested)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        inner: &T,
    ) -> Encoded<R> {
        as_cell(inner, self.out)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, inner: &T) -> Encoded<R> {
        as_cell(inner, self.out)
    }
}
