//! What a job can say about writing to a table.

use std::{fmt, str::FromStr};

use batch_core::{Error, Limit, Result, ledger::Options};
use serde::{Deserialize, Serialize, de};

/// The options of a [`TableTarget`](crate::TableTarget), whose methods of the same names explain them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TableOptions {
    /// The key's columns. If unset, they are those of the primary key. An empty list means no key.
    pub key: Option<Vec<String>>,
    /// Create the table if it is missing.
    pub create: bool,
    /// Add keyless rows although the table has rows.
    pub append: bool,
    /// What a record does to a stored row with its key and other values.
    pub on_conflict: OnConflict,
    /// The column that tells which is newer. A record does not overwrite a row that has a greater
    /// value there.
    pub newer: Option<String>,
    /// Delete the rows whose keys the input lacks.
    pub delete_missing: bool,
    /// Write all records in one transaction.
    pub atomic: bool,
    /// Make the table, or its scope, equal to the input. This is atomic.
    pub replace: bool,
    /// The condition for the rows that `delete_missing` or `replace` may delete. If unset, they may
    /// delete any row.
    pub scope: Option<crate::Expression>,
    /// The most rows that `delete_missing` may delete, or by which `replace` may shrink the table. The
    /// default is 10 % of the table.
    pub max_deletes: Option<Limit>,
    /// Leave out the fields that have no column.
    pub ignore_extra: bool,
    /// Add a column for each field that has none.
    pub add_columns: bool,
    /// Widen the columns whose types a load inferred, so that the input fits.
    pub widen: bool,
    /// Write to an unlogged table, which a crash of the server empties.
    pub allow_unlogged: bool,
}

/// The pinned option that holds the key.
pub(crate) const KEY: &str = "key";
/// The pinned option that says that the input is the whole set.
pub(crate) const DELETE_MISSING: &str = "delete_missing";
/// The pinned option that names the second of several tables that are written together.
pub(crate) const SECOND_TABLE: &str = "table 2";
/// The pinned option that says that the input takes the place of the rows in its scope.
pub(crate) const REPLACE: &str = "replace";
/// The pinned option that says that fields without a column are left out.
pub(crate) const IGNORE_EXTRA: &str = "ignore_extra";

impl TableOptions {
    /// The options that conflict with the others, each with its name and the reason.
    pub fn conflicts(&self) -> Vec<(&'static str, Error)> {
        let mut conflicts = Vec::new();
        if self.scope.is_some() && !self.delete_missing && !self.replace {
            let error =
                Error::invalid("a write without delete_missing or replace cannot have scope");
            conflicts.push(("scope", error.with_hint("add one of them, or leave the scope out")));
        }
        let keeping = [
            ("newer", self.newer.is_some()),
            ("on_conflict", self.on_conflict == OnConflict::Keep),
        ];
        for (option, _) in keeping.into_iter().filter(|(_, is_set)| *is_set && self.replace) {
            let message = format!(
                "replace makes the table equal to the input, and {option} would keep other values"
            );
            let error = Error::invalid(message)
                .with_hint("give atomic and delete_missing in place of replace");
            conflicts.push((option, error));
        }
        if self.key.as_ref().is_some_and(Vec::is_empty) {
            conflicts.extend(self.needing_key().map(|option| {
                let error = Error::invalid(format!("{option} needs a key, and the key is empty"));
                (option, error.with_hint("name the key's columns"))
            }));
        }
        conflicts
    }

    pub(crate) fn is_atomic(&self) -> bool {
        self.atomic || self.replace
    }

    /// The options as they apply to a table with this key. With one, a replace deletes the missing rows.
    pub(crate) fn for_key(&self, key: &[String]) -> Self {
        let delete_missing = self.delete_missing || (self.replace && !key.is_empty());
        Self { delete_missing, ..self.clone() }
    }

    /// The options that are set, and work only with a key.
    pub(crate) fn needing_key(&self) -> impl Iterator<Item = &'static str> {
        let options = [
            ("delete_missing", self.delete_missing),
            ("newer", self.newer.is_some()),
            ("on_conflict", self.on_conflict != OnConflict::default()),
        ];
        options.into_iter().filter_map(|(name, is_set)| is_set.then_some(name))
    }

    /// The options that decide what is stored, where they differ from the default.
    pub(crate) fn pinned(&self, key: &[String]) -> Options {
        let flag = |set: bool| set.then(|| "true".to_owned());
        // As given, since a table that we create may spell its columns differently.
        let key = self.key.as_deref().unwrap_or(key);
        let is_default = self.on_conflict == OnConflict::default();
        let options = [
            (KEY, (!key.is_empty()).then(|| key.join(", "))),
            ("on_conflict", (!is_default).then(|| self.on_conflict.to_string())),
            ("newer", self.newer.clone()),
            (DELETE_MISSING, flag(self.delete_missing)),
            (REPLACE, flag(self.replace)),
            (IGNORE_EXTRA, flag(self.ignore_extra)),
        ];
        options.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}

/// What a record does to a stored row that has its key and other values.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnConflict {
    /// The row is overwritten. Its old and new values go to the ledger.
    #[default]
    Update,
    /// The row stays, and the record counts as kept.
    Keep,
    /// The row stays, and the record is a reject.
    Reject,
    /// The step fails.
    Fail,
}

impl fmt::Display for OnConflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for OnConflict {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::deserialize(de::value::StrDeserializer::new(text))
            .map_err(|error: de::value::Error| Error::invalid(error.to_string()))
    }
}
