//! Rows with the states that they are to get back, on disk and in batches.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use batch_core::{
    Context, Error, Result,
    connector::Outcome,
    store::{Landed, MemoryLimit, Progress},
};
use serde::{Deserialize, Serialize};

use crate::{
    key,
    spill::{Spool, varint},
    sql::write::OldValue,
};

/// The most rows that one transaction deletes or restores.
pub(crate) const BATCH_ROWS: usize = 2_000;
/// The most bytes of old values in those rows.
pub(crate) const BATCH_BYTES: usize = 4 << 20;
const EXAMPLES: usize = 5;

/// Old values by the name of their column.
pub(crate) type OldValues = BTreeMap<String, OldValue>;

/// The values that an instance left in a row, by the name of their column.
pub(crate) type NewValues = BTreeMap<String, Option<String>>;

/// A row, and the state that it is to have.
pub(crate) struct OldRow {
    /// The row's key, whose parts are as the table stores them.
    pub(crate) key: Vec<u8>,
    pub(crate) state: OldState,
    /// For an undo, what its instance left. The row is in conflict if it is no longer so.
    pub(crate) left: Option<NewValues>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum OldState {
    /// The row is to be deleted.
    Absent,
    /// The row is to get these values, unless it is gone.
    Overwritten(OldValues),
    /// The row is to be inserted with these values, unless one has its key.
    Deleted(OldValues),
}

impl OldState {
    /// The length of the old values.
    pub(crate) fn bytes(&self) -> usize {
        let (Self::Overwritten(values) | Self::Deleted(values)) = self else { return 0 };
        values.values().filter_map(|old| old.text.as_ref()).map(String::len).sum()
    }
}

/// Any number of rows, which are read back in batches.
pub(crate) struct OldRows {
    pub(crate) count: u64,
    /// How many of them are to be deleted.
    pub(crate) deletes: u64,
    rows: Arc<Spool>,
    examples: Vec<String>,
}

impl OldRows {
    pub(crate) fn new(cx: &Context) -> Self {
        let rows = Arc::new(Spool::new(&cx.work_dir));
        Self { count: 0, deletes: 0, rows, examples: Vec::new() }
    }

    pub(crate) fn push(&mut self, OldRow { key, state, left }: &OldRow) -> Result<()> {
        if self.examples.len() < EXAMPLES {
            self.examples.push(format!("({})", key::texts(key).join(", ")));
        }
        self.count += 1;
        let mut entry = Vec::new();
        varint::push_bytes(&mut entry, key);
        match state {
            OldState::Absent => self.deletes += 1,
            _ => serde_json::to_writer(&mut entry, &(state, left)).map_err(damaged)?,
        }
        Arc::get_mut(&mut self.rows).expect("no reader outlives its batch").push(&entry)
    }

    /// The number of rows and their first keys, for a message.
    pub(crate) fn examples(&self) -> String {
        let more = if self.count > EXAMPLES as u64 { ", ..." } else { "" };
        format!("{} in all, with the keys {}{more}", self.count, self.examples.join(", "))
    }

    /// Hands over all rows, a batch at a time.
    pub(crate) fn each_batch(&self, mut each: impl FnMut(&[OldRow]) -> Result<()>) -> Result<()> {
        let mut start = 0;
        while start < self.rows.position() {
            let (rows, end) = self.batch(start, BATCH_ROWS)?;
            each(&rows)?;
            start = end;
        }
        Ok(())
    }

    /// A batch of at most `most` rows from the position `start` on, and the position after it. The
    /// first row is at 0.
    fn batch(&self, start: u64, most: usize) -> Result<(Vec<OldRow>, u64)> {
        let (mut rows, mut end) = (Vec::new(), start);
        let mut entries = self.rows.between(start, self.rows.position());
        while rows.len() < most && end - start < BATCH_BYTES as u64 && entries.advance()? {
            end = entries.position();
            let mut rest = entries.entry();
            let key = varint::take_bytes(&mut rest).unwrap_or_default().to_vec();
            let (state, left) = match rest {
                [] => (OldState::Absent, None),
                json => serde_json::from_slice(json).map_err(damaged)?,
            };
            rows.push(OldRow { key, state, left });
        }
        Ok((rows, end))
    }
}

pub(super) fn damaged(error: serde_json::Error) -> Error {
    Error::failed(format!("cannot keep old values in a temporary file: {error}"))
}

impl OldRow {
    /// A row that is to be deleted.
    pub(crate) fn absent(key: Vec<u8>) -> Self {
        Self { key, state: OldState::Absent, left: None }
    }
}

/// Goes through rows with one commit for each batch.
pub(crate) struct Batches {
    pub(crate) rows: OldRows,
    /// The positions among the rows of the batch that was begun last.
    batch: Range<u64>,
    /// The slot's number of commits before that batch.
    seq: u64,
    /// The most rows in a batch. It falls if deleted rows turn out to be wide.
    most: usize,
}

impl Batches {
    /// Batches of at most `most` rows, the first of which is for the commit after `progress`.
    pub(crate) fn new(rows: OldRows, most: usize, progress: &Progress) -> Self {
        Self { rows, batch: 0..0, seq: progress.seq, most }
    }

    /// Calls `commit` with the next batch and a blank outcome for it, unless none is left. A batch that
    /// has not landed comes again.
    pub(crate) fn commit_next(
        &mut self,
        progress: &Progress,
        mut commit: impl FnMut(&[OldRow], &Outcome) -> Result<Landed>,
    ) -> Result<Option<Landed>> {
        let start = if progress.seq > self.seq { self.batch.end } else { self.batch.start };
        loop {
            let (rows, end) = self.rows.batch(start, self.most)?;
            (self.batch, self.seq) = (start..end, progress.seq);
            if rows.is_empty() {
                return Ok(None);
            }
            let memory_limit = MemoryLimit::for_records(rows.len());
            match commit(&rows, &Outcome { memory_limit, ..Outcome::default() }) {
                Err(Error::ChunkTooLarge(fitting)) => {
                    self.most = (fitting.min(rows.len()) / 2).max(1)
                }
                landed => return landed.map(Some),
            }
        }
    }
}
