//! Where records come from.

use std::{
    any::Any,
    sync::{Arc, Mutex, PoisonError},
};

use crate::{
    Error, Refusal, Result,
    connector::{Context, Origin, Outcome, Requirements},
    ledger::{KeyBlock, Manifest, Options, Part, Reject},
    store::{Progress, Stream},
};

/// An input that can be pinned, and later compared with its manifest.
pub trait Input: Send + Sync {
    /// The input's options that decide what is stored.
    fn options(&self, _cx: &Context) -> Result<Options> {
        Ok(Options::new())
    }

    /// Reads the whole input, and checks all that can be checked without a processor or the
    /// database. Returns `None` if the input is optional and missing.
    ///
    /// The runner fills in the manifest's `options` and `destination`. An [`Error::Invalid`] before
    /// the first step refuses the launch; any other error fails the step.
    ///
    /// [`Error::Invalid`]: crate::Error::Invalid
    fn pin(&self, cx: &Context, requirements: &Requirements) -> Result<Option<Pinned>>;

    /// Pins the input while it writes all records with a target's
    /// [`draft_writer`](crate::Target::draft_writer). Its readers then only count those records.
    /// Returns `None` if the input cannot do that, and [`Self::pin`] is called instead.
    fn pin_into(&self, _cx: &Context, _draft_writer: &dyn Any) -> Result<Option<Pinned>> {
        Ok(None)
    }

    /// Whether a reader would still get the bytes that `manifest` describes. Cheaper than a pin.
    fn compare(&self, cx: &Context, manifest: &Manifest) -> Result<Comparison>;

    /// Describes each required column that has changed since `manifest` was pinned for it.
    fn altered_columns(
        &self,
        _manifest: &Manifest,
        _requirements: &Requirements,
    ) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Whether the input may be missing. If so, the flow must say where `NO INPUT` leads.
    fn is_optional(&self) -> bool {
        false
    }

    /// Whether the input exists now. This is asked after an instance has completed on `NO INPUT`.
    fn is_present(&self, _cx: &Context) -> Result<bool> {
        Ok(true)
    }

    /// Whether a later launch compares the input with the manifest of a completed instance. This
    /// makes sense for files outside the work folder, but not for a live table.
    fn outlives_instance(&self, _cx: &Context) -> Result<bool> {
        Ok(false)
    }

    /// Names the state that an instance inherits from the previous one, such as the bound of an
    /// incremental read. Only one instance of a job can be unfinished for each name. This is called
    /// before each launch, and must not use a database.
    fn shared_state(&self, _cx: &Context) -> Result<Option<String>> {
        Ok(None)
    }

    /// Returns false if [`Self::release`] never does anything, which saves a read of the history.
    fn may_need_release(&self) -> bool {
        true
    }

    /// Archives the input if its options say so, and returns its parts with their new paths. This
    /// is called when the instance completes, and again by later launches in case of a crash.
    fn release(&self, _cx: &Context, _manifest: &Manifest) -> Result<Option<Vec<Part>>> {
        Ok(None)
    }

    /// Makes this input read an earlier instance's rejects in place of its own records. By default
    /// it refuses.
    fn replay(&mut self, _replay: Replay) -> Result<()> {
        Err(Error::refused(Refusal::WrongState, "the step's source cannot read its rejects again"))
    }
}

/// What turns a step into a replay of its rejects. The step's target and then its source adapt
/// themselves, in [`Target::replay`](crate::Target::replay) and [`Input::replay`].
pub struct Replay {
    /// Whether the records were written without a key, so that a second replay could double them.
    pub is_keyless: bool,
    /// The rejects, in a form that only the kind of source that first read them knows.
    pub rejects: Box<dyn Any>,
}

/// An input that yields records.
pub trait Source: Input {
    /// The type of the source's records.
    type Item: Send;

    /// Starts reading at ordinal `opening.progress.next()`. Several readers may be open at once.
    ///
    /// The reader also returns the records that the pin found bad or repeated, marked as such in
    /// the chunk's outcome. If bytes differ from the pinned ones, it fails before returning them.
    fn open<'a>(
        &'a self,
        cx: &Context,
        opening: &Opening<'a>,
    ) -> Result<Box<dyn Reader<Self::Item> + 'a>>;
}

/// Reads an open source.
pub trait Reader<T>: Send {
    /// Reads the next chunk, which has at least one record. Returns `None` at the end.
    fn read(&mut self, size: ChunkSize) -> Result<Option<Chunk<T>>>;
}

/// Consecutive records that commit together.
pub struct Chunk<T> {
    /// The records that have not been filtered or rejected, in order, each with its index.
    pub items: Vec<(u32, T)>,
    /// The original key, line and text of each record.
    pub origin: Arc<dyn Origin>,
    /// The fate so far of every record in the chunk.
    pub outcome: Outcome,
}

/// How much a chunk may hold. Whichever limit is reached first ends it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ChunkSize {
    /// The maximum number of records.
    pub records: usize,
    /// The rough maximum of input bytes, so that wide records take no more memory than narrow ones.
    pub bytes: usize,
}

impl Default for ChunkSize {
    fn default() -> Self {
        Self { records: 50_000, bytes: 5 << 19 }
    }
}

/// The pinned input and the position at which a source and a target are opened.
#[derive(Clone, Copy)]
pub struct Opening<'a> {
    /// The pinned input.
    pub manifest: &'a Manifest,
    /// The pin's findings, if the pin ran in this process.
    pub findings: Option<&'a dyn Findings>,
    /// What is already committed.
    pub progress: &'a Progress,
    /// Work that is left from earlier openings of the same input in this process.
    pub cache: &'a OpenCache,
}

/// A cache, by type, of work that need not be repeated for each partition, such as sorting.
#[derive(Default)]
pub struct OpenCache(Mutex<Vec<Arc<dyn Any + Send + Sync>>>);

impl OpenCache {
    /// Returns the cached value of type `T`, or else makes it. Other threads wait meanwhile.
    pub fn get_or_make<T: Any + Send + Sync>(
        &self,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let mut values = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = values.iter().find_map(|value| Arc::clone(value).downcast().ok()) {
            return Ok(found);
        }
        let made = Arc::new(make()?);
        values.push(made.clone());
        Ok(made)
    }
}

/// The result of a pin.
pub struct Pinned {
    /// The description of the input, which the history stores.
    pub manifest: Manifest,
    /// The input's keys and known rejects.
    pub findings: Box<dyn Findings>,
}

/// The results of a pin that may be too large for memory. A source may downcast its own.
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

    /// The records that are sure to be rejected.
    fn rejects(&self) -> Stream<'_, Reject> {
        Box::new(std::iter::empty())
    }
}

/// No keys and no rejects.
impl Findings for () {}

/// The result of comparing an input with its manifest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Comparison {
    /// The input has the same bytes.
    Same,
    /// The input no longer exists.
    Gone,
    /// The input has changed. The text names it, and says where it differs.
    Changed(String),
}
