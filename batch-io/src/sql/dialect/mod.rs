//! All that differs between databases.
//!
//! Code outside this module asks a [`Dialect`] for SQL and behaviour, and reads and writes rows through
//! a [`Store`]. It never asks which database it has.

mod conversion;
mod name;
mod plan;
#[cfg(feature = "postgres")]
mod postgres;
mod query;
#[cfg(feature = "sqlite")]
mod sqlite;
mod store;
pub(crate) mod text;

use batch_core::{Result, connector::Parallelism, schema::Field};
use batch_repository::{Backend, Connection, Database};

use self::name::quote;
pub(crate) use self::{
    conversion::convert,
    plan::{Plan, SharedFlag},
    query::{
        Pages, Query, count_rows, describe, execute_batch, has_rows, integer, present, rows_by_key,
        select, stream,
    },
    store::{FOUND_VALUES, LookupBy, Rows, RowsDropped, Store, source_of},
    text::{Lexeme, Statement},
};
use crate::{
    Cell,
    record::Grid,
    sql::catalog::{ForeignKey, Table, TableColumn, TableName, Widening, joined},
};

/// A kind of database.
pub(crate) trait Dialect: Sync {
    fn capabilities(&self) -> Capabilities;

    /// A column's name, as SQL needs it.
    fn quote(&self, name: &str) -> String {
        quote(name)
    }

    /// A table's name, as SQL needs it.
    fn quote_table(&self, name: &TableName) -> String {
        name.quoted()
    }

    /// Turns the dotted parts of a table's name into its schema, if it has one, and its name.
    fn name_parts(&self, parts: Vec<String>) -> Result<Vec<String>, &'static str>;

    /// The name as the database resolves it, and whether the table exists.
    fn locate(&self, connection: &mut Connection, name: &TableName) -> Result<(TableName, bool)>;

    /// The table or view of this name, if there is one.
    fn describe(&self, connection: &mut Connection, name: &TableName) -> Result<Option<Table>>;

    /// The foreign keys that lead to a table.
    fn keys_to(&self, connection: &mut Connection, table: &Table) -> Result<Vec<ForeignKey>>;

    /// Keeps other transactions from the table until this one ends. They can still read it.
    fn lock(&self, _connection: &mut Connection, _table: &Table, _lock: TableLock) -> Result<()> {
        Ok(())
    }

    /// Lets a row refer to one that comes later in the transaction, if the database can be told that.
    fn defer_references(&self, _connection: &mut Connection) -> Result<()> {
        Ok(())
    }

    /// SQL for two values that say where a row of the table `t` is stored: a number, and an address.
    fn row_address(&self) -> &'static str;

    /// The column that we would create for a field.
    fn new_column(&self, field: &Field, is_key: bool) -> TableColumn;

    /// The statements that carry out a table's widenings.
    fn widen(&self, connection: &mut Connection, table: &Table) -> Result<Vec<String>>;

    /// What a user can do to give a column of their own the type of `wider`.
    fn how_to_widen(&self, table: &Table, wider: &TableColumn) -> String;

