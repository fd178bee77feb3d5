//! The types of expressions, and how an operand comes to have the one that is asked of it.

use std::fmt;

use batch_core::{Error, Result, connector::Use, schema::ColumnType};

use super::{Node, Scope, convert::convert};
use crate::{Cell, value::DateTimeParts};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    Null,
    Boolean,
    Integer,
    Number,
    Text,
    Date,
    Timestamp,
    Instant,
    /// A date, timestamp or instant, of which only each value tells.
    DateTime,
    /// Not settled: each value is read as what it is used for.
    Open,
}

/// A bound expression.
#[derive(Clone)]
pub(crate) struct Typed {
    pub(crate) node: Node,
    pub(crate) kind: Type,
    pub(super) origin: Origin,
    /// How messages show the expression.
    pub(super) shown: String,
}

#[derive(Clone, PartialEq)]
pub(super) enum Origin {
    /// The value is computed, so its type is certain.
    Computed,
    /// Text in quotes, or a text parameter: it spells a value of whatever type it meets.
    Literal,
    /// An unchanged value of these fields, or of a lookup or a step. It can also serve as text.
    External(Vec<String>),
}

impl Type {
    /// The type of a field. Integers count as numbers, since the next file may have fractions.
    pub(crate) fn of_field(kind: ColumnType) -> Self {
        match Self::of_column(kind) {
            Self::Integer => Self::Number,
            Self::Text => Self::Open,
            other => other,
        }
    }

    pub(crate) fn of_column(kind: ColumnType) -> Self {
        match kind {
            ColumnType::Boolean => Self::Boolean,
            ColumnType::Integer { .. } => Self::Integer,
            ColumnType::Decimal { .. } | ColumnType::Float { .. } => Self::Number,
            ColumnType::Date => Self::Date,
            ColumnType::Timestamp { .. } => Self::Timestamp,
            ColumnType::Instant { .. } => Self::Instant,
            ColumnType::Text { .. } | ColumnType::Uuid | ColumnType::Json => Self::Text,
            ColumnType::Bytes | ColumnType::Any => Self::Open,
        }
    }

    /// The type of the column that a new table gets for values of this type.
    pub(crate) fn column(self) -> ColumnType {
        match self {
            Self::Boolean => ColumnType::Boolean,
            Self::Integer => ColumnType::INTEGER,
            Self::Number => ColumnType::Decimal { bounds: None, significant: Some(15) },
            Self::Date => ColumnType::Date,
            Self::Timestamp | Self::DateTime => ColumnType::TIMESTAMP,
            Self::Instant => ColumnType::INSTANT,
            Self::Null | Self::Text | Self::Open => ColumnType::TEXT,
        }
    }

    /// One type for all that can be compared with this one.
    pub(super) fn family(self) -> Self {
        match self {
            Self::Integer => Self::Number,
            Self::Date | Self::Timestamp | Self::Instant => Self::DateTime,
            other => other,
        }
    }

    pub(crate) fn as_use(self) -> Option<Use> {
        match self.family() {
            Self::Boolean => Some(Use::Boolean),
            Self::Number => Some(Use::Number),
            Self::Text => Some(Use::Text),
            Self::DateTime => Some(Use::DateTime),
            _ => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "NULL",
            Self::Boolean => "true or false",
            Self::Integer | Self::Number => "a number",
            Self::Text | Self::Open => "text",
            Self::Date => "a date",
            Self::Timestamp | Self::Instant => "a timestamp",
            Self::DateTime => "a date or timestamp",
        })
    }
}

impl Typed {
    pub(crate) fn new(node: Node, kind: Type) -> Self {
        Self { node, kind, origin: Origin::Computed, shown: String::new() }
    }

    /// A value that comes from outside the expression, as a field does.
    pub(crate) fn external(node: Node, kind: Type) -> Self {
        Self { origin: Origin::External(Vec::new()), ..Self::new(node, kind) }
    }

    pub(crate) fn field(node: Node, kind: Type, name: String) -> Self {
        Self { origin: Origin::External(vec![name]), ..Self::new(node, kind) }
    }

    /// The same value, read from a slot that it has been put into.
    pub(crate) fn in_slot(&self, slot: usize) -> Self {
        Self { node: Node::Slot(slot), ..self.clone() }
    }

    pub(super) fn is_external(&self) -> bool {
        matches!(self.origin, Origin::External(_))
    }

    /// The fields whose values it passes on unchanged.
    fn fields(&self) -> &[String] {
        if let Origin::External(fields) = &self.origin { fields } else { &[] }
    }

