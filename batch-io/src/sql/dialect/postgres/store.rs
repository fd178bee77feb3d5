//! Reading and writing rows in PostgreSQL: a COPY, or one statement on an array for each column.

use std::{
    collections::{BTreeSet, HashMap},
    convert::Infallible,
};

use batch_core::{Error, Result, schema::ColumnType, store::MemoryLimit};
use batch_repository::{Connection, database_error};
use diesel::{
    RunQueryDsl,
    connection::DefaultLoadingMode,
    pg::PgRowByRowLoadingMode,
    result::{DatabaseErrorKind, Error as DieselError},
};

use super::{
    Postgres,
    raw::{self, Statement},
    sequence::Sequence,
    shape::Shape,
    wire::{self, Wire},
};
use crate::{
    Cell, fit,
    record::Grid,
    sql::{
        catalog::{Check, Conversion, Table, TableColumn, joined},
        dialect::{
            Dialect, LookupBy, Pages, Plan, Rows, RowsDropped, Store, execute_batch, integer,
            select, source_of,
        },
    },
};

const NOT_PERMITTED: &str = "42501";
const FOREIGN_KEY_VIOLATION: &str = "23503";
const UNIQUE_VIOLATION: &str = "23505";
const OUT_OF_RANGE: &str = "22003";
/// A trigger has changed a row that the same statement was yet to update.
const CHANGED_BY_TRIGGER: &str = "27000";

/// The temporary tables for the rows whose insert, or whose new references, are postponed.
const NEW_ROWS: &str = "pg_temp.batch_new_rows";
const UPDATED_ROWS: &str = "pg_temp.batch_updated_rows";

pub(super) struct PostgresStore<'c>(pub(super) &'c mut Connection);

/// The formats of the plan's columns, if its rows can be copied.
fn copied_as(plan: &Plan) -> Option<Vec<Wire>> {
    let types = plan.columns.iter().map(TableColumn::postgres);
    let wires = types.map(|native| native.copies().then(|| native.wire()));
    wires.collect::<Option<_>>().filter(|_| !plan.table.flags.rewritten)
}

fn column_list(plan: &Plan) -> String {
    joined(plan.columns.iter().map(TableColumn::quoted), ", ")
}

/// Whether the column is one by which a row refers to another of its table.
fn is_reference(plan: &Plan, column: &TableColumn) -> bool {
    plan.table.references.iter().any(|reference| reference.from.contains(&column.name))
}

fn all_readable(table: &Table) -> String {
    joined(table.columns.iter().map(|column| Postgres.readable(column)), ", ")
}

/// The version of a row of the table `t`, and the format in which it travels.
fn version(plan: &Plan) -> (String, Wire) {
    if plan.table.flags.indirect {
        // A view has no versions, and is only ever read.
        ("NULL".to_owned(), Wire::Xid)
    } else if plan.table.flags.hides_versions {
        // A digest of the values that were read serves as well, at a higher cost.
        let values = plan.columns[plan.key..].iter().map(|column| Postgres.readable(column));
        (format!("hashtext(ROW({})::text)", joined(values, ", ")), Wire::Int4)
    } else {
        ("t.xmin".to_owned(), Wire::Xid)
    }
}

/// Values to send, which a statement sees as the table `v`.
struct Arrays<'a> {
    plan: &'a Plan,
    rows: Rows<'a>,
    encoded: Vec<Vec<u8>>,
    list: Vec<String>,
}

impl<'a> Arrays<'a> {
    /// These columns of the rows, as `c0` and so on by their positions in the plan.
    fn new(plan: &'a Plan, rows: Rows<'a>, columns: impl IntoIterator<Item = usize>) -> Self {
        let mut arrays = Self { plan, rows, encoded: Vec::new(), list: Vec::new() };
        for at in columns {
            let wire = plan.columns[at].postgres().wire();
            let cells = rows.numbers.iter().map(|row| rows.grid.cell(*row, at));
            arrays.push(&format!("c{at}"), wire, cells);
        }
        arrays
    }

    /// Adds the rows' numbers, as `tag`.
    fn tagged(mut self) -> Self {
        let numbers = self.rows.numbers.iter().map(|row| Cell::Integer(*row as i64));
        self.push("tag", Wire::Int4, numbers);
        self
    }

