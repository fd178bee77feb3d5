//! One table as a step's sink.

use std::sync::{Mutex, PoisonError};

use batch_core::{
    Result,
    connector::{Chunk, Sink, Staged},
    store::{Landed, Progress, Turn},
};

use crate::{
    Encode,
    sql::{
        delete::{self, DeletePass},
        write::{OpenTable, StagedRows, Stager},
    },
};

struct TableSink<'a> {
    table: OpenTable<'a>,
    /// The pass that is deleting or restoring rows, once the last chunk is in.
    deletion: Mutex<Option<DeletePass>>,
}

pub(super) fn open_sink<'a, T: Encode>(table: OpenTable<'a>) -> Result<Box<dyn Sink<T> + 'a>> {
    Ok(Box::new(TableSink { table: table.prepare::<T>()?, deletion: Mutex::default() }))
}

impl<T: Encode> Sink<T> for TableSink<'_> {
    fn lanes(&self) -> usize {
        self.table.lanes()
    }

    fn stage<'s>(&'s self, chunk: Chunk<T>) -> Result<Box<dyn Staged + 's>>
    where
        T: 's,
    {
        let Chunk { items, origin, mut outcome } = chunk;
        let mut stager = Stager::new(&self.table, items.len(), &*origin, &mut outcome);
        items.iter().try_for_each(|(index, record)| stager.push(*index, record))?;
        let batches = Vec::from_iter(stager.finish()?);
        Ok(Box::new(StagedRows { first: &self.table, batches, origin, outcome }))
    }

    fn finish(&self, progress: &Progress, turn: &mut dyn Turn) -> Result<Landed> {
        let mut deletion = self.deletion.lock().unwrap_or_else(PoisonError::into_inner);
        delete::next_commit(&self.table, &mut deletion, progress, turn)
    }
}
