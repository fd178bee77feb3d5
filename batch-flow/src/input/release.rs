//! Clearing up after an instance: archiving its inputs, and removing the hidden copies of its data.

use std::{
    fs, iter,
    path::{Path, PathBuf},
    sync::Arc,
};

use batch_core::{
    BatchStatus, Error, InstanceId, Result,
    connector::DraftNames,
    ledger::{Destination, StoredManifest},
    restart::InstanceHistory,
};

use super::compare::consumed;
use crate::{
    Launch, Report, redact,
    scope::{ExecutionScope, LaunchScope, Store, work_dir},
};

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;

/// Like [`release`], for an instance that this launch has just completed.
pub(crate) fn release_after(launch: &LaunchScope<'_>, report: &Report) -> Result<()> {
    let has_failed =
        report.attempt > 1 || report.steps.iter().any(|step| step.status != BatchStatus::Completed);
    if has_failed || may_archive(launch) {
        return release(launch, report.instance);
    }
    // An undisturbed run leaves no drafts, so the history need not be read.
    work_dir::remove(&work_dir::of_revision(launch, report.revision)?);
    Ok(())
}

/// Archives the inputs of a complete instance, and removes its work folder and drafts.
pub(crate) fn release(launch: &LaunchScope<'_>, instance: InstanceId) -> Result<()> {
    let Some(instance) = launch.store.instance(instance)? else { return Ok(()) };
    let history = launch.store.history_of(&instance)?;
    if may_archive(launch) {
        match archive(launch, &history) {
            // The purge has erased a published value that the name of the archive needs.
            Err(Error::Invalid(_)) if instance.purged_at.is_some() => {}
            archived => archived?,
        }
    }
    remove_copies(&launch.store, launch.options, &history)
}

pub(crate) fn may_archive(launch: &LaunchScope<'_>) -> bool {
    let steps = launch.job.steps();
    steps.iter().filter_map(|step| step.pinned_input()).any(|input| input.may_need_release())
}

fn archive(launch: &LaunchScope<'_>, history: &Arc<InstanceHistory>) -> Result<()> {
    let execution = ExecutionScope::of_instance(launch, history)?;
    for (scope, input, stored) in consumed(&execution, history) {
        if let Some(StoredManifest { id, manifest, .. }) = stored
            && let Some(parts) = scope.retrying(|| input.release(&scope.cx, manifest))?
        {
            let parts = redact::parts(&launch.parameters, parts);
            launch.store.write(|repository| repository.save_parts(*id, &parts))?;
        }
    }
    Ok(())
}

/// Removes the work folders and drafts of an instance that will never run again. Needs no job.
pub(crate) fn remove_copies(
    store: &Store,
    options: &Launch,
    history: &InstanceHistory,
) -> Result<()> {
    work_dir::remove_all(store, options, history)?;
    let (repository, instance) = (store.id()?, &history.instance);
    for stored in &history.manifests {
        let destination = stored.manifest.destination.iter().find(|to| !to.is_standard_output());
        let Some(Destination::File(path)) = destination else { continue };
        let names = DraftNames::of(repository, &instance.job, &stored.step, &instance.parameters);
        let Some(folder) = folder_behind_links(path.as_ref()) else { continue };
        for name in work_dir::names_in(&folder) {
            if names.writer(&name).is_some_and(|(visit, _)| visit == stored.visit)
                && let Err(error) = fs::remove_file(folder.join(&name))
            {
                tracing::warn!("cannot remove the draft {}: {error}", folder.join(name).display());
            }
        }
    }
    Ok(())
}

/// The folder of the file that `path` leads to, even if that file does not exist.
fn folder_behind_links(path: &Path) -> Option<PathBuf> {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let file = iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS).last()?;
    file.parent().map(Path::to_owned)
}
