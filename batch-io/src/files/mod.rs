//! Creating and replacing files, with errors that name the path.
//!
//! Every output is published through this module, so that only a regular file is ever replaced, and
//! no file becomes more readable than the one whose place it takes.

mod access;
mod new_file;
mod output_path;
mod standard_output;

use std::{
    fs::{DirBuilder, File},
    io,
    os::{fd::AsRawFd, unix::fs::DirBuilderExt},
    path::Path,
};

pub(crate) use access::{Access, ORDINARY, PRIVATE};
use batch_core::{Error, Result};
pub(crate) use new_file::NewFile;
pub(crate) use output_path::{OutputPath, check_replaceable, replace};
use rustix::fs::{AtFlags, CWD, linkat};
pub use standard_output::StandardOutput;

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
