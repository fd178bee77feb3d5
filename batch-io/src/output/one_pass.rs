//! Writes a whole draft while its rows are read and pinned, so that they need no snapshot.
//!
//! The rows come in numbered ranges, which threads encode side by side and append in order. The
//! columns' types are guessed from the first rows. If a later value proves a guess wrong, the pass
//! only surveys the rest, and the next pass starts from all that it has seen.

use std::{
    any::Any,
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError},
    thread::{self, JoinHandle},
};

use batch_core::{
    Context, Error, Result,
    connector::{Findings, Notice},
    ledger::KeyBlock,
    schema::{ColumnType, Field, Fold},
    store::Stream,
};
use sha2::{Digest, Sha256};

use super::draft::Content;
use crate::{
    fit,
    format::{PartEncoder, PartedFile, Survey, Writer},
    key::{self, BlockWriter},
    record::Grid,
    spill::Spool,
    storage::{self, FileDigest},
    value::holds,
};

/// A thread that holds this many bytes of values appends them before it reads on.
pub(crate) const PART_BYTES: usize = 16 << 20;

/// What a file target hands to a source that can write its draft.
pub(crate) struct DraftWriter {
    pub(super) writer: Box<dyn Writer>,
    pub(super) destination: PathBuf,
}

/// A whole draft that has no name yet, so that nothing is left of it if the launch ends.
pub(crate) struct WrittenDraft {
    pub(super) file: File,
    pub(super) content: Content,
    keys: Arc<Spool>,
    pub(crate) digest: FileDigest,
    pub(crate) records: u64,
    pub(crate) surveys: Vec<Survey>,
}

impl WrittenDraft {
    /// The draft, if these are the findings of a single pass.
    pub(super) fn of(findings: &dyn Findings) -> Option<&Self> {
        (findings as &dyn Any).downcast_ref()
    }
}

impl Findings for WrittenDraft {
    fn key_blocks(&self) -> Stream<'_, KeyBlock> {
        key::spool::blocks(&self.keys)
    }
}

/// How a pass ended.
pub(crate) enum PassEnd {
    Written(Box<WrittenDraft>),
    /// The columns need other types than were guessed. These surveys give them.
    OtherTypes(Vec<Survey>),
}

/// One attempt to write the draft.
pub(crate) struct Pass<'a> {
    cx: &'a Context,
    target: &'a DraftWriter,
    fields: Vec<Field>,
    /// The positions of the key's fields.
    key: Vec<usize>,
    /// What is known of the values before the pass.
    known: Vec<Survey>,
    guess: OnceLock<Guess<'a>>,
    order: Mutex<Order>,
    turned: Condvar,
    shared: Mutex<Shared>,
}

struct Guess<'a> {
    /// The surveys of the values from which the types were guessed.
    surveys: Vec<Survey>,
    types: Vec<ColumnType>,
    file: Box<dyn PartedFile + 'a>,
}

/// Has a lock of its own, so that encoding never waits for a write.
struct Order {
    /// The range whose parts are to be appended next.
    turn: usize,
    state: State,
}

struct Shared {
    surveys: Vec<Survey>,
    out: Out,
    records: u64,
    block: BlockWriter,
    keys: Spool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Writing,
    /// A guess was wrong.
    Surveying,
    /// A range has failed, so the others need not be read.
    Failed,
    /// The format cannot hold a value or a column. Only the way through a snapshot says which.
    Unfit,
}

/// The draft, and the digests of what has been written to it.
struct Out {
    file: File,
    content: Content,
    sha256: Sha256,
    syncing: Option<JoinHandle<io::Result<()>>>,
}

impl Out {
    /// Lets the disk work while more is encoded, so that little is left to sync at the end.
    fn start_sync(&mut self) -> io::Result<()> {
        if self.syncing.as_ref().is_none_or(JoinHandle::is_finished) {
            self.await_sync()?;
            let file = self.file.try_clone()?;
            self.syncing = Some(thread::spawn(move || file.sync_data()));
        }
        Ok(())
    }

    /// The system reports a failed write to only one sync, so no result may be dropped.
    fn await_sync(&mut self) -> io::Result<()> {
        self.syncing.take().map_or(Ok(()), |sync| sync.join().expect("a sync does not panic"))
    }
}