    fn push<'c>(&mut self, name: &str, wire: Wire, cells: impl ExactSizeIterator<Item = Cell<'c>>) {
        self.encoded.push(wire.array(cells));
        // The subquery hides the array's length. A planner that knew it might choose to scan the
        // whole table for each chunk.
        let (number, item) = (self.encoded.len(), wire.name());
        self.list.push(format!("unnest((SELECT ${number}::{item}[])) AS {name}"));
    }

    fn table(&self) -> String {
        format!("(SELECT {}) v", self.list.join(", "))
    }

    /// A column, as the table's type.
    fn value(&self, at: usize) -> String {
        self.plan.columns[at].postgres().typed(&format!("v.c{at}"))
    }

    fn has_key(&self) -> String {
        let parts = self.plan.key_columns().iter().enumerate();
        let equal = parts.map(|(at, column)| {
            column.postgres().equals(&format!("t.{}", column.quoted()), &self.value(at))
        });
        joined(equal, " AND ")
    }

    fn bound_to(self, sql: String) -> Statement {
        raw::with_arrays(sql, self.encoded)
    }
}

impl PostgresStore<'_> {
    /// The result has about so many rows, if it has any.
    fn read(&mut self, query: Statement, rows: usize) -> Result<Grid> {
        let mut pages = Pages::of_about(rows);
        raw::read::<DefaultLoadingMode>(self.0, query, &mut pages)?;
        Ok(pages.into_grid())
    }

    /// Reads stored rows one at a time, since they may be too wide to be held all at once.
    fn read_stored(&mut self, query: Statement, mut pages: Pages<'_>) -> Result<Grid> {
        raw::read::<PgRowByRowLoadingMode>(self.0, query, &mut pages).map(|()| pages.into_grid())
    }

    fn write(&mut self, plan: &Plan, statement: Statement, rows: usize) -> Result<()> {
        let written = statement.execute(raw::inner(self.0));
        RowsDropped::check(written.map_err(|error| refusal(plan, error))?, rows)
    }

    fn insert_into(&mut self, plan: &Plan, table: &str, rows: Rows<'_>) -> Result<()> {
        let (all, count) = (0..plan.columns.len(), rows.numbers.len());
        let target = format!("{table} ({})", column_list(plan));
        if let Some(wires) = copied_as(plan) {
            let copied = raw::copy(self.0, target, |out| wire::write_rows(&wires, rows, out));
            return RowsDropped::check(copied.map_err(|error| refusal(plan, error))?, count);
        }
        let arrays = Arrays::new(plan, rows, all.clone());
        let values = joined(all.map(|at| arrays.value(at)), ", ");
        let sql = format!(
            "INSERT INTO {target} OVERRIDING SYSTEM VALUE SELECT {values} FROM {}",
            arrays.table()
        );
        self.write(plan, arrays.bound_to(sql), count)
    }

    /// Adds rows to a temporary table that has the plan's columns.
    fn postpone(&mut self, plan: &Plan, table: &str, rows: Rows<'_>) -> Result<()> {
        self.create_like(plan, table)?;
        self.insert_into(plan, table, rows)
    }

    fn create_like(&mut self, plan: &Plan, table: &str) -> Result<()> {
        let (columns, name) = (column_list(plan), plan.table.name.quoted());
        execute_batch(
            self.0,
            &format!(
                "CREATE TEMP TABLE IF NOT EXISTS {table} ON COMMIT DROP AS SELECT {columns} FROM {name} WITH NO DATA"
            ),
        )
    }

    /// The positions among `rows` of those in which a modifier that only the server knows, as in
    /// `interval day`, would change a part of the value in column `at`.
    fn cut_by_modifiers(
        &mut self,
        column: &TableColumn,
        rows: Rows<'_>,
        at: usize,
    ) -> Result<Vec<usize>> {
        let has_modifier = |shape: &&Shape| shape.any_scalar(|scalar| scalar.unbounded.is_some());
        let Some(shape) = column.postgres().shape.as_ref().filter(has_modifier) else {
            return Ok(Vec::new());
        };
        let mut by_type = HashMap::<_, Vec<(usize, String)>>::new();
        for (position, row) in rows.numbers.iter().enumerate() {
            let Cell::Text(text) = rows.grid.cell(*row, at) else { continue };
            let Ok(()) = shape.each_scalar::<Infallible>(&text, &mut |scalar, value| {
                if let Some(unbounded) = &scalar.unbounded {
                    let values = by_type.entry((unbounded, &scalar.declared)).or_default();
                    values.push((position, value.to_owned()));
                }
                Ok(())
            });
        }
        let mut cut = Vec::new();
        for ((unbounded, declared), values) in by_type {
            let sql = format!(
                "SELECT tag FROM unnest($1::int4[], $2::text[]) v (tag, given) \
                 WHERE concat(given::{unbounded}) <> concat(given::{unbounded}::{declared})"
            );
            let tags = Wire::Int4.array(values.iter().map(|(tag, _)| Cell::Integer(*tag as i64)));
            let given = Wire::Text.array(values.iter().map(|(_, value)| Cell::text(value)));
            let found = self.read(raw::with_arrays(sql, vec![tags, given]), 0)?;
            cut.extend((0..found.len()).map(|row| integer(&found, row, 0) as usize));
        }
        Ok(cut)
    }
}

