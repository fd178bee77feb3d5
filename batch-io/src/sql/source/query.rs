//! The table or query that a source reads, as one statement.

use batch_core::{Context, Result, schema::Field};
use batch_repository::{Connection, Database};

use crate::{
    schema::names,
    sql::{
        catalog::{Table, TableName, names_of},
        dialect::{self, Dialect, Query, Statement},
    },
};

/// The statement that a source runs, and what is known of its rows.
#[derive(Clone)]
pub(super) struct SourceQuery {
    pub(super) database: Database,
    /// The name of the table or query in messages.
    pub(super) name: String,
    pub(super) statement: Statement,
    /// None for a query.
    pub(super) table: Option<Table>,
}

impl SourceQuery {
    pub(super) fn of_query(database: &Database, sql: &str, cx: &Context) -> Result<Self> {
        let statement = Statement::single(sql, database.backend(), cx)?;
        let name = format!("query {}", sql.trim());
        Ok(Self { database: database.clone(), name, statement, table: None })
    }

    /// All rows of a table, ordered by `key` and then by the primary key. None if there is no such table.
    pub(super) fn of_table(
        database: &Database,
        connection: &mut Connection,
        name: &str,
        key: &[String],
    ) -> Result<Option<Self>> {
        let (name, dialect) =
            (TableName::parse(name, database.backend())?, dialect::of(connection));
        let Some(table) = dialect.describe(connection, &name)? else { return Ok(None) };
        let columns = table.column_names();
        let quoted =
            |name: &String| Ok(dialect.quote(columns[names::find("the key", name, &columns)?]));
        let order: Vec<_> =
            key.iter().chain(&table.primary_key).map(quoted).collect::<Result<_>>()?;
        let mut sql = format!("SELECT * FROM {}", dialect.quote_table(&name));
        if !order.is_empty() {
            sql += &format!(" ORDER BY {}", order.join(", "));
        }
        let (name, statement) = (format!("table {name}"), Statement { sql, values: Vec::new() });
        Ok(Some(Self { database: database.clone(), name, statement, table: Some(table) }))
    }

    pub(super) fn dialect(&self) -> &'static dyn Dialect {
        dialect::for_backend(self.database.backend())
    }

    /// The position and the type of the field that the option `option` calls `name`.
    pub(super) fn field(
        &self,
        connection: &mut Connection,
        option: &str,
        name: &str,
    ) -> Result<(usize, Field)> {
        let fields =
            Query::prepare(connection, &self.statement.sql, &self.statement.values)?.fields;
        let at = names::find(option, name, &names_of(&fields))?;
        Ok((at, fields[at].clone()))
    }
}
