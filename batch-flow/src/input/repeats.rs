//! Comparing a freshly pinned input with the files that other instances have loaded into its table.
//!
//! These are the rules of [`JobBuilder::each_file_once`](crate::JobBuilder::each_file_once).

use std::collections::{HashMap, HashSet};

use batch_core::{
    BatchStatus, Error, JobInstance, Refusal, Result, Setting,
    connector::{Input, Pinned, TargetState},
    ledger::{Destination, Manifest, ManifestFlag, Part},
    store::{DroppedTable, FileSearch, PinnedLoad, TableIdentity, standing_correction},
};

use super::{pin::pin_checked, release};
use crate::{
    conflict::{Conflict, finish_first},
    scope::{Repeats, StepScope},
};

/// Whether a launch may move the files that an earlier instance has left unarchived.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Leftovers {
    Archive,
    Leave,
}

/// Pins an input, and refuses it if the job loads each file once and another instance has its files.
pub(crate) fn pin_new_files(
    scope: &StepScope<'_>,
    input: &dyn Input,
    leftovers: Leftovers,
) -> Result<Option<Pinned>> {
    pin_checked(scope, input, |pinned| check_files(scope, input, pinned, leftovers))
}

/// Looks again once the manifest is stored. Of two launches that append the same content at the
/// same time, at least one then sees the other's manifest.
pub(crate) fn check_stored_files(
    scope: &StepScope<'_>,
    input: &dyn Input,
    pinned: &Pinned,
) -> Result<()> {
    if !pinned.manifest.has(ManifestFlag::Keyless) {
        return Ok(());
    }
    check_files(scope, input, pinned, Leftovers::Leave)
}

/// Another instance's load into the same table, of a file with the same path or content.
struct EarlierLoad {
    instance: JobInstance,
    manifest: Manifest,
    /// Whether it has committed records to the table, and not to one that was dropped since.
    has_commits: bool,
    /// Whether it has committed records to a table that was dropped since.
    is_dropped: bool,
}

fn check_files(
    scope: &StepScope<'_>,
    input: &dyn Input,
    pinned: &Pinned,
    leftovers: Leftovers,
) -> Result<()> {
    if !scope.launch.job.head.each_file_once {
        return Ok(());
    }
    let (new, repeats) = (&pinned.manifest, scope.execution.allowances.repeats);
    let appended = if repeats == Repeats::All { Vec::new() } else { appended_files(pinned) };
    let mut earlier = earlier_loads(scope, input, new, &appended)?;
    earlier.iter().try_for_each(|load| check_finished(scope, new, load))?;
    if repeats != Repeats::All && leftovers == Leftovers::Archive && input.may_need_release() {
        earlier.iter_mut().try_for_each(|load| archive_leftovers(scope, new, load))?;
    }
    if repeats != Repeats::All && leftovers == Leftovers::Archive && scope.cx.correction.is_none() {
        check_not_restored(scope, new, &earlier)?;
    }
    if appended.is_empty() {
        return Ok(());
    }
    let mut standing = Vec::new();
    for load in earlier.into_iter().filter(|load| load.has_commits) {
        if !is_corrected(scope, &load.instance)? {
            standing.push(load);
        }
    }
    let refuses_change =
        repeats == Repeats::None && input.outlives_instance(&scope.cx).unwrap_or(true);
    let refusal = same_content(&appended, &standing)
        .or_else(|| changed_content(&appended, &standing).filter(|_| refuses_change));
    if let (Some(refusal), Some(pipeline)) = (refusal, scope.step.pipeline()) {
        let is_empty = pipeline.state(&scope.cx)? == TargetState::Empty;
        return Err(if is_empty { refusal.at("the table is empty now") } else { refusal });
    }
    same_content_twice(&appended).map_or(Ok(()), Err)
}

/// Refuses to load a dropped table's file again, unless the loads since then account for all rows of
/// the table that has its name now. The dropped table may have been put back.
fn check_not_restored(
    scope: &StepScope<'_>,
    new: &Manifest,
    earlier: &[EarlierLoad],
) -> Result<()> {
    let contents: HashSet<_> = new.parts.iter().flat_map(digests).collect();
    let has_same_file = |load: &&EarlierLoad| {
        load.manifest.parts.iter().any(|it| contents.contains(it.content_digest()))
    };
    let newest =
        earlier.iter().filter(|load| load.has_commits || load.is_dropped).find(has_same_file);
    let (Some(load), Some(dropped), Some(pipeline)) =
        (newest.filter(|load| load.is_dropped), DroppedTable::of(new)?, scope.step.pipeline())
    else {
        return Ok(());
    };
    let (id, expected) = (load.instance.id, dropped.rows_since);
    let Some(rows) = pipeline.row_count(&scope.cx)?.filter(|rows| ![0, expected].contains(rows))
    else {
        return Ok(());
    };
    let message = format!(
        "instance {id} loaded {} into a table that was gone later, but the table has {rows} rows \
         now and the loads since then account for {expected}, so the old rows may be back",
        new.source
    );
    Err(Error::refused(Refusal::Target, message).with_hint(format!(
        "if the table lacks that file's records, launch with {}; if it has them, leave the file out",
        Setting::Again
    )))
}

