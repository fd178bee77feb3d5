//! Data that may outgrow memory: spools and an external sort, on temporary files.

mod sort;
mod spool;
mod temp_file;
pub(crate) mod varint;

pub(crate) use sort::{Merge, Sorted, Sorter};
pub(crate) use spool::{Entries, Spool};
pub(crate) use temp_file::{Window, cannot, create_private_folder, nameless, nameless_in};
