//! What an undo does to one table: the state that each row is to get back, and the rows in conflict.

use batch_core::{
    BatchStatus, Context, Error, InstanceId, Refusal, Remedy, Result, Setting, Visit, VisitId,
    store::{DroppedTable, Undone},
};
use serde::Serialize;

use super::{
    Undo, WrittenTable, cannot_undo,
    refusals::{check_no_cascade, check_no_dependent, check_same_table},
};
use crate::{
    Cell, key,
    spill::{Sorted, Sorter},
    sql::{
        catalog::Table,
        delete::{
            BATCH_BYTES, BATCH_ROWS, OldRow, OldRows, OldState, Referrers, Verdict, each_old_state,
            note_earlier_amendments, verdicts,
        },
        dialect::{Plan, present},
        later::{
            After, Delivery, KeyIndex, LaterLoads, Lookup, TableVisit, comparable, correction_of,
            lineage, wait_for_writers,
        },
        prepare::{Freshness, TargetTable},
    },
};

/// The most conflicts that are kept to be shown.
const CONFLICTS_LISTED: usize = 100;

/// What an undo would do to one table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct UndoPreview {
    /// The table's name.
    pub table: String,
    /// How many rows would be deleted.
    pub deletes: u64,
    /// How many rows would get back their old values, or come back.
    pub restores: u64,
    /// How many keys are in conflict.
    pub conflicts: u64,
    /// The first hundred of those.
    pub listed: Vec<Conflict>,
}

/// A key that an undo must leave alone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Conflict {
    /// The parts of the key.
    pub key: Vec<String>,
    /// Why it is in conflict.
    pub reason: String,
}

#[derive(Clone, Default)]
pub(super) struct Conflicts {
    pub(super) count: u64,
    listed: Vec<Conflict>,
}

impl Conflicts {
    pub(super) fn push(&mut self, key: &[u8], reason: String) {
        self.count += 1;
        if self.listed.len() < CONFLICTS_LISTED {
            self.listed.push(Conflict { key: key::texts(key), reason });
        }
    }

    pub(super) fn append(&mut self, other: Self) {
        self.count += other.count;
        self.listed.extend(other.listed.into_iter().take(CONFLICTS_LISTED - self.listed.len()));
    }

    /// How many keys there are, as the subject of a sentence.
    pub(super) fn keys(&self) -> String {
        if self.count == 1 { "1 key".into() } else { format!("{} keys", self.count) }
    }

    /// A line for each conflict that is listed, and one for the others.
    pub(super) fn lines(&self) -> Vec<String> {
        let line = |Conflict { key, reason }: &Conflict| format!("({}): {reason}", key.join(", "));
        let more = self.count - self.listed.len() as u64;
        self.listed.iter().map(line).chain((more > 0).then(|| format!("and {more} more"))).collect()
    }

    pub(super) fn refusal(
        &self,
        instance: InstanceId,
        UndoPreview { table, deletes, restores, .. }: &UndoPreview,
    ) -> Error {
        let (keys, are) = (self.keys(), if self.count == 1 { "is" } else { "are" });
        let message = format!(
            "{keys} of {table} {are} in conflict, so instance {instance} is not undone:\n  {}",
            self.lines().join("\n  ")
        );
        Error::refused(Refusal::Target, message).with_hint(format!(
            "with {}, these keys stay as they are and the rest is undone (rows to delete: {deletes}, to restore: {restores}). \
             If the conflict is with a later instance, you can instead undo that one first",
            Setting::SkipChanged
        ))
    }
}

pub(super) struct Reversal {
    pub(super) target: TargetTable,
    /// A plan with only the key's columns.
    pub(super) plan: Plan,
    /// The visits that are taken back.
    pub(super) visits: Vec<VisitId>,
    /// The rows that are not in conflict. Those that are to be deleted may be gone already.
    pub(super) rows: OldRows,
    pub(super) conflicts: Conflicts,
    pub(super) later: LaterLoads,
    pub(super) referrers: Referrers,
    /// The keys of the rows that are deleted or get other references, if any table refers to this one or
    /// is restored after it.
    leaving: Option<KeyIndex>,
}

