//! Files whose records cannot be found from the middle: documents, workbooks and Parquet.
//!
//! One pass hashes such a file and renders those same bytes as text in a temporary file, which is
//! then pinned and read like any other. A restart renders it again, and the blocks' digests show
//! that the text is the same.

use std::{
    fs::File,
    io::{self, BufWriter, Seek},
    panic::{AssertUnwindSafe, catch_unwind},
};

use batch_core::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use super::{
    CHANGED, Content, Decoding, Format, InputFile, Layout, ReadRequest, Reader, Shape, Split,
    ancestry::ParentFieldNames,
    count_lines, identify,
    input_file::TextFile,
    packing::{Packing, Unpacked},
};
use crate::{
    spill::Sorted,
    storage::{self, FileDigest, Hashing},
};

/// Ends each record that is taken from a document. Neither JSON nor XML may hold it.
pub(super) const END: u8 = 0x1e;

/// The file that a text was rendered from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub(crate) format: Format,
    /// What makes a document of its records again: the text before, between and after them.
    pub(crate) envelope: [String; 3],
    /// The fields that were written into its records, since a restart must render the same text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) inherited: Vec<String>,
    #[serde(default)]
    version: Version,
}

const CURRENT_VERSION: Version = Version::Second;

/// The rules by which a file is rendered. A restart must get the text that was pinned, so it follows
/// the version that the pin did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Version {
    /// The version of manifests that name no version.
    #[default]
    First,
    /// XML attributes get the defaults of their DTD, and a sheet's times can be longer than a day.
    Second,
}

impl Origin {
    pub(super) fn bare(format: Format) -> Self {
        let (envelope, inherited) = Default::default();
        Self { format, envelope, inherited, version: CURRENT_VERSION }
    }
}

/// What a format is given to render a file.
pub(super) struct RenderTask<'a> {
    pub(super) cx: &'a Context,
    pub(super) request: ReadRequest<'a>,
    pub(super) decoding: &'a Decoding,
    /// The fields that a document's records take from their ancestors.
    pub(super) inherited: &'a [String],
    /// The values of those fields that an earlier pass found behind the records that need them.
    pub(super) late: &'a Sorted,
    pub(super) version: Version,
}

pub(super) struct Rendering {
    pub(super) text: Content,
    /// The layout may fail while the text is good, since a restart needs only the text.
    pub(super) layout: Result<Layout>,
    pub(super) parent_names: ParentFieldNames,
    /// The values that ancestors have behind their first record, if there are any.
    pub(super) late: Option<Sorted>,
}

impl Rendering {
    /// The rendering of records that have no ancestors.
    pub(super) fn flat(text: Content, layout: Result<Layout>) -> Self {
        Self { text, layout, parent_names: ParentFieldNames::default(), late: None }
    }
}

/// Renders the file if its format needs that. `pinned` is its layout, after a restart.
pub(crate) fn render(
    cx: &Context,
    file: InputFile,
    request: ReadRequest<'_>,
    pinned: Option<&Layout>,
) -> Result<InputFile> {
    if file.layout.is_some() || pinned.is_some_and(|layout| layout.origin.is_none()) {
        return Ok(file);
    }
    let rendered = || {
        if let Some(format) = request.custom {
            let packing = Packing::of(&file, request.options.member.as_deref())?;
            let read = |copy| format.read(cx, copy)?.into_rendering(Format::Csv);
            let (Rendering { text, layout, .. }, digest) =
                of_copy(cx, &file, packing.as_ref(), read)?;
            return Ok(file.with_text(text, digest, pinned.cloned().map_or(layout, Ok)?));
        }
        let (format, decoding) = identify::identify(&file, request.options)?;
        if matches!(format.reader()?, Reader::InPlace(_)) {
            return Ok(file.clone());
        }
        let origin = pinned.and_then(|layout| layout.origin.as_ref());
        let version = origin.map_or(CURRENT_VERSION, |origin| origin.version);
        let render = |inherited: &[String]| {
            let (decoding, late) = (&decoding, &Sorted::default());
            RenderTask { cx, request, decoding, inherited, late, version }.render(&file, format)
        };
        let mut inherited =
            origin.map_or_else(|| request.inherited_names(), |origin| origin.inherited.clone());
        let (mut rendering, mut digest) = render(&inherited)?;
        let mut notes = Vec::new();
        if let (None, Ok(layout)) = (pinned, &rendering.layout) {
            // Only a pass shows that the records lack a part of the key, and their ancestors have it.
            let mut more = rendering.parent_names.for_key(request.asked_key(), &layout.names);
            more.retain(|name| !inherited.contains(name));
            if !more.is_empty() {
                notes.extend(more.iter().map(|name| format!("{name} completes the key")));
                inherited.extend(more);
                (rendering, digest) = render(&inherited)?;
            }
        }
        let Rendering { text, layout, parent_names, .. } = rendering;
        let mut layout = pinned.map_or(layout, |pinned| Ok(pinned.clone()))?;
        notes.extend(parent_names.note(&inherited, &layout.names, request));
        layout.notes.append(&mut notes);
        Ok(file.with_text(text, digest, layout))
    };
    rendered().map_err(|error: Error| error.at(&file.path))
}

