//! A user's struct as cells.

use std::{borrow::Cow, fmt};

use batch_core::{Error, Result};
use serde::{
    Serialize, Serializer,
    ser::{self, Impossible},
};

use super::{Encode, times};
use crate::{Cell, value::parse_number};

impl<T: Serialize + Send> Encode for T {
    fn names(&self) -> Result<Option<Vec<String>>> {
        let mut names = Vec::new();
        self.serialize(Record::new(|name: &str, _: Cell<'_>| {
            names.push(name.to_owned());
            Ok(())
        }))?;
        Ok(Some(names))
    }

    #[inline]
    fn encode(&self, names: &[String], mut out: impl FnMut(usize, Cell<'_>)) -> Result<()> {
        let mut next = 0;
        Ok(self.serialize(Record::new(
            #[inline(always)]
            |name: &str, cell: Cell<'_>| {
                if names.get(next).is_none_or(|expected| expected != name) {
                    let position = names.iter().position(|known| known == name);
                    next = position.ok_or_else(|| Fault::NewField(name.to_owned()))?;
                }
                out(next, cell);
                next += 1;
                Ok(())
            },
        ))?)
    }
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("a record must be a struct or a map with text keys")]
    NoRecord,
    #[error("a record has a field {0:?} that the first record lacks")]
    NewField(String),
    /// Not a plain value, so it is stored as JSON.
    #[error("a nested value")]
    Nested,
    #[error("{0}")]
    Custom(String),
}

impl ser::Error for Fault {
    fn custom<M: fmt::Display>(message: M) -> Self {
        Self::Custom(message.to_string())
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Custom(message) => Self::bad_record(message),
            other => Self::failed(other.to_string()),
        }
    }
}

/// Defines `Serializer` methods that fail with one fault.
macro_rules! refuse {
    ($fault:expr; $($method:ident($($argument:ty),*) -> $output:ty;)*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<$output, Fault> {
            Err($fault)
        }
    )*};
}

