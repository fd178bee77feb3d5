//! How records are written to a table.

use batch_core::{Limit, Result};
use batch_io::{OnConflict, OnDuplicate, TableOptions};
use serde::{Deserialize, Serialize};

use super::schema;

/// How records are written to a table.
#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TableSpec {
    /// The columns that identify a row [default: the table's primary key]
    pub key: Option<Vec<String>>,
    /// Add rows without a key to a table that already has rows
    pub append: bool,
    /// What a record does to a stored row with its key and other values [default: update]
    #[schemars(schema_with = "schema::choice::<OnConflict>")]
    pub on_conflict: Option<OnConflict>,
    /// What becomes of a key that the input has more than once [default: reject]
    #[schemars(schema_with = "schema::choice::<OnDuplicate>")]
    pub on_duplicate: Option<OnDuplicate>,
    /// Keep a stored row whose value in this column is newer than the record's
    pub newer: Option<String>,
    /// Delete the rows whose keys the input lacks
    pub delete_missing: bool,
    /// Write everything in one transaction, so that readers see all of it or none
    pub atomic: bool,
    /// Make the table, or its scope, equal to the input, in one transaction
    pub replace: bool,
    /// Delete only among the rows of which this condition is true, such as "shop = 7"
    pub scope: Option<String>,
    /// The most rows that --delete-missing may delete, or by which --replace may shrink the table [default: 10%]
    #[schemars(schema_with = "schema::count_or_text")]
    pub max_deletes: Option<Limit>,
    /// Leave out fields that have no column
    pub ignore_extra: bool,
    /// Add a column for each field that has none
    pub add_columns: bool,
    /// Widen the columns whose types batchctl chose, so that the input fits
    pub widen: bool,
    /// Write to an unlogged table, which a crash of the server empties
    pub allow_unlogged: bool,
}

impl TableSpec {
    /// The target's options. They do not create a missing table.
    pub(crate) fn options(&self) -> Result<TableOptions> {
        Ok(TableOptions {
            key: self.key.clone(),
            append: self.append,
            on_conflict: self.on_conflict.unwrap_or_default(),
            newer: self.newer.clone(),
            delete_missing: self.delete_missing,
            atomic: self.atomic,
            replace: self.replace,
            scope: self.scope.as_deref().map(str::parse).transpose()?,
            max_deletes: self.max_deletes,
            ignore_extra: self.ignore_extra,
            add_columns: self.add_columns,
            widen: self.widen,
            allow_unlogged: self.allow_unlogged,
            ..TableOptions::default()
        })
    }
}
