//! Where records come from.

use std::{
    any::Any,
    sync::{Arc, Mutex, PoisonError},
};

use crate::{
    Error, Refusal, Result,
    connector::{Context, Origin, Outcome, Replay, Requirements},
    ledger::{KeyBlock, Manifest, Options, Part, Reject},
    store::{Progress, Stream},
};

/// Something that can be pinned, and later compared with its manifest.
pub trait Input: Send + Sync {
    /// Its own options that decide what is stored.
    fn options(&self, _cx: &Context) -> Result<Options> {
        Ok(Options::new())
    }

    /// Reads it whole, and checks all that can be known without a processor or the database.
    /// Gives nothing if it is optional and missing.
    ///
    /// The runner fills in the manifest's `options` and `destination`. An [`Error::Invalid`] before
    /// the first step refuses the launch; any other error fails the step.
    ///
    /// [`Error::Invalid`]: crate::Error::Invalid
    fn pin(&self, cx: &Context, requirements: &Requirements) -> Result<Option<Pinned>>;

    /// Whether a reader would still get the bytes that `manifest` describes. Cheaper than a pin.
    fn compare(&self, cx: &Context, manifest: &Manifest) -> Result<Comparison>;

    /// Says which of the columns that are wanted now are no longer what `manifest` converts values for.
    fn altered_columns(&self, _manifest: &Manifest, _wants: &Requirements) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Whether it may be missing, so that the flow must say where `NO INPUT` leads.
    fn is_optional(&self) -> bool {
        false
    }

    /// Whether it is there now. Asked after an instance has completed on `NO INPUT`.
    fn is_present(&self, _cx: &Context) -> Result<bool> {
        Ok(true)
    }

    /// Whether it is compared after its instance has completed. Only files outside the work folder
    /// are: a live table is bound to have moved on.
    fn outlives_instance(&self, _cx: &Context) -> Result<bool> {
        Ok(false)
    }

    /// Names what an instance takes over from the one before it, such as the bound of an incremental
    /// read. Of the instances of a job that get the same name, only one can be unfinished at a time.
    /// It is asked before each launch, and must not use a database.
    fn shared_state(&self, _cx: &Context) -> Result<Option<String>> {
        Ok(None)
    }

    /// False if [`Self::release`] never does anything, which spares a read of the history.
    fn may_need_release(&self) -> bool {
        true
    }

    /// Archives it, if it is to be, and returns the manifest's parts with their new paths. Called
    /// when its instance completes, and again by later launches in case of a crash in between.
    fn release(&self, _cx: &Context, _manifest: &Manifest) -> Result<Option<Vec<Part>>> {
        Ok(None)
    }

    /// Makes this input read an earlier instance's rejects in place of its own records. By default
    /// it refuses.
    fn replay(&mut self, _replay: Replay) -> Result<()> {
        Err(Error::refused(Refusal::WrongState, "the step's source cannot read its rejects again"))
    }
}

/// An input that yields records.
pub trait Source: Input {
    /// Its records.
    type Item: Send;

    /// Starts reading at ordinal `opening.progress.next()`. Several readers may be open at once.
    ///
    /// Records that the pin found bad or repeated come again, already marked in their chunk's
    /// outcome. Bytes that differ from the pinned ones are an error before any of them is handed out.
    fn open<'a>(
        &'a self,
        cx: &Context,
        opening: &Opening<'a>,
    ) -> Result<Box<dyn Reader<Self::Item> + 'a>>;
}

/// Reads an open source.
pub trait Reader<T>: Send {
    /// The next records, at least one; nothing at the end.
    fn read(&mut self, size: ChunkSize) -> Result<Option<Chunk<T>>>;
}

/// Consecutive records that commit together.
pub struct Chunk<T> {
    /// The records still on their way, each with its index in the chunk, in order.
    pub items: Vec<(u32, T)>,
    /// Where they came from.
    pub origin: Arc<dyn Origin>,
    /// What has become of all of its records so far.
    pub outcome: Outcome,
}

/// How much a chunk may hold. Whichever limit is reached first ends it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ChunkSize {
    /// The most records.
    pub records: usize,
    /// Roughly the most bytes of input, so that wide records take no more memory than narrow ones.
    pub bytes: usize,
}

impl Default for ChunkSize {
    fn default() -> Self {
        Self { records: 50_000, bytes: 5 << 19 }
    }
}

/// What source and target are opened on.
#[derive(Clone, Copy)]
pub struct Opening<'a> {
    /// The pinned input.
    pub manifest: &'a Manifest,
    /// What the pin left behind, if this process made it.
    pub findings: Option<&'a dyn Findings>,
    /// What is already committed.
    pub progress: &'a Progress,
    /// What source and target have kept from opening the same input before, in this process.
    pub kept: &'a OpenCache,
}

/// Holds the work that need not be done again for each partition, such as sorting.
#[derive(Default)]
pub struct OpenCache(Mutex<Vec<Arc<dyn Any + Send + Sync>>>);

impl OpenCache {
    /// The value of this type that was kept, or else the one that `make` gives. Other threads wait for it.
    pub fn or_make<T: Any + Send + Sync>(
        &self,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(own) = kept.iter().find_map(|kept| Arc::clone(kept).downcast().ok()) {
            return Ok(own);
        }
        let made = Arc::new(make()?);
        kept.push(made.clone());
        Ok(made)
    }
}

/// The result of a pin.
pub struct Pinned {
    /// What the input is.
    pub manifest: Manifest,
    /// What was found in it.
    pub findings: Box<dyn Findings>,
}

/// What a pin found that may be too large for memory. A source may downcast its own.
pub trait Findings: Any + Send + Sync {
    /// The keys of all records, in order of ordinal.
    fn key_blocks(&self) -> Stream<'_, KeyBlock> {
        Box::new(std::iter::empty())
    }

    /// The ordinal at which each file begins, if records are in the order of their files.
    fn file_starts(&self) -> Vec<u64> {
        Vec::new()
    }

    /// The positions in [`Manifest::parts`] of the files that have no record.
    fn empty_files(&self) -> Vec<usize> {
        Vec::new()
    }

    /// How many records are sure to be rejected.
    fn rejected(&self) -> u64 {
        0
    }

    /// Those records.
    fn rejects(&self) -> Stream<'_, Reject> {
        Box::new(std::iter::empty())
    }
}

/// No keys and no rejects.
impl Findings for () {}

/// How an input stands to its manifest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Comparison {
    /// The same bytes.
    Same,
    /// Not there any more.
    Gone,
    /// Different. The text names the input, and says where it differs.
    Changed(String),
}
