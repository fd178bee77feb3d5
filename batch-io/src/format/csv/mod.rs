//! Delimited text.
//!
//! The splitter is our own because the promises need what CSV libraries do not tell: whether an
//! empty field was quoted, and that a quote was never closed.

mod detect;
mod ends;
mod sample;
mod split;
mod write;

pub(super) use detect::{announced_delimiter, detect, read_head, start_of_line};
pub(crate) use split::Dialect;
pub(super) use split::SWALLOWS;
pub(crate) use write::write_cell;