impl Store for PostgresStore<'_> {
    fn connection(&mut self) -> &mut Connection {
        self.0
    }

    fn lookup(&mut self, plan: &Plan, probe: LookupBy<'_>, limit: MemoryLimit) -> Result<Grid> {
        let readable = |column| format!(", {}", Postgres.readable(column));
        let values = plan.columns[plan.key..].iter().map(readable);
        let (version, version_wire) = version(plan);
        let from = super::preview(&plan.table).unwrap_or_else(|| plan.table.name.quoted());
        let found = format!("{version}{} FROM {from} t", values.collect::<String>());
        let mut pages = Pages::limited(probe.most_rows(), limit);
        match probe {
            // Unlike a query's result, the rows of a COPY are not all held a second time.
            LookupBy::Range(keys) => {
                let (key, (least, last)) = (&plan.columns[0], keys.into_inner());
                let name = key.quoted();
                let sql =
                    format!("SELECT t.{name}, {found} WHERE t.{name} BETWEEN {least} AND {last}");
                let values = plan.columns[1..].iter().map(|column| column.postgres().wire());
                let wires: Vec<_> =
                    [key.postgres().wire(), version_wire].into_iter().chain(values).collect();
                raw::copy_out(self.0, &sql, &wires, &mut pages).map(|()| pages.into_grid())
            }
            LookupBy::Keys(rows) => {
                let arrays = Arrays::new(plan, rows, 0..plan.key).tagged();
                let sql = format!(
                    "SELECT v.tag, {found} JOIN {} ON {}",
                    arrays.table(),
                    arrays.has_key()
                );
                self.read_stored(arrays.bound_to(sql), pages)
            }
        }
    }

    fn insert(&mut self, plan: &Plan, rows: Rows<'_>) -> Result<()> {
        if plan.postpones {
            return self.postpone(plan, NEW_ROWS, rows);
        }
        self.insert_into(plan, &plan.table.name.quoted(), rows)
    }

    fn update(&mut self, plan: &Plan, rows: Rows<'_>, versions: &[u32]) -> Result<()> {
        let mut arrays =
            Arrays::new(plan, rows, (0..plan.key).chain(plan.updatable().map(|(at, _)| at)));
        let versions = versions.iter().map(|version| Cell::Integer((*version).into()));
        let (version, wire) = version(plan);
        arrays.push("version", wire, versions);
        // A postponed reference keeps its value for now, and the row is locked all the same.
        let assign =
            |(at, column): (_, &TableColumn)| match plan.postpones && is_reference(plan, column) {
                true => format!("{0} = t.{0}", column.quoted()),
                false => format!("{} = {}", column.quoted(), arrays.value(at)),
            };
        let set = plan.updatable().map(assign);
        let sql = format!(
            "UPDATE {} t SET {} FROM {} WHERE {} AND {version} = v.version",
            Postgres.only(&plan.table),
            joined(set, ", "),
            arrays.table(),
            arrays.has_key(),
        );
        self.write(plan, arrays.bound_to(sql), rows.numbers.len())?;
        if plan.postpones { self.postpone(plan, UPDATED_ROWS, rows) } else { Ok(()) }
    }

    fn write_postponed(&mut self, plan: &Plan) -> Result<()> {
        [NEW_ROWS, UPDATED_ROWS].into_iter().try_for_each(|table| self.create_like(plan, table))?;
        let (name, columns) = (plan.table.name.quoted(), column_list(plan));
        let insert = format!(
            "INSERT INTO {name} ({columns}) OVERRIDING SYSTEM VALUE SELECT * FROM {NEW_ROWS}"
        );
        execute_batch(self.0, &insert)?;
        let references =
            || plan.updatable().map(|(_, column)| column).filter(|it| is_reference(plan, it));
        let of =
            |table: &str| joined(references().map(|it| format!("{table}{}", it.quoted())), ", ");
        if plan.key == 0 || references().next().is_none() {
            return Ok(());
        }
        let equal = |it: &TableColumn| {
            it.postgres().equals(&format!("t.{}", it.quoted()), &format!("v.{}", it.quoted()))
        };
        execute_batch(
            self.0,
            &format!(
                "UPDATE {} t SET ({}) = ROW({new}) FROM {UPDATED_ROWS} v WHERE {} AND ROW({}) IS DISTINCT FROM ROW({new})",
                Postgres.only(&plan.table),
                of(""),
                joined(plan.key_columns().iter().map(equal), " AND "),
                of("t."),
                new = of("v."),
            ),
        )
    }

    fn delete_at(
        &mut self,
        table: &Table,
        number: i64,
        addresses: &[String],
        limit: MemoryLimit,
    ) -> Result<Grid> {
        let sql = format!(
            "DELETE FROM {} t WHERE t.tableoid = {number} AND t.ctid = ANY((SELECT $1::text[]::tid[])::tid[]) RETURNING {}",
            Postgres.only(table),
            all_readable(table),
        );
        let bound = vec![Wire::Text.array(addresses.iter().map(|address| Cell::text(address)))];
        self.read_stored(raw::with_arrays(sql, bound), Pages::limited(addresses.len(), limit))
    }

    fn delete(&mut self, plan: &Plan, keys: Rows<'_>, limit: MemoryLimit) -> Result<Grid> {
        let arrays = Arrays::new(plan, keys, 0..plan.key);
        let sql = format!(
            "DELETE FROM {} t USING {} WHERE {} RETURNING {}",
            Postgres.only(&plan.table),
            arrays.table(),
            arrays.has_key(),
            all_readable(&plan.table),
        );
        self.read_stored(arrays.bound_to(sql), Pages::limited(keys.numbers.len(), limit))
    }

    fn normalize(&mut self, plan: &Plan, rows: Rows<'_>) -> Result<Grid> {
        let arrays = Arrays::new(plan, rows, plan.server_parsed().map(|(at, _)| at));
        // The modifier bears on the spelling: `numeric(5, 2)[]` stores `{1.5}` as `{1.50}`.
        let answers = plan.server_parsed().map(|(at, column)| {
            let stored = format!("{}::{}", arrays.value(at), column.declared);
            format!("{}, true", column.postgres().readable(&stored))
        });
        let sql = format!("SELECT {} FROM {}", joined(answers, ", "), arrays.table());
        let mut answers = self.read(arrays.bound_to(sql), rows.numbers.len())?;
        for (nth, (at, column)) in plan.server_parsed().enumerate() {
            for answer in self.cut_by_modifiers(column, rows, at)? {
                answers.set(answer, 2 * nth + 1, &Cell::Boolean(false));
            }
        }
        Ok(answers)
    }

    fn precheck(&mut self, plan: &Plan, rows: Rows<'_>) -> Result<Vec<(usize, String)>> {
        let position = |name: &String| {
            plan.position(name)
                .filter(|at| plan.columns[*at].conversion != Conversion::ServerParsed)
        };
        let is_sent = |check: &&Check| check.columns.iter().all(|name| position(name).is_some());
        let checks: Vec<_> = plan.table.checks.iter().filter(is_sent).collect();
        if checks.is_empty() || rows.numbers.is_empty() {
            return Ok(Vec::new());
        }
        let columns: BTreeSet<_> =
            checks.iter().flat_map(|check| &check.columns).filter_map(position).collect();
        let arrays = Arrays::new(plan, rows, columns.clone()).tagged();
        let values = columns.iter().map(|&at| {
            let column = &plan.columns[at];
            format!("{}::{} AS {}", arrays.value(at), column.declared, column.quoted())
        });
        let case =
            |(nth, check): (_, &&Check)| format!("WHEN NOT ({}) THEN {nth}", check.expression);
        // The innermost query has the table's names, so that the expressions read as they are stored.
        let sql = format!(
            "SELECT v.tag, failed FROM {}, LATERAL (SELECT CASE {} END AS failed FROM (SELECT {}) own) c \
             WHERE failed IS NOT NULL",
            arrays.table(),
            joined(checks.iter().enumerate().map(case), " "),
            joined(values, ", "),
        );
        let failed = self.read(arrays.bound_to(sql), 0)?;
        let number = |row, at| integer(&failed, row, at) as usize;
        let refused = |row| (number(row, 0), violation(plan, checks[number(row, 1)]));
        Ok((0..failed.len()).map(refused).collect())
    }

    fn altered_column<'p>(&mut self, plan: &'p Plan) -> Result<Option<&'p TableColumn>> {
        let sql = "SELECT attname::text, concat(atttypid, ' ', atttypmod) FROM pg_attribute \
                   WHERE attrelid = to_regclass($1) AND attnum > 0";
        let (name, columns) = (&plan.table.name, &plan.columns);
        let now = self.read(raw::with_cells(sql, &[Cell::text(&name.quoted())]), columns.len())?;
        let stamp = |row| (now.cell(row, 0).to_string(), now.cell(row, 1).to_string());
        let now: HashMap<_, _> = (0..now.len()).map(stamp).collect();
        let is_altered =
            |column: &&TableColumn| now.get(&column.name) != Some(&column.postgres().stamp);
        // A table that is gone has an error of its own.
        Ok(columns.iter().find(is_altered).filter(|_| !now.is_empty()))
    }

    fn rows_written(&mut self, plan: &Plan) -> Result<Option<u64>> {
        let sql = "SELECT sum(pg_stat_get_xact_tuples_inserted(id) \
                     + pg_stat_get_xact_tuples_updated(id) + pg_stat_get_xact_tuples_deleted(id))::int8 \
                   FROM (SELECT to_regclass($1) UNION SELECT relid FROM pg_partition_tree(to_regclass($1))) t (id)";
        let written = select(self.0, sql, &[Cell::text(&plan.table.name.quoted())])?;
        Ok(u64::try_from(integer(&written, 0, 0)).ok())
    }

    fn advance_sequences(
        &mut self,
        plan: &Plan,
        rows: &dyn Fn() -> Vec<usize>,
        grid: &Grid,
    ) -> Result<()> {
        for (at, column) in plan.columns.iter().enumerate() {
            let Some(sequence @ Sequence { may_set: true, .. }) = &column.postgres().sequence
            else {
                continue;
            };
            let whole = |row| match fit(ColumnType::INTEGER, grid.cell(row, at)) {
                Ok(Cell::Integer(value)) => Some(value),
                _ => None,
            };
            sequence.advance_past(self.0, rows().into_iter().filter_map(whole))?;
        }
        Ok(())
    }

    fn check_sequences(&mut self, plan: &Plan, error: &Error) -> Result<()> {
        if !has_code(error, OUT_OF_RANGE) {
            return Ok(());
        }
        for column in &plan.table.columns {
            if let Some(sequence) = &column.postgres().sequence
                && plan.position(&column.name).is_none()
                && sequence.has_outgrown(self.0, column)?
            {
                let (name, table) = (&sequence.name, &plan.table.name);
                return Err(Error::failed(format!(
                    "sequence {name} has run out of values that fit column {} of {table}",
                    column.name
                ))
                .with_hint("give the column a wider type, and launch again"));
            }
        }
        Ok(())
    }

    fn is_trigger_clash(&self, error: &Error) -> bool {
        has_code(error, CHANGED_BY_TRIGGER)
    }

    fn is_reference_violation(&self, error: &Error) -> bool {
        has_code(error, FOREIGN_KEY_VIOLATION)
    }

    fn is_unique_violation(&self, error: &Error) -> bool {
        has_code(error, UNIQUE_VIOLATION)
    }
}

