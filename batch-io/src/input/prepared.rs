//! A pinned input that is ready to be read from any ordinal, by any number of readers.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use batch_core::Result;

use super::{ReadPlan, cursor::Cursor};
use crate::{format::InputFile, spill::Sorted};

pub(super) struct PreparedInput {
    pub(super) plan: ReadPlan,
    files: Vec<InputFile>,
    ordering: Sorted,
    /// Cursors that readers are done with, each before some ordinal. Partitions are taken in order,
    /// so a thread passes over the input once, however many it takes.
    idle: Mutex<Vec<(u64, Cursor)>>,
}

/// A cursor that goes back to its input when it is dropped.
pub(super) struct BorrowedCursor {
    pub(super) input: Arc<PreparedInput>,
    pub(super) ordinal: u64,
    /// The reader takes the cursor out while it reads, so that a cursor that failed is not lent again.
    pub(super) cursor: Option<Cursor>,
}

impl PreparedInput {
    pub(super) fn new(plan: ReadPlan, files: Vec<InputFile>, ordering: Sorted) -> Self {
        Self { plan, files, ordering, idle: Mutex::default() }
    }

    pub(super) fn cursor_at(self: Arc<Self>, ordinal: u64) -> Result<BorrowedCursor> {
        let nearest = {
            let mut idle = self.idle();
            // If all are too far on, one gives way to a new one, so that they do not pile up.
            idle.sort_by_key(|(at, _)| (*at <= ordinal).then_some(*at));
            idle.pop().filter(|(at, _)| *at <= ordinal)
        };
        let (at, mut cursor) = match nearest {
            Some(nearest) => nearest,
            None => (0, Cursor::new(self.files.clone(), &self.plan, &self.ordering)?),
        };
        cursor.skip(&self.plan, ordinal - at)?;
        Ok(BorrowedCursor { input: self, ordinal, cursor: Some(cursor) })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(u64, Cursor)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for BorrowedCursor {
    fn drop(&mut self) {
        self.input.idle().extend(self.cursor.take().map(|cursor| (self.ordinal, cursor)));
    }
}
