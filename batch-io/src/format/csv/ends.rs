//! Finding delimiters and line ends, many at a time. Fields are too short for `memchr` to pay.

use wide::u8x32;

const WINDOW: usize = 32;

/// The places at which a field without quotes would end, in order.
pub(super) struct FieldEnds<'a> {
    bytes: &'a [u8],
    delimiter: u8,
    window: usize,
    /// A bit for each such place in the window that has not been given out.
    found: u32,
}

impl<'a> FieldEnds<'a> {
    #[inline(always)]
    pub(super) fn new(bytes: &'a [u8], from: usize, delimiter: u8) -> Self {
        let mut ends = Self { bytes, delimiter, window: from, found: 0 };
        ends.look();
        ends
    }

    /// The end of the text counts as one.
    #[inline(always)]
    pub(super) fn next_end(&mut self) -> usize {
        while self.found == 0 {
            self.window += WINDOW;
            self.look();
        }
        let end = self.window + self.found.trailing_zeros() as usize;
        self.found &= self.found - 1;
        end
    }

    #[inline(always)]
    fn look(&mut self) {
        let rest = self.bytes.get(self.window..).unwrap_or_default();
        let window = u8x32::new(rest.first_chunk().copied().unwrap_or_else(|| padded(rest)));
        let is = |byte| window.simd_eq(u8x32::splat(byte));
        self.found = (is(self.delimiter) | is(b'\n') | is(b'\r')).to_bitmask();
    }
}

#[cold]
fn padded(rest: &[u8]) -> [u8; WINDOW] {
    let mut window = [b'\n'; WINDOW];
    window[..rest.len()].copy_from_slice(rest);
    window
}