fn has_code(error: &Error, code: &str) -> bool {
    matches!(source_of(error), Some(DieselError::DatabaseError(_, information))
        if information.sqlstate().is_some_and(|given| given.as_str() == code))
}

/// One wording, whether the database or the screen has found the row.
fn violation(plan: &Plan, Check { name, expression, .. }: &Check) -> String {
    let table = &plan.table.name.name;
    format!("new row for relation \"{table}\" violates check constraint \"{name}\": {expression}")
}

fn refusal(plan: &Plan, error: DieselError) -> Error {
    let DieselError::DatabaseError(kind, information) = &error else {
        return database_error(error);
    };
    if *kind == DatabaseErrorKind::CheckViolation {
        let is_match = |check: &&Check| information.constraint_name() == Some(&check.name);
        let is_ours =
            plan.table.flags.partitioned || information.table_name() == Some(&plan.table.name.name);
        if let Some(check) = plan.table.checks.iter().find(is_match).filter(|_| is_ours) {
            plan.prechecks.set(true);
            return Error::bad_record(violation(plan, check));
        }
    }
    // A policy refuses a row with the code of a missing privilege, but lets a write of no rows pass.
    if plan.table.flags.rewritten
        && information.sqlstate().is_some_and(|code| code.as_str() == NOT_PERMITTED)
    {
        return Error::bad_record(information.message());
    }
    database_error(error)
}
