//! Reading records with no job around them.

use batch_core::{
    Context, Result, Source, VisitId,
    connector::{ChunkSize, Input, OpenCache, Opening, Requirements},
    ledger::{Manifest, Reject},
    store::{Progress, Slot},
};

use super::Records;
use crate::Decode;

impl<T: Decode> Records<T> {
    /// Pins the input, and hands `each` its records in source order: each chunk's good ones, and then
    /// its rejects. Nothing is stored. Returns the manifest, unless the input is optional and missing.
    pub fn for_each(&self, mut each: impl FnMut(Result<T, Reject>)) -> Result<Option<Manifest>> {
        let cx = Context::detached(std::env::temp_dir().join("batch-io"));
        let Some(mut pinned) = self.pin(&cx, &Requirements::default())? else { return Ok(None) };
        pinned.manifest.options = self.options(&cx)?;
        let progress = Progress::start(Slot { visit: VisitId(0), partition: 0 });
        let opening = Opening {
            manifest: &pinned.manifest,
            findings: Some(&*pinned.findings),
            progress: &progress,
            cache: &OpenCache::default(),
        };
        let mut reader = self.open(&cx, &opening)?;
        while let Some(chunk) = reader.read(ChunkSize::default())? {
            let good = chunk.items.into_iter().map(|(_, item)| Ok(item));
            good.chain(chunk.outcome.rejects.into_iter().map(Err)).for_each(&mut each);
        }
        drop(reader);
        Ok(Some(pinned.manifest))
    }
}
