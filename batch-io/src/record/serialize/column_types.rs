//! The column type for each field of a user's record.

use serde::Serialize;

use super::{EncodeError, Encoded, Parent, Sink, as_cell, each_field, walk::UNIT_VARIANT};
use crate::{
    Cell, FieldType, fit,
    record::{rust_type, type_of_cell},
};

/// The type of each field, or `None` where neither its Rust type nor its value tells.
pub(super) fn of<T: Serialize>(record: &T) -> Encoded<Vec<Option<FieldType>>> {
    let mut types = Types(Vec::new());
    each_field(record, &mut types)?;
    Ok(types.0)
}

struct Types(Vec<Option<FieldType>>);

impl Sink for Types {
    fn field<T: Serialize + ?Sized>(&mut self, _: &str, value: &T, parent: Parent) -> Encoded {
        let plain = as_cell(value, |cell, type_name| {
            self.0.push(match rust_type::field_type(type_name) {
                // In a record made with `json!`, every field is a `serde_json::Value`.
                Some(FieldType::Json) if parent == Parent::Map && is_in_json_map::<T>() => {
                    type_of_cell(&cell)
                }
                Some(known) => Some(known),
                None if type_name != UNIT_VARIANT && may_not_be_text(&cell) => None,
                None => type_of_cell(&cell),
            });
            Ok(())
        });
        match plain {
            Err(EncodeError::Nested) => self.0.push(Some(FieldType::Json)),
            done => done?,
        }
        Ok(())
    }
}

/// A map's iterator gives references to its values.
fn is_in_json_map<T: ?Sized>() -> bool {
    typeid::of::<T>() == typeid::of::<&serde_json::Value>()
        || typeid::of::<T>() == typeid::of::<serde_json::Value>()
}

/// Whether a string from an unknown Rust type could stand for a number, a time or a UUID.
fn may_not_be_text(cell: &Cell<'_>) -> bool {
    use FieldType::{Decimal, Timestamp, Timestamptz, Uuid};
    let fits =
        |kind: FieldType| fit(kind.into(), cell.borrowed()).is_ok_and(|value| !value.is_null());
    matches!(cell, Cell::Text(_)) && [Decimal, Timestamp, Timestamptz, Uuid].into_iter().any(fits)
}
