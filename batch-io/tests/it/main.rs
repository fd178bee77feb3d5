//! Tests on real files and databases.

mod table;
