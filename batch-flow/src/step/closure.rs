//! A closure as a task.

use std::ops::Deref;

use batch_core::{
    BoxError, Completion, Context, ExecutionContext, ExitStatus, Landed, Lease, Outcome, Progress,
    Result, Slot, Task, Turn,
};
use serde::Serialize;

use super::from_user;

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
    /// The same whenever this piece of work is tried again, and different for any other.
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

/// Names the `piece`th piece of a slot's work, in any attempt and among all repositories.
pub(crate) fn idempotency_key(lease: &Lease, slot: Slot, piece: u64) -> String {
    format!("{}-{}-{piece}", lease.repository, slot.visit)
}

pub(super) struct Closure<F>(pub(super) F);

impl<F> Task for Closure<F>
where
    F: Fn(&mut TaskContext<'_>) -> Result<(), BoxError> + Send + Sync,
{
    fn run(
        &self,
        cx: &Context,
        lease: &Lease,
        progress: &Progress,
        turn: &mut dyn Turn,
    ) -> Result<Landed> {
        let mut task = TaskContext {
            context: cx,
            key: idempotency_key(lease, progress.slot, progress.seq),
            completion: Completion::default(),
            repeat: false,
            checkpoint: progress.checkpoint.clone(),
        };
        (self.0)(&mut task).map_err(from_user)?;
        let completion = (!task.repeat).then_some(task.completion);
        let outcome = Outcome { checkpoint: task.checkpoint, completion, ..Outcome::default() };
        Ok(Landed::Elsewhere(Box::new(turn.seal(outcome)?)))
    }
}
