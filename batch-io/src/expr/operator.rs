//! The types of operators.

use std::cmp::Ordering;

use batch_core::{Error, Result, connector::Use};
use sqlparser::ast::{BinaryOperator as Operator, Expr, Interval, Value};

use super::{
    Node, Scope, Type, Typed,
    compare::Comparison,
    function::date_time::{self, Span},
    node::Binary,
    number,
    typed::mismatch,
};
use crate::Cell;

impl Scope<'_> {
    pub(super) fn binary(
        &mut self,
        left: &Expr,
        operator: &Operator,
        right: &Expr,
    ) -> Result<Typed> {
        let test: fn(Ordering) -> bool = match operator {
            Operator::Eq => Ordering::is_eq,
            Operator::NotEq => Ordering::is_ne,
            Operator::Lt => Ordering::is_lt,
            Operator::LtEq => Ordering::is_le,
            Operator::Gt => Ordering::is_gt,
            Operator::GtEq => Ordering::is_ge,
            Operator::And | Operator::Or => {
                let mut truth = |tree| Ok::<_, Error>(self.operand_as(tree, Type::Boolean)?.node);
                let operands = Box::new([truth(left)?, truth(right)?]);
                let node = Node::Logic { decisive: *operator == Operator::Or, operands };
                return Ok(Typed::new(node, Type::Boolean));
            }
            Operator::StringConcat => return self.concat([left, right], false),
            Operator::Plus | Operator::Minus => {
                return self.sum(left, *operator == Operator::Minus, right);
            }
            Operator::Multiply => return self.product(left, number::multiply, right),
            Operator::Modulo => return self.product(left, number::remainder, right),
            Operator::Divide => {
                let quotient = self.product(left, number::divide, right)?;
                return Ok(Typed::new(quotient.node, Type::Number));
            }
            other => {
                return Err(Error::invalid(format!("there is no operator {other}"))
                    .with_hint("there are + - * / % || = <> < <= > >= AND OR NOT"));
            }
        };
        let is_ordered = !matches!(operator, Operator::Eq | Operator::NotEq);
        Ok(Typed::new(Node::Compare(self.pair([left, right], is_ordered)?, test), Type::Boolean))
    }

    pub(super) fn pair(&mut self, sides: [&Expr; 2], is_ordered: bool) -> Result<Comparison> {
        let mut operands = self.operands(sides)?;
        // As text, '9' would come after '10'.
        if is_ordered && operands.iter().any(|operand| operand.kind == Type::Open) {
            let is_number = |text: &str| crate::schema::plain_value(text).is_number();
            let spelt = operands.iter_mut().filter(|side| side.spelling().is_some_and(is_number));
            spelt.for_each(|operand| *operand = Typed::external(operand.node.clone(), Type::Open));
        }
        let (nodes, _, origin) = self.unify(operands)?;
        Ok(Comparison::new(nodes, &origin, is_ordered))
    }

    pub(super) fn concat<'e>(
        &mut self,
        trees: impl IntoIterator<Item = &'e Expr>,
        skips_nulls: bool,
    ) -> Result<Typed> {
        let mut parts = Vec::new();
        for operand in self.operands(trees)? {
            self.note_use(&operand, Use::Spelling);
            match operand.node {
                Node::Concat { parts: more, skips_nulls: false } if !skips_nulls => {
                    parts.extend(more)
                }
                node => parts.push(node),
            }
        }
        Ok(Typed::new(Node::Concat { parts, skips_nulls }, Type::Text))
    }

    pub(super) fn negative(&mut self, tree: &Expr) -> Result<Typed> {
        let zero = Typed::new(Node::Constant(Cell::Integer(0)), Type::Integer);
        Ok(arithmetic(zero, number::subtract, self.operand_as(tree, Type::Number)?))
    }

    fn product(&mut self, left: &Expr, apply: Binary, right: &Expr) -> Result<Typed> {
        let left = self.operand_as(left, Type::Number)?;
        Ok(arithmetic(left, apply, self.operand_as(right, Type::Number)?))
    }

    fn sum(&mut self, left: &Expr, is_minus: bool, right: &Expr) -> Result<Typed> {
        match (left, right) {
            (moment, Expr::Interval(interval)) => return self.shifted(moment, is_minus, interval),
            (Expr::Interval(interval), moment) if !is_minus => {
                return self.shifted(moment, false, interval);
            }
            _ => {}
        }
        let (left, right) = (self.addend(left)?, self.addend(right)?);
        let kind = match (left.kind.family(), right.kind.family()) {
            (Type::Number, Type::Number) => {
                let apply = if is_minus { number::subtract } else { number::add };
                return Ok(arithmetic(left, apply, right));
            }
            (Type::DateTime, Type::Open) if is_minus => Type::Open,
            (Type::DateTime | Type::Open, Type::DateTime) if is_minus => Type::Number,
            (Type::DateTime, Type::Number | Type::Open) => left.kind,
            (Type::Number | Type::Open, Type::DateTime) if !is_minus => right.kind,
            (_, Type::DateTime) => return Err(mismatch(&right.shown, right.kind, Type::Number)),
            _ => Type::Open,
        };
        let apply: Binary = if is_minus { date_time::minus } else { date_time::plus };
        Ok(Typed::new(Node::Binary(apply, Box::new([left.node, right.node])), kind))
    }

    /// A number or a date.
    fn addend(&mut self, tree: &Expr) -> Result<Typed> {
        let operand = self.operand(tree)?;
        if operand.kind == Type::Open || operand.kind.family() == Type::DateTime {
            self.note_use(&operand, Use::NumberOrDateTime);
            return Ok(operand);
        }
        let wanted = if operand.spells_date_time() { Type::DateTime } else { Type::Number };
        self.coerce(operand, wanted)
    }

    fn shifted(&mut self, tree: &Expr, is_minus: bool, interval: &Interval) -> Result<Typed> {
        let amount = match &*interval.value {
            Expr::Value(value) => match &value.value {
                Value::SingleQuotedString(text) | Value::Number(text, _) => text.as_str(),
                _ => "",
            },
            _ => "",
        };
        let unit = interval.leading_field.as_ref().map(ToString::to_string).unwrap_or_default();
        let span =
            Span::parse(&format!("{amount} {unit}")).filter(|_| interval.last_field.is_none());
        let span = span.ok_or_else(|| {
            Error::invalid(format!("{amount:?} is not an interval")).with_hint(
                "write whole numbers of years down to seconds, as in INTERVAL '1 month 2 days'",
            )
        })?;
        let operand = self.operand_as(tree, Type::DateTime)?;
        let gains_time = operand.kind == Type::Date && span.has_time();
        let kind = if gains_time { Type::Timestamp } else { operand.kind };
        let span = if is_minus { span.reversed() } else { span };
        Ok(Typed::new(Node::Shift(Box::new(operand.node), span), kind))
    }
}

fn arithmetic(left: Typed, apply: Binary, right: Typed) -> Typed {
    let kind = if left.kind == right.kind { left.kind } else { Type::Number };
    Typed::new(Node::Binary(apply, Box::new([left.node, right.node])), kind)
}
