//! Reading tables and queries, on either database.

use batch_core::{
    Result,
    schema::{ColumnType, Field},
    store::MemoryLimit,
};
use batch_repository::{Connection, database_error};
use diesel::connection::SimpleConnection;

use super::{
    open_store,
    plan::Plan,
    store::{FOUND_VALUES, LookupBy, Rows},
};
use crate::{
    Cell, key,
    record::Grid,
    sql::{
        catalog::{Table, TableName, as_kind},
        dialect,
    },
};

const PAGE_ROWS: usize = 2_048;
const PAGE_BYTES: usize = 1 << 20;

/// The table or view of this name, if there is one.
pub(crate) fn describe(connection: &mut Connection, name: &TableName) -> Result<Option<Table>> {
    dialect::of(connection).describe(connection, name)
}

/// For each key, whether a row of the table has it in the columns named `key`.
pub(crate) fn present(
    connection: &mut Connection,
    table: &Table,
    key: &[String],
    keys: &[impl AsRef<[u8]>],
) -> Result<Vec<bool>> {
    let mut present = vec![false; keys.len()];
    let (_, found) = rows_by_key(connection, table, key, &[], keys, MemoryLimit::NONE)?;
    found.into_iter().for_each(|at| present[at] = true);
    Ok(present)
}

/// The given columns of the rows that have one of `keys`, and for each row the position of its key.
pub(crate) fn rows_by_key(
    connection: &mut Connection,
    table: &Table,
    key: &[String],
    columns: &[usize],
    keys: &[impl AsRef<[u8]>],
    limit: MemoryLimit,
) -> Result<(Grid, Vec<usize>)> {
    let mut plan = Plan::of_key(table.clone(), key)?;
    plan.columns.extend(columns.iter().map(|at| table.columns[*at].clone()));
    let (mut grid, mut asked) = (Grid::new(key.len(), keys.len()), Vec::new());
    for (at, bytes) in keys.iter().enumerate().filter(|(_, bytes)| key::is_whole(bytes.as_ref())) {
        if plan.push_key(&mut grid, bytes.as_ref()) {
            asked.push(at);
        }
    }
    let numbers: Vec<_> = (0..grid.len()).collect();
    let probe = LookupBy::Keys(Rows { grid: &grid, numbers: &numbers });
    let found = open_store(connection).lookup(&plan, probe, limit)?;
    let mut rows = Grid::new(columns.len(), found.len());
    for row in 0..found.len() {
        rows.push_row();
        for (at, column) in plan.columns[plan.key..].iter().enumerate() {
            rows.set(row, at, &as_kind(column.kind, &found.cell(row, FOUND_VALUES + at)));
        }
    }
    Ok((rows, (0..found.len()).map(|row| asked[integer(&found, row, 0) as usize]).collect()))
}

/// A `SELECT` whose `$1`, `$2` and so on are bound values.
pub(crate) struct Query<'a> {
    /// The fields of the result. A computed column in SQLite has the kind `Any`.
    pub(crate) fields: Vec<Field>,
    sql: String,
    parameters: &'a [Cell<'a>],
}

impl<'a> Query<'a> {
    /// Finds the query's fields without running it.
    pub(crate) fn prepare(
        connection: &mut Connection,
        sql: &str,
        parameters: &'a [Cell<'a>],
    ) -> Result<Self> {
        let (fields, sql) = dialect::of(connection).prepare(connection, sql, parameters)?;
        Ok(Self { fields, sql, parameters })
    }

    /// Hands the rows to `each`, a page at a time. A value in SQLite that does not fit its field's
    /// kind comes as it is stored.
    pub(crate) fn run(
        &self,
        connection: &mut Connection,
        mut each: impl FnMut(Grid) -> Result<()>,
    ) -> Result<()> {
        let dialect = dialect::of(connection);
        let mut pages = Pages::streamed(&mut each);
        pages.kinds = self.fields.iter().map(|field| field.kind).collect();
        dialect.read(connection, &self.sql, self.parameters, &mut pages)?;
        pages.flush()
    }
}

/// The whole result of SQL that is our own.
pub(crate) fn select(connection: &mut Connection, sql: &str, bound: &[Cell<'_>]) -> Result<Grid> {
    let mut pages = Pages::of_about(64);
    dialect::of(connection).read(connection, sql, bound, &mut pages)?;
    Ok(pages.into_grid())
}

/// Runs SQL that is our own, and hands its rows to `each`, a page at a time.
pub(crate) fn stream(
    connection: &mut Connection,
    sql: &str,
    each: impl FnMut(Grid) -> Result<()>,
) -> Result<()> {
    Query { fields: Vec::new(), sql: sql.to_owned(), parameters: &[] }.run(connection, each)
}

/// Runs statements that have neither parameters nor a result.
pub(crate) fn execute_batch(connection: &mut Connection, sql: &str) -> Result<()> {
    connection.batch_execute(sql).map_err(database_error)
}

pub(crate) fn has_rows(connection: &mut Connection, table: &Table) -> Result<bool> {
    let sql = format!("SELECT 1 FROM {} LIMIT 1", table.name.quoted());
    Ok(select(connection, &sql, &[])?.len() > 0)
}

pub(crate) fn count_rows(connection: &mut Connection, table: &Table) -> Result<u64> {
    let sql = format!("SELECT count(*) FROM {}", table.name.quoted());
    Ok(integer(&select(connection, &sql, &[])?, 0, 0) as u64)
}

/// A value that our own SQL makes an integer.
#[inline]
pub(crate) fn integer(grid: &Grid, row: usize, column: usize) -> i64 {
    if let Cell::Integer(number) = grid.cell(row, column) { number } else { 0 }
}

/// Collects a query's result value by value, as one grid or as a stream of pages.
pub(crate) struct Pages<'a> {
    grid: Grid,
    rows: usize,
    /// How many rows a grid has room for at first.
    room: usize,
    bytes: usize,
    /// It bounds what the result takes beyond the `room` that it was expected to need.
    limit: MemoryLimit,
    /// The kinds of the result's columns, if they are known. SQLite's values are put into them.
    pub(super) kinds: Vec<ColumnType>,
    each: Option<&'a mut dyn FnMut(Grid) -> Result<()>>,
}

