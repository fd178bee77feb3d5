//! What later instances have delivered to a table. A restart, correction or replay leaves that alone.
//!
//! Instances are ordered by their *place*, and then by their number. A correction or replay has the
//! place of the instance that it amends, and any other instance's place is its own number.

mod key_index;
mod scope;
mod visit;

use batch_core::{
    Context, Error, InstanceId, JobInstance, LinkKind, Result, Setting,
    ledger::{Change, Destination, Fate},
    store::{ChangeFilter, DroppedTable, History, WriterState, standing_correction},
};
use batch_repository::{Connection, Database};

use self::{key_index::KeyCursor, visit::is_correction};
pub(crate) use self::{
    key_index::KeyIndex,
    scope::DeleteScope,
    visit::{
        KeyForm, TableVisit, UnknownKeys, comparable, corrected_instances, has_table_key,
        instance_place, lineage, wait_for_writers,
    },
};
use crate::{
    Cell,
    input::pin,
    record::Grid,
    spill::{Sorter, varint},
    sql::{
        catalog::{TableColumn, TableName},
        dialect::Plan,
        options::DELETE_MISSING,
    },
};

/// In a step's checkpoint, the names of the columns that it writes. Version 0.1 did not store them.
pub(crate) const WRITTEN_COLUMNS: &str = "table.columns";

/// Which instances count as later.
#[derive(Clone, Copy)]
pub(crate) enum After {
    /// Those with a later place than this.
    Place(InstanceId),
    /// Those with a higher number than this. An undo goes by it, since it restores what its instance found.
    Number(InstanceId),
}

impl After {
    fn instance(self) -> InstanceId {
        let (Self::Place(id) | Self::Number(id)) = self;
        id
    }
}

/// The keys of all later instances that have been neither corrected nor undone.
pub(crate) struct LaterLoads {
    after: After,
    /// The other instances with a higher number, as they were when this was read.
    writers: Vec<WriterState>,
    key: Vec<TableColumn>,
    loads: Vec<LaterLoad>,
    /// For each key, what each of the loads that know it did with it.
    index: KeyIndex,
    /// A later instance whose keys are not known. If there is one, no row may be updated or deleted.
    unknown: Option<(InstanceId, UnknownKeys)>,
    /// The table, and the instance that they are later than, for messages.
    table: TableName,
    instance: Option<InstanceId>,
}

struct LaterLoad {
    instance: InstanceId,
    /// The columns that the load wrote. If they are not known, it counts as having written all.
    columns: Option<Vec<String>>,
    /// The rows for which the load's input was the whole set, if it deleted missing rows.
    whole: Option<DeleteScope>,
    /// Whether the ledger has the key of each record that it delivered.
    has_all_keys: bool,
}

/// What a later load did with a key.
#[derive(Clone, Copy, PartialEq)]
enum KeyStatus {
    Delivered,
    /// The load's input had the key, but the record was filtered or rejected.
    Listed,
    /// The record was kept out, so the row is not what the input alone would have made it.
    Kept,
    Deleted,
}

impl KeyStatus {
    const ALL: [Self; 4] = [Self::Delivered, Self::Listed, Self::Kept, Self::Deleted];
}

impl LaterLoads {
    /// Reads the ledgers of the instances that are later than the one of `cx`. It first
    /// waits for those that are running.
    pub(crate) fn read(
        cx: &Context,
        (database, destination): (&Database, &Destination),
        plan: &Plan,
        after: After,
    ) -> Result<Self> {
        let (writers, effective) = loop {
            let mut writers = cx.history.writers_after(destination, after.instance())?;
            writers.retain(|writer| Some(writer.instance) != cx.instance);
            let effective = effective_visits(cx, destination, after, &writers)?;
            match effective.iter().find(|visit| visit.is_running()) {
                Some(running) => running.wait(cx)?,
                None => break (writers, effective),
            }
        };
        let (mut keys, mut loads, mut unknown) = (Sorter::new(&cx.work_dir), Vec::new(), None);
        for written in effective {
            let written = &written.with_unrecorded(cx, database)?;
            let totals = written.totals();
            match written.key_form(plan) {
                Ok(form) => {
                    let load = LaterLoad::read(cx, written, plan, &form, (loads.len(), &mut keys))?;
                    if !load.has_all_keys {
                        unknown = Some((load.instance, UnknownKeys::NotRecorded));
                    }
                    loads.push(load);
                }
                Err(_) if totals.inserted + totals.updated + totals.unchanged == 0 => {}
                Err(why) => unknown = Some((written.instance.id, why)),
            }
        }
        let index = KeyIndex::new(&cx.work_dir, &keys.finish()?)?;
        let (key, table) = (plan.key_columns().to_vec(), plan.table.name.clone());
        Ok(Self { after, writers, key, loads, index, unknown, table, instance: cx.instance })
    }

    /// Whether no other instance has begun or committed since this was read.
    pub(crate) fn is_current(
        &self,
        cx: &Context,
        (database, destination): (&Database, &Destination),
        connection: &mut Connection,
    ) -> Result<bool> {
        let mut writers =
            database.writers_after(cx, connection, destination, self.after.instance())?;
        writers.retain(|writer| Some(writer.instance) != cx.instance);
        Ok(writers == self.writers)
    }

