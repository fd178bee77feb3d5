//! A user's SQL as a task.

use std::time::Instant;

use batch_core::{
    Context, Error, ExecutionContext, Result, Task,
    store::{Commit, Landed, Lease, Progress, Slot, Turn},
};
use batch_repository::{Connection, Database};
use sqlparser::{
    ast::{self, Expr, SelectItem, SetExpr},
    dialect::GenericDialect,
    parser::Parser,
};

use crate::{
    Cell, Tables, Values,
    sql::dialect::{self, Lexeme, Query, ScriptState, Statement, text},
    value::quoted,
};

/// These pragmas change SQLite for the whole process, and so would outlast their step.
const PROCESS_PRAGMAS: [&str; 4] =
    ["TEMP_STORE_DIRECTORY", "DATA_STORE_DIRECTORY", "SOFT_HEAP_LIMIT", "HARD_HEAP_LIMIT"];

/// Statements that run in the transaction that completes their step, and so take effect exactly
/// once. `:name` is bound to a parameter, and `:step.name` to a published value. What they set on
/// their connection ends with the step.
///
/// Made by [`Tables::script`](crate::Tables::script).
#[derive(Debug, Clone)]
#[must_use]
pub struct Script {
    pub(crate) database: Database,
    pub(crate) sql: String,
    /// Set if the last statement's row is published. Without names, those of its columns are taken.
    pub(crate) published: Option<Vec<String>>,
}

impl Script {
    /// Publishes the one row of the last statement, a `SELECT`, to later steps as `step.column`. If
    /// the statement returns no row, the values are NULL.
    pub fn publish(self) -> Self {
        self.publish_as::<String>([])
    }

    /// Like [`Self::publish`], but under these names instead of the columns' names.
    pub fn publish_as<N: Into<String>>(self, names: impl IntoIterator<Item = N>) -> Self {
        Self { published: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// The names that the script publishes, if they can be told without running it.
    pub fn published_names(&self) -> Option<Vec<String>> {
        match &self.published {
            Some(names) if names.is_empty() => {
                column_names(&text::one_line(self.statements().last()?))
            }
            names => Some(names.clone().unwrap_or_default()),
        }
    }

    /// The script's errors that can be found without its database.
    pub fn check(&self, values: &Values) -> Vec<Error> {
        let statements = self.statements();
        let empty = statements.is_empty().then(|| Error::invalid("there is no statement"));
        let refused = statements.iter().filter_map(|statement| check_allowed(statement).err());
        let unbound = text::check_sql(&self.sql, self.database.backend(), values);
        empty.into_iter().chain(refused).chain(unbound).collect()
    }

    fn statements(&self) -> Vec<Vec<Lexeme<'_>>> {
        text::statements(&self.sql, self.database.backend())
    }

    fn execute(&self, cx: &Context, connection: &mut Connection) -> Result<ExecutionContext> {
        let (statements, mut published) = (self.statements(), ExecutionContext::default());
        let (dialect, mut state) = (dialect::of(connection), ScriptState::default());
        for (number, lexemes) in (1..).zip(&statements) {
            let statement = Statement::bind(lexemes, cx)?;
            let names = self.published.as_ref().filter(|_| number == statements.len());
            let mut work = |connection: &mut Connection| {
                dialect.before_statement(connection, lexemes, &statement.sql, &mut state)?;
                match names {
                    Some(names) => {
                        only_row(connection, &statement, names).map(|row| published = row)
                    }
                    None => dialect.execute(connection, &statement.sql, &statement.values),
                }
            };
            let done = match cx.stop.deadline() {
                None => work(connection),
                Some(deadline) => {
                    (dialect.until(connection, deadline, &mut work)).map_err(|error| {
                        if Instant::now() >= deadline { Error::Stopped } else { error }
                    })
                }
            };
            let place = format!("statement {number}, {}", quoted(text::one_line(lexemes).trim()));
            done.map_err(|error| error.at(place))?;
        }
        Ok(published)
    }
}

impl Task for Script {
    fn fence(&self, cx: &Context, lease: &Lease, slot: Slot, seq: u64) -> Result<Option<Commit>> {
        self.database.fence(cx, lease, slot, seq)
    }

