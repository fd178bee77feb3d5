//! The keys of a whole source, of which an incremental read pins only some records.
//!
//! Deleting needs them, since a row that is outside the increment is not missing. They are read in
//! the increment's transaction, and kept in the work folder for restarts.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::PathBuf,
    sync::Arc,
};

use batch_core::{
    Context, Error, Result,
    connector::{Findings, Notice, Opening},
    ledger::{KeyBlock, Manifest, Options},
    schema::Fold,
    store::Stream,
};
use sha2::{Digest, Sha256};

use super::{PinFindings, ReadPlan};
use crate::{
    Cell,
    key::{self, BlockWriter},
    schema::Schema,
    spill::{Spool, varint},
    storage,
};

/// The entry of a manifest's detail that says which rows an incremental read chose.
pub(crate) const INCREMENT: &str = "increment";
/// The entry that holds the digest of the source's keys.
const DIGEST: &str = "increment.keys";

/// Whether the manifest's records are only those of its source that were new.
pub(crate) fn is_increment(manifest: &Manifest) -> bool {
    manifest.detail.iter().any(|(name, _)| name == INCREMENT)
}

/// Whether a step with these pinned options may delete the rows whose keys its input lacks.
pub(crate) fn needs_all_keys(cx: &Context, options: &Options) -> bool {
    options.contains_key("delete_missing")
        || (cx.correction.is_some() && options.contains_key("key"))
}

/// Every key of the source, if the input is an increment and the step may delete rows.
pub(crate) fn all_keys(
    cx: &Context,
    manifest: &Manifest,
    findings: Option<&dyn Findings>,
) -> Result<Option<AllKeys>> {
    if !is_increment(manifest) {
        return Ok(None);
    }
    let keys = match findings.and_then(PinFindings::of) {
        Some(found) => found.source_keys.clone(),
        None if needs_all_keys(cx, &manifest.options) => {
            let lost = || Error::failed("the source's keys are lost, so no row is deleted");
            Some(SourceKeys::find(cx, manifest)?.ok_or_else(|| lost().with_hint("launch again"))?)
        }
        None => None,
    };
    let schema = ReadPlan::of(manifest)?.schema;
    Ok(keys.map(|keys| AllKeys { count: keys.count, keys, schema }))
}

/// The keys of a whole source, in the form of a manifest's own.
pub(crate) struct AllKeys {
    /// How many rows the source has.
    pub(crate) count: u64,
    keys: SourceKeys,
    schema: Schema,
}

impl AllKeys {
    /// The keys in the source's order. Each has its row's number as its line.
    pub(crate) fn blocks(&self) -> Stream<'static, KeyBlock> {
        let (schema, mut entries) = (self.schema.clone(), self.keys.spool.entries());
        let (mut writer, mut bytes, mut rows) =
            (BlockWriter::default(), Vec::new(), 1..=self.count);
        let mut next = move || {
            for row in rows.by_ref() {
                entries.advance()?;
                bytes.clear();
                push_key(&schema, &key::cells(entries.entry()), &mut bytes);
                if writer.push(&bytes, row) {
                    break;
                }
            }
            writer.take()
        };
        Box::new(std::iter::from_fn(move || next().transpose()))
    }
}

/// Appends the key that a record with these texts in its key's fields has.
fn push_key(schema: &Schema, texts: &[Cell<'_>], out: &mut Vec<u8>) {
    for (field, text) in schema.key.iter().zip(texts) {
        let reading = &schema.readings[*field];
        let text = if let Cell::Text(text) = text { Some(&**text) } else { None };
        let text = text.and_then(|text| schema.unless_null(text));
        let push = |cell: &Cell<'_>| key::push(out, cell, reading.fold);
        if !reading.read_with(text, reading.plain(text), push) {
            key::push_unreadable(out, text.unwrap_or_default());
        }
    }
}

/// The texts of each row's key. The spool has an entry for each row, and then their digest.
#[derive(Clone)]
pub(crate) struct SourceKeys {
    spool: Arc<Spool>,
    count: u64,
    digest: String,
}

/// Collects [`SourceKeys`].
pub(crate) struct SourceKeysWriter {
    spool: Spool,
    count: u64,
    hasher: Sha256,
    entry: Vec<u8>,
}

impl SourceKeysWriter {
    pub(crate) fn new(cx: &Context) -> Self {
        Self { spool: Spool::new(&cx.work_dir), count: 0, hasher: Sha256::new(), entry: Vec::new() }
    }

    /// Adds the parts of one row's key.
    pub(crate) fn push<'a>(&mut self, parts: impl Iterator<Item = Cell<'a>>) -> Result<()> {
        self.entry.clear();
        for part in parts {
            let text = part.to_text().map_or(Cell::Null, |text| Cell::Text(text.into()));
            key::push(&mut self.entry, &text, Fold::Exact);
        }
        self.hasher.update(&self.entry);
        self.count += 1;
        self.spool.push(&self.entry)
    }

    pub(crate) fn finish(mut self) -> Result<SourceKeys> {
        let digest = hex::encode(self.hasher.finalize());
        self.spool.push(digest.as_bytes())?;
        Ok(SourceKeys { spool: Arc::new(self.spool), count: self.count, digest })
    }
}

