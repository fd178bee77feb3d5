//! An input whose records its source has written to the target's draft while it pinned them.

use std::sync::Arc;

use batch_core::{
    Result,
    connector::{Chunk, ChunkSize, Findings, Origin, Outcome, Pinned, Reader},
    ledger::{Manifest, Reject},
};

use crate::{format::InputFile, storage::FileDigest};

/// The entry in a manifest's detail which says that its records were written while they were pinned.
const WRITTEN: &str = "source.written";

/// What a source knows of the records that it has written.
pub(crate) struct Written {
    /// A file without records, which has their fields and key.
    pub(crate) outline: InputFile,
    /// The digest of the draft.
    pub(crate) digest: FileDigest,
    pub(crate) records: u64,
    pub(crate) findings: Box<dyn Findings>,
}

impl Written {
    /// Completes the manifest of the outline. Its digest is that of the file that was written.
    pub(super) fn pinned(self, mut manifest: Manifest) -> Result<Pinned> {
        let FileDigest { sha256, bytes } = self.digest;
        let version = format!("{bytes} bytes as written");
        for part in &mut manifest.parts {
            (part.sha256, part.version) = (sha256.clone(), version.clone());
        }
        manifest.detail.put(WRITTEN, true)?;
        let manifest = Manifest { sha256, version, records: self.records, ..manifest };
        Ok(Pinned { manifest, findings: self.findings })
    }
}

/// Whether the manifest's records are in a draft, so that the source is never read again.
pub(super) fn is_written(manifest: &Manifest) -> bool {
    manifest.detail.iter().any(|(name, _)| name == WRITTEN)
}

/// Gives chunks that count the records with these ordinals, and hold none of them.
pub(super) struct Counter(pub(super) std::ops::Range<u64>);

impl<T> Reader<T> for Counter {
    fn read(&mut self, size: ChunkSize) -> Result<Option<Chunk<T>>> {
        // Each record takes one byte, for its fate.
        let (first, records) = (self.0.start, (self.0.end - self.0.start).min(size.bytes as u64));
        self.0.start += records;
        let outcome = Outcome::new(first, records as usize);
        Ok((records > 0).then(|| Chunk { items: Vec::new(), origin: Arc::new(NoRecords), outcome }))
    }
}

struct NoRecords;

impl Origin for NoRecords {
    fn key(&self, _index: u32) -> &[u8] {
        &[]
    }

    fn reject(&self, _index: u32, reason: String) -> Reject {
        Reject { reason, ..Reject::default() }
    }
}
