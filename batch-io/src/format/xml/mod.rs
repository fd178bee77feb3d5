//! XML documents.

pub(crate) mod name;
#[cfg(feature = "xml")]
mod read;

#[cfg(feature = "xml")]
pub(super) use read::{Elements, render};
