//! The source of records: any files, in any format, as rows or as a type of the user's.

use std::{any::Any, marker::PhantomData};

use batch_core::{
    Context, Error, Result, Source, VisitId,
    connector::{
        ChunkSize, Comparison, Input, OpenCache, Opening, Pinned, Reader, Replay, Requirements,
    },
    ledger::{Manifest, Options, Part, Reject},
    store::{Progress, Slot},
};

#[cfg(feature = "expr")]
use super::control;
use super::{
    Captured, Files, Pin, Provider, ReadOptions, ReadPlan, changed_while_read, columns, compare,
    cursor::Cursor,
    pin::{self, PinFindings, Record},
    reader::{PreparedInput, RecordReader},
    snapshot, stream,
    written::{Counter, is_written},
};
use crate::{
    Decode, Row,
    format::{Header, InputFile, ReadFormat, ReadRequest, applicability, render},
    key::{self, TableKey},
    schema::{Schema, names},
};

/// Judges a record, which is at the given line.
pub(crate) type Vet = Box<dyn Fn(&Context, &Schema, &Record<'_>, u64) -> Result<()> + Send + Sync>;

/// Pinned, restartable records, as [`Row`]s or as any type that implements `Deserialize`.
pub struct Records<T = Row> {
    provider: Box<dyn Provider>,
    options: ReadOptions,
    custom: Option<Box<dyn ReadFormat>>,
    precedent: Option<Schema>,
    /// An input with more records is refused.
    pub(crate) most: u64,
    /// An input with a record to which this objects is refused. That takes one more pass.
    pub(crate) vet: Option<Vet>,
    item: PhantomData<fn() -> T>,
}

/// The shortest way to read a file of delimited text.
#[cfg(feature = "csv")]
pub struct Csv<T = Row>(PhantomData<T>);

#[cfg(feature = "csv")]
impl<T> Csv<T> {
    /// The records of one file, whatever its name ends in.
    pub fn from_path(path: impl Into<batch_core::Template>) -> Records<T> {
        Records::from_files(Files::at(path))
            .configure(|options| options.file.format = Some(crate::Format::Csv))
    }
}

impl<T> Records<T> {
    /// The records of these files.
    pub fn from_files(files: Files) -> Self {
        Self::new(files)
    }

    /// The records of a stream.
    pub fn from_stream(stream: Captured) -> Self {
        Self::new(stream)
    }

    /// The records of a stream that an earlier attempt read, from its snapshot.
    pub fn from_spent_stream() -> Self {
        Self::new(stream::Spent)
    }

    pub(crate) fn new(provider: impl Provider + 'static) -> Self {
        Self {
            provider: Box::new(provider),
            options: ReadOptions::default(),
            custom: None,
            precedent: None,
            most: u64::MAX,
            vet: None,
            item: PhantomData,
        }
    }

    /// Replaces all options.
    #[must_use]
    pub fn with_options(self, options: ReadOptions) -> Self {
        Self { options, ..self }
    }

    /// Changes some options.
    #[must_use]
    pub fn configure(mut self, change: impl FnOnce(&mut ReadOptions)) -> Self {
        change(&mut self.options);
        self
    }

    /// Reads the files in a format of your own. A file of their rejects is CSV.
    #[must_use]
    pub fn in_format(self, format: impl ReadFormat + 'static) -> Self {
        Self { custom: Some(Box::new(format)), ..self }
    }

    /// The first line is a record. Unless fields are named, they are those of `T` or of the target, in order.
    #[must_use]
    pub fn no_header(self) -> Self {
        self.configure(|options| options.file.header = Header::None)
    }

    /// Names the fields, in order.
    #[must_use]
    pub fn fields(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.configure(|options| options.file.fields = names.into_iter().map(Into::into).collect())
    }

    /// Names the fields that identify a record in the ledger, where the target has no key or a computed one.
    #[must_use]
    pub fn key(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.configure(|options| options.key = names.into_iter().map(Into::into).collect())
    }

    /// Says how a restart gets the same input again.
    #[must_use]
    pub fn pinned_by(self, pin: Pin) -> Self {
        self.configure(|options| options.pin = Some(pin))
    }

    /// Reads numbers and dates as an earlier input was found to spell them. A file of its rejects
    /// is too short to show that again.
    pub fn spelt_like(self, earlier: &Manifest) -> Result<Self> {
        Ok(Self { precedent: Some(ReadPlan::of(earlier)?.schema), ..self })
    }

    /// Pins the input, and hands `each` its records in source order: each chunk's good ones, and then
    /// its rejects. Nothing is stored. Returns the manifest, unless the input is optional and missing.
    pub fn for_each(&self, mut each: impl FnMut(Result<T, Reject>)) -> Result<Option<Manifest>>
    where
        T: Decode,
    {
        let cx = Context::detached(std::env::temp_dir().join("batch-io"));
        let Some(mut pinned) = self.pin(&cx, &Requirements::default())? else { return Ok(None) };
        pinned.manifest.options = self.options(&cx)?;
        let progress = Progress::start(Slot { visit: VisitId(0), partition: 0 });
        let opening = Opening {
            manifest: &pinned.manifest,
            findings: Some(&*pinned.findings),
            progress: &progress,
            cache: &OpenCache::default(),
        };
        let mut reader = self.open(&cx, &opening)?;
        while let Some(chunk) = reader.read(ChunkSize::default())? {
            let good = chunk.items.into_iter().map(|(_, item)| Ok(item));
            good.chain(chunk.outcome.rejects.into_iter().map(Err)).for_each(&mut each);
        }
        drop(reader);
        Ok(Some(pinned.manifest))
    }

    fn request<'a>(
        &'a self,
        options: &'a ReadOptions,
        requirements: &'a Requirements,
    ) -> ReadRequest<'a> {
        // Only a file of rejects has a precedent, and that is never in a custom format.
        let custom = self.custom.as_deref().filter(|_| self.precedent.is_none());
        ReadRequest { custom, ..options.request(requirements) }
    }

    fn is_snapshot(&self) -> bool {
        self.options.pin.map_or(self.provider.as_files().is_none(), |pin| pin == Pin::Snapshot)
    }

    fn hold(&self, cx: &Context, files: Vec<InputFile>) -> Result<Vec<InputFile>> {
        if self.is_snapshot() { snapshot::take(cx, files) } else { Ok(files) }
    }

    /// The bytes for a restart. A snapshot that was lost is taken again, and compared.
    fn recover(
        &self,
        cx: &Context,
        manifest: &Manifest,
        plan: &ReadPlan,
    ) -> Result<Vec<InputFile>> {
        if let Some(files) = snapshot::find(cx, manifest, plan).filter(|_| self.is_snapshot()) {
            return Ok(files);
        }
        let files = self.hold(cx, self.provider.fetch_again(cx, &self.options, manifest)?)?;
        if files.len() != manifest.parts.len()
            || (self.is_snapshot() && compare::compare(&files, manifest)? != Comparison::Same)
        {
            return Err(changed_while_read(&manifest.source, 1));
        }
        self.keep(cx, manifest, &files).map(|()| files)
    }

    fn render_again(
        &self,
        cx: &Context,
        files: Vec<InputFile>,
        plan: &ReadPlan,
    ) -> Result<Vec<InputFile>> {
        let requirements = Requirements::default();
        let asked = self.request(&self.options, &requirements);
        let parts = files.into_iter().zip(&plan.parts);
        parts.map(|(file, part)| render(cx, file, asked, Some(&part.layout))).collect()
    }

    fn keep(&self, cx: &Context, manifest: &Manifest, files: &[InputFile]) -> Result<()> {
        // A dry run has no instance, and so no work folder to leave a copy in.
        if self.is_snapshot() && cx.instance.is_some() {
            snapshot::keep(cx, manifest, files)
        } else {
            Ok(())
        }
    }

    fn prepare(&self, cx: &Context, opening: &Opening<'_>) -> Result<PreparedInput> {
        let (manifest, plan) = (opening.manifest, ReadPlan::of(opening.manifest)?);
        #[cfg(feature = "database")]
        pin::SourceKeys::keep(cx, opening, || self.provider.fetch_keys(cx, &manifest.key))?;
        if let Some(found) = opening.findings.and_then(PinFindings::of) {
            self.keep(cx, manifest, &found.files)?;
            return Ok(PreparedInput::new(plan, found.files.clone(), found.ordering.clone()));
        }
        let files = self.render_again(cx, self.recover(cx, manifest, &plan)?, &plan)?;
        let ordering = pin::sort_again(cx, &files, &plan)?;
        Ok(PreparedInput::new(plan, files, ordering))
    }
}

