//! Lines whose fields a layout places: fixed width, types of line by prefix, records of several lines.

mod layout;
#[cfg(feature = "fixed")]
mod read;

pub use layout::RecordLayout;
pub(crate) use layout::Unit;
#[cfg(feature = "fixed")]
pub(super) use read::{Lines, detect};

/// The options of fixed width.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize)]
pub struct FixedOptions {
    /// Where the fields are in each type of line.
    pub layout: Option<RecordLayout>,
}
