//! Delimited text.
//!
//! The splitter is our own because the promises need what CSV libraries do not tell: whether an
//! empty field was quoted, and that a quote was never closed.

mod detect;
mod ends;
mod split;
mod write;

use batch_core::Setting;
pub(super) use detect::{announced_delimiter, read_head, start_of_line};
use serde::{Deserialize, Serialize};
pub(crate) use split::Dialect;
pub(super) use split::SWALLOWS;
pub(super) use write::{write_cell, write_row};

use super::{Reader, Registration};

pub(super) static CSV: Registration = Registration {
    reader: Some(Reader::InPlace(detect::detect)),
    writer: Some(write::writer),
    read_options: &[
        Setting::Delimiter,
        Setting::Quotes,
        Setting::Encoding,
        Setting::HeaderLine,
        Setting::NoHeader,
        Setting::FooterLines,
        Setting::Fields,
    ],
    write_options: &[Setting::Delimiter, Setting::Null],
    has_marked_lines: true,
    has_header_row: true,
    ..Registration::NONE
};

/// The options of delimited text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct CsvOptions {
    /// What separates fields. By default a comma, semicolon, tab or bar is detected.
    pub delimiter: Option<char>,
    /// What a quote means. By default quotes are doubled, unless that is in doubt.
    pub quotes: Option<Quotes>,
}

/// What `"` means in delimited text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Quotes {
    /// Quotes enclose a field, in which `""` stands for a quote.
    Doubled,
    /// Quotes enclose a field, in which `\"` stands for a quote and `\\` for a backslash.
    Backslash,
    /// A quote is a character like any other.
    None,
}

crate::value::from_serde_names!(Quotes);
