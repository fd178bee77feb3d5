//! A file that is written in one go, and appears whole or not at all.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::Path,
};

use batch_core::Result;
use tempfile::TempPath;

use super::{Access, ORDINARY, PRIVATE, cannot, name, parent, replace};

/// A hidden name is one of these, followed by random letters. Version 0.1 used the second.
const HIDDEN_PREFIXES: [&str; 2] = [".batch-new-", ".archiving"];
const RANDOM_LETTERS: usize = 6;

/// A new file has no name while it is written, so a kill leaves nothing behind. On a file system that
/// needs a name, the file has a hidden one, and [`Self::remove_stale`] removes what a kill has left.
pub(crate) struct NewFile<'a> {
    destination: &'a Path,
    pub(crate) file: File,
    hidden: Option<TempPath>,
}

impl<'a> NewFile<'a> {
    /// A file for [`Self::replace`]. If there is a file to replace, it is private until then.
    pub(crate) fn replacing(destination: &'a Path) -> io::Result<Self> {
        Self::create(destination, draft_mode(destination))
    }

    /// A file with this mode until it is published.
    pub(super) fn create(destination: &'a Path, mode: u32) -> io::Result<Self> {
        let folder = parent(destination);
        fs::create_dir_all(folder)?;
        let (file, hidden) = match without_name(folder, mode) {
            Some(file) => (file, None),
            None => {
                let named = hidden().permissions(Permissions::from_mode(mode)).tempfile_in(folder);
                let (file, path) = named?.into_parts();
                (file, Some(path))
            }
        };
        // The lock tells `remove_stale` that the file is in use. Without locks, nothing is removed.
        let _ = file.try_lock();
        Ok(Self { destination, file, hidden })
    }

    /// Publishes the file in place of any file at its destination.
    pub(crate) fn replace(self) -> Result<()> {
        let Self { destination, file, hidden: path } = self;
        let link = || hidden().make_in(parent(destination), |path| name(&file, path));
        let path = path.map_or_else(|| link().map(|linked| linked.into_temp_path()), Ok);
        replace(&file, &path.map_err(cannot("write", destination))?, destination)
    }

    /// Publishes the file with this access, and fails if there is a file at its destination.
    pub(crate) fn add(self, access: &Access) -> io::Result<()> {
        access.apply(&self.file)?;
        self.file.sync_all()?;
        match self.hidden {
            Some(path) => path.persist_noclobber(self.destination)?,
            None => name(&self.file, self.destination)?,
        }
        File::open(parent(self.destination))?.sync_all()
    }

    /// Removes the hidden files that killed processes have left in `folder`.
    pub(crate) fn remove_stale(folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let mut rests = HIDDEN_PREFIXES.iter().filter_map(|it| name.to_str()?.strip_prefix(it));
            let is_random = |rest: &str| {
                rest.len() == RANDOM_LETTERS && rest.bytes().all(|it| it.is_ascii_alphanumeric())
            };
            if rests.any(is_random)
                && entry.file_type().is_ok_and(|kind| kind.is_file())
                && File::open(entry.path()).is_ok_and(|file| file.try_lock_shared().is_ok())
            {
                // Another user's file may not be ours to remove, and must not stop this write.
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

/// A file without a name, which is to become `destination`. If [`name`] cannot give it one, it must be
/// copied.
#[cfg(feature = "database")]
pub(crate) fn nameless_beside(destination: &Path) -> io::Result<File> {
    let folder = parent(destination);
    fs::create_dir_all(folder)?;
    without_name(folder, draft_mode(destination)).map_or_else(|| tempfile::tempfile_in(folder), Ok)
}

/// The mode of a file that is to become `destination`. One that will replace a file is private until then.
pub(crate) fn draft_mode(destination: &Path) -> u32 {
    if destination.exists() { PRIVATE } else { ORDINARY }
}

fn hidden() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(HIDDEN_PREFIXES[0]).rand_bytes(RANDOM_LETTERS);
    builder
}

/// A file in `folder` to which [`name`] can give a name later, if the file system has such files.
#[cfg(target_os = "linux")]
fn without_name(folder: &Path, mode: u32) -> Option<File> {
    use rustix::fs::{Mode, OFlags, open};
    let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
    let file = open(folder, flags, Mode::from_raw_mode(mode)).ok()?;
    Path::new("/proc/self/fd").exists().then(|| file.into())
}

#[cfg(not(target_os = "linux"))]
fn without_name(_folder: &Path, _mode: u32) -> Option<File> {
    None
}
