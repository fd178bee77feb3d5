//! The lines at the end of a file that `footer_lines` leaves out.

/// How much text stays in the last block, so that the last line can be compared with the rows above.
pub(super) const CONTEXT_BYTES: usize = 32 << 10;

/// Where the last `lines` lines start, not counting empty rows.
pub(super) fn start(text: &[u8], lines: Option<u16>) -> usize {
    (0..lines.unwrap_or(0)).fold(text.len(), |end, _| {
        let last = text[..end].iter().rposition(is_content).unwrap_or(0);
        memchr::memrchr2(b'\n', b'\r', &text[..last]).map_or(0, |end| end + 1)
    })
}

/// Whether a byte makes its line more than an empty row.
pub(super) fn is_content(byte: &u8) -> bool {
    !byte.is_ascii_whitespace() && !b",;|".contains(byte)
}
