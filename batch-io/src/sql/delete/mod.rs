//! What a step does besides writing its chunks: taking back a correction's orphans, and deleting missing
//! or replaced rows. Each commit deals with one batch of rows.
//!
//! That follows the last chunk. An atomic step also does it before the first, so that it makes room.
//! Nothing of this is kept in the checkpoint. A restart works out again what is left to do.

mod delete_set;
mod events;
mod keyless;
mod old_rows;
mod orphans;
mod pass;
mod referrers;
mod restore;

use batch_core::{
    Error, Result,
    connector::Outcome,
    store::{Landed, Progress, Turn},
};

pub(crate) use self::{
    delete_set::each_whole_key,
    events::each_old_state,
    old_rows::{BATCH_BYTES, BATCH_ROWS, Batches, OldRow, OldRows, OldState},
    orphans::{first_inserter, note_earlier_amendments, review_orphans},
    referrers::{CASCADED, Referrers},
    restore::{Restorer, Verdict, verdicts},
};
use self::{
    delete_set::{Timing, check_shrinking},
    keyless::Clearing,
    pass::{DeletePass, Goal},
};
use crate::sql::{
    catalog::Table,
    dialect::{Plan, TableLock, open_store},
    write::OpenTable,
};

/// How far a step has come with that work.
pub(crate) struct Deletion {
    stage: Stage,
    pass: Option<DeletePass>,
    /// How many rows the scope had before the step, once some have been chosen for deleting.
    rows_before: Option<u64>,
    /// Whether rows may be left to delete or restore after the last chunk.
    has_more: bool,
}

enum Stage {
    /// An atomic step's transaction is yet to begin.
    Beginning,
    /// An atomic step deletes what it can before its first chunk.
    MakingRoom,
    /// A replace without a key deletes all rows in its scope.
    Clearing(Box<Clearing>),
    Writing,
    /// All records are in the table.
    Written,
}

impl Deletion {
    pub(crate) fn new(open: &OpenTable<'_>) -> Self {
        let stage =
            if open.committer.database.is_atomic() { Stage::Beginning } else { Stage::Writing };
        Self { stage, pass: None, rows_before: None, has_more: true }
    }

    pub(crate) fn has_made_room(&self) -> bool {
        matches!(self.stage, Stage::Writing | Stage::Written)
    }

    /// Makes the next commit of an atomic step before its first chunk.
    pub(crate) fn make_room(
        &mut self,
        open: &OpenTable<'_>,
        progress: &Progress,
        turn: &mut dyn Turn,
    ) -> Result<Landed> {
        let landed = match &mut self.stage {
            Stage::Beginning => return self.begin(open, turn),
            Stage::MakingRoom if open.target.key.is_empty() => {
                let clearing = Clearing::plan(open, progress)?;
                self.rows_before = Some(clearing.rows());
                self.stage = Stage::Clearing(clearing.into());
                return self.make_room(open, progress, turn);
            }
            Stage::Clearing(clearing) => clearing.commit_next(open, progress, turn)?,
            _ => self.next_batch(open, (progress, Timing::BeforeChunks), turn)?.landed,
        };
        landed.map_or_else(
            || {
                self.stage = Stage::Writing;
                open.committer.commit(turn, |_, _| Ok(Outcome::default()))
            },
            Ok,
        )
    }

    /// Begins the transaction.
    fn begin(&mut self, open: &OpenTable<'_>, turn: &mut dyn Turn) -> Result<Landed> {
        let (target, dialect) = (&open.target, open.target.dialect());
        let table = open.made_plan().map(|plan| &plan.table).or(target.table.as_ref());
        if let Some(table) = table.filter(|_| !target.key.is_empty()) {
            // This may wait for a running instance, which the transaction's locks would hold up.
            open.later(&Plan::of_key(table.clone(), &target.key)?)?;
        }
        let refers_to_itself = table.is_some_and(|table| !table.references.is_empty());
        // Deleting such a row first could take along one that the input is about to move elsewhere.
        let deletes_first =
            if target.key.is_empty() { target.options.replace } else { !refers_to_itself };
        self.stage = if deletes_first { Stage::MakingRoom } else { Stage::Writing };
        // A trigger may store a record under another key, which only a second look shows.
        self.has_more = !deletes_first || table.is_some_and(|table| table.flags.triggers);
        open.committer.commit(turn, |connection, _| {
            if let Some(table) = table.filter(|_| target.options.replace) {
                dialect.lock(connection, table, TableLock::Writes)?;
            }
            if refers_to_itself {
                dialect.defer_references(connection)?;
            }
            Ok(Outcome::default())
        })
    }

