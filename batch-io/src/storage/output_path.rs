//! Where an output's path leads, and whether the file there may be replaced.

use std::{
    fs::{self, File},
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
};

use batch_core::{
    Error, Result,
    ledger::{Destination, Manifest},
};

use super::{Access, StandardOutput, cannot, parent, sync_parent};

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;
/// What SQLite adds to a database's name, for the files that it keeps beside the database.
const SQLITE_SUFFIXES: [&str; 3] = ["-wal", "-shm", "-journal"];

/// The place that an output's path leads to.
pub(crate) enum OutputPath {
    StandardOutput,
    /// A path that is not a link. There may be no file yet.
    File(PathBuf),
}

impl OutputPath {
    /// Follows links, so that a link stays a link and the file behind it is written. Reserves
    /// standard output if the path leads there.
    pub(crate) fn resolve(path: &Path) -> Result<Self> {
        let mut current = path.to_owned();
        for _ in 0..MOST_LINKS {
            let folder = parent(&current).canonicalize().ok();
            // The link of a descriptor leads to whatever the shell has opened, such as a log.
            let descriptors = folder.filter(|folder| lists_descriptors(folder));
            if path.as_os_str() == Destination::STANDARD_OUTPUT
                || (descriptors.as_deref().is_some_and(is_of_this_process)
                    && current.ends_with("1"))
            {
                StandardOutput::reserve();
                return Ok(Self::StandardOutput);
            }
            if descriptors.is_some() {
                return Err(refusal(path, "is an open descriptor other than standard output"));
            }
            match fs::read_link(&current) {
                Ok(target) => current = parent(&current).join(target),
                Err(_) => return Ok(Self::File(current)),
            }
        }
        Err(refusal(path, "is a loop of links"))
    }

    /// Fails if writing here what is made of `input` would destroy something that is not an output.
    pub(crate) fn check(&self, input: &Manifest) -> Result<()> {
        let Self::File(path) = self else { return Ok(()) };
        if let Ok(existing) = path.canonicalize() {
            let is_it =
                |other: &str| Path::new(other).canonicalize().is_ok_and(|it| it == existing);
            let mut paths = input.parts.iter().flat_map(|it| it.archived.iter().chain([&it.path]));
            if paths.any(|path| is_it(path)) {
                return Err(is_own_input(path));
            }
        }
        check_replaceable(path)
    }
}

fn lists_descriptors(folder: &Path) -> bool {
    folder == Path::new("/dev/fd") || (folder.starts_with("/proc") && folder.ends_with("fd"))
}

fn is_of_this_process(descriptors: &Path) -> bool {
    !descriptors.starts_with("/proc")
        || fs::canonicalize("/proc/self").is_ok_and(|process| descriptors.starts_with(process))
}

/// Puts the finished `file`, which is named `draft`, in the place of `destination`. It gets the
/// access of the file that it replaces.
pub(crate) fn replace(file: &File, draft: &Path, destination: &Path) -> Result<()> {
    // Checked again, since a long time may have passed since the first check.
    check_replaceable(destination)?;
    Access::at(destination)
        .and_then(|access| access.map_or(Ok(()), |access| access.apply(file)))
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::rename(draft, destination))
        .map_err(cannot("replace", destination))?;
    sync_parent(destination)
}

/// Fails unless `path` is free, or holds a regular file that is no part of a database.
pub(crate) fn check_replaceable(path: &Path) -> Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let database = SQLITE_SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix));
    if let Some(database) = database.filter(|it| is_sqlite_database(&parent(path).join(it))) {
        return Err(refusal(path, &format!("belongs to the SQLite database {database}")));
    }
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(cannot("write", path)(error)),
        Ok(existing) if !existing.is_file() => Err(refusal(path, "is not a regular file")),
        Ok(_) if is_sqlite_database(path) => Err(refusal(path, "is a SQLite database")),
        Ok(_) => Ok(()),
    }
}

pub(crate) fn is_own_input(path: &Path) -> Error {
    refusal(path, "is this step's own input")
}

fn refusal(path: &Path, objection: &str) -> Error {
    Error::invalid(format!("{} {objection}, so it is not replaced", path.display()))
        .with_hint("write to another path, or to - for standard output")
}

fn is_sqlite_database(path: &Path) -> bool {
    // Closing any descriptor of a file drops this process's locks on it, so a database that SQLite
    // may have open is recognised by its log instead.
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    let mut start = [0; 16];
    path.is_file()
        && (Path::new(&log).exists()
            || (File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
                && start == *b"SQLite format 3\0"))
}
