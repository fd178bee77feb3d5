//! What follows the last chunk: taking back a correction's orphans, and deleting missing rows. Each
//! transaction deals with one batch of rows.
//!
//! Nothing of this is kept in the checkpoint. A restart works out again what is left to do.

mod delete_set;
mod orphans;
mod restore;

use std::{ops::Range, sync::Arc};

use batch_core::{
    Error, LinkKind, Result,
    connector::{Correction, Orphans, Outcome},
    ledger::KeyBlock,
    store::{Landed, MemoryLimit, Progress, Stream, Turn},
};
use batch_repository::Connection;

pub(crate) use self::{
    delete_set::each_whole_key,
    orphans::{first_inserter, review_orphans},
};
use self::{
    delete_set::{missing_rows, own_visit, sorted_keys},
    restore::{BATCH_ROWS, LeftScope, OldRow, OldRows, restore},
};
use crate::{
    input::pin,
    key,
    sql::{
        dialect::{Plan, source_of},
        later::{DeleteScope, LaterLoads},
        write::{Bisectable, OpenTable},
    },
};

/// What a pass is for, in the order in which passes are made.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Goal {
    Orphans,
    Missing,
}

/// One pass over the rows that are to be deleted or restored.
pub(crate) struct DeletePass {
    goal: Goal,
    plan: Plan,
    /// A row is deleted only if this covers it.
    scope: DeleteScope,
    rows: OldRows,
    /// What later instances had delivered when the rows were chosen.
    later: Option<Arc<LaterLoads>>,
    /// The positions among the rows of the batch that was begun last.
    batch: Range<u64>,
    /// The slot's number of commits before that batch.
    seq: u64,
    /// The most rows in a batch. It falls if deleted rows turn out to be wide.
    batch_rows: usize,
    /// How many rows this and earlier passes with its goal restore.
    restores: u64,
    /// Whether some row was left as it is, so that another pass must look at it.
    has_left_rows: bool,
    /// Why the database last refused to change a row.
    refusal: Option<String>,
}

