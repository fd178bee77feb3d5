//! JSON Lines and JSON documents.

#[cfg(feature = "json")]
mod read;

#[cfg(feature = "json")]
pub(super) use read::{Objects, Rows, detect, render, scan};