/// The files that have records, if they are appended without a key.
fn appended_files(Pinned { manifest, findings }: &Pinned) -> Vec<&Part> {
    if !manifest.has(ManifestFlag::Keyless) || manifest.records == 0 {
        return Vec::new();
    }
    let empty = findings.empty_files();
    let parts = manifest.parts.iter().enumerate();
    parts.filter(|(index, _)| !empty.contains(index)).map(|(_, part)| part).collect()
}

/// The loads that had one of the `new` paths, or the content of an `appended` file, newest first.
fn earlier_loads(
    StepScope { launch, cx, .. }: &StepScope<'_>,
    input: &dyn Input,
    new: &Manifest,
    appended: &[&Part],
) -> Result<Vec<EarlierLoad>> {
    let Some(destination @ Destination::Table { .. }) = &new.destination else {
        return Ok(Vec::new());
    };
    // The name of a stream says nothing about its content.
    let has_paths = input.outlives_instance(cx)?;
    let paths: Vec<_> = new.parts.iter().filter(|_| has_paths).map(|part| &*part.path).collect();
    let digests: Vec<_> = appended.iter().flat_map(|part| digests(part)).collect();
    let dropped = DroppedTable::of(new)?;
    let search = FileSearch { destination, paths: &paths, digests: &digests };
    let mut loads = Vec::new();
    let found = launch.store.call(|history| history.loads_of_files(&search))?;
    for PinnedLoad { stored, has_commits } in found {
        if Some(stored.instance) != cx.instance
            && let Some(instance) = launch.store.instance(stored.instance)?
        {
            let is_dropped = has_commits && dropped.is_some_and(|table| table.had(stored.id));
            let has_commits = has_commits && !is_dropped;
            let manifest = stored.manifest;
            loads.push(EarlierLoad { instance, manifest, has_commits, is_dropped });
        }
    }
    Ok(loads)
}

/// Refuses the launch if `load` may have written some of its records, and can still be restarted.
fn check_finished(scope: &StepScope<'_>, new: &Manifest, load: &EarlierLoad) -> Result<()> {
    let (launch, other) = (scope.launch, &load.instance);
    // Another database may hold a commit that the history has yet to learn of.
    let is_elsewhere =
        matches!(load.manifest.destination, Some(Destination::Table { database: Some(_), .. }));
    let may_have_written = load.has_commits || is_elsewhere;
    let is_in_the_way = other.status.is_open() || (other.is_unfinished() && may_have_written);
    if !is_in_the_way || other.key == launch.key || launch.store.is_replaced(other)? {
        return Ok(());
    }
    let paths: HashSet<_> = load.manifest.parts.iter().map(|part| &part.path).collect();
    let why = match new.parts.iter().find(|part| paths.contains(&part.path)) {
        Some(shared) => format!("it also loads {}", shared.path),
        None => format!("it loads the same content as {}", new.source),
    };
    Err(finish_first(other, &why))
}

/// Archives the files of a complete instance that was interrupted while it archived them, and
/// refuses the launch if it has taken any of those for its own input.
fn archive_leftovers(scope: &StepScope<'_>, new: &Manifest, load: &mut EarlierLoad) -> Result<()> {
    let (launch, EarlierLoad { instance, manifest, .. }) = (scope.launch, load);
    let waiting = manifest.parts.iter().filter(|part| part.archived.is_none());
    let waiting: HashMap<_, _> = waiting.map(|part| ((&part.path, &part.sha256), part)).collect();
    let left: Vec<_> = (new.parts.iter())
        .filter_map(|part| Some((part, *waiting.get(&(&part.path, &part.sha256))?)))
        .collect();
    let is_whole_input = left.len() == new.parts.len();
    // Version 0.1 did not record whether it was going to archive.
    let was_archiving = manifest.has(ManifestFlag::ToArchive)
        || (is_whole_input && TableIdentity::of(manifest)?.is_none());
    let is_delivered_anew = left.iter().any(|(now, then)| now.version != then.version);
    if instance.status != BatchStatus::Completed
        || instance.job != launch.job.name()
        || waiting.is_empty()
        || !was_archiving
        || is_delivered_anew
    {
        return Ok(());
    }
    release(launch, instance.id)?;
    if let Some((first, _)) = left.first() {
        let (id, path) = (instance.id, &first.path);
        let message =
            format!("instance {id} has already loaded {path}, and its files are now archived");
        return Err(match is_whole_input {
            true => already_loaded(message, Some(instance)),
            false => {
                already_loaded(message, None).with_hint("launch again to load the other files")
            }
        });
    }
    let stored = launch.store.call(|history| history.manifests(instance.id))?;
    let mut archived = stored.into_iter().map(|stored| stored.manifest);
    if let Some(archived) = archived.rfind(|archived| archived.sha256 == manifest.sha256) {
        *manifest = archived;
    }
    Ok(())
}

