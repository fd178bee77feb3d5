//! Files as targets. Nobody sees one under its final name before it is whole.

mod draft;
mod line;
mod notation;
mod placed;
#[cfg_attr(
    not(feature = "parquet"),
    allow(dead_code, reason = "a build may have no format that spools")
)]
pub(crate) mod spool;

use std::{
    path::PathBuf,
    sync::{Mutex, OnceLock, PoisonError},
};

use batch_core::{
    Chunk, ColumnType, Context, Destination, Error, Field, Landed, Lease, Opening, Options,
    Outcome, Pinned, Preview, Progress, Result, Sink, Staged, Target, Template, Turn, Wants,
};
use draft::{Draft, Mark};
use line::Line;
#[cfg(feature = "parquet")]
pub(crate) use line::write_json;
pub(crate) use notation::Notation;
pub(crate) use spool::Spooled;

use crate::{Encode, Format, RecordLayout, files};

const COLUMNS: &str = "file.columns";
const PREVIEW_ROWS: usize = 10;

/// Writes records to a file, and replaces any file of that name once all are written.
#[derive(Debug, Clone)]
#[must_use]
pub struct FileTarget {
    path: Template,
    base: PathBuf,
    format: Option<Format>,
    delimiter: Option<char>,
    null: Option<String>,
    layout: Option<RecordLayout>,
    record_path: Option<String>,
    sheet: Option<String>,
}

impl FileTarget {
    /// A file at this path, in the format that its name suggests. Missing folders are created.
    pub fn new(path: impl Into<Template>) -> Self {
        Self {
            path: path.into(),
            base: PathBuf::new(),
            format: None,
            delimiter: None,
            null: None,
            layout: None,
            record_path: None,
            sheet: None,
        }
    }

    /// Starts a relative path from this folder instead of the current one.
    pub fn relative_to(self, folder: impl Into<PathBuf>) -> Self {
        Self { base: folder.into(), ..self }
    }

    /// Sets the format.
    pub fn format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Sets the delimiter of delimited text. The default is a comma, or a tab in a `.tsv` file.
    pub fn delimiter(self, delimiter: char) -> Self {
        Self { delimiter: Some(delimiter), ..self }
    }

    /// Sets what delimited text has for NULL. The default is nothing, while empty text is `""`.
    pub fn null(self, text: impl Into<String>) -> Self {
        Self { null: Some(text.into()), ..self }
    }

    /// Writes lines of fixed width.
    pub fn layout(self, layout: RecordLayout) -> Self {
        Self { layout: Some(layout), ..self }
    }

    /// Says where the records are in a JSON or XML document. The default is an array, or `records/record`.
    pub fn record_path(self, path: impl Into<String>) -> Self {
        Self { record_path: Some(path.into()), ..self }
    }

    /// Names the sheet of a workbook.
    pub fn sheet(self, name: impl Into<String>) -> Self {
        Self { sheet: Some(name.into()), ..self }
    }

    fn path(&self, cx: &Context) -> Result<PathBuf> {
        let path = self.base.join(cx.render(&self.path)?);
        std::path::absolute(&path).map_err(files::cannot("find", &path))
    }

    fn sink(
        &self,
        cx: &Context,
        opening: &Opening<'_>,
        fields: &[Field],
        draft: Option<Draft>,
    ) -> Result<OpenFile> {
        let columns = opening
            .progress
            .checkpoint
            .get::<Option<Vec<String>>>(COLUMNS)?
            .flatten()
            .map_or_else(OnceLock::new, OnceLock::from);
        Ok(OpenFile {
            notation: Notation::of(self, &self.path(cx)?)?,
            fields: fields.to_vec(),
            columns,
            draft: draft.map(Mutex::new),
        })
    }
}

impl<T: Encode> Target<T> for FileTarget {
    fn wants(&self, cx: &Context) -> Result<Wants> {
        let path = self.path(cx)?;
        let options =
            Options::from([("output".to_owned(), Notation::of(self, &path)?.to_string())]);
        Ok(Wants {
            options,
            destination: Some(Destination::File(path.to_string_lossy().into_owned())),
            ..Wants::default()
        })
    }

    fn review(&self, cx: &Context, pinned: &Pinned, _fields: &[Field]) -> Result<()> {
        files::check_replaceable(&self.path(cx)?, &pinned.manifest)
    }

