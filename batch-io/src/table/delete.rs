//! What follows the last chunk: deleting missing rows or orphans, a batch in each transaction.
//!
//! Nothing of this is kept in the checkpoint. A restart works out again what is left to delete.

use std::ops::Range;

use batch_core::{
    Error, KeyBlock, Landed, Limit, LinkKind, Orphans, Outcome, Progress, Result, Stream, Turn,
};
use batch_repository::Connection;

use super::{
    batch::Rows,
    compare::as_kind,
    dialect::{self, Store},
    doomed::{self, Doomed},
    open::OpenTable,
    orphans,
    plan::Plan,
    review::check_decided,
    scope::DeleteScope,
    sieve::{Work, rehearsed},
    survey::Survey,
};
use crate::{key::Sorter, record::Grid};

const MAX_DELETES: Limit = Limit::Percent(10.0);

/// One pass over the rows that are to go.
pub(super) struct Deletion {
    plan: Plan,
    doomed: Doomed,
    /// The slot's when the pass began. Each commit since then has dealt with one batch.
    start: Progress,
    /// Why the database last refused to delete a row.
    refusal: Option<String>,
}

/// Makes the commit that follows `progress`.
pub(super) fn step(
    open: &OpenTable<'_>,
    pass: &mut Option<Deletion>,
    progress: &Progress,
    turn: &mut dyn Turn,
) -> Result<Landed> {
    loop {
        if let Some(deletion) = pass {
            let number = (progress.seq - deletion.start.seq) as usize;
            if let Some(keys) = deletion.doomed.batch(number, deletion.plan.key)? {
                return deletion.delete(open, &keys, turn);
            }
            if progress.counts.deleted - deletion.start.counts.deleted == deletion.doomed.count {
                return complete(open, 0, turn);
            }
        }
        // Rows were left: another job deleted them first, or others that are gone now referred to them.
        let Some(next) = Deletion::plan(open, progress)? else { return complete(open, 0, turn) };
        open.check_no_later_writer("delete", None)?;
        if open.committer.lease.is_none() {
            return complete(open, next.doomed.count, turn);
        }
        if let Some(last) = pass.as_ref().filter(|last| last.start.counts == progress.counts) {
            let why = last.refusal.as_deref().unwrap_or("a trigger, rule or policy keeps them");
            let (name, rows) = (&open.survey.name, next.doomed.examples());
            return Err(Error::failed(format!("rows of {name} cannot be deleted, {rows}: {why}")));
        }
        *pass = Some(next);
    }
}

pub(super) fn complete(
    open: &OpenTable<'_>,
    would_delete: u64,
    turn: &mut dyn Turn,
) -> Result<Landed> {
    match open.committer.lease {
        Some(_) => open.committer.commit(turn, |_, _| Ok(Outcome::finished())),
        None => rehearsed(turn, Outcome { deleted: would_delete, ..Outcome::finished() }),
    }
}

impl Deletion {
    /// Nothing if no row is to go.
    fn plan(open: &OpenTable<'_>, progress: &Progress) -> Result<Option<Self>> {
        let (cx, options) = (&open.committer.cx, open.survey.options);
        let has_orphans = cx.correction.is_some_and(|it| it.orphans != Some(Orphans::Keep));
        if !(options.delete_missing || has_orphans)
            || open.survey.key.is_empty()
            || !open.survey.database.exists()
        {
            return Ok(None);
        }
        // A replay holds only the rejects, so nearly every row is missing from it.
        let instance = cx.instance.map(|id| cx.history.instance(id)).transpose()?.flatten();
        if instance.and_then(|it| it.link).is_some_and(|link| link.kind == LinkKind::Replays) {
            return Ok(None);
        }
        let survey = open.survey.database.read(|connection| open.survey.again(connection))?;
        let Some(table) = survey.table.clone().filter(|_| survey.has_rows) else { return Ok(None) };
        let table = open.planned_widening().unwrap_or(table);
        let plan = Plan::of_key(table, &survey.key)?;
        let blocks = key_blocks(open, progress)?;
        let doomed = if options.delete_missing {
            missing(open, &survey, &plan, blocks, progress)?
        } else {
            let orphans = orphans::find(&survey, cx, open.opening.manifest, blocks)?;
            check_decided(&survey, cx, &orphans).map(|()| orphans)?
        };
        Ok((doomed.count > 0).then(|| Self {
            plan,
            doomed,
            start: progress.clone(),
            refusal: None,
        }))
    }

