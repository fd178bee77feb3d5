//! The text that the server is given for a type that only it reads.

use std::borrow::Cow;

use super::{array, loss};
use crate::{Cell, table::schema::TableColumn};

/// What is to be sent in place of `cell`, if anything. The error says what is wrong with the value.
pub(in crate::table) fn offered(
    column: &TableColumn,
    cell: &Cell<'_>,
    is_key: bool,
) -> Result<Option<Cell<'static>>, String> {
    let of = &column.postgres;
    let text = match cell {
        Cell::Null => return Ok(None),
        Cell::Text(text) => Cow::Borrowed(&**text),
        other => Cow::Owned(other.to_string()),
    };
    if !of.has_blank && text.trim_ascii().is_empty() {
        return Ok(Some(Cell::Null));
    }
    // A key must stay as it was pinned.
    let literal = match of.element.filter(|_| !is_key) {
        Some(element) => array::from_json(&text, element)?,
        None => None,
    };
    match loss::in_value(of, literal.as_deref().unwrap_or(&text)) {
        Some(loss) => Err(loss.cause(&column.declared)),
        None => Ok(literal.map(|literal| Cell::Text(literal.into()))),
    }
}
