//! What the history says of one instance.

use batch_core::{
    BatchStatus, JobExecution, JobInstance, Place, Result, StepExecution, Visit, VisitId,
    ledger::StoredManifest,
};

use crate::store::Store;

pub(crate) struct Past {
    pub(crate) instance: JobInstance,
    pub(crate) executions: Vec<JobExecution>,
    pub(crate) visits: Vec<Visit>,
    pub(crate) manifests: Vec<StoredManifest>,
}

impl Past {
    pub(crate) fn read(store: &Store, instance: &JobInstance) -> Result<Self> {
        store.call(|history| {
            Ok(Self {
                instance: instance.clone(),
                executions: history.executions(instance.id)?,
                visits: history.visits(instance.id)?,
                manifests: history.manifests(instance.id)?,
            })
        })
    }

    /// The visits on the route, in the order in which they began.
    pub(crate) fn route(&self) -> impl DoubleEndedIterator<Item = &Visit> {
        self.visits.iter().filter(|visit| visit.on_route)
    }

    pub(crate) fn last_manifest(&self, step: &str) -> Option<&StoredManifest> {
        self.manifests.iter().rfind(|stored| stored.step == step)
    }

    /// How often a step has been started at one place of the route.
    pub(crate) fn starts(&self, step: &str, place: &Place) -> usize {
        let there = self.visits.iter().filter(|visit| visit.name == step && visit.place == *place);
        let there: Vec<_> = there.map(|visit| visit.id).collect();
        let steps = self.executions.iter().flat_map(|execution| &execution.steps);
        steps.filter(|step| there.contains(&step.slot.visit)).count()
    }

    /// Whether an attempt has ended as stopped since the visit last ran.
    pub(crate) fn stopped_since(&self, visit: VisitId) -> bool {
        let ran = |step: &StepExecution| step.slot.visit == visit;
        let last = self.executions.iter().rposition(|execution| execution.steps.iter().any(ran));
        let mut since = self.executions.iter().skip(last.unwrap_or_default());
        since.any(|execution| execution.status == BatchStatus::Stopped)
    }
}
