//! Fencing targets that keep commits of their own, and copying those that the repository lacks.

use batch_core::{
    Result,
    store::{Commit, Lease, Progress},
};

use crate::{define::Work, scope::StepScope};

/// The partitions whose target may be ahead of the repository. The first also keeps the count of
/// rejects there, and the last takes the commits that follow the records.
pub(crate) fn possibly_ahead(partitions: &[Progress]) -> impl Iterator<Item = &Progress> {
    let is_open = partitions.last().is_some_and(|last| last.completion.is_none());
    partitions.iter().filter(move |progress| {
        let is_outer = [0, partitions.len() - 1].contains(&(progress.slot.partition as usize));
        is_open && (is_outer || (progress.partition_term.is_taken() && progress.left() > Some(0)))
    })
}

/// Fences one slot's target, records the commits that it is ahead by, and says if there were any.
pub(crate) fn catch_up_slot(
    scope: &StepScope<'_>,
    lease: &Lease,
    known: &Progress,
) -> Result<bool> {
    let mut recorded = known.clone();
    // Each fence also lets the target erase its copy of the commit before.
    while let Some(ahead) = fence_target(scope, lease, &recorded)?
        && ahead.progress.seq > recorded.seq
    {
        let commit = Commit { lease: *lease, max_rejects: None, ..ahead };
        scope.launch.store.call(|repository| repository.record(&commit))?;
        recorded = commit.progress;
    }
    Ok(recorded.seq > known.seq)
}

/// Fences one slot's target, and tells it that the history has the commits of `known`.
pub(crate) fn fence_target(
    scope: &StepScope<'_>,
    lease: &Lease,
    known: &Progress,
) -> Result<Option<Commit>> {
    scope.retrying(|| match &scope.step.work {
        Work::Chunk(pipeline) => pipeline.fence(&scope.cx, lease, known.slot, known.seq),
        Work::Task(task) => task.fence(&scope.cx, lease, known.slot, known.seq),
        Work::Decider(_) | Work::Branches(_) => Ok(None),
    })
}
