//! Files whose records cannot be found from the middle: documents, workbooks and Parquet.
//!
//! One pass hashes such a file and renders those same bytes as text in a temporary file, which is
//! then pinned and read like any other. A restart renders it again, and the blocks' digests show
//! that the text is the same.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::Arc,
};

use batch_core::{Context, Error, Result, Wants};
use serde::{Deserialize, Serialize};

use super::{Decoding, Format, Layout, Shape, Split, count_lines, kind, packing::Unpacked};
use crate::{
    ReadOptions, files,
    source::{Content, Digested, Hashing, Piece, Rendered},
};

/// Ends each record that is taken from a document. Neither JSON nor XML may hold it.
pub(super) const END: u8 = 0x1e;

/// The file that a text was rendered from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub(crate) format: Format,
    /// What makes a document of its records again: the text before, between and after them.
    pub(crate) envelope: [String; 3],
}

impl Origin {
    pub(super) fn bare(format: Format) -> Self {
        Self { format, envelope: Default::default() }
    }
}

/// What a format is given to render a file.
pub(super) struct Task<'a> {
    pub(super) cx: &'a Context,
    pub(super) options: &'a ReadOptions,
    pub(super) wants: &'a Wants,
    pub(super) decoding: &'a Decoding,
}

pub(super) struct Rendering {
    pub(super) text: Content,
    /// Apart from the text, since a restart needs none.
    pub(super) layout: Result<Layout>,
}

/// Renders the file if its format needs that. `pinned` is its layout, after a restart.
#[cfg_attr(
    not(any(feature = "json", feature = "xml", feature = "parquet")),
    allow(unreachable_code, unused_variables, reason = "this build renders no format")
)]
pub(crate) fn render(
    cx: &Context,
    piece: Piece,
    (options, wants): (&ReadOptions, &Wants),
    pinned: Option<&Layout>,
) -> Result<Piece> {
    if piece.layout.is_some() || pinned.is_some_and(|layout| layout.origin.is_none()) {
        return Ok(piece);
    }
    let rendered = || {
        let (format, decoding) = kind::identify(&piece, options)?;
        let task = Task { cx, options, wants, decoding: &decoding };
        let (Rendering { text, layout }, digest) = match format {
            Format::Csv | Format::Fixed => return Ok(piece.clone()),
            Format::Jsonl if options.record_path.is_none() => return Ok(piece.clone()),
            #[cfg(feature = "json")]
            Format::Json | Format::Jsonl => task.of_text(&piece, super::json::render)?,
            #[cfg(feature = "xml")]
            Format::Xml => task.of_text(&piece, super::xml::render)?,
            #[cfg(feature = "xlsx")]
            Format::Xlsx => task.of_copy(&piece, super::xlsx::render)?,
            #[cfg(feature = "parquet")]
            Format::Parquet => task.of_copy(&piece, super::parquet::render)?,
            #[allow(unreachable_patterns)]
            other => return Err(other.is_not_built()),
        };
        let layout = Some(pinned.map_or(layout, |pinned| Ok(pinned.clone()))?);
        let rendered = Rendered { original: piece.content.clone(), digest, text };
        Ok(Piece { content: Content::Rendered(Arc::new(rendered)), layout, ..piece.clone() })
    };
    rendered().map_err(|error: Error| error.at(&piece.path))
}

impl Task<'_> {
    fn of_text(
        &self,
        piece: &Piece,
        render: fn(&Task<'_>, &mut dyn io::Read) -> Result<Rendering>,
    ) -> Result<(Rendering, Digested)> {
        let mut text = self.decoding.open(Hashing::new(piece.open()?)).map_err(unreadable)?;
        let rendering = render(self, &mut text)?;
        Ok((rendering, text.finish().map_err(unreadable)?.finish()))
    }

    /// For a format that seeks: in a copy, which is sure to be the bytes that were hashed.
    fn of_copy(
        &self,
        piece: &Piece,
        render: fn(&Task<'_>, File) -> Result<Rendering>,
    ) -> Result<(Rendering, Digested)> {
        let copy = files::nameless(&self.cx.work_dir)?;
        let hashed = Hashing::new(piece.open()?);
        let digest = Unpacked::new(self.decoding.packing.as_ref(), hashed).and_then(|mut bytes| {
            let mut out = BufWriter::with_capacity(256 << 10, &copy);
            io::copy(&mut bytes, &mut out)?;
            out.flush()?;
            Ok(bytes.finish()?.finish())
        });
        let digest = digest.map_err(|error| Error::failed(format!("cannot copy it: {error}")))?;
        // The libraries of these formats panic on some damaged files.
        let rendering = catch_unwind(AssertUnwindSafe(|| render(self, copy)));
        Ok((rendering.unwrap_or_else(|_| Err(Error::failed("it is damaged")))?, digest))
    }
}

pub(super) fn unreadable(error: io::Error) -> Error {
    Error::failed(format!("cannot read it: {error}")).with_source(error)
}

/// Writes each record on the line that it had in its file.
pub(super) struct Extract<'a> {
    cx: &'a Context,
    file: BufWriter<File>,
    folder: PathBuf,
    length: u64,
    line: u64,
    first_line: Option<u64>,
}

impl<'a> Extract<'a> {
    pub(super) fn new(cx: &'a Context) -> Result<Self> {
        let file = BufWriter::with_capacity(256 << 10, files::nameless(&cx.work_dir)?);
        let folder = files::parent(&cx.work_dir).to_owned();
        Ok(Self { cx, file, folder, length: 0, line: 1, first_line: None })
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.length += bytes.len() as u64;
        self.file.write_all(bytes).map_err(files::cannot("write a temporary file in", &self.folder))
    }

    /// Adds a record of a document.
    pub(super) fn push(&mut self, record: &str, line: u64) -> Result<()> {
        self.cx.stop.check()?;
        (self.line..line).try_for_each(|_| self.write(b"\n"))?;
        match self.first_line {
            Some(_) => self.write(&[END])?,
            None => self.first_line = Some(line),
        }
        self.line = line + count_lines(record.as_bytes());
        self.write(record.as_bytes())
    }

    /// The text before the first record.
    pub(super) fn preamble(&self) -> String {
        "\n".repeat(self.first_line.map_or(0, |line| line as usize - 1))
    }

    pub(super) fn finish(self) -> Result<Content> {
        let failed = files::cannot("write a temporary file in", &self.folder);
        let file = self.file.into_inner().map_err(|error| failed(error.into()))?;
        Ok(Content::Held(Arc::new(file), 0..self.length))
    }
}

/// How many bytes at the start of an extract are whole records.
pub(super) fn whole_records(bytes: &[u8]) -> usize {
    memchr::memrchr(END, bytes).map_or(0, |end| end + 1)
}

/// The first record of an extract.
pub(super) fn first_record(text: &str, split: impl FnOnce(&str) -> Shape) -> Split {
    let end = memchr::memchr(END, text.as_bytes()).unwrap_or(text.len());
    let record = text[..end].trim_end_matches('\n');
    Split {
        length: record.len(),
        next: text.len().min(end + 1),
        lines: count_lines(&text.as_bytes()[..end]),
        shape: split(record),
    }
}