/// Whether a correction replaces the instance's input, this launch included.
fn is_corrected(scope: &StepScope<'_>, instance: &JobInstance) -> Result<bool> {
    if scope.cx.correction.is_some_and(|correction| correction.of == instance.id) {
        return Ok(true);
    }
    Ok(scope.launch.store.call(|history| standing_correction(history, instance.id))?.is_some())
}

/// The digests under which an earlier load may have a file. Version 0.1 stored only the second.
fn digests(part: &Part) -> [&str; 2] {
    [part.content_digest(), &part.sha256]
}

/// The refusal of a file whose content was appended before.
fn same_content(appended: &[&Part], earlier: &[EarlierLoad]) -> Option<Error> {
    let mut known = HashMap::new();
    for load in earlier {
        for part in &load.manifest.parts {
            known.entry(part.content_digest()).or_insert((&load.instance, part));
        }
    }
    let twin = |part| digests(part).into_iter().find_map(|digest| known.get(digest).copied());
    let (part, (instance, old)) = appended.iter().find_map(|part| Some((part, twin(part)?)))?;
    let (id, path, again) = (instance.id, &part.path, Setting::Again);
    let what = match old.path == *path {
        true => format!("the content of {path}"),
        false => format!("{}, which has the same content as {path}", old.path),
    };
    if instance.status != BatchStatus::Completed {
        let message = format!("instance {id} was given up after it had begun to append {what}");
        return Some(Error::refused(Refusal::Abandoned, message).with_hint(format!(
            "delete the rows that it appended, and launch with {again} to append every record"
        )));
    }
    let is_all = appended.iter().all(|part| twin(part).is_some());
    let or = if is_all { "" } else { "nothing was loaded: leave that file out, or " };
    let message = format!("instance {id} has already appended {what}");
    let hint = format!("{or}launch with {again} to append it once more");
    Some(already_loaded(message, is_all.then_some(instance)).with_hint(hint))
}

/// The refusal of a file that has changed since it was appended, and was not archived in between.
fn changed_content(appended: &[&Part], earlier: &[EarlierLoad]) -> Option<Error> {
    let mut last = HashMap::new();
    for load in earlier {
        for part in &load.manifest.parts {
            last.entry(&part.path).or_insert((load.instance.id, part));
        }
    }
    let mut loaded = appended.iter().filter_map(|part| Some((part, last.get(&part.path)?)));
    let (new, (id, old)) = loaded.find(|(_, (_, old))| old.archived.is_none())?;
    let (path, as_new) = (&old.path, Setting::OnChanged.to("new"));
    if new.sha256 == old.sha256 {
        let message = format!("instance {id} appended another member, sheet or path of {path}");
        let hint = format!("if these are other records, launch with {as_new}");
        return Some(Error::refused(Refusal::InputChanged, message).with_hint(hint));
    }
    let message = format!(
        "{path} has changed since instance {id} appended it, and without a key its new records \
         cannot be told from those that are in the table"
    );
    Some(Error::refused(Refusal::InputChanged, message).with_hint(format!(
        "if the file has grown, load only its new records from another file; if it is a new \
         delivery, launch with {as_new}, which appends every record"
    )))
}

/// The refusal of an input in which two files have the same content.
fn same_content_twice(appended: &[&Part]) -> Option<Error> {
    let mut seen = HashMap::new();
    let (first, second) =
        appended.iter().find_map(|part| Some((seen.insert(part.content_digest(), part)?, part)))?;
    let message = format!("{} has the same content as {}", second.path, first.path);
    let hint = format!(
        "nothing was loaded: leave one of them out, or launch with {} to append both",
        Setting::Again
    );
    Some(already_loaded(message, None).with_hint(hint))
}

/// The refusal of an input that was loaded before. `all_by` is the instance, if one has all of it.
fn already_loaded(message: String, all_by: Option<&JobInstance>) -> Error {
    Error::refused(Refusal::AlreadyComplete, message).with_source(Conflict(all_by.cloned()))
}
