//! An instance's own folder, and clearing up once the instance is complete.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use batch_core::{InstanceId, InstanceKey, Result, StoredManifest};

use super::{Past, Session, gate::Consumed};
use crate::{Launch, run::redact, store::Store};

pub(super) fn work_dir(
    store: &Store,
    launch: &Launch,
    key: &InstanceKey,
    revision: u32,
) -> Result<PathBuf> {
    let repository = store.call(|history| history.id())?.to_string();
    Ok(launch.work_root()?.join(repository).join(format!("{:.16}-{revision}", key.0)))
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
    /// Archives the inputs of a complete instance, and removes its work folder.
    pub(super) fn release(&self, instance: InstanceId, revision: u32) -> Result<()> {
        let steps = self.job.steps();
        let mut inputs = steps.iter().filter_map(|step| step.pinned_input());
        if inputs.any(|input| input.may_need_release()) {
            self.archive(instance)?;
        }
        self.remove_work_dir(revision);
        Ok(())
    }

    fn archive(&self, instance: InstanceId) -> Result<()> {
        let instance = self.store.call(|history| history.instance(instance))?;
        let Some(instance) = instance else { return Ok(()) };
        let past = Past::read(&self.store, &instance)?;
        let scope = self.scope_of(&past)?;
        for Consumed { step, input, cx, manifest } in self.consumed(&scope, &past) {
            if let Some(StoredManifest { id, manifest, .. }) = manifest
                && let Some(parts) = self.attempt(step, || input.release(&cx, manifest))?
            {
                let parts = redact::parts(&self.parameters, parts);
                self.store.write(|repository| repository.save_parts(*id, &parts))?;
            }
        }
        Ok(())
    }

    pub(super) fn remove_work_dir(&self, revision: u32) {
        if let Ok(path) = work_dir(&self.store, self.launch, &self.key, revision) {
            remove_work_dir(&path);
        }
    }
}