impl Write for Out {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes)?;
        self.content.push(bytes);
        self.sha256.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<'a> Pass<'a> {
    /// `known` has the surveys of an earlier pass, if there was one.
    pub(crate) fn new(
        cx: &'a Context,
        target: &'a DraftWriter,
        fields: &[Field],
        key: Vec<usize>,
        known: Option<Vec<Survey>>,
    ) -> Result<Self> {
        let blank = Vec::from_iter(fields.iter().map(|field| Survey::new(field.kind)));
        let known = known.filter(|known| known.len() == blank.len()).unwrap_or(blank);
        let file = storage::nameless_beside(&target.destination)
            .map_err(storage::cannot("write", &target.destination))?;
        let shared = Shared {
            surveys: known.clone(),
            out: Out { file, content: Content::default(), sha256: Sha256::new(), syncing: None },
            records: 0,
            block: BlockWriter::default(),
            keys: Spool::new(&cx.work_dir),
        };
        let (fields, shared) = (fields.to_vec(), Mutex::new(shared));
        let order = Mutex::new(Order { turn: 0, state: State::Writing });
        let (guess, turned) = (OnceLock::new(), Condvar::new());
        Ok(Self { cx, target, fields, key, known, guess, order, turned, shared })
    }

    /// Guesses the types from these rows. That must happen before ranges are written side by side.
    pub(crate) fn guess_from(&self, rows: &Grid) -> Result<()> {
        self.guess(rows).map(drop)
    }

    fn guess(&self, rows: &Grid) -> Result<&Guess<'a>> {
        if let Some(guess) = self.guess.get() {
            return Ok(guess);
        }
        let mut surveys = self.known.clone();
        observe(&mut surveys, rows);
        let types = self.types(&surveys);
        let typed = |(field, &kind): (&Field, _)| Field { kind, ..field.clone() };
        let file =
            self.target.writer.parted(self.fields.iter().zip(&types).map(typed).collect())?;
        Ok(self.guess.get_or_init(|| Guess { surveys, types, file }))
    }

    fn types(&self, surveys: &[Survey]) -> Vec<ColumnType> {
        surveys.iter().map(|survey| self.target.writer.column_type(survey)).collect()
    }

    /// Writes the range with this number, whose rows `read` hands on a page at a time. Ranges count
    /// from 0, and none may be left out.
    pub(crate) fn write_range(
        &self,
        number: usize,
        read: impl FnOnce(&mut dyn FnMut(Grid) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let mut range = RangeWriter { pass: self, number, part: None, is_complete: false };
        read(&mut |page| range.push(&page))?;
        range.complete()
    }

    /// Whether a range has failed. The others then end with [`Error::Stopped`].
    pub(crate) fn has_failed(&self) -> bool {
        self.state() >= State::Failed
    }

    /// Whether the pass has failed because the format cannot hold a value or a column.
    pub(crate) fn is_unfit(&self) -> bool {
        self.state() == State::Unfit
    }

    pub(crate) fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// Ends the pass, once all ranges have been written.
    pub(crate) fn finish(&self) -> Result<PassEnd> {
        let guess = self.guess(&Grid::default())?;
        let mut shared = lock(&self.shared);
        let surveys = std::mem::take(&mut shared.surveys);
        if self.state() != State::Writing || self.types(&surveys) != guess.types {
            return Ok(PassEnd::OtherTypes(surveys));
        }
        let Shared { out, block, keys, records, .. } = &mut *shared;
        guess.file.finish(out).map_err(|error| error.at(self.destination().display()))?;
        block.take()?.iter().try_for_each(|block| key::spool::push_block(keys, block))?;
        let synced = out.await_sync().and_then(|()| out.file.sync_data());
        let file = synced.and_then(|()| out.file.try_clone());
        let sha256 = hex::encode(out.sha256.finalize_reset());
        Ok(PassEnd::Written(Box::new(WrittenDraft {
            file: file.map_err(storage::cannot("write", self.destination()))?,
            digest: FileDigest { sha256, bytes: out.content.length },
            content: out.content.clone(),
            keys: Arc::new(std::mem::take(keys)),
            records: *records,
            surveys,
        })))
    }

    fn destination(&self) -> &Path {
        &self.target.destination
    }

    fn state(&self) -> State {
        lock(&self.order).state
    }

    fn change_order(&self, change: impl FnOnce(&mut Order)) {
        change(&mut lock(&self.order));
        self.turned.notify_all();
    }

    fn stop_writing(&self, state: State) {
        self.change_order(|order| order.state = order.state.max(state));
    }

    /// Waits until the earlier ranges are in the draft. Returns false if nothing more is written.
    fn wait_for_turn(&self, range: usize) -> bool {
        let must_wait = |it: &mut Order| it.turn < range && it.state == State::Writing;
        let order = self.turned.wait_while(lock(&self.order), must_wait);
        order.unwrap_or_else(PoisonError::into_inner).state == State::Writing
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn observe(surveys: &mut [Survey], rows: &Grid) {
    for (at, survey) in surveys.iter_mut().enumerate().filter(|(_, survey)| !survey.is_text()) {
        (0..rows.len()).for_each(|row| survey.observe(&rows.cell(row, at)));
    }
}

struct RangeWriter<'p, 'a> {
    pass: &'p Pass<'a>,
    number: usize,
    /// None until the range has a row.
    part: Option<Part<'p>>,
    is_complete: bool,
}

/// The rows of a range that have not been appended yet.
struct Part<'p> {
    encoder: Box<dyn PartEncoder + 'p>,
    /// The surveys of all the range's rows, and of those that the guess came from.
    surveys: Vec<Survey>,
    keys: Vec<u8>,
    key_ends: Vec<usize>,
    bytes: usize,
}

impl RangeWriter<'_, '_> {
    fn push(&mut self, rows: &Grid) -> Result<()> {
        let (pass, guess) = (self.pass, self.pass.guess(rows)?);
        pass.cx.stop.check()?;
        let unfit = |_: &Error| pass.stop_writing(State::Unfit);
        let part = match &mut self.part {
            Some(part) => part,
            None => self.part.insert(Part {
                encoder: guess.file.encoder().inspect_err(unfit)?,
                surveys: guess.surveys.clone(),
                keys: Vec::new(),
                key_ends: Vec::new(),
                bytes: 0,
            }),
        };
        observe(&mut part.surveys, rows);
        if pass.types(&part.surveys) != guess.types {
            pass.stop_writing(State::Surveying);
        }
        match pass.state() {
            State::Writing => {}
            State::Surveying => return Ok(()),
            State::Failed | State::Unfit => return Err(Error::Stopped),
        }
        part.encoder.push(rows).inspect_err(unfit)?;
        for row in 0..rows.len() {
            for &at in &pass.key {
                let (kind, cell) = (guess.types[at], rows.cell(row, at));
                let fitted = (!holds(kind, &cell)).then(|| fit(kind, cell.borrowed()).ok());
                key::push(&mut part.keys, fitted.flatten().as_ref().unwrap_or(&cell), Fold::Exact);
            }
            part.key_ends.push(part.keys.len());
        }
        part.bytes += rows.bytes();
        if part.bytes >= PART_BYTES { self.append() } else { Ok(()) }
    }

    /// Appends the part in the range's turn.
    fn append(&mut self) -> Result<()> {
        let is_writing = self.pass.wait_for_turn(self.number);
        let Some(part) = self.part.as_mut().filter(|part| is_writing && part.bytes > 0) else {
            return Ok(());
        };
        let Shared { out, block, keys, records, .. } = &mut *lock(&self.pass.shared);
        part.encoder.append(out).map_err(|error| error.at(self.pass.destination().display()))?;
        let mut start = 0;
        for end in part.key_ends.drain(..) {
            // Messages place the first record on line 2, as if a header stood above it.
            if block.push(&part.keys[start..end], *records + 2) {
                block.take()?.iter().try_for_each(|block| key::spool::push_block(keys, block))?;
            }
            (start, *records) = (end, *records + 1);
        }
        part.keys.clear();
        out.start_sync().map_err(storage::cannot("write", self.pass.destination()))?;
        part.bytes = 0;
        self.pass.cx.notify(Notice::Pinning { done: out.content.length, total: None });
        Ok(())
    }

    fn complete(mut self) -> Result<()> {
        self.append()?;
        let mut shared = lock(&self.pass.shared);
        let surveys = self.part.iter().flat_map(|part| &part.surveys);
        shared.surveys.iter_mut().zip(surveys).for_each(|(all, more)| all.absorb(more));
        self.pass.change_order(|order| order.turn += 1);
        self.is_complete = true;
        Ok(())
    }
}

/// After an error or a panic, later ranges must not wait for their turn.
impl Drop for RangeWriter<'_, '_> {
    fn drop(&mut self) {
        if !self.is_complete {
            self.pass.stop_writing(State::Failed);
        }
    }
}