    fn open<'a>(
        &'a self,
        cx: &Context,
        lease: &Lease,
        opening: &Opening<'a>,
        fields: &[Field],
    ) -> Result<Box<dyn Sink<T> + 'a>> {
        let draft = Draft::open(cx, lease, opening.progress, &self.path(cx)?)?;
        Ok(Box::new(self.sink(cx, opening, fields, Some(draft))?))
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
    notation: Notation,
    fields: Vec<Field>,
    /// Those of the first record, which a user's type tells only once there is one.
    columns: OnceLock<Vec<String>>,
    /// None in a dry run.
    draft: Option<Mutex<Draft>>,
}

impl OpenFile {
    fn field_names(&self) -> Vec<String> {
        self.fields.iter().map(|field| field.name.clone()).collect()
    }

    fn column_names(&self) -> Vec<String> {
        self.columns.get().cloned().unwrap_or_else(|| self.field_names())
    }

    fn header(&self) -> Vec<u8> {
        self.notation.header(&self.column_names())
    }

    /// Makes the draft whole, once the records before ordinal `end` are in it.
    fn seal(&self, draft: &mut Draft, end: u64) -> Result<Mark> {
        let mark = draft.append(end, (&self.header(), b""), self.notation.footer().as_bytes())?;
        if !self.notation.is_spooled() {
            return Ok(mark.sealed());
        }
        let field = |name: String| {
            let known = self.fields.iter().find(|field| field.name == name);
            Field { name, kind: known.map_or(ColumnType::Any, |field| field.kind) }
        };
        let fields = &self.column_names().into_iter().map(field).collect::<Vec<_>>();
        draft.convert(|file, folder, out| {
            self.notation.convert(&Spooled { file, fields }, folder, out)
        })
    }

    /// Seals the outcome once `work` has changed the draft.
    fn commit(
        &self,
        turn: &mut dyn Turn,
        mut outcome: Outcome,
        work: impl FnOnce(&mut Draft) -> Result<Mark>,
    ) -> Result<Landed> {
        let Some(draft) = &self.draft else {
            return turn.seal(outcome).map(|_| Landed::InRepository);
        };
        work(&mut draft.lock().unwrap_or_else(PoisonError::into_inner))?
            .store(&mut outcome.checkpoint)?;
        outcome.checkpoint.put(COLUMNS, self.columns.get())?;
        Ok(Landed::Elsewhere(Box::new(turn.seal(outcome)?)))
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
            let own = first.names()?;
            let fields = if own.is_none() { &self.fields[..] } else { &[] };
            let columns = self.columns.get_or_init(|| own.unwrap_or_else(|| self.field_names()));
            let mut line = Line::new(&self.notation, columns, fields)?;
            for (index, item) in &items {
                match line.write(item, &mut bytes) {
                    Err(Error::BadRecord(reason)) => {
                        outcome.reject(&*origin, *index, reason.to_string())
                    }
                    other => other?,
                }
            }
            preview.columns.clone_from(columns);
            for (_, item) in items.iter().take(if self.draft.is_none() { PREVIEW_ROWS } else { 0 })
            {
                let mut row = vec![None; columns.len()];
                let encoded = item.encode(columns, |at, cell| row[at] = cell.to_text());
                preview.rows.extend(encoded.ok().map(|()| row));
            }
        }
        Ok(Box::new(Lines { file: self, bytes, outcome, preview }))
    }

    fn finish(&self, progress: &Progress, turn: &mut dyn Turn) -> Result<Landed> {
        match Mark::of(progress)? {
            Some(mark) if mark.is_sealed => {
                self.commit(turn, Outcome::finished(), |draft| draft.publish(mark))
            }
            _ if self.draft.is_none() => {
                turn.seal(Outcome::finished()).map(|_| Landed::InRepository)
            }
            _ => self
                .commit(turn, Outcome::default(), |draft| self.seal(draft, progress.counts.read)),
        }
    }
}

struct Lines<'s> {
    file: &'s OpenFile,
    bytes: Vec<u8>,
    outcome: Outcome,
    preview: Preview,
}

impl Staged for Lines<'_> {
    fn write(&mut self, turn: &mut dyn Turn) -> Result<Landed> {
        let header = if self.bytes.is_empty() { Vec::new() } else { self.file.header() };
        self.file.commit(turn, self.outcome.clone(), |draft| {
            draft.append(self.outcome.first, (&header, self.file.notation.separator()), &self.bytes)
        })
    }

    fn preview(&self, records: usize) -> Preview {
        Preview {
            columns: self.preview.columns.clone(),
            rows: self.preview.rows.iter().take(records).cloned().collect(),
        }
    }
}
