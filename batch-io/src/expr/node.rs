//! A bound expression, and its value for one record.

use std::cmp::Ordering;

use batch_core::schema::ColumnType;

use super::{
    EvalError, Type,
    compare::Comparison,
    convert::{cast, convert},
    function::{
        Apply, MAX_TEXT_BYTES,
        date_time::{self, Span},
        too_long,
    },
};
use crate::{Cell, Row, value::order};

pub(super) type Evaluated<'a> = Result<Cell<'a>, EvalError>;
pub(super) type Binary = fn(&Cell<'_>, &Cell<'_>) -> Evaluated<'static>;

#[derive(Clone)]
pub(crate) enum Node {
    Constant(Cell<'static>),
    Field(usize),
    Slot(usize),
    /// Stands for a value while a job is only checked.
    Unknown,
    /// Reads a value as a type. The text names the value in an error.
    Convert(Box<Node>, Type, Box<str>),
    Cast(Box<Node>, ColumnType),
    /// Replaces any error of its operand with this text, which quotes no secret.
    Redacted(Box<Node>, Box<str>),
    Not(Box<Node>),
    /// AND, where false decides, or OR, where true does.
    Logic {
        decisive: bool,
        operands: Box<[Node; 2]>,
    },
    IsNull(Box<Node>),
    Compare(Comparison, fn(Ordering) -> bool),
    /// IS NOT DISTINCT FROM.
    Same(Comparison),
    /// Whether the first operand is among the others.
    In(Comparison),
    InSorted(Box<Node>, Vec<Cell<'static>>),
    Case(Vec<(Node, Node)>),
    Coalesce(Vec<Node>),
    NullIf(Comparison),
    /// The least or the greatest.
    Extreme(Comparison, Ordering),
    Concat {
        parts: Vec<Node>,
        skips_nulls: bool,
    },
    /// This and the next three give NULL if an operand is NULL.
    Binary(Binary, Box<[Node; 2]>),
    Call(Apply, Vec<Node>),
    Shift(Box<Node>, Span),
    AtZone(Box<Node>, chrono_tz::Tz),
}

/// The values that differ from record to record.
#[derive(Clone, Copy, Default)]
pub(crate) struct Env<'a, 's> {
    pub(crate) fields: Option<&'a Row>,
    pub(crate) slots: &'s [Cell<'a>],
}

impl Node {
    /// `first IN (others)`.
    pub(super) fn among(mut all: Comparison) -> Self {
        let constants = all.operands[1..].iter().map(|node| match node {
            Self::Constant(cell) if !cell.is_null() && !all.by_value => Some(cell.clone()),
            _ => None,
        });
        let Some(mut cells) = constants.collect::<Option<Vec<_>>>() else { return Self::In(all) };
        cells.sort_by(|one, another| order(one, another).unwrap_or(Ordering::Equal));
        Self::InSorted(Box::new(all.operands.remove(0)), cells)
    }

    /// Whether a condition is true.
    #[inline]
    pub(crate) fn holds<'a>(&'a self, env: Env<'a, '_>) -> Result<bool, EvalError> {
        Ok(matches!(self.eval(env)?, Cell::Boolean(true)))
    }

