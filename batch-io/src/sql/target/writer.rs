//! A closure as a target. It runs in the transaction that commits its chunk.

use std::ops::Range;

use batch_core::{
    BoxError, Context, Error, Result, Target,
    connector::{Chunk, Opening, Outcome, Parallelism, Requirements, Sink, Staged},
    ledger::Manifest,
    schema::Field,
    store::{Commit, Landed, Lease, Progress, Slot, Turn},
};
use batch_repository::{Connection, Database, UserSql};

use crate::sql::{
    dialect,
    task::user_error,
    write::{Bisectable, ChunkOutcome, Committer},
};

type Write<T> = dyn Fn(&mut Connection, &[T]) -> Result<(), BoxError> + Send + Sync;

/// A closure as a target. Made by [`Tables::writer`](crate::Tables::writer).
#[must_use]
pub struct SqlWriter<T> {
    pub(crate) database: Database,
    pub(crate) key: Vec<String>,
    pub(crate) is_orderless: bool,
    pub(crate) write: Box<Write<T>>,
}

impl<T> SqlWriter<T> {
    /// Names the source's fields that identify a record. Records then come in the order of that
    /// key, a repeated key is a reject, and the ledger knows each record by its key.
    pub fn key(self, fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { key: fields.into_iter().map(Into::into).collect(), ..self }
    }

    /// Lets partitions call the closure side by side, each on a connection of its own.
    pub fn in_any_order(self) -> Self {
        Self { is_orderless: true, ..self }
    }
}

impl<T: Send> Target<T> for SqlWriter<T> {
    fn requirements(&self, _cx: &Context) -> Result<Requirements> {
        Ok(Requirements { key: self.key.clone(), ..Requirements::default() })
    }

    fn parallelism(&self, _cx: &Context, _manifest: &Manifest) -> Result<Parallelism> {
        let in_order = || Parallelism::InOrder("its writer is not marked in_any_order".into());
        let capabilities = dialect::capabilities(&self.database);
        Ok(if self.is_orderless { capabilities.parallelism() } else { in_order() })
    }

    fn fence(&self, cx: &Context, lease: &Lease, slot: Slot, seq: u64) -> Result<Option<Commit>> {
        self.database.fence(cx, lease, slot, seq)
    }

    fn open<'a>(
        &'a self,
        cx: &Context,
        lease: &Lease,
        _opening: &Opening<'a>,
        _fields: &[Field],
    ) -> Result<Box<dyn Sink<T> + 'a>> {
        let database = self.database.for_user_sql(UserSql::Writer);
        let committer = Committer::new(&database, cx, Some(lease));
        Ok(Box::new(OpenWriter { committer, write: &*self.write }))
    }
}

struct OpenWriter<'a, T> {
    committer: Committer,
    write: &'a Write<T>,
}

impl<T: Send> Sink<T> for OpenWriter<'_, T> {
    fn stage<'s>(&'s self, chunk: Chunk<T>) -> Result<Box<dyn Staged + 's>>
    where
        T: 's,
    {
        let (indexes, items) = chunk.items.into_iter().unzip();
        let chunk = ChunkOutcome { origin: chunk.origin, outcome: chunk.outcome };
        Ok(Box::new(StagedItems { open: self, indexes, items, chunk }))
    }

    fn finish(&self, _progress: &Progress, turn: &mut dyn Turn) -> Result<Landed> {
        self.committer.commit(turn, |_, _| Ok(Outcome::finished()))
    }
}

struct StagedItems<'s, T> {
    open: &'s OpenWriter<'s, T>,
    indexes: Vec<u32>,
    items: Vec<T>,
    chunk: ChunkOutcome,
}

impl<T: Send> Staged for StagedItems<'_, T> {
    fn write(&mut self, turn: &mut dyn Turn) -> Result<Landed> {
        self.open.committer.commit(turn, |connection, bisector| {
            let mut writing = Writing { connection, staged: self, chunk: self.chunk.clone() };
            if !self.items.is_empty() {
                bisector.bisect(&mut writing, 0..self.items.len())?;
            }
            Ok(writing.chunk.outcome)
        })
    }
}

struct Writing<'w, T> {
    connection: &'w mut Connection,
    staged: &'w StagedItems<'w, T>,
    chunk: ChunkOutcome,
}

impl<T> Bisectable for Writing<'_, T> {
    fn connection(&mut self) -> &mut Connection {
        self.connection
    }

    fn attempt(&mut self, items: Range<usize>) -> Result<()> {
        let written = (self.staged.open.write)(self.connection, &self.staged.items[items]);
        written.map_err(|error| user_error(self.connection, error))
    }

    fn refuse(&mut self, item: usize, error: &Error) -> Result<()> {
        self.chunk.reject(self.staged.indexes[item], error.to_string());
        Ok(())
    }
}
