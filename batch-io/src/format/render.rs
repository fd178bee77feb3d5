//! Files whose records cannot be found from the middle: documents, workbooks and Parquet.
//!
//! One pass hashes such a file and renders those same bytes as records in a temporary file, which is
//! then pinned and read like any other. A restart renders it again, and the blocks' digests show
//! that the records are the same.

use std::{
    fs::File,
    io::{self, BufWriter, Seek},
    panic::{AssertUnwindSafe, catch_unwind},
};

use batch_core::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use super::{
    CHANGED, Content, Decoding, Form, Format, InputFile, Layout, ReadRequest, Reader, Shape, Split,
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
    pub(super) version: Version,
}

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
    /// The origin of a file that is pinned now, by the newest rules.
    pub(super) fn bare(format: Format) -> Self {
        let (envelope, inherited) = Default::default();
        Self { format, envelope, inherited, version: Version::Second }
    }
}

/// What a format is given to render a file.
pub(super) struct RenderTask<'a> {
    pub(super) cx: &'a Context,
    pub(super) request: ReadRequest<'a>,
    pub(super) decoding: &'a Decoding,
    /// What the layout will say of the rendering, but for the envelope.
    pub(super) origin: &'a Origin,
    /// The form for records that have types.
    pub(super) form: Form,
    /// The most bytes that the rendering may have.
    pub(super) most_bytes: u64,
    /// The values of inherited fields that an earlier pass found behind the records that need them.
    pub(super) late: &'a Sorted,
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
        let (format, decoding) = if request.custom.is_some() {
            let packing = Packing::of(&file, request.options.member.as_deref())?;
            (Format::Csv, Decoding { packing, ..Decoding::default() })
        } else {
            identify::identify(&file, request.options)?
        };
        if request.custom.is_none() && matches!(format.reader()?, Reader::InPlace(_)) {
            return Ok(file.clone());
        }
        let mut origin = match pinned.and_then(|layout| layout.origin.clone()) {
            Some(origin) => Origin { format, ..origin },
            None => Origin { inherited: request.inherited_names(), ..Origin::bare(format) },
        };
        let form = pinned.map_or(Form::Typed, |layout| layout.form);
        // Version 0.1 had no such limit, and what it pinned must still be read.
        let most_bytes = pinned.map_or(super::packing::most_unpacked(file.length()), |_| u64::MAX);
        let render = |origin: &Origin| {
            let late = &Sorted::default();
            RenderTask { cx, request, decoding: &decoding, origin, form, most_bytes, late }
                .render(&file)
        };
        let (mut rendering, mut digest) = render(&origin)?;
        let mut notes = Vec::new();
        if let (None, Ok(layout)) = (pinned, &rendering.layout) {
            // Only a pass shows that the records lack a part of the key, and their ancestors have it.
            let mut more = rendering.parent_names.for_key(request.asked_key(), &layout.names);
            more.retain(|name| !origin.inherited.contains(name));
            if !more.is_empty() {
                notes.extend(more.iter().map(|name| format!("{name} completes the key")));
                origin.inherited.extend(more);
                (rendering, digest) = render(&origin)?;
            }
        }
        let Rendering { text, layout, parent_names, .. } = rendering;
        let mut layout = pinned.map_or(layout, |pinned| Ok(pinned.clone()))?;
        notes.extend(parent_names.note(&origin.inherited, &layout.names, request));
        layout.notes.append(&mut notes);
        Ok(file.with_text(text, digest, layout))
    };
    rendered().map_err(|error: Error| error.at(&file.path))
}

impl RenderTask<'_> {
    /// A temporary file for the rendering.
    pub(super) fn text_file(&self) -> Result<TextFile> {
        let mut text = TextFile::new(self.cx)?;
        text.most = self.most_bytes;
        Ok(text)
    }

    /// Takes a second pass if the first finds values that records before them need.
    fn render(&self, file: &InputFile) -> Result<(Rendering, FileDigest)> {
        let (mut rendering, digest) = self.pass(file)?;
        let Some(late) = rendering.late.take() else { return Ok((rendering, digest)) };
        drop(rendering);
        let (rendering, again) = RenderTask { late: &late, ..*self }.pass(file)?;
        if again.sha256 != digest.sha256 {
            return Err(Error::failed(CHANGED));
        }
        Ok((rendering, digest))
    }

    fn pass(&self, file: &InputFile) -> Result<(Rendering, FileDigest)> {
        let format = self.origin.format;
        if let Some(custom) = self.request.custom {
            return self.of_copy(file, |copy| custom.read(self.cx, copy)?.into_rendering(format));
        }
        match format.reader()? {
            Reader::InPlace(_) => unreachable!("a file that is read in place is not rendered"),
            Reader::Document(render) => {
                let mut text =
                    self.decoding.open(Hashing::new(file.open()?)).map_err(unreadable)?;
                let rendering = render(self, &mut text)?;
                Ok((rendering, text.finish().map_err(unreadable)?.finish()))
            }
            Reader::Binary(render) => self.of_copy(file, |copy| render(self, copy)),
        }
    }

    /// Lets a format that seeks render a copy of the file, which is sure to be the bytes that were hashed.
    fn of_copy(
        &self,
        file: &InputFile,
        render: impl FnOnce(File) -> Result<Rendering>,
    ) -> Result<(Rendering, FileDigest)> {
        let (copy, packing) =
            (storage::nameless(&self.cx.work_dir)?, self.decoding.packing.as_ref());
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
        Ok(Self { task, text: task.text_file()?, line: 1, first_line: None })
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
        mut envelope: [String; 3],
        layout: Result<Layout>,
    ) -> Result<Rendering> {
        // A byte order mark makes UTF-8 readable under the same options as the document.
        if self.task.decoding.encoding != encoding_rs::UTF_8 {
            envelope[0].insert(0, '\u{feff}');
        }
        let origin = Some(Origin { envelope, ..self.task.origin.clone() });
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
