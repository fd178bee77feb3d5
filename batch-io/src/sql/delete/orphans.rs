//! The *orphans* of a correction: the rows that the corrected instances and their replays inserted,
//! overwrote or deleted, and whose keys the new input lacks.

use std::{collections::BTreeSet, sync::Arc};

use batch_core::{
    Context, Error, InstanceId, JobInstance, Refusal, Result, Setting,
    connector::{Correction, Notice, Orphans, Pinned},
    ledger::{Change, Fate, KeyBlock, Manifest},
    store::{ChangeFilter, Stream},
};
use serde::{Deserialize, Serialize};

use super::{
    delete_set,
    restore::{self, BATCH_BYTES, BATCH_ROWS, OldRow, OldRows, OldState, OldValues, damaged},
};
use crate::{
    Cell,
    input::pin,
    key::{self, KeyReader},
    record::Grid,
    spill::{Sorted, Sorter},
    sql::{
        dialect::Plan,
        later::{
            DeleteScope, Delivery, KeyForm, LaterLoads, Lookup, TableVisit, UnknownKeys,
            corrected_instances, instance_place, lineage,
        },
        prepare::TargetTable,
        write::OldValue,
    },
};

/// The visits in which this step changed its table in the instance that is being corrected, in those
/// that that one corrects, and in their replays. The oldest comes first.
fn chain(target: &TargetTable, cx: &Context) -> Result<Vec<TableVisit>> {
    let Some(first) = &corrected_instances(cx)?.pop() else { return Ok(Vec::new()) };
    let destination = target.destination();
    let mut chain = TableVisit::by(cx, first, &destination)?;
    for writer in cx.history.writers_after(&destination, first.id)? {
        if cx.instance.is_some_and(|id| writer.instance >= id) {
            break;
        }
        let lineage = lineage(cx, writer.instance)?;
        if lineage.iter().any(|amended| amended.id == first.id) {
            chain.extend(TableVisit::by(cx, &lineage[0], &destination)?);
        }
    }
    let chain = chain.into_iter().map(|written| written.with_unrecorded(cx, &target.database));
    let mut chain = chain.collect::<Result<Vec<_>>>()?;
    chain.retain(|written| {
        let totals = written.totals();
        written.stored.step == cx.step && totals.inserted + totals.updated + totals.deleted > 0
    });
    Ok(chain)
}

/// The first of the corrected instances and their replays that inserted rows.
pub(crate) fn first_inserter(target: &TargetTable, cx: &Context) -> Result<Option<JobInstance>> {
    let inserting = chain(target, cx)?.into_iter().find(|written| written.totals().inserted > 0);
    Ok(inserting.map(|written| written.instance))
}

/// Fails if a correction with this pin has orphans that nobody has said what to do with, or that
/// cannot be restored.
pub(crate) fn review_orphans(target: &TargetTable, cx: &Context, pinned: &Pinned) -> Result<()> {
    let Some((correction, place)) = cx.correction.zip(instance_place(cx, true)?) else {
        return Ok(());
    };
    note_earlier_amendments(target, cx, correction.of, place)?;
    let is_concerned = correction.orphans != Some(Orphans::Keep);
    let Some(table) = target.table.as_ref().filter(|_| is_concerned) else { return Ok(()) };
    let plan = Plan::of_key(table.clone(), &target.key)?;
    let written = (&target.database, &target.destination());
    let later = || LaterLoads::read(cx, written, &plan, place).map(Arc::new);
    let all = pin::all_keys(cx, &pinned.manifest, Some(&*pinned.findings))?;
    let keys = all.map_or_else(|| pinned.findings.key_blocks(), |all| all.blocks());
    let scope = DeleteScope::bind(target.options.scope.as_ref(), cx, table)?;
    find(target, cx, &plan, (&pinned.manifest, keys), later, &scope).map(drop)
}

/// Names the loads that were corrected or replayed while the instance that is now being corrected was
/// later than they. The ledger lacks the values that they kept out for its sake.
fn note_earlier_amendments(
    target: &TargetTable,
    cx: &Context,
    corrected: InstanceId,
    place: InstanceId,
) -> Result<()> {
    let mut earlier = BTreeSet::new();
    for writer in cx.history.writers_after(&target.destination(), corrected)? {
        let first = lineage(cx, writer.instance)?.pop();
        earlier.extend(first.map(|first| first.id).filter(|id| *id < place));
    }
    for id in earlier {
        cx.notify(Notice::Note(&format!(
            "instance {id} was corrected or replayed while instance {corrected} was later, so the rows \
             that both had may be out of date; correct the input of instance {id} once more"
        )));
    }
    Ok(())
}

