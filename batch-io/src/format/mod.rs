//! File formats. Each finds its layout, says where records end, and splits a record into tokens.
//! Pinning, verifying, sorting and converting are the same for all of them.

pub(crate) mod delimited;
mod header;
mod text;
mod tokens;

use std::path::Path;

use batch_core::{ColumnType, Error, Result, Wants};
use serde::{Deserialize, Serialize};
pub(crate) use text::{Decoding, Text, as_text, count_lines};
pub(crate) use tokens::{TokenKind, Tokens};

use crate::{ReadOptions, source::Piece};

/// The longest record. An unclosed quote is reported here at the latest.
pub(crate) const MAX_RECORD_BYTES: usize = 64 << 20;
/// The most fields in a record.
pub(crate) const MAX_FIELDS: usize = 10_000;

/// A file format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// Delimited text.
    #[serde(alias = "tsv")]
    Csv,
    /// One JSON object a line.
    #[serde(alias = "ndjson")]
    Jsonl,
}

impl Format {
    /// The format that a file's name suggests: delimited text, unless it says otherwise.
    pub fn of_path(path: impl AsRef<Path>) -> Result<Self> {
        const OTHERS: [&str; 9] =
            ["json", "xml", "xlsx", "xls", "ods", "parquet", "gz", "zst", "zip"];
        let path = path.as_ref();
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if OTHERS.contains(&extension.as_str()) {
            return Err(Error::invalid(format!(
                "files that end in .{extension} are not supported"
            ))
            .with_hint("if it is in a format that is, name that with --format"));
        }
        Ok(extension.parse().unwrap_or(Self::Csv))
    }
}

crate::choice::from_serde_names!(Format);

/// How one file is laid out. It is pinned, so a restart detects nothing anew.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(crate) decoding: Decoding,
    pub(crate) syntax: Syntax,
    /// The text before the first record: title lines and the header.
    pub(crate) preamble: String,
    /// The name of each token, as the file has it. It may be empty or repeated.
    pub(crate) names: Vec<String>,
    /// The type of each token, if we wrote the text ourselves. Every line is then a record, and
    /// empty text is a key like any other.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) kinds: Vec<ColumnType>,
    /// The names of tokens in which no two records are equal, if that is known.
    #[serde(skip)]
    pub(crate) unique_key: Vec<String>,
    /// What people should know of it.
    #[serde(skip)]
    pub(crate) notes: Vec<String>,
}

impl Layout {
    /// The line on which the records start.
    pub(crate) fn first_line(&self) -> u64 {
        1 + count_lines(self.preamble.as_bytes())
    }

    /// Splits the first record of `text`.
    #[inline]
    pub(crate) fn split(&self, text: &str, tokens: &mut Tokens) -> Split {
        let split = self.syntax.split(text, tokens);
        let is_record = split.shape == Shape::Blank && !self.kinds.is_empty();
        if is_record { Split { shape: Shape::Record, ..split } } else { split }
    }

    /// Looks at the start of a file.
    pub(crate) fn detect(piece: &Piece, options: &ReadOptions, wants: &Wants) -> Result<Self> {
        if let Some(known) = &piece.layout {
            return Ok(known.clone());
        }
        match options.format.map_or_else(|| Format::of_path(&piece.path), Ok)? {
            Format::Csv => delimited::detect(piece, options, wants),
            Format::Jsonl => Err(Error::invalid("JSON Lines can be written, but not read")),
        }
    }
}

/// The rules by which a text is records.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Syntax {
    Delimited(delimited::Dialect),
}

/// The first record of a text.
pub(crate) struct Split {
    /// Its length, without what ends it.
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
}

impl Syntax {
    /// How many bytes at the start of `bytes` are sure to be whole records.
    pub(crate) fn whole_records(&self, bytes: &[u8]) -> usize {
        match *self {
            Self::Delimited(dialect) => dialect.whole_records(bytes),
        }
    }

    /// Splits the first record of `text` into `tokens`. A record alone gives the same tokens.
    #[inline]
    fn split(&self, text: &str, tokens: &mut Tokens) -> Split {
        match *self {
            Self::Delimited(dialect) => dialect.split(text, tokens),
        }
    }

    /// Whether files of this kind are commonly written with decimal commas.
    pub(crate) fn may_have_decimal_commas(&self) -> bool {
        match *self {
            Self::Delimited(dialect) => dialect.delimiter != b',',
        }
    }
}
