//! Tables and columns as a database's catalogue describes them, and the values that they take.

mod compare;
mod name;
mod table;

// Some of these only one dialect uses.
#[cfg_attr(not(all(feature = "sqlite", feature = "postgres")), allow(unused_imports))]
pub(crate) use self::{
    compare::{as_kind, is_same, nearest_float},
    name::{TableName, joined},
    table::{
        Check, Conversion, Filling, Reference, Table, TableColumn, TableFlags, Unique, Widening,
        names_of, same_columns,
    },
};