impl Reversal {
    /// The reversals of the undo's tables from `first` on. Each counts on those before it.
    pub(super) fn of_tables(undo: &Undo, cx: &Context, first: usize) -> Result<Vec<Self>> {
        let id = undo.instance.id;
        if cx
            .history
            .instance(id)?
            .is_some_and(|it| it.status.is_open() && it.status != BatchStatus::Unknown)
        {
            let error = Error::refused(
                Refusal::AlreadyRunning,
                format!("instance {id} is running, so it cannot be undone yet"),
            );
            return Err(error.with_hint(format!("{} stops it", Remedy::Stop(id))));
        }
        // A correction without commits has changed nothing, and could not be undone first.
        if let Some(by) = correction_of(&*cx.history, &lineage(cx, id)?)?
            && cx.history.visits(by)?.iter().any(Visit::has_commits)
        {
            let error = cannot_undo(id, format!("instance {by} has corrected it"));
            return Err(error
                .with_hint(format!("take the correction back first, with {}", Remedy::Undo(by))));
        }
        let mut reversals = Vec::new();
        for (number, table) in undo.tables.iter().enumerate().skip(first) {
            let is_last = number + 1 == undo.tables.len();
            reversals.push(Self::of(undo, table, cx, (&reversals, is_last))?);
        }
        if first == 0 && reversals.iter().all(|reversal| reversal.visits.is_empty()) {
            let by = Undone::of(&*cx.history, id)?.last();
            let why = by.map_or("it has committed nothing".into(), |by| {
                format!("instance {by} has undone it already")
            });
            return Err(cannot_undo(id, why));
        }
        Ok(reversals)
    }

    fn of(
        undo: &Undo,
        written: &WrittenTable,
        cx: &Context,
        (before, is_last): (&[Self], bool),
    ) -> Result<Self> {
        let (id, destination) = (undo.instance.id, &written.destination);
        let target = written.target.prepare(cx, Freshness::Current)?;
        let name = &target.name;
        let table = target.table.clone().filter(|_| target.destination() == *destination);
        let table = table
            .ok_or_else(|| cannot_undo(id, format!("{} has no table {name}", target.database)))?;
        target.check_table()?;
        wait_for_writers(cx, destination)?;
        let (plan, visits) =
            (Plan::of_key(table, &target.key)?, standing_visits(undo, written, cx, &target)?);
        let referrers =
            target.database.read(|connection| Referrers::of(connection, &plan.table))?;
        check_no_cascade(&target, &plan.table, &visits)?;
        check_same_table(&plan, &visits)?;
        check_no_dependent(cx, destination, &visits)?;
        let later =
            LaterLoads::read(cx, (&target.database, destination), &plan, After::Number(id))?;
        if let Some((later, why)) = later.unknown() {
            return Err(cannot_undo(
                id,
                format!("instance {later} is later and has written to {name}, but {why}"),
            ));
        }
        note_earlier_amendments(
            &target,
            cx,
            id,
            lineage(cx, id)?.last().map_or(id, |first| first.id),
        )?;
        let mut reversal = Self {
            visits: visits.iter().map(|written| written.visit.id).collect(),
            rows: OldRows::new(cx),
            conflicts: Conflicts::default(),
            leaving: None,
            target,
            plan,
            later,
            referrers,
        };
        reversal.read_ledger(cx, id, &visits)?;
        // A row that stays keeps the rows that it refers to, which may keep others in their turn.
        while reversal.referrers.first_table().is_some() && reversal.keep_referred(cx, before)? {}
        if !is_last {
            reversal.leaving = Some(reversal.index_leaving(cx)?);
        }
        Ok(reversal)
    }

    /// Sorts the rows that the visits changed into those to restore and those in conflict.
    fn read_ledger(&mut self, cx: &Context, id: InstanceId, visits: &[TableVisit]) -> Result<()> {
        let Self { target, plan, rows, conflicts, later, .. } = self;
        let (mut lookup, mut batch, mut bytes) = (Lookup::new(Some(later)), Vec::new(), 0);
        let compare = |batch: &mut Vec<OldRow>, rows: &mut OldRows, conflicts: &mut Conflicts| {
            cx.stop.check()?;
            let verdicts = target.database.read(|connection| verdicts(connection, plan, batch))?;
            batch.drain(..).zip(verdicts).try_for_each(|(row, verdict)| match verdict {
                Verdict::AsBefore => Ok(()),
                Verdict::Differs => rows.push(&row),
                Verdict::Conflict(reason) => {
                    conflicts.push(&row.key, reason);
                    Ok(())
                }
            })
        };
        let unknown = |_: &TableVisit, why| cannot_undo(id, why);
        each_old_state(cx, (plan, visits), &Sorted::default(), unknown, |key, row| {
            if !later.is_empty()
                && let Some(reason) = later_conflict(&lookup.find(key::cells(key))?, &row.state)?
            {
                conflicts.push(&row.key, reason);
            } else if let OldState::Absent = row.state {
                // Such a row is deleted whatever it holds, so it need not be looked up.
                rows.push(&row)?;
            } else {
                bytes += row.state.bytes();
                batch.push(row);
            }
            if batch.len() >= BATCH_ROWS || bytes >= BATCH_BYTES {
                bytes = 0;
                compare(&mut batch, rows, conflicts)?;
            }
            Ok(())
        })?;
        compare(&mut batch, rows, conflicts)
    }

