//! Tables in SQLite.

mod describe;
mod keys;
mod quoted_names;
mod raw;
mod snapshot;
mod store;
mod types;
mod widen;

use batch_core::{Error, Result, schema::Field};
use batch_repository::{Connection, Database};

use self::{quoted_names::check_quoted_names, raw::StatementCache};
use super::{
    Capabilities, Dialect, Lexeme, Pages, ScriptState, SharedSnapshot, Store, select, text,
};
use crate::{
    Cell,
    sql::catalog::{Table, TableColumn, TableName},
};

/// A table without rowid keeps whole rows in its inner pages too, which pays only while they are short.
const NARROW: usize = 16;

pub(super) struct Sqlite;

impl Dialect for Sqlite {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            is_server: false,
            has_schemas: false,
            ignores_case: true,
            enforces_types: false,
            triggers_can_roll_back: true,
            // The default of SQLITE_MAX_COLUMN.
            max_columns: 2000,
            // There are no round trips to save, so a failure should waste the work of only a few records.
            records_per_savepoint: 64,
        }
    }

    /// SQLite has no schemas but `main`, so any other dot is part of the name.
    fn name_parts(&self, parts: Vec<String>) -> Result<Vec<String>, &'static str> {
        let has_schema = parts.len() > 1 && parts[0] == "main";
        Ok(vec![parts[usize::from(has_schema)..].join(".")])
    }

    fn locate(&self, connection: &mut Connection, name: &TableName) -> Result<(TableName, bool)> {
        let sql = "SELECT name FROM sqlite_master \
                   WHERE type IN ('table', 'view') AND name = $1 COLLATE NOCASE";
        let found = select(connection, sql, &[Cell::text(&name.name)])?;
        let stored = (found.len() > 0).then(|| TableName::bare(found.cell(0, 0).to_string()));
        Ok((stored.unwrap_or_else(|| name.clone()), found.len() > 0))
    }

    fn describe(&self, connection: &mut Connection, name: &TableName) -> Result<Option<Table>> {
        describe::describe(connection, name)
    }

    fn new_column(&self, field: &Field, is_key: bool) -> TableColumn {
        types::column(&field.name, types::declaration(field.kind, is_key))
    }

    fn widen(&self, connection: &mut Connection, table: &Table) -> Result<Vec<String>> {
        widen::statements(connection, table)
    }

    fn how_to_widen(&self, table: &Table, wider: &TableColumn) -> String {
        let (name, column, declared) = (&table.name, wider.quoted(), &wider.declared);
        format!(
            "ALTER TABLE cannot change a type in SQLite, so make {name} anew with {column} {declared}"
        )
    }

    fn table_suffix(&self, table: &Table) -> &'static str {
        let needs_index = !table.primary_key.is_empty() && !describe::is_keyed_by_integer(table);
        if needs_index && table.columns.len() <= NARROW { " WITHOUT ROWID" } else { "" }
    }

    fn check_stored_keys(&self, database: &Database, table: &Table, key: &[String]) -> Result<()> {
        let mut columns = key.iter().filter_map(|name| table.column(name));
        columns.try_for_each(|column| keys::check_spelling(database, table, column))
    }

    fn keys_to(
        &self,
        connection: &mut Connection,
        table: &Table,
    ) -> Result<Vec<crate::sql::catalog::ForeignKey>> {
        describe::keys_to(connection, table)
    }

    fn defer_references(&self, connection: &mut Connection) -> Result<()> {
        super::execute_batch(connection, "PRAGMA defer_foreign_keys = ON")
    }

    fn row_address(&self) -> &'static str {
        "0, t._rowid_"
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
        let columns = StatementCache::new(connection).statement((), || sql.to_owned())?.columns();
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
        let mut statements = StatementCache::new(connection);
        let statement = statements.statement((), || sql.to_owned())?;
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
        StatementCache::<()>::new(connection).until(deadline, work)
    }

    /// SQLite ignores `PRAGMA foreign_keys` within a transaction, so that pragma is carried out here.
    ///
    /// Unless the script has the pragma, foreign keys are enforced for all but `DROP TABLE`. That
    /// statement would otherwise delete the rows that refer to the table, which the shell keeps.
    fn before_statement(
        &self,
        connection: &mut Connection,
        lexemes: &[Lexeme<'_>],
        sql: &str,
        script: &mut ScriptState,
    ) -> Result<()> {
        if let Some((name, Some(value))) = text::pragma(lexemes)
            && name == "FOREIGN_KEYS"
        {
            let is_on = ["ON", "YES", "TRUE"].contains(&value.as_str());
            script.foreign_keys = Some(is_on || value.parse().is_ok_and(|number: u32| number != 0));
        }
        let drops_table = text::words(lexemes).take(2).eq(["DROP", "TABLE"]);
        connection.enforce_sqlite_foreign_keys(script.foreign_keys.unwrap_or(!drops_table))?;
        check_quoted_names(connection, sql)
    }

    fn sorts(&self, connection: &mut Connection, sql: &str) -> Result<bool> {
        let plan = select(connection, &format!("EXPLAIN QUERY PLAN {sql}"), &[])?;
        Ok((0..plan.len()).any(|row| plan.cell(row, 3).to_string().contains("TEMP B-TREE")))
    }

    fn literal_of(&self, column: &str) -> String {
        format!("quote({column})")
    }

    fn share(&self, database: &Database) -> Box<dyn SharedSnapshot> {
        Box::new(snapshot::CommitWatch::start(database))
    }

    fn clock_query(&self) -> &'static str {
        "SELECT CAST(strftime('%s', 'now') AS INTEGER) * 1000000 \
         + CAST(substr(strftime('%f', 'now'), 4) AS INTEGER) * 1000 + 999, \
         strftime('%s', 'now', 'localtime') - strftime('%s', 'now')"
    }

    fn store<'c>(&self, connection: &'c mut Connection) -> Box<dyn Store + 'c> {
        Box::new(store::SqliteStore::new(connection))
    }
}
