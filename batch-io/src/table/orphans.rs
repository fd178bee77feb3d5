//! The rows that a corrected instance inserted, and its correction lacks.

use batch_core::{
    Context, Error, Fate, KeyBlock, LinkKind, Manifest, Refusal, Result, StoredManifest, Stream,
};

use super::{
    doomed::{self, Doomed},
    options::KEY,
    plan::Plan,
    query::present,
    survey::Survey,
};
use crate::{
    key::{self, KeyReader, Sorter},
    record::Grid,
};

/// How many keys are looked for in the table at a time.
const LOOKUP_KEYS: usize = 5_000;

/// The manifests under which this step inserted rows in the instance that is being corrected, and
/// in those that that one corrects.
pub(super) fn corrected(survey: &Survey<'_>, cx: &Context) -> Result<Vec<StoredManifest>> {
    let (destination, mut found) = (Some(survey.destination(cx)), Vec::new());
    let mut next = cx.correction.map(|correction| correction.of);
    while let Some(id) = next {
        let visits = cx.history.visits(id)?;
        found.extend(cx.history.manifests(id)?.into_iter().filter(|stored| {
            let mut visits = visits.iter().filter(|visit| visit.manifest == Some(stored.id));
            stored.step == cx.step
                && stored.manifest.destination == destination
                && visits.any(|visit| visit.totals().inserted > 0)
        }));
        let link = cx.history.instance(id)?.and_then(|instance| instance.link);
        next = link.filter(|link| link.kind == LinkKind::Corrects).map(|link| link.to);
    }
    Ok(found)
}

/// The orphans that are still in the table, if `manifest` with the keys `blocks` is the correction.
pub(super) fn find(
    survey: &Survey<'_>,
    cx: &Context,
    manifest: &Manifest,
    blocks: Stream<'_, KeyBlock>,
) -> Result<Doomed> {
    let (earlier, mut orphans) = (corrected(survey, cx)?, Doomed::new(cx));
    let Some(table) = survey.table.as_ref().filter(|_| !earlier.is_empty()) else {
        return Ok(orphans);
    };
    let mut inserted = Sorter::new(&cx.work_dir);
    for stored in &earlier {
        check_comparable(survey, cx, stored, manifest)?;
        push_inserted(cx, stored, &mut inserted)?;
    }
    let (mut input, mut keys) = (Sorter::new(&cx.work_dir), KeyReader::new(blocks));
    while let Some(entry) = keys.next()? {
        input.push(entry.key, &[])?;
    }
    let plan = Plan::of_key(table.clone(), &survey.key)?;
    let mut look_up = |keys: &mut Vec<Vec<u8>>| {
        cx.stop.check()?;
        let found =
            survey.database.read(|connection| present(connection, table, &survey.key, keys))?;
        let mut grid = Grid::new(plan.key, keys.len());
        for (key, _) in keys.drain(..).zip(found).filter(|(_, is_found)| *is_found) {
            if plan.push_key(&mut grid, &key) {
                let mut stored = Vec::new();
                doomed::push_stored(&mut stored, &grid, grid.len() - 1);
                orphans.push(&stored)?;
            }
        }
        Ok(())
    };
    let (mut lacking, mut last) = (Vec::new(), Vec::new());
    doomed::subtract(&inserted.finish()?, &input.finish()?, |key, _| {
        if key != last {
            key.clone_into(&mut last);
            lacking.push(last.clone());
        }
        if lacking.len() < LOOKUP_KEYS { Ok(()) } else { look_up(&mut lacking) }
    })?;
    look_up(&mut lacking)?;
    Ok(orphans)
}

fn push_inserted(cx: &Context, stored: &StoredManifest, inserted: &mut Sorter) -> Result<()> {
    let mut keys = KeyReader::new(cx.history.key_blocks(stored.id, None));
    for chunk in cx.history.fates(stored.visit, None) {
        let chunk = chunk?;
        let fates = (chunk.first..).zip(chunk.fates.into_each());
        for (ordinal, _) in fates.filter(|(_, fate)| *fate == Fate::Inserted) {
            while let Some(entry) = keys.next()? {
                if entry.ordinal == ordinal {
                    inserted.push(entry.key, &[])?;
                    break;
                }
            }
        }
    }
    Ok(())
}

fn check_comparable(
    survey: &Survey<'_>,
    cx: &Context,
    stored: &StoredManifest,
    new: &Manifest,
) -> Result<()> {
    let columns = |manifest: &Manifest| {
        let is_tables = manifest.options.contains_key(KEY) && !key::is_sources_own(manifest);
        let names = manifest.options.get(KEY).filter(|_| is_tables && !manifest.key.is_empty());
        names.map(|names| crate::names::loose(names))
    };
    let why = if cx.history.instance(stored.instance)?.is_some_and(|it| it.purged_at.is_some()) {
        "its keys have been purged"
    } else if columns(new).is_none() || columns(new) != columns(&stored.manifest) {
        "the two inputs do not both hold the table's key"
    } else {
        return Ok(());
    };
    let (instance, name) = (stored.instance, &survey.name);
    let message =
        format!("which rows instance {instance} leaves behind in {name} cannot be told: {why}");
    Err(Error::refused(Refusal::Orphans, message)
        .with_hint("give --orphans keep to leave them all"))
}
