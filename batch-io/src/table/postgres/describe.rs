//! Reading PostgreSQL's catalogue, in one round trip.

use batch_core::{Error, Result};
use batch_repository::Connection;
use serde::Deserialize;

use super::types::Catalogued;
use crate::{
    Cell,
    table::{
        Table, TableName,
        query::select,
        schema::{Check, Filling, Reference, TableColumn, Traits, Unique},
    },
};

#[derive(Deserialize)]
struct Described {
    traits: Traits,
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
    r#type: Catalogued,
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
    let Described { traits, columns, indexes, references, checks } =
        serde_json::from_str(&found.cell(0, 0).to_string()).map_err(|error| {
            Error::failed(format!("cannot read the definition of {name}: {error}"))
        })?;
    let column = |Attribute { name, required, filling, r#type }: Attribute| {
        // A trigger may yet fill it in, so then only the database can judge a NULL.
        TableColumn { nullable: !required || traits.amended, filling, ..r#type.column(&name) }
    };
    let primary = indexes.iter().find(|index| index.is_primary);
    let unique = |index: &Index| Unique {
        columns: if index.is_plain { index.columns.clone() } else { Vec::new() },
    };
    Ok(Some(Table {
        name: name.clone(),
        columns: columns.into_iter().map(column).collect(),
        primary_key: primary.map(|index| index.columns.clone()).unwrap_or_default(),
        uniques: indexes.iter().map(unique).collect(),
        references,
        checks: if traits.amended { Vec::new() } else { checks },
        traits,
    }))
}
