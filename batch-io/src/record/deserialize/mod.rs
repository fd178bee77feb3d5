//! Cells as a user's struct.

mod decimal;
mod error;
mod fields;
mod json;
mod probe;
mod retry;
mod value;

use std::cell::RefCell;

use batch_core::{Error, Result};
use error::{DecodeError, Decoded, Refused};
use fields::{Fields, Record};
use retry::{Form, Given};
use serde::de::DeserializeOwned;

use super::{Batch, Decode, Notation};
use crate::{FieldType, schema::names};

/// Defines `Deserializer` methods that pass the deserializer itself to a method of the visitor.
macro_rules! visit_self {
    ($($method:ident($($argument:ty),*) => $visit:ident;)*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $argument,)* visitor: V) -> Result<V::Value, Self::Error> {
            visitor.$visit(self)
        }
    )*};
}
use visit_self;

impl<T: DeserializeOwned + Send + 'static> Decode for T {
    const HAS_OWN_TYPES: bool = true;

    fn field_names() -> Vec<String> {
        probe::struct_fields::<T>().iter().map(|name| (*name).to_owned()).collect()
    }

    fn field_type(name: &str) -> Option<FieldType> {
        let fields = probe::struct_fields::<T>();
        let paired = names::pair(&[name], fields).ok()?[0];
        probe::field_type::<T>(paired.map_or(name, |at| fields[at]))
    }

    fn decode(batch: Batch<'_>, reject: &mut dyn FnMut(u32, String)) -> Result<Vec<(u32, T)>> {
        let wanted = probe::struct_fields::<T>();
        let paired = names::pair(&batch.fields, wanted)?.into_iter().zip(&*batch.fields);
        let names: Vec<_> =
            paired.map(|(found, field)| found.map_or(&*field.name, |at| wanted[at])).collect();
        let (mut forms, choices) = (Vec::new(), RefCell::default());
        let mut items = Vec::with_capacity(batch.indexes.len());
        for (row, &index) in batch.indexes.iter().enumerate() {
            let record = Record { batch: &batch, row, names: &names, choices: &choices };
            if !batch.notations.is_empty() {
                leave_out_absent_members(&record, &mut forms);
            }
            let has_trial = || choices.borrow().iter().any(|(_, given)| *given == Given::Trial);
            match T::deserialize(Fields::new(&record, &forms)) {
                Ok(item) if !has_trial() => items.push((index, item)),
                _ => match retry::read_again(&record, &forms) {
                    Ok(item) => items.push((index, item)),
                    Err(error) if is_about_the_input(&error, &record) => {
                        let fields = names::listed(&batch.fields);
                        return Err(Error::failed(format!(
                            "the input does not fit {}: {error}; it has {fields}",
                            std::any::type_name::<T>()
                        )));
                    }
                    Err(error) => reject(index, error.to_string()),
                },
            }
        }
        Ok(items)
    }
}

fn leave_out_absent_members(record: &Record<'_>, forms: &mut Vec<Form>) {
    let width = record.names.len();
    let notations = &record.batch.notations[record.row * width..][..width];
    forms.clear();
    if notations.contains(&Notation::Absent) {
        let form =
            |cell: &Notation| if *cell == Notation::Absent { Form::Absent } else { Form::Usual };
        forms.extend(notations.iter().map(form));
    }
}

/// Whether the error lies in the fields that the whole input has, and not in this record.
fn is_about_the_input(error: &DecodeError, record: &Record<'_>) -> bool {
    // Behind `flatten` or a tag, serde does not say that the missing field is that of a nested value.
    let has_nested = || record.choices.borrow().iter().any(|(column, _)| record.is_nested(*column));
    match error {
        DecodeError::Lacks(field) => !record.names.contains(field) && !has_nested(),
        // Each JSON object has members of its own.
        DecodeError::Surplus(_) => record.batch.notations.is_empty(),
        _ => false,
    }
}