/// The methods that neither a record nor a plain value has.
macro_rules! refuse_sequences {
    ($fault:expr) => {
        type SerializeSeq = Impossible<(), Fault>;
        type SerializeTuple = Impossible<(), Fault>;
        type SerializeTupleStruct = Impossible<(), Fault>;
        type SerializeTupleVariant = Impossible<(), Fault>;
        type SerializeStructVariant = Impossible<(), Fault>;

        refuse! { $fault;
            serialize_seq(Option<usize>) -> Self::SerializeSeq;
            serialize_tuple(usize) -> Self::SerializeTuple;
            serialize_tuple_struct(&'static str, usize) -> Self::SerializeTupleStruct;
            serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Self::SerializeTupleVariant;
            serialize_struct_variant(&'static str, u32, &'static str, usize) -> Self::SerializeStructVariant;
        }

        fn serialize_newtype_variant<T: Serialize + ?Sized>(
            self,
            _: &'static str,
            _: u32,
            _: &'static str,
            _: &T,
        ) -> Result<(), Fault> {
            Err($fault)
        }

        #[inline]
        fn serialize_newtype_struct<T: Serialize + ?Sized>(
            self,
            _: &'static str,
            inner: &T,
        ) -> Result<(), Fault> {
            self.take(inner)
        }

        #[inline]
        fn serialize_some<T: Serialize + ?Sized>(self, inner: &T) -> Result<(), Fault> {
            self.take(inner)
        }
    };
}

/// Hands each field of a record to `out`.
struct Record<F> {
    out: F,
    key: String,
}

impl<F: FnMut(&str, Cell<'_>) -> Result<(), Fault>> Record<F> {
    #[inline]
    fn new(out: F) -> Self {
        Self { out, key: String::new() }
    }

    fn take<T: Serialize + ?Sized>(self, record: &T) -> Result<(), Fault> {
        record.serialize(self)
    }

    #[inline(always)]
    fn field<T: Serialize + ?Sized>(out: &mut F, name: &str, value: &T) -> Result<(), Fault> {
        match Value(
            #[inline(always)]
            |cell: Cell<'_>| out(name, cell),
        )
        .take(value)
        {
            Err(Fault::Nested) => {
                let json = serde_json::to_string(value).map_err(ser::Error::custom)?;
                out(name, Cell::text(&json))
            }
            done => done,
        }
    }
}

impl<F: FnMut(&str, Cell<'_>) -> Result<(), Fault>> Serializer for Record<F> {
    type Ok = ();
    type Error = Fault;
    type SerializeMap = Self;
    type SerializeStruct = Self;

    refuse_sequences!(Fault::NoRecord);

    refuse! { Fault::NoRecord;
        serialize_bool(bool) -> (); serialize_char(char) -> ();
        serialize_i8(i8) -> (); serialize_i16(i16) -> (); serialize_i32(i32) -> (); serialize_i64(i64) -> ();
        serialize_u8(u8) -> (); serialize_u16(u16) -> (); serialize_u32(u32) -> (); serialize_u64(u64) -> ();
        serialize_f32(f32) -> (); serialize_f64(f64) -> ();
        serialize_str(&str) -> (); serialize_bytes(&[u8]) -> ();
        serialize_none() -> (); serialize_unit() -> (); serialize_unit_struct(&'static str) -> ();
        serialize_unit_variant(&'static str, u32, &'static str) -> ();
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self, Fault> {
        Ok(self)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, Fault> {
        Ok(self)
    }
}

impl<F: FnMut(&str, Cell<'_>) -> Result<(), Fault>> ser::SerializeStruct for Record<F> {
    type Ok = ();
    type Error = Fault;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        name: &'static str,
        value: &T,
    ) -> Result<(), Fault> {
        Self::field(&mut self.out, name, value)
    }

    fn skip_field(&mut self, name: &'static str) -> Result<(), Fault> {
        (self.out)(name, Cell::Null)
    }

    #[inline]
    fn end(self) -> Result<(), Fault> {
        Ok(())
    }
}

impl<F: FnMut(&str, Cell<'_>) -> Result<(), Fault>> ser::SerializeMap for Record<F> {
    type Ok = ();
    type Error = Fault;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Fault> {
        let keep = |cell: Cell<'_>| {
            self.key = cell.to_string();
            Ok(())
        };
        key.serialize(Value(keep)).map_err(|_| Fault::NoRecord)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Fault> {
        Self::field(&mut self.out, &self.key, value)
    }

    fn end(self) -> Result<(), Fault> {
        Ok(())
    }
}

/// Hands one plain value to a closure.
struct Value<F>(F);

impl<F: FnOnce(Cell<'_>) -> Result<(), Fault>> Value<F> {
    #[inline(always)]
    fn take<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Fault> {
        match times::to_cell(value) {
            Some(time) => (self.0)(time),
            None => value.serialize(self),
        }
    }
}

macro_rules! cells {
    ($($method:ident($($argument:tt: $type:ty),*) => $cell:expr;)*) => {$(
        #[inline(always)]
        fn $method(self, $($argument: $type),*) -> Result<(), Fault> {
            (self.0)($cell)
        }
    )*};
}

fn wide_integer(number: impl itoa::Integer) -> Cell<'static> {
    parse_number(itoa::Buffer::new().format(number)).expect("an integer is a number")
}

impl<F: FnOnce(Cell<'_>) -> Result<(), Fault>> Serializer for Value<F> {
    type Ok = ();
    type Error = Fault;
    type SerializeMap = Impossible<(), Fault>;
    type SerializeStruct = Impossible<(), Fault>;

    refuse_sequences!(Fault::Nested);

    refuse! { Fault::Nested;
        serialize_map(Option<usize>) -> Self::SerializeMap;
        serialize_struct(&'static str, usize) -> Self::SerializeStruct;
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
        serialize_str(text: &str) => Cell::text(text);
        serialize_bytes(bytes: &[u8]) => Cell::Bytes(Cow::Borrowed(bytes));
        serialize_none() => Cell::Null;
        serialize_unit() => Cell::Null;
        serialize_unit_struct(_: &'static str) => Cell::Null;
        serialize_unit_variant(_: &'static str, _: u32, name: &'static str) => Cell::text(name);
    }
}
