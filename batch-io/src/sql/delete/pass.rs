//! One pass over the rows that a step with a key is to delete or restore.

use std::{ops::Range, sync::Arc};

use batch_core::{
    Error, LinkKind, Result,
    connector::{Correction, Orphans, Outcome},
    ledger::KeyBlock,
    store::{Landed, Progress, Stream, Turn},
};
use batch_repository::Connection;

use super::{
    delete_set::{Missing, Timing, missing_rows, own_visit, sorted_keys},
    old_rows::{BATCH_ROWS, Batches, OldRow},
    orphans,
    referrers::{CASCADED, Referrers},
    restore::{LeftScope, Restorer},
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
pub(super) enum Goal {
    Orphans,
    Missing,
}

pub(super) struct DeletePass {
    pub(super) goal: Goal,
    plan: Plan,
    /// A row is deleted only if this covers it.
    scope: DeleteScope,
    pub(super) batches: Batches,
    /// What later instances had delivered when the rows were chosen.
    later: Option<Arc<LaterLoads>>,
    /// The foreign keys along which a delete cascades.
    cascading: Referrers,
    /// How many rows the scope had before the step, if the pass is for missing rows.
    pub(super) rows_before: Option<u64>,
    /// How many rows this and earlier passes with its goal restore.
    pub(super) restores: u64,
    /// Whether some row was left as it is, so that another pass must look at it.
    pub(super) has_left_rows: bool,
    /// Why the database last refused to change a row.
    refusal: Option<String>,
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
    pub(super) fn plan(
        open: &OpenTable<'_>,
        progress: &Progress,
        goal: Goal,
        timing: Timing,
    ) -> Result<Option<Self>> {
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
        let (rows, rows_before, scope) = match (goal, &later) {
            (Goal::Missing, _) => {
                let input = sorted_keys(cx, keys, key_count)?;
                let Missing { rows, rows_before } = missing_rows(
                    open,
                    (&plan, &scope),
                    input,
                    later.as_deref(),
                    (progress, timing),
                )?;
                (rows, Some(rows_before), scope)
            }
            (Goal::Orphans, Some(later)) => {
                let (input, later) = ((open.opening.manifest, keys), || Ok(Arc::clone(later)));
                let (rows, yielded_to) = orphans::find(&target, cx, &plan, input, later, &scope)?;
                yielded_to.into_iter().for_each(|to| open.note_yielding(to));
                (rows, None, DeleteScope::ALL)
            }
            (Goal::Orphans, None) => return Ok(None),
        };
        if rows.count == 0 {
            return Ok(None);
        }
        let referrers =
            target.database.read(|connection| Referrers::of(connection, &plan.table))?;
        Ok(Some(Self {
            goal,
            plan,
            scope,
            restores: rows.count - rows.deletes,
            batches: Batches::new(rows, BATCH_ROWS, progress),
            later,
            cascading: referrers.cascading(),
            rows_before,
            has_left_rows: false,
            refusal: None,
        }))
    }

    /// Fails unless the next pass has fewer rows than this one had.
    pub(super) fn check_progress(&self, next: &Self) -> Result<()> {
        if next.batches.rows.count < self.batches.rows.count {
            return Ok(());
        }
        let why = self.refusal.as_deref().unwrap_or("a trigger, rule or policy keeps them");
        let done = if next.restores == 0 { "deleted" } else { "restored" };
        let (name, rows) = (&self.plan.table.name, next.batches.rows.examples());
        Err(Error::failed(format!("rows of {name} cannot be {done}, {rows}: {why}")))
    }

    pub(super) fn note_restores(&self, open: &OpenTable<'_>) {
        let did = if open.committer.is_rehearsal() { "would restore" } else { "restored" };
        let (count, rows) = (self.restores, if self.restores == 1 { "row" } else { "rows" });
        if let Some(Correction { of, .. }) = open.committer.cx.correction.filter(|_| count > 0) {
            open.note(&format!(
                "{did} {count} {rows} that instance {of} had overwritten or deleted"
            ));
        }
    }

    /// Commits the next batch of rows, if there is one.
    pub(super) fn commit_next(
        &mut self,
        open: &OpenTable<'_>,
        progress: &Progress,
        turn: &mut dyn Turn,
    ) -> Result<Option<Landed>> {
        let Self {
            plan, scope, batches, later, cascading, restores, has_left_rows, refusal, ..
        } = self;
        batches.commit_next(progress, |rows, outcome| {
            open.committer.cx.stop.check()?;
            open.committer.commit(turn, |connection, bisector| {
                let mut outcome = outcome.clone();
                // The ledger will lack the rows that the delete takes along, so no undo can bring them back.
                if let Some(table) = cascading.first_referring(connection, plan, rows)? {
                    outcome.checkpoint.put(CASCADED, table)?;
                }
                let restorer = Restorer { committer: &open.committer, plan, scope };
                let may_free_rows = *restores > 0 || !plan.table.references.is_empty();
                let mut batch = RestoreBatch {
                    connection,
                    restorer,
                    rows,
                    outcome,
                    may_free_rows,
                    has_left_rows,
                    refusal,
                };
                bisector.bisect(&mut batch, 0..rows.len())?;
                let RestoreBatch { connection, outcome, .. } = batch;
                open.confirm_later(later.as_ref(), connection).map(|()| outcome)
            })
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
    restorer: Restorer<'a>,
    rows: &'a [OldRow],
    outcome: Outcome,
    /// Whether another row of the pass may be what stands in the way of one that is refused.
    may_free_rows: bool,
    has_left_rows: &'a mut bool,
    refusal: &'a mut Option<String>,
}

impl Bisectable for RestoreBatch<'_> {
    fn connection(&mut self) -> &mut Connection {
        self.connection
    }

    fn attempt(&mut self, rows: Range<usize>) -> Result<()> {
        *self.has_left_rows |=
            !self.restorer.restore(self.connection, &self.rows[rows], &mut self.outcome)?;
        Ok(())
    }

    fn rejects(&self) -> bool {
        false
    }

    fn refuse(&mut self, row: usize, error: &Error) -> Result<()> {
        if source_of::<LeftScope>(error).is_some() {
            return Ok(());
        }
        if !self.may_free_rows {
            let (key, name) =
                (key::texts(&self.rows[row].key).join(", "), &self.restorer.plan.table.name);
            let message = format!("cannot delete the row ({key}) of {name}: {error}");
            return Err(Error::failed(message));
        }
        (*self.has_left_rows, *self.refusal) = (true, Some(error.to_string()));
        Ok(())
    }
}
