//! Reshaping rows by expressions.

mod join;
mod lookup;
mod program;
mod requirements;

use batch_core::{
    Context, Error, Processor, Result,
    connector::{Requirements, Transform},
    schema::Field,
};
pub use lookup::Lookup;
use program::Program;

use crate::{
    Expression, Row, Values,
    expr::{Fields, Scope},
    sql::Table,
};

/// A processor that renames, drops and computes the fields of [`Row`]s, and filters or rejects them.
///
/// A computed column sees the fields, the lookups and the columns before it. Filters and
/// requirements see all of them, and are judged first, so that a record that is left out is never
/// rejected for a value that nobody wanted. An expression that has no value for a record rejects it.
///
/// ```
/// # use batch_io::Mapping;
/// let mapping = Mapping::new()
///     .rename("Qty", "units")
///     .column("total", "round(units * price, 2)".parse()?)
///     .filter("status <> 'DRAFT'".parse()?)
///     .require("units must be positive", "units > 0".parse()?);
/// # Ok::<(), batch_core::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Mapping {
    renames: Vec<(String, String)>,
    dropped: Vec<String>,
    lookups: Vec<(String, Lookup)>,
    columns: Vec<(String, Expression)>,
    filters: Vec<Expression>,
    requirements: Vec<(String, Expression)>,
}

/// A part of a [`Mapping`] that holds expressions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Clause {
    /// The lookup of this name.
    Lookup(String),
    /// The computed column of this name.
    Column(String),
    /// One of the filters.
    Filter,
    /// The requirement with this reason.
    Require(String),
}

impl Mapping {
    /// A mapping that changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives a field another name. Expressions can use either.
    pub fn rename(mut self, field: impl Into<String>, to: impl Into<String>) -> Self {
        self.renames.push((field.into(), to.into()));
        self
    }

    /// Keeps a field or a computed column from the target. Expressions can still use it.
    pub fn drop(mut self, name: impl Into<String>) -> Self {
        self.dropped.push(name.into());
        self
    }

    /// Lets expressions read the columns of a table's matching row as `name.column`.
    pub fn lookup(mut self, name: impl Into<String>, lookup: Lookup) -> Self {
        self.lookups.push((name.into(), lookup));
        self
    }

    /// Computes a column, in place of the field of that name if there is one.
    pub fn column(mut self, name: impl Into<String>, value: Expression) -> Self {
        self.columns.push((name.into(), value));
        self
    }

    /// Gives all records the same text in a column.
    pub fn constant(self, name: impl Into<String>, text: &str) -> Self {
        self.column(name, Expression::text(text))
    }

    /// Counts the records for which the condition is not true as filtered.
    pub fn filter(mut self, condition: Expression) -> Self {
        self.filters.push(condition);
        self
    }

    /// Rejects the records for which the condition is not true, with this reason.
    pub fn require(mut self, reason: impl Into<String>, condition: Expression) -> Self {
        self.requirements.push((reason.into(), condition));
        self
    }

    /// The errors in the mapping's expressions that no input could avoid. `declared` are the fields whose
    /// types are known, and with `is_whole` there are no others.
    pub fn check(
        &self,
        values: &Values,
        declared: &[Field],
        is_whole: bool,
    ) -> Vec<(Clause, Error)> {
        let fields = if is_whole { Fields::All(declared) } else { Fields::Some(declared) };
        let mut scope = Scope::new(values, fields);
        scope.trusts_text = true;
        Program::bind(self, &mut scope, Vec::new()).errors
    }

    fn only_renames(&self) -> bool {
        let Self { renames: _, dropped, lookups, columns, filters, requirements } = self;
        dropped.len() + lookups.len() + columns.len() + filters.len() + requirements.len() == 0
    }

    fn describe_tables(&self, cx: &Context, are_due: bool) -> Result<Vec<Option<Table>>> {
        self.lookups.iter().map(|(_, lookup)| lookup.describe_table(cx, are_due)).collect()
    }

    fn program(&self, cx: &Context, input: &[Field]) -> Result<Program> {
        let values = Values::of(cx);
        let mut scope = Scope::new(&values, Fields::All(input));
        Program::bind(self, &mut scope, self.describe_tables(cx, true)?).or_first_error()
    }
}

impl Processor<Row> for Mapping {
    type Output = Row;

    fn requirements(&self, cx: &Context, after: Requirements) -> Result<Requirements> {
        requirements::before(self, cx, after)
    }

    fn fields(&self, cx: &Context, input: Vec<Field>) -> Result<Vec<Field>> {
        Ok(self.program(cx, &input)?.output_fields(self, &input)?.fields.to_vec())
    }

    fn open<'a>(&'a self, cx: &Context, input: &[Field]) -> Result<Transform<'a, Row, Row>> {
        let program = self.program(cx, input)?;
        let output = program.output_fields(self, input)?;
        Ok(Box::new(move |chunk| program.run(&output, chunk)))
    }
}

impl std::fmt::Display for Clause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Lookup(name) => write!(f, "lookup {name}"),
            Self::Column(name) => write!(f, "column {name}"),
            Self::Filter => f.write_str("filter"),
            Self::Require(reason) => write!(f, "require {reason:?}"),
        }
    }
}
