//! Reading and writing rows in SQLite. The transaction holds the file's only write lock, so what a
//! lookup has seen stays true, and rows need no versions.

use batch_core::{Error, Result, schema::Fold, store::MemoryLimit};
use batch_repository::Connection;

use super::{
    Sqlite,
    raw::{Statement, StatementCache, UniqueViolation},
};
use crate::{
    Cell,
    record::Grid,
    sql::{
        catalog::{Table, TableColumn, joined},
        dialect::{Dialect, LookupBy, Pages, Plan, Rows, RowsDropped, Store, source_of},
    },
};

/// More rows to a statement gain nothing.
const STATEMENT_ROWS: usize = 64;
const MOST_PARAMETERS: usize = 32_766;
/// In KB, for the pages of further indexes. A page that does not stay is written to the log and read
/// back for nearly every row.
const INDEX_CACHE: usize = 64 << 10;

pub(super) struct SqliteStore<'c> {
    statements: StatementCache<'c, (*const Plan, StatementId)>,
    /// Whether the cache has been enlarged in this transaction.
    has_room: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum StatementId {
    Cache,
    Range,
    Lookup {
        rows: usize,
    },
    /// Like `Lookup`, for columns that may have no index. It reads the table at most once.
    Search {
        rows: usize,
    },
    Insert {
        rows: usize,
    },
    Update,
    Delete,
}

/// Full statements of rows, and then single ones, each with that number of rows.
fn portions(numbers: &[usize], width: usize) -> impl Iterator<Item = (usize, &[usize])> {
    let full = (MOST_PARAMETERS / width).clamp(1, STATEMENT_ROWS);
    let (most, rest) = numbers.split_at(numbers.len() - numbers.len() % full);
    [(full, most), (1, rest)].into_iter().filter(|(_, numbers)| !numbers.is_empty())
}

impl<'c> SqliteStore<'c> {
    pub(super) fn new(connection: &'c mut Connection) -> Self {
        Self { statements: StatementCache::new(connection), has_room: false }
    }

    fn statement(&mut self, plan: &Plan, id: StatementId) -> Result<&mut Statement> {
        self.statements.statement((plan, id), || sql(plan, id))
    }

    /// Without further indexes each page is written once, and a large cache would only take memory.
    fn make_room(&mut self, plan: &Plan) -> Result<()> {
        if plan.table.flags.indexed && !self.has_room {
            self.statement(plan, StatementId::Cache)?.begin().execute()?;
            self.has_room = true;
        }
        Ok(())
    }
}

