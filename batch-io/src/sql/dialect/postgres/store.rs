//! Reading and writing rows in PostgreSQL: a COPY, or one statement on an array for each column.

use std::{collections::HashMap, convert::Infallible};

use batch_core::{Error, Result, schema::ColumnType};
use batch_repository::{Connection, database_error};
use diesel::{
    RunQueryDsl,
    connection::DefaultLoadingMode,
    result::{DatabaseErrorKind, Error as DieselError},
};

use super::{
    Postgres,
    raw::{self, Statement},
    wire::{self, Wire},
};
use crate::{
    Cell, fit,
    record::Grid,
    sql::{
        catalog::{Check, Handling, TableColumn, joined},
        dialect::{Dialect, Pages, Plan, Probe, Rows, Short, Store, integer, select, source_of},
    },
};

const NOT_PERMITTED: &str = "42501";
const UNIQUE_VIOLATION: &str = "23505";
const OUT_OF_RANGE: &str = "22003";
/// A trigger has changed a row that the same statement was yet to update.
const CHANGED_BY_TRIGGER: &str = "27000";

pub(super) struct PostgresStore<'c>(pub(super) &'c mut Connection);

/// The formats of the plan's columns, if its rows can be copied.
fn copied_as(plan: &Plan) -> Option<Vec<Wire>> {
    let wires = plan.columns.iter().map(|it| it.postgres().copies.then_some(it.postgres().wire));
    wires.collect::<Option<_>>().filter(|_| !plan.table.traits.rewritten)
}

/// The version of a row of the table `t`, and the format in which it travels.
fn version(plan: &Plan) -> (String, Wire) {
    if plan.table.traits.indirect {
        // A view has no versions, and is only ever read.
        ("NULL".to_owned(), Wire::Xid)
    } else if plan.table.traits.hides_versions {
        // A digest of the values that were read serves as well, at a higher cost.
        let values = plan.columns[plan.key..].iter().map(|column| Postgres.readable(column));
        (format!("hashtext(ROW({})::text)", joined(values, ", ")), Wire::Int4)
    } else {
        ("t.xmin".to_owned(), Wire::Xid)
    }
}

/// Values to send, which a statement sees as the table `v`.
struct Sent<'a> {
    plan: &'a Plan,
    rows: Rows<'a>,
    arrays: Vec<Vec<u8>>,
    list: Vec<String>,
}

impl<'a> Sent<'a> {
    /// These columns of the rows, as `c0` and so on by their positions in the plan.
    fn new(plan: &'a Plan, rows: Rows<'a>, columns: impl IntoIterator<Item = usize>) -> Self {
        let mut sent = Self { plan, rows, arrays: Vec::new(), list: Vec::new() };
        for at in columns {
            let wire = plan.columns[at].postgres().wire;
            sent.push(&format!("c{at}"), wire, wire.column(rows, at));
        }
        sent
    }

    /// Adds the rows' numbers, as `tag`.
    fn tagged(mut self) -> Self {
        let numbers = self.rows.numbers.iter().map(|row| Cell::Integer(*row as i64));
        self.push("tag", Wire::Int4, Wire::Int4.array(numbers));
        self
    }

    fn push(&mut self, name: &str, wire: Wire, array: Vec<u8>) {
        self.arrays.push(array);
        // The subquery hides the array's length. A planner that knew it might choose to scan the
        // whole table for each chunk.
        let (number, item) = (self.arrays.len(), wire.name());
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
        let equal = parts
            .map(|(at, it)| it.postgres().equals(&format!("t.{}", it.quoted()), &self.value(at)));
        joined(equal, " AND ")
    }

    fn bound_to(self, sql: String) -> Statement {
        raw::with_arrays(sql, self.arrays)
    }
}

