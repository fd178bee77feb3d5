//! Reading PostgreSQL's catalogue, in one round trip for a table of plain columns.

use batch_core::{Error, Result, schema::ColumnType};
use batch_repository::Connection;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    sequence,
    shape::{self, TypeId},
    types::CatalogType,
};
use crate::{
    Cell,
    record::Grid,
    sql::{
        catalog::{
            Check, Conversion, Filling, Reference, Table, TableColumn, TableFlags, TableName,
        },
        dialect::select,
    },
};

#[derive(Deserialize)]
struct Described {
    schema: String,
    flags: TableFlags,
    columns: Vec<Attribute>,
    indexes: Vec<Index>,
    references: Vec<Reference>,
    checks: Vec<Check>,
}

#[derive(Deserialize)]
struct Attribute {
    name: String,
    required: bool,
    filling: Filling,
    r#type: CatalogType,
}

#[derive(Deserialize)]
struct Index {
    is_primary: bool,
    is_plain: bool,
    columns: Vec<String>,
}

pub(super) fn describe(connection: &mut Connection, name: &TableName) -> Result<Option<Table>> {
    let found = select(connection, include_str!("describe.sql"), &[Cell::text(&name.quoted())])?;
    if found.len() == 0 {
        return Ok(None);
    }
    let Described { schema, flags, columns, indexes, references, checks } =
        from_catalogue(&found, 0).map_err(|error| error.at(name))?;
    let name = name.found_in(schema);
    let types: Vec<_> = columns.iter().map(|column| column.r#type.id()).collect();
    let column = |Attribute { name, required, filling, r#type }: Attribute| {
        // A trigger may yet fill it in, so then only the database can judge a NULL.
        TableColumn { nullable: !required || flags.amended, filling, ..r#type.column(&name) }
    };
    let mut columns: Vec<_> = columns.into_iter().map(column).collect();
    add_shapes(connection, &mut columns, &types)?;
    add_sequences(connection, &name, &mut columns)?;
    let primary = indexes.iter().find(|index| index.is_primary);
    let unique = |index: &Index| if index.is_plain { index.columns.clone() } else { Vec::new() };
    Ok(Some(Table {
        name,
        columns,
        widenings: Vec::new(),
        primary_key: primary.map(|index| index.columns.clone()).unwrap_or_default(),
        uniques: indexes.iter().map(unique).collect(),
        references,
        checks: if flags.amended { Vec::new() } else { checks },
        flags,
    }))
}

/// Reads a row of a catalogue query, which is one JSON document.
pub(super) fn from_catalogue<T: DeserializeOwned>(found: &Grid, row: usize) -> Result<T> {
    serde_json::from_str(&found.cell(row, 0).to_string())
        .map_err(|error| Error::failed(format!("cannot read the table's definition: {error}")))
}

/// `types` has the type of each column.
fn add_shapes(
    connection: &mut Connection,
    columns: &mut [TableColumn],
    types: &[TypeId],
) -> Result<()> {
    let typed = columns.iter_mut().zip(types.iter().copied());
    let (columns, types): (Vec<_>, Vec<_>) =
        typed.filter(|(column, _)| column.conversion == Conversion::ServerParsed).unzip();
    if types.is_empty() {
        return Ok(());
    }
    for (column, shape) in columns.into_iter().zip(shape::describe(connection, &types)?) {
        column.postgres_mut().shape = shape;
    }
    Ok(())
}

fn add_sequences(
    connection: &mut Connection,
    table: &TableName,
    columns: &mut [TableColumn],
) -> Result<()> {
    let may_have_one = |column: &&mut TableColumn| {
        matches!(column.filling, Filling::Default | Filling::Identity)
            && matches!(column.kind, ColumnType::Integer { .. } | ColumnType::Decimal { .. })
    };
    let mut columns: Vec<_> = columns.iter_mut().filter(may_have_one).collect();
    if columns.is_empty() {
        return Ok(());
    }
    for sequence in sequence::describe(connection, table)? {
        if let Some(column) = columns.iter_mut().find(|column| column.name == sequence.column) {
            column.postgres_mut().sequence = Some(sequence);
        }
    }
    Ok(())
}