impl PinFindings {
    /// Makes the source's keys part of the pin of their increment.
    pub(crate) fn with_keys(
        self,
        keys: Option<SourceKeys>,
        manifest: &mut Manifest,
    ) -> Result<Self> {
        keys.iter().try_for_each(|keys| manifest.detail.put(DIGEST, &keys.digest))?;
        Ok(Self { source_keys: keys, ..self })
    }
}

impl SourceKeys {
    /// Makes sure that the work folder has the keys, if the step needs them.
    ///
    /// Keys that were lost are read again with `fetch`. Later keys are safe to delete by: a row that
    /// they lack is gone from the source, and the next increment brings it if it comes back.
    pub(crate) fn keep(
        cx: &Context,
        opening: &Opening<'_>,
        fetch: impl FnOnce() -> Result<Option<Self>>,
    ) -> Result<()> {
        let manifest = opening.manifest;
        // A dry run has no instance, and so no work folder.
        if cx.instance.is_none() || !is_increment(manifest) {
            return Ok(());
        }
        if let Some(found) = opening.findings.and_then(PinFindings::of) {
            return found.source_keys.iter().try_for_each(|keys| keys.store(cx, manifest));
        }
        if !needs_all_keys(cx, &manifest.options) || Self::find(cx, manifest)?.is_some() {
            return Ok(());
        }
        let Some(keys) = fetch()? else { return Ok(()) };
        if manifest.detail.get(DIGEST)?.as_ref() != Some(&keys.digest) {
            cx.notify(Notice::Note(
                "the work folder lacks the source's keys, so deletes go by the keys that it has now",
            ));
        }
        keys.store(cx, manifest)
    }

    fn store(&self, cx: &Context, manifest: &Manifest) -> Result<()> {
        let path = path(cx, manifest)?;
        let failed = |error: io::Error| storage::cannot("write", &path)(error);
        storage::create_private_folder(&cx.work_dir)?;
        let partial = tempfile::Builder::new().prefix(".partial").tempfile_in(&cx.work_dir);
        let mut out = BufWriter::new(partial.map_err(failed)?);
        let (mut entries, mut bytes) = (self.spool.entries(), Vec::new());
        while entries.advance()? {
            bytes.clear();
            varint::push_bytes(&mut bytes, entries.entry());
            out.write_all(&bytes).map_err(failed)?;
        }
        let partial = out.into_inner().map_err(|error| failed(error.into_error()))?;
        partial.persist(&path).map(drop).map_err(|error| failed(error.error))
    }

    /// The keys that were stored, unless they are gone or damaged.
    fn find(cx: &Context, manifest: &Manifest) -> Result<Option<Self>> {
        let opened = File::open(path(cx, manifest)?).and_then(|it| Ok((it.metadata()?.len(), it)));
        let Ok((length, file)) = opened else { return Ok(None) };
        let spool = Arc::new(Spool::of_file(&cx.work_dir, file, length));
        let (mut entries, mut hasher, mut last) = (spool.entries(), Sha256::new(), Vec::new());
        let mut count = 0_u64;
        while let Ok(true) = entries.advance() {
            hasher.update(&last);
            entries.entry().clone_into(&mut last);
            count += 1;
        }
        let digest = hex::encode(hasher.finalize());
        Ok((last == digest.as_bytes()).then(|| Self { spool, count: count - 1, digest }))
    }
}

fn path(cx: &Context, manifest: &Manifest) -> Result<PathBuf> {
    // Version 0.1 read no keys, so its manifests have no digest of them.
    let digest: String = manifest.detail.get(DIGEST)?.unwrap_or_default();
    let name = Sha256::digest(format!("{}\n{}\n{digest}", cx.step, manifest.sha256));
    Ok(cx.work_dir.join(format!(".keys-{}", hex::encode(name))))
}
