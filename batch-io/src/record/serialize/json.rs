//! A user's values as serde_json writes them.

use serde::{Serialize, Serializer, ser};

use super::{EncodeError, Encoded, FieldSink, Parent, each_field, value};
use crate::Cell;

/// The JSON of the value of the field `name`.
pub(super) fn to_string<T: Serialize + ?Sized>(name: &str, value: &T) -> Encoded<String> {
    let json = serde_json::to_string(value).map_err(|error| in_field(name, error))?;
    check_finite(name, value, json.as_bytes())?;
    Ok(json)
}

/// Appends the members of the record's object, without the braces.
pub(super) fn write_members<T: Serialize>(record: &T, out: &mut Vec<u8>) -> Encoded {
    each_field(record, &mut Members { start: out.len(), out })
}

/// serde_json writes `null` for NaN and the infinities, which would lose them.
fn check_finite<T: Serialize + ?Sized>(name: &str, value: &T, json: &[u8]) -> Encoded {
    if memchr::memmem::find(json, b"null").is_none() {
        return Ok(());
    }
    value.serialize(Finite).map_err(|error| in_field(name, error))
}

fn in_field(name: &str, cause: impl std::fmt::Display) -> EncodeError {
    EncodeError::Custom(format!("column {name}: {cause}"))
}

struct Members<'a> {
    out: &'a mut Vec<u8>,
    /// Where the first member starts in `out`.
    start: usize,
}

impl FieldSink for Members<'_> {
    fn field<T: Serialize + ?Sized>(&mut self, name: &str, value: &T, _: Parent) -> Encoded {
        let (out, failed) = (&mut *self.out, |error| in_field(name, error));
        if out.len() > self.start {
            out.push(b',');
        }
        serde_json::to_writer(&mut *out, name).map_err(failed)?;
        out.push(b':');
        let start = out.len();
        serde_json::to_writer(&mut *out, value).map_err(failed)?;
        match out[start..] {
            [b'[' | b'{', ..] => check_finite(name, value, &out[start..]),
            // A field that is itself NaN or infinite is a string, as it is in an export of a table.
            [b'n', ..] => {
                _ = value::as_cell(value, |cell, _| {
                    if let Cell::Float(_) = cell {
                        out.splice(start.., format!("\"{cell}\"").into_bytes());
                    }
                });
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn skipped(&mut self, _: &str) -> Encoded {
        Ok(())
    }
}

/// Fails if a value holds NaN or an infinity, however deep inside.
struct Finite;

/// Defines methods that have nothing to check.
macro_rules! accept {
    ($result:expr => $output:ty; $($method:ident($($argument:ty),*))*) => {$(
        fn $method(self, $(_: $argument),*) -> Encoded<$output> {
            Ok($result)
        }
    )*};
}

/// Defines methods that check the value in their last argument.
macro_rules! descend {
    ($receiver:ty; $($method:ident($($argument:ty),*))*) => {$(
        fn $method<T: Serialize + ?Sized>(self: $receiver, $(_: $argument,)* inner: &T) -> Encoded {
            inner.serialize(Finite)
        }
    )*};
}

macro_rules! compounds {
    ($($compound:ident { $($methods:tt)* })*) => {$(
        impl ser::$compound for Finite {
            type Ok = ();
            type Error = EncodeError;

            descend!(&mut Self; $($methods)*);
            accept!(() => (); end());
        }
    )*};
}

compounds! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(&'static str) }
    SerializeStructVariant { serialize_field(&'static str) }
}

impl Serializer for Finite {
    type Ok = ();
    type Error = EncodeError;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, float: f32) -> Encoded {
        self.serialize_f64(float.into())
    }

    fn serialize_f64(self, float: f64) -> Encoded {
        if float.is_finite() {
            return Ok(());
        }
        Err(EncodeError::Custom(format!("it holds {float}, which JSON has no number for")))
    }

    accept! { () => ();
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_none() serialize_unit() serialize_unit_struct(&'static str)
        serialize_unit_variant(&'static str, u32, &'static str)
    }

    accept! { Self => Self;
        serialize_seq(Option<usize>) serialize_tuple(usize) serialize_map(Option<usize>)
        serialize_struct(&'static str, usize) serialize_tuple_struct(&'static str, usize)
        serialize_tuple_variant(&'static str, u32, &'static str, usize)
        serialize_struct_variant(&'static str, u32, &'static str, usize)
    }

    descend! { Self;
        serialize_some() serialize_newtype_struct(&'static str)
        serialize_newtype_variant(&'static str, u32, &'static str)
    }
}
