//! Tables in SQLite.

mod describe;
mod keys;
mod quoted_names;
mod raw;
mod store;
mod types;
mod widen;

pub(crate) use self::quoted_names::check_quoted_names;

use batch_core::{Error, Result, schema::Field};
use batch_repository::{Connection, Database};

use self::raw::Session;
use super::{Dialect, Store, query::Pages};
use crate::{
    Cell,
    sql::catalog::{Table, TableColumn, TableName, Widening},
};

/// A table without rowid keeps whole rows in its inner pages too, which pays only while they are short.
const NARROW: usize = 16;

pub(super) struct Sqlite;

impl Dialect for Sqlite {
    fn describe(&self, connection: &mut Connection, name: &TableName) -> Result<Option<Table>> {
        describe::describe(connection, name)
    }

    fn new_column(&self, field: &Field, is_key: bool) -> TableColumn {
        types::column(&field.name, types::declaration(field.kind, is_key))
    }

    fn widen(&self, connection: &mut Connection, table: &Table) -> Result<Vec<String>> {
        widen::statements(connection, table)
    }

    fn widened_value(&self, widening: &Widening) -> String {
        widen::value(widening)
    }

    fn how_to_widen(&self, table: &Table, wider: &TableColumn) -> String {
        let (name, column, declared) = (&table.name, wider.quoted(), &wider.declared);
        format!(
            "ALTER TABLE cannot change a type in SQLite, so make {name} anew with {column} {declared}"
        )
    }

    /// Unless it was built otherwise.
    fn most_columns(&self) -> usize {
        2000
    }

    fn is_same_name(&self, one: &str, another: &str) -> bool {
        one.eq_ignore_ascii_case(another)
    }

    fn table_suffix(&self, table: &Table) -> &'static str {
        let needs_index = !table.primary_key.is_empty() && !describe::is_keyed_by_integer(table);
        if needs_index && table.columns.len() <= NARROW { " WITHOUT ROWID" } else { "" }
    }

    fn check_stored_keys(&self, database: &Database, table: &Table, key: &[String]) -> Result<()> {
        let mut columns = key.iter().filter_map(|name| table.column(name));
        columns.try_for_each(|column| keys::check_spelling(database, table, column))
    }

    fn only(&self, table: &Table) -> String {
        if table.widenings.is_empty() { table.name.quoted() } else { widen::preview(table) }
    }

    fn readable(&self, column: &TableColumn) -> String {
        if column.exists { format!("t.{}", column.quoted()) } else { "NULL".to_owned() }
    }

    fn prepare(
        &self,
        connection: &mut Connection,
        sql: &str,
        _parameters: &[Cell<'_>],
    ) -> Result<(Vec<Field>, String)> {
        check_quoted_names(connection, sql)?;
        let columns = Session::new(connection).statement((), || sql.to_owned())?.columns();
        if columns.is_empty() {
            return Err(Error::invalid("the statement is not a query"));
        }
        let field = |(name, declared): (String, String)| Field {
            kind: types::column(&name, &declared).kind,
            name,
        };
        Ok((columns.into_iter().map(field).collect(), sql.to_owned()))
    }

    fn read(
        &self,
        connection: &mut Connection,
        sql: &str,
        parameters: &[Cell<'_>],
        pages: &mut Pages<'_>,
    ) -> Result<()> {
        let mut session = Session::new(connection);
        let statement = session.statement((), || sql.to_owned())?;
        let names = statement.parameters();
        let mut execution = statement.begin();
        // To SQLite `$2` is a mere name, which is numbered by where it first stands.
        for name in names {
            let number = name.strip_prefix('$').and_then(|number| number.parse::<usize>().ok());
            let value = number.and_then(|number| parameters.get(number.checked_sub(1)?));
            let unbound = || Error::invalid(format!("the query's parameter {name} has no value"));
            execution.bind(value.ok_or_else(unbound)?.borrowed());
        }
        execution.read(pages)
    }

    fn until(
        &self,
        connection: &mut Connection,
        deadline: std::time::Instant,
        work: &mut dyn FnMut(&mut Connection) -> Result<()>,
    ) -> Result<()> {
        Session::<()>::new(connection).until(deadline, work)
    }

    fn store<'c>(&self, connection: &'c mut Connection) -> Box<dyn Store + 'c> {
        Box::new(store::SqliteStore::new(connection))
    }
}