    /// A later instance whose keys are not known, and the reason.
    pub(crate) fn unknown(&self) -> Option<(InstanceId, UnknownKeys)> {
        self.unknown
    }

    /// Fails if a row that is about to be updated or deleted may be a later instance's.
    pub(crate) fn check_known(&self) -> Result<()> {
        let Some((later, why)) = self.unknown else { return Ok(()) };
        let instance = self.instance.map_or("this instance".into(), |id| format!("instance {id}"));
        let message = format!(
            "instance {later} is later and has written to {}, but {why}, so this one updates and \
             deletes no row",
            self.table
        );
        let hint = format!(
            "if this input is to win over later ones, abandon {instance} and launch with {}",
            Setting::Again
        );
        Err(Error::failed(message).with_hint(hint))
    }

    /// Whether no later instance has a ledger that counts.
    pub(crate) fn is_empty(&self) -> bool {
        self.loads.is_empty()
    }

    /// For each row of the batch, what it must leave alone. Empty if no later load has keys.
    pub(crate) fn protections(&self, plan: &Plan, grid: &Grid) -> Result<Vec<Option<Protection>>> {
        let mut lookup = Lookup::new(Some(self));
        let protection = |row| {
            let delivery = lookup.find((0..plan.key).map(|at| grid.cell(row, at)))?;
            let value =
                |name: &str| plan.position(name).map_or(Cell::Null, |at| grid.cell(row, at));
            let is_protected = |at: &usize| delivery.has_column(&plan.columns[*at].name);
            let columns = (0..plan.columns.len()).filter(is_protected).collect();
            Ok(delivery.prevents_insert(value)?.map(|by| Protection { by, columns }))
        };
        (0..if self.loads.is_empty() { 0 } else { grid.len() }).map(protection).collect()
    }
}

/// What a record may not do because of a later instance: insert its row, or write some columns.
#[derive(Clone)]
pub(crate) struct Protection {
    pub(crate) by: InstanceId,
    /// The protected columns, as positions in the plan. There are none if only the row's absence
    /// was delivered.
    pub(crate) columns: Vec<usize>,
}

/// The visits of those `writers` that are later than the instance of `cx`, were neither corrected nor
/// undone, and did not write to a table that has been dropped.
fn effective_visits(
    cx: &Context,
    destination: &Destination,
    after: After,
    writers: &[WriterState],
) -> Result<Vec<TableVisit>> {
    let mut effective = Vec::new();
    for writer in writers {
        let lineage = lineage(cx, writer.instance)?;
        let Some((instance, first)) = lineage.first().zip(lineage.last()) else { continue };
        let is_later = match after {
            After::Place(place) => {
                first.id > place
                    || (first.id == place && cx.instance.is_some_and(|id| instance.id > id))
            }
            After::Number(_) => true,
        };
        if is_later
            && !instance.has_link(LinkKind::Undoes)
            && correction_of(&*cx.history, &lineage)?.is_none()
        {
            effective.extend(TableVisit::standing(cx, instance, destination)?);
        }
    }
    if let Some(newest) = cx.history.loads_into(destination, None, 1)?.first()
        && let Some(dropped) = DroppedTable::of(&newest.stored.manifest)?
    {
        effective.retain(|written| !dropped.had(written.stored.id));
    }
    Ok(effective)
}

/// The correction that has replaced the first instance of `lineage`, or the one that it replays.
pub(crate) fn correction_of(
    history: &dyn History,
    lineage: &[JobInstance],
) -> Result<Option<InstanceId>> {
    for amended in lineage {
        if let Some(correction) =
            standing_correction(history, amended.id)?.filter(|id| *id > lineage[0].id)
        {
            return Ok(Some(correction));
        }
    }
    Ok(None)
}

impl LaterLoad {
    /// Reads a visit's ledger, and adds its keys to `keys` as those of the load with this number.
    fn read(
        cx: &Context,
        written: &TableVisit,
        plan: &Plan,
        form: &KeyForm<'_>,
        (number, keys): (usize, &mut Sorter),
    ) -> Result<Self> {
        let deletes_missing = written.stored.manifest.options.contains_key(DELETE_MISSING);
        // A step that has not completed may yet find that its input was cut short, and the
        // ledger of an incremental read lacks the source's other keys.
        let is_whole = deletes_missing
            && written.visit.has_completion()
            && !pin::is_increment(&written.stored.manifest);
        let whole = if is_whole { DeleteScope::of(written, cx, &plan.table)? } else { None };
        let mut value = Vec::new();
        let mut push = |key: &[u8], status: KeyStatus| {
            value.clear();
            varint::push(&mut value, (number * KeyStatus::ALL.len() + status as usize) as u64);
            keys.push(key, &[&value])
        };
        let has_all_keys = written.each_record(cx, form, |key, fate| match fate {
            Fate::Inserted | Fate::Updated | Fate::Unchanged => push(key, KeyStatus::Delivered),
            Fate::Kept => push(key, KeyStatus::Kept),
            Fate::Filtered | Fate::Rejected if whole.is_some() => push(key, KeyStatus::Listed),
            Fate::Filtered | Fate::Rejected => Ok(()),
        })?;
        if deletes_missing {
            // A correction also deletes orphans, which says nothing of a key outside its scope.
            let scope =
                is_correction(&written.instance).then(|| DeleteScope::of(written, cx, &plan.table));
            let scope = scope.transpose()?.flatten().unwrap_or(DeleteScope::ALL);
            each_deleted_key(cx, written, form, &scope, |key| push(key, KeyStatus::Deleted))?;
        }
        let mut columns = None;
        for checkpoint in written.checkpoints() {
            columns = columns.or(checkpoint.get::<Vec<String>>(WRITTEN_COLUMNS)?);
        }
        // If a column has been renamed since, which one it is cannot be told.
        let columns =
            columns.filter(|names| names.iter().all(|name| plan.table.column(name).is_some()));
        Ok(Self { instance: written.instance.id, columns, whole, has_all_keys })
    }
}

