//! How one file is laid out, and how its text is split into records.

use std::sync::LazyLock;

use batch_core::{Error, Result, Setting, schema::ColumnType};
use serde::{Deserialize, Serialize};

use super::{
    CHANGED, Decoding, Form, Format, FormatOptions, InputFile, LegacyMarks, Marked, NonRecord,
    Origin, ReadRequest, Reader, RejectedRows, RowChecker, Shape, Split, Syntax, Tokens,
    count_lines, csv, form, identify::identify, marked,
};

static REPEATS_HEADER: LazyLock<String> = LazyLock::new(|| {
    format!("it repeats the header; with {} it would be a record", Setting::HeaderLine)
});

/// How one file is laid out. It is pinned, so a restart detects nothing anew.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(crate) decoding: Decoding,
    /// The syntax of its records as text, which is how rejects are stored in any `form`.
    pub(crate) syntax: Syntax,
    #[serde(default, skip_serializing_if = "Form::is_text")]
    pub(crate) form: Form,
    /// The text before the first record: title lines and the header.
    pub(crate) preamble: String,
    /// The header's text, if any record that equals it is a reject.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) header: Option<String>,
    /// What marks units and subtotals in a manifest of version 0.1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) asides: Option<LegacyMarks>,
    /// How the pin finds the rows that are not records, in a file that people may have laid out.
    #[serde(skip)]
    pub(crate) row_checker: Option<RowChecker>,
    /// The rows that the pin found so, and rejected.
    #[serde(default, skip_serializing_if = "RejectedRows::is_empty")]
    pub(crate) set_aside: RejectedRows,
    /// The name of each token, as the file has it. It may be empty or repeated.
    pub(crate) names: Vec<String>,
    /// The type of each token, if we wrote the text ourselves. Every line is then a record, and
    /// empty text is a key like any other.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) kinds: Vec<ColumnType>,
    /// What the format says of each token's values, if it says anything.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) natives: Vec<Native>,
    /// Set if the text is not the file's own, but was rendered from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) origin: Option<Origin>,
    /// The names of tokens in which no two records are equal, if that is known.
    #[serde(skip)]
    pub(crate) unique_key: Vec<String>,
    /// The record that must be the file's last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) trailer: Option<Marked>,
    /// How many lines at its end are no records, if the options say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) footer_lines: Option<u16>,
    /// Notes about the file for the operator.
    #[serde(skip)]
    pub(crate) notes: Vec<String>,
}

impl Layout {
    /// The layout of UTF-8 text that has nothing but records.
    pub(crate) fn new(syntax: Syntax, names: Vec<String>) -> Self {
        Self { syntax, names, ..Self::default() }
    }

    pub(crate) fn format(&self) -> Format {
        match (&self.origin, &self.syntax) {
            (Some(origin), _) => origin.format,
            #[cfg(feature = "fixed")]
            (None, Syntax::Fixed(_)) => Format::Fixed,
            #[cfg(feature = "json")]
            (None, Syntax::JsonLines(_)) => Format::Jsonl,
            (None, _) => Format::Csv,
        }
    }

    /// The line on which the records start.
    pub(crate) fn first_line(&self) -> u64 {
        1 + count_lines(self.preamble.as_bytes())
    }

    /// How many bytes at the start of `bytes` can be a block that is not the last. What may be the
    /// trailer or a footer is held back.
    pub(crate) fn whole_records(&self, bytes: &[u8]) -> usize {
        if self.form == Form::Typed {
            return form::whole_typed_records(bytes);
        }
        let known = if self.trailer.is_some() { bytes.trim_ascii_end() } else { bytes };
        let end = marked::footer_start(known, self.footer_lines);
        let ends = [end.saturating_sub(marked::CONTEXT_BYTES), end].into_iter();
        ends.map(|end| self.syntax.whole_records(&bytes[..end])).find(|it| *it > 0).unwrap_or(0)
    }

