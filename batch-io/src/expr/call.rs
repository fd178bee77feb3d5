//! The types of function calls.

use std::cmp::Ordering;

use batch_core::{Error, Result};
use sqlparser::ast::{
    BinaryOperator, CeilFloorKind, DataType, DateTimeField, Expr, Function, FunctionArg,
    FunctionArgExpr, FunctionArguments, TrimWhereField, Value,
};

use super::{
    Aggregate, Fields, Node, Scope, Type, Typed,
    compare::Comparison,
    function::{CATALOG, date_time},
    number::Rounding,
};
use crate::{Cell, schema::names::suggestion};

/// The functions that [`CATALOG`] lacks, since they take any type, or NULL.
const SPECIAL: [&str; 6] = ["coalesce", "nullif", "least", "greatest", "concat", "date"];
const CLOCKS: [&str; 7] = [
    "now",
    "current_date",
    "current_timestamp",
    "current_time",
    "localtimestamp",
    "today",
    "random",
];

impl Scope<'_> {
    /// A call in any of the forms that SQL has.
    pub(super) fn call_syntax(&mut self, tree: &Expr) -> Result<Typed> {
        const WHOLE: CeilFloorKind = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
        match tree {
            Expr::Function(function) => self.function(function),
            Expr::Ceil { expr, field } if *field == WHOLE => self.call_of("ceil", [&**expr]),
            Expr::Floor { expr, field } if *field == WHOLE => self.call_of("floor", [&**expr]),
            Expr::Position { expr, r#in } => self.call_of("strpos", [&**r#in, expr]),
            Expr::Extract { field, expr, .. } => {
                let unit = Expr::value(Value::SingleQuotedString(field.to_string()));
                self.call_of("date_part", [&unit, expr])
            }
            Expr::Substring { expr, substring_from, substring_for, .. } => {
                let first = Expr::value(Value::Number("1".into(), false));
                let from = substring_from.as_deref().unwrap_or(&first);
                self.call_of("substr", [&**expr, from].into_iter().chain(substring_for.as_deref()))
            }
            Expr::Trim { expr, trim_where, trim_what, trim_characters } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    Some(TrimWhereField::Both) | None => "trim",
                };
                let what = trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                self.call_of(name, [&**expr].into_iter().chain(what))
            }
            Expr::AtTimeZone { timestamp, time_zone } => self.at_zone(timestamp, time_zone),
            Expr::Subquery(_) | Expr::Exists { .. } | Expr::In { .. } => {
                Err(Error::invalid("an expression cannot hold a query").with_hint("use a lookup"))
            }
            _ => Err(Error::invalid("a part of it is SQL that expressions do not have").with_hint(
                "an INTERVAL is added to a date; for the rest, see docs/expressions.md",
            )),
        }
    }

    fn function(&mut self, call: &Function) -> Result<Typed> {
        let name = call.name.to_string().to_lowercase();
        if CLOCKS.contains(&name.as_str()) {
            return Err(Error::invalid(format!("{name} would give another value after a restart"))
                .with_hint("pass the value as a parameter, and write :name"));
        }
        let is_plain = call.filter.is_none() && call.over.is_none() && call.within_group.is_empty();
        let list = match &call.args {
            FunctionArguments::List(list)
                if is_plain && list.duplicate_treatment.is_none() && list.clauses.is_empty() =>
            {
                &list.args
            }
            // Such as `user`, which is a function to PostgreSQL.
            FunctionArguments::None => return self.name(&call.name.to_string(), false),
            _ => return Err(Error::invalid(format!("{name} takes nothing but plain arguments"))),
        };
        let every = Expr::value(Value::Boolean(true));
        let arguments = list.iter().map(|argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(tree)) => Ok(tree),
            FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if name == "count" => Ok(&every),
            _ => Err(Error::invalid(format!("{name} takes nothing but plain arguments"))),
        });
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        match (name.as_str(), &arguments[..]) {
            ("count" | "sum" | "min" | "max", [tree]) => self.aggregate(call, &name, tree),
            ("concat", [_, ..]) => self.concat(arguments, true),
            ("date", [tree]) => self.cast(tree, &DataType::Date),
            ("coalesce" | "least" | "greatest", [_, ..]) | ("nullif", [_, _]) => {
                let operands = self.operands(arguments)?;
                let (nodes, kind, origin) = self.unify(operands)?;
                let node = match name.as_str() {
                    "coalesce" => Node::Coalesce(nodes),
                    "nullif" => Node::NullIf(Comparison::new(nodes, &origin, false)),
                    "least" => Node::Extreme(Comparison::new(nodes, &origin, true), Ordering::Less),
                    _ => Node::Extreme(Comparison::new(nodes, &origin, true), Ordering::Greater),
                };
                Ok(Typed { origin, ..Typed::new(node, kind) })
            }
            (name, _) if SPECIAL.contains(&name) => Err(miscounted(name, arguments.len())),
            _ => self.call_of(&name, arguments),
        }
    }

    pub(super) fn call_of<'e>(
        &mut self,
        name: &str,
        trees: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Typed> {
        let function =
            CATALOG.iter().find(|entry| entry.name == name).ok_or_else(|| unknown(name))?;
        let trees: Vec<_> = trees.into_iter().collect();
        if !(function.required..=function.takes.len()).contains(&trees.len()) {
            let takes: Vec<_> = function.takes.iter().map(Type::to_string).collect();
            let hint = format!("it takes {}", takes.join(", then "));
            return Err(miscounted(name, trees.len()).with_hint(hint));
        }
        if let Some(rounded) = self.rounded_quotient(name, &trees)? {
            return Ok(rounded);
        }
        let arguments =
            trees.iter().zip(function.takes).map(|(tree, kind)| self.operand_as(tree, *kind));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        let kind = function.like.map_or(function.returns, |at| arguments[at].kind);
        if let Some((at, check)) = function.checks
            && let Node::Constant(Cell::Text(text)) = &arguments[at].node
        {
            check(text)?;
        }
        let nodes = arguments.into_iter().map(|typed| typed.node).collect();
        Ok(Typed::new(Node::Call(function.apply, nodes), kind))
    }

    /// A quotient that is rounded anyway is rounded once, from its exact value.
    fn rounded_quotient(&mut self, name: &str, trees: &[&Expr]) -> Result<Option<Typed>> {
        let Some(apply) = Rounding::of_quotient(name) else { return Ok(None) };
        let mut tree = trees[0];
        while let Expr::Nested(inner) = tree {
            tree = inner;
        }
        let Expr::BinaryOp { left, op: BinaryOperator::Divide, right } = tree else {
            return Ok(None);
        };
        let trees = [&**left, right].into_iter().chain(trees.get(1).copied());
        let nodes = trees.map(|tree| Ok(self.operand_as(tree, Type::Number)?.node));
        let node = Node::Call(apply, nodes.collect::<Result<_>>()?);
        Ok(Some(Typed::new(node, Type::Number)))
    }

    fn at_zone(&mut self, moment: &Expr, zone: &Expr) -> Result<Typed> {
        let moment = self.operand_as(moment, Type::DateTime)?;
        let zone = match self.operand_as(zone, Type::Text)?.node {
            Node::Unknown => chrono_tz::UTC,
            Node::Constant(name) => date_time::zone(&name.to_string())?,
            _ => return Err(Error::invalid("a time zone must be the same for all records")),
        };
        let kind = match moment.kind {
            Type::Instant => Type::Timestamp,
            Type::Date | Type::Timestamp => Type::Instant,
            other => other,
        };
        Ok(Typed::new(Node::AtZone(Box::new(moment.node), zone), kind))
    }

    fn aggregate(&mut self, call: &Function, name: &str, tree: &Expr) -> Result<Typed> {
        let Some((mut aggregates, fields)) = self.aggregates.take() else {
            return Err(Error::invalid(format!(
                "{name} is taken over all records, so only a control can have it"
            ))
            .with_hint("for the values of one record there are +, least and greatest"));
        };
        self.fields = fields;
        let operand = match name {
            "sum" => self.operand_as(tree, Type::Number),
            _ => self.operand(tree),
        };
        self.fields = Fields::None;
        let slot = Node::Slot(self.named.len() + aggregates.len());
        let typed = operand.map(|Typed { node, kind, .. }| {
            let (aggregate, typed) = match name {
                "count" => (Aggregate::Count(node), Typed::new(slot, Type::Integer)),
                "sum" => (Aggregate::Sum(node), Typed::new(slot, kind)),
                "min" => (Aggregate::Extreme(node, Ordering::Less), Typed::external(slot, kind)),
                _ => (Aggregate::Extreme(node, Ordering::Greater), Typed::external(slot, kind)),
            };
            aggregates.push((call.to_string(), aggregate));
            typed
        });
        self.aggregates = Some((aggregates, fields));
        self.variables += 1;
        typed
    }
}

fn miscounted(name: &str, count: usize) -> Error {
    let noun = if count == 1 { "argument" } else { "arguments" };
    Error::invalid(format!("{name} cannot take {count} {noun}"))
}

fn unknown(name: &str) -> Error {
    let listed = CATALOG.iter().map(|function| function.name);
    let mut names: Vec<_> = listed.filter(|name| !name.ends_with("LIKE")).chain(SPECIAL).collect();
    names.sort_unstable();
    let hint = suggestion(name, &[&names[..], &["count", "sum"]].concat())
        .unwrap_or_else(|| format!("there are {}", names.join(", ")));
    Error::invalid(format!("there is no function {name:?}")).with_hint(hint)
}
