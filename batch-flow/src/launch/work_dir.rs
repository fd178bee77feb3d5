//! An instance's own folder, and clearing up once the instance is complete.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use batch_core::{BatchStatus, Error, InstanceId, InstanceKey, Result, ledger::StoredManifest};

use super::{Past, Session, cleanup::remove_copies, gate::Consumed};
use crate::{Launch, Report, run::redact, store::Store};

pub(super) fn work_dir(
    store: &Store,
    launch: &Launch,
    key: &InstanceKey,
    revision: u32,
) -> Result<PathBuf> {
    Ok(work_dirs_of_repository(store, launch)?.join(folder_name(key, revision)))
}

/// The folder that holds the work folders of all instances in the store.
pub(super) fn work_dirs_of_repository(store: &Store, launch: &Launch) -> Result<PathBuf> {
    let repository = store.call(|history| history.id())?.to_string();
    Ok(launch.work_root()?.join(repository))
}

pub(super) fn folder_name(key: &InstanceKey, revision: u32) -> String {
    format!("{:.16}-{revision}", key.0)
}

/// Nothing depends on this, so a failure is only logged.
pub(super) fn remove_work_dir(path: &Path) {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            tracing::warn!("cannot remove the work folder {}: {error}", path.display());
        }
        _ => {}
    }
}

impl Session<'_> {
    /// Like [`Self::release`], for an instance that this launch has just completed.
    pub(super) fn release_after(&self, report: &Report) -> Result<()> {
        let has_failed = report.attempt > 1
            || report.steps.iter().any(|step| step.status != BatchStatus::Completed);
        if has_failed || self.may_archive() {
            return self.release(report.instance);
        }
        // An undisturbed run leaves no drafts, so the history need not be read.
        remove_work_dir(&work_dir(&self.store, self.launch, &self.key, report.revision)?);
        Ok(())
    }

    /// Archives the inputs of a complete instance, and removes its work folder and drafts.
    pub(super) fn release(&self, instance: InstanceId) -> Result<()> {
        let instance = self.store.call(|history| history.instance(instance))?;
        let Some(instance) = instance else { return Ok(()) };
        let past = Past::read(&self.store, &instance)?;
        if self.may_archive() {
            match self.archive(&past) {
                // The purge has erased a published value that the name of the archive needs.
                Err(Error::Invalid(_)) if instance.purged_at.is_some() => {}
                archived => archived?,
            }
        }
        remove_copies(&self.store, self.launch, &past)
    }

    fn may_archive(&self) -> bool {
        let steps = self.job.steps();
        steps.iter().filter_map(|step| step.pinned_input()).any(|input| input.may_need_release())
    }

    fn archive(&self, past: &Past) -> Result<()> {
        let scope = self.scope_of(past)?;
        for Consumed { step, input, cx, manifest } in self.consumed(&scope, past) {
            if let Some(StoredManifest { id, manifest, .. }) = manifest
                && let Some(parts) = self.attempt(step, || input.release(&cx, manifest))?
            {
                let parts = redact::parts(&self.parameters, parts);
                self.store.write(|repository| repository.save_parts(*id, &parts))?;
            }
        }
        Ok(())
    }
}
