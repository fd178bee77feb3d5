//! Values that are taken over all records.

use std::cmp::Ordering;

use super::{Env, EvalError, Node, compare::compare, number};
use crate::Cell;

/// An aggregate function. It skips the records in which its operand is NULL.
pub(crate) enum Aggregate {
    Count(Node),
    Sum(Node),
    /// The least or the greatest.
    Extreme(Node, Ordering),
}

impl Aggregate {
    /// The value over no records. Unlike in SQL, a sum is then zero, as a trailer would state it.
    pub(crate) fn start(&self) -> Cell<'static> {
        if matches!(self, Self::Extreme(..)) { Cell::Null } else { Cell::Integer(0) }
    }

    pub(crate) fn add<'a>(
        &'a self,
        total: &mut Cell<'static>,
        env: Env<'a, '_>,
    ) -> Result<(), EvalError> {
        let (Self::Count(node) | Self::Sum(node) | Self::Extreme(node, _)) = self;
        match (self, node.eval(env)?) {
            (_, Cell::Null) => {}
            (Self::Count(_), _) => *total = number::add(total, &Cell::Integer(1))?,
            (Self::Sum(_), value) => *total = number::add(total, &value)?,
            (Self::Extreme(_, beats), value) => {
                if compare(&value, total, true, true)?.is_none_or(|order| order == *beats) {
                    *total = value.to_owned();
                }
            }
        }
        Ok(())
    }
}
