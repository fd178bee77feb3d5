//! Takes a user's record apart into its fields.

use std::collections::BTreeMap;

use serde::{
    Serialize, Serializer,
    ser::{self, Impossible},
};
use serde_json::value::RawValue;

use super::{EncodeError, Encoded, json, refuse, value};

/// Receives the fields of one record.
pub(super) trait FieldSink {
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
}

/// Hands each field of `record` to `sink`. As in JSON, an enum variant with data is one field that
/// has the variant's name.
#[inline(always)]
pub(super) fn each_field<T: Serialize>(record: &T, sink: &mut impl FieldSink) -> Encoded {
    match record.serialize(Record { sink: &mut *sink, key: String::new() }) {
        Err(EncodeError::Nested) => {
            variant_as_field(&json::to_string("of the variant", record)?, sink)
        }
        done => done,
    }
}

#[cold]
fn variant_as_field(json: &str, sink: &mut impl FieldSink) -> Encoded {
    let variant: BTreeMap<String, &RawValue> =
        serde_json::from_str(json).map_err(ser::Error::custom)?;
    variant.iter().try_for_each(|(name, data)| sink.field(name, data, Parent::Map))
}

struct Record<'a, S> {
    sink: &'a mut S,
    /// The key of the map entry whose value comes next.
    key: String,
}

impl<S: FieldSink> Serializer for Record<'_, S> {
    type Ok = ();
    type Error = EncodeError;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeSeq = Impossible<(), EncodeError>;
    type SerializeTuple = Impossible<(), EncodeError>;
    type SerializeTupleStruct = Impossible<(), EncodeError>;
    type SerializeTupleVariant = Impossible<(), EncodeError>;
    type SerializeStructVariant = Impossible<(), EncodeError>;

    refuse! { EncodeError::NoRecord;
        serialize_bool(bool) -> (); serialize_char(char) -> ();
        serialize_i8(i8) -> (); serialize_i16(i16) -> (); serialize_i32(i32) -> (); serialize_i64(i64) -> ();
        serialize_u8(u8) -> (); serialize_u16(u16) -> (); serialize_u32(u32) -> (); serialize_u64(u64) -> ();
        serialize_f32(f32) -> (); serialize_f64(f64) -> ();
        serialize_str(&str) -> (); serialize_bytes(&[u8]) -> ();
        serialize_none() -> (); serialize_unit() -> (); serialize_unit_struct(&'static str) -> ();
        serialize_unit_variant(&'static str, u32, &'static str) -> ();
        serialize_seq(Option<usize>) -> Self::SerializeSeq;
        serialize_tuple(usize) -> Self::SerializeTuple;
        serialize_tuple_struct(&'static str, usize) -> Self::SerializeTupleStruct;
    }

    refuse! { EncodeError::Nested;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Self::SerializeTupleVariant;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Self::SerializeStructVariant;
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        data: &T,
    ) -> Encoded {
        self.sink.field(variant, data, Parent::Struct)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        inner: &T,
    ) -> Encoded {
        inner.serialize(self)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, inner: &T) -> Encoded {
        inner.serialize(self)
    }

    fn serialize_map(self, _: Option<usize>) -> Encoded<Self> {
        Ok(self)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Encoded<Self> {
        Ok(self)
    }
}

impl<S: FieldSink> ser::SerializeStruct for Record<'_, S> {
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

impl<S: FieldSink> ser::SerializeMap for Record<'_, S> {
    type Ok = ();
    type Error = EncodeError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Encoded {
        let key = value::as_cell(key, |cell, _| cell.to_string());
        self.key = key.map_err(|_| EncodeError::NoRecord)?;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Encoded {
        self.sink.field(&self.key, value, Parent::Map)
    }

    fn end(self) -> Encoded {
        Ok(())
    }
}
