//! Comparing values.

use std::cmp::Ordering;

use batch_core::schema::ColumnType;

use super::{EvalError, Node, typed::Origin};
use crate::{
    Cell, fit,
    schema::{looks_typed, plain_value},
    value::{order, quoted},
};

/// Operands that are compared with each other, such as the sides of `<` or the arguments of `least`.
#[derive(Clone)]
pub(crate) struct Comparison {
    pub(super) operands: Vec<Node>,
    /// Whether no operand has a certain type, so that text is taken for what it spells.
    pub(super) by_value: bool,
    /// Whether it matters which is greater, and not only whether they are equal.
    is_ordered: bool,
}

impl Comparison {
    pub(super) fn new(operands: Vec<Node>, origin: &Origin, is_ordered: bool) -> Self {
        Self { operands, by_value: *origin != Origin::Computed, is_ordered }
    }

    #[inline]
    pub(super) fn order(&self, left: &Cell<'_>, right: &Cell<'_>) -> Compared {
        compare(left, right, self.by_value, self.is_ordered)
    }
}

type Compared = Result<Option<Ordering>, EvalError>;

/// Compares as SQL does: `None` if either value is NULL, and an error if they have no order.
#[inline]
pub(super) fn compare(
    left: &Cell<'_>,
    right: &Cell<'_>,
    by_value: bool,
    is_ordered: bool,
) -> Compared {
    if left.is_null() || right.is_null() {
        return Ok(None);
    }
    let found = if by_value { order_by_value(left, right, is_ordered) } else { order(left, right) };
    found.map(Some).ok_or_else(|| {
        let [left, right] = [left, right].map(|cell| quoted(&cell.to_string()));
        format!("{left} cannot be compared with {right}; CAST both to the type that is meant")
    })
}

/// Gives the same answer whether a file's column was inferred as a type or stayed text.
fn order_by_value(left: &Cell<'_>, right: &Cell<'_>, is_ordered: bool) -> Option<Ordering> {
    fn read<'a>(cell: &'a Cell<'_>, other: &Cell<'_>) -> Cell<'a> {
        match (cell, other) {
            (Cell::Text(text), Cell::Boolean(_)) => {
                fit(ColumnType::Boolean, Cell::text(text)).unwrap_or(cell.borrowed())
            }
            (Cell::Text(text), _) => plain_value(text),
            _ => cell.borrowed(),
        }
    }
    match (read(left, right), read(right, left)) {
        // In the order of text, 03/04/2026 and 1,5 would silently come out wrong.
        (Cell::Text(left), Cell::Text(right))
            if is_ordered && (looks_typed(&left) || looks_typed(&right)) =>
        {
            None
        }
        (left, right) => order(&left, &right).or((!is_ordered).then_some(Ordering::Less)),
    }
}
