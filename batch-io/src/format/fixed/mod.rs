//! Lines whose fields a layout places: fixed width, types of line by prefix, records of several lines.

mod layout;
#[cfg(feature = "fixed")]
mod read;

pub use layout::RecordLayout;
pub(crate) use layout::Unit;
#[cfg(feature = "fixed")]
pub(super) use read::{Lines, detect};
