//! Noticing that a SQLite file was removed or replaced while it is in use.
//!
//! SQLite goes on writing to a file that has lost its name, and reports success.

use std::{io::ErrorKind, os::unix::fs::MetadataExt, path::Path, sync::OnceLock};

use batch_core::{Error, Result};

/// The device and inode of the file that was first found at a database's path.
#[derive(Default)]
pub(super) struct FileIdentity(OnceLock<(u64, u64)>);

impl FileIdentity {
    /// Fails if the path has led to a file before, and no longer leads to that file.
    ///
    /// The new file is never opened in its place, since SQLite would apply the old file's log to it.
    pub(super) fn check(&self, path: &Path) -> Result<()> {
        let known = self.0.get();
        let what = match path.metadata().map(|file| (file.dev(), file.ino())) {
            Ok(found) if *self.0.get_or_init(|| found) == found => return Ok(()),
            Ok(_) => "replaced",
            Err(_) if known.is_none() => return Ok(()),
            Err(error) if error.kind() == ErrorKind::NotFound => "removed",
            Err(error) => return Err(Error::failed(format!("cannot find the file: {error}"))),
        };
        Err(Error::failed(format!("the file was {what} while it was in use"))
            .with_hint("find out what moved the file, and then run the command again"))
    }
}