impl<T: Decode> Input for Records<T> {
    fn replay(&mut self, replay: Replay) -> Result<()> {
        let rejects = replay.rejects.downcast::<Records>();
        let rejects = *rejects.map_err(|_| Error::invalid("the rejects are of another source"))?;
        (self.provider, self.precedent) = (rejects.provider, rejects.precedent);
        (self.most, self.vet) = (rejects.most, rejects.vet);
        // The other options stay. These were about getting the whole input.
        self.options.file.format = rejects.options.file.format;
        (self.options.file.member, self.options.pin) = (None, None);
        #[cfg(feature = "database")]
        self.options.incremental.take();
        Ok(())
    }

    fn options(&self, _cx: &Context) -> Result<Options> {
        let mut options = self.options.pinned()?;
        options.extend(self.custom.as_ref().map(|format| ("format".to_owned(), format.name())));
        Ok(options)
    }

    fn pin(&self, cx: &Context, requirements: &Requirements) -> Result<Option<Pinned>> {
        let for_own_types = T::HAS_OWN_TYPES.then(|| requirements.clone().for_own_types());
        let requirements = for_own_types.as_ref().unwrap_or(requirements);
        let Some(fetched) = self.provider.fetch(cx, &self.options, requirements)? else {
            return Ok(None);
        };
        let mut options = self.options.clone();
        if self.precedent.is_some() {
            // A file of rejects has its input's lead, but no trailer, footer or totals.
            (options.file.trailer, options.file.footer_lines) = (None, Some(0));
            #[cfg(feature = "expr")]
            options.control.clear();
        } else if !options.file.ignore_inapplicable {
            // A file of rejects is not checked: it has its input's options, but maybe not its format.
            for file in &fetched.files {
                applicability::check_reading(file, self.request(&options, requirements))
                    .map_err(|error| error.at(&file.path))?;
            }
        }
        if options.file.header == Header::None && options.file.fields.is_empty() {
            options.file.fields = T::field_names();
        }
        crate::record::declare_key_types::<T>(&options.key, &mut options.types, requirements);
        let render = |file| render(cx, file, self.request(&options, requirements), None);
        let files = self.hold(cx, fetched.files)?.into_iter().map(render).collect::<Result<_>>()?;
        let precedent = self.precedent.as_ref();
        let (mut manifest, found) = pin::pin(cx, files, &options, requirements, precedent)?;
        self.provider.approve(&manifest)?;
        #[cfg(feature = "expr")]
        control::verify(cx, &options, &manifest, &found)?;
        if names::are_alike(&options.key, &requirements.key) {
            key::note_same_names(requirements, &mut manifest)?;
        }
        TableKey::refine_form(&options.key, requirements, &mut manifest)?;
        columns::note(requirements, &mut manifest)?;
        manifest.notes.extend(fetched.notes);
        manifest.detail.merge(fetched.detail);
        #[cfg(feature = "database")]
        let found = found.with_keys(fetched.source_keys, &mut manifest)?;
        let (Manifest { source, records, .. }, most) = (&manifest, self.most);
        if *records > most {
            let message = format!("{source} has {records} records, but only {most} were set aside");
            let hint = "give only the rejects: without a key, the others would be added twice";
            return Err(Error::invalid(message).with_hint(hint));
        }
        if let Some(vet) = &self.vet {
            let plan = ReadPlan::of(&manifest)?;
            let mut cursor = Cursor::new(&found.files, &plan, &found.ordering)?;
            while let Some(next) = cursor.next(&plan)? {
                vet(cx, &plan.schema, &next.record, next.line)?;
            }
        }
        if self.is_snapshot() {
            manifest.version = format!("snapshot {}", &manifest.sha256[..12]);
        }
        Ok(Some(Pinned { manifest, findings: Box::new(found) }))
    }

