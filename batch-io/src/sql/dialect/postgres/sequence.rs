//! Keeping the sequences of serial and identity columns ahead of the values that are loaded.

use batch_core::{Result, schema::ColumnType};
use batch_repository::Connection;
use serde::Deserialize;

use crate::sql::{
    catalog::{TableColumn, TableName},
    dialect::{execute_batch, select},
};

/// The first key of the advisory lock under which loads move a sequence: "bseq" in ASCII.
const LOCK_CLASS: i32 = i32::from_be_bytes(*b"bseq");
/// A sequence that is at most so many values behind is moved by drawing them.
const MOST_DRAWN: i64 = 100_000;

/// The sequence that fills a column.
#[derive(Debug, Clone, Deserialize)]
pub(super) struct Sequence {
    pub(super) column: String,
    oid: u32,
    /// With its schema, as SQL needs it.
    pub(super) name: String,
    increment: i64,
    least: i64,
    most: i64,
    cache: i64,
    may_read: bool,
    pub(super) may_set: bool,
}

impl Sequence {
    /// Makes sure that the sequence gives none of these values from now on. It never moves back.
    ///
    /// PostgreSQL cannot compare and set a sequence in one step, so `setval` would move it back if
    /// another session drew values past the goal just after we had read it. `nextval` has no such
    /// race. So we draw the values, and use `setval` only for a gap too wide to be crossed between
    /// two calls of one statement. Loads also take turns, since each of them can cross such a gap.
    pub(super) fn advance_past(
        &self,
        connection: &mut Connection,
        values: impl Iterator<Item = i64>,
    ) -> Result<()> {
        let Self { oid, name, increment, cache, .. } = self;
        let reachable = values.filter(|value| (self.least..=self.most).contains(value));
        let farthest = if *increment > 0 { reachable.max() } else { reachable.min() };
        let Some(farthest) = farthest else { return Ok(()) };
        let last_given = match self.may_read {
            true => format!(
                "last_value::numeric - CASE WHEN is_called THEN 0 ELSE {increment} END FROM {name}"
            ),
            false => format!("nextval({oid})::numeric"),
        };
        // The goal is a whole number of steps away, so a sequence of odd numbers stays odd.
        let gap = format!(
            "SELECT steps, last_given + steps * {increment} AS goal \
             FROM (SELECT {last_given} OFFSET 0) now (last_given), \
             div({farthest} - last_given, {increment}) steps"
        );
        // This session may first have to use up values that it has cached.
        let draw = format!(
            "SELECT n FROM (SELECT nextval({oid}) FROM (SELECT generate_series(1, steps + {cache})) each) drawn (n) \
             WHERE (n - goal) * {increment} >= 0 LIMIT 1"
        );
        // The rollback frees the lock at once, and does not undo what was done to the sequence.
        let sql = format!(
            "SAVEPOINT sequence; SELECT pg_advisory_xact_lock({LOCK_CLASS}, {oid}::oid::int4); \
             SELECT CASE WHEN steps > {MOST_DRAWN} THEN setval({oid}, goal::int8) ELSE ({draw}) END \
             FROM ({gap}) gap WHERE steps > 0; \
             ROLLBACK TO sequence; RELEASE sequence"
        );
        execute_batch(connection, &sql)
    }

    /// Whether the sequence has gone on to values that are too large for its column.
    pub(super) fn has_outgrown(
        &self,
        connection: &mut Connection,
        column: &TableColumn,
    ) -> Result<bool> {
        let oid = self.oid;
        let sql = format!(
            "SELECT pg_sequence_last_value({oid}) WHERE has_sequence_privilege({oid}, 'SELECT, USAGE')"
        );
        let last = select(connection, &sql, &[])?;
        Ok(last.len() > 0 && crate::fit(column.kind, last.cell(0, 0)).is_err())
    }

    /// Tells the operator how to do what the role may not. The statement never moves the sequence back.
    pub(super) fn note(&self, table: &TableName, column: &TableColumn) -> String {
        let Self { name, least, most, .. } = self;
        let (farthest, reaches, within, limit) = match self.increment > 0 {
            true => ("max", ">=", "<=", *most),
            false => ("min", "<=", ">=", *least),
        };
        let (value, literal) = (column.quoted(), name.replace('\'', "''"));
        let cast = if matches!(column.kind, ColumnType::Integer { .. }) { "" } else { "::bigint" };
        format!(
            "this role may not update sequence {name}, so it is not advanced past the loaded values; \
             as its owner, run SELECT setval('{literal}', {farthest}({value}){cast}) FROM {} \
             WHERE {value} {within} {limit} \
             HAVING {farthest}({value}) {reaches} (SELECT last_value FROM {name});",
            table.quoted()
        )
    }
}
