//! A table or a query as an input. It is read whole in one transaction, never by offset.

use batch_core::{ColumnType, Context, Error, Manifest, Notice, Result, Template, Wants};
use batch_repository::{Backend, Connection, Database};
use diesel::connection::SimpleConnection;

use super::{Dump, Incremental, Piece, Records, Supply, increment::Bounds};
use crate::{
    Cell, ReadOptions, fit, names,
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

    /// With `part`, only the rows within bounds, which that may be yet to choose.
    fn dump(
        &self,
        cx: &Context,
        key: &[String],
        mut part: Option<&mut Part<'_>>,
    ) -> Result<Option<Piece>> {
        if !self.database.exists() {
            return Ok(None);
        }
        self.database.read(|connection| {
            let Some(mut select) = self.select(cx, connection, key)? else { return Ok(None) };
            let rising = part
                .as_mut()
                .map(|part| part.narrow(self, cx, connection, &mut select))
                .transpose()?;
            let Select { name, statement, unique_key } = select;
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
                    if let (Some(Part { bounds: Some(bounds), .. }), Some(rising)) =
                        (&mut part, rising)
                        && !bounds.admit(&page.cell(row, rising))?
                    {
                        return Ok(());
                    }
                    dump.push((0..page.width()).map(|column| page.cell(row, column)))
                })
            })?;
            dump.finish(name, unique_key).map(Some)
        })
    }

    fn fresh(
        &self,
        cx: &Context,
        key: &[String],
        part: Option<&mut Part<'_>>,
    ) -> Result<Option<Vec<Piece>>> {
        let location = self.database.location();
        match (self.dump(cx, key, part), &self.what) {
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
}

/// An incremental read.
struct Part<'a> {
    rule: &'a Incremental,
    wants: &'a Wants,
    bounds: Option<Bounds>,
}

impl Part<'_> {
    /// Settles the bounds, lets the database pass over old rows, and gives the rising column's position.
    fn narrow(
        &mut self,
        of: &Selection,
        cx: &Context,
        connection: &mut Connection,
        select: &mut Select,
    ) -> Result<usize> {
        let Statement { sql, values } = &mut select.statement;
        let fields = Query::prepare(connection, sql, values)?.fields;
        let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
        let at = names::find("incremental", &self.rule.column, &names)?;
        let selection = format!("{} {} {values:?}", of.database.location(), select.name);
        let next = || {
            Bounds::next(cx, self.rule, &selection, select.unique_key == [names[at]], self.wants)
        };
        let bounds = self.bounds.take().map_or_else(next, Ok)?;
        // SQLite would compare moments by their spelling, so there `Bounds::admit` has to see them all.
        let kind = match (fields[at].kind, of.database.backend()) {
            (ColumnType::Integer { .. }, _) => Some(ColumnType::INTEGER),
            (ColumnType::Date | ColumnType::Timestamp { .. }, Backend::Postgres) => {
                Some(ColumnType::TIMESTAMP)
            }
            (ColumnType::Instant { .. }, Backend::Postgres) => Some(ColumnType::INSTANT),
            _ => None,
        };
        if let Some(Ok(from)) =
            kind.zip(bounds.from.clone()).map(|(kind, from)| fit(kind, Cell::Text(from.into())))
        {
            values.push(from);
            let (column, number) = (table::quote(names[at]), values.len());
            *sql = format!(
                "SELECT * FROM ({sql}\n) q WHERE q.{column} >= ${number} OR q.{column} IS NULL"
            );
        }
        self.bounds = Some(bounds);
        Ok(at)
    }
}

impl Supply for Selection {
    fn fetch(&self, cx: &Context, key: &[String]) -> Result<Option<Vec<Piece>>> {
        self.fresh(cx, key, None)
    }

    fn choose(
        &self,
        cx: &Context,
        options: &ReadOptions,
        wants: &Wants,
        manifest: &mut Manifest,
    ) -> Result<Option<Vec<Piece>>> {
        let mut part = options.incremental.as_ref().map(|rule| Part { rule, wants, bounds: None });
        let pieces = self.fresh(cx, &options.key, part.as_mut())?;
        if let Some(Part { rule, bounds: Some(bounds), .. }) = part {
            bounds.pin(&rule.column, &mut manifest.notes, &mut manifest.detail)?;
        }
        Ok(pieces)
    }

    fn fetch_again(
        &self,
        cx: &Context,
        options: &ReadOptions,
        pinned: &Manifest,
    ) -> Result<Vec<Piece>> {
        let (wants, bounds) = (&Wants::default(), Bounds::of(pinned)?);
        let rule = options.incremental.as_ref().filter(|_| bounds.is_some());
        let mut part = rule.map(|rule| Part { rule, wants, bounds });
        Ok(self.dump(cx, &options.key, part.as_mut())?.into_iter().collect())
    }
}
