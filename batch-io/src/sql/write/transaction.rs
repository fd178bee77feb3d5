//! One chunk's transaction: classify its rows, write them, and record what that did.

use std::ops::Range;

use batch_core::{
    Error, Result,
    connector::{Outcome, Preview, Staged},
    ledger::Fate,
    store::{Landed, Turn},
};
use batch_repository::Connection;

use super::{
    apply::WriteKind,
    bisect::{Bisectable, Bisector, Committer},
    classify::{Action, BatchWrite, ChangedValue},
    normalize::Normalizing,
    open::OpenTable,
    stage::{Batch, ChunkOutcome},
};
use crate::sql::{
    dialect::{Plan, RowsDropped, Store, open_store, source_of},
    later::{Protection, WRITTEN_COLUMNS},
    prepare::altered,
};

/// A chunk's rows for one table or several, ready to write.
pub(crate) struct StagedRows<'s> {
    /// The first table, whose committer serves them all.
    pub(crate) first: &'s OpenTable<'s>,
    pub(crate) batches: Vec<Batch<'s>>,
    pub(crate) chunk: ChunkOutcome,
}

impl Staged for StagedRows<'_> {
    fn write(&mut self, turn: &mut dyn Turn) -> Result<Landed> {
        let committer = &self.first.committer;
        if committer.is_rehearsal() && !committer.database.exists() {
            return turn.record(self.chunk.outcome.clone());
        }
        let was_one_by_one = committer.one_by_one.get();
        let mut landed = self.commit(turn);
        if landed.is_err() && committer.one_by_one.get() != was_one_by_one {
            landed = self.commit(turn);
        }
        landed.map_err(|error| match error {
            Error::Failed(_) if !committer.is_rehearsal() => self.altered_since().unwrap_or(error),
            _ => error,
        })
    }

    fn preview(&self, records: usize) -> Preview {
        let Some(Batch { plan, grid, .. }) = self.batches.first() else {
            return Preview::default();
        };
        let shown: Vec<_> =
            plan.table.columns.iter().filter_map(|column| plan.position(&column.name)).collect();
        let row = |row| shown.iter().map(|at| grid.cell(row, *at).to_text()).collect();
        Preview {
            columns: shown.iter().map(|at| plan.columns[*at].name.clone()).collect(),
            rows: (0..grid.len().min(records)).map(row).collect(),
        }
    }
}

fn alteration(store: &mut dyn Store, plan: &Plan) -> Result<Option<Error>> {
    Ok(store.altered_column(plan)?.map(|column| altered(&column.name, &plan.table.name)))
}

impl StagedRows<'_> {
    fn commit(&mut self, turn: &mut dyn Turn) -> Result<Landed> {
        let (committer, segments) = (&self.first.committer, self.segments());
        self.find_protections()?;
        committer.commit(turn, |connection, bisector| {
            let mut load = ChunkWrite {
                store: open_store(connection),
                parts: self.batches.iter_mut().map(BatchWrite::new).collect(),
                chunk: self.chunk.clone(),
                committer,
                last: (0, WriteKind::Insert),
            };
            segments.iter().try_for_each(|records| load.run(bisector, records))?;
            if committer.is_rehearsal() {
                return load.record();
            }
            for part in &load.parts {
                alteration(&mut *load.store, part.batch.plan)?.map_or(Ok(()), Err)?;
            }
            if !bisector.has_given_up() {
                load.advance_sequences()?;
            }
            for BatchWrite { batch, .. } in &load.parts {
                batch.table.confirm_later(batch.later.as_ref(), load.store.connection())?;
            }
            load.record()
        })
    }

    /// Finds what each row must leave alone for later instances. The ledger knows a record only by its
    /// first table's key, so its rows in other tables are left alone whenever its first row is.
    fn find_protections(&mut self) -> Result<()> {
        for batch in &mut self.batches {
            batch.later = batch.table.later(batch.plan)?;
            let protections =
                batch.later.as_ref().map(|later| later.protections(batch.plan, &batch.grid));
            batch.protections = protections.transpose()?.unwrap_or_default();
        }
        let Some((first, others)) = self.batches.split_first_mut() else { return Ok(()) };
        if first.protections.is_empty() || first.plan.newer.is_some() {
            return Ok(());
        }
        for batch in others {
            batch.protections.resize(batch.records.len(), None);
            for (protection, record) in batch.protections.iter_mut().zip(&batch.records) {
                if let Ok(row) = first.records.binary_search(record)
                    && let Some(Protection { by, .. }) = first.protections[row]
                {
                    *protection =
                        Some(Protection { by, columns: (0..batch.plan.columns.len()).collect() });
                }
            }
        }
        Ok(())
    }

    /// The error for an altered column, if there is one. Such a column can fail a transaction in
    /// many ways before its type is checked.
    fn altered_since(&self) -> Option<Error> {
        let found = self.first.committer.database.read(|connection| {
            let mut store = open_store(connection);
            let mut plans = self.batches.iter().map(|batch| batch.plan);
            plans.find_map(|plan| alteration(&mut *store, plan).transpose()).transpose()
        });
        found.ok().flatten()
    }

    /// Ranges of records in which no key repeats. A repeated key must find the earlier record
    /// already written.
    fn segments(&self) -> Vec<Range<usize>> {
        let mut repeats: Vec<_> = self.batches.iter().flat_map(|batch| &batch.repeats).collect();
        repeats.sort_unstable();
        let (mut segments, mut start) = (Vec::new(), 0);
        for &(record, earlier) in repeats {
            if earlier as usize >= start {
                segments.push(start..record as usize);
                start = record as usize;
            }
        }
        segments.push(start..self.chunk.outcome.fates.len());
        segments
    }
}

