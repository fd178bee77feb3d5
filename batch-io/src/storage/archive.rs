//! Moving a pinned file away, without overwriting anything and safely after a crash.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Seek},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use batch_core::{Result, ledger::Part};

use super::{Access, FileDigest, NewFile, PRIVATE};
use crate::storage;

/// The part with its new path. It is unchanged if its file is neither in place nor in `folder`.
pub(super) fn archive(part: &Part, folder: &Path) -> Result<Part> {
    let source = Path::new(&part.path);
    let moved =
        move_file(source, folder, &part.sha256).map_err(storage::cannot("archive", source))?;
    let archived =
        moved.map(|path| path.to_string_lossy().into_owned()).or_else(|| part.archived.clone());
    Ok(Part { archived, ..part.clone() })
}

enum AtPath {
    Nothing,
    Pinned(File),
    Other,
}

fn inspect(path: &Path, sha256: &str) -> io::Result<AtPath> {
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(AtPath::Nothing),
        Err(error) => Err(error),
        Ok(file) if FileDigest::of(&file)?.sha256 == sha256 => Ok(AtPath::Pinned(file)),
        Ok(_) => Ok(AtPath::Other),
    }
}

/// Only a regular file counts as an archived copy. A link might lead to the source, which is removed.
fn inspect_in_archive(path: &Path, sha256: &str) -> io::Result<AtPath> {
    match fs::symlink_metadata(path) {
        Ok(found) if !found.is_file() => Ok(AtPath::Other),
        _ => inspect(path, sha256),
    }
}

fn move_file(source: &Path, folder: &Path, sha256: &str) -> io::Result<Option<PathBuf>> {
    let plain = folder.join(source.file_name().unwrap_or_default());
    let extension = plain.extension().unwrap_or_default().to_string_lossy();
    let marked =
        plain.with_extension(format!("{}.{extension}", &sha256[..12]).trim_end_matches('.'));
    let (destination, is_there) =
        match (inspect_in_archive(&plain, sha256)?, inspect_in_archive(&marked, sha256)?) {
            (AtPath::Pinned(_), _) => (plain, true),
            (_, AtPath::Pinned(_)) => (marked, true),
            (AtPath::Nothing, _) => (plain, false),
            (AtPath::Other, _) => (marked, false),
        };
    // A newer delivery under the same name stays where it is.
    let AtPath::Pinned(mut file) = inspect(source, sha256)? else {
        return Ok(is_there.then_some(destination));
    };
    fs::create_dir_all(folder)?;
    if fs::canonicalize(folder)? == fs::canonicalize(storage::parent(source))? {
        return Err(io::Error::other("the archive is the folder that it is in"));
    }
    if !is_there {
        // A copy of the open file is what was hashed, whatever happens at its path, and crosses devices.
        let copy = NewFile::create(&destination, PRIVATE)?;
        file.rewind()?;
        io::copy(&mut file, &mut &copy.file)?;
        copy.file.set_modified(file.metadata()?.modified()?)?;
        copy.add(&Access::of(&file)?)?;
    }
    let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino(), metadata.len());
    let is_same_file = fs::metadata(source).map(identity).ok() == Some(identity(file.metadata()?));
    if is_same_file && fs::metadata(&destination)?.len() == file.metadata()?.len() {
        fs::remove_file(source)?;
    }
    Ok(Some(destination))
}
