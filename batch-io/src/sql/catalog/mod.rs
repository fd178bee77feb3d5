//! Tables and columns as a database's catalogue describes them, and the values that they take.
// Some of this only PostgreSQL uses, and some only SQLite.
#![cfg_attr(not(all(feature = "sqlite", feature = "postgres")), allow(dead_code, unused_imports))]

mod compare;
mod name;

use std::{any::Any, sync::Arc};

use batch_core::{
    Error, Result,
    schema::{ColumnType, Field, Fold},
};
use serde::Deserialize;

pub(crate) use self::{
    compare::{as_kind, is_same, nearest_float},
    name::{TableName, joined},
};
use crate::schema::names;

/// A table or a view.
#[derive(Debug, Clone, Default)]
pub(crate) struct Table {
    pub(crate) name: TableName,
    /// The columns in their order, including generated ones.
    pub(crate) columns: Vec<TableColumn>,
    /// The names of the primary key's columns.
    pub(crate) primary_key: Vec<String>,
    /// The columns of each unique index and exclusion constraint, the primary key's among them. An
    /// index has none if it has an expression, a condition or an equality that we cannot follow.
    pub(crate) uniques: Vec<Vec<String>>,
    /// The table's foreign keys to itself.
    pub(crate) references: Vec<Reference>,
    /// The check constraints that can be evaluated before a write, in the database's order.
    pub(crate) checks: Vec<Check>,
    pub(crate) flags: TableFlags,
    /// The columns that are only planned to be widened. `columns` has them as they will be.
    pub(crate) widenings: Vec<Widening>,
}

/// What sets a table apart from a plain one.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub(crate) struct TableFlags {
    /// A view, or a table that is foreign or virtual.
    pub(crate) indirect: bool,
    pub(crate) partitioned: bool,
    /// Other tables inherit from it, and are not its partitions.
    pub(crate) inherited: bool,
    /// The role may read only some of its columns, and so not the system column `xmin`.
    pub(crate) hides_versions: bool,
    pub(crate) unlogged: bool,
    /// The table has triggers or rules.
    pub(crate) triggers: bool,
    /// A trigger's function mentions the table's name, and so may read its other rows.
    pub(crate) named_by_triggers: bool,
    /// The table has rules or row-level security, which COPY does not follow.
    pub(crate) rewritten: bool,
    /// A trigger may change a row before constraints see it.
    pub(crate) amended: bool,
    /// The table's definition says `ON CONFLICT REPLACE` or `IGNORE`.
    pub(crate) resolves_conflicts: bool,
    /// The table has a secondary index, which rows in key order update at random places.
    pub(crate) indexed: bool,
    /// The table has a unique constraint that can be checked at the end of a transaction.
    pub(crate) deferrable: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct TableColumn {
    pub(crate) name: String,
    pub(crate) kind: ColumnType,
    pub(crate) nullable: bool,
    pub(crate) fold: Fold,
    /// The column's type, in SQL.
    pub(crate) declared: String,
    pub(crate) filling: Filling,
    pub(crate) conversion: Conversion,
    /// False while the column is only planned.
    pub(crate) exists: bool,
    /// What only the column's dialect knows about it, as a type of that dialect's own.
    pub(crate) native: Option<Arc<dyn Any + Send + Sync>>,
}

/// What the database puts into a column by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Filling {
    Nothing,
    /// A value, where an insert gives none.
    Default,
    /// A value where an insert gives none, which no update can change.
    Identity,
    /// Every value.
    Generated,
}

/// What must happen to a value that fits a column's kind before the database gets it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Conversion {
    Plain,
    /// The value is stored as its text.
    AsText,
    /// A decimal that is stored as its shortest text, so that equal keys are equal text.
    Shortest,
    /// SQLite would store NaN as NULL.
    NoNan,
    /// SQLite would store text that looks like a number as that number.
    NumberLike,
    /// SQLite keeps the value as it is bound, so a decimal that no float holds is sent as text.
    Untyped,
    /// The value is sent as text, in which PostgreSQL takes no NUL.
    NoNul,
    /// Like `NoNul`, for a type that only the server can parse and normalize.
    ServerParsed,
    /// PostgreSQL's numeric limits the digits after the point.
    Numeric,
    /// Like `Numeric`, and it takes neither NaN nor infinity.
    Money,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Reference {
    pub(crate) from: Vec<String>,
    pub(crate) to: Vec<String>,
}

