//! What the names in an expression stand for.

use std::collections::BTreeSet;

use batch_core::{
    Error, Result, ValueType,
    connector::Use,
    nearest,
    schema::{ColumnType, Field},
};

use super::{Aggregate, Expression, Node, Type, Typed, Values, typed::Origin, values::column_type};
use crate::schema::names::{self, Named};

/// The fields that an expression can read.
#[derive(Clone, Copy, Default)]
pub(crate) enum Fields<'a> {
    #[default]
    None,
    /// Any name may turn out to be a field. The given ones are known already.
    Some(&'a [Field]),
    All(&'a [Field]),
}

/// Binds expressions, and gathers what they need.
#[derive(Default)]
pub(crate) struct Scope<'a> {
    pub(super) values: Values,
    pub(super) fields: Fields<'a>,
    /// Pairs of a field's own name and its new one. Both can be used.
    pub(crate) renames: &'a [(String, String)],
    /// Names that come before the fields': computed columns, and `lookup.column`.
    pub(crate) named: Vec<(String, Typed)>,
    /// What is done with fields, by their own names.
    pub(crate) uses: Vec<(String, Use)>,
    /// Whether a field of text is declared as such, and not only inferred.
    pub(crate) trusts_text: bool,
    /// The lookups whose columns are not known yet.
    pub(crate) unknown_tables: Vec<String>,
    /// The fields that are read, by their own names.
    pub(crate) reads: BTreeSet<String>,
    /// The parameters and published values that are read.
    pub(crate) bound: BTreeSet<String>,
    /// The positions in `named` that are read.
    pub(crate) needs: BTreeSet<usize>,
    /// Set where `sum` and the like are allowed, with the fields that they read. Their slots follow those of `named`.
    pub(crate) aggregates: Option<(Vec<(String, Aggregate)>, Fields<'a>)>,
    /// Counts the operands that have no value yet. An expression that adds none is a constant.
    pub(super) variables: usize,
    /// Counts the secrets that were read, except those that only decide a true or false.
    pub(crate) secrets: usize,
    /// The positions in `named` whose values are computed from a secret.
    pub(crate) secret_names: BTreeSet<usize>,
    pub(super) depth: usize,
    pub(super) size: usize,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(values: &Values, fields: Fields<'a>) -> Self {
        Self { values: values.clone(), fields, ..Self::default() }
    }

    pub(crate) fn bind(&mut self, expression: &Expression) -> Result<Typed> {
        (self.depth, self.size, self.secrets) = (0, 0, 0);
        self.operand(&expression.tree)
    }

    pub(crate) fn condition(&mut self, expression: &Expression) -> Result<Node> {
        let typed = self.bind(expression)?;
        let condition = self.coerce(typed, Type::Boolean);
        Ok(self.redact(0, &expression.tree, condition)?.node)
    }

    /// Binds the name of a field, a computed column, a lookup's column or a published value.
    pub(super) fn name(&mut self, name: &str, is_dotted: bool) -> Result<Typed> {
        let exact = self.named.iter().rposition(|(known, _)| known == name);
        let alike = || self.named.iter().rposition(|(known, _)| known.eq_ignore_ascii_case(name));
        if let Some(at) = exact.or_else(alike) {
            self.needs.insert(at);
            self.secrets += usize::from(self.secret_names.contains(&at));
            self.variables += 1;
            return Ok(self.named[at].1.clone());
        }
        if !is_dotted {
            return self.field(name);
        }
        let head = |name: &str| name.split('.').next().unwrap_or_default().to_owned();
        if self.unknown_tables.contains(&head(name)) {
            self.variables += 1;
            return Ok(Typed::external(Node::Unknown, Type::Open));
        }
        self.value(name).map_err(|error| {
            let known: Vec<_> = self.named.iter().map(|(known, _)| known.as_str()).collect();
            match nearest(name, known.iter().copied()) {
                None if known.iter().all(|known| head(known) != head(name)) => error,
                _ => unknown(name, &known),
            }
        })
    }

    fn field(&mut self, name: &str) -> Result<Typed> {
        let renamed = self.renames.iter().find(|(_, new)| new.eq_ignore_ascii_case(name));
        let original = renamed.map_or(name, |(original, _)| original);
        let (Fields::Some(fields) | Fields::All(fields)) = self.fields else {
            let hint = match self.aggregates {
                Some(_) => format!("take it over all records, as in sum({name})"),
                None => "a parameter is written :name, and a step's value step.name".to_owned(),
            };
            let message = format!("there is no record here to have a field {name:?}");
            return Err(Error::invalid(message).with_hint(hint));
        };
        let (node, kind) = match (names::find("it", original, fields), self.fields) {
            (Ok(at), _) if self.trusts_text && fields[at].kind == ColumnType::TEXT => {
                (Node::Field(at), Type::Text)
            }
            (Ok(at), _) => (Node::Field(at), Type::of_field(fields[at].kind)),
            (Err(_), Fields::Some(_)) => (Node::Unknown, Type::Open),
            (Err(_), _) => {
                let known =
                    fields.iter().map(Named::name).chain(self.named.iter().map(Named::name));
                return Err(unknown(name, &known.collect::<Vec<_>>()));
            }
        };
        self.variables += 1;
        self.reads.insert(original.to_owned());
        Ok(Typed::field(node, kind, original.to_owned()))
    }

    /// Binds the name of a parameter or a published value.
    pub(super) fn value(&mut self, name: &str) -> Result<Typed> {
        let known = self.values.get(name)?;
        self.bound.insert(name.to_owned());
        self.secrets += usize::from(known.is_sensitive);
        self.variables += usize::from(known.cell.is_none());
        let node = known.cell.map_or(Node::Unknown, Node::Constant);
        Ok(match known.kind {
            None => Typed::external(node, Type::Open),
            Some(ValueType::Text) => {
                Typed { origin: Origin::Literal, ..Typed::new(node, Type::Text) }
            }
            Some(kind) => Typed::new(node, Type::of_column(column_type(kind))),
        })
    }
}

fn unknown(name: &str, known: &[&str]) -> Error {
    let hint = names::suggestion(name, known)
        .unwrap_or_else(|| format!("there are {}", names::listed(known)));
    Error::invalid(format!("there is no field {name:?}")).with_hint(hint)
}
