//! A closure, or a user's SQL, as a task. It runs in the transaction that completes its step, so it
//! takes effect exactly once.

mod script;

use std::ops::Deref;

use batch_core::{
    BoxError, Context, Error, ExitStatus, Result, Task,
    connector::Outcome,
    store::{Commit, Completion, Landed, Lease, Progress, Slot, Turn},
};
use batch_repository::{Connection, Database, UserSql};
use serde::Serialize;

pub use self::script::Script;

/// A closure as a task. Made by [`Tables::task`](crate::Tables::task).
#[must_use]
pub struct SqlTask<F> {
    pub(crate) database: Database,
    pub(crate) run: F,
}

/// What the closure of a [`SqlTask`] works with. It dereferences to the step's [`Context`].
pub struct SqlContext<'a> {
    context: &'a Context,
    completion: Completion,
}

impl SqlContext<'_> {
    /// Gives a value to later steps, as `step.name`, if the transaction commits.
    pub fn publish(&mut self, name: &str, value: impl Serialize) -> Result<()> {
        self.completion.published.put(name, value)
    }

    /// Sets the step's exit code, which must be one that the step has declared.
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
            (self.run)(connection, &mut task).map_err(|error| user_error(connection, error))?;
            Ok(Outcome { completion: Some(task.completion), ..Outcome::default() })
        })
    }
}

/// The error of a user's closure. Ours stay as they are, Diesel's are classified, and any other fails the step.
pub(crate) fn user_error(connection: &mut Connection, error: BoxError) -> Error {
    match error.downcast::<Error>().map_err(|other| other.downcast::<diesel::result::Error>()) {
        Ok(ours) => *ours,
        Err(Ok(diesel)) => connection.error(*diesel),
        Err(Err(other)) => Error::failed(other.to_string()).with_source(other),
    }
}
