//! How each format parts a text into records.

use serde::{Deserialize, Serialize};

use super::{CHANGED, Tokens, csv, render, whole_lines};

/// The rules by which a text is records.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Syntax {
    Delimited(csv::Dialect),
    #[cfg(feature = "fixed")]
    Fixed(super::fixed::Lines),
    #[cfg(feature = "json")]
    JsonLines(super::json::Objects),
    #[cfg(feature = "json")]
    Json(super::json::Objects),
    #[cfg(feature = "json")]
    JsonRows(super::json::Rows),
    #[cfg(feature = "xml")]
    Xml(super::xml::Elements),
    #[cfg(feature = "xlsx")]
    Sheet(super::xlsx::Sheet),
}

impl Default for Syntax {
    fn default() -> Self {
        Self::Delimited(csv::Dialect::of(b','))
    }
}

/// The first record of a text.
pub(crate) struct Split {
    /// The record's length, without what ends it.
    pub(crate) length: usize,
    /// Where the next one starts.
    pub(crate) next: usize,
    /// The line ends before `next`.
    pub(crate) lines: u64,
    pub(crate) shape: Shape,
}

/// What a piece of text turned out to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    Record,
    /// No record: an empty row.
    Blank,
    /// A record that cannot be split.
    Malformed(&'static str),
    /// Nothing from here on can be trusted to be split rightly.
    Broken(&'static str),
    /// A record with a field, or a kind of value, that the layout does not allow for.
    Unforeseen,
}

impl Shape {
    /// Why it cannot be read as a record, if so.
    #[inline]
    pub(crate) fn problem(self) -> Option<&'static str> {
        match self {
            Self::Record | Self::Blank => None,
            Self::Malformed(cause) | Self::Broken(cause) => Some(cause),
            Self::Unforeseen => Some(CHANGED),
        }
    }
}

impl Syntax {
    /// How many bytes at the start of `bytes` are sure to be whole records.
    pub(super) fn whole_records(&self, bytes: &[u8]) -> usize {
        match self {
            Self::Delimited(dialect) => dialect.whole_records(bytes),
            #[cfg(feature = "fixed")]
            Self::Fixed(lines) => lines.whole_records(bytes),
            #[cfg(feature = "json")]
            Self::JsonLines(_) => whole_lines(bytes),
            #[cfg(feature = "json")]
            Self::Json(_) | Self::JsonRows(_) => render::whole_records(bytes),
            #[cfg(feature = "xml")]
            Self::Xml(_) => render::whole_records(bytes),
            #[cfg(feature = "xlsx")]
            Self::Sheet(_) => whole_lines(bytes),
        }
    }

    /// Splits the first record of `text` into `tokens`. A record alone gives the same tokens.
    #[inline]
    pub(super) fn split(&self, text: &str, tokens: &mut Tokens) -> Split {
        match self {
            Self::Delimited(dialect) => dialect.split(text, tokens),
            #[cfg(feature = "fixed")]
            Self::Fixed(lines) => lines.split(text, tokens),
            #[cfg(feature = "json")]
            Self::JsonLines(objects) => objects.split_line(text, tokens),
            #[cfg(feature = "json")]
            Self::Json(objects) => {
                render::first_record(text, |record| objects.split(record, tokens))
            }
            #[cfg(feature = "json")]
            Self::JsonRows(rows) => render::first_record(text, |record| rows.split(record, tokens)),
            #[cfg(feature = "xml")]
            Self::Xml(elements) => {
                render::first_record(text, |record| elements.split(record, tokens))
            }
            #[cfg(feature = "xlsx")]
            Self::Sheet(sheet) => sheet.split(text, tokens),
        }
    }

    /// The reason to give for a record that could not be split for `cause`.
    #[cold]
    #[cfg_attr(not(feature = "fixed"), expect(unused_variables, reason = "only it has details"))]
    pub(crate) fn explain(&self, cause: &str, record: &str) -> String {
        #[cfg(feature = "fixed")]
        if let Self::Fixed(lines) = self
            && let Some(detail) = lines.mismatch_in(record)
        {
            return format!("{cause}: {detail}");
        }
        cause.to_owned()
    }

    /// Whether files of this kind are commonly written with decimal commas.
    pub(crate) fn may_have_decimal_commas(&self) -> bool {
        match self {
            Self::Delimited(dialect) => dialect.delimiter != b',',
            #[cfg(feature = "fixed")]
            Self::Fixed(lines) => lines.may_have_decimal_commas(),
            // Text in a cell is spelt as its typist's country has it.
            #[cfg(feature = "xlsx")]
            Self::Sheet(_) => true,
            #[allow(unreachable_patterns)]
            _ => false,
        }
    }
}
