//! Moving a pinned file away, without overwriting anything and safely after a crash.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Seek},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use batch_core::{Part, Result};

use super::Digested;
use crate::files;

/// The part with its new path. It is unchanged if its file is neither in place nor in `folder`.
pub(super) fn archive(part: &Part, folder: &Path) -> Result<Part> {
    let source = Path::new(&part.path);
    let moved =
        move_file(source, folder, &part.sha256).map_err(files::cannot("archive", source))?;
    let archived =
        moved.map(|path| path.to_string_lossy().into_owned()).or_else(|| part.archived.clone());
    Ok(Part { archived, ..part.clone() })
}

enum Holds {
    Nothing,
    Pinned(File),
    Other,
}

fn look(path: &Path, sha256: &str) -> io::Result<Holds> {
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Holds::Nothing),
        Err(error) => Err(error),
        Ok(file) if Digested::of(&file)?.sha256 == sha256 => Ok(Holds::Pinned(file)),
        Ok(_) => Ok(Holds::Other),
    }
}

fn move_file(source: &Path, folder: &Path, sha256: &str) -> io::Result<Option<PathBuf>> {
    let plain = folder.join(source.file_name().unwrap_or_default());
    let extension = plain.extension().unwrap_or_default().to_string_lossy();
    let marked =
        plain.with_extension(format!("{}.{extension}", &sha256[..12]).trim_end_matches('.'));
    let (destination, is_there) = match (look(&plain, sha256)?, look(&marked, sha256)?) {
        (Holds::Pinned(_), _) => (plain, true),
        (_, Holds::Pinned(_)) => (marked, true),
        (Holds::Nothing, _) => (plain, false),
        (Holds::Other, _) => (marked, false),
    };
    // A newer delivery under the same name stays where it is.
    let Holds::Pinned(mut file) = look(source, sha256)? else {
        return Ok(is_there.then_some(destination));
    };
    fs::create_dir_all(folder)?;
    if fs::canonicalize(folder)? == fs::canonicalize(files::parent(source))? {
        return Err(io::Error::other("the archive is the folder that it is in"));
    }
    if !is_there {
        // A copy of the open file is what was hashed, whatever happens at its path, and crosses devices.
        let mut copy = tempfile::Builder::new().prefix(".archiving").tempfile_in(folder)?;
        file.rewind()?;
        io::copy(&mut file, copy.as_file_mut())?;
        copy.as_file().set_permissions(file.metadata()?.permissions())?;
        copy.as_file().set_modified(file.metadata()?.modified()?)?;
        copy.as_file().sync_all()?;
        copy.persist_noclobber(&destination)?;
        File::open(folder)?.sync_all()?;
    }
    let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino(), metadata.len());
    let is_same_file = fs::metadata(source).map(identity).ok() == Some(identity(file.metadata()?));
    if is_same_file && fs::metadata(&destination)?.len() == file.metadata()?.len() {
        fs::remove_file(source)?;
    }
    Ok(Some(destination))
}