/// Finds the orphans that are not yet as they were before, if the manifest with these keys is the
/// correction's. With `delete_missing`, deleted rows that `scope` covers stay deleted. Fails if there
/// are orphans, and nobody has said to take them back.
///
/// Also returns a later instance because of which some row or value is left as it is.
pub(crate) fn find(
    target: &TargetTable,
    cx: &Context,
    plan: &Plan,
    (manifest, blocks): (&Manifest, Stream<'_, KeyBlock>),
    later: impl FnOnce() -> Result<Arc<LaterLoads>>,
    scope: &DeleteScope,
) -> Result<(OldRows, Option<InstanceId>)> {
    let (chain, mut orphans) = (chain(target, cx)?, OldRows::new(cx));
    let Some(last) = chain.last() else { return Ok((orphans, None)) };
    let (later, missing) = (later()?, target.options.delete_missing.then_some(scope));
    if missing.is_some_and(DeleteScope::is_all) && later.is_empty() {
        return Ok((orphans, None));
    }
    let form = KeyForm::of(manifest, plan);
    let form =
        form.ok_or_else(|| unknown(plan, last, "the new input does not hold the table's key"))?;
    let (mut input, mut keys) = (Sorter::new(&cx.work_dir), KeyReader::new(blocks));
    while let Some(entry) = keys.next()? {
        form.pinned(entry.key).map_or(Ok(()), |key| input.push(&key, &[]))?;
    }
    let events = events(cx, plan, &chain)?;
    let (mut lookup, mut batch) = (Lookup::new(Some(&later)), Vec::new());
    let mut keep_differing = |batch: &mut Vec<OldRow>| {
        cx.stop.check()?;
        let differing =
            target.database.read(|connection| restore::differing(connection, plan, batch))?;
        let mut rows = batch.drain(..).zip(differing).filter(|(_, differs)| *differs);
        rows.try_for_each(|(row, _)| orphans.push(&row.key, &row.state))
    };
    let (mut yielded_to, mut bytes) = (None, 0);
    each_old_state(&events, &input.finish()?, |key, state| {
        let delivery = lookup.find(key::cells(key))?;
        let mut stored = Grid::new(plan.key, 1);
        if let Some(state) = without_later(state, &delivery, missing, &mut yielded_to)?
            && plan.push_key(&mut stored, key)
        {
            let mut key = Vec::new();
            delete_set::push_stored(&mut key, plan, &stored, 0);
            bytes += state.bytes();
            batch.push(OldRow { key, state });
        }
        if batch.len() < BATCH_ROWS && bytes < BATCH_BYTES {
            return Ok(());
        }
        bytes = 0;
        keep_differing(&mut batch)
    })?;
    keep_differing(&mut batch)?;
    if orphans.count > 0 {
        check_decided(plan, cx, &orphans)?;
        later.check_known()?;
    }
    Ok((orphans, yielded_to))
}

fn check_decided(plan: &Plan, cx: &Context, orphans: &OldRows) -> Result<()> {
    let Some(Correction { of, orphans: None }) = cx.correction else { return Ok(()) };
    let (did, to) = match orphans.deletes == orphans.count {
        true => ("put rows into", ""),
        false => ("changed rows of", " to take those changes back,"),
    };
    let (name, rows) = (&plan.table.name, orphans.examples());
    let message = format!("instance {of} {did} {name} that the new input lacks: {rows}");
    let hint =
        format!("give {}{to} or {}", Setting::Orphans.to("delete"), Setting::Orphans.to("keep"));
    Err(Error::refused(Refusal::Orphans, message).with_hint(hint))
}

fn unknown(plan: &Plan, written: &TableVisit, why: impl std::fmt::Display) -> Error {
    let (instance, name) = (written.instance.id, &plan.table.name);
    let message =
        format!("which rows instance {instance} leaves behind in {name} cannot be told: {why}");
    Error::refused(Refusal::Orphans, message)
        .with_hint(format!("give {} to leave them all", Setting::Orphans.to("keep")))
}

/// What is left to do to a row, once all that later instances have delivered is left alone.
fn without_later(
    state: OldState,
    delivery: &Delivery<'_>,
    missing: Option<&DeleteScope>,
    yielded_to: &mut Option<InstanceId>,
) -> Result<Option<OldState>> {
    // The row is going to be deleted as missing, whatever its values are.
    if missing.is_some_and(DeleteScope::is_all) && delivery.row().is_none() {
        return Ok(None);
    }
    let (later, state) = match state {
        OldState::Absent => (delivery.row(), delivery.row().is_none().then_some(state)),
        OldState::Overwritten(mut values) => {
            let before = values.len();
            values.retain(|column, _| !delivery.has_column(column));
            let later = delivery.row().filter(|_| values.len() < before);
            (later, (!values.is_empty()).then_some(OldState::Overwritten(values)))
        }
        OldState::Deleted(values) => {
            let value = |name: &str| {
                values.get(name).and_then(|old| old.text.as_deref()).map_or(Cell::Null, Cell::text)
            };
            let later = delivery.prevents_insert(value)?;
            let is_missing = missing.map_or(Ok(false), |scope| scope.covers(value))?;
            (later, (later.is_none() && !is_missing).then_some(OldState::Deleted(values)))
        }
    };
    *yielded_to = yielded_to.or(later);
    Ok(state)
}

/// Something that was done to a row.
#[derive(Serialize, Deserialize)]
enum Event {
    Inserted,
    /// A value was overwritten or deleted, or an earlier correction gave it back.
    Changed(Change),
}

/// All events of the chain by key, and for one key in their order.
fn events(cx: &Context, plan: &Plan, chain: &[TableVisit]) -> Result<Sorted> {
    let (mut events, mut count) = (Sorter::new(&cx.work_dir), 0_u64);
    let mut push = |key: &[u8], event: Event| {
        count += 1;
        events.push(key, &[&count.to_be_bytes(), &serde_json::to_vec(&event).map_err(damaged)?])
    };
    for written in chain {
        let form = written.key_form(plan).map_err(|why| unknown(plan, written, why))?;
        let has_all_keys = written.each_record(cx, &form, |key, fate| {
            if fate == Fate::Inserted { push(key, Event::Inserted) } else { Ok(()) }
        })?;
        if !has_all_keys {
            return Err(unknown(plan, written, UnknownKeys::NotRecorded));
        }
        written.each_change(cx, &form, ChangeFilter::All, |key, change| {
            // Only a restoration's new value is read again, so no other takes room on disk.
            let new = change.new.filter(|_| change.restored.is_some());
            push(key, Event::Changed(Change { key: Vec::new(), new, ..change }))
        })?;
    }
    events.finish()
}

/// Hands over the state before its events of each row whose key `input` lacks.
fn each_old_state(
    events: &Sorted,
    input: &Sorted,
    mut each: impl FnMut(&[u8], OldState) -> Result<()>,
) -> Result<()> {
    let (mut last, mut row) = (Vec::new(), NetChange::default());
    delete_set::subtract(events, input, |key, value| {
        if key != last {
            std::mem::take(&mut row).old_state().map_or(Ok(()), |state| each(&last, state))?;
            key.clone_into(&mut last);
        }
        row.add(serde_json::from_slice(&value[size_of::<u64>()..]).map_err(damaged)?);
        Ok(())
    })?;
    row.old_state().map_or(Ok(()), |state| each(&last, state))
}

/// What the events of one row add up to.
#[derive(Default)]
struct NetChange {
    /// Whether the row was there before the first event. None while nothing is to be taken back.
    existed: Option<bool>,
    /// Whether it was there after the last one.
    exists: bool,
    /// The first old value of each column that has not got it back.
    values: OldValues,
}

impl NetChange {
    fn add(&mut self, event: Event) {
        self.exists = true;
        match event {
            Event::Inserted => self.existed = self.existed.or(Some(false)),
            Event::Changed(Change { restored: Some(_), column, new, .. }) => {
                if self.values.get(&column).is_some_and(|old| old.text == new) {
                    self.values.remove(&column);
                }
            }
            Event::Changed(Change { restored: None, ordinal, column, old, old_type, .. }) => {
                // A change that no record made is a deletion.
                (self.existed, self.exists) = (self.existed.or(Some(true)), ordinal.is_some());
                self.values.entry(column).or_insert(OldValue { text: old, old_type });
            }
        }
    }

    fn old_state(self) -> Option<OldState> {
        match (self.existed?, self.exists) {
            (false, false) => None,
            (false, true) => Some(OldState::Absent),
            (true, false) => Some(OldState::Deleted(self.values)),
            (true, true) => (!self.values.is_empty()).then_some(OldState::Overwritten(self.values)),
        }
    }
}
