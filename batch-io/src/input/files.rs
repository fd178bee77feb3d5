//! Files as an input.

use std::{
    fs::Metadata,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use batch_core::{
    Context, Error, Refusal, Result, Template,
    connector::{Comparison, Input, Pinned, Requirements},
    ledger::{Manifest, Part},
};

use super::{Fetched, Provider, ReadOptions, compare, describe, glob_order};
use crate::{
    format::{Content, InputFile},
    storage::{FileInfo, LocalStorage, PathPattern, Storage},
};

/// One file or several, as one input. A task can pin them as they are, and
/// [`Records`](crate::Records) reads records from them.
#[derive(Debug, Clone, Default)]
pub struct Files {
    paths: Vec<Template>,
    are_patterns: bool,
    base: PathBuf,
    /// The storage, unless the files are local.
    storage: Option<Arc<dyn Storage>>,
    if_missing: IfMissing,
    min_age: Option<Duration>,
    sha256: Option<String>,
    archive: Option<Template>,
}

/// What happens if an input file is missing.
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

    /// The local files that match a glob, in order of name. Numbers in names sort as numbers, so `part2`
    /// comes before `part10`. No wildcard matches the point that starts a hidden file's name.
    pub fn glob(pattern: &str) -> Result<Vec<PathBuf>> {
        let mut paths = LocalStorage::glob(&PathPattern::new(pattern)?)?;
        paths.sort_by_cached_key(|path| glob_order::sort_key(path));
        Ok(paths)
    }

    /// Finds the files in this storage, which is given each path as it stands.
    #[must_use]
    pub fn in_storage(self, storage: impl Storage + 'static) -> Self {
        Self { storage: Some(Arc::new(storage)), ..self }
    }

    /// Starts relative paths from this folder instead of the current one.
    #[must_use]
    pub fn relative_to(self, folder: impl Into<PathBuf>) -> Self {
        Self { base: folder.into(), ..self }
    }

    /// Sets what happens if a file is missing.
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
        is_younger(metadata.modified().ok(), age)
    }

    fn storage(&self) -> Arc<dyn Storage> {
        self.storage.clone().unwrap_or_else(|| Arc::new(LocalStorage))
    }

    /// The path by which the storage knows a file.
    fn resolve(&self, path: String) -> Result<String> {
        if self.storage.is_some() {
            Ok(path)
        } else {
            LocalStorage::absolute(&self.base.join(path))
        }
    }

    /// The files that are there, and what is wrong with the first path or pattern that gave none.
    fn list(&self, cx: &Context, pinned: &[Part]) -> Result<(Vec<InputFile>, Option<String>)> {
        let (storage, mut files, mut missing) = (self.storage(), Vec::new(), None);
        for template in &self.paths {
            let path = self.resolve(cx.render(template)?)?;
            let (mut found, exists) = match storage.find(&path) {
                // A pattern need not be a path that can be looked up.
                Ok(None) | Err(Error::Failed(_)) if self.are_patterns => {
                    (self.expand(cx, template)?, false)
                }
                found => found?.map_or_else(Default::default, |file| (vec![file], true)),
            };
            found.retain(|file| {
                !self.min_age.is_some_and(|age| is_younger(file.modified, age))
                    || pinned.iter().any(|part| part.path == file.path)
            });
            if found.is_empty() {
                let cause = if exists { "is still being written" } else { "does not exist" };
                missing.get_or_insert(format!("{path} {cause}"));
            }
            files.extend(found.into_iter().map(|FileInfo { path, length, version, .. }| {
                let content = Content::InPlace(Arc::clone(&storage), length);
                InputFile { path, version, content, layout: None }
            }));
        }
        Ok((files, missing))
    }

    fn expand(&self, cx: &Context, template: &Template) -> Result<Vec<FileInfo>> {
        let mut pattern = template.render(|name| Ok(glob::Pattern::escape(&cx.text_of(name)?)))?;
        if self.storage.is_none() {
            let base = glob::Pattern::escape(&self.resolve(".".to_owned())?);
            pattern = Path::new(&base).join(pattern).to_string_lossy().into_owned();
        }
        let mut files = self.storage().list(&PathPattern::new(&pattern)?)?;
        files.sort_by_cached_key(|file| glob_order::sort_key(file.path.as_ref()));
        Ok(files)
    }
}

fn is_younger(modified: Option<SystemTime>, age: Duration) -> bool {
    !age.is_zero() && modified.is_some_and(|at| !at.elapsed().is_ok_and(|elapsed| elapsed >= age))
}

impl Provider for Files {
    fn fetch(&self, cx: &Context, _: &ReadOptions, _: &Requirements) -> Result<Option<Fetched>> {
        let (files, missing) = self.list(cx, &[])?;
        if let Some(missing) = missing {
            return match self.if_missing {
                IfMissing::NoInput if files.is_empty() => Ok(None),
                IfMissing::NoInput | IfMissing::Fail => Err(Error::failed(missing)),
                IfMissing::Refuse => Err(Error::invalid(missing)),
            };
        }
        let mut fetched = Fetched::from(files);
        glob_order::note(&fetched.files, &mut fetched.detail)?;
        Ok(Some(fetched))
    }

    fn fetch_again(
        &self,
        cx: &Context,
        _: &ReadOptions,
        pinned: &Manifest,
    ) -> Result<Vec<InputFile>> {
        let (mut files, _) = self.list(cx, &pinned.parts)?;
        glob_order::restore(&mut files, pinned);
        Ok(files)
    }

    fn approve(&self, manifest: &Manifest) -> Result<()> {
        expect_sha256(self.sha256.as_deref(), manifest)
    }

    fn is_present(&self, cx: &Context) -> Result<bool> {
        Input::is_present(self, cx)
    }

    fn as_files(&self) -> Option<&Files> {
        Some(self)
    }
}

pub(super) fn expect_sha256(expected: Option<&str>, manifest: &Manifest) -> Result<()> {
    let Manifest { source, sha256, .. } = manifest;
    let Some(expected) = expected.filter(|it| !it.trim().eq_ignore_ascii_case(sha256)) else {
        return Ok(());
    };
    let message = format!("the SHA-256 of {source} is {sha256}, not the expected {expected}");
    let hint = "fetch the input again; nothing was written";
    Err(Error::refused(Refusal::InputChanged, message).with_hint(hint))
}

impl Input for Files {
    fn pin(&self, cx: &Context, requirements: &Requirements) -> Result<Option<Pinned>> {
        let fetched = self.fetch(cx, &ReadOptions::default(), requirements)?;
        let Some(Fetched { files, detail, .. }) = fetched else { return Ok(None) };
        let digests = files.iter().map(InputFile::digest).collect::<Result<Vec<_>>>()?;
        let manifest = Manifest { detail, ..describe(&files, &digests) };
        self.approve(&manifest)?;
        Ok(Some(Pinned { manifest, findings: Box::new(()) }))
    }

    fn compare(&self, cx: &Context, manifest: &Manifest) -> Result<Comparison> {
        compare::compare(&self.fetch_again(cx, &ReadOptions::default(), manifest)?, manifest)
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
        self.storage().archive(&manifest.parts, &self.resolve(cx.render(folder)?)?).map(Some)
    }
}