/// A chunk's batches within one transaction.
struct ChunkWrite<'a, 'p> {
    store: Box<dyn Store + 'a>,
    parts: Vec<BatchWrite<'a, 'p>>,
    chunk: ChunkOutcome,
    committer: &'a Committer,
    /// The batch and the kind of write that were begun last.
    last: (usize, WriteKind),
}

impl ChunkWrite<'_, '_> {
    fn run(&mut self, bisector: &mut Bisector<'_>, records: &Range<usize>) -> Result<()> {
        let (store, chunk) = (&mut *self.store, &mut self.chunk);
        for part in &mut self.parts {
            if part.batch.plan.server_parsed().next().is_some() {
                let mut normalizing = Normalizing { store, batch: part.batch, chunk };
                bisector.bisect(&mut normalizing, records.clone())?;
            }
            if part.needs_lookup() && !self.committer.one_by_one.get() && !bisector.has_given_up() {
                part.classify(store, records, chunk)?;
            }
        }
        bisector.bisect(self, records.clone())
    }

    /// Carries out the actions of these records, table by table.
    fn apply(&mut self, records: &Range<usize>) -> Result<()> {
        for (at, part) in self.parts.iter().enumerate() {
            self.last.0 = at;
            let rows = part.batch.rows_of(records, &self.chunk);
            part.apply(&mut *self.store, &rows, &mut self.last.1)?;
        }
        Ok(())
    }

    /// Writes records together to tables with triggers.
    ///
    /// A trigger that uses its own table may see the rows of later records, or change a row that one
    /// of them was already compared with. So if a trigger names its table, or the tables get more
    /// writes than ours, this fails and sets `one_by_one`, and the chunk is written again.
    fn apply_watching_triggers(&mut self, records: &Range<usize>) -> Result<()> {
        let is_named = self.parts.iter().any(|part| part.batch.plan.table.flags.named_by_triggers);
        if !is_named && let Some(before) = self.rows_written()? {
            let writes = |part: &BatchWrite<'_, '_>| {
                let rows = part.batch.rows_of(records, &self.chunk);
                rows.into_iter().filter(|row| part.actions[*row].writes()).count() as u64
            };
            let expected = before + self.parts.iter().map(writes).sum::<u64>();
            let is_undisturbed = match self.apply(records) {
                Ok(()) => self.rows_written()? == Some(expected),
                Err(error) if self.store.is_trigger_clash(&error) => false,
                Err(error) => return Err(error),
            };
            if is_undisturbed {
                return self.read_back(records);
            }
        }
        self.committer.one_by_one.set(true);
        Err(Error::failed("a trigger may use the table that is being loaded"))
    }

    /// Compares each record with the tables as the records before it have left them, and writes it.
    fn apply_one_by_one(&mut self, records: Range<usize>) -> Result<()> {
        for record in records.map(|record| record..record + 1) {
            for part in &mut self.parts {
                part.classify(&mut *self.store, &record, &mut self.chunk)?;
            }
            self.apply(&record)?;
            self.read_back(&record)?;
        }
        Ok(())
    }

    fn rows_written(&mut self) -> Result<Option<u64>> {
        self.parts.iter().map(|part| self.store.rows_written(part.batch.plan)).sum()
    }

    fn read_back(&mut self, records: &Range<usize>) -> Result<()> {
        self.parts.iter_mut().try_for_each(|part| {
            let rows = part.batch.rows_of(records, &self.chunk);
            part.read_back(&mut *self.store, rows)
        })
    }

    /// This comes before the commit, so that no crash leaves a sequence behind the committed rows,
    /// and after the writes, so that the values of rejected records use up no sequence.
    fn advance_sequences(&mut self) -> Result<()> {
        self.parts.iter().try_for_each(|part| {
            let stored_rows = || {
                let mut rows =
                    part.batch.rows_of(&(0..self.chunk.outcome.fates.len()), &self.chunk);
                rows.retain(|row| !matches!(part.actions[*row], Action::Kept));
                rows
            };
            self.store.advance_sequences(part.batch.plan, &stored_rows, &part.batch.grid)
        })
    }

