//! Files as targets. Nobody sees one under its final name before it is whole.

mod draft;
#[cfg(feature = "database")]
pub(crate) mod one_pass;
mod stream;

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
};

use batch_core::{
    Context, Error, Result, Setting, Target, Template,
    connector::{
        Chunk, Notice, Opening, Outcome, Pinned, Preview, Replay, Requirements, Sink, Staged,
    },
    ledger::{Destination, Options, Part},
    schema::{ColumnType, Field},
    store::{Landed, Lease, Progress, Turn},
};
use draft::{Draft, DraftState};
use stream::Stream;

use crate::{
    Encode, Format, RecordLayout,
    format::{FormatOptions, SpooledRecords, Spooling, WriteFormat, WriteRequest, Writer},
    storage::{self, OutputPath, Storage},
};

const COLUMNS: &str = "file.columns";
const PREVIEW_ROWS: usize = 10;

/// Writes records to a file, and replaces any file of that name once all are written.
///
/// The new file gets the mode, owner and group of the one that it replaces. The path `-`, or a link
/// to standard output, streams the records there. A stream is never resumed: the next launch sends
/// all of it again.
#[derive(Clone)]
#[must_use]
pub struct FileTarget {
    path: Template,
    base: PathBuf,
    /// The storage, unless the file is local.
    storage: Option<Arc<dyn Storage>>,
    options: FormatOptions,
    null: Option<String>,
    custom: Option<Arc<dyn WriteFormat>>,
}

impl FileTarget {
    /// A file at this path, in the format that its name suggests. Missing folders are created.
    pub fn new(path: impl Into<Template>) -> Self {
        Self {
            path: path.into(),
            base: PathBuf::new(),
            storage: None,
            options: FormatOptions::default(),
            null: None,
            custom: None,
        }
    }

    /// Starts a relative path from this folder instead of the current one.
    pub fn relative_to(self, folder: impl Into<PathBuf>) -> Self {
        Self { base: folder.into(), ..self }
    }

    /// Publishes the file in this storage, which is given the path as it stands. Until then, the draft
    /// is in the work folder.
    pub fn in_storage(self, storage: impl Storage + 'static) -> Self {
        Self { storage: Some(Arc::new(storage)), ..self }
    }

    /// Sets the format.
    pub fn format(mut self, format: Format) -> Self {
        self.options.format = Some(format);
        self
    }

    /// Writes a format of your own, to which the options of the built-in formats do not apply.
    pub fn in_format(self, format: impl WriteFormat + 'static) -> Self {
        Self { custom: Some(Arc::new(format)), ..self }
    }

    /// Sets the delimiter of delimited text. The default is a comma, or a tab in a `.tsv` file.
    pub fn delimiter(mut self, delimiter: char) -> Self {
        self.options.csv.delimiter = Some(delimiter);
        self
    }

    /// Sets the text for NULL in delimited text. The default is nothing, while empty text is `""`.
    pub fn null(self, text: impl Into<String>) -> Self {
        Self { null: Some(text.into()), ..self }
    }

    /// Writes lines of fixed width.
    pub fn layout(mut self, layout: RecordLayout) -> Self {
        self.options.fixed.layout = Some(layout);
        self
    }

    /// Says where the records are in a JSON or XML document. The default is an array, or `records/record`.
    pub fn record_path(mut self, path: impl Into<String>) -> Self {
        self.options.record_path = Some(path.into());
        self
    }

    /// Names the sheet of a workbook.
    pub fn sheet(mut self, name: impl Into<String>) -> Self {
        self.options.xlsx.sheet = Some(name.into());
        self
    }

    fn path(&self, cx: &Context) -> Result<PathBuf> {
        let path = cx.render(&self.path)?;
        if path == Destination::STANDARD_OUTPUT || self.storage.is_some() {
            return Ok(path.into());
        }
        let path = self.base.join(path);
        std::path::absolute(&path).map_err(storage::cannot("find", &path))
    }