impl Store for SqliteStore<'_> {
    fn connection(&mut self) -> &mut Connection {
        self.statements.connection
    }

    fn lookup(&mut self, plan: &Plan, probe: LookupBy<'_>, limit: MemoryLimit) -> Result<Grid> {
        let mut pages = Pages::limited(probe.most_rows(), limit);
        match probe {
            LookupBy::Range(keys) => {
                let mut execution = self.statement(plan, StatementId::Range)?.begin();
                execution.bind(Cell::Integer(*keys.start()));
                execution.bind(Cell::Integer(*keys.end()));
                execution.read(&mut pages)?;
            }
            LookupBy::Keys(Rows { grid, numbers }) => {
                let statements: Vec<_> = if has_unique_index(plan) {
                    let portions = portions(numbers, plan.key + 1);
                    portions
                        .flat_map(|(rows, all)| {
                            all.chunks(rows).map(move |some| (StatementId::Lookup { rows }, some))
                        })
                        .collect()
                } else {
                    let portions = numbers.chunks(MOST_PARAMETERS / (plan.key + 1));
                    portions.map(|some| (StatementId::Search { rows: some.len() }, some)).collect()
                };
                for (id, numbers) in statements {
                    let mut execution = self.statement(plan, id)?.begin();
                    for &row in numbers {
                        execution.bind(Cell::Integer(row as i64));
                        (0..plan.key).for_each(|at| execution.bind(grid.cell(row, at)));
                    }
                    execution.read(&mut pages)?;
                }
            }
        }
        Ok(pages.into_grid())
    }

    fn insert(&mut self, plan: &Plan, Rows { grid, numbers }: Rows<'_>) -> Result<()> {
        self.make_room(plan)?;
        let width = plan.columns.len();
        for (rows, numbers) in portions(numbers, width) {
            let statement = self.statement(plan, StatementId::Insert { rows })?;
            for numbers in numbers.chunks(rows) {
                let mut execution = statement.begin();
                for &row in numbers {
                    (0..width).for_each(|at| execution.bind(grid.cell(row, at)));
                }
                RowsDropped::check(execution.execute()?, rows)?;
            }
        }
        Ok(())
    }

    fn update(&mut self, plan: &Plan, Rows { grid, numbers }: Rows<'_>, _: &[u32]) -> Result<()> {
        self.make_room(plan)?;
        let statement = self.statement(plan, StatementId::Update)?;
        for &row in numbers {
            let mut execution = statement.begin();
            (plan.key..plan.columns.len())
                .chain(0..plan.key)
                .for_each(|at| execution.bind(grid.cell(row, at)));
            RowsDropped::check(execution.execute()?, 1)?;
        }
        Ok(())
    }

    fn delete(
        &mut self,
        plan: &Plan,
        Rows { grid, numbers }: Rows<'_>,
        limit: MemoryLimit,
    ) -> Result<Grid> {
        let statement = self.statement(plan, StatementId::Delete)?;
        let mut pages = Pages::limited(numbers.len(), limit);
        for &row in numbers {
            let mut execution = statement.begin();
            (0..plan.key).for_each(|at| execution.bind(grid.cell(row, at)));
            execution.read(&mut pages)?;
        }
        Ok(pages.into_grid())
    }

    fn delete_at(
        &mut self,
        table: &Table,
        _: i64,
        addresses: &[String],
        limit: MemoryLimit,
    ) -> Result<Grid> {
        let (name, columns) =
            (table.name.quoted(), joined(table.columns.iter().map(TableColumn::quoted), ", "));
        let sql = format!(
            "DELETE FROM {name} WHERE _rowid_ IN ({}) RETURNING {columns}",
            addresses.join(", ")
        );
        let mut pages = Pages::limited(addresses.len(), limit);
        Sqlite.read(self.connection(), &sql, &[], &mut pages).map(|()| pages.into_grid())
    }

    fn is_reference_violation(&self, error: &Error) -> bool {
        error.to_string().contains("FOREIGN KEY constraint failed")
    }

    fn is_unique_violation(&self, error: &Error) -> bool {
        source_of::<UniqueViolation>(error).is_some()
    }
}

/// The clause that keeps the table's own `ON CONFLICT` from replacing or skipping a row.
///
/// A trigger's statements inherit it, so with triggers it is given only where it is needed. Without
/// them, `FAIL` saves the statement's journal: what fails is rolled back anyway.
fn resolution(plan: &Plan) -> &'static str {
    match plan.table.flags {
        flags if !flags.triggers => "OR FAIL",
        flags if flags.resolves_conflicts => "OR ABORT",
        _ => "",
    }
}

/// Whether a unique index has no columns but those of the key.
fn has_unique_index(plan: &Plan) -> bool {
    let is_in_key = |name: &String| plan.position(name).is_some_and(|at| at < plan.key);
    plan.table.uniques.iter().any(|unique| !unique.is_empty() && unique.iter().all(is_in_key))
}

fn collation(column: &TableColumn) -> &'static str {
    match column.fold {
        Fold::AsciiCase => "NOCASE",
        Fold::TrailingSpaces => "RTRIM",
        Fold::Exact | Fold::Case => "BINARY",
    }
}

