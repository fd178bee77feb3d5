//! Reading SQLite's catalogue.

use batch_core::{
    Result,
    schema::{ColumnType, Fold},
};
use batch_repository::{Backend, Connection};

use super::types;
use crate::{
    Cell,
    record::Grid,
    sql::{
        catalog::{Conversion, Filling, ForeignKey, Reference, Table, TableColumn, TableName},
        dialect::{
            integer, select,
            text::{lexemes, words},
        },
    },
};

const TABLE: &str = "SELECT name, type = 'view' OR rootpage = 0, sql, \
    EXISTS (SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND tbl_name = $1 COLLATE NOCASE), \
    EXISTS (SELECT 1 FROM pragma_index_list($1) WHERE origin = 'pk'), \
    EXISTS (SELECT 1 FROM pragma_index_list($1) WHERE origin <> 'pk') \
    FROM sqlite_master WHERE type IN ('table', 'view') AND name = $1 COLLATE NOCASE";
const COLUMNS: &str = "SELECT name, type, \"notnull\", upper(dflt_value) <> 'NULL', hidden, pk \
    FROM pragma_table_xinfo($1) WHERE hidden <> 1 ORDER BY cid";
const UNIQUES: &str = "SELECT i.seq, c.name, upper(c.coll), i.partial \
    FROM pragma_index_list($1) i, pragma_index_xinfo(i.name) c \
    WHERE i.\"unique\" AND c.key ORDER BY i.seq, c.seqno";
const REFERENCES: &str = "SELECT id, \"from\", \"to\" FROM pragma_foreign_key_list($1) \
    WHERE \"table\" = $1 COLLATE NOCASE ORDER BY id, seq";

const KEYS_TO: &str = "SELECT m.name || ' ' || k.id, m.name, k.\"from\", k.\"to\", k.on_delete NOT IN ('NO ACTION', 'RESTRICT') \
    FROM sqlite_master m, pragma_foreign_key_list(m.name) k \
    WHERE m.type = 'table' AND k.\"table\" = $1 COLLATE NOCASE ORDER BY m.name, k.id, k.seq";

pub(super) fn keys_to(connection: &mut Connection, table: &Table) -> Result<Vec<ForeignKey>> {
    let rows = select(connection, KEYS_TO, &[Cell::text(&table.name.name)])?;
    let key = |parts: Vec<usize>| {
        let names =
            |at| parts.iter().map(|row| rows.cell(*row, at).to_text()).collect::<Option<_>>();
        let (from, to) =
            (names(2).unwrap_or_default(), names(3).unwrap_or(table.primary_key.clone()));
        ForeignKey {
            table: TableName::bare(text(&rows, parts[0], 1)),
            reference: Reference { from, to },
            cascades: integer(&rows, parts[0], 4) != 0,
            is_readable: true,
        }
    };
    Ok(groups(&rows).into_iter().map(key).collect())
}

pub(super) fn describe(connection: &mut Connection, name: &TableName) -> Result<Option<Table>> {
    let mut ask = |sql| select(connection, sql, &[Cell::text(&name.name)]);
    let found = ask(TABLE)?;
    if found.len() == 0 {
        return Ok(None);
    }
    let is = |column| integer(&found, 0, column) != 0;
    let mut table = Table { name: TableName::bare(text(&found, 0, 0)), ..Table::default() };
    let definition = Vec::from_iter(words(&lexemes(&text(&found, 0, 2), Backend::Sqlite)));
    (table.flags.indirect, table.flags.resolves_conflicts) =
        (is(1), resolves_conflicts(&definition));
    (table.flags.triggers, table.flags.indexed) = (is(3), is(5));
    let new_column = if is_strict(&definition) { types::strict_column } else { types::column };
    add_columns(&mut table, &ask(COLUMNS)?, new_column);
    if is_keyed_by_integer(&table) && !is(4) {
        // It is the rowid, which has no index and numbers itself.
        table.uniques.push(table.primary_key.clone());
        for column in table.columns.iter_mut().filter(|column| column.name == table.primary_key[0])
        {
            column.filling = Filling::Default;
        }
    }
    add_uniques(&mut table, &ask(UNIQUES)?);
    add_references(&mut table, &ask(REFERENCES)?);
    type_keys(connection, &mut table)?;
    Ok(Some(table))
}

pub(super) fn is_keyed_by_integer(table: &Table) -> bool {
    let is_integer = |column: &TableColumn| column.declared.eq_ignore_ascii_case("INTEGER");
    matches!(&table.primary_key[..], [name] if table.column(name).is_some_and(is_integer))
}

