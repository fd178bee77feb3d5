//! The local file system.
//!
//! Every local output is published by [`replace`](super::replace), so that only a regular file is ever
//! replaced, and no file becomes more readable than the one whose place it takes.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read, Seek, SeekFrom},
    os::fd::AsRawFd,
    path::{Path, PathBuf},
};

use batch_core::{Error, Result, ledger::Part};
use chrono::{DateTime, SecondsFormat, Utc};
use rustix::fs::{AtFlags, CWD, linkat};

use super::{FileInfo, NewFile, PathPattern, Storage, archive, cannot};

/// The local file system, in which files are read and written unless another storage is given.
#[derive(Debug, Clone, Copy, Default)]
pub struct LocalStorage;

impl LocalStorage {
    /// The paths that match the pattern and are not folders.
    pub(crate) fn glob(pattern: &PathPattern) -> Result<Vec<PathBuf>> {
        let matches = glob::glob_with(pattern.as_str(), PathPattern::OPTIONS)
            .map_err(|error| PathPattern::invalid(pattern.as_str(), &error))?;
        let files = matches.filter(|path| !path.as_ref().is_ok_and(|path| path.is_dir()));
        files.collect::<Result<_, _>>().map_err(|error| Error::failed(error.to_string()))
    }

    /// The absolute form of a path, as a manifest stores it.
    pub(crate) fn absolute(path: &Path) -> Result<String> {
        let path = std::path::absolute(path).map_err(cannot("find", path))?;
        path.to_str().map(str::to_owned).ok_or_else(|| not_regular(&path))
    }
}

impl Storage for LocalStorage {
    fn find(&self, path: &str) -> Result<Option<FileInfo>> {
        let failed = || cannot("read", path.as_ref());
        let metadata = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Ok(metadata) if !metadata.is_file() => return Err(not_regular(path.as_ref())),
            other => other.map_err(failed())?,
        };
        let (length, modified) = (metadata.len(), metadata.modified().map_err(failed())?);
        let time = DateTime::<Utc>::from(modified).to_rfc3339_opts(SecondsFormat::Secs, true);
        let version = format!("{length} bytes, modified {time}");
        Ok(Some(FileInfo { path: path.to_owned(), length, version, modified: Some(modified) }))
    }

    fn list(&self, pattern: &PathPattern) -> Result<Vec<FileInfo>> {
        let find = |path: &PathBuf| self.find(&Self::absolute(path)?);
        Self::glob(pattern)?.iter().map(find).filter_map(Result::transpose).collect()
    }

    fn open(&self, path: &str, offset: u64) -> Result<Box<dyn Read + Send>> {
        let mut file = File::open(path).map_err(cannot("open", path.as_ref()))?;
        file.seek(SeekFrom::Start(offset)).map_err(cannot("read", path.as_ref()))?;
        Ok(Box::new(file))
    }

    fn publish(&self, path: &str, content: &mut File) -> Result<()> {
        let failed = || cannot("write", path.as_ref());
        let new = NewFile::replacing(path.as_ref()).map_err(failed())?;
        io::copy(content, &mut &new.file).map_err(failed())?;
        new.replace()
    }

    fn archive(&self, parts: &[Part], folder: &str) -> Result<Vec<Part>> {
        if parts.iter().any(|part| part.archived.is_none()) {
            NewFile::remove_stale(folder.as_ref());
        }
        parts.iter().map(|part| archive::archive(part, folder.as_ref())).collect()
    }
}

fn not_regular(path: &Path) -> Error {
    if path.is_dir() {
        let hint = format!("to read its files, give the pattern '{}'", path.join("*").display());
        return Error::invalid(format!("{} is a folder", path.display())).with_hint(hint);
    }
    Error::invalid(format!("{} is not a regular file with a name in UTF-8", path.display()))
}

/// Gives a name to a file that has none. Only Linux can, and only within its file system.
pub(crate) fn name(file: &File, path: &Path) -> io::Result<()> {
    let descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(linkat(CWD, descriptor, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

/// Makes the creation or renaming of `path` durable.
pub(crate) fn sync_parent(path: &Path) -> Result<()> {
    let folder = parent(path);
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(cannot("sync", folder))
}

/// The folder that holds `path`.
pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