    /// Makes the next commit after the last chunk: one batch of deletes or restores, or the step's
    /// completion.
    pub(crate) fn finish(
        &mut self,
        open: &OpenTable<'_>,
        progress: &Progress,
        turn: &mut dyn Turn,
    ) -> Result<Landed> {
        if let Stage::Writing = std::mem::replace(&mut self.stage, Stage::Written)
            && let Some(plan) = open.made_plan().filter(|plan| plan.postpones)
        {
            return open.committer.commit(turn, |connection, _| {
                let written = open_store(connection).write_postponed(plan);
                written
                    .map(|()| Outcome::default())
                    .map_err(|error| for_all_rows(error, &plan.table))
            });
        }
        let mut would_delete = 0;
        if open.committer.is_rehearsal()
            && open.target.key.is_empty()
            && open.target.options.replace
        {
            would_delete = Clearing::plan(open, progress)?.rows();
            self.rows_before = Some(would_delete);
        } else if self.has_more {
            match self.next_batch(open, (progress, Timing::AfterChunks), turn)? {
                Next { landed: Some(landed), .. } => return Ok(landed),
                Next { chosen_deletes, .. } if open.committer.is_rehearsal() => {
                    would_delete = chosen_deletes
                }
                Next { .. } => {}
            }
        }
        if let Some(before) = self.rows_before.filter(|_| open.target.options.replace) {
            let shrinks_by =
                (progress.counts.deleted + would_delete).saturating_sub(progress.counts.inserted);
            check_shrinking(open, before, shrinks_by)?;
        }
        complete(open, would_delete, turn)
    }

    /// Commits the next batch of the passes, if any is left.
    fn next_batch(
        &mut self,
        open: &OpenTable<'_>,
        (progress, timing): (&Progress, Timing),
        turn: &mut dyn Turn,
    ) -> Result<Next> {
        let plan = |goal| DeletePass::plan(open, progress, goal, timing);
        let (pass, mut chosen_deletes) = (&mut self.pass, 0);
        let first_goal = pass.as_ref().map_or(Goal::Orphans, |pass| pass.goal);
        for goal in [Goal::Orphans, Goal::Missing].into_iter().filter(|goal| *goal >= first_goal) {
            if pass.is_none() {
                *pass = plan(goal)?;
                self.rows_before =
                    self.rows_before.or(pass.as_ref().and_then(|pass| pass.rows_before));
            }
            while let Some(current) = pass.as_mut().filter(|_| !open.committer.is_rehearsal()) {
                let landed = current.commit_next(open, progress, turn);
                if !matches!(landed, Ok(None)) {
                    // A later instance has written meanwhile, so the rows must be chosen again.
                    pass.take_if(|_| matches!(landed, Err(Error::RolledBack)));
                    return landed.map(|landed| Next { landed, chosen_deletes });
                }
                // Another job deleted some rows first, or rows that are gone now stood in their way.
                self.has_more |= current.has_left_rows;
                let looks_again = current.has_left_rows && timing == Timing::AfterChunks;
                let Some(next) = (if looks_again { plan(goal)? } else { None }) else { break };
                current.check_progress(&next)?;
                let restores = current.restores;
                *current = next;
                current.restores = restores;
            }
            if let Some(done) = pass.take() {
                chosen_deletes += done.batches.rows.deletes;
                done.note_restores(open);
            }
        }
        Ok(Next { landed: None, chosen_deletes })
    }
}

/// What came of looking for the next batch.
struct Next {
    landed: Option<Landed>,
    /// How many rows the passes that have ended meanwhile had to delete.
    chosen_deletes: u64,
}

/// Makes the database's refusal of a statement for many rows a failure of the step.
fn for_all_rows(error: Error, table: &Table) -> Error {
    match error {
        Error::BadRecord(problem) => Error::Failed(problem).at(&table.name),
        other => other,
    }
}

/// Completes the step. A dry run reports `would_delete` as its count of deleted rows.
pub(crate) fn complete(
    open: &OpenTable<'_>,
    would_delete: u64,
    turn: &mut dyn Turn,
) -> Result<Landed> {
    match open.committer.lease {
        Some(_) => open.committer.commit(turn, |_, _| Ok(Outcome::finished())),
        None => turn.record(Outcome { deleted: would_delete, ..Outcome::finished() }),
    }
}