    fn run(
        &self,
        cx: &Context,
        lease: &Lease,
        progress: &Progress,
        turn: &mut dyn Turn,
    ) -> Result<Landed> {
        if let Some(error) = self.check(&Values::of(cx)).into_iter().next() {
            return Err(error);
        }
        let task = self.database.task(|connection, task| {
            task.completion.published = self.execute(cx, connection)?;
            Ok(())
        });
        task.run(cx, lease, progress, turn)
    }
}

/// Fails for a statement that cannot do in a step what it does in the database's shell.
fn check_allowed(statement: &[Lexeme<'_>]) -> Result<()> {
    let refuse = |what: &str, hint: &str| {
        Err(Error::invalid(format!("a step's SQL cannot have {what}")).with_hint(hint))
    };
    let one_transaction =
        "leave it out: all statements run in one transaction with the step's completion";
    let words: Vec<_> = text::words(statement).collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let uses_client = |pair: &[&str]| matches!(pair, ["FROM", "STDIN"] | ["TO", "STDOUT"]);
    match words[..] {
        ["ROLLBACK", "TO", ..] | ["ROLLBACK", _, "TO", ..] => Ok(()),
        [word @ ("BEGIN" | "START" | "COMMIT" | "END" | "ROLLBACK" | "ABORT"), ..]
        | [word @ "PREPARE", "TRANSACTION", ..] => refuse(word, one_transaction),
        ["COPY", ..] if words.windows(2).any(uses_client) => refuse(
            "COPY FROM STDIN or COPY TO STDOUT",
            "load or export the rows in a step that has `read` and `write`",
        ),
        _ => match text::pragma(statement) {
            Some((name, _)) if name == "WAL_CHECKPOINT" => {
                refuse("PRAGMA wal_checkpoint", one_transaction)
            }
            Some((name, Some(mode))) if name == "JOURNAL_MODE" && mode != "WAL" => {
                refuse("PRAGMA journal_mode", one_transaction)
            }
            Some((name, Some(_))) if PROCESS_PRAGMAS.contains(&name.as_str()) => refuse(
                &format!("PRAGMA {}", name.to_lowercase()),
                "leave it out: it would also change the steps that follow",
            ),
            _ => Ok(()),
        },
    }
}

fn only_row(
    connection: &mut Connection,
    statement: &Statement,
    names: &[String],
) -> Result<ExecutionContext> {
    connection.use_standard_formats()?;
    let query = Query::prepare(connection, &statement.sql, &statement.values)?;
    let columns: Vec<_> = query.fields.iter().map(|field| field.name.clone()).collect();
    let names = if names.is_empty() { &columns } else { names };
    let (width, wanted) = (columns.len(), names.len());
    if wanted != width {
        return Err(Error::failed(format!(
            "it has {width} columns, but {wanted} are to be published"
        )));
    }
    let (mut row, mut rows) = (vec![Cell::Null; width], 0);
    query.run(connection, |page| {
        rows += page.len();
        if rows > 1 {
            return Err(Error::failed("it gives more than one row to publish"));
        }
        row = (0..width).map(|column| page.cell(0, column).to_owned()).collect();
        Ok(())
    })?;
    let mut published = ExecutionContext::default();
    for (name, cell) in names.iter().zip(row) {
        match cell {
            Cell::Boolean(truth) => published.put(name, truth)?,
            Cell::Integer(number) => published.put(name, number)?,
            // JSON would pass a decimal through a float.
            other => published.put(name, other.to_text())?,
        }
    }
    Ok(published)
}

/// The names of a `SELECT`'s columns, if each is a plain name or has an alias. Only then do both
/// databases agree on them.
fn column_names(sql: &str) -> Option<Vec<String>> {
    let is_short = sql.len() <= 2_000;
    let parsed =
        is_short.then(|| Parser::new(&GenericDialect).with_recursion_limit(20).try_with_sql(sql));
    let ast::Statement::Query(query) = parsed?.ok()?.parse_statement().ok()? else { return None };
    let SetExpr::Select(select) = &*query.body else { return None };
    let name = |item: &SelectItem| match item {
        SelectItem::ExprWithAlias { alias: name, .. }
        | SelectItem::UnnamedExpr(Expr::Identifier(name)) => {
            Some(name.value.clone()).filter(|name| *name == name.to_lowercase())
        }
        _ => None,
    };
    select.projection.iter().map(name).collect()
}
