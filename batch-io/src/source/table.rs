//! A table or a query as an input. It is read whole in one transaction, never by offset.

use batch_core::{Context, Error, Notice, Result, Template};
use batch_repository::{Backend, Connection, Database};
use diesel::connection::SimpleConnection;

use super::{Dump, Piece, Records, Supply};
use crate::{
    names,
    sql_text::Statement,
    table::{self, Query, TableName},
};

/// Reading from a database.
pub trait Sources {
    /// The rows of a table or view, in the order of the source's key or else of the primary key.
    fn table<T>(&self, name: impl Into<Template>) -> Records<T>;

    /// The rows of one `SELECT`, in its own order. `:name` is bound to a parameter or published value.
    fn query<T>(&self, sql: impl Into<String>) -> Records<T>;
}

impl Sources for Database {
    fn table<T>(&self, name: impl Into<Template>) -> Records<T> {
        Records::new(Selection { database: self.clone(), what: What::Table(name.into()) })
    }

    fn query<T>(&self, sql: impl Into<String>) -> Records<T> {
        Records::new(Selection { database: self.clone(), what: What::Query(sql.into()) })
    }
}

struct Selection {
    database: Database,
    what: What,
}

enum What {
    Table(Template),
    Query(String),
}

/// What is run, and what is known of its rows.
struct Select {
    name: String,
    statement: Statement,
    unique_key: Vec<String>,
}

impl Selection {
    /// Nothing if the table is not there.
    fn select(
        &self,
        cx: &Context,
        connection: &mut Connection,
        key: &[String],
    ) -> Result<Option<Select>> {
        let name = match &self.what {
            What::Table(name) => TableName::parse(&cx.render(name)?, self.database.backend())?,
            What::Query(sql) => {
                let statement = Statement::single(sql, self.database.backend(), cx)?;
                return Ok(Some(Select {
                    name: format!("query {}", sql.trim()),
                    statement,
                    unique_key: Vec::new(),
                }));
            }
        };
        let Some(table) = table::describe(connection, &name)? else { return Ok(None) };
        let columns: Vec<_> = table.columns.iter().map(|column| column.name.as_str()).collect();
        let order = key
            .iter()
            .chain(&table.primary_key)
            .map(|name| Ok(table::quote(columns[names::find("the key", name, &columns)?])));
        let order = order.collect::<Result<Vec<_>>>()?.join(", ");
        let sql = format!(
            "SELECT * FROM {}{}{order}",
            name.quoted(),
            if order.is_empty() { "" } else { " ORDER BY " }
        );
        let statement = Statement { sql, values: Vec::new() };
        Ok(Some(Select { name: format!("table {name}"), statement, unique_key: table.primary_key }))
    }

    fn dump(&self, cx: &Context, key: &[String]) -> Result<Option<Piece>> {
        if !self.database.exists() {
            return Ok(None);
        }
        self.database.read(|connection| {
            let Some(Select { name, statement, unique_key }) = self.select(cx, connection, key)?
            else {
                return Ok(None);
            };
            if self.database.backend() == Backend::Postgres {
                // A scan that joins another starts in the middle, and so would differ from the pinned one.
                let settings =
                    "SET LOCAL synchronize_seqscans = off; SET LOCAL cursor_tuple_fraction = 1";
                connection.batch_execute(settings).map_err(batch_repository::database_error)?;
            }
            let query = Query::prepare(connection, &statement.sql, &statement.values)?;
            let mut dump = Dump::new(cx, &query.fields)?;
            query.run(connection, |page| {
                cx.notify(Notice::Pinning { done: dump.length(), total: None });
                cx.stop.check()?;
                (0..page.len()).try_for_each(|row| {
                    dump.push((0..page.width()).map(|column| page.cell(row, column)))
                })
            })?;
            dump.finish(name, unique_key).map(Some)
        })
    }
}

impl Supply for Selection {
    fn fetch(&self, cx: &Context, key: &[String]) -> Result<Option<Vec<Piece>>> {
        let location = self.database.location();
        match (self.dump(cx, key), &self.what) {
            (Ok(Some(piece)), _) => Ok(Some(vec![piece])),
            (Ok(None), What::Table(name)) => {
                Err(Error::invalid(format!("{location} has no table {}", cx.render(name)?)))
            }
            (Ok(None), What::Query(_)) => Err(Error::invalid(format!("{location} does not exist"))),
            // A query that divides by zero says nothing about any one record.
            (Err(Error::BadRecord(problem)), _) => Err(Error::Failed(problem)),
            (Err(error), _) => Err(error),
        }
    }

    fn fetch_again(
        &self,
        cx: &Context,
        key: &[String],
        _pinned: &batch_core::Manifest,
    ) -> Result<Vec<Piece>> {
        Ok(self.dump(cx, key)?.into_iter().collect())
    }
}
