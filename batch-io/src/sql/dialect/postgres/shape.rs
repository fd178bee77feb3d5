//! How a type is made of other types, and which scalar values a literal of that type holds.

use batch_core::{Result, schema::ColumnType};
use batch_repository::Connection;
use serde::Deserialize;

use super::{describe::documents, literal, types::Type};
use crate::{
    Cell,
    sql::dialect::{execute_batch, select},
};

/// A type's id and modifier.
pub(super) type TypeId = (u32, i32);

/// The structure of a type. A domain has the shape of its base type.
#[derive(Debug, Clone)]
pub(super) enum Shape {
    Scalar(Scalar),
    Array { item: Box<Shape>, delimiter: char },
    Range(Box<Shape>),
    Multirange(Box<Shape>),
    Composite(Vec<Shape>),
}

/// A type that is not made of others.
#[derive(Debug, Clone)]
pub(super) struct Scalar {
    pub(super) oid: u32,
    pub(super) kind: ColumnType,
    /// Its name with its modifier, such as `time(0)`.
    pub(super) declared: String,
    /// Its name without the modifier, if it has a modifier whose effect only the server knows.
    pub(super) unbounded: Option<String>,
    /// The decimal mark of the server's locale, if the type is `money`.
    pub(super) money_mark: Option<char>,
}

impl Shape {
    /// Hands each scalar value in the literal `text` to `visit`, until that fails. NULLs are passed
    /// over. A malformed literal is read as far as possible, and is left for the server to refuse.
    pub(super) fn each_scalar<'s, E>(
        &'s self,
        text: &str,
        visit: &mut dyn FnMut(&'s Scalar, &str) -> Result<(), E>,
    ) -> Result<(), E> {
        let (shape, parts) = match self {
            Self::Scalar(scalar) => return visit(scalar, text),
            Self::Array { item, delimiter } => (item, literal::array_items(text, *delimiter)),
            Self::Range(bound) => (bound, literal::range_bounds(text)),
            Self::Multirange(range) => (range, literal::multirange_ranges(text)),
            Self::Composite(shapes) => {
                let fields = shapes.iter().zip(literal::composite_fields(text));
                return fields
                    .filter_map(|(shape, field)| Some((shape, field?)))
                    .try_for_each(|(shape, field)| shape.each_scalar(&field, visit));
            }
        };
        parts.iter().try_for_each(|part| shape.each_scalar(part, visit))
    }

    /// Whether `test` is true of any of the scalar types that this type is made of.
    pub(super) fn any_scalar(&self, test: fn(&Scalar) -> bool) -> bool {
        match self {
            Self::Scalar(scalar) => test(scalar),
            Self::Array { item: part, .. } | Self::Range(part) | Self::Multirange(part) => {
                part.any_scalar(test)
            }
            Self::Composite(fields) => fields.iter().any(|field| field.any_scalar(test)),
        }
    }
}

/// A row of `shape.sql`: one type in its place within another.
#[derive(Deserialize)]
struct Part {
    /// The type that it is a part of. The id is 0 for the types that were asked for.
    whole: TypeId,
    form: Form,
    delimiter: char,
    /// The amount 1.5 as the server prints it.
    money_sample: Option<String>,
    r#type: Type,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Form {
    Scalar,
    Domain,
    Array,
    Range,
    Multirange,
    Composite,
}

/// Gives each of these types its shape. A type that has just been dropped gets none.
pub(super) fn add_to(connection: &mut Connection, types: Vec<&mut Type>) -> Result<()> {
    if types.is_empty() {
        return Ok(());
    }
    // The planner overestimates the recursion, and would spend most of a second compiling the query.
    execute_batch(connection, "SET LOCAL jit = off")?;
    let asked = serde_json::json!(Vec::from_iter(types.iter().map(|of| of.id()))).to_string();
    let found = select(connection, include_str!("shape.sql"), &[Cell::text(&asked)])?;
    let parts: Vec<Part> = documents(&found)?;
    for of in types {
        let part = parts.iter().find(|part| part.r#type.id() == of.id());
        of.shape = part.and_then(|part| part.shape(&parts));
    }
    Ok(())
}

impl Part {
    /// The recursion ends because PostgreSQL lets no type contain itself.
    fn shape(&self, all: &[Self]) -> Option<Shape> {
        let mut parts = all.iter().filter(|part| part.whole == self.r#type.id());
        Some(match self.form {
            Form::Scalar => {
                let sample = self.money_sample.as_deref();
                // A currency without fractions prints 2, and its locale has no mark to show.
                let mark = |sample: &str| sample.chars().skip_while(|letter| *letter != '1').nth(1);
                let money_mark = sample.map(|sample| mark(sample).unwrap_or('.'));
                Shape::Scalar(Scalar { money_mark, ..self.r#type.scalar() })
            }
            Form::Domain => parts.next()?.shape(all)?,
            Form::Array => {
                let item = parts.next()?;
                Shape::Array { item: item.shape(all)?.into(), delimiter: item.delimiter }
            }
            Form::Range => Shape::Range(parts.next()?.shape(all)?.into()),
            Form::Multirange => Shape::Multirange(parts.next()?.shape(all)?.into()),
            Form::Composite => {
                Shape::Composite(parts.map(|part| part.shape(all)).collect::<Option<_>>()?)
            }
        })
    }
}