    /// Most nodes are leaves, which need no call.
    #[inline(always)]
    pub(crate) fn eval<'a>(&'a self, env: Env<'a, '_>) -> Evaluated<'a> {
        match self {
            Self::Constant(cell) => Ok(cell.borrowed()),
            Self::Field(at) => Ok(env.fields.map_or(Cell::Null, |row| row.cell(*at))),
            _ => self.eval_inner(env),
        }
    }

    fn eval_inner<'a>(&'a self, env: Env<'a, '_>) -> Evaluated<'a> {
        match self {
            Self::Constant(_) | Self::Field(_) => self.eval(env),
            Self::Slot(at) => Ok(env.slots[*at].clone()),
            Self::Unknown => Err("a value is not known yet".to_owned()),
            Self::Convert(operand, kind, whose) => match operand.eval(env)? {
                text @ Cell::Text(_) if *kind == Type::Text => Ok(text),
                cell => convert(cell, *kind).map_err(|error| format!("{whose}: {error}")),
            },
            Self::Cast(operand, kind) => cast(operand.eval(env)?, *kind),
            Self::Not(operand) => Ok(match operand.eval(env)? {
                Cell::Boolean(truth) => Cell::Boolean(!truth),
                _ => Cell::Null,
            }),
            Self::Logic { decisive, operands } => {
                let mut answer = Cell::Boolean(!decisive);
                for operand in operands.iter() {
                    match operand.eval(env)? {
                        Cell::Boolean(truth) if truth == *decisive => {
                            return Ok(Cell::Boolean(truth));
                        }
                        Cell::Boolean(_) => {}
                        _ => answer = Cell::Null,
                    }
                }
                Ok(answer)
            }
            Self::IsNull(operand) => Ok(Cell::Boolean(operand.eval(env)?.is_null())),
            Self::Compare(pair, test) => {
                let order =
                    pair.order(&pair.operands[0].eval(env)?, &pair.operands[1].eval(env)?)?;
                Ok(order.map_or(Cell::Null, |order| Cell::Boolean(test(order))))
            }
            Self::Binary(apply, operands) => match (operands[0].eval(env)?, operands[1].eval(env)?)
            {
                (Cell::Null, _) | (_, Cell::Null) => Ok(Cell::Null),
                (left, right) => apply(&left, &right),
            },
            Self::Call(apply, nodes) => {
                let mut arguments = [Cell::Null, Cell::Null, Cell::Null];
                for (argument, node) in arguments.iter_mut().zip(nodes) {
                    *argument = node.eval(env)?;
                    if argument.is_null() {
                        return Ok(Cell::Null);
                    }
                }
                apply(arguments)
            }
            Self::Case(arms) => {
                for (condition, result) in arms {
                    if condition.holds(env)? {
                        return result.eval(env);
                    }
                }
                Ok(Cell::Null)
            }
            Self::Concat { parts, skips_nulls } => concat(parts, *skips_nulls, env),
            _ => self.eval_rare(env),
        }
    }

    fn eval_rare<'a>(&'a self, env: Env<'a, '_>) -> Evaluated<'a> {
        match self {
            Self::Same(pair) => {
                let (left, right) = (pair.operands[0].eval(env)?, pair.operands[1].eval(env)?);
                let is_equal = pair.order(&left, &right)?.map(Ordering::is_eq);
                Ok(Cell::Boolean(is_equal.unwrap_or(left.is_null() == right.is_null())))
            }
            Self::In(all) => {
                let (value, mut answer) = (all.operands[0].eval(env)?, Cell::Boolean(false));
                for node in &all.operands[1..] {
                    match all.order(&value, &node.eval(env)?)? {
                        Some(Ordering::Equal) => return Ok(Cell::Boolean(true)),
                        Some(_) => {}
                        None => answer = Cell::Null,
                    }
                }
                Ok(answer)
            }
            Self::InSorted(operand, cells) => Ok(match operand.eval(env)? {
                Cell::Null => Cell::Null,
                value => {
                    let place = |cell: &Cell<'_>| order(cell, &value).unwrap_or(Ordering::Less);
                    Cell::Boolean(cells.binary_search_by(place).is_ok())
                }
            }),
            Self::Coalesce(nodes) => {
                let mut values = nodes.iter().map(|node| node.eval(env));
                values.find(|value| !matches!(value, Ok(Cell::Null))).unwrap_or(Ok(Cell::Null))
            }
            Self::NullIf(pair) => {
                let value = pair.operands[0].eval(env)?;
                let order = pair.order(&value, &pair.operands[1].eval(env)?)?;
                Ok(if order == Some(Ordering::Equal) { Cell::Null } else { value })
            }
            Self::Extreme(all, beats) => all.operands.iter().try_fold(Cell::Null, |best, node| {
                let value = node.eval(env)?;
                let is_better = best.is_null() || all.order(&value, &best)? == Some(*beats);
                Ok(if is_better { value } else { best })
            }),
            Self::Redacted(operand, error) => operand.eval(env).map_err(|_| error.to_string()),
            Self::Shift(operand, span) => span.after(&operand.eval(env)?),
            Self::AtZone(operand, zone) => date_time::at_zone(&operand.eval(env)?, *zone),
            _ => self.eval(env),
        }
    }
}

fn concat<'a>(parts: &'a [Node], skips_nulls: bool, env: Env<'a, '_>) -> Evaluated<'a> {
    let mut text = Vec::with_capacity(32);
    for part in parts {
        match part.eval(env)? {
            Cell::Null if !skips_nulls => return Ok(Cell::Null),
            cell => cell.write_text(&mut text),
        }
        if text.len() > MAX_TEXT_BYTES {
            return Err(too_long());
        }
    }
    Ok(Cell::Text(String::from_utf8(text).expect("cells are spelt in UTF-8").into()))
}
