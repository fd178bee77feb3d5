//! A file's bytes as UTF-8.

use std::io::{self, BufRead, BufReader, Read};

use batch_core::{Error, Result, Setting};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use super::{
    Shape, Split,
    packing::{Packing, Unpacked},
};

/// How a file's bytes become text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Decoding {
    pub(crate) encoding: &'static Encoding,
    /// The length of its byte order mark.
    pub(crate) mark: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) packing: Option<Packing>,
}

impl Default for Decoding {
    fn default() -> Self {
        Self { encoding: UTF_8, mark: 0, packing: None }
    }
}

impl Decoding {
    /// What the byte order mark at `start` says, or else the encoding named, or else UTF-8.
    pub(crate) fn of(start: &[u8], label: Option<&str>) -> Result<Self> {
        let label = label.unwrap_or("utf-8");
        let named = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            Error::invalid(format!("{label:?} is not an encoding"))
                .with_hint("use a name such as windows-1252, iso-8859-15, shift_jis or utf-16le")
        })?;
        let (encoding, mark) = Encoding::for_bom(start).unwrap_or((named, 0));
        Ok(Self { encoding, mark, packing: None })
    }

    /// Whether the text is the file's own bytes after the mark, so that a reader can seek in it.
    pub(crate) fn is_verbatim(&self) -> bool {
        self.encoding == UTF_8 && self.packing.is_none()
    }

    pub(super) fn is_not_valid(&self, line: u64) -> Error {
        let (option, example) = (Setting::Encoding, Setting::Encoding.to("windows-1252"));
        Error::failed(format!("line {line} is not valid {}", self.encoding.name()))
            .with_hint(format!("name the file's encoding with {option}, such as {example}"))
    }

    /// The text of a file that is read from its start.
    pub(crate) fn open<R: Read>(&self, bytes: R) -> io::Result<Text<R>> {
        let mut bytes = Unpacked::new(self.packing.as_ref(), bytes)?;
        io::copy(&mut bytes.by_ref().take(self.mark as u64), &mut io::sink())?;
        Ok(self.decode(bytes))
    }

    /// The text of a file that stands at the start of a character.
    pub(crate) fn resume<R: Read>(&self, bytes: R) -> Text<R> {
        self.decode(Unpacked::Plain(bytes))
    }

    fn decode<R: Read>(&self, bytes: Unpacked<R>) -> Text<R> {
        let decoder =
            (self.encoding != UTF_8).then(|| self.encoding.new_decoder_without_bom_handling());
        Text { bytes: BufReader::new(bytes), decoder, decoded: io::Cursor::default() }
    }
}

/// Reads as UTF-8. Bytes that are not valid in the encoding come out as invalid UTF-8, so that
/// [`as_text`] reports them with their line.
pub(crate) struct Text<R> {
    bytes: BufReader<Unpacked<R>>,
    decoder: Option<Decoder>,
    decoded: io::Cursor<Vec<u8>>,
}

impl<R: Read> Text<R> {
    /// The file's own bytes, which are read to their end if the text is.
    pub(crate) fn finish(self) -> io::Result<R> {
        self.bytes.into_inner().finish()
    }
}

impl<R: Read> Read for Text<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.decoded.fill_buf()?.is_empty() {
            let Some(decoder) = &mut self.decoder else { return self.bytes.read(out) };
            let input = self.bytes.fill_buf()?;
            let mut decoded = vec![0; input.len() * 3 + 16];
            let is_last = input.is_empty();
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(input, &mut decoded, is_last);
            self.bytes.consume(read);
            decoded.truncate(written);
            if matches!(result, DecoderResult::Malformed(..)) {
                decoded.push(0xff);
            }
            if is_last {
                self.decoder = None;
            }
            self.decoded = io::Cursor::new(decoded);
        }
        self.decoded.read(out)
    }
}

/// Checks bytes that start on `first_line`.
pub(crate) fn as_text<'a>(
    bytes: &'a [u8],
    first_line: u64,
    decoding: &Decoding,
) -> Result<&'a str> {
    simdutf8::compat::from_utf8(bytes).map_err(|error| {
        decoding.is_not_valid(first_line + count_lines(&bytes[..error.valid_up_to()]))
    })
}

/// Counts LF, CRLF and CR.
pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    let lone_returns =
        memchr::memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}

/// How many bytes at the start are sure to be whole lines.
pub(super) fn whole_lines(bytes: &[u8]) -> usize {
    // A CR at the very end may be half of a CRLF.
    let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
    memchr::memrchr2(b'\n', b'\r', bytes).map_or(0, |end| end + 1)
}

/// The first line, as a record.
#[inline]
pub(super) fn first_line(text: &str) -> Split {
    let bytes = text.as_bytes();
    record_until(bytes, memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len()))
}

/// The record that has this length, and then a line end or the end of the text.
#[inline(always)]
pub(super) fn record_until(bytes: &[u8], length: usize) -> Split {
    let ending =
        if bytes[length..].starts_with(b"\r\n") { 2 } else { usize::from(length < bytes.len()) };
    Split { length, next: length + ending, lines: u64::from(ending > 0), shape: Shape::Record }
}

const ONES: u64 = u64::from_ne_bytes([1; 8]);

/// A mask whose lowest set bit is in the first of the word's bytes that is less than `limit`.
#[inline(always)]
pub(super) fn bytes_below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7)
}

/// A mask whose lowest set bit is in the first of the word's bytes that equals `byte`.
#[inline(always)]
pub(super) fn bytes_equal(word: u64, byte: u8) -> u64 {
    bytes_below(word ^ (ONES * u64::from(byte)), 1)
}