    pub(super) fn spelling(&self) -> Option<&str> {
        match (&self.origin, &self.node) {
            (Origin::Literal, Node::Constant(Cell::Text(text))) => Some(text),
            _ => None,
        }
    }

    pub(super) fn spells_date_time(&self) -> bool {
        self.spelling().is_some_and(|text| DateTimeParts::parse(text, None).is_some())
    }
}

impl Scope<'_> {
    /// Notes what is done with the fields that an operand passes on.
    pub(crate) fn note_use(&mut self, operand: &Typed, used: Use) {
        self.uses.extend(operand.fields().iter().map(|field| (field.clone(), used)));
    }

    /// The operand as a value of the family of `wanted`.
    pub(super) fn coerce(&mut self, operand: Typed, wanted: Type) -> Result<Typed> {
        let wanted = wanted.family();
        wanted.as_use().inspect(|used| self.note_use(&operand, *used));
        let is_read = operand.kind == Type::Open
            || operand.origin == Origin::Literal
            || (operand.is_external() && matches!(wanted, Type::Text | Type::Boolean));
        let Typed { node, kind, shown, .. } = operand;
        let (node, kind) = match node {
            _ if kind == Type::Null => (node, wanted),
            _ if kind.family() == wanted => (node, kind),
            Node::Constant(cell) if is_read => {
                let cell = convert(cell, wanted).map_err(|error| {
                    Error::invalid(error).with_hint(format!("put {wanted} in its place"))
                })?;
                let kind = if matches!(cell, Cell::Date(_)) { Type::Date } else { wanted };
                (Node::Constant(cell), kind)
            }
            _ if is_read => (Node::Convert(Box::new(node), wanted, shown.as_str().into()), wanted),
            _ => return Err(mismatch(&shown, kind, wanted)),
        };
        Ok(Typed { shown, ..Typed::new(node, kind) })
    }

    /// Gives operands one type, as the branches of a CASE and the sides of a comparison need. Where
    /// all of them are external, they stay so.
    pub(super) fn unify(&mut self, operands: Vec<Typed>) -> Result<(Vec<Node>, Type, Origin)> {
        let present = || operands.iter().filter(|operand| operand.kind != Type::Null);
        if present().all(Typed::is_external) {
            let fields = present().flat_map(|operand| operand.fields().to_vec());
            let origin = Origin::External(fields.collect());
            let kind = widest(present().map(|operand| operand.kind));
            return Ok((operands.into_iter().map(|operand| operand.node).collect(), kind, origin));
        }
        let is_typed = |operand: &&Typed| operand.kind != Type::Open;
        let certain = present().filter(is_typed).find(|operand| operand.origin == Origin::Computed);
        let declared = || present().filter(is_typed).find(|operand| operand.is_external());
        let has_date_times = present().any(Typed::is_external)
            && present().all(|operand| operand.is_external() || operand.spells_date_time());
        let wanted = match certain.or_else(declared) {
            Some(model) => model.kind,
            None if has_date_times => Type::DateTime,
            None if present().all(|operand| operand.origin != Origin::Literal) => {
                let nodes = operands.into_iter().map(|operand| operand.node).collect();
                return Ok((nodes, Type::Open, Origin::External(Vec::new())));
            }
            None => Type::Text,
        };
        let (mut nodes, mut kinds) = (Vec::new(), Vec::new());
        for operand in operands {
            let is_null = operand.kind == Type::Null;
            let operand = self.coerce(operand, wanted)?;
            kinds.extend((!is_null).then_some(operand.kind));
            nodes.push(operand.node);
        }
        Ok((nodes, widest(kinds.into_iter()), Origin::Computed))
    }
}

fn widest(kinds: impl Iterator<Item = Type>) -> Type {
    let wider = |one: Type, another: Type| match one.family() {
        _ if one == another => one,
        family if family == another.family() => family,
        _ => Type::Open,
    };
    kinds.reduce(wider).unwrap_or(Type::Null)
}

pub(super) fn mismatch(shown: &str, kind: Type, wanted: Type) -> Error {
    let cast = |name| format!("if that is meant, write CAST({shown} AS {name})");
    let hint = match (kind.family(), wanted) {
        (_, Type::Boolean) => format!("compare it with something, as in {shown} IS NOT NULL"),
        (_, Type::Text) => cast("text"),
        (Type::Text, Type::Number) => cast("numeric"),
        (Type::Text, _) => cast("date"),
        (Type::DateTime, _) => format!("take a part of it, as in year({shown})"),
        _ => format!("put {wanted} in its place"),
    };
    Error::invalid(format!("{shown} is {kind}, where {wanted} is needed")).with_hint(hint)
}
