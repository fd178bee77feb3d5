//! A file's bytes as UTF-8.

use std::io::{self, BufRead, BufReader, Read};

use batch_core::{Error, Result};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use serde::{Deserialize, Serialize};

/// How a file's bytes become text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Decoding {
    pub(crate) encoding: &'static Encoding,
    /// The length of its byte order mark.
    pub(crate) mark: usize,
}

impl Decoding {
    /// What the byte order mark at `start` says, or else the encoding named, or else UTF-8.
    pub(crate) fn of(start: &[u8], label: Option<&str>) -> Result<Self> {
        let named = label.map_or(Ok(UTF_8), |label| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                Error::invalid(format!("{label:?} is not an encoding")).with_hint(
                    "use a name such as windows-1252, iso-8859-15, shift_jis or utf-16le",
                )
            })
        })?;
        let (encoding, mark) = Encoding::for_bom(start).unwrap_or((named, 0));
        Ok(Self { encoding, mark })
    }

    /// Whether the text is the file's own bytes after the mark, so that a reader can seek in it.
    pub(crate) fn is_verbatim(&self) -> bool {
        self.encoding == UTF_8
    }

    /// The text of a file that is read from its start.
    pub(crate) fn open<R: Read>(&self, mut bytes: R) -> io::Result<Text<R>> {
        io::copy(&mut bytes.by_ref().take(self.mark as u64), &mut io::sink())?;
        Ok(self.resume(bytes))
    }

    /// The text of a file that stands at the start of a character.
    pub(crate) fn resume<R: Read>(&self, bytes: R) -> Text<R> {
        let decoder =
            (!self.is_verbatim()).then(|| self.encoding.new_decoder_without_bom_handling());
        Text { bytes: BufReader::new(bytes), decoder, decoded: io::Cursor::default() }
    }
}

/// Reads as UTF-8. Bytes that are not valid in the encoding come out as invalid UTF-8, so that
/// [`as_text`] reports them with their line.
pub(crate) struct Text<R> {
    bytes: BufReader<R>,
    decoder: Option<Decoder>,
    decoded: io::Cursor<Vec<u8>>,
}

impl<R> Text<R> {
    pub(crate) fn into_bytes(self) -> R {
        self.bytes.into_inner()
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
        let line = first_line + count_lines(&bytes[..error.valid_up_to()]);
        Error::failed(format!("line {line} is not valid {}", decoding.encoding.name()))
            .with_hint("name the file's encoding with --encoding, such as --encoding windows-1252")
    })
}

/// Counts LF, CRLF and CR.
pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    let lone_returns =
        memchr::memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}