    fn pin_into(&self, cx: &Context, draft_writer: &dyn Any) -> Result<Option<Pinned>> {
        // Any other option may change or reject a record, or asks for a restart that reads it again.
        let only_key = ReadOptions { key: self.options.key.clone(), ..ReadOptions::default() };
        if T::HAS_OWN_TYPES || self.options != only_key {
            return Ok(None);
        }
        let Some(written) = self.provider.write_draft(cx, &only_key.key, draft_writer)? else {
            return Ok(None);
        };
        let outline = vec![written.outline.clone()];
        let (manifest, _) = pin::pin(cx, outline, &only_key, &Requirements::default(), None)?;
        written.pinned(manifest).map(Some)
    }

    fn compare(&self, cx: &Context, manifest: &Manifest) -> Result<Comparison> {
        if is_written(manifest) {
            return Ok(Comparison::Same);
        }
        if self.is_snapshot()
            && let Some(copy) = snapshot::find(cx, manifest, &ReadPlan::of(manifest)?)
        {
            match compare::compare(&copy, manifest)? {
                Comparison::Same => return Ok(Comparison::Same),
                Comparison::Gone | Comparison::Changed(_) => snapshot::discard(cx, manifest)?,
            }
        }
        let files = self.provider.fetch_again(cx, &self.options, manifest)?;
        let comparison = compare::compare(&files, manifest)?;
        // Where a document differs shows only in its text.
        if let (Comparison::Changed(_), Ok(plan)) = (&comparison, ReadPlan::of(manifest))
            && files.len() == plan.parts.len()
            && plan.parts.iter().any(|part| part.layout.origin.is_some())
            && let Ok(rendered) = self.render_again(cx, files, &plan)
        {
            return compare::compare(&rendered, manifest);
        }
        Ok(comparison)
    }

