//! Paths that mean the same to a restart from another folder.

use std::path::{Path, PathBuf};

use batch_core::{Error, Result, ledger::Destination};
use batch_io::StandardOutput;

/// The absolute form of a path, with the links among its folders resolved. A link at its end is kept.
pub(crate) fn absolute(path: &Path) -> Result<PathBuf> {
    if path.to_string_lossy().contains("://") {
        return Err(Error::invalid("a URL was given where a file's path belongs"));
    }
    let path = std::path::absolute(path)
        .map_err(|error| Error::invalid(format!("cannot find {path:?}: {error}")))?;
    let resolved = path
        .ancestors()
        .skip(1)
        .find_map(|folder| Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?)));
    let path = resolved.unwrap_or(path);
    match path.to_str() {
        Some(_) => Ok(path),
        None => Err(Error::invalid(format!("the path {} is not in UTF-8", path.display()))),
    }
}

pub(crate) fn make_absolute<'a>(paths: impl IntoIterator<Item = &'a mut PathBuf>) -> Result<()> {
    paths.into_iter().try_for_each(|path| absolute(path).map(|absolute| *path = absolute))
}

/// The absolute path of an output file. If it leads to standard output, as `-` does, this reserves
/// standard output for the records.
pub fn output_path(to: &Path) -> Result<PathBuf> {
    if !StandardOutput::reserve_for(to) {
        return absolute(to);
    }
    if to.as_os_str() == Destination::STANDARD_OUTPUT {
        return Ok(to.to_owned());
    }
    // Links are not resolved, since `/dev/fd` would become a path with this process's number in it.
    std::path::absolute(to).map_err(|error| Error::invalid(format!("cannot find {to:?}: {error}")))
}
