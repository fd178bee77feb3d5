//! Widening columns in SQLite, which can change a type only by making the table anew.

use batch_core::{Error, Refusal, Result, schema::ColumnType};
use batch_repository::Connection;

use crate::{
    Cell,
    sql::{
        catalog::{Table, TableColumn, Widening, joined},
        dialect::{converted, integer, name::quote, select},
    },
};

/// The table's definition, and then those of its indexes and triggers.
const DEFINITIONS: &str = "SELECT sql FROM sqlite_master WHERE tbl_name = $1 COLLATE NOCASE \
    AND sql IS NOT NULL ORDER BY type <> 'table', rowid";
/// The tables that refer to the table, each with whether dropping it would delete or change their rows.
const CHILDREN: &str = "SELECT t.name, k.on_delete NOT IN ('NO ACTION', 'RESTRICT') \
    FROM sqlite_master t, pragma_foreign_key_list(t.name) k \
    WHERE t.type = 'table' AND k.\"table\" = $1 COLLATE NOCASE";
const COPY: &str = "temp.batch_widening";

/// The statements that make the table anew, with its rows, indexes and triggers.
pub(super) fn statements(connection: &mut Connection, table: &Table) -> Result<Vec<String>> {
    let refused = |why: String| {
        Error::refused(Refusal::Target, format!("{} cannot be widened, because {why}", table.name))
            .with_hint("change the column's type in the sqlite3 shell, with foreign keys off")
    };
    let name = [Cell::text(&table.name.name)];
    let children = select(connection, CHILDREN, &name)?;
    let changes_key = table.uniques.iter().flatten().any(|name| table.widening(name).is_some());
    let is_affected = |row: &usize| changes_key || integer(&children, *row, 1) != 0;
    if let Some(row) = (0..children.len()).find(is_affected) {
        let child = children.cell(row, 0);
        return Err(refused(format!("that would affect the rows of {child} that refer to it")));
    }
    let found = select(connection, DEFINITIONS, &name)?;
    let mut definitions = (0..found.len()).map(|row| found.cell(row, 0).to_string());
    let mut create = definitions.next().unwrap_or_default();
    for Widening { old, new } in &table.widenings {
        let [was, is] = [old, new].map(|column| format!("{} {}", old.quoted(), column.declared));
        if create.matches(&was).count() != 1 {
            return Err(refused(format!("the definition of {} has been rewritten", old.name)));
        }
        create = create.replace(&was, &is);
    }
    let (name, values) = (table.name.quoted(), converted(table, value));
    let columns =
        joined(table.writable().filter(|column| column.exists).map(TableColumn::quoted), ", ");
    let steps = [
        // Rows that refer to the table have their parents back before the commit.
        "PRAGMA defer_foreign_keys = ON".to_owned(),
        format!("CREATE TABLE {COPY} AS SELECT {values} FROM main.{name}"),
        format!("DROP TABLE main.{name}"),
        create,
    ];
    // Indexes come before the rows, since a foreign key may need one. Triggers come after, so that none fires.
    let (triggers, indexes): (Vec<_>, Vec<_>) =
        definitions.partition(|sql| sql.starts_with("CREATE TRIGGER"));
    let fill = [
        format!("INSERT INTO main.{name} ({columns}) SELECT * FROM {COPY}"),
        format!("DROP TABLE {COPY}"),
    ];
    Ok(steps.into_iter().chain(indexes).chain(fill).chain(triggers).collect())
}

/// The table's rows as they would be, for a dry run. Each widened column's old value comes along.
pub(super) fn preview(table: &Table) -> String {
    let old = |Widening { old, .. }: &Widening| format!("{} AS {}", old.quoted(), old_name(old));
    let (new, old) = (converted(table, value), joined(table.widenings.iter().map(old), ", "));
    format!("(SELECT {new}, {old} FROM {})", table.name.quoted())
}

/// What a lookup in the [`preview`] `t` adds to `column = value`, so that the key's index still finds the row.
pub(super) fn indexed_condition(
    table: &Table,
    column: &TableColumn,
    value: &str,
) -> Option<String> {
    let Widening { old, new } = table.widening(&column.name)?;
    match (old.kind, new.kind) {
        (ColumnType::Boolean, _) => None,
        (ColumnType::Date, ColumnType::Timestamp { .. }) => {
            Some(format!("t.{} = date({value})", old_name(old)))
        }
        _ => Some(format!("t.{} = {value}", old_name(old))),
    }
}

fn old_name(column: &TableColumn) -> String {
    quote(&format!("{} before widening", column.name))
}

/// A stored value as a load would have written it to the wider column.
fn value(Widening { old, new }: &Widening) -> String {
    let column = old.quoted();
    match (old.kind, new.kind) {
        (ColumnType::Boolean, _) => {
            format!("CASE {column} WHEN 0 THEN 'false' WHEN 1 THEN 'true' ELSE {column} END")
        }
        (ColumnType::Date, ColumnType::Timestamp { .. }) => format!(
            "CASE WHEN {column} = date({column}) THEN {column} || ' 00:00:00' ELSE {column} END"
        ),
        (_, ColumnType::Float { .. }) => format!("CAST({column} AS REAL)"),
        // Decimals are stored as floats that give back 15 digits.
        (ColumnType::Decimal { .. }, _) => format!(
            "CASE typeof({column}) WHEN 'real' THEN printf('%.15g', {column}) ELSE CAST({column} AS TEXT) END"
        ),
        _ if new.declared.contains("TEXT") => format!("CAST({column} AS TEXT)"),
        _ => column,
    }
}
