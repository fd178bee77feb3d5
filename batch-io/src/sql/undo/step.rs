//! The step that undoes the writes to one table, in one transaction.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{Mutex, PoisonError},
};

use batch_core::{
    Context, Error, Result, Source, Target,
    connector::{
        Chunk, ChunkSize, Comparison, Input, Notice, Opening, Outcome, Pinned, Reader,
        Requirements, Sink, Staged,
    },
    ledger::Manifest,
    schema::Field,
    store::{Commit, Landed, Lease, Progress, Slot, Turn, Undone},
};
use batch_repository::Connection;

use super::{
    OnChangedRows, Undo, WrittenTable, cannot_undo,
    reversal::{Conflicts, Reversal, UndoPreview, referred_to},
};
use crate::{
    Row,
    key::{TableKey, form_digest},
    sql::{
        delete::{Batches, OldRow, OldRows, Referrers, Restorer},
        dialect::{Plan, TableLock},
        later::{DeleteScope, LaterLoads},
        prepare::TargetTable,
        write::{Bisectable, Committer},
    },
};

/// The most values that one batch deletes or restores.
const BATCH_VALUES: usize = 100_000;

/// The undo of one table. It is both the source and the target of a chunk step, which has no records.
#[derive(Clone)]
pub struct UndoStep {
    pub(super) undo: Undo,
    pub(super) table: usize,
}

impl UndoStep {
    /// The name of the step that it takes back. If several wrote to the table, it is the last one's.
    pub fn name(&self) -> &str {
        &self.written().steps[0]
    }

    fn written(&self) -> &WrittenTable {
        &self.undo.tables[self.table]
    }

    /// Calls `then` with this table's reversal. The first step to ask checks those of all later steps too,
    /// so that a conflict anywhere is found before anything is written.
    fn with_reversal<T>(
        &self,
        cx: &Context,
        then: impl FnOnce(&mut HashMap<usize, Reversal>) -> T,
    ) -> Result<T> {
        let mut checked = self.undo.checked();
        if !checked.contains_key(&self.table) {
            *checked = (self.table..).zip(self.undo.checked_reversals(cx, self.table)?).collect();
        }
        Ok(then(&mut checked))
    }

    fn take_reversal(&self, cx: &Context) -> Result<Reversal> {
        self.with_reversal(cx, |checked| {
            checked.remove(&self.table).expect("it has just been made")
        })
    }
}

impl Input for UndoStep {
    fn pin(&self, cx: &Context, requirements: &Requirements) -> Result<Option<Pinned>> {
        // An undo pins no keys, so its ledger is searched by the table's key.
        let key = requirements.key.clone();
        let key_form =
            form_digest(&serde_json::json!(["undo", TableKey::of(&requirements.detail)?]));
        let source = format!("the ledger of instance {}", self.undo.instance.id);
        let mut manifest = Manifest { source, key, key_form, ..Manifest::default() };
        self.with_reversal(cx, |checked| {
            Undone::store(&checked[&self.table].visits, &mut manifest.detail)
        })??;
        Ok(Some(Pinned { manifest, findings: Box::new(()) }))
    }

    fn compare(&self, _: &Context, _: &Manifest) -> Result<Comparison> {
        Ok(Comparison::Same)
    }

    fn may_need_release(&self) -> bool {
        false
    }
}

impl Source for UndoStep {
    type Item = ();

    fn open<'a>(&'a self, _: &Context, _: &Opening<'a>) -> Result<Box<dyn Reader<()> + 'a>> {
        Ok(Box::new(NoRecords))
    }
}

struct NoRecords;

impl Reader<()> for NoRecords {
    fn read(&mut self, _: ChunkSize) -> Result<Option<Chunk<()>>> {
        Ok(None)
    }
}

impl Target<()> for UndoStep {
    fn requirements(&self, cx: &Context) -> Result<Requirements> {
        let mut target = self.written().target.clone();
        // The pin refuses a table that is gone, and says what that means for the undo.
        target.options.create = true;
        Target::<Row>::requirements(&target, cx)
    }

    fn is_atomic(&self) -> bool {
        true
    }

    fn fence(&self, cx: &Context, lease: &Lease, slot: Slot, seq: u64) -> Result<Option<Commit>> {
        self.written().target.database.fence(cx, lease, slot, seq)
    }

