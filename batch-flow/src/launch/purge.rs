//! Purging the history, and with it the files that killed processes have left behind.

use std::collections::BTreeSet;

use batch_core::{
    BatchStatus, JobInstance, Result,
    store::{InstanceFilter, Purge},
};

use super::Launcher;
use crate::{
    Launch,
    input::remove_copies,
    scope::{Store, work_dir},
};

const INSTANCES_AT_ONCE: usize = 500;

impl Launcher {
    /// [Purges](batch_core::store::JobRepository::purge) the history, and says of how many instances. Also
    /// removes the work folders and drafts that killed processes have left of instances that are over.
    ///
    /// Of `launch`, only `retry` and `work_dir` count.
    pub fn purge(&self, purge: &Purge, launch: &Launch) -> Result<u64> {
        let store = self.store(launch);
        let clean = |status, is_due: &dyn Fn(&JobInstance) -> Result<bool>| {
            let (job, status) = (purge.job.clone(), Some(status));
            let filter = InstanceFilter { job, status, ..Default::default() };
            each_instance(&store, filter, |instance| match is_due(instance)? {
                true => remove_copies(&store, launch, &*store.history_of(instance)?),
                false => Ok(()),
            })
        };
        clean(BatchStatus::Abandoned, &|_| Ok(true))?;
        clean(BatchStatus::Failed, &|instance| store.is_replaced(instance))?;
        clean(BatchStatus::Stopped, &|instance| store.is_replaced(instance))?;
        // Complete instances are many, so they are read only if a work folder may be one of theirs.
        let strays = stray_work_dirs(&store, launch)?;
        if !strays.is_empty() {
            clean(BatchStatus::Completed, &|instance| {
                Ok(strays.contains(&work_dir::name(&instance.key, instance.revision)))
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
        let instances = store.instances(&filter)?;
        instances.iter().try_for_each(&mut visit)?;
        let Some(oldest) = instances.get(INSTANCES_AT_ONCE - 1) else { return Ok(()) };
        filter.before = Some(oldest.id);
    }
}

/// The names of the work folders that belong to no unfinished instance.
fn stray_work_dirs(store: &Store, launch: &Launch) -> Result<BTreeSet<String>> {
    let parent = work_dir::parent(store, launch).ok();
    let mut names: BTreeSet<_> =
        parent.iter().flat_map(|parent| work_dir::names_in(parent)).collect();
    if !names.is_empty() {
        let unfinished = InstanceFilter { unfinished: true, ..InstanceFilter::default() };
        each_instance(store, unfinished, |instance| {
            names.remove(&work_dir::name(&instance.key, instance.revision));
            Ok(())
        })?;
    }
    Ok(names)
}