    /// Records the fates and the overwritten values. A record gets the fate of its first row. If
    /// that row did not change and another did, the record counts as updated.
    fn record(self) -> Result<Outcome> {
        let (parts, mut outcome) = (self.parts, self.chunk.outcome);
        let mut has_fate = vec![false; outcome.fates.len()];
        if let Some(plan) = parts.first().map(|part| part.batch.plan).filter(|plan| plan.key > 0) {
            let columns: Vec<_> = plan.columns.iter().map(|column| &column.name).collect();
            outcome.checkpoint.put(WRITTEN_COLUMNS, columns)?;
        }
        for mut part in parts {
            let Batch { table, plan, grid, records, .. } = &*part.batch;
            let names: Vec<_> =
                plan.columns.iter().map(|column| table.in_ledger(&column.name)).collect();
            for (row, action) in part.actions.into_iter().enumerate() {
                let record = records[row] as usize;
                let fate = match (outcome.fates[record], &action) {
                    (Fate::Rejected, _) | (_, Action::Rejected) => continue,
                    (_, Action::Insert) => Fate::Inserted,
                    (_, Action::Update(_)) => Fate::Updated,
                    (_, Action::Unchanged) => Fate::Unchanged,
                    (_, Action::Kept) => Fate::Kept,
                };
                let had_fate = std::mem::replace(&mut has_fate[record], true);
                outcome.fates[record] = match outcome.fates[record] {
                    _ if !had_fate => fate,
                    Fate::Unchanged | Fate::Kept if action.writes() => Fate::Updated,
                    Fate::Unchanged => fate,
                    earlier => earlier,
                };
                let Action::Update(update) = action else { continue };
                let (ordinal, key) =
                    (Some(outcome.first + record as u64), plan.key_texts(grid, row));
                let named = |(at, old, new): ChangedValue| old.changed_to(&names[at], new);
                let given = |(at, old)| (at, old, grid.cell(row, at).to_text());
                let written = update.old.into_iter().map(given);
                match part.stored_changes.remove(&row) {
                    Some(stored) => {
                        outcome.changes.push_row(ordinal, &key, stored.into_iter().map(named))
                    }
                    None => outcome.changes.push_row(ordinal, &key, written.map(named)),
                }
            }
            if let Some(later) = part.yielded_to {
                table.note_yielding(later);
            }
        }
        Ok(outcome)
    }
}

impl Bisectable for ChunkWrite<'_, '_> {
    fn connection(&mut self) -> &mut Connection {
        self.store.connection()
    }

    fn attempt(&mut self, records: Range<usize>) -> Result<()> {
        let store = &mut *self.store;
        // The precheck needs the records' actions, which are not known yet if they are written one
        // by one.
        for part in self.parts.iter_mut().filter(|_| !self.committer.one_by_one.get()) {
            part.precheck(store, &records, &mut self.chunk)?;
        }
        if self.committer.is_rehearsal() {
            return Ok(());
        }
        if records.is_empty() {
            let (at, statement) = self.last;
            return self.parts.get(at).map_or(Ok(()), |part| part.write_no_rows(store, statement));
        }
        if self.committer.one_by_one.get() {
            self.apply_one_by_one(records)
        } else if self.parts.iter().any(|part| part.batch.plan.table.flags.triggers) {
            self.apply_watching_triggers(&records)
        } else {
            self.apply(&records)
        }
    }

    fn reconsider(&mut self, records: Range<usize>, error: &Error) -> Result<bool> {
        if let Some(part) = self.parts.get(self.last.0).filter(|_| records.len() == 1) {
            self.store.check_sequences(part.batch.plan, error)?;
        }
        // Either shows that the table may have changed since the rows were looked up.
        let is_conflict =
            self.store.is_unique_violation(error) || source_of::<RowsDropped>(error).is_some();
        // Records that go one by one cannot be classified together.
        if !is_conflict || (self.committer.one_by_one.get() && records.len() > 1) {
            return Ok(false);
        }
        let mut changed = false;
        for part in &mut self.parts {
            if part.classify(&mut *self.store, &records, &mut self.chunk)? {
                part.batch.plan.skips_lookup.set(false);
                changed = true;
            }
        }
        Ok(changed)
    }

    fn refuse(&mut self, record: usize, error: &Error) -> Result<()> {
        if let Some(part) = self.parts.get(self.last.0) {
            part.batch.table.suggest_atomic(part.batch.plan, &*self.store, error);
        }
        self.chunk.reject(record as u32, error.to_string());
        Ok(())
    }
}
