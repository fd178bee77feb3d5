//! The *orphans* of a correction: the rows that the corrected instances and their replays inserted,
//! overwrote or deleted, and whose keys the new input lacks.

use std::{collections::BTreeSet, sync::Arc};

use batch_core::{
    Context, Error, InstanceId, JobInstance, Refusal, Result, Setting,
    connector::{Correction, Notice, Orphans, Pinned},
    ledger::{KeyBlock, Manifest},
    store::Stream,
};

use super::{
    events::each_old_state,
    old_rows::{BATCH_BYTES, BATCH_ROWS, OldRow, OldRows, OldState},
    restore::{Verdict, verdicts},
};
use crate::{
    Cell,
    input::pin,
    key::{self, KeyReader},
    spill::Sorter,
    sql::{
        dialect::Plan,
        later::{
            After, DeleteScope, Delivery, KeyForm, LaterLoads, Lookup, TableVisit,
            corrected_instances, instance_place, lineage,
        },
        prepare::TargetTable,
    },
};

/// The visits in which this step changed its table in the instance that is being corrected, in those
/// that that one corrects, and in their replays, unless they were undone. The oldest comes first.
fn chain(target: &TargetTable, cx: &Context) -> Result<Vec<TableVisit>> {
    let Some(first) = &corrected_instances(cx)?.pop() else { return Ok(Vec::new()) };
    let destination = target.destination();
    let mut chain = TableVisit::standing(cx, first, &destination)?;
    for writer in cx.history.writers_after(&destination, first.id)? {
        if cx.instance.is_some_and(|id| writer.instance >= id) {
            break;
        }
        let lineage = lineage(cx, writer.instance)?;
        if lineage.iter().any(|amended| amended.id == first.id) {
            chain.extend(TableVisit::standing(cx, &lineage[0], &destination)?);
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
    let later = || LaterLoads::read(cx, written, &plan, After::Place(place)).map(Arc::new);
    let all = pin::all_keys(cx, &pinned.manifest, Some(&*pinned.findings))?;
    let keys = all.map_or_else(|| pinned.findings.key_blocks(), |all| all.blocks());
    let scope = DeleteScope::bind(target.options.scope.as_ref(), cx, table)?;
    find(target, cx, &plan, (&pinned.manifest, keys), later, &scope).map(drop)
}

/// Names the loads that were corrected or replayed while the instance that is now being corrected or
/// undone was later than they. The ledger lacks the values that they kept out for its sake.
pub(crate) fn note_earlier_amendments(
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
    let (mut lookup, mut batch) = (Lookup::new(Some(&later)), Vec::new());
    let mut keep_differing = |batch: &mut Vec<OldRow>| {
        cx.stop.check()?;
        let verdicts = target.database.read(|connection| verdicts(connection, plan, batch))?;
        let mut rows =
            batch.drain(..).zip(verdicts).filter(|(_, it)| matches!(it, Verdict::Differs));
        rows.try_for_each(|(row, _)| orphans.push(&row))
    };
    let (mut yielded_to, mut bytes) = (None, 0);
    let unknown = |written: &TableVisit, why| unknown(plan, written, why);
    each_old_state(cx, (plan, &chain), &input.finish()?, unknown, |key, row| {
        let delivery = lookup.find(key::cells(key))?;
        if let Some(state) = without_later(row.state, &delivery, missing, &mut yielded_to)? {
            bytes += state.bytes();
            batch.push(OldRow { key: row.key, state, left: None });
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
