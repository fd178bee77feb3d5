//! The fields of records, the columns of tables, and their types.

mod field;
mod profile;

pub use field::{Column, ColumnType, Field, Fold};
pub use profile::{ColumnProfile, Convention, Typing};
