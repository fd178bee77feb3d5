//! The few file operations that several parts need, with errors that name the path.

use std::{
    fs::{DirBuilder, File},
    io,
    os::{fd::AsRawFd, unix::fs::DirBuilderExt},
    path::Path,
};

use batch_core::{Error, Manifest, Result};
use rustix::fs::{AtFlags, CWD, linkat};

/// Makes "cannot `action` `path`: cause" of an I/O error.
pub(crate) fn cannot<'a>(action: &'a str, path: &'a Path) -> impl FnOnce(io::Error) -> Error + 'a {
    move |error| {
        Error::failed(format!("cannot {action} {}: {error}", path.display())).with_source(error)
    }
}

/// Creates a folder for copies of a user's data, which only that user may look into.
pub(crate) fn create_private_folder(folder: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.map_err(cannot("create the work folder", folder))
}

/// A file that is gone once it is closed, on the file system that holds the work folder `folder`.
pub(crate) fn nameless(folder: &Path) -> Result<File> {
    // The instance's own folder would stay behind, empty, after a refusal or a dry run.
    nameless_in(folder.parent().unwrap_or(folder))
}

/// A file in `folder` that is gone once it is closed.
pub(crate) fn nameless_in(folder: &Path) -> Result<File> {
    create_private_folder(folder)?;
    tempfile::tempfile_in(folder).map_err(cannot("create a temporary file in", folder))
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

/// Fails if writing to `path` what is made of this input would destroy something that is no output.
pub(crate) fn check_replaceable(path: &Path, input: &Manifest) -> Result<()> {
    let Ok(existing) = path.canonicalize() else { return Ok(()) };
    let is_it = |other: &str| Path::new(other).canonicalize().is_ok_and(|other| other == existing);
    let objection = if !existing.is_file() {
        "is not a regular file"
    } else if input.parts.iter().any(|part| is_it(&part.path)) {
        "is this step's own input"
    } else if is_sqlite_database(&existing) {
        "is a SQLite database"
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("{} {objection}, so it is not replaced", path.display()))
        .with_hint("write to another path"))
}

fn is_sqlite_database(path: &Path) -> bool {
    // Closing any descriptor of a file drops this process's locks on it, so one that SQLite may have
    // open is known by its log instead.
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    let mut start = [0; 16];
    Path::new(&log).exists()
        || (File::open(path)
            .and_then(|mut file| io::Read::read_exact(&mut file, &mut start))
            .is_ok()
            && start == *b"SQLite format 3\0")
}