    /// Where the bytes are written. A file for another storage is finished in the work folder first.
    fn local_path(&self, cx: &Context) -> Result<OutputPath> {
        if self.storage.is_none() {
            return OutputPath::resolve(&self.path(cx)?);
        }
        let step = xxhash_rust::xxh3::xxh3_64(cx.step.as_bytes());
        Ok(OutputPath::File(cx.work_dir.join(format!(".output-{step:016x}"))))
    }

    fn request<'a>(&'a self, path: &'a Path) -> WriteRequest<'a> {
        WriteRequest { path, options: &self.options, null: self.null.as_deref() }
    }

    fn writer(&self, path: &Path) -> Result<Box<dyn Writer>> {
        match &self.custom {
            Some(format) => Ok(Box::new(Spooling(Arc::clone(format)))),
            None => self.request(path).writer(),
        }
    }

    fn sink(
        &self,
        cx: &Context,
        opening: &Opening<'_>,
        fields: &[Field],
        output: Option<Output>,
    ) -> Result<OpenFile> {
        let columns: Option<Vec<String>> = opening.progress.checkpoint.get(COLUMNS)?.flatten();
        let columns = columns.map_or_else(OnceLock::new, OnceLock::from);
        let writer = self.writer(&self.path(cx)?)?;
        let sealed = DraftState::of(opening.progress)?.filter(|state| state.is_sealed);
        #[cfg(feature = "database")]
        let sealed = match (&output, opening.findings.and_then(one_pass::WrittenDraft::of)) {
            (Some(Output::Draft(draft)), Some(it)) => Some(draft.adopt(&it.file, &it.content)?),
            _ => sealed,
        };
        let (fields, output) = (fields.to_vec(), output.map(Mutex::new));
        Ok(OpenFile { writer, fields, columns, sealed, output })
    }
}

impl std::fmt::Debug for FileTarget {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FileTarget").field("path", &self.path).finish_non_exhaustive()
    }
}

impl<T: Encode> Target<T> for FileTarget {
    fn replay(&mut self, _: &Replay) -> Result<()> {
        Err(Error::invalid("a replay would replace the file with its rejects")
            .with_hint(format!("mend the input, and launch with {}", Setting::Correct)))
    }

    fn requirements(&self, cx: &Context) -> Result<Requirements> {
        let path = self.path(cx)?;
        let options = Options::from([("output".to_owned(), self.writer(&path)?.name())]);
        let destination = Some(Destination::File(match self.local_path(cx)? {
            OutputPath::StandardOutput => Destination::STANDARD_OUTPUT.to_owned(),
            OutputPath::File(_) => path.to_string_lossy().into_owned(),
        }));
        Ok(Requirements { options, destination, ..Requirements::default() })
    }

    #[cfg(feature = "database")]
    fn draft_writer(&self, cx: &Context) -> Result<Option<Box<dyn std::any::Any>>> {
        let path = self.path(cx)?;
        let (OutputPath::File(destination), None) = (self.local_path(cx)?, &self.storage) else {
            return Ok(None);
        };
        // The review says what is wrong with a path or an option.
        let is_usable =
            storage::check_replaceable(&destination).and(self.request(&path).check()).is_ok();
        let writer = Some(self.writer(&path)?).filter(|writer| is_usable && writer.has_parts());
        Ok(writer.map(|writer| Box::new(one_pass::DraftWriter { writer, destination }) as _))
    }

    fn can_resume(&self, cx: &Context, progress: &Progress) -> Result<bool> {
        let OutputPath::File(path) = self.local_path(cx)? else { return Ok(false) };
        let state = DraftState::of(progress)?;
        // Version 0.1 wrote a Rust type's nested values in another notation, and a file must have only one.
        let is_typed = typeid::of::<T>() != typeid::of::<crate::Row>();
        if is_typed && state.as_ref().is_some_and(DraftState::is_of_first_version) {
            return Ok(false);
        }
        let is_intact = state.is_some_and(|state| state.is_intact(&path));
        if !is_intact {
            let path = path.display();
            let note = format!("the draft of {path} was gone or damaged, so the step started over");
            cx.notify(Notice::Note(&note));
        }
        Ok(is_intact)
    }