    fn open<'a>(
        &'a self,
        cx: &Context,
        lease: &Lease,
        _: &Opening<'a>,
        _: &[Field],
    ) -> Result<Box<dyn Sink<()> + 'a>> {
        let id = self.undo.instance.id;
        if cx.history.instance(id)?.is_some_and(|instance| !instance.is_final()) {
            return Err(cannot_undo(
                id,
                "it could still be restarted, so it must be abandoned first",
            ));
        }
        let Reversal { target, plan, rows, conflicts, later, referrers, .. } =
            self.take_reversal(cx)?;
        let committer = Committer::new(&target.database.atomic(), cx, Some(lease));
        let restores = rows.count - rows.deletes;
        let pass = Pass { waiting: Some(rows), batches: None, refused: Refused::new(cx) };
        let (undo, cascading, pass) = (&self.undo, referrers.cascading(), Mutex::new(pass));
        Ok(Box::new(Undoing {
            undo,
            committer,
            target,
            plan,
            later,
            cascading,
            restores,
            conflicts,
            pass,
        }))
    }

    fn rehearse<'a>(
        &'a self,
        cx: &Context,
        _: &Opening<'a>,
        _: &[Field],
    ) -> Result<Option<Box<dyn Sink<()> + 'a>>> {
        let reversal = self.take_reversal(cx)?;
        let preview = reversal.preview()?;
        note(cx, &preview, &reversal.conflicts, ["would restore", "would leave"]);
        Ok(Some(Box::new(preview)))
    }
}

/// Says in the summary what is restored, and which keys are left alone.
fn note(cx: &Context, preview: &UndoPreview, conflicts: &Conflicts, [restore, leave]: [&str; 2]) {
    let (table, rows) = (&preview.table, if preview.restores == 1 { "row" } else { "rows" });
    let restored =
        (preview.restores > 0).then(|| format!("{restore} {} {rows} of {table}", preview.restores));
    let left =
        (conflicts.count > 0).then(|| format!("{leave} {} of {table} alone", conflicts.keys()));
    let each = conflicts.lines().into_iter().map(|line| format!("in conflict: {line}"));
    restored.into_iter().chain(left).chain(each).for_each(|note| cx.notify(Notice::Note(&note)));
}

fn no_chunks<'s>() -> Result<Box<dyn Staged + 's>> {
    Err(Error::failed("an undo takes no records"))
}

/// A dry run.
impl Sink<()> for UndoPreview {
    fn stage<'s>(&'s self, _: Chunk<()>) -> Result<Box<dyn Staged + 's>>
    where
        (): 's,
    {
        no_chunks()
    }

    fn finish(&self, _: &Progress, turn: &mut dyn Turn) -> Result<Landed> {
        turn.record(Outcome { deleted: self.deletes, ..Outcome::finished() })
    }
}

struct Undoing<'a> {
    undo: &'a Undo,
    committer: Committer,
    target: TargetTable,
    plan: Plan,
    later: LaterLoads,
    cascading: Referrers,
    restores: u64,
    /// The conflicts that were found before the transaction.
    conflicts: Conflicts,
    pass: Mutex<Pass>,
}

/// One pass over the rows. A row that is refused goes to the next, since another may have stood in its way.
struct Pass {
    /// The rows, until the transaction has begun.
    waiting: Option<OldRows>,
    batches: Option<Batches>,
    refused: Refused,
}

struct Refused {
    rows: OldRows,
    reasons: Conflicts,
}

impl Refused {
    fn new(cx: &Context) -> Self {
        Self { rows: OldRows::new(cx), reasons: Conflicts::default() }
    }
}

