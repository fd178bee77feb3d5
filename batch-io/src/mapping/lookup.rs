//! A table that a mapping takes values from.

use batch_core::{Context, Error, Result, Template};
use batch_repository::Database;

use crate::{
    Expression,
    sql::{self, Table, TableName},
};

/// Finds one row of a table for each record, with one query for each chunk.
///
/// The table is read as it is when a chunk is processed; it is not pinned.
#[derive(Clone)]
#[must_use]
pub struct Lookup {
    pub(super) database: Database,
    table: Template,
    pub(super) on: Vec<(String, Expression)>,
    pub(super) is_optional: bool,
}

impl Lookup {
    /// A lookup in this table. A record that matches no row, or several, is a reject.
    pub fn new(database: &Database, table: impl Into<Template>) -> Self {
        Self { database: database.clone(), table: table.into(), on: Vec::new(), is_optional: false }
    }

    /// Matches the rows whose `column` equals `value`, which is computed from the source's fields.
    pub fn on(mut self, column: impl Into<String>, value: Expression) -> Self {
        self.on.push((column.into(), value));
        self
    }

    /// Makes the lookup give NULLs to a record that matches no row, instead of rejecting it.
    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    /// Describes the lookup's table. Unless it `is_due`, an earlier step may still create it.
    pub(super) fn describe_table(&self, cx: &Context, is_due: bool) -> Result<Option<Table>> {
        let name = TableName::parse(&cx.render(&self.table)?, self.database.backend())?;
        let describe = || self.database.read(|connection| sql::describe(connection, &name));
        match self.database.exists().then(describe).transpose()?.flatten() {
            None if is_due => {
                Err(Error::invalid(format!("{} has no table {name} to look up in", self.database)))
            }
            table => Ok(table),
        }
    }

    pub(super) fn described(&self, cx: &Context) -> Result<String> {
        let on: Vec<_> =
            self.on.iter().map(|(column, value)| format!("{column} = {value}")).collect();
        let optional = if self.is_optional { ", optional" } else { "" };
        Ok(format!("{} on {}{optional}", cx.render(&self.table)?, on.join(" and ")))
    }
}
