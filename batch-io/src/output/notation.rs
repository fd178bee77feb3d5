//! A record as a line of a file.

use std::{fmt, ops::Range, path::Path};

use batch_core::{ColumnType, Error, Field, Result};

use super::FileTarget;
use crate::{Cell, Encode, Format, format::delimited::write_cell};

pub(super) enum Notation {
    Delimited { delimiter: u8, null: String },
    JsonLines,
}

impl Notation {
    pub(super) fn of(target: &FileTarget, path: &Path) -> Result<Self> {
        let is_tabbed =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("tsv"));
        match target.format.map_or_else(|| Format::of_path(path), Ok)? {
            Format::Csv => {
                let delimiter = target.delimiter.unwrap_or(if is_tabbed { '\t' } else { ',' });
                let null = target.null.clone().unwrap_or_default();
                if !"\t,;|:^~\x1f".contains(delimiter)
                    || null.contains([delimiter, '"', '\r', '\n'])
                {
                    return Err(Error::invalid(format!(
                        "cannot write with the delimiter {delimiter:?} and {null:?} for NULL"
                    )));
                }
                Ok(Self::Delimited { delimiter: delimiter as u8, null })
            }
            Format::Jsonl => Ok(Self::JsonLines),
        }
    }

    pub(super) fn header(&self, columns: &[String]) -> Vec<u8> {
        let mut header = Vec::new();
        if let Self::Delimited { delimiter, .. } = self {
            for column in columns {
                write_cell(&Cell::text(column), *delimiter, "", &mut header);
                header.push(*delimiter);
            }
            header.pop();
            header.push(b'\n');
        }
        header
    }
}

impl fmt::Display for Notation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Delimited { delimiter, null } => {
                write!(f, "csv, delimiter {:?}, null {null:?}", char::from(*delimiter))
            }
            Self::JsonLines => f.write_str("jsonl"),
        }
    }
}

/// Writes records one after another. A record may give its values in any order.
pub(super) struct Line<'a> {
    notation: &'a Notation,
    columns: &'a [String],
    /// For each column, the text that comes before its value, and whether that is a JSON document.
    leads: Vec<(Vec<u8>, bool)>,
    null: &'a [u8],
    ending: &'static [u8],
    values: Vec<u8>,
    spans: Vec<Option<Range<usize>>>,
}

impl<'a> Line<'a> {
    /// `fields` has the columns' types, if those are known.
    pub(super) fn new(notation: &'a Notation, columns: &'a [String], fields: &[Field]) -> Self {
        let lead = |(at, column): (usize, &String)| {
            let text = match notation {
                Notation::Delimited { delimiter, .. } => vec![*delimiter; usize::from(at > 0)],
                Notation::JsonLines => format!(
                    "{}{}:",
                    if at == 0 { '{' } else { ',' },
                    serde_json::Value::from(&**column)
                )
                .into(),
            };
            (text, fields.get(at).is_some_and(|field| field.kind == ColumnType::Json))
        };
        let (null, ending): (_, &[u8]) = match notation {
            Notation::Delimited { null, .. } => (null.as_bytes(), b"\n"),
            Notation::JsonLines => (&b"null"[..], b"}\n"),
        };
        let leads = columns.iter().enumerate().map(lead).collect();
        Self {
            notation,
            columns,
            leads,
            null,
            ending,
            values: Vec::new(),
            spans: vec![None; columns.len()],
        }
    }

    pub(super) fn write(&mut self, record: &impl Encode, out: &mut Vec<u8>) -> Result<()> {
        let Self { notation, leads, values, spans, .. } = self;
        values.clear();
        spans.fill(None);
        record.encode(self.columns, |at, cell| {
            let start = values.len();
            match notation {
                Notation::Delimited { delimiter, null } => {
                    write_cell(&cell, *delimiter, null, values)
                }
                Notation::JsonLines => write_json(&cell, leads[at].1, values),
            }
            spans[at] = Some(start..values.len());
        })?;
        for ((lead, _), span) in leads.iter().zip(spans) {
            lead.iter().for_each(|byte| out.push(*byte));
            out.extend_from_slice(span.take().map_or(self.null, |span| &values[span]));
        }
        out.extend_from_slice(self.ending);
        Ok(())
    }
}

/// Numbers keep every digit. What JSON has no type for is a string.
fn write_json(cell: &Cell<'_>, is_document: bool, out: &mut Vec<u8>) {
    let mut string =
        |text: &str| serde_json::to_writer(&mut *out, text).expect("writing to memory cannot fail");
    match cell {
        // A line end in a document is never inside a string, so it means no more than a space.
        Cell::Text(text) if is_document => {
            out.extend(text.bytes().map(|byte| if b"\r\n".contains(&byte) { b' ' } else { byte }))
        }
        Cell::Text(text) => string(text),
        Cell::Null => out.extend_from_slice(b"null"),
        Cell::Float(float) if !float.is_finite() => string(&cell.to_string()),
        Cell::Boolean(_)
        | Cell::Integer(_)
        | Cell::Decimal(_)
        | Cell::LongDecimal(_)
        | Cell::Float(_) => cell.write_text(out),
        Cell::Bytes(_) | Cell::Date(_) | Cell::Timestamp(_) | Cell::Instant(_) => {
            string(&cell.to_string().replacen(' ', "T", 1))
        }
    }
}
