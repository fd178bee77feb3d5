//! What a manifest and an error say of an input's files.

use batch_core::{
    Error, Setting,
    ledger::{Manifest, Part},
};
use sha2::{Digest, Sha256};

use crate::{format::InputFile, storage::FileDigest};

/// The part of a manifest that says which bytes were pinned.
pub(super) fn describe(files: &[InputFile], digests: &[FileDigest]) -> Manifest {
    let part = |(file, digest): (&InputFile, &FileDigest)| Part {
        path: file.path.clone(),
        version: file.version.clone(),
        sha256: digest.sha256.clone(),
        ..Part::default()
    };
    let parts: Vec<_> = files.iter().zip(digests).map(part).collect();
    let Part { path: source, version, sha256, .. } = match &parts[..] {
        [only] => only.clone(),
        _ => {
            let first = parts.first().map_or("", |part| &part.path);
            let bytes: u64 = digests.iter().map(|digest| digest.bytes).sum();
            let lines: String = parts.iter().map(|part| format!("{}\n", part.sha256)).collect();
            Part {
                path: format!("{first} and {} more", parts.len().saturating_sub(1)),
                version: format!("{} files, {bytes} bytes", parts.len()),
                sha256: hex::encode(Sha256::digest(lines)),
                ..Part::default()
            }
        }
    };
    Manifest { source, version, sha256, parts, ..Manifest::default() }
}

pub(super) fn changed_while_read(path: &str, line: u64) -> Error {
    let message = format!(
        "{path} changed while it was being read, at line {line} or after; none of the new content was written"
    );
    Error::failed(message).with_hint(format!(
        "put the pinned file back and launch again, or launch with {} to load the new one",
        Setting::Correct.to("REASON")
    ))
}