impl RenderTask<'_> {
    /// Takes a second pass if the first finds values that records before them need.
    fn render(&self, file: &InputFile, format: Format) -> Result<(Rendering, FileDigest)> {
        let (mut rendering, digest) = self.pass(file, format)?;
        let Some(late) = rendering.late.take() else { return Ok((rendering, digest)) };
        drop(rendering);
        let (rendering, again) = RenderTask { late: &late, ..*self }.pass(file, format)?;
        if again.sha256 != digest.sha256 {
            return Err(Error::failed(CHANGED));
        }
        Ok((rendering, digest))
    }

    fn pass(&self, file: &InputFile, format: Format) -> Result<(Rendering, FileDigest)> {
        let (cx, packing) = (self.cx, self.decoding.packing.as_ref());
        match format.reader()? {
            Reader::InPlace(_) => unreachable!("a file that is read in place is not rendered"),
            Reader::Document(render) => {
                let mut text =
                    self.decoding.open(Hashing::new(file.open()?)).map_err(unreadable)?;
                let rendering = render(self, &mut text)?;
                Ok((rendering, text.finish().map_err(unreadable)?.finish()))
            }
            Reader::Binary(render) => of_copy(cx, file, packing, |copy| render(self, copy)),
            Reader::Typed(reader) => of_copy(cx, file, packing, |copy| {
                reader(self.request.options).read(cx, copy)?.into_rendering(format)
            }),
        }
    }
}

/// Lets a format that seeks render a copy of the file, which is sure to be the bytes that were hashed.
fn of_copy(
    cx: &Context,
    file: &InputFile,
    packing: Option<&Packing>,
    render: impl FnOnce(File) -> Result<Rendering>,
) -> Result<(Rendering, FileDigest)> {
    let copy = storage::nameless(&cx.work_dir)?;
    let digest = Unpacked::new(packing, Hashing::new(file.open()?)).and_then(|mut bytes| {
        let mut out = BufWriter::with_capacity(256 << 10, &copy);
        io::copy(&mut bytes, &mut out)?;
        out.rewind()?;
        Ok(bytes.finish()?.finish())
    });
    let digest = digest.map_err(|error| Error::failed(format!("cannot copy it: {error}")))?;
    // The libraries of these formats panic on some damaged files.
    let rendering = catch_unwind(AssertUnwindSafe(|| render(copy)));
    Ok((rendering.unwrap_or_else(|_| Err(Error::failed("it is damaged")))?, digest))
}

pub(super) fn unreadable(error: io::Error) -> Error {
    Error::failed(format!("cannot read it: {error}")).with_source(error)
}

/// Writes each record on the line that it had in its file.
pub(super) struct RenderedRecords<'a> {
    task: &'a RenderTask<'a>,
    text: TextFile,
    line: u64,
    first_line: Option<u64>,
}

impl<'a> RenderedRecords<'a> {
    pub(super) fn new(task: &'a RenderTask<'a>) -> Result<Self> {
        Ok(Self { task, text: TextFile::new(task.cx)?, line: 1, first_line: None })
    }

    /// Adds a record of a document.
    pub(super) fn push(&mut self, record: &str, line: u64) -> Result<()> {
        self.task.cx.stop.check()?;
        (self.line..line).try_for_each(|_| self.text.write(b"\n"))?;
        match self.first_line {
            Some(_) => self.text.write(&[END])?,
            None => self.first_line = Some(line),
        }
        self.line = line + count_lines(record.as_bytes());
        self.text.write(record.as_bytes())
    }

    /// Adds to the `layout` what only the rendering knows: its origin, and the text before the first record.
    pub(super) fn finish(
        self,
        format: Format,
        mut envelope: [String; 3],
        layout: Result<Layout>,
    ) -> Result<Rendering> {
        let RenderTask { decoding, inherited, version, .. } = *self.task;
        // A byte order mark makes UTF-8 readable under the same options as the document.
        if decoding.encoding != encoding_rs::UTF_8 {
            envelope[0].insert(0, '\u{feff}');
        }
        let origin = Some(Origin { format, envelope, inherited: inherited.to_vec(), version });
        let preamble = "\n".repeat(self.first_line.map_or(0, |line| line as usize - 1));
        let layout = layout.map(|layout| Layout { origin, preamble, ..layout });
        Ok(Rendering::flat(self.text.finish()?, layout))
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
