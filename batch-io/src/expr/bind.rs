//! From the parser's tree to nodes, checking types on the way.

use batch_core::{Error, Result, connector::Use, schema::ColumnType};
use sqlparser::ast::{
    BinaryOperator, CaseWhen, CastKind, CharacterLength, DataType, ExactNumberInfo, Expr, InTarget,
    TimezoneInfo, UnaryOperator, Value,
};

use super::{
    Env, Node, Scope, Type, Typed,
    compare::Comparison,
    too_deep,
    typed::{Origin, mismatch},
};
use crate::{Cell, value::parse_number};

/// The longest chain of operators.
pub(super) const MAX_DEPTH: usize = 100;
/// BETWEEN and CASE repeat an operand, so nested ones would multiply without a limit.
const MAX_SIZE: usize = 20_000;

impl Scope<'_> {
    pub(super) fn operand(&mut self, tree: &Expr) -> Result<Typed> {
        (self.depth, self.size) = (self.depth + 1, self.size + 1);
        if self.depth > MAX_DEPTH + 1 || self.size > MAX_SIZE {
            return Err(too_deep());
        }
        let (variables, secrets) = (self.variables, self.secrets);
        let unfolded = self.unfolded(tree);
        let mut typed = self.redact(secrets, tree, unfolded)?;
        self.depth -= 1;
        // A constant is folded. Its error waits for a record, as it may be in a branch that none takes.
        if self.variables == variables
            && let Ok(value) = typed.node.eval(Env::default()).map(|cell| cell.to_owned())
        {
            typed.node = Node::Constant(value);
        }
        if typed.shown.is_empty() || matches!(tree, Expr::Identifier(_)) {
            typed.shown = shown(tree);
        }
        Ok(typed)
    }

    /// Hides an operand's error messages if it reads a secret, since they could quote a part of it.
    /// `before` is the count of secrets from before the operand was bound.
    pub(super) fn redact(
        &mut self,
        before: usize,
        tree: &Expr,
        bound: Result<Typed>,
    ) -> Result<Typed> {
        let is_secret = self.secrets > before && self.values.has_secrets();
        let message =
            || format!("{} has no value; it reads a secret, so no more is said", shown(tree));
        let mut typed = bound.map_err(|error| {
            // The operands around this one pass the error on as it is.
            self.secrets = 0;
            if is_secret { Error::invalid(message()) } else { error }
        })?;
        if is_secret && !matches!(typed.node, Node::Constant(_) | Node::Unknown) {
            typed.node = Node::Redacted(Box::new(typed.node), message().into());
        }
        if typed.kind == Type::Boolean {
            self.secrets = before;
        }
        Ok(typed)
    }

    pub(super) fn operand_as(&mut self, tree: &Expr, wanted: Type) -> Result<Typed> {
        let typed = self.operand(tree)?;
        self.coerce(typed, wanted)
    }

    pub(super) fn operands<'e>(
        &mut self,
        trees: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Vec<Typed>> {
        trees.into_iter().map(|tree| self.operand(tree)).collect()
    }

    fn unfolded(&mut self, tree: &Expr) -> Result<Typed> {
        match tree {
            Expr::Nested(inner) => self.operand(inner),
            Expr::Identifier(name) => self.name(&name.value, false),
            Expr::CompoundIdentifier(parts) => {
                let parts: Vec<_> = parts.iter().map(|part| part.value.as_str()).collect();
                self.name(&parts.join("."), true)
            }
            Expr::Value(value) => self.literal(&value.value),
            Expr::TypedString(typed) => {
                self.cast(&Expr::Value(typed.value.clone()), &typed.data_type)
            }
            Expr::Cast {
                kind: CastKind::Cast | CastKind::DoubleColon,
                expr,
                data_type,
                format: None,
            } => self.cast(expr, data_type),
            Expr::BinaryOp { left, op, right } => self.binary(left, op, right),
            Expr::UnaryOp { op: UnaryOperator::Plus, expr } => self.operand_as(expr, Type::Number),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => self.negative(expr),
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            _ => self.predicate_or_call(tree),
        }
    }

    /// Binds a test such as `IS NULL`. Anything else must be a call.
    fn predicate_or_call(&mut self, tree: &Expr) -> Result<Typed> {
        let mut is = |tree: &Expr, truth: bool| -> Result<Node> {
            let node = self.operand_as(tree, Type::Boolean)?.node;
            let node = if truth { node } else { Node::Not(Box::new(node)) };
            Ok(Node::Coalesce(vec![node, Node::Constant(Cell::Boolean(false))]))
        };
        let (node, is_negated) = match tree {
            Expr::IsTrue(inner) => (is(inner, true)?, false),
            Expr::IsNotTrue(inner) => (is(inner, true)?, true),
            Expr::IsFalse(inner) => (is(inner, false)?, false),
            Expr::IsNotFalse(inner) => (is(inner, false)?, true),
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => {
                (self.operand_as(expr, Type::Boolean)?.node, true)
            }
            Expr::IsNull(inner) => (Node::IsNull(Box::new(self.operand(inner)?.node)), false),
            Expr::IsNotNull(inner) => (Node::IsNull(Box::new(self.operand(inner)?.node)), true),
            Expr::IsNotDistinctFrom(a, b) => (Node::Same(self.pair([a, b], false)?), false),
            Expr::IsDistinctFrom(a, b) => (Node::Same(self.pair([a, b], false)?), true),
            Expr::Between { expr, negated, low, high } => {
                let low = self.binary(expr, &BinaryOperator::GtEq, low)?.node;
                let high = self.binary(expr, &BinaryOperator::LtEq, high)?.node;
                (Node::Logic { decisive: false, operands: Box::new([low, high]) }, *negated)
            }
            Expr::In { expr, target: InTarget::List(list), negated, .. } => {
                let operands = self.operands([&**expr].into_iter().chain(list))?;
                let (nodes, _, origin) = self.unify(operands)?;
                (Node::among(Comparison::new(nodes, &origin, false)), *negated)
            }
            Expr::Like { negated, any: false, expr, pattern, escape_char }
            | Expr::ILike { negated, any: false, expr, pattern, escape_char } => {
                let name = if matches!(tree, Expr::Like { .. }) { "LIKE" } else { "ILIKE" };
                let arguments = [&**expr, pattern].into_iter().chain(escape_char.as_deref());
                (self.call_of(name, arguments)?.node, *negated)
            }
            _ => return self.call_syntax(tree),
        };
        Ok(Typed::new(if is_negated { Node::Not(Box::new(node)) } else { node }, Type::Boolean))
    }

    fn literal(&mut self, value: &Value) -> Result<Typed> {
        let (cell, kind) = match value {
            Value::Null => (Cell::Null, Type::Null),
            Value::Boolean(truth) => (Cell::Boolean(*truth), Type::Boolean),
            Value::Number(digits, _) => match parse_number(digits) {
                Some(whole @ Cell::Integer(_)) => (whole, Type::Integer),
                Some(number) => (number, Type::Number),
                None => return Err(Error::invalid(format!("{digits} is not a usable number"))),
            },
            Value::SingleQuotedString(text) | Value::EscapedStringLiteral(text) => {
                let node = Node::Constant(Cell::Text(text.clone().into()));
                return Ok(Typed { origin: Origin::Literal, ..Typed::new(node, Type::Text) });
            }
            Value::Placeholder(name) if name.starts_with(':') => return self.value(&name[1..]),
            other => {
                return Err(Error::invalid(format!("{other} is not a value"))
                    .with_hint("text is written 'text', and a parameter :name"));
            }
        };
        Ok(Typed::new(Node::Constant(cell), kind))
    }

    fn case(
        &mut self,
        subject: Option<&Expr>,
        arms: &[CaseWhen],
        other: Option<&Expr>,
    ) -> Result<Typed> {
        let condition = |arm: &CaseWhen| match subject {
            Some(subject) => self.binary(subject, &BinaryOperator::Eq, &arm.condition),
            None => self.operand_as(&arm.condition, Type::Boolean),
        };
        let conditions = arms.iter().map(condition).collect::<Result<Vec<_>>>()?;
        let results = self.operands(arms.iter().map(|arm| &arm.result).chain(other))?;
        let (results, kind, origin) = self.unify(results)?;
        let always = Node::Constant(Cell::Boolean(true));
        let arms = conditions.into_iter().map(|typed| typed.node).chain([always]).zip(results);
        Ok(Typed { origin, ..Typed::new(Node::Case(arms.collect()), kind) })
    }

    pub(super) fn cast(&mut self, tree: &Expr, to: &DataType) -> Result<Typed> {
        let column = column_type(to).ok_or_else(|| {
            Error::invalid(format!("nothing can be cast to {to}")).with_hint(
                "the types are text, integer, numeric, boolean, date, timestamp, timestamptz and uuid",
            )
        })?;
        let (operand, kind) = (self.operand(tree)?, Type::of_column(column));
        let used = kind.as_use().filter(|used| *used != Use::Text);
        self.note_use(&operand, used.unwrap_or(Use::Spelling));
        let families = [operand.kind.family(), kind.family()];
        if families.contains(&Type::DateTime)
            && (families.contains(&Type::Boolean)
                || (families.contains(&Type::Number) && !operand.is_external()))
        {
            return Err(mismatch(&operand.shown, operand.kind, kind));
        }
        let is_spelt = operand.spelling().is_some();
        let node = Node::Cast(Box::new(operand.node), column);
        if is_spelt {
            node.eval(Env::default()).map_err(Error::invalid)?;
        }
        Ok(Typed::new(node, kind))
    }
}

