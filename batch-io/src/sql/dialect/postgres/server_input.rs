//! The text that the server is given for a type that only it reads.

use std::borrow::Cow;

use batch_core::{Result, schema::ColumnType};
use serde_json::value::RawValue;

use super::{loss, shape::Shape};
use crate::{Cell, sql::catalog::TableColumn, value::quoted};

const MOST_DIMENSIONS: usize = 6;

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
        Shape::Array { item, delimiter } if !is_key => array_from_json(&text, item, *delimiter)?,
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

/// What an array is of.
#[derive(Clone, Copy)]
struct Element {
    is_json: bool,
    delimiter: char,
}

/// The literal for `text`, if that is a JSON array. The error says why no array can hold it.
fn array_from_json(
    text: &str,
    item: &Shape,
    delimiter: char,
) -> Result<Option<String>, &'static str> {
    // A literal may start with its bounds, as in `[0:1]={a,b}`, but that is no JSON.
    let is_bracketed = text.trim_ascii_start().starts_with('[');
    let Some(Ok(json)) = is_bracketed.then(|| serde_json::from_str::<&RawValue>(text)) else {
        return Ok(None);
    };
    let is_json = matches!(item, Shape::Scalar(scalar) if scalar.kind == ColumnType::Json);
    let element = Element { is_json, delimiter };
    let mut literal = String::with_capacity(text.len());
    push_array(json.get(), element, MOST_DIMENSIONS, &mut literal).map(|_| Some(literal))
}

/// Gives the array's length in each dimension, the innermost first.
fn push_array(
    json: &str,
    element: Element,
    dimensions_left: usize,
    out: &mut String,
) -> Result<Vec<usize>, &'static str> {
    let dimensions_left = dimensions_left.checked_sub(1).ok_or("has more than 6 dimensions")?;
    let items: Vec<&RawValue> = serde_json::from_str(json).map_err(|_| "is not a JSON array")?;
    let mut common_shape = None;
    out.push('{');
    for (at, item) in items.iter().map(|item| item.get()).enumerate() {
        out.extend((at > 0).then_some(element.delimiter));
        let shape = if item.starts_with('[') && !element.is_json {
            push_array(item, element, dimensions_left, out)?
        } else {
            push_item(item, element, out).map(|()| Vec::new())?
        };
        if shape == [0] || *common_shape.get_or_insert_with(|| shape.clone()) != shape {
            return Err("has empty or uneven inner arrays, which PostgreSQL cannot store");
        }
    }
    out.push('}');
    let mut shape = common_shape.unwrap_or_default();
    shape.push(items.len());
    Ok(shape)
}

fn push_item(json: &str, element: Element, out: &mut String) -> Result<(), &'static str> {
    if json == "null" {
        out.push_str("NULL");
    } else if json.starts_with('"') && !element.is_json {
        let text: String =
            serde_json::from_str(json).map_err(|_| "has an item that is not text")?;
        push_quoted(&text, out);
    } else {
        push_quoted(json, out);
    }
    Ok(())
}

fn push_quoted(text: &str, out: &mut String) {
    out.push('"');
    for letter in text.chars() {
        out.extend(matches!(letter, '"' | '\\').then_some('\\'));
        out.push(letter);
    }
    out.push('"');
}
