//! A closure as a task.

use std::ops::Deref;

use batch_core::{
    BoxError, Context, ExecutionContext, ExitStatus, Result, Task,
    connector::Outcome,
    store::{Completion, Landed, Lease, Progress, Turn},
};
use serde::Serialize;

use super::{
    from_user,
    work_folder::{self, FolderWatch},
};

/// What the closure of [`Step::run`](crate::Step::run) works with. It is also the step's [`Context`].
pub struct TaskContext<'a> {
    context: &'a Context,
    key: String,
    completion: Completion,
    repeat: bool,
    /// What earlier calls left here. It is stored when the closure returns `Ok`.
    pub checkpoint: ExecutionContext,
}

impl TaskContext<'_> {
    /// A key that is the same whenever this piece of work is tried again, and different for any other.
    pub fn idempotency_key(&self) -> &str {
        &self.key
    }

    /// Gives a value to later steps, as `step.name`. Only the last call's values are kept.
    pub fn publish(&mut self, name: &str, value: impl Serialize) -> Result<()> {
        self.completion.published.put(name, value)
    }

    /// Completes with one of the codes that [`Step::codes`](crate::Step::codes) declared.
    pub fn exit(&mut self, code: impl ToString) {
        self.completion.exit = Some(ExitStatus::new(code.to_string()));
    }

    /// Asks to be called again once the checkpoint is stored. A stop or restart can come in between.
    ///
    /// If the calls so far have written to the work folder and a restart does not find that folder,
    /// the task starts over, with an empty checkpoint and new idempotency keys.
    pub fn repeat(&mut self) {
        self.repeat = true;
    }
}

impl Deref for TaskContext<'_> {
    type Target = Context;

    fn deref(&self) -> &Context {
        self.context
    }
}

pub(super) struct Closure<F>(pub(super) F);

impl<F> Task for Closure<F>
where
    F: Fn(&mut TaskContext<'_>) -> Result<(), BoxError> + Send + Sync,
{
    fn can_resume(&self, cx: &Context, progress: &Progress) -> Result<bool> {
        work_folder::is_intact(cx, progress)
    }

    fn run(
        &self,
        cx: &Context,
        _: &Lease,
        progress: &Progress,
        turn: &mut dyn Turn,
    ) -> Result<Landed> {
        let folder = FolderWatch::begin(cx, progress)?;
        let mut task = TaskContext {
            context: cx,
            key: cx.idempotency_key_of(progress.seq),
            completion: Completion::default(),
            repeat: false,
            checkpoint: progress.checkpoint.clone(),
        };
        (self.0)(&mut task).map_err(from_user)?;
        if task.repeat {
            folder.end(&mut task.checkpoint)?;
        }
        let completion = (!task.repeat).then_some(task.completion);
        turn.record(Outcome { checkpoint: task.checkpoint, completion, ..Outcome::default() })
    }
}