/// Whether a constraint says `ON CONFLICT REPLACE` or `ON CONFLICT IGNORE`.
fn resolves_conflicts(definition: &[String]) -> bool {
    let resolves = |words: &[String]| {
        words[0] == "ON" && words[1] == "CONFLICT" && matches!(&*words[2], "REPLACE" | "IGNORE")
    };
    definition.windows(3).any(resolves)
}

fn is_strict(definition: &[String]) -> bool {
    definition.iter().rev().take_while(|token| *token != ")").any(|token| token == "STRICT")
}

fn text(grid: &Grid, row: usize, column: usize) -> String {
    grid.cell(row, column).to_string()
}

/// Runs of rows that agree in their first column.
fn groups(grid: &Grid) -> Vec<Vec<usize>> {
    let rows: Vec<_> = (0..grid.len()).collect();
    rows.chunk_by(|a, b| grid.cell(*a, 0) == grid.cell(*b, 0)).map(<[_]>::to_vec).collect()
}

fn add_columns(table: &mut Table, rows: &Grid, new_column: fn(&str, &str) -> TableColumn) {
    let mut key = Vec::new();
    for row in 0..rows.len() {
        let is = |column| integer(rows, row, column) != 0;
        let mut column = new_column(&text(rows, row, 0), &text(rows, row, 1));
        column.nullable = !is(2);
        column.filling = match (is(4), is(3)) {
            (true, _) => Filling::Generated,
            (false, true) => Filling::Default,
            (false, false) => Filling::Nothing,
        };
        if is(5) {
            key.push((integer(rows, row, 5), column.name.clone()));
        }
        table.columns.push(column);
    }
    key.sort();
    table.primary_key = key.into_iter().map(|(_, name)| name).collect();
}

/// A column compares as the first unique index on it does. An index that differs cannot be a key's.
fn add_uniques(table: &mut Table, rows: &Grid) {
    let mut settled = Vec::new();
    for index in groups(rows) {
        let part = |row: &usize| {
            let fold = match &*text(rows, *row, 2) {
                "BINARY" => Fold::Exact,
                "NOCASE" => Fold::AsciiCase,
                "RTRIM" => Fold::TrailingSpaces,
                _ => return None,
            };
            let name = rows.cell(*row, 1).to_text().filter(|_| integer(rows, *row, 3) == 0)?;
            let column = table.columns.iter_mut().find(|column| column.name == name)?;
            if !settled.contains(&name) {
                settled.push(name.clone());
                column.fold = fold;
            }
            (column.fold == fold).then_some(name)
        };
        let columns = index.iter().map(part).collect::<Option<_>>();
        table.uniques.push(columns.unwrap_or_default());
    }
}

fn add_references(table: &mut Table, rows: &Grid) {
    for reference in groups(rows) {
        let names = |at: usize| -> Option<Vec<String>> {
            let name = |row: &usize| {
                let written = rows.cell(*row, at).to_text()?;
                let mut names = table.columns.iter().map(|column| &column.name);
                names.find(|name| name.eq_ignore_ascii_case(&written)).cloned()
            };
            reference.iter().map(name).collect()
        };
        let (from, to) =
            (names(1).unwrap_or_default(), names(2).unwrap_or(table.primary_key.clone()));
        table.references.push(Reference { from, to });
    }
}

/// To a column without a type, 7 and '7' are two keys. So one that may be a key is taken to be of
/// the type that it holds. Likewise, a decimal that is kept as text gets one spelling.
fn type_keys(connection: &mut Connection, table: &mut Table) -> Result<()> {
    let is_unique = |name: &String| table.uniques.iter().any(|unique| unique.contains(name));
    for column in table.columns.iter_mut().filter(|column| is_unique(&column.name)) {
        if column.kind == ColumnType::DECIMAL {
            column.conversion = Conversion::Shortest;
        } else if column.kind == ColumnType::Any {
            let (name, from) = (column.quoted(), table.name.quoted());
            let sql = format!("SELECT {name} FROM {from} WHERE {name} IS NOT NULL LIMIT 1");
            let sample = select(connection, &sql, &[])?;
            (column.kind, column.conversion) = match (sample.len() > 0).then(|| sample.cell(0, 0)) {
                Some(Cell::Integer(_)) => (ColumnType::INTEGER, Conversion::Plain),
                Some(Cell::Float(_)) => (ColumnType::FLOAT, Conversion::NoNan),
                Some(Cell::Bytes(_)) => (ColumnType::Bytes, Conversion::Plain),
                _ => (ColumnType::TEXT, Conversion::Plain),
            };
        }
    }
    Ok(())
}