impl<'a> Pages<'a> {
    /// Holds a whole result, of about `room` rows.
    pub(super) fn of_about(room: usize) -> Self {
        Self::limited(room, MemoryLimit::NONE)
    }

    /// Like `of_about`, for the rows that a chunk reads back.
    pub(super) fn limited(room: usize, limit: MemoryLimit) -> Self {
        Self {
            grid: Grid::default(),
            rows: 0,
            room,
            bytes: 0,
            limit,
            kinds: Vec::new(),
            each: None,
        }
    }

    pub(super) fn streamed(each: &'a mut dyn FnMut(Grid) -> Result<()>) -> Self {
        Self { each: Some(each), ..Self::of_about(64) }
    }

    #[inline(always)]
    pub(super) fn start_row(&mut self, width: usize) -> Result<()> {
        if self.each.is_some() && (self.rows >= PAGE_ROWS || self.bytes >= PAGE_BYTES) {
            self.flush()?;
        }
        self.limit.check(self.bytes.saturating_sub(self.room * width * 16), self.rows)?;
        if self.rows == 0 {
            let page = || PAGE_ROWS.min(PAGE_BYTES / 16 / width.max(1));
            self.grid = Grid::new(width, if self.each.is_some() { page() } else { self.room });
        }
        self.rows = self.grid.push_row() + 1;
        self.bytes += width * 16;
        Ok(())
    }

    /// Sets a value of the last row, which took `bytes` bytes to send.
    #[inline(always)]
    pub(crate) fn set(&mut self, column: usize, cell: &Cell<'_>, bytes: usize) {
        self.bytes += bytes;
        self.grid.set(self.rows - 1, column, cell);
    }

    /// Like `set`, for a value that may be of any type.
    #[inline(always)]
    #[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
    pub(super) fn set_loose(&mut self, column: usize, cell: Cell<'_>, bytes: usize) {
        match self.kinds.get(column) {
            Some(kind) => self.set(column, &as_kind(*kind, &cell), bytes),
            None => self.set(column, &cell, bytes),
        }
    }

    /// Hands over the current page.
    pub(crate) fn flush(&mut self) -> Result<()> {
        let Some(each) = self.each.as_mut().filter(|_| self.rows > 0) else { return Ok(()) };
        (self.rows, self.bytes) = (0, 0);
        each(std::mem::take(&mut self.grid))
    }

    pub(crate) fn into_grid(self) -> Grid {
        self.grid
    }
}

#[cfg(test)]
mod tests {
    use batch_repository::TestDatabase;

    use super::*;

    #[test]
    fn a_query_tells_its_fields_and_comes_in_pages() {
        TestDatabase::each(|test| {
            test.execute(
                "CREATE TABLE t (id integer PRIMARY KEY, amount numeric, day date, at time); \
                 WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000) \
                 INSERT INTO t SELECT i, 1.25, '2031-01-02', '09:30:00' FROM n",
            );
            let read = |least: i64| {
                let bound = [Cell::Date(22_281), Cell::Integer(least)];
                let sql = "SELECT * FROM t WHERE id >= $2 AND day = $1 ORDER BY id DESC;";
                let mut pages = Vec::new();
                let fields = test.database().read(|connection| {
                    let query = Query::prepare(connection, sql, &bound)?;
                    let keep = |page| {
                        pages.push(page);
                        Ok(())
                    };
                    query.run(connection, keep).map(|()| query.fields)
                });
                (fields.unwrap(), pages)
            };
            let (fields, pages) = read(2);
            let named: Vec<_> =
                fields[1..].iter().map(|field| format!("{} {}", field.name, field.kind)).collect();
            assert_eq!(named, ["amount decimal", "day date", "at text"]);
            assert_eq!(pages.iter().map(Grid::len).collect::<Vec<_>>(), [2048, 2048, 903]);
            let first = [0, 1, 2, 3].map(|at| pages[0].cell(0, at));
            let amount = Cell::Decimal(crate::Decimal::new(125, 2));
            assert_eq!(
                first,
                [Cell::Integer(5000), amount, Cell::Date(22_281), Cell::text("09:30:00")]
            );
            let (same_fields, no_pages) = read(9999);
            assert_eq!((same_fields, no_pages.len()), (fields, 0));
        });
    }

    #[test]
    fn keys_are_found_by_their_bytes() {
        TestDatabase::each(|test| {
            test.execute("CREATE TABLE t (day date, n int, PRIMARY KEY (day, n)); INSERT INTO t VALUES ('1970-01-02', 7)");
            let keys = [Cell::Null, Cell::text("x"), Cell::Integer(7), Cell::Integer(8)].map(|n| {
                let mut bytes = Vec::new();
                [Cell::Date(1), n]
                    .iter()
                    .for_each(|part| key::push(&mut bytes, part, Default::default()));
                bytes
            });
            let database = test.database();
            let found = database.read(|connection| {
                let table =
                    describe(connection, &TableName::parse("t", database.backend())?)?.unwrap();
                present(connection, &table, &table.primary_key, &keys)
            });
            assert_eq!(found.unwrap(), [false, false, true, false]);
        });
    }
}
