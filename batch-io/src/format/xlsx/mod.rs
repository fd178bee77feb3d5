//! Excel workbooks.

#[cfg(feature = "xlsx")]
mod choose;
#[cfg(feature = "xlsx")]
mod moment;
#[cfg(feature = "xlsx")]
mod number_formats;
#[cfg(feature = "xlsx")]
mod package;
#[cfg(feature = "xlsx")]
mod read;
#[cfg(feature = "xlsx")]
mod record_range;
#[cfg(feature = "xlsx")]
mod sheet;
#[cfg(feature = "xlsx")]
mod write;

#[cfg(feature = "xlsx")]
pub(super) use read::render;
#[cfg(feature = "xlsx")]
pub(crate) use {
    sheet::{Sheet, each_cell},
    write::{check_cell, write},
};

/// The options of workbooks.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
pub struct XlsxOptions {
    /// The sheet, by its name or number. By default, the first that is not empty.
    pub sheet: Option<String>,
}
