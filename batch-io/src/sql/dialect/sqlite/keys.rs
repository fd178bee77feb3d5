//! Finding stored keys that a load would write in another way.
//!
//! SQLite takes one moment in two spellings for two keys, and likewise 7 and '7' in a column without
//! a type. A load would not find such a row, and would add a second one.

use batch_core::{Error, Refusal, Result, schema::ColumnType};
use batch_repository::Database;

use super::types::is_untyped;
use crate::{
    Cell, fit,
    record::Grid,
    sql::{
        catalog::{Conversion, Table, TableColumn},
        dialect::{convert, stream},
    },
    value::quoted,
};

/// Fails if any row has a value in this key column that a record could not match.
pub(super) fn check_spelling(
    database: &Database,
    table: &Table,
    column: &TableColumn,
) -> Result<()> {
    let Some(is_usual) = usual_spelling(column) else { return Ok(()) };
    let sql = format!(
        "SELECT k FROM (SELECT {} AS k FROM {}) WHERE NOT ({is_usual}) AND k IS NOT NULL",
        column.quoted(),
        table.name.quoted()
    );
    let check_page = |page: Grid| {
        let mut ours = Grid::new(1, 1);
        ours.push_row();
        let mut stored = (0..page.len()).map(|row| page.cell(row, 0));
        match stored.find(|stored| !is_harmless(column, stored, &mut ours)) {
            Some(stored) => Err(refusal(table, column, &stored)),
            None => Ok(()),
        }
    };
    database.read(|connection| stream(connection, &sql, check_page))
}

/// A condition on `k` that only values in our spelling meet, so that SQLite can pass over most rows
/// itself. There is none if a value of the column has only one spelling.
fn usual_spelling(column: &TableColumn) -> Option<&'static str> {
    Some(match column.kind {
        ColumnType::Text { .. } if is_untyped(column) => "typeof(k) = 'text'",
        ColumnType::Bytes if is_untyped(column) => "typeof(k) = 'blob'",
        _ if is_untyped(column) => "typeof(k) IN ('integer', 'real')",
        ColumnType::Boolean => "k IN (0, 1)",
        ColumnType::Date => "typeof(k) = 'text' AND k GLOB '????-??-??'",
        ColumnType::Timestamp { .. } => "typeof(k) = 'text' AND k GLOB '????-??-?? ??:??:??'",
        ColumnType::Instant { .. } => "typeof(k) = 'text' AND k GLOB '????-??-?? ??:??:??+00:00'",
        ColumnType::Uuid => {
            "k = lower(k) COLLATE BINARY AND k GLOB '????????-????-????-????-????????????'"
        }
        _ if column.conversion == Conversion::Shortest => "0",
        _ => return None,
    })
}

/// Whether no record can have the key `stored` in another spelling. `ours` has room for one value.
fn is_harmless(column: &TableColumn, stored: &Cell<'_>, ours: &mut Grid) -> bool {
    // A date that we cannot read is still a date, but a word among integers is no integer.
    let Ok(fitted) = fit(column.kind, stored.borrowed()) else { return is_untyped(column) };
    ours.set(0, 0, &fitted);
    convert(column, ours, 0, 0, &mut Vec::new()).is_ok() && ours.cell(0, 0) == *stored
}

fn refusal(table: &Table, column: &TableColumn, stored: &Cell<'_>) -> Error {
    let (problem, hint) = match is_untyped(column) {
        true => ("is stored as another type than other keys are", "give all stored keys one type"),
        false => (
            "is not how a load spells that type",
            "respell the stored keys, or declare the column as TEXT",
        ),
    };
    let message = format!(
        "{} has {} in its {} key column {}, which {problem}, so the same key would get a second row",
        table.name,
        quoted(&stored.to_string()),
        column.kind,
        column.name,
    );
    Error::refused(Refusal::Target, message).with_hint(hint)
}
