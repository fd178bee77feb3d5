//! How the records of a pinned input are stored: as text, or with the types that their source gave.
//!
//! A typed record is its length, its [values](encoded), a closing mark and a line end. It stands for
//! the line of CSV that spells those values: it has as many lines, and is shown as that text.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{CHANGED, Shape, Split, TokenKind, Tokens, count_lines, csv, text::record_until};
use crate::{
    Cell,
    value::encoded::{self, Extent, SHORT},
};

/// Closes a typed record whose texts have no line ends.
const ONE_LINE: u8 = b'&';
/// Closes any other.
const MORE_LINES: u8 = b'/';
/// The greatest length that can be stored, which is far more than a record may have.
const LONGEST: usize = (1 << (6 * SHORT - 1)) - 1;

/// A restart must get the bytes that were pinned, so it stores records in the form that the pin did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Form {
    /// In the layout's syntax. Version 0.1 had no other form.
    #[default]
    Text,
    Typed,
}

impl Form {
    pub(super) fn is_text(&self) -> bool {
        *self == Self::Text
    }

    /// Makes `record` a record without values.
    #[inline(always)]
    pub(super) fn begin(self, record: &mut Vec<u8>) {
        record.clear();
        if self == Self::Typed {
            record.extend_from_slice(&[0; SHORT]);
        }
    }

    /// Appends the value of column `at`. Text is written as CSV.
    #[inline(always)]
    pub(super) fn push(self, at: usize, cell: &Cell<'_>, record: &mut Vec<u8>) {
        if self == Self::Typed {
            return encoded::push(cell, record);
        }
        record.extend((at > 0).then_some(b','));
        csv::write_cell(cell, b',', "", record);
    }

    #[inline(always)]
    pub(super) fn end(self, record: &mut Vec<u8>) {
        if self == Self::Typed {
            let has_lines = memchr::memchr2(b'\n', b'\r', record).is_some();
            record.push(if has_lines { MORE_LINES } else { ONE_LINE });
            let length = encoded::to_digits::<SHORT>(LONGEST.min(record.len() + 1) as i64);
            record[..SHORT].copy_from_slice(&length);
        }
        record.push(b'\n');
    }

    /// A stored record as people see it, in a reject.
    pub(crate) fn shown(self, record: &str) -> Cow<'_, str> {
        if self == Self::Text {
            return record.into();
        }
        let (mut tokens, mut line) = (Tokens::default(), Vec::new());
        split_typed(record, &mut tokens);
        let cell = |at| match tokens.value(record, at) {
            Some(value) => value.cell(),
            None => tokens.get(record, at).map_or(Cell::Null, Cell::text),
        };
        (0..tokens.len()).for_each(|at| Self::Text.push(at, &cell(at), &mut line));
        String::from_utf8_lossy(&line).into_owned().into()
    }
}

/// How many bytes at the start of `bytes` are whole typed records.
pub(super) fn whole_typed_records(bytes: &[u8]) -> usize {
    let mut whole = 0;
    while let Some(length @ 1..) = encoded::from_digits::<SHORT>(&bytes[whole..])
        && length as usize <= bytes.len() - whole
    {
        whole += length as usize;
    }
    whole
}

/// Splits the first typed record of `text`. A damaged snapshot is split too, to say where it differs.
#[inline]
pub(super) fn split_typed(text: &str, tokens: &mut Tokens) -> Split {
    let (bytes, mut at) = (text.as_bytes(), SHORT);
    tokens.clear();
    while let Some(extent) = bytes.get(at..).and_then(Extent::of) {
        let (kind, span) = match extent {
            Extent::Null => (TokenKind::Bare, at + 1..at + 1),
            Extent::Text(start, end) => (TokenKind::Quoted, at + start..at + end),
            Extent::Value(length) => (TokenKind::Encoded, at..at + length),
        };
        at = span.end;
        tokens.push(kind, span);
    }
    let inner_lines = match bytes.get(at..) {
        Some([ONE_LINE] | [ONE_LINE, b'\n', ..]) => 0,
        Some([MORE_LINES] | [MORE_LINES, b'\n', ..]) => count_lines(&bytes[..at]),
        _ => {
            tokens.clear();
            return Split { shape: Shape::Broken(CHANGED), ..record_until(bytes, bytes.len()) };
        }
    };
    let split = record_until(bytes, at + 1);
    Split { lines: split.lines + inner_lines, ..split }
}
