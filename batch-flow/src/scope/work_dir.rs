//! Where the work folders of instances are: at `ROOT/REPOSITORY/KEY-REVISION`.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use batch_core::{ExecutionContext, InstanceKey, Result, restart::InstanceHistory};

use super::{Launch, LaunchScope, Store};

/// Where an execution's invocation remembers the folder that holds its work folder.
const PARENT: &str = "work.folder";

pub(crate) fn of_revision(launch: &LaunchScope<'_>, revision: u32) -> Result<PathBuf> {
    Ok(parent(&launch.store, launch.options)?.join(name(&launch.key, revision)))
}

/// The folder that holds the work folders of all instances in the store.
pub(crate) fn parent(store: &Store, options: &Launch) -> Result<PathBuf> {
    let repository = store.id()?.to_string();
    Ok(options.work_root()?.join(repository))
}

pub(crate) fn name(key: &InstanceKey, revision: u32) -> String {
    format!("{:.16}-{revision}", key.0)
}

pub(super) fn store_parent(work_dir: &Path, invocation: &mut ExecutionContext) -> Result<()> {
    work_dir.parent().and_then(Path::to_str).map_or(Ok(()), |parent| invocation.put(PARENT, parent))
}

/// Removes an instance's work folder from the place of this launch, and of each of its executions.
pub(crate) fn remove_all(store: &Store, options: &Launch, history: &InstanceHistory) -> Result<()> {
    let mut parents: BTreeSet<_> = parent(store, options).into_iter().collect();
    for execution in &history.executions {
        parents.extend(execution.invocation.get::<PathBuf>(PARENT)?);
    }
    let name = name(&history.instance.key, history.instance.revision);
    parents.iter().for_each(|parent| remove(&parent.join(&name)));
    Ok(())
}

/// Removes a work folder. Nothing depends on that, so a failure is only logged.
pub(crate) fn remove(path: &Path) {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            tracing::warn!("cannot remove the work folder {}: {error}", path.display());
        }
        _ => {}
    }
}

/// The names of what a folder holds, as far as they can be read.
pub(crate) fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}