    fn delete(&mut self, open: &OpenTable<'_>, keys: &Grid, turn: &mut dyn Turn) -> Result<Landed> {
        open.committer.cx.stop.check()?;
        open.check_no_later_writer("delete", None)?;
        open.committer.commit(turn, |connection, sieve| {
            let store = dialect::of(connection).store(connection);
            let mut batch = Batch { store, deletion: self, keys, outcome: Outcome::default() };
            sieve.sift(&mut batch, 0..keys.len())?;
            Ok(batch.outcome)
        })
    }
}

/// The input's keys: from the pin if this process made it, and else from the history.
fn key_blocks<'a>(open: &'a OpenTable<'_>, progress: &Progress) -> Result<Stream<'a, KeyBlock>> {
    if let Some(findings) = open.opening.findings {
        return Ok(findings.key_blocks());
    }
    let cx = &open.committer.cx;
    let visits = cx.instance.map(|id| cx.history.visits(id)).transpose()?.unwrap_or_default();
    let manifest = visits.iter().find(|it| it.id == progress.slot.visit).and_then(|it| it.manifest);
    let manifest = manifest.ok_or_else(|| Error::failed("the history lacks the input's keys"))?;
    Ok(cx.history.key_blocks(manifest, None))
}

fn missing(
    open: &OpenTable<'_>,
    survey: &Survey<'_>,
    plan: &Plan,
    blocks: Stream<'_, KeyBlock>,
    progress: &Progress,
) -> Result<Doomed> {
    let cx = &open.committer.cx;
    let (mut input, mut keys) = (Sorter::new(&cx.work_dir), 0);
    doomed::each_whole_key(blocks, |key| {
        keys += 1;
        input.push(key, &[])
    })?;
    if keys != open.opening.manifest.records {
        return Err(Error::failed("the input's keys are not all known, so no row is deleted"));
    }
    let input = input.finish()?;
    let scope = DeleteScope::bind(survey.options.scope.as_ref(), cx, &plan.table)?;
    let (doomed, stored) =
        survey.database.read(|connection| doomed::missing(connection, cx, plan, &scope, &input))?;
    // Counted as if no row had been inserted or deleted yet, so that a restart judges the same.
    let inserted = if open.committer.lease.is_some() { progress } else { open.opening.progress };
    let (deleted, inserted) = (progress.counts.deleted, inserted.counts.inserted);
    let (before, deletes) = ((stored + deleted).saturating_sub(inserted), doomed.count + deleted);
    let limit = survey.options.max_deletes.unwrap_or(MAX_DELETES);
    if doomed.count > 0 && deletes > limit.allowed(before.max(deletes)) {
        let (name, rows) = (&survey.name, doomed.examples());
        return Err(Error::failed(format!(
            "the input lacks more of the {before} rows of {name} than the {limit} that may be deleted: {rows}"
        ))
        .with_hint(format!("if the input is whole, launch again with --max-deletes {deletes}")));
    }
    Ok(doomed)
}

struct Batch<'a> {
    store: Box<dyn Store + 'a>,
    deletion: &'a mut Deletion,
    keys: &'a Grid,
    outcome: Outcome,
}

impl Work for Batch<'_> {
    fn connection(&mut self) -> &mut Connection {
        self.store.connection()
    }

    fn attempt(&mut self, rows: Range<usize>) -> Result<()> {
        let (plan, numbers) = (&self.deletion.plan, rows.collect::<Vec<_>>());
        let gone = self.store.delete(plan, Rows { grid: self.keys, numbers: &numbers })?;
        // What is recorded below must not be undone.
        self.store.connection().check_deferred()?;
        let columns = &plan.table.columns;
        let key = plan.key_columns().iter();
        let key: Vec<_> =
            key.filter_map(|part| columns.iter().position(|it| it.name == part.name)).collect();
        for row in 0..gone.len() {
            let text = |at: usize| as_kind(columns[at].kind, &gone.cell(row, at)).to_text();
            let key: Vec<_> = key.iter().filter_map(|at| text(*at)).collect();
            let values =
                columns.iter().enumerate().map(|(at, column)| (&*column.name, text(at), None));
            self.outcome.changes.push_row(None, &key, values);
        }
        self.outcome.deleted += gone.len() as u64;
        Ok(())
    }

    fn rejects(&self) -> bool {
        false
    }

    fn refuse(&mut self, row: usize, reason: String) -> Result<()> {
        let plan = &self.deletion.plan;
        if plan.table.references.is_empty() {
            let (key, name) = (plan.key_texts(self.keys, row).join(", "), &plan.table.name);
            return Err(Error::failed(format!(
                "cannot delete the row ({key}) of {name}: {reason}"
            )));
        }
        self.deletion.refusal = Some(reason);
        Ok(())
    }
}
