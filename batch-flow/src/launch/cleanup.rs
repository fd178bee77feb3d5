//! Removing the hidden copies of an instance's data once it is over: its work folder and its drafts.

use std::{
    collections::BTreeSet,
    fs, iter,
    path::{Path, PathBuf},
};

use batch_core::{
    BatchStatus, JobInstance, Result,
    connector::DraftNames,
    ledger::Destination,
    store::{InstanceFilter, Purge},
};

use super::{
    Launcher, Past,
    work_dir::{folder_name, remove_work_dir, work_dirs_of_repository},
};
use crate::{Launch, store::Store};

/// Where an execution's invocation remembers the folder that holds its work folder.
pub(super) const WORK_DIRS: &str = "work.folder";

const INSTANCES_AT_ONCE: usize = 500;
/// As many links as Linux follows.
const MOST_LINKS: usize = 40;

impl Launcher {
    /// [Purges](batch_core::store::JobRepository::purge) the history, and says of how many instances. Also
    /// removes the work folders and drafts that killed processes have left of instances that are over.
    ///
    /// Of `launch`, only `retry` and `work_dir` count.
    pub fn purge(&self, purge: &Purge, launch: &Launch) -> Result<u64> {
        let store = self.store(launch);
        let filter = |status| InstanceFilter {
            job: purge.job.clone(),
            status: Some(status),
            ..InstanceFilter::default()
        };
        let clean =
            |instance: &JobInstance| remove_copies(&store, launch, &Past::read(&store, instance)?);
        each_instance(&store, filter(BatchStatus::Abandoned), clean)?;
        for status in [BatchStatus::Failed, BatchStatus::Stopped] {
            each_instance(&store, filter(status), |instance| {
                let latest = store.call(|history| history.latest(&instance.key))?;
                if latest.is_some_and(|latest| latest.id != instance.id) {
                    clean(instance)
                } else {
                    Ok(())
                }
            })?;
        }
        // Complete instances are many, so they are read only if a work folder may be one of theirs.
        let strays = stray_work_dirs(&store, launch)?;
        if !strays.is_empty() {
            each_instance(&store, filter(BatchStatus::Completed), |instance| {
                let has_folder = strays.contains(&folder_name(&instance.key, instance.revision));
                if has_folder { clean(instance) } else { Ok(()) }
            })?;
        }
        self.repository.purge(purge)
    }
}

fn each_instance(
    store: &Store,
    filter: InstanceFilter,
    mut visit: impl FnMut(&JobInstance) -> Result<()>,
) -> Result<()> {
    let mut filter = InstanceFilter { limit: Some(INSTANCES_AT_ONCE), ..filter };
    loop {
        let instances = store.call(|history| history.instances(&filter))?;
        instances.iter().try_for_each(&mut visit)?;
        let Some(oldest) = instances.get(INSTANCES_AT_ONCE - 1) else { return Ok(()) };
        filter.before = Some(oldest.id);
    }
}

/// The names of the work folders that belong to no unfinished instance.
fn stray_work_dirs(store: &Store, launch: &Launch) -> Result<BTreeSet<String>> {
    let folder = work_dirs_of_repository(store, launch).ok();
    let mut names: BTreeSet<_> = folder.iter().flat_map(|folder| names_in(folder)).collect();
    if !names.is_empty() {
        let unfinished = InstanceFilter { unfinished: true, ..InstanceFilter::default() };
        each_instance(store, unfinished, |instance| {
            names.remove(&folder_name(&instance.key, instance.revision));
            Ok(())
        })?;
    }
    Ok(names)
}

/// Removes the work folders and drafts of an instance that will never run again. Needs no job.
pub(super) fn remove_copies(store: &Store, launch: &Launch, past: &Past) -> Result<()> {
    let Past { instance, executions, manifests, .. } = past;
    let mut folders: BTreeSet<_> = work_dirs_of_repository(store, launch).into_iter().collect();
    for execution in executions {
        folders.extend(execution.invocation.get::<PathBuf>(WORK_DIRS)?);
    }
    for folder in folders {
        remove_work_dir(&folder.join(folder_name(&instance.key, instance.revision)));
    }

    let repository = store.call(|history| history.id())?;
    for stored in manifests {
        let destination =
            stored.manifest.destination.as_ref().filter(|it| !it.is_standard_output());
        let Some(Destination::File(path)) = destination else { continue };
        let names = DraftNames::of(repository, &instance.job, &stored.step, &instance.parameters);
        let Some(folder) = folder_behind_links(path.as_ref()) else { continue };
        for name in names_in(&folder) {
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

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}