/// Makes the next commit after the last chunk: one batch of deletes or restores, or the step's
/// completion.
pub(crate) fn next_commit(
    open: &OpenTable<'_>,
    pass: &mut Option<DeletePass>,
    progress: &Progress,
    turn: &mut dyn Turn,
) -> Result<Landed> {
    let (mut would_delete, first_goal) = (0, pass.as_ref().map_or(Goal::Orphans, |pass| pass.goal));
    for goal in [Goal::Orphans, Goal::Missing].into_iter().filter(|goal| *goal >= first_goal) {
        if pass.is_none() {
            *pass = DeletePass::plan(open, progress, goal)?;
        }
        while let Some(current) = pass.as_mut().filter(|_| !open.committer.is_rehearsal()) {
            let rows = current.next_batch(progress)?;
            if !rows.is_empty() {
                let landed = current.commit(open, &rows, turn);
                if let Err(Error::ChunkTooLarge(fitting)) = landed {
                    current.batch_rows = (fitting.min(rows.len()) / 2).max(1);
                    continue;
                }
                // A later instance has written meanwhile, so the rows must be chosen again.
                pass.take_if(|_| matches!(landed, Err(Error::RolledBack)));
                return landed;
            }
            // Another job deleted some rows first, or rows that are gone now stood in their way.
            let next =
                if current.has_left_rows { DeletePass::plan(open, progress, goal)? } else { None };
            let Some(next) = next else { break };
            current.check_progress(&next)?;
            *current = DeletePass { restores: current.restores, ..next };
        }
        if let Some(done) = pass.take() {
            would_delete += done.rows.deletes;
            done.note_restores(open);
        }
    }
    complete(open, would_delete, turn)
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

impl Goal {
    fn applies(self, open: &OpenTable<'_>) -> Result<bool> {
        let (cx, options) = (&open.committer.cx, &open.target.options);
        if open.target.key.is_empty() {
            return Ok(false);
        }
        Ok(match self {
            Self::Orphans => match cx.correction.map(|correction| correction.orphans) {
                None | Some(Some(Orphans::Keep)) => false,
                // `delete_missing` spares the rows outside its scope and those of later instances.
                Some(Some(Orphans::Delete)) => true,
                Some(None) => !options.delete_missing,
            },
            Self::Missing if options.delete_missing => {
                // A replay holds only the rejects, so nearly every row is missing from it.
                let instance = cx.instance.map(|id| cx.history.instance(id)).transpose()?.flatten();
                let link = instance.and_then(|instance| instance.link);
                link.is_none_or(|link| link.kind != LinkKind::Replays)
            }
            Self::Missing => false,
        })
    }
}

impl DeletePass {
    /// Chooses the rows for a pass. None if no row is to change.
    fn plan(open: &OpenTable<'_>, progress: &Progress, goal: Goal) -> Result<Option<Self>> {
        let (cx, options) = (&open.committer.cx, &open.target.options);
        if !goal.applies(open)? || !open.target.database.exists() {
            return Ok(None);
        }
        let target = open.target.database.read(|connection| open.target.again(connection))?;
        let table = target.table.clone().filter(|_| target.has_rows || goal == Goal::Orphans);
        let Some(table) = table else { return Ok(None) };
        let plan = Plan::of_key(open.planned_widening().unwrap_or(table), &target.key)?;
        let scope = DeleteScope::bind(options.scope.as_ref(), cx, &plan.table)?;
        let ((keys, key_count), later) = (input_keys(open, progress)?, open.later(&plan)?);
        let (rows, scope) = match (goal, &later) {
            (Goal::Missing, _) => {
                let input = sorted_keys(cx, keys, key_count)?;
                (missing_rows(open, &plan, &scope, input, later.as_deref(), progress)?, scope)
            }
            (Goal::Orphans, Some(later)) => {
                let (input, later) = ((open.opening.manifest, keys), || Ok(Arc::clone(later)));
                let (rows, yielded_to) = orphans::find(&target, cx, &plan, input, later, &scope)?;
                yielded_to.into_iter().for_each(|to| open.note_yielding(to));
                (rows, DeleteScope::ALL)
            }
            (Goal::Orphans, None) => return Ok(None),
        };
        Ok((rows.count > 0).then(|| Self {
            goal,
            plan,
            scope,
            restores: rows.count - rows.deletes,
            rows,
            later,
            batch: 0..0,
            seq: progress.seq,
            batch_rows: BATCH_ROWS,
            has_left_rows: false,
            refusal: None,
        }))
    }

    /// The rows for the commit after `progress`. They start where the last batch did, unless that has landed.
    fn next_batch(&mut self, progress: &Progress) -> Result<Vec<OldRow>> {
        let start = if progress.seq > self.seq { self.batch.end } else { self.batch.start };
        let (rows, end) = self.rows.batch(start, self.batch_rows)?;
        (self.batch, self.seq) = (start..end, progress.seq);
        Ok(rows)
    }

    /// Fails unless the next pass has fewer rows than this one had.
    fn check_progress(&self, next: &Self) -> Result<()> {
        if next.rows.count < self.rows.count {
            return Ok(());
        }
        let why = self.refusal.as_deref().unwrap_or("a trigger, rule or policy keeps them");
        let done = if next.restores == 0 { "deleted" } else { "restored" };
        let (name, rows) = (&self.plan.table.name, next.rows.examples());
        Err(Error::failed(format!("rows of {name} cannot be {done}, {rows}: {why}")))
    }

    fn note_restores(&self, open: &OpenTable<'_>) {
        let did = if open.committer.is_rehearsal() { "would restore" } else { "restored" };
        let (count, rows) = (self.restores, if self.restores == 1 { "row" } else { "rows" });
        if let Some(Correction { of, .. }) = open.committer.cx.correction.filter(|_| count > 0) {
            open.note(&format!(
                "{did} {count} {rows} that instance {of} had overwritten or deleted"
            ));
        }
    }

    fn commit(
        &mut self,
        open: &OpenTable<'_>,
        rows: &[OldRow],
        turn: &mut dyn Turn,
    ) -> Result<Landed> {
        open.committer.cx.stop.check()?;
        open.committer.commit(turn, |connection, bisector| {
            let memory_limit = MemoryLimit::for_records(rows.len());
            let outcome = Outcome { memory_limit, ..Outcome::default() };
            let mut batch = RestoreBatch { connection, deletion: self, rows, outcome };
            bisector.bisect(&mut batch, 0..rows.len())?;
            let RestoreBatch { connection, deletion, outcome, .. } = batch;
            open.confirm_later(deletion.later.as_ref(), connection).map(|()| outcome)
        })
    }
}

/// The keys of the whole input, and how many there must be. They come from the pin if this process made
/// it, and else from the history. For an incremental read they are all keys of the source, since a row
/// outside the increment is not missing.
fn input_keys<'a>(
    open: &'a OpenTable<'_>,
    progress: &Progress,
) -> Result<(Stream<'a, KeyBlock>, u64)> {
    let (cx, manifest, findings) =
        (&open.committer.cx, open.opening.manifest, open.opening.findings);
    if let Some(all) = pin::all_keys(cx, manifest, findings)? {
        return Ok((all.blocks(), all.count));
    }
    let blocks = match findings {
        Some(findings) => findings.key_blocks(),
        None => cx.history.key_blocks(own_visit(open, progress)?.stored.id, None),
    };
    Ok((blocks, manifest.records))
}

struct RestoreBatch<'a> {
    connection: &'a mut Connection,
    deletion: &'a mut DeletePass,
    rows: &'a [OldRow],
    outcome: Outcome,
}

impl Bisectable for RestoreBatch<'_> {
    fn connection(&mut self) -> &mut Connection {
        self.connection
    }

    fn attempt(&mut self, rows: Range<usize>) -> Result<()> {
        let DeletePass { plan, scope, has_left_rows, .. } = &mut *self.deletion;
        *has_left_rows |=
            !restore(self.connection, plan, scope, &self.rows[rows], &mut self.outcome)?;
        Ok(())
    }

    fn rejects(&self) -> bool {
        false
    }

    fn refuse(&mut self, row: usize, error: &Error) -> Result<()> {
        if source_of::<LeftScope>(error).is_some() {
            return Ok(());
        }
        let DeletePass { plan, restores, .. } = &*self.deletion;
        // Another row of this pass may be what stands in the way, or may have just been written to.
        if plan.table.references.is_empty() && *restores == 0 {
            let (key, name) = (key::texts(&self.rows[row].key).join(", "), &plan.table.name);
            let message = format!("cannot delete the row ({key}) of {name}: {error}");
            return Err(Error::failed(message));
        }
        (self.deletion.has_left_rows, self.deletion.refusal) = (true, Some(error.to_string()));
        Ok(())
    }
}
