//! Writes delimited text, whose values the splitter gives back exactly.

use batch_core::{
    Error, Result,
    schema::{ColumnType, Field},
};

use crate::{
    Cell,
    format::{
        Encoder, WriteRequest, Writer, bytes_equal,
        encoder::{Slot, ValueWriter},
    },
};

struct CsvWriter {
    delimiter: u8,
    null: String,
}

pub(super) fn writer(request: &WriteRequest<'_>) -> Result<Box<dyn Writer>> {
    let usual = if request.extension() == "tsv" { '\t' } else { ',' };
    let delimiter = request.options.csv.delimiter.unwrap_or(usual);
    let null = request.null.unwrap_or_default().to_owned();
    if !"\t,;|:^~\x1f".contains(delimiter) || null.contains([delimiter, '"', '\r', '\n']) {
        return Err(Error::invalid(format!(
            "cannot write with the delimiter {delimiter:?} and {null:?} for NULL"
        )));
    }
    Ok(Box::new(CsvWriter { delimiter: delimiter as u8, null }))
}

impl Writer for CsvWriter {
    fn name(&self) -> String {
        format!("csv, delimiter {:?}, null {:?}", char::from(self.delimiter), self.null)
    }

    fn encoder(&self, columns: &[String], fields: &[Field]) -> Result<Encoder> {
        let delimiter = self.delimiter;
        let slots = (0..columns.len()).map(|at| Slot {
            lead: vec![delimiter; usize::from(at > 0)],
            null: self.null.as_bytes().into(),
            value: ValueWriter::Csv { delimiter, null: self.null.clone() },
        });
        let row_of_nulls = Some(row_of_nulls(delimiter, fields, columns.len()));
        Ok(Encoder { row_of_nulls, ..Encoder::new("", slots, "\n") })
    }

    fn header(&self, columns: &[String]) -> Vec<u8> {
        let mut header = Vec::new();
        write_row(columns.iter().map(|name| Cell::text(name)), self.delimiter, &mut header);
        header
    }
}

/// Appends a line in which NULL is an empty cell.
pub(in crate::format) fn write_row<'a>(
    cells: impl IntoIterator<Item = Cell<'a>>,
    delimiter: u8,
    out: &mut Vec<u8>,
) {
    for (at, cell) in cells.into_iter().enumerate() {
        out.extend((at > 0).then_some(delimiter));
        write_cell(&cell, delimiter, "", out);
    }
    out.push(b'\n');
}

/// A row of NULLs has `""` in the first column in which that cannot be empty text. If all may hold text, it has
/// `""` after the last column, where a reader takes it for no field.
fn row_of_nulls(delimiter: u8, fields: &[Field], width: usize) -> Vec<u8> {
    use ColumnType::{Boolean, Date, Decimal, Float, Instant, Integer, Timestamp};
    let typed = fields.iter().position(|field| {
        matches!(
            field.kind,
            Boolean
                | Integer { .. }
                | Decimal { .. }
                | Float { .. }
                | Date
                | Timestamp { .. }
                | Instant { .. }
        )
    });
    let at = typed.unwrap_or(width);
    let mut row = vec![delimiter; at.max(width.saturating_sub(1))];
    row.splice(at..at, *b"\"\"");
    row
}

/// NULL is written as `null`, and empty text in quotes.
#[inline]
pub(crate) fn write_cell(cell: &Cell<'_>, delimiter: u8, null: &str, out: &mut Vec<u8>) {
    match cell {
        Cell::Null => out.extend_from_slice(null.as_bytes()),
        Cell::Text(text) => write_text(text, delimiter, null, out),
        Cell::Timestamp(_) | Cell::Instant(_) if delimiter == b':' => {
            write_text(&cell.to_string(), delimiter, null, out)
        }
        other => other.write_text(out),
    }
}

#[inline]
fn write_text(text: &str, delimiter: u8, null: &str, out: &mut Vec<u8>) {
    if !has_special(text.as_bytes(), delimiter)
        && !matches!(text.trim_ascii(), "" | "\x1a")
        && text != null
    {
        return out.extend_from_slice(text.as_bytes());
    }
    out.push(b'"');
    for piece in text.split_inclusive('"') {
        out.extend_from_slice(piece.as_bytes());
        out.extend(piece.ends_with('"').then_some(b'"'));
    }
    out.push(b'"');
}

/// Looks at eight bytes at a time, since fields are too short for `memchr` to pay.
#[inline(always)]
fn has_special(bytes: &[u8], delimiter: u8) -> bool {
    let specials = [delimiter, b'"', b'\n', b'\r'];
    let Some(last) = bytes.last_chunk() else {
        return bytes.iter().any(|byte| specials.iter().fold(false, |is, it| is | (it == byte)));
    };
    let mut words = bytes.as_chunks().0.iter().chain([last]).map(|word| u64::from_le_bytes(*word));
    words.any(|word| specials.iter().fold(0, |found, it| found | bytes_equal(word, *it)) != 0)
}
