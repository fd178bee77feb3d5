//! A table or a query as an input. It is read whole in one transaction, never by offset.

mod increment;
mod one_pass;
mod query;
mod ranges;

use std::any::Any;

use batch_core::{
    Context, Error, Result, Template,
    connector::{Notice, Requirements},
    ledger::Manifest,
};
use batch_repository::{Connection, Database};

use self::{increment::Increment, query::SourceQuery};
use crate::{
    Cell, ReadOptions,
    format::{Form, InputFile, RecordBuffer},
    input::{
        Fetched, Provider, ReadPlan, Records, Written,
        pin::{SourceKeys, SourceKeysWriter, needs_all_keys},
    },
    schema::names,
    sql::{
        catalog::names_of,
        dialect::{Query, Statement},
    },
};

/// Methods that make sources from a [`Database`].
pub trait Sources {
    /// The rows of a table or view, in the order of the source's key or else of the primary key.
    fn table<T>(&self, name: impl Into<Template>) -> Records<T>;

    /// The rows of one `SELECT`, in the order that it returns them. `:name` is bound to a parameter
    /// or published value.
    fn query<T>(&self, sql: impl Into<String>) -> Records<T>;
}

impl Sources for Database {
    fn table<T>(&self, name: impl Into<Template>) -> Records<T> {
        Records::new(DatabaseSource {
            database: self.clone(),
            selected: Selected::Table(name.into()),
        })
    }

    fn query<T>(&self, sql: impl Into<String>) -> Records<T> {
        Records::new(DatabaseSource {
            database: self.clone(),
            selected: Selected::Query(sql.into()),
        })
    }
}

struct DatabaseSource {
    database: Database,
    selected: Selected,
}

enum Selected {
    Table(Template),
    Query(String),
}

impl DatabaseSource {
    /// Runs `work` in one transaction. Returns None if the table or its database does not exist.
    fn read<T>(
        &self,
        cx: &Context,
        key: &[String],
        work: impl FnOnce(&mut Connection, &SourceQuery) -> Result<T>,
    ) -> Result<Option<T>> {
        if !self.database.exists() {
            return Ok(None);
        }
        self.database.read(|connection| {
            let source = match &self.selected {
                Selected::Table(name) => {
                    SourceQuery::of_table(&self.database, connection, &cx.render(name)?, key)?
                }
                Selected::Query(sql) => Some(SourceQuery::of_query(&self.database, sql, cx)?),
            };
            let Some(source) = source else { return Ok(None) };
            source.dialect().make_scans_repeatable(connection)?;
            work(connection, &source).map(Some)
        })
    }

    /// Like `read`, for a fresh pin, which needs the table to be there.
    fn read_fresh<T>(
        &self,
        cx: &Context,
        key: &[String],
        work: impl FnOnce(&mut Connection, &SourceQuery) -> Result<T>,
    ) -> Result<T> {
        let location = self.database.location();
        match (self.read(cx, key, work), &self.selected) {
            (Ok(Some(done)), _) => Ok(done),
            (Ok(None), Selected::Table(name)) => {
                Err(Error::invalid(format!("{location} has no table {}", cx.render(name)?)))
            }
            (Ok(None), Selected::Query(_)) => {
                Err(Error::invalid(format!("{location} does not exist")))
            }
            // A query that divides by zero says nothing about any one record.
            (Err(Error::BadRecord(problem)), _) => Err(Error::Failed(problem)),
            (Err(error), _) => Err(error),
        }
    }
}

/// Copies the source's rows to a temporary file, or only those that `increment` admits.
fn read_rows(
    cx: &Context,
    connection: &mut Connection,
    source: &SourceQuery,
    mut increment: Option<&mut Increment>,
    form: Form,
) -> Result<RecordBuffer> {
    let narrowed =
        increment.as_mut().map(|increment| increment.begin(connection, source)).transpose()?;
    let statement = narrowed.as_ref().map_or(&source.statement, |(statement, _)| statement);
    let query = Query::prepare(connection, &statement.sql, &statement.values)?;
    let mut buffer = RecordBuffer::new(cx, &query.fields)?.in_form(form);
    query.run(connection, |page| {
        cx.notify(Notice::Pinning { done: buffer.length(), total: None });
        cx.stop.check()?;
        (0..page.len()).try_for_each(|row| {
            if let (Some(increment), Some((_, rising))) = (&mut increment, &narrowed)
                && !increment.admit(&page.cell(row, *rising))?
            {
                return Ok(());
            }
            buffer.push((0..page.width()).map(|column| page.cell(row, column)))
        })
    })?;
    Ok(buffer)
}

