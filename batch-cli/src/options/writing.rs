//! How records are written to a table.

use batch_core::{Limit, Result};
use batch_io::{OnConflict, OnDuplicate, TableOptions};
use serde::{Deserialize, Serialize};

use crate::job_file::schema;

#[derive(Debug, Clone, Default, clap::Args, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Writing")]
pub(crate) struct Writing {
    /// The columns that identify a row [default: the table's primary key]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) key: Option<Vec<String>>,
    /// Add rows without a key to a table that already has rows
    #[arg(long)]
    pub(crate) append: bool,
    /// What a record does to a stored row with its key and other values [default: update]
    #[arg(long, value_name = "update|keep|reject|fail")]
    #[schemars(schema_with = "schema::choice::<OnConflict>")]
    pub(crate) on_conflict: Option<OnConflict>,
    /// What becomes of a key that the input has more than once [default: reject]
    #[arg(long, value_name = "reject|first|last")]
    #[schemars(schema_with = "schema::choice::<OnDuplicate>")]
    pub(crate) on_duplicate: Option<OnDuplicate>,
    /// Keep a stored row whose value in this column is newer than the record's
    #[arg(long, value_name = "COLUMN")]
    pub(crate) newer: Option<String>,
    /// Delete the rows whose keys the input lacks
    #[arg(long)]
    pub(crate) delete_missing: bool,
    /// Delete only among the rows of which this condition is true, such as "shop = 7"
    #[arg(long, value_name = "EXPR")]
    pub(crate) scope: Option<String>,
    /// The most rows that --delete-missing may delete [default: 10%]
    #[arg(long, value_name = "N|P%")]
    #[schemars(schema_with = "schema::count_or_text")]
    pub(crate) max_deletes: Option<Limit>,
    /// Leave out fields that have no column
    #[arg(long)]
    pub(crate) ignore_extra: bool,
    /// Add a column for each field that has none
    #[arg(long)]
    pub(crate) add_columns: bool,
    /// Widen the columns whose types batchctl chose, so that the input fits
    #[arg(long)]
    pub(crate) widen: bool,
    /// Write to an unlogged table, which a crash of the server empties
    #[arg(long)]
    pub(crate) allow_unlogged: bool,
}

impl Writing {
    /// For a table that must exist.
    pub(crate) fn options(&self) -> Result<TableOptions> {
        Ok(TableOptions {
            key: self.key.clone(),
            append: self.append,
            on_conflict: self.on_conflict.unwrap_or_default(),
            newer: self.newer.clone(),
            delete_missing: self.delete_missing,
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
