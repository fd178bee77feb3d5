//! A user's code in the transaction that commits for it, so that it takes effect exactly once.

use std::{
    ops::{Deref, Range},
    sync::Arc,
};

use batch_core::{
    BoxError, Context, Error, ExitStatus, Result, Target, Task,
    connector::{Chunk, Opening, Origin, Outcome, Parallelism, Requirements, Sink, Staged},
    ledger::Manifest,
    schema::Field,
    store::{Commit, Completion, Landed, Lease, Progress, Slot, Turn},
};
use batch_repository::{Connection, Database, UserSql};
use serde::Serialize;

use crate::sql::{
    dialect,
    write::{Committer, Work},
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
    /// Names the source's fields that identify a record. Records then come in their order, a
    /// repeated key is a reject, and the ledger knows each record by them.
    pub fn key(self, fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { key: fields.into_iter().map(Into::into).collect(), ..self }
    }

    /// Lets partitions call it side by side, each on a connection of its own.
    pub fn in_any_order(self) -> Self {
        Self { is_orderless: true, ..self }
    }
}

impl<T: Send> Target<T> for SqlWriter<T> {
    fn requirements(&self, _cx: &Context) -> Result<Requirements> {
        Ok(Requirements { key: self.key.clone(), ..Requirements::default() })
    }

    fn spread(&self, _cx: &Context, _manifest: &Manifest) -> Result<Parallelism> {
        let in_order = || Parallelism::InOrder("its writer is not marked in_any_order".into());
        let capabilities = dialect::for_backend(self.database.backend()).capabilities();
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
    fn stage<'s>(
        &'s self,
        Chunk { items, origin, outcome }: Chunk<T>,
    ) -> Result<Box<dyn Staged + 's>>
    where
        T: 's,
    {
        let (indexes, items) = items.into_iter().unzip();
        Ok(Box::new(StagedItems { open: self, indexes, items, origin, outcome }))
    }

    fn finish(&self, _progress: &Progress, turn: &mut dyn Turn) -> Result<Landed> {
        self.committer.commit(turn, |_, _| Ok(Outcome::finished()))
    }
}

struct StagedItems<'s, T> {
    open: &'s OpenWriter<'s, T>,
    indexes: Vec<u32>,
    items: Vec<T>,
    origin: Arc<dyn Origin>,
    outcome: Outcome,
}

impl<T: Send> Staged for StagedItems<'_, T> {
    fn write(&mut self, turn: &mut dyn Turn) -> Result<Landed> {
        self.open.committer.commit(turn, |connection, sieve| {
            let mut writing = Writing { connection, staged: self, outcome: self.outcome.clone() };
            if !self.items.is_empty() {
                sieve.sift(&mut writing, 0..self.items.len())?;
            }
            Ok(writing.outcome)
        })
    }
}

struct Writing<'w, T> {
    connection: &'w mut Connection,
    staged: &'w StagedItems<'w, T>,
    outcome: Outcome,
}

impl<T> Work for Writing<'_, T> {
    fn connection(&mut self) -> &mut Connection {
        self.connection
    }

    fn attempt(&mut self, items: Range<usize>) -> Result<()> {
        let written = (self.staged.open.write)(self.connection, &self.staged.items[items]);
        written.map_err(|error| sorted(self.connection, error))
    }

    fn refuse(&mut self, item: usize, reason: String) -> Result<()> {
        self.outcome.reject(&*self.staged.origin, self.staged.indexes[item], reason);
        Ok(())
    }
}

/// A closure as a task. Made by [`Tables::task`](crate::Tables::task).
#[must_use]
pub struct SqlTask<F> {
    pub(crate) database: Database,
    pub(crate) run: F,
}

/// What the closure of a [`SqlTask`] works with. It is also the step's [`Context`].
pub struct SqlContext<'a> {
    context: &'a Context,
    completion: Completion,
}

impl SqlContext<'_> {
    /// Gives a value to later steps, as `step.name`, if the transaction commits.
    pub fn publish(&mut self, name: &str, value: impl Serialize) -> Result<()> {
        self.completion.published.put(name, value)
    }

    /// Completes with one of the codes that the step has declared.
    pub fn exit(&mut self, code: impl ToString) {
        self.completion.exit = Some(ExitStatus::new(code.to_string()));
    }
}

impl Deref for SqlContext<'_> {
    type Target = Context;

    fn deref(&self) -> &Context {
        self.context
    }
}

impl<F> Task for SqlTask<F>
where
    F: Fn(&mut Connection, &mut SqlContext<'_>) -> Result<(), BoxError> + Send + Sync,
{
    fn fence(&self, cx: &Context, lease: &Lease, slot: Slot, seq: u64) -> Result<Option<Commit>> {
        self.database.fence(cx, lease, slot, seq)
    }

    fn run(
        &self,
        cx: &Context,
        lease: &Lease,
        _: &Progress,
        turn: &mut dyn Turn,
    ) -> Result<Landed> {
        self.database.for_user_sql(UserSql::Task).commit(cx, lease, turn, |connection| {
            let mut task = SqlContext { context: cx, completion: Completion::default() };
            (self.run)(connection, &mut task).map_err(|error| sorted(connection, error))?;
            Ok(Outcome { completion: Some(task.completion), ..Outcome::default() })
        })
    }
}

/// Ours stay as they are, and Diesel's are sorted. Any other fails the step.
fn sorted(connection: &mut Connection, error: BoxError) -> Error {
    match error.downcast::<Error>().map_err(|other| other.downcast::<diesel::result::Error>()) {
        Ok(own) => *own,
        Err(Ok(diesel)) => connection.error(*diesel),
        Err(Err(other)) => Error::failed(other.to_string()).with_source(other),
    }
}