impl Sink<()> for Undoing<'_> {
    fn stage<'s>(&'s self, _: Chunk<()>) -> Result<Box<dyn Staged + 's>>
    where
        (): 's,
    {
        no_chunks()
    }

    fn is_ready(&self) -> bool {
        self.pass.lock().unwrap_or_else(PoisonError::into_inner).waiting.is_none()
    }

    fn get_ready(&self, progress: &Progress, turn: &mut dyn Turn) -> Result<Landed> {
        let mut pass = self.pass.lock().unwrap_or_else(PoisonError::into_inner);
        pass.batches = pass.waiting.take().map(|rows| self.batches(rows, progress));
        let (dialect, table) = (self.target.dialect(), &self.plan.table);
        self.committer.commit(turn, |connection, _| {
            if self.cascading.first_table().is_some() {
                dialect.lock(connection, table, TableLock::WritesAndReferences)?;
            }
            if !table.references.is_empty() {
                dialect.defer_references(connection)?;
            }
            Ok(Outcome::default())
        })
    }

    fn finish(&self, progress: &Progress, turn: &mut dyn Turn) -> Result<Landed> {
        let Pass { batches, refused, .. } =
            &mut *self.pass.lock().unwrap_or_else(PoisonError::into_inner);
        while let Some(current) = batches {
            if let Some(landed) = current
                .commit_next(progress, |rows, outcome| self.commit(rows, outcome, refused, turn))?
            {
                return Ok(landed);
            }
            let has_come_further = (1..current.rows.count).contains(&refused.rows.count);
            *batches = has_come_further.then(|| {
                self.batches(
                    std::mem::replace(refused, Refused::new(&self.committer.cx)).rows,
                    progress,
                )
            });
        }
        self.complete(refused, progress, turn)
    }
}

impl Undoing<'_> {
    fn batches(&self, rows: OldRows, progress: &Progress) -> Batches {
        Batches::new(rows, BATCH_VALUES.div_ceil(self.plan.table.columns.len()), progress)
    }

    fn commit(
        &self,
        rows: &[OldRow],
        outcome: &Outcome,
        refused: &mut Refused,
        turn: &mut dyn Turn,
    ) -> Result<Landed> {
        let mut reasons = Vec::new();
        let landed = self.committer.commit(turn, |connection, bisector| {
            reasons.clear();
            let mut batch = UndoBatch {
                connection,
                undoing: self,
                rows,
                outcome: outcome.clone(),
                reasons: &mut reasons,
            };
            bisector.bisect(&mut batch, 0..rows.len()).map(|()| batch.outcome)
        })?;
        for (row, reason) in reasons {
            refused.rows.push(&rows[row])?;
            refused.reasons.push(&rows[row].key, reason);
        }
        Ok(landed)
    }

    /// Commits the transaction, unless rows have come into conflict since the undo was checked.
    fn complete(
        &self,
        Refused { rows, reasons }: &Refused,
        progress: &Progress,
        turn: &mut dyn Turn,
    ) -> Result<Landed> {
        let (cx, mut conflicts) = (&self.committer.cx, self.conflicts.clone());
        conflicts.append(reasons.clone());
        let preview = UndoPreview {
            table: self.target.name.to_string(),
            deletes: progress.counts.deleted,
            restores: self.restores - (rows.count - rows.deletes),
            conflicts: conflicts.count,
            listed: Vec::new(),
        };
        if conflicts.count > 0 && self.undo.on_changed == OnChangedRows::Refuse {
            return Err(conflicts.refusal(self.undo.instance.id, &preview));
        }
        let landed = self.committer.commit(turn, |connection, _| {
            let table = (&self.committer.database, &self.target.destination());
            // Another instance has written meanwhile, so the step starts over and looks at that one too.
            self.later
                .is_current(cx, table, connection)?
                .then(Outcome::finished)
                .ok_or(Error::RolledBack)
        })?;
        note(cx, &preview, &conflicts, ["restored", "left"]);
        Ok(landed)
    }
}

struct UndoBatch<'a> {
    connection: &'a mut Connection,
    undoing: &'a Undoing<'a>,
    rows: &'a [OldRow],
    outcome: Outcome,
    /// The positions of the rows that were refused, each with the reason.
    reasons: &'a mut Vec<(usize, String)>,
}

impl Bisectable for UndoBatch<'_> {
    fn connection(&mut self) -> &mut Connection {
        self.connection
    }

    fn attempt(&mut self, rows: Range<usize>) -> Result<()> {
        let (Undoing { committer, plan, cascading, .. }, rows) = (self.undoing, &self.rows[rows]);
        if let Some(table) = cascading.first_referring(self.connection, plan, rows)? {
            return Err(Error::bad_record(referred_to(&table)));
        }
        let restorer = Restorer { committer, plan, scope: &DeleteScope::ALL };
        restorer.restore(self.connection, rows, &mut self.outcome).map(drop)
    }

    fn rejects(&self) -> bool {
        false
    }

    fn refuse(&mut self, row: usize, error: &Error) -> Result<()> {
        self.reasons.push((row, error.to_string()));
        Ok(())
    }
}
