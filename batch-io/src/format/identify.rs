//! Which format a file is in.

use std::io::Read;

use batch_core::{Error, Result};

use super::{
    Decoding, Format, FormatOptions, InputFile,
    packing::{Packing, Unpacked},
};
use crate::storage::FileDigest;

/// How much of a file's start is read to identify its format.
const START_BYTES: usize = 16 << 10;

/// The digest of a file's unpacked bytes and of the options that choose records among them. There is
/// none if the file's own digest says as much.
pub(crate) fn content_digest(file: &InputFile, options: &FormatOptions) -> Result<Option<String>> {
    let packing = Packing::of(file, options.member.as_deref())?;
    let choice = options.xlsx.sheet.as_deref().or(options.record_path.as_deref());
    if packing.is_none() && choice.is_none() {
        return Ok(None);
    }
    let digest = Unpacked::new(packing.as_ref(), file.open()?)
        .and_then(|bytes| FileDigest::of(bytes.chain(choice.unwrap_or_default().as_bytes())));
    Ok(Some(digest.map_err(file.cannot_read())?.sha256))
}

/// The format of a file, and how to get at its text.
pub(super) fn identify(file: &InputFile, options: &FormatOptions) -> Result<(Format, Decoding)> {
    let packing = Packing::of(file, options.member.as_deref())?;
    let mut start = Vec::with_capacity(START_BYTES);
    Unpacked::new(packing.as_ref(), file.open()?)
        .and_then(|bytes| bytes.take(START_BYTES as u64).read_to_end(&mut start))
        .map_err(file.cannot_read())?;
    if let Some((what, hint)) = unread(&start) {
        return Err(Error::failed(format!("it is {what}")).with_hint(hint));
    }
    let member = packing.as_ref().and_then(|packing| packing.member.as_ref());
    let by_name = member.and_then(|it| Format::of_path(&it.name)).or(Format::of_path(&file.path));
    let named = options.named_format().or(by_name);
    let mut decoding = Decoding::of(&start, options.encoding.as_deref())?;
    let text = &start[decoding.mark..];
    // JSON Lines is a name that documents are given too.
    let is_misnamed = options.format.is_none() && named == Some(Format::Jsonl) && is_document(text);
    let format = match start[..] {
        [b'P', b'A', b'R', b'1', 0x15, ..] => Format::Parquet,
        [b'P', b'K', 3, 4, ..] => Format::Xlsx,
        _ if is_misnamed => Format::Json,
        _ => named.unwrap_or_else(|| format_of_text(text)),
    };
    // With a record path, each line is read as a document.
    let has_path = options.record_path.is_some();
    let format = if format == Format::Jsonl && has_path { Format::Json } else { format };
    if format == Format::Xml && options.encoding.is_none() {
        decoding = Decoding::of(&start, declared_encoding(&start))?;
    }
    Ok((format, Decoding { packing, ..decoding }))
}

fn is_document(start: &[u8]) -> bool {
    matches!(start.trim_ascii_start(), [b'[', ..] | [b'{', b'\r' | b'\n', ..])
}

/// What text with no telling name is, by its start.
fn format_of_text(start: &[u8]) -> Format {
    let marks: Vec<_> = start.iter().filter(|byte| !byte.is_ascii_whitespace()).take(5).collect();
    let mut lines = start.trim_ascii().split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    match marks[..] {
        [b'{', b'"', ..] if lines.next().is_some_and(|first| first.ends_with(b"}")) => {
            if lines.next().is_some() { Format::Jsonl } else { Format::Json }
        }
        [b'{', b'"', ..] | [b'[', b'{' | b'[', ..] => Format::Json,
        [b'<', b'?', b'x', b'm', b'l'] => Format::Xml,
        // Not every header like `<TICKER>,<DATE>` is a tag.
        [b'<', ..] if start.windows(2).any(|pair| matches!(pair, b"</" | b"/>")) => Format::Xml,
        _ => Format::Csv,
    }
}

/// What content with this start is, and what to do about it, if it is known not to be read.
fn unread(start: &[u8]) -> Option<(&'static str, &'static str)> {
    const UNPACK: &str = "unpack it first; only one layer of gzip, zstd or zip is read";
    const CONVERT: &str = "write its records as Parquet or CSV";
    let has = |at: usize, mark: &[u8]| start.get(at..).is_some_and(|rest| rest.starts_with(mark));
    Some(match start {
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            ("an .xls workbook, or one with a password", "save it as .xlsx, without a password")
        }
        [0x1f, 0x8b, ..] => ("a gzip file inside a packed file", UNPACK),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => ("a zstd file inside a packed file", UNPACK),
        [0x04, 0x22, 0x4d, 0x18, ..] => ("packed with LZ4", UNPACK),
        _ if has(0, b"BZh") && has(4, b"1AY&SY") => ("packed with bzip2", UNPACK),
        _ if has(0, b"\xfd7zXZ\0") => ("packed with xz", UNPACK),
        _ if has(0, b"7z\xbc\xaf\x27\x1c") => ("a 7z archive", UNPACK),
        _ if has(0, b"Rar!\x1a\x07") => ("a RAR archive", UNPACK),
        _ if has(257, b"ustar\0") || has(257, b"ustar  \0") => ("a tar archive", UNPACK),
        _ if has(0, b"ARROW1\0\0") || has(0, b"FEA1\0") => ("an Arrow or Feather file", CONVERT),
        _ if has(0, b"Obj\x01") => ("an Avro file", CONVERT),
        _ if has(0, b"SQLite format 3\0") => ("a SQLite database", CONVERT),
        _ if has(0, b"%PDF-") => ("a PDF document", CONVERT),
        _ => return None,
    })
}

/// What an XML declaration that is legible as ASCII says. UTF-16 is then untrue.
fn declared_encoding(start: &[u8]) -> Option<&str> {
    let declaration = start.strip_prefix(b"<?xml")?.split(|byte| *byte == b'>').next()?;
    let (_, rest) = str::from_utf8(declaration).ok()?.split_once("encoding")?;
    rest.split(['"', '\'']).nth(1).filter(|label| !label.eq_ignore_ascii_case("utf-16"))
}
