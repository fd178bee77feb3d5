//! A value as a field that the splitter gives back exactly.

use crate::{Cell, format::bytes_equal};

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
