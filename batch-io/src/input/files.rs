//! Files as an input.

use std::{
    fs::{self, Metadata},
    io::ErrorKind,
    path::{Path, PathBuf},
    time::Duration,
};

use batch_core::{
    Context, Error, Refusal, Result, Template,
    connector::{Comparison, Input, Pinned, Requirements},
    ledger::{Manifest, Part},
};
use chrono::{DateTime, SecondsFormat, Utc};

use super::{
    Provider, compare, describe, glob_order,
    provider::{Extras, ask_provider},
};
use crate::{
    Pin, ReadOptions,
    format::{Content, InputFile},
    storage,
};

/// One file or several, as one input. Alone it can be pinned as the input of a task;
/// [`Records`](crate::Records) reads records from it.
#[derive(Debug, Clone, Default)]
pub struct Files {
    paths: Vec<Template>,
    are_patterns: bool,
    base: PathBuf,
    if_missing: IfMissing,
    min_age: Option<Duration>,
    sha256: Option<String>,
    archive: Option<Template>,
}

/// What a file that is not there leads to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum IfMissing {
    /// The step fails.
    #[default]
    Fail,
    /// The step completes with `NO INPUT`, if none of the files is there.
    NoInput,
    /// The launch is refused as invalid, as for a path that was mistyped.
    Refuse,
}

impl Files {
    /// The file at this path.
    pub fn at(path: impl Into<Template>) -> Self {
        Self::all([path])
    }

    /// These files, in this order.
    pub fn all(paths: impl IntoIterator<Item = impl Into<Template>>) -> Self {
        Self { paths: paths.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// The files that match these paths or globs, each glob's in the order of [`Self::glob`]. What
    /// fills a `${}` is never a wildcard.
    pub fn matching(patterns: impl IntoIterator<Item = impl Into<Template>>) -> Self {
        Self { are_patterns: true, ..Self::all(patterns) }
    }

    /// The files that match a glob, in order of name. Numbers in names sort as numbers, so `part2`
    /// comes before `part10`. Files that start with a point are usually still being uploaded, so no
    /// wildcard matches that point.
    pub fn glob(pattern: &str) -> Result<Vec<PathBuf>> {
        let options =
            glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let matches = glob::glob_with(pattern, options).map_err(|error| {
            Error::invalid(format!("{pattern} is not a valid pattern: {}", error.msg))
        })?;
        let mut paths = matches
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| Error::failed(error.to_string()))?;
        paths.retain(|path| !path.is_dir());
        glob_order::sort(&mut paths);
        Ok(paths)
    }

    /// Starts relative paths from this folder instead of the current one.
    #[must_use]
    pub fn relative_to(self, folder: impl Into<PathBuf>) -> Self {
        Self { base: folder.into(), ..self }
    }

    /// Says what a missing file leads to.
    #[must_use]
    pub fn if_missing(self, if_missing: IfMissing) -> Self {
        Self { if_missing, ..self }
    }

    /// Treats a file that was written to less than `age` ago as not there yet.
    #[must_use]
    pub fn min_age(self, age: Duration) -> Self {
        Self { min_age: Some(age), ..self }
    }

    /// Refuses an input with any other SHA-256.
    #[must_use]
    pub fn expect_sha256(self, hex: impl Into<String>) -> Self {
        Self { sha256: Some(hex.into()), ..self }
    }

    /// Moves the pinned files into this folder once their instance completes.
    #[must_use]
    pub fn archive(self, folder: impl Into<Template>) -> Self {
        Self { archive: Some(folder.into()), ..self }
    }

    /// Whether the file was last written to less than `age` ago.
    pub fn is_younger(metadata: &Metadata, age: Duration) -> bool {
        !age.is_zero()
            && metadata.modified().is_ok_and(|at| !at.elapsed().is_ok_and(|elapsed| elapsed >= age))
    }

    fn absolute(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.base.join(path);
        std::path::absolute(&path).map_err(storage::cannot("find", &path))
    }

    /// The files that are there, and the first path or pattern that gave none.
    fn list(&self, cx: &Context, pinned: &[Part]) -> Result<(Vec<InputFile>, Option<PathBuf>)> {
        let (mut pieces, mut missing) = (Vec::new(), None);
        for template in &self.paths {
            let path = self.absolute(cx.render(template)?)?;
            let is_pattern = self.are_patterns && !path.exists();
            let paths = if is_pattern { self.expand(cx, template)? } else { vec![path.clone()] };
            let before = pieces.len();
            for path in paths {
                pieces.extend(self.look_at(&path, pinned)?);
            }
            missing = missing.or((pieces.len() == before).then_some(path));
        }
        Ok((pieces, missing))
    }

    /// The files that are there, to compare with those that were pinned or to read again.
    fn list_again(&self, cx: &Context, pinned: &Manifest) -> Result<Vec<InputFile>> {
        let (mut pieces, _) = self.list(cx, &pinned.parts)?;
        glob_order::restore(&mut pieces, pinned);
        Ok(pieces)
    }

    fn expand(&self, cx: &Context, template: &Template) -> Result<Vec<PathBuf>> {
        let pattern = template.render(|name| Ok(glob::Pattern::escape(&cx.text_of(name)?)))?;
        let base = glob::Pattern::escape(&self.absolute(".")?.to_string_lossy());
        let paths = Self::glob(&Path::new(&base).join(&pattern).to_string_lossy())?;
        paths.into_iter().map(|path| self.absolute(path)).collect()
    }

    fn look_at(&self, path: &Path, pinned: &[Part]) -> Result<Option<InputFile>> {
        let metadata = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other.map_err(storage::cannot("read", path))?,
        };
        let name = path.to_str().filter(|_| metadata.is_file()).ok_or_else(|| {
            Error::invalid(format!("{} is not a regular file with a name in UTF-8", path.display()))
        })?;
        let is_young = self.min_age.is_some_and(|age| Self::is_younger(&metadata, age));
        if is_young && !pinned.iter().any(|part| part.path == name) {
            return Ok(None);
        }
        let modified =
            DateTime::<Utc>::from(metadata.modified().map_err(storage::cannot("read", path))?);
        let version = format!(
            "{} bytes, modified {}",
            metadata.len(),
            modified.to_rfc3339_opts(SecondsFormat::Secs, true)
        );
        Ok(Some(InputFile {
            path: name.to_owned(),
            version,
            content: Content::InPlace(metadata.len()),
            layout: None,
        }))
    }
}