    /// What follows the columns in `CREATE TABLE`.
    fn table_suffix(&self, _table: &Table) -> &'static str {
        ""
    }

    /// SQL for the table in a `FROM`, without the tables that inherit from it. In a dry run that
    /// would widen the table, this converts its rows as they are read.
    fn only(&self, table: &Table) -> String;

    /// Fails if the table holds a key that a record with the same key would not find.
    fn check_stored_keys(&self, _: &Database, _: &Table, _key: &[String]) -> Result<()> {
        Ok(())
    }

    /// What the operator must be told about a step that writes by this plan.
    fn notes(&self, _plan: &Plan) -> Vec<String> {
        Vec::new()
    }

    /// Prepares the values of the columns that only the server can parse. Returns the row, the column
    /// and the reason for each value that the server would change.
    fn prepare_values(&self, _plan: &Plan, _grid: &mut Grid) -> Vec<(usize, usize, String)> {
        Vec::new()
    }

    /// SQL for a column of the table `t`, in a type that [`Self::read`] can decode.
    fn readable(&self, column: &TableColumn) -> String;

    /// The fields of a query's result, and the query rewritten so that [`Self::read`] can decode
    /// its values.
    fn prepare(
        &self,
        connection: &mut Connection,
        sql: &str,
        parameters: &[Cell<'_>],
    ) -> Result<(Vec<Field>, String)>;

    /// Runs a query, holding no more of its result than `pages` does.
    fn read(
        &self,
        connection: &mut Connection,
        sql: &str,
        parameters: &[Cell<'_>],
        pages: &mut Pages<'_>,
    ) -> Result<()>;

    /// Runs any statement, and drops the rows that it gives.
    fn execute(
        &self,
        connection: &mut Connection,
        sql: &str,
        parameters: &[Cell<'_>],
    ) -> Result<()> {
        self.read(connection, sql, parameters, &mut Pages::streamed(&mut |_| Ok(())))
    }

    /// Runs `work`, and cancels a statement that is still running at the deadline.
    fn until(
        &self,
        connection: &mut Connection,
        deadline: std::time::Instant,
        work: &mut dyn FnMut(&mut Connection) -> Result<()>,
    ) -> Result<()>;

    /// Makes a script's next statement mean what it means in the database's shell, or refuses it.
    fn before_statement(
        &self,
        connection: &mut Connection,
        lexemes: &[Lexeme<'_>],
        sql: &str,
        script: &mut ScriptState,
    ) -> Result<()>;

    /// Makes the transaction's queries return the same rows in the same order each time.
    fn make_scans_repeatable(&self, _connection: &mut Connection) -> Result<()> {
        Ok(())
    }

    /// Whether the database would sort the rows of this query, instead of reading them by an index.
    fn sorts(&self, connection: &mut Connection, sql: &str) -> Result<bool>;

    /// SQL for the text of a literal that has the value of `column`.
    fn literal_of(&self, column: &str) -> String;

    /// Prepares to share the state that the next transaction on `database` sees.
    fn share(&self, database: &Database) -> Box<dyn SharedSnapshot>;

    /// A query for the time in microseconds since 1970, and the seconds by which local time is ahead of UTC.
    fn clock_query(&self) -> &'static str;

    /// Queries for the id and the owner of each transaction that others have open. A transaction can
    /// move from the result of one query to that of a later one.
    fn open_transaction_queries(&self) -> &'static [&'static str] {
        &[]
    }

    fn store<'c>(&self, connection: &'c mut Connection) -> Box<dyn Store + 'c>;
}

/// What other transactions may not do while a table is locked.
#[derive(Clone, Copy)]
pub(crate) enum TableLock {
    Writes,
    /// Nor may they make a row refer to one of its rows.
    WritesAndReferences,
}

/// Lets several transactions read ranges of a table's index in the same state of the database.
pub(crate) trait SharedSnapshot: Sync {
    /// Offers what this transaction sees to others.
    fn offer(&self, _connection: &mut Connection) -> Result<()> {
        Ok(())
    }

    /// Makes a new transaction see `table` as it was offered. Returns false or fails if it cannot.
    fn join(&self, connection: &mut Connection, table: &Table) -> Result<bool>;
}

/// What a kind of database can do.
#[derive(Clone, Copy)]
pub(crate) struct Capabilities {
    /// Whether several transactions can write at once, and from other machines too.
    pub(crate) is_server: bool,
    pub(crate) has_schemas: bool,
    /// Whether names that differ only in the case of ASCII letters are the same column.
    pub(crate) ignores_case: bool,
    /// Whether each value has its column's type, and compares by that type.
    pub(crate) enforces_types: bool,
    /// Whether a trigger can roll back the whole transaction, savepoints included.
    pub(crate) triggers_can_roll_back: bool,
    /// The most columns that a table can have.
    pub(crate) max_columns: usize,
    /// The most records to write under one savepoint.
    pub(crate) records_per_savepoint: usize,
}

impl Capabilities {
    /// How partitions can write side by side. A process on another machine would find another file at
    /// the path of a database that has no server.
    pub(crate) fn parallelism(self) -> Parallelism {
        if self.is_server { Parallelism::Processes } else { Parallelism::Threads }
    }
}

/// What a script's earlier statements have asked for.
#[derive(Default)]
pub(crate) struct ScriptState {
    /// The value of the last `PRAGMA foreign_keys`.
    #[cfg(feature = "sqlite")]
    foreign_keys: Option<bool>,
}

/// The dialect of a connection.
pub(crate) fn of(connection: &Connection) -> &'static dyn Dialect {
    match connection {
        #[cfg(feature = "postgres")]
        Connection::Postgres(_) => &postgres::Postgres,
        #[cfg(feature = "sqlite")]
        Connection::Sqlite(_) => &sqlite::Sqlite,
    }
}

/// The dialect of a kind of database.
pub(crate) fn for_backend(backend: Backend) -> &'static dyn Dialect {
    match backend {
        #[cfg(feature = "postgres")]
        Backend::Postgres => &postgres::Postgres,
        #[cfg(feature = "sqlite")]
        Backend::Sqlite => &sqlite::Sqlite,
        #[allow(unreachable_patterns)]
        _ => unreachable!("a database of a kind that was not built cannot be made"),
    }
}

pub(crate) fn capabilities(database: &Database) -> Capabilities {
    for_backend(database.backend()).capabilities()
}

/// The store for a connection's current transaction.
pub(crate) fn open_store(connection: &mut Connection) -> Box<dyn Store + '_> {
    of(connection).store(connection)
}

/// A `SELECT` list for the rows of `table` as they will be after its widenings. `widened` converts
/// one column.
fn converted(table: &Table, widened: fn(&Widening) -> String) -> String {
    let columns = table.writable().filter(|column| column.exists);
    let value = |column: &TableColumn| match table.widening(&column.name) {
        Some(widening) => format!("{} AS {}", widened(widening), column.quoted()),
        None => column.quoted(),
    };
    joined(columns.map(value), ", ")
}