fn finish(buffer: RecordBuffer, source: &SourceQuery) -> Result<Vec<InputFile>> {
    let unique_key =
        source.table.as_ref().map(|table| table.primary_key.clone()).unwrap_or_default();
    Ok(vec![buffer.finish(source.name.to_owned(), unique_key)?])
}

/// The keys of all the source's rows. `observe` sees each part of a key, with the position of its
/// column.
fn source_keys(
    cx: &Context,
    connection: &mut Connection,
    source: &SourceQuery,
    key: &[String],
    mut observe: impl FnMut(usize, &Cell<'_>),
) -> Result<SourceKeys> {
    let Statement { sql, values } = &source.statement;
    let fields = Query::prepare(connection, sql, values)?.fields;
    let names = names_of(&fields);
    let positions = key.iter().map(|name| names::find("the key", name, &names));
    let positions = positions.collect::<Result<Vec<_>>>()?;
    let columns: Vec<_> =
        positions.iter().map(|at| format!("q.{}", source.dialect().quote(names[*at]))).collect();
    let sql = format!("SELECT {} FROM ({sql}\n) q", columns.join(", "));
    let mut keys = SourceKeysWriter::new(cx);
    Query::prepare(connection, &sql, values)?.run(connection, |page| {
        for row in 0..page.len() {
            let parts = || (0..page.width()).map(|part| page.cell(row, part));
            positions.iter().zip(parts()).for_each(|(at, part)| observe(*at, &part));
            keys.push(parts())?;
        }
        cx.stop.check()
    })?;
    keys.finish()
}

impl Provider for DatabaseSource {
    fn fetch(
        &self,
        cx: &Context,
        options: &ReadOptions,
        requirements: &Requirements,
    ) -> Result<Option<Fetched>> {
        let Some(rule) = &options.incremental else {
            return self.read_fresh(cx, &options.key, |connection, source| {
                Ok(Some(
                    finish(read_rows(cx, connection, source, None, Form::Typed)?, source)?.into(),
                ))
            });
        };
        let mut fetched = Fetched::default();
        let mut increment = self.read_fresh(cx, &options.key, |connection, source| {
            Increment::plan(cx, connection, source, rule, requirements)
        })?;
        increment.settle(cx, &self.database)?;
        let key = if options.key.is_empty() { &requirements.key } else { &options.key };
        let files = self.read_fresh(cx, &options.key, |connection, source| {
            let mut buffer = read_rows(cx, connection, source, Some(&mut increment), Form::Typed)?;
            if !key.is_empty() && needs_all_keys(cx, &requirements.options) {
                // The key's fields get the types that hold all keys, not only the increment's.
                let observe = |at, part: &Cell<'_>| buffer.observe(at, part);
                fetched.source_keys = Some(source_keys(cx, connection, source, key, observe)?);
            }
            finish(buffer, source)
        })?;
        increment.pin(&mut fetched).map(|()| Some(Fetched { files, ..fetched }))
    }

    fn write_draft(
        &self,
        cx: &Context,
        key: &[String],
        writer: &dyn Any,
    ) -> Result<Option<Written>> {
        writer.downcast_ref().map_or(Ok(None), |writer| one_pass::write(cx, self, key, writer))
    }

    fn fetch_again(
        &self,
        cx: &Context,
        options: &ReadOptions,
        pinned: &Manifest,
    ) -> Result<Vec<InputFile>> {
        let increment = options.incremental.as_ref().map(|rule| Increment::pinned(rule, pinned));
        let mut increment = increment.transpose()?.flatten();
        let plan = ReadPlan::of(pinned).ok();
        let form = plan.and_then(|plan| Some(plan.parts.first()?.layout.form)).unwrap_or_default();
        let files = self.read(cx, &options.key, |connection, source| {
            finish(read_rows(cx, connection, source, increment.as_mut(), form)?, source)
        })?;
        Ok(files.unwrap_or_default())
    }

    fn shared_bound(&self, cx: &Context, options: &ReadOptions) -> Result<Option<String>> {
        if options.incremental.is_none() {
            return Ok(None);
        }
        let selection = match &self.selected {
            Selected::Table(name) => cx.render(name)?,
            Selected::Query(sql) => {
                format!("{:?}", Statement::single(sql, self.database.backend(), cx)?.values)
            }
        };
        Ok(Some(format!("{} {selection}", self.database.location())))
    }

    fn fetch_keys(&self, cx: &Context, key: &[String]) -> Result<Option<SourceKeys>> {
        self.read(cx, &[], |connection, source| source_keys(cx, connection, source, key, |_, _| ()))
    }
}
