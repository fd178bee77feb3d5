//! Temporary files that have no name, so that nothing is left behind however the process ends.

use std::{
    fs::{DirBuilder, File},
    io::{self, Read},
    ops::Range,
    os::unix::fs::{DirBuilderExt, FileExt},
    path::Path,
    sync::Arc,
};

use batch_core::{Error, Result};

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

/// Reads a range of a file that others may be reading too.
pub(crate) struct Window {
    pub(crate) file: Arc<File>,
    pub(crate) rest: Range<u64>,
}

impl Read for Window {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let most = self.rest.end.saturating_sub(self.rest.start).min(out.len() as u64) as usize;
        let read = self.file.read_at(&mut out[..most], self.rest.start)?;
        self.rest.start += read as u64;
        Ok(read)
    }
}