impl Provider for Files {
    fn fetch(&self, cx: &Context, _key: &[String]) -> Result<Option<Vec<InputFile>>> {
        let (pieces, missing) = self.list(cx, &[])?;
        let Some(missing) = missing else { return Ok(Some(pieces)) };
        let cause = if missing.exists() { "is still being written" } else { "does not exist" };
        let message = format!("{} {cause}", missing.display());
        match self.if_missing {
            IfMissing::NoInput if pieces.is_empty() => Ok(None),
            IfMissing::NoInput | IfMissing::Fail => Err(Error::failed(message)),
            IfMissing::Refuse => Err(Error::invalid(message)),
        }
    }

    fn choose(
        &self,
        cx: &Context,
        options: &ReadOptions,
        _wants: &Requirements,
        choice: &mut Extras,
    ) -> Result<Option<Vec<InputFile>>> {
        let pieces = self.fetch(cx, &options.key)?;
        glob_order::note(pieces.as_deref().unwrap_or_default(), &mut choice.detail)?;
        Ok(pieces)
    }

    fn fetch_again(
        &self,
        cx: &Context,
        _: &ReadOptions,
        pinned: &Manifest,
    ) -> Result<Vec<InputFile>> {
        self.list_again(cx, pinned)
    }

    fn approve(&self, manifest: &Manifest) -> Result<()> {
        expect_sha256(self.sha256.as_deref(), manifest)
    }

    fn default_pin(&self) -> Pin {
        Pin::Verify
    }

    fn is_optional(&self) -> bool {
        self.if_missing == IfMissing::NoInput
    }

    fn is_present(&self, cx: &Context) -> Result<bool> {
        Ok(!self.list(cx, &[])?.0.is_empty())
    }

    fn outlives_instance(&self, _cx: &Context) -> Result<bool> {
        self.paths
            .iter()
            .try_fold(true, |outlives, path| Ok(outlives && !path.names()?.contains(&"work")))
    }

    fn may_need_release(&self) -> bool {
        self.archive.is_some()
    }

    fn release(&self, cx: &Context, manifest: &Manifest) -> Result<Option<Vec<Part>>> {
        let Some(folder) = &self.archive else { return Ok(None) };
        let folder = self.absolute(cx.render(folder)?)?;
        storage::archive_all(&manifest.parts, &folder).map(Some)
    }
}

pub(super) fn expect_sha256(expected: Option<&str>, manifest: &Manifest) -> Result<()> {
    match expected.filter(|expected| !expected.trim().eq_ignore_ascii_case(&manifest.sha256)) {
        None => Ok(()),
        Some(expected) => Err(Error::refused(
            Refusal::InputChanged,
            format!(
                "the SHA-256 of {} is {}, not the expected {expected}",
                manifest.source, manifest.sha256
            ),
        )
        .with_hint("fetch the input again; nothing was written")),
    }
}

impl Input for Files {
    fn pin(&self, cx: &Context, _wants: &Requirements) -> Result<Option<Pinned>> {
        let Some(pieces) = self.fetch(cx, &[])? else { return Ok(None) };
        let mut manifest =
            describe(&pieces, &pieces.iter().map(InputFile::digest).collect::<Result<Vec<_>>>()?);
        glob_order::note(&pieces, &mut manifest.detail)?;
        self.approve(&manifest)?;
        Ok(Some(Pinned { manifest, findings: Box::new(()) }))
    }

    fn compare(&self, cx: &Context, manifest: &Manifest) -> Result<Comparison> {
        compare::compare(&self.list_again(cx, manifest)?, manifest)
    }

    ask_provider!(std::convert::identity);
}
