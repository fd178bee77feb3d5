//! The options for reading and writing, as a job file and a stored [`JobSpec`](crate::JobSpec) have them.
//!
//! The fields' comments are also their descriptions in the JSON Schema, and the help of their flags.
//! Renaming a field changes the stored format, which `spec/stored.rs` versions.

#![allow(rustdoc::broken_intra_doc_links, reason = "`[default: …]` is no link")]

mod file;
mod reading;
pub(crate) mod schema;
mod table;
mod values;

pub use file::FileSpec;
pub use reading::ReadSpec;
pub use table::TableSpec;
pub(crate) use values::Texts;
pub use values::{Address, TimeSpan};
