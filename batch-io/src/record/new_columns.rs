//! The columns that a table gets for the fields of a user's type.

use std::mem::discriminant;

use batch_core::{
    Error, Result,
    schema::{ColumnType, Field},
};

use super::Encode;
use crate::{FieldType, fit, schema::names};

/// A decimal that SQLite stores as a number, and so compares as one. PostgreSQL has no such limit.
const SHORT_DECIMAL: ColumnType = ColumnType::Decimal { bounds: None, significant: Some(15) };

/// What decides the types of new columns, besides the record's Rust type.
pub(crate) struct NewColumns<'a> {
    /// The types that the user has declared, by field.
    pub(crate) declared: &'a [(String, FieldType)],
    /// The fields of the step's source.
    pub(crate) source: &'a [Field],
    /// The source's fields whose pinned values must be those of the table's key.
    pub(crate) pinned_key: &'a [String],
}

impl NewColumns<'_> {
    /// The fields of `record`, whose own are `names`. `are_new` says which of a list of fields are
    /// going to get a column. The types of the others do not matter.
    pub(crate) fn fields(
        &self,
        record: &impl Encode,
        mut names: Vec<String>,
        are_new: impl FnOnce(&[&str]) -> Result<Vec<bool>>,
    ) -> Result<Vec<Field>> {
        let mut types = record.field_types(&names)?;
        let mut is_long = vec![false; names.len()];
        record.encode(&names, |position, cell| {
            is_long[position] = cell.is_number() && fit(SHORT_DECIMAL, cell).is_err();
        })?;
        for (name, kind) in self.declared {
            let position = names.iter().position(|known| known == name).unwrap_or_else(|| {
                names.push(name.clone());
                types.push(None);
                is_long.push(false);
                names.len() - 1
            });
            types[position] = Some(*kind);
        }
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let (sources, are_new) = (names::pair(&names, self.source)?, are_new(&names)?);
        let field = |position: usize| {
            let (name, source) = (names[position], sources[position].map(|at| &self.source[at]));
            let kind = if are_new[position] {
                self.kind(name, types[position], is_long[position], source)?
            } else {
                ColumnType::Any
            };
            Ok(Field { name: name.to_owned(), kind })
        };
        (0..names.len()).map(field).collect()
    }

    fn kind(
        &self,
        name: &str,
        field_type: Option<FieldType>,
        is_long: bool,
        source: Option<&Field>,
    ) -> Result<ColumnType> {
        let Some(field_type) = field_type else {
            return Err(Error::invalid(format!(
                "cannot create a column for the field {name:?}, because neither its Rust type \
                 nor its first value tells the column's type"
            ))
            .with_hint(format!(
                "declare it on the target with .column_type({name:?}, FieldType::…)"
            )));
        };
        let has_long_source = source.is_some_and(|field| {
            matches!(field.kind, ColumnType::Decimal { significant: Some(16..), .. })
        });
        let kind = match field_type {
            FieldType::Decimal if !is_long && !has_long_source => SHORT_DECIMAL,
            other => other.into(),
        };
        match source.filter(|field| self.pinned_key.contains(&field.name)) {
            Some(pinned) if !have_same_keys(pinned.kind, kind) => Err(Error::invalid(format!(
                "the key {name:?} was read as {}, but its column would be {kind}",
                pinned.kind
            ))
            .with_hint(
                "give the field the column's type in the source's `types` option, or declare the \
                 column's type on the target with .column_type()",
            )),
            _ => Ok(kind),
        }
    }
}

/// Whether a value makes the same key in both types.
fn have_same_keys(one: ColumnType, another: ColumnType) -> bool {
    use ColumnType::{Decimal, Float, Integer, Json, Text, Uuid};
    let family = |kind| match kind {
        Text { .. } | Uuid | Json => ColumnType::TEXT,
        Integer { .. } | Decimal { .. } | Float { .. } => ColumnType::DECIMAL,
        other => other,
    };
    discriminant(&family(one)) == discriminant(&family(another))
}
