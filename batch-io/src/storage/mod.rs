//! Creating and replacing files, with errors that name the path.
//!
//! Every output is published through this module, so that only a regular file is ever replaced, and
//! no file becomes more readable than the one whose place it takes.

mod access;
mod archive;
mod content;
mod digest;
mod new_file;
mod output_path;
mod standard_output;

use std::{fs::File, io, os::fd::AsRawFd, path::Path};

pub(crate) use access::{Access, ORDINARY, PRIVATE};
pub(crate) use archive::archive_all;
use batch_core::Result;
pub(crate) use content::Window;
pub(crate) use digest::{Digested, Hashing};
pub(crate) use new_file::NewFile;
pub(crate) use output_path::{OutputPath, check_replaceable, replace};
use rustix::fs::{AtFlags, CWD, linkat};
pub use standard_output::StandardOutput;

pub(crate) use crate::spill::{cannot, create_private_folder, nameless, nameless_in};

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