/// A foreign key that leads to a table, from another or from itself.
pub(crate) struct ForeignKey {
    /// The table that has the key.
    pub(crate) table: TableName,
    pub(crate) reference: Reference,
    /// Whether deleting a row also deletes or changes the rows that refer to it.
    pub(crate) cascades: bool,
    /// Whether the role may read the table that has the key.
    pub(crate) is_readable: bool,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Check {
    pub(crate) name: String,
    pub(crate) expression: String,
    pub(crate) columns: Vec<String>,
}

/// A column as it is, and as it is going to be.
#[derive(Debug, Clone)]
pub(crate) struct Widening {
    pub(crate) old: TableColumn,
    pub(crate) new: TableColumn,
}

impl TableColumn {
    pub(crate) fn new(
        name: &str,
        declared: &str,
        kind: ColumnType,
        conversion: Conversion,
    ) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            nullable: true,
            fold: Fold::Exact,
            declared: declared.to_owned(),
            filling: Filling::Nothing,
            conversion,
            exists: true,
            native: None,
        }
    }
}

/// Whether two lists have the same columns, in any order.
pub(crate) fn same_columns(columns: &[String], key: &[String]) -> bool {
    columns.len() == key.len() && key.iter().all(|name| columns.contains(name))
}

impl Table {
    pub(crate) fn column(&self, name: &str) -> Option<&TableColumn> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }

    /// The planned widening of the column with this name.
    pub(crate) fn widening(&self, name: &str) -> Option<&Widening> {
        self.widenings.iter().find(|widening| widening.old.name == name)
    }

    pub(crate) fn column_names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.name.as_str()).collect()
    }

    pub(crate) fn writable(&self) -> impl Iterator<Item = &TableColumn> {
        self.columns.iter().filter(|column| column.filling != Filling::Generated)
    }

    pub(crate) fn writable_names(&self) -> Vec<&str> {
        self.writable().map(|column| column.name.as_str()).collect()
    }

    /// The names of the columns that a user means by `wanted`, in an option about `what`.
    pub(crate) fn resolve(&self, what: &str, wanted: &[String]) -> Result<Vec<String>> {
        let columns = self.writable_names();
        let mut resolved = Vec::new();
        for name in wanted {
            let Some(position) = names::pair(&[name], &columns)?[0] else {
                let error = format!("{what} names {name:?}, but {} has no such column", self.name);
                let all = || format!("its columns are {}", names::listed(&columns));
                let hint = names::suggestion(name, &columns).unwrap_or_else(all);
                return Err(Error::invalid(error).with_hint(hint));
            };
            if resolved.iter().any(|earlier| earlier == columns[position]) {
                return Err(Error::invalid(format!("{what} names {name:?} twice")));
            }
            resolved.push(columns[position].to_owned());
        }
        Ok(resolved)
    }

    /// Whether no two rows can have the same value in this column. None if the catalogue cannot
    /// tell, as for a view.
    pub(crate) fn is_unique(&self, column: &str) -> Option<bool> {
        let has_index = self.uniques.iter().any(|unique| *unique == [column]);
        (!self.flags.indirect && !self.flags.inherited).then_some(has_index)
    }

    /// The unique constraints other than the key's. With one of these, the order of writes matters.
    pub(crate) fn other_uniques(&self, key: &[String]) -> impl Iterator<Item = &Vec<String>> {
        let is_of_key = |unique: &Vec<String>| !key.is_empty() && same_columns(unique, key);
        let of_key = self.uniques.iter().position(is_of_key);
        let others = self.uniques.iter().enumerate().filter(move |(at, _)| Some(*at) != of_key);
        others.map(|(_, unique)| unique)
    }

    /// Whether it makes no difference in which order rows with different keys arrive.
    pub(crate) fn is_orderless(&self, key: &[String]) -> bool {
        !self.flags.triggers && self.references.is_empty() && self.other_uniques(key).count() == 0
    }
}

pub(crate) fn names_of(fields: &[Field]) -> Vec<&str> {
    fields.iter().map(|field| field.name.as_str()).collect()
}
