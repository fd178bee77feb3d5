//! Reading PostgreSQL's catalogue, in one round trip for a table of plain columns.

use batch_core::{Error, Result, schema::ColumnType};
use batch_repository::Connection;
use serde::{Deserialize, de::DeserializeOwned};

use super::{sequence::Sequence, shape, types::Type};
use crate::{
    Cell,
    record::Grid,
    sql::{
        catalog::{
            Check, Conversion, Filling, ForeignKey, Reference, Table, TableColumn, TableFlags,
            TableName,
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
    r#type: Type,
}

#[derive(Deserialize)]
struct Index {
    is_primary: bool,
    is_plain: bool,
    columns: Vec<String>,
}

pub(super) fn describe(connection: &mut Connection, name: &TableName) -> Result<Option<Table>> {
    let found = select(connection, include_str!("describe.sql"), &[Cell::text(&name.quoted())])?;
    let described = documents(&found).map_err(|error| error.at(name))?.pop();
    let Some(Described { schema, flags, mut columns, indexes, references, checks }) = described
    else {
        return Ok(None);
    };
    let name = name.found_in(schema);
    let types = columns.iter_mut().map(|column| &mut column.r#type);
    let server_parsed = types.filter(|of| of.conversion() == Conversion::ServerParsed);
    shape::add_to(connection, server_parsed.collect())?;
    add_sequences(connection, &name, &mut columns)?;
    let column = |Attribute { name, required, filling, r#type }: Attribute| {
        // A trigger may yet fill it in, so then only the database can judge a NULL.
        TableColumn { nullable: !required || flags.amended, filling, ..r#type.into_column(&name) }
    };
    let primary = indexes.iter().find(|index| index.is_primary);
    let unique = |index: &Index| if index.is_plain { index.columns.clone() } else { Vec::new() };
    Ok(Some(Table {
        name,
        columns: columns.into_iter().map(column).collect(),
        widenings: Vec::new(),
        primary_key: primary.map(|index| index.columns.clone()).unwrap_or_default(),
        uniques: indexes.iter().map(unique).collect(),
        references,
        checks: if flags.amended { Vec::new() } else { checks },
        flags,
    }))
}

pub(super) fn keys_to(connection: &mut Connection, table: &Table) -> Result<Vec<ForeignKey>> {
    #[derive(Deserialize)]
    struct Described {
        schema: String,
        name: String,
        reference: Reference,
        cascades: bool,
        is_readable: bool,
    }
    let found =
        select(connection, include_str!("keys_to.sql"), &[Cell::text(&table.name.quoted())])?;
    let key = |Described { schema, name, reference, cascades, is_readable }| ForeignKey {
        table: TableName::bare(name).found_in(schema),
        reference,
        cascades,
        is_readable,
    };
    Ok(documents(&found)?.into_iter().map(key).collect())
}

/// Reads the rows of a catalogue query, each of which is one JSON document.
pub(super) fn documents<T: DeserializeOwned>(found: &Grid) -> Result<Vec<T>> {
    let read = |row| serde_json::from_str(&found.cell(row, 0).to_string());
    let all: Result<_, _> = (0..found.len()).map(read).collect();
    all.map_err(|error| Error::failed(format!("cannot read the table's definition: {error}")))
}

fn add_sequences(
    connection: &mut Connection,
    table: &TableName,
    columns: &mut [Attribute],
) -> Result<()> {
    let may_have_one = |column: &&mut Attribute| {
        matches!(column.filling, Filling::Default | Filling::Identity)
            && matches!(
                column.r#type.kind(),
                ColumnType::Integer { .. } | ColumnType::Decimal { .. }
            )
    };
    let mut columns: Vec<_> = columns.iter_mut().filter(may_have_one).collect();
    if columns.is_empty() {
        return Ok(());
    }
    let found = select(connection, include_str!("sequence.sql"), &[Cell::text(&table.quoted())])?;
    for sequence in documents::<Sequence>(&found)? {
        if let Some(column) = columns.iter_mut().find(|column| column.name == sequence.column) {
            column.r#type.sequence = Some(sequence);
        }
    }
    Ok(())
}