impl PostgresStore<'_> {
    /// The result has about so many rows, if it has any.
    fn read(&mut self, query: Statement, rows: usize) -> Result<Grid> {
        let mut pages = Pages::of_about(rows);
        raw::read::<DefaultLoadingMode>(self.0, query, &mut pages)?;
        Ok(pages.into_grid())
    }

    fn write(&mut self, plan: &Plan, statement: Statement, rows: usize) -> Result<()> {
        let written = statement.execute(raw::inner(self.0));
        Short::check(written.map_err(|error| refusal(plan, error))?, rows)
    }

    /// The positions among `rows` of those in which a modifier that only the server knows, as in
    /// `interval day`, would change a part of the value in column `at`.
    fn cut_by_modifiers(
        &mut self,
        column: &TableColumn,
        rows: Rows<'_>,
        at: usize,
    ) -> Result<Vec<usize>> {
        let shape = column.postgres().shape.as_ref();
        let Some(shape) = shape.filter(|it| it.any_scalar(|scalar| scalar.unbounded.is_some()))
        else {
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

    fn lookup(&mut self, plan: &Plan, probe: Probe<'_>) -> Result<Grid> {
        let values =
            plan.columns[plan.key..].iter().map(|it| format!(", {}", Postgres.readable(it)));
        let (version, version_wire) = version(plan);
        let from = super::preview(&plan.table).unwrap_or_else(|| plan.table.name.quoted());
        let found = format!("{version}{} FROM {from} t", values.collect::<String>());
        let most = probe.most_rows();
        match probe {
            // Unlike a query's result, the rows of a COPY are not all held a second time.
            Probe::Range(keys) => {
                let (key, (least, last)) = (&plan.columns[0], keys.into_inner());
                let name = key.quoted();
                let sql =
                    format!("SELECT t.{name}, {found} WHERE t.{name} BETWEEN {least} AND {last}");
                let values = plan.columns[1..].iter().map(|column| column.postgres().wire);
                let wires: Vec<_> =
                    [key.postgres().wire, version_wire].into_iter().chain(values).collect();
                let mut pages = Pages::of_about(most);
                raw::copy_out(self.0, &sql, &wires, &mut pages).map(|()| pages.into_grid())
            }
            Probe::Keys(rows) => {
                let sent = Sent::new(plan, rows, 0..plan.key).tagged();
                let sql =
                    format!("SELECT v.tag, {found} JOIN {} ON {}", sent.table(), sent.has_key());
                self.read(sent.bound_to(sql), most)
            }
        }
    }

    fn insert(&mut self, plan: &Plan, rows: Rows<'_>) -> Result<()> {
        let (all, count) = (0..plan.columns.len(), rows.numbers.len());
        let columns = joined(plan.columns.iter().map(|column| column.quoted()), ", ");
        let target = format!("{} ({columns})", plan.table.name.quoted());
        if let Some(wires) = copied_as(plan) {
            let copied = raw::copy(self.0, target, |out| wire::write_rows(&wires, rows, out));
            return Short::check(copied.map_err(|error| refusal(plan, error))?, count);
        }
        let sent = Sent::new(plan, rows, all.clone());
        let values = joined(all.map(|at| sent.value(at)), ", ");
        let sql = format!(
            "INSERT INTO {target} OVERRIDING SYSTEM VALUE SELECT {values} FROM {}",
            sent.table()
        );
        self.write(plan, sent.bound_to(sql), count)
    }

    fn update(&mut self, plan: &Plan, rows: Rows<'_>, versions: &[u32]) -> Result<()> {
        let mut sent =
            Sent::new(plan, rows, (0..plan.key).chain(plan.updatable().map(|(at, _)| at)));
        let versions = versions.iter().map(|version| Cell::Integer((*version).into()));
        let (version, wire) = version(plan);
        sent.push("version", wire, wire.array(versions));
        let set = plan.updatable().map(|(at, it)| format!("{} = {}", it.quoted(), sent.value(at)));
        let sql = format!(
            "UPDATE {} t SET {} FROM {} WHERE {} AND {version} = v.version",
            Postgres.only(&plan.table),
            joined(set, ", "),
            sent.table(),
            sent.has_key(),
        );
        self.write(plan, sent.bound_to(sql), rows.numbers.len())
    }

    fn delete(&mut self, plan: &Plan, keys: Rows<'_>) -> Result<Grid> {
        let sent = Sent::new(plan, keys, 0..plan.key);
        let sql = format!(
            "DELETE FROM {} t USING {} WHERE {} RETURNING {}",
            Postgres.only(&plan.table),
            sent.table(),
            sent.has_key(),
            joined(plan.table.columns.iter().map(|column| Postgres.readable(column)), ", "),
        );
        self.read(sent.bound_to(sql), keys.numbers.len())
    }

    fn respell(&mut self, plan: &Plan, rows: Rows<'_>) -> Result<Grid> {
        let sent = Sent::new(plan, rows, plan.respelt().map(|(at, _)| at));
        // The modifier bears on the spelling: `numeric(5, 2)[]` stores `{1.5}` as `{1.50}`.
        let answers = plan.respelt().map(|(at, column)| {
            let stored = format!("{}::{}", sent.value(at), column.declared);
            format!("{}, true", column.postgres().readable(&stored))
        });
        let sql = format!("SELECT {} FROM {}", joined(answers, ", "), sent.table());
        let mut answers = self.read(sent.bound_to(sql), rows.numbers.len())?;
        for (nth, (at, column)) in plan.respelt().enumerate() {
            for answer in self.cut_by_modifiers(column, rows, at)? {
                answers.set(answer, 2 * nth + 1, &Cell::Boolean(false));
            }
        }
        Ok(answers)
    }

    fn screen(&mut self, plan: &Plan, rows: Rows<'_>) -> Result<Vec<(usize, String)>> {
        let position = |name: &String| {
            plan.position(name).filter(|at| plan.columns[*at].handling != Handling::Respelt)
        };
        let checks = plan.table.checks.iter();
        let checks: Vec<_> =
            checks.filter(|it| it.columns.iter().all(|name| position(name).is_some())).collect();
        if checks.is_empty() || rows.numbers.is_empty() {
            return Ok(Vec::new());
        }
        let mut columns: Vec<_> =
            checks.iter().flat_map(|it| &it.columns).filter_map(position).collect();
        columns.sort_unstable();
        columns.dedup();
        let sent = Sent::new(plan, rows, columns.clone()).tagged();
        let values = columns.iter().map(|&at| {
            let column = &plan.columns[at];
            format!("{}::{} AS {}", sent.value(at), column.declared, column.quoted())
        });
        let cases = checks
            .iter()
            .zip(0..)
            .map(|(it, nth)| format!("WHEN NOT ({}) THEN {nth}", it.expression));
        // The innermost query has the table's names, so that the expressions read as they are stored.
        let sql = format!(
            "SELECT v.tag, failed FROM {}, LATERAL (SELECT CASE {} END AS failed FROM (SELECT {}) own) c \
             WHERE failed IS NOT NULL",
            sent.table(),
            joined(cases, " "),
            joined(values, ", "),
        );
        let failed = self.read(sent.bound_to(sql), 0)?;
        let number = |row, at| integer(&failed, row, at) as usize;
        Ok((0..failed.len())
            .map(|row| (number(row, 0), violation(plan, checks[number(row, 1)])))
            .collect())
    }

    fn altered_column<'p>(&mut self, plan: &'p Plan) -> Result<Option<&'p TableColumn>> {
        let sql = "SELECT attname::text, concat(atttypid, ' ', atttypmod) FROM pg_attribute \
                   WHERE attrelid = to_regclass($1) AND attnum > 0";
        let (name, columns) = (&plan.table.name, &plan.columns);
        let now = self.read(raw::with_cells(sql, &[Cell::text(&name.quoted())]), columns.len())?;
        let stamp = |row| (now.cell(row, 0).to_string(), now.cell(row, 1).to_string());
        let now: HashMap<_, _> = (0..now.len()).map(stamp).collect();
        let is_altered = |it: &&TableColumn| now.get(&it.name) != Some(&it.postgres().stamp);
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
            let Some(sequence) = column.postgres().sequence.as_ref().filter(|it| it.may_set) else {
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
        for column in plan.table.columns.iter().filter(|it| plan.position(&it.name).is_none()) {
            if let Some(sequence) = &column.postgres().sequence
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

    fn is_unique_violation(&self, error: &Error) -> bool {
        has_code(error, UNIQUE_VIOLATION)
    }
}

fn has_code(error: &Error, code: &str) -> bool {
    matches!(source_of(error), Some(DieselError::DatabaseError(_, information))
        if information.sqlstate().is_some_and(|it| it.as_str() == code))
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
        let is_it = |check: &&Check| information.constraint_name() == Some(&check.name);
        let is_ours = plan.table.traits.partitioned
            || information.table_name() == Some(&plan.table.name.name);
        if let Some(check) = plan.table.checks.iter().find(is_it).filter(|_| is_ours) {
            plan.screening.set(true);
            return Error::bad_record(violation(plan, check));
        }
    }
    // A policy refuses a row with the code of a missing privilege, but lets a write of no rows pass.
    if plan.table.traits.rewritten
        && information.sqlstate().is_some_and(|code| code.as_str() == NOT_PERMITTED)
    {
        return Error::bad_record(information.message());
    }
    database_error(error)
}