    fn review(&self, cx: &Context, pinned: &Pinned, _fields: &[Field]) -> Result<()> {
        let path = self.path(cx)?;
        if self.custom.is_none() {
            self.request(&path).check()?;
        }
        let is_input = |part: &Part| Path::new(&part.path) == path;
        if self.storage.is_some() && pinned.manifest.parts.iter().any(is_input) {
            return Err(storage::is_own_input(&path));
        }
        self.local_path(cx)?.check(&pinned.manifest)
    }

    fn open<'a>(
        &'a self,
        cx: &Context,
        lease: &Lease,
        opening: &Opening<'a>,
        fields: &[Field],
    ) -> Result<Box<dyn Sink<T> + 'a>> {
        let path = self.path(cx)?;
        let output = match self.local_path(cx)? {
            OutputPath::File(local) => {
                if self.storage.is_some() {
                    storage::create_private_folder(&cx.work_dir)?;
                }
                let upload =
                    self.storage.clone().map(|storage| (storage, path.display().to_string()));
                Output::Draft(Box::new(Draft::open(cx, lease, opening.progress, local, upload)?))
            }
            OutputPath::StandardOutput if opening.progress.seq > 0 => {
                return Err(Error::failed("a stream to standard output cannot be resumed")
                    .with_hint("the same launch sends the whole output from its start"));
            }
            OutputPath::StandardOutput => {
                Output::Stream(Stream::open(cx, self.writer(&path)?.converter().is_some())?)
            }
        };
        Ok(Box::new(self.sink(cx, opening, fields, Some(output))?))
    }

    fn rehearse<'a>(
        &'a self,
        cx: &Context,
        opening: &Opening<'a>,
        fields: &[Field],
    ) -> Result<Option<Box<dyn Sink<T> + 'a>>> {
        Ok(Some(Box::new(self.sink(cx, opening, fields, None)?)))
    }
}

struct OpenFile {
    writer: Box<dyn Writer>,
    fields: Vec<Field>,
    /// The column names, taken from the first record. A user's type tells them only through a value.
    columns: OnceLock<Vec<String>>,
    /// The draft, if it was whole when it was opened. Chunks then only count its records.
    sealed: Option<DraftState>,
    /// The draft or stream. A dry run has none.
    output: Option<Mutex<Output>>,
}

/// What the bytes of the records are written to.
enum Output {
    Draft(Box<Draft>),
    Stream(Stream),
}

impl Output {
    /// Writes the records from ordinal `first` on. Gives what the checkpoint is to say of a draft.
    fn append(
        &mut self,
        first: u64,
        frame: Frame<'_>,
        records: &[u8],
    ) -> Result<Option<DraftState>> {
        match self {
            Self::Draft(draft) => draft.append(first, frame, records).map(Some),
            Self::Stream(stream) => stream.append(first, frame, records).map(|()| None),
        }
    }
}

fn lock(output: &Mutex<Output>) -> MutexGuard<'_, Output> {
    output.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What the first bytes of a file have that later ones do not.
#[derive(Clone, Copy)]
struct Frame<'a> {
    header: &'a [u8],
    /// What each record starts with. The first record has the header in its place.
    separator: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The bytes to write for `records`, which may be the first of their file.
    fn around(self, records: &'a [u8], are_first: bool) -> [&'a [u8]; 2] {
        if are_first {
            [self.header, records.strip_prefix(self.separator).unwrap_or(records)]
        } else {
            [&[], records]
        }
    }
}

impl OpenFile {
    fn field_names(&self) -> Vec<String> {
        self.fields.iter().map(|field| field.name.clone()).collect()
    }

    fn column_names(&self) -> Vec<String> {
        self.columns.get().cloned().unwrap_or_else(|| self.field_names())
    }

    fn header(&self) -> Vec<u8> {
        self.writer.header(&self.column_names())
    }