/// That each part of the key equals `value` for its position, as its index compares them.
fn has_key(plan: &Plan, table: &str, value: impl Fn(usize) -> String) -> String {
    let parts = plan.key_columns().iter().enumerate().map(|(at, column)| {
        let equal =
            format!("{table}{} = {} COLLATE {}", column.quoted(), value(at), collation(column));
        let indexed = super::widen::indexed_condition(&plan.table, column, &value(at));
        joined(indexed.into_iter().chain([equal]), " AND ")
    });
    joined(parts, " AND ")
}

fn values(rows: usize, width: usize) -> String {
    vec![format!("({})", vec!["?"; width].join(",")); rows].join(",")
}

fn sql(plan: &Plan, id: StatementId) -> String {
    let (name, from) = (plan.table.name.quoted(), Sqlite.only(&plan.table));
    let list = |columns: &[TableColumn]| joined(columns.iter().map(TableColumn::quoted), ", ");
    let readable = |column| format!(", {}", Sqlite.readable(column));
    let found = || String::from_iter(plan.columns[plan.key..].iter().map(readable));
    let has_bound_key = || has_key(plan, "", |_| "?".to_owned());
    match id {
        StatementId::Cache => format!("PRAGMA cache_size = -{INDEX_CACHE}"),
        StatementId::Range => {
            let key = plan.columns[0].quoted();
            format!("SELECT t.{key}, NULL{} FROM {from} t WHERE t.{key} BETWEEN ? AND ?", found())
        }
        StatementId::Lookup { rows } => format!(
            "SELECT v.column1, NULL{} FROM (VALUES {}) v CROSS JOIN {from} t ON {}",
            found(),
            values(rows, plan.key + 1),
            has_key(plan, "t.", |at| format!("v.column{}", at + 2)),
        ),
        // SQLite makes an index on the matching rows, which keep their columns' affinities.
        StatementId::Search { rows } => {
            let key = || plan.key_columns().iter().enumerate();
            let stored = |column: &TableColumn| {
                format!("t.{} COLLATE {}", column.quoted(), collation(column))
            };
            let values_read = plan.columns[plan.key..].iter().enumerate();
            format!(
                "WITH \"wanted keys\" AS MATERIALIZED (VALUES {values}), \
                 \"matching rows\" AS MATERIALIZED (SELECT {named}{read} FROM {from} t \
                     WHERE ({stored}) IN (SELECT {wanted} FROM \"wanted keys\")) \
                 SELECT v.column1, NULL{found} FROM \"wanted keys\" v CROSS JOIN \"matching rows\" m ON {equal}",
                values = values(rows, plan.key + 1),
                named =
                    joined(key().map(|(at, column)| format!("{} AS k{at}", stored(column))), ", "),
                read = String::from_iter(
                    values_read
                        .clone()
                        .map(|(at, column)| format!("{} AS c{at}", readable(column)))
                ),
                stored = joined(key().map(|(_, column)| stored(column)), ", "),
                wanted = joined(key().map(|(at, _)| format!("column{}", at + 2)), ", "),
                found = String::from_iter(values_read.map(|(at, _)| format!(", m.c{at}"))),
                equal =
                    joined(key().map(|(at, _)| format!("m.k{at} = v.column{}", at + 2)), " AND "),
            )
        }
        StatementId::Insert { rows } => {
            let (columns, values) = (list(&plan.columns), values(rows, plan.columns.len()));
            format!("INSERT {} INTO {name} ({columns}) VALUES {values}", resolution(plan))
        }
        StatementId::Update => {
            let assignments = plan.updatable().map(|(_, column)| column.quoted() + " = ?");
            let set = joined(assignments, ", ");
            format!("UPDATE {} {name} SET {set} WHERE {}", resolution(plan), has_bound_key())
        }
        StatementId::Delete => {
            let columns = list(&plan.table.columns);
            format!("DELETE FROM {name} WHERE {} RETURNING {columns}", has_bound_key())
        }
    }
}