/// Hands over the key of each row in `scope` that a visit has deleted.
fn each_deleted_key(
    cx: &Context,
    written: &TableVisit,
    form: &KeyForm<'_>,
    scope: &DeleteScope,
    mut each: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut finish = |(key, values): (Vec<u8>, Vec<Change>)| {
        let value = |name: &str| {
            let change = values.iter().find(|change| change.column == name);
            change.and_then(|change| change.old.as_deref()).map_or(Cell::Null, Cell::text)
        };
        if !values.is_empty() && scope.covers(value)? { each(&key) } else { Ok(()) }
    };
    let mut row = (Vec::new(), Vec::new());
    written.each_change(cx, form, ChangeFilter::Deletions, |key, change| {
        if key != row.0 {
            finish(std::mem::replace(&mut row, (key.to_vec(), Vec::new())))?;
        }
        row.1.push(change);
        Ok(())
    })?;
    finish(row)
}

/// Finds what later loads did with keys.
pub(crate) struct Lookup<'l>(Option<(&'l LaterLoads, KeyCursor<'l>)>);

impl<'l> Lookup<'l> {
    pub(crate) fn new(later: Option<&'l LaterLoads>) -> Self {
        Self(later.filter(|later| !later.is_empty()).map(|later| (later, later.index.cursor())))
    }

    pub(crate) fn find<'c>(
        &mut self,
        key: impl IntoIterator<Item = Cell<'c>>,
    ) -> Result<Delivery<'l>> {
        let Some((later, cursor)) = &mut self.0 else { return Ok(Delivery::default()) };
        let mut values = cursor.get(&comparable(&later.key, key))?;
        let numbers =
            std::iter::from_fn(|| varint::take(&mut values).map(|number| number as usize));
        let status = |number: usize| {
            (number / KeyStatus::ALL.len(), KeyStatus::ALL[number % KeyStatus::ALL.len()])
        };
        Ok(Delivery { loads: &later.loads, statuses: numbers.map(status).collect() })
    }
}

/// What later loads did with one key.
#[derive(Default)]
pub(crate) struct Delivery<'l> {
    loads: &'l [LaterLoad],
    statuses: Vec<(usize, KeyStatus)>,
}

impl Delivery<'_> {
    fn with_status(&self, wanted: KeyStatus) -> impl Iterator<Item = &LaterLoad> {
        self.statuses
            .iter()
            .filter(move |(_, status)| *status == wanted)
            .map(|(at, _)| &self.loads[*at])
    }

    /// A later instance that has delivered the row, which therefore must not be deleted.
    pub(crate) fn row(&self) -> Option<InstanceId> {
        self.with_status(KeyStatus::Delivered).last().map(|load| load.instance)
    }

    pub(crate) fn has_column(&self, name: &String) -> bool {
        self.with_status(KeyStatus::Delivered)
            .any(|load| load.columns.as_ref().is_none_or(|names| names.contains(name)))
    }

    /// A later instance whose record for the row was kept out.
    pub(crate) fn kept_out(&self) -> Option<InstanceId> {
        self.with_status(KeyStatus::Kept).last().map(|load| load.instance)
    }

    /// A later instance that has deleted the row.
    pub(crate) fn deleted_by(&self) -> Option<InstanceId> {
        self.with_status(KeyStatus::Deleted).last().map(|load| load.instance)
    }

    /// A later instance that has delivered the row or its absence, so that a row with these values
    /// must not be inserted. If it delivered the row, someone has deleted it since.
    pub(crate) fn prevents_insert<'c>(
        &self,
        value: impl Fn(&str) -> Cell<'c>,
    ) -> Result<Option<InstanceId>> {
        if let Some(by) = self.row().or(self.deleted_by()) {
            return Ok(Some(by));
        }
        for (number, load) in self.loads.iter().enumerate() {
            if let Some(scope) = &load.whole
                && self.statuses.iter().all(|(at, _)| *at != number)
                && scope.covers(&value)?
            {
                return Ok(Some(load.instance));
            }
        }
        Ok(None)
    }
}