    /// Makes a conflict of each row to be deleted that a row which stays refers to. Says whether that may
    /// have left more such rows.
    fn keep_referred(&mut self, cx: &Context, before: &[Self]) -> Result<bool> {
        let refers_to_itself = !self.plan.table.references.is_empty();
        self.leaving = refers_to_itself.then(|| self.index_leaving(cx)).transpose()?;
        let (mut kept, mut conflicts) = (OldRows::new(cx), Conflicts::default());
        let of_table = |table: &Table| {
            let is_it = |it: &&Self| {
                it.target.database.location() == self.target.database.location()
                    && it.plan.table.name.qualified() == table.name.qualified()
            };
            before.iter().chain([&*self]).find(is_it)
        };
        let is_leaving = |table: &Table, key: Vec<Cell<'_>>| match of_table(table) {
            Some(Self { plan, leaving: Some(leaving), .. }) => {
                Ok(!leaving.cursor().get(&comparable(plan.key_columns(), key))?.is_empty())
            }
            _ => Ok(false),
        };
        self.rows.each_batch(|rows| {
            cx.stop.check()?;
            let key_of = |table: &Table| of_table(table).map(|it| it.plan.key_names());
            let referring = self.target.database.read(|connection| {
                self.referrers.referring(connection, &self.plan, rows, key_of, is_leaving)
            })?;
            rows.iter().zip(referring).try_for_each(|(row, table)| match table {
                Some(table) => {
                    conflicts.push(&row.key, referred_to(&table));
                    Ok(())
                }
                None => kept.push(row),
            })
        })?;
        let has_kept_more = refers_to_itself && conflicts.count > 0;
        self.rows = kept;
        self.conflicts.append(conflicts);
        Ok(has_kept_more)
    }

    /// The keys of the rows that are to be deleted, or to get other values.
    fn index_leaving(&self, cx: &Context) -> Result<KeyIndex> {
        let mut keys = Sorter::new(&cx.work_dir);
        self.rows.each_batch(|rows| {
            rows.iter().try_for_each(|row| {
                keys.push(&comparable(self.plan.key_columns(), key::cells(&row.key)), &[&[1]])
            })
        })?;
        KeyIndex::new(&cx.work_dir, &keys.finish()?)
    }

    /// Counts the rows, of which it looks up those that are to be deleted.
    pub(super) fn preview(&self) -> Result<UndoPreview> {
        let mut deletes = 0;
        self.rows.each_batch(|rows| {
            let keys =
                rows.iter().filter(|row| matches!(row.state, OldState::Absent)).map(|row| &row.key);
            let (keys, names): (Vec<_>, _) = (keys.collect(), self.plan.key_names());
            let found = self
                .target
                .database
                .read(|connection| present(connection, &self.plan.table, &names, &keys))?;
            deletes += found.into_iter().filter(|is_there| *is_there).count() as u64;
            Ok(())
        })?;
        let (table, restores) = (self.target.name.to_string(), self.rows.count - self.rows.deletes);
        let Conflicts { count: conflicts, listed } = self.conflicts.clone();
        Ok(UndoPreview { table, deletes, restores, conflicts, listed })
    }
}

pub(super) fn referred_to(table: &str) -> String {
    format!("rows of {table} refer to it")
}

/// Why a later instance stands against giving a row this state, if one does.
fn later_conflict(delivery: &Delivery<'_>, state: &OldState) -> Result<Option<String>> {
    let absent_by = match state {
        OldState::Deleted(values) => delivery.prevents_insert(|name| {
            values.get(name).and_then(|old| old.text.as_deref()).map_or(Cell::Null, Cell::text)
        })?,
        OldState::Absent | OldState::Overwritten(_) => delivery.deleted_by(),
    };
    let reasons = [
        (delivery.row(), "has delivered it since"),
        (absent_by, "has since made the table equal to an input that lacks it"),
        (delivery.kept_out(), "had a record for it, which was kept out in favour of this row"),
    ];
    Ok(reasons.into_iter().find_map(|(by, what)| Some(format!("instance {} {what}", by?))))
}

/// The visits in which the instance wrote to the table, and that have not been undone, oldest first.
fn standing_visits(
    undo: &Undo,
    table: &WrittenTable,
    cx: &Context,
    target: &TargetTable,
) -> Result<Vec<TableVisit>> {
    let id = undo.instance.id;
    // It may have been purged since the undo was built.
    let instance = cx.history.instance(id)?.unwrap_or_else(|| undo.instance.clone());
    let dropped = DroppedTable::find(&*cx.history, &table.destination, target.state())?;
    let mut visits = Vec::new();
    for written in TableVisit::standing(cx, &instance, &table.destination)? {
        let written = written.with_unrecorded(cx, &target.database)?;
        if table.steps.contains(&written.visit.name) && written.has_commits() {
            if dropped.is_some_and(|dropped| dropped.had(written.stored.id)) {
                return Err(cannot_undo(id, format!("{} has been dropped since", target.name)));
            }
            visits.push(written);
        }
    }
    Ok(visits)
}
