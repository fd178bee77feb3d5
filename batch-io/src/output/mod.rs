//! Files as targets. Nobody sees one under its final name before it is whole.

mod draft;
mod notation;

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock, PoisonError},
};

use batch_core::{
    Chunk, Context, Destination, Error, Field, Landed, Lease, Opening, Options, Outcome, Pinned,
    Preview, Progress, Result, Sink, Staged, Target, Template, Turn, Wants,
};
use draft::{Draft, Mark};
use notation::{Line, Notation};

use crate::{Encode, Format, files};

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
}

impl FileTarget {
    /// A file at this path, in the format that its name suggests. Missing folders are created.
    pub fn new(path: impl Into<Template>) -> Self {
        Self { path: path.into(), base: PathBuf::new(), format: None, delimiter: None, null: None }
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
        let path = self.path(cx)?;
        let Ok(existing) = path.canonicalize() else { return Ok(()) };
        let is_it =
            |other: &str| Path::new(other).canonicalize().is_ok_and(|other| other == existing);
        let objection = if !existing.is_file() {
            "is not a regular file"
        } else if pinned.manifest.parts.iter().any(|part| is_it(&part.path)) {
            "is this step's own input"
        } else if files::is_sqlite_database(&existing) {
            "is a SQLite database"
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("{} {objection}, so it is not replaced", path.display()))
            .with_hint("write to another path"))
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

    fn header(&self) -> Vec<u8> {
        self.notation.header(&self.columns.get().cloned().unwrap_or_else(|| self.field_names()))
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
            let mut line = Line::new(&self.notation, columns, fields);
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
            _ => self.commit(turn, Outcome::default(), |draft| {
                draft.append(progress.counts.read, &self.header(), &[]).map(Mark::sealed)
            }),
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
            draft.append(self.outcome.first, &header, &self.bytes)
        })
    }

    fn preview(&self, records: usize) -> Preview {
        Preview {
            columns: self.preview.columns.clone(),
            rows: self.preview.rows.iter().take(records).cloned().collect(),
        }
    }
}
