//! Writes JSON Lines and JSON documents.

use batch_core::{
    Result,
    schema::{ColumnType, Field},
};

use super::{DOCUMENT_NULL, path};
use crate::{
    Cell,
    format::{
        Encoder, WriteRequest, Writer,
        encoder::{Slot, ValueWriter, iso},
    },
};

struct LinesWriter;

struct DocumentWriter {
    /// The members that lead to the array.
    path: Vec<String>,
}

pub(super) fn lines_writer(_: &WriteRequest<'_>) -> Result<Box<dyn Writer>> {
    Ok(Box::new(LinesWriter))
}

pub(super) fn document_writer(request: &WriteRequest<'_>) -> Result<Box<dyn Writer>> {
    let steps = path::record_steps(request.options.record_path.as_deref().unwrap_or_default());
    Ok(Box::new(DocumentWriter { path: steps.map(str::to_owned).collect() }))
}

impl Writer for LinesWriter {
    fn name(&self) -> String {
        "jsonl".to_owned()
    }

    fn encoder(&self, columns: &[String], fields: &[Field]) -> Result<Encoder> {
        Ok(objects("{", columns, fields, "}\n"))
    }
}

impl Writer for DocumentWriter {
    fn name(&self) -> String {
        format!("json, record path {:?}", self.path)
    }

    fn encoder(&self, columns: &[String], fields: &[Field]) -> Result<Encoder> {
        Ok(objects(",\n{", columns, fields, "}"))
    }

    fn header(&self, _columns: &[String]) -> Vec<u8> {
        path::envelope(&self.path)[0].trim_end().into()
    }

    fn separator(&self) -> &'static [u8] {
        b","
    }

    fn footer(&self) -> String {
        path::envelope(&self.path)[2].clone()
    }
}

fn objects(opening: &str, columns: &[String], fields: &[Field], ending: &str) -> Encoder {
    let slots = columns.iter().enumerate().map(|(at, column)| Slot {
        lead: format!("{}{}:", if at == 0 { "" } else { "," }, serde_json::json!(column)).into(),
        null: b"null".into(),
        value: ValueWriter::Json {
            is_document: fields.get(at).is_some_and(|field| field.kind == ColumnType::Json),
        },
    });
    Encoder { is_json: true, ..Encoder::new(opening, slots, ending) }
}

/// Writes the value of a record's member, in which the document `null` must differ from NULL.
#[inline(always)]
pub(in crate::format) fn write_member(cell: &Cell<'_>, is_document: bool, out: &mut Vec<u8>) {
    match cell {
        Cell::Text(text) if is_document && text.trim_ascii() == "null" => {
            out.extend_from_slice(DOCUMENT_NULL.as_bytes());
        }
        _ => write_json(cell, is_document, out),
    }
}

/// Numbers keep every digit. What JSON has no type for is a string.
pub(crate) fn write_json(cell: &Cell<'_>, is_document: bool, out: &mut Vec<u8>) {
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
            string(&iso(cell))
        }
    }
}