    /// The records of the last block, which starts on `line`, and the trailer or footer after them.
    pub(crate) fn part_from_ending<'a>(
        &self,
        text: &'a str,
        line: u64,
    ) -> Result<(&'a str, &'a str)> {
        let Some(trailer) = &self.trailer else {
            return Ok(text.split_at(marked::footer_start(text.as_bytes(), self.footer_lines)));
        };
        let (records, last) = text.split_at(marked::last_line(text));
        trailer.check("trailer", last, line + count_lines(records.as_bytes()))?;
        Ok((records, last))
    }

    /// Splits the first of the `stored` records, which are in this layout's form.
    #[inline]
    pub(crate) fn split_stored(&self, stored: &str, tokens: &mut Tokens) -> Split {
        match self.form {
            Form::Text => self.split(stored, tokens),
            Form::Typed => form::split_typed(stored, tokens),
        }
    }

    /// Splits the first record of `text`.
    #[inline]
    pub(crate) fn split(&self, text: &str, tokens: &mut Tokens) -> Split {
        let split = self.syntax.split(text, tokens);
        let raw = &text[..split.length];
        let has_lines = split.lines > u64::from(split.next > split.length);
        // Where files were joined, each may still have its byte order mark.
        let is_header = |header: &str| header == raw.strip_prefix('\u{feff}').unwrap_or(raw);
        let as_shape = |stray: Option<NonRecord>| {
            stray.map_or(Shape::Record, |it| Shape::Malformed(it.reason()))
        };
        let shape = match split.shape {
            Shape::Blank if !self.kinds.is_empty() => Shape::Record,
            Shape::Record if self.header.as_deref().is_some_and(is_header) => {
                Shape::Malformed(&REPEATS_HEADER)
            }
            Shape::Record if has_lines && self.swallows_records(raw) => {
                Shape::Broken(&csv::SWALLOWS)
            }
            Shape::Record if !self.set_aside.is_empty() => as_shape(self.set_aside.judge(raw)),
            Shape::Record => as_shape(self.asides.as_ref().and_then(|it| it.judge(raw, tokens))),
            shape => shape,
        };
        Split { shape, ..split }
    }

    #[cold]
    fn swallows_records(&self, raw: &str) -> bool {
        matches!(self.syntax, Syntax::Delimited(it) if it.may_be_records(raw, self.names.len()))
    }

    /// Whether a look at the start of the file only gives a guess.
    pub(crate) fn is_guessed(file: &InputFile, options: &FormatOptions) -> bool {
        file.layout.is_none() && matches!(identify(file, options), Ok((Format::Jsonl, _)))
    }

    /// Finds a file's layout, unless it has one already.
    pub(crate) fn detect(
        file: &InputFile,
        request: ReadRequest<'_>,
        depth: DiscoveryDepth,
    ) -> Result<Self> {
        let ReadRequest { options, .. } = request;
        let footer_lines = options.footer_lines;
        if footer_lines > Some(0) && options.trailer.is_some() {
            return Err(Error::invalid("a file with a trailer can have no footer"));
        }
        if let Some(known) = &file.layout {
            return Ok(Self { footer_lines, ..known.clone() });
        }
        let (format, decoding) = identify(file, options)?;
        let Reader::InPlace(detect) = format.reader()? else { return Err(Error::failed(CHANGED)) };
        let layout = detect(file, decoding, request, depth);
        Ok(Self { trailer: options.trailer.clone(), footer_lines, ..layout? })
    }
}

/// What a format says that a field's values are. If it says nothing, only their spelling tells.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Native {
    pub(crate) text: bool,
    /// Numbers, booleans or times, all plainly spelt.
    pub(crate) values: bool,
    /// JSON objects or arrays.
    pub(crate) documents: bool,
}

impl Native {
    pub(crate) fn absorb(&mut self, other: Self) {
        self.text |= other.text;
        self.values |= other.values;
        self.documents |= other.documents;
    }

    pub(crate) fn has_only_values(self) -> bool {
        self.values && !self.text
    }

    /// Whether these kinds include all of the other's.
    #[inline(always)]
    pub(super) fn covers(self, other: Self) -> bool {
        (self.text | !other.text)
            & (self.values | !other.values)
            & (self.documents | !other.documents)
    }

    /// The type of a new column for it, unless that is to be inferred.
    pub(crate) fn kind(self) -> Option<ColumnType> {
        if self.documents { Some(ColumnType::Json) } else { self.text.then_some(ColumnType::TEXT) }
    }
}

/// How much of a file is read to find its fields, where any record may add one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum DiscoveryDepth {
    /// The file's start. A record that does not fit what was found there is [`Shape::Unforeseen`].
    Start,
    Whole,
}

/// The source of an error that a look at the whole file may prevent: a field, or a kind of value in
/// one, is not among those that were found.
#[derive(Debug, thiserror::Error)]
#[error("the fields that were found are not all that are needed")]
pub(crate) struct UnknownField;

impl UnknownField {
    pub(crate) fn caused(error: &Error) -> bool {
        std::error::Error::source(error).is_some_and(|source| source.is::<Self>())
    }
}
