//! A sheet, rendered with each row on the line of its number: its cells between commas, and text
//! as JSON strings.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::format::{Shape, Split, TokenKind, Tokens, first_line, json::scan};

/// The most rows in a sheet.
pub(super) const ROWS: u32 = 1 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sheet {
    pub(crate) name: String,
    /// The columns of the sheet that are tokens, less empty ones at either side.
    pub(super) columns: Range<usize>,
}

impl Sheet {
    pub(crate) fn split(&self, text: &str, tokens: &mut Tokens) -> Split {
        let split = first_line(text);
        let row = &text[..split.length];
        tokens.reset(if row.is_empty() { 0 } else { self.columns.len() });
        each_cell(row, |column, span, string| {
            let position = column.wrapping_sub(self.columns.start);
            match string {
                _ if position >= self.columns.len() => {}
                Some(text) => tokens.set_text(position, text),
                None => tokens.set(position, TokenKind::Bare, span),
            }
        });
        Split { shape: if row.is_empty() { Shape::Blank } else { Shape::Record }, ..split }
    }
}

/// Hands on the column and span of each cell of a rendered row, and its text if it is a text cell.
pub(crate) fn each_cell(row: &str, mut cell: impl FnMut(usize, Range<usize>, Option<&str>)) {
    let (mut at, mut column) = (0, 0);
    while at < row.len() {
        let string =
            row[at..].starts_with('"').then(|| scan::string(row.as_bytes(), at).ok()).flatten();
        let from = string.as_ref().map_or(at, |string| string.span.end);
        let end = row[from..].find(',').map_or(row.len(), |found| from + found);
        cell(column, at..end, string.and_then(|string| string.text(row).ok()).as_deref());
        (at, column) = (end + 1, column + 1);
    }
}
