//! A value as a field that the splitter gives back exactly.

use crate::Cell;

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
    let is_special =
        |byte: u8| (byte == delimiter) | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
    // `fold` has no early exit, so it is done many bytes at a time.
    let has_special = text.bytes().fold(false, |found, byte| found | is_special(byte));
    if !has_special && !matches!(text.trim_ascii(), "" | "\x1a") && text != null {
        return out.extend_from_slice(text.as_bytes());
    }
    out.push(b'"');
    for piece in text.split_inclusive('"') {
        out.extend_from_slice(piece.as_bytes());
        out.extend(piece.ends_with('"').then_some(b'"'));
    }
    out.push(b'"');
}