    /// Makes the output whole, once the records before ordinal `end` are in it. Returns a draft's state.
    fn seal(&self, output: &mut Output, end: u64) -> Result<Option<DraftState>> {
        if self.sealed.is_some() {
            return Ok(self.sealed.clone());
        }
        let frame = Frame { header: &self.header(), separator: b"" };
        let state = output.append(end, frame, self.writer.footer().as_bytes())?;
        let Some(format) = self.writer.converter() else {
            return Ok(state.map(DraftState::sealed));
        };
        let field = |name: String| {
            let known = self.fields.iter().find(|field| field.name == name);
            Field { name, kind: known.map_or(ColumnType::Any, |field| field.kind) }
        };
        let fields = &self.column_names().into_iter().map(field).collect::<Vec<_>>();
        let convert = |file: &File, scratch: &Path, out: &File| {
            format.write(&SpooledRecords { file, fields, scratch }, out)
        };
        match output {
            Output::Draft(draft) => draft.convert(convert).map(|state| Some(state.sealed())),
            Output::Stream(stream) => stream.convert(convert).map(|()| None),
        }
    }

    /// Seals the outcome, with what a restart needs in its checkpoint.
    fn commit(
        &self,
        turn: &mut dyn Turn,
        mut outcome: Outcome,
        state: Option<DraftState>,
    ) -> Result<Landed> {
        state.map_or(Ok(()), |state| state.store(&mut outcome.checkpoint))?;
        outcome.checkpoint.put(COLUMNS, self.columns.get())?;
        turn.record(outcome)
    }
}

impl<T: Encode> Sink<T> for OpenFile {
    fn stage<'s>(&'s self, chunk: Chunk<T>) -> Result<Box<dyn Staged + 's>>
    where
        T: 's,
    {
        let Chunk { items, origin, mut outcome } = chunk;
        let (mut bytes, mut preview) = (Vec::new(), Preview::default());
        if let Some((_, first)) = items.first() {
            let names = first.names()?;
            let fields = if names.is_none() { &self.fields[..] } else { &[] };
            let columns = self.columns.get_or_init(|| names.unwrap_or_else(|| self.field_names()));
            let mut encoder = self.writer.encoder(columns, fields)?;
            for (index, item) in &items {
                match encoder.write(item, columns, &mut bytes) {
                    Err(Error::BadRecord(reason)) => {
                        outcome.reject(&*origin, *index, reason.to_string())
                    }
                    other => other?,
                }
            }
            preview.columns.clone_from(columns);
            let shown = if self.output.is_none() { PREVIEW_ROWS } else { 0 };
            for (_, item) in items.iter().take(shown) {
                let mut row = vec![None; columns.len()];
                let encoded = item.encode(columns, |at, cell| row[at] = cell.to_text());
                preview.rows.extend(encoded.ok().map(|()| row));
            }
        }
        Ok(Box::new(StagedChunk { file: self, bytes, outcome, preview }))
    }

    fn finish(&self, progress: &Progress, turn: &mut dyn Turn) -> Result<Landed> {
        let Some(output) = &self.output else { return turn.record(Outcome::finished()) };
        let sealed = DraftState::of(progress)?.filter(|state| state.is_sealed);
        let state = match (&mut *lock(output), sealed) {
            (Output::Draft(draft), Some(state)) => draft.publish(&state).map(|()| None)?,
            (output, _) => self.seal(output, progress.counts.read)?,
        };
        // A draft is published by the transaction after its sealing, while a stream is complete now.
        let outcome = if state.is_some() { Outcome::default() } else { Outcome::finished() };
        self.commit(turn, outcome, state)
    }
}

struct StagedChunk<'s> {
    file: &'s OpenFile,
    bytes: Vec<u8>,
    outcome: Outcome,
    preview: Preview,
}

impl Staged for StagedChunk<'_> {
    fn write(&mut self, turn: &mut dyn Turn) -> Result<Landed> {
        let Some(output) = &self.file.output else { return turn.record(self.outcome.clone()) };
        if self.file.sealed.is_some() {
            return self.file.commit(turn, self.outcome.clone(), self.file.sealed.clone());
        }
        let header = if self.bytes.is_empty() { Vec::new() } else { self.file.header() };
        let frame = Frame { header: &header, separator: self.file.writer.separator() };
        let state = lock(output).append(self.outcome.first, frame, &self.bytes)?;
        self.file.commit(turn, self.outcome.clone(), state)
    }

    fn preview(&self, records: usize) -> Preview {
        let rows = self.preview.rows.iter().take(records).cloned().collect();
        Preview { columns: self.preview.columns.clone(), rows }
    }
}