fn shown(tree: &Expr) -> String {
    let text = tree.to_string();
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

fn column_type(name: &DataType) -> Option<ColumnType> {
    use DataType as T;
    Some(match name {
        T::Text | T::String(None) | T::Varchar(None) => ColumnType::TEXT,
        T::Varchar(Some(CharacterLength::IntegerLength { length, .. })) => {
            ColumnType::Text { length: Some(u32::try_from(*length).ok()?) }
        }
        T::Int(_) | T::Integer(_) | T::BigInt(_) | T::SmallInt(_) | T::Int4(_) | T::Int8(_) => {
            ColumnType::INTEGER
        }
        T::Numeric(digits) | T::Decimal(digits) => {
            let bounds = match *digits {
                ExactNumberInfo::None => None,
                ExactNumberInfo::Precision(all) => Some((all.try_into().ok()?, 0)),
                ExactNumberInfo::PrecisionAndScale(all, scale) => {
                    Some((all.try_into().ok()?, scale.try_into().ok()?))
                }
            };
            ColumnType::Decimal { bounds, significant: None }
        }
        T::Real | T::Float(_) | T::Double(_) | T::DoublePrecision => ColumnType::DECIMAL,
        T::Boolean | T::Bool => ColumnType::Boolean,
        T::Date => ColumnType::Date,
        T::Timestamp(None, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => ColumnType::INSTANT,
        T::Timestamp(None, _) | T::Datetime(None) => ColumnType::TIMESTAMP,
        T::Uuid => ColumnType::Uuid,
        _ => return None,
    })
}