    fn altered_columns(
        &self,
        manifest: &Manifest,
        requirements: &Requirements,
    ) -> Result<Vec<String>> {
        columns::altered(manifest, requirements, T::HAS_OWN_TYPES)
    }

    fn shared_state(&self, cx: &Context) -> Result<Option<String>> {
        self.provider.shared_bound(cx, &self.options)
    }

    fn is_optional(&self) -> bool {
        self.provider.as_files().is_some_and(Files::is_optional)
    }

    fn is_present(&self, cx: &Context) -> Result<bool> {
        self.provider.is_present(cx)
    }

    fn outlives_instance(&self, cx: &Context) -> Result<bool> {
        self.provider.as_files().map_or(Ok(false), |files| files.outlives_instance(cx))
    }

    fn may_need_release(&self) -> bool {
        self.provider.as_files().is_some_and(Files::may_need_release)
    }

    fn release(&self, cx: &Context, manifest: &Manifest) -> Result<Option<Vec<Part>>> {
        self.provider.as_files().map_or(Ok(None), |files| files.release(cx, manifest))
    }
}

impl<T: Decode> Source for Records<T> {
    type Item = T;

    fn open<'a>(&'a self, cx: &Context, opening: &Opening<'a>) -> Result<Box<dyn Reader<T> + 'a>> {
        if is_written(opening.manifest) {
            return Ok(Box::new(Counter(opening.progress.next()..opening.manifest.records)));
        }
        let input = opening.cache.get_or_make(|| self.prepare(cx, opening))?;
        Ok(Box::new(RecordReader::new(opening.manifest, input, opening.progress.next())?))
    }
}
