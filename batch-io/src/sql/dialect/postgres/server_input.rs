//! The text that the server is given for a type that only it reads.

use std::borrow::Cow;

use batch_core::Result;

use super::{array, loss, shape::Shape};
use crate::{Cell, sql::catalog::TableColumn, value::quoted};

/// What is to be sent in place of `cell`, if anything. The error says what is wrong with the value.
pub(super) fn server_input(
    column: &TableColumn,
    cell: &Cell<'_>,
    is_key: bool,
) -> Result<Option<Cell<'static>>, String> {
    let of = column.postgres();
    let text = match cell {
        Cell::Null => return Ok(None),
        Cell::Text(text) => Cow::Borrowed(&**text),
        other => Cow::Owned(other.to_string()),
    };
    if !of.has_blank && text.trim_ascii().is_empty() {
        return Ok(Some(Cell::Null));
    }
    let Some(shape) = of.shape.as_ref() else { return Ok(None) };
    let literal = match shape {
        // A key must stay as it was pinned.
        Shape::Array { item, delimiter } if !is_key => array::from_json(&text, item, *delimiter)?,
        _ => None,
    };
    if shape.any_scalar(loss::is_possible) {
        shape.each_scalar(literal.as_deref().unwrap_or(&text), &mut |scalar, value| {
            let Some(loss) = loss::of(scalar, value) else { return Ok(()) };
            let cause = loss.cause(&scalar.declared);
            Err(match shape {
                Shape::Scalar(_) => cause,
                _ => format!("holds {}, which {cause}", quoted(value)),
            })
        })?;
    }
    Ok(literal.map(|literal| Cell::Text(literal.into())))
}
