//! What the history says of one instance.

use crate::{
    BatchStatus, JobExecution, JobInstance, Place, Result, StepExecution, Visit, VisitId,
    ledger::StoredManifest, store::History,
};

/// An instance with all that its executions have recorded.
#[derive(Debug, Clone)]
pub struct InstanceHistory {
    /// The instance, as it was seen before the rest was read.
    pub instance: JobInstance,
    /// The instance's executions, oldest first.
    pub executions: Vec<JobExecution>,
    /// The instance's visits, on the route or not, in the order in which they began.
    pub visits: Vec<Visit>,
    /// The manifests that the visits pinned, oldest first.
    pub manifests: Vec<StoredManifest>,
}

impl InstanceHistory {
    /// Reads the executions, visits and manifests of an instance.
    pub fn read(history: &dyn History, instance: &JobInstance) -> Result<Self> {
        Ok(Self {
            instance: instance.clone(),
            executions: history.executions(instance.id)?,
            visits: history.visits(instance.id)?,
            manifests: history.manifests(instance.id)?,
        })
    }

    /// The visits on the route, in the order in which they began.
    pub fn route(&self) -> impl DoubleEndedIterator<Item = &Visit> {
        self.visits.iter().filter(|visit| visit.on_route)
    }

    /// The last manifest that a step has pinned, in any visit.
    pub fn last_manifest(&self, step: &str) -> Option<&StoredManifest> {
        self.manifests.iter().rfind(|stored| stored.step == step)
    }

    /// How often a step has been started at one place of the route.
    pub fn starts(&self, step: &str, place: &Place) -> usize {
        let there = self.visits.iter().filter(|visit| visit.name == step && visit.place == *place);
        let there: Vec<_> = there.map(|visit| visit.id).collect();
        self.step_executions().filter(|step| there.contains(&step.slot.visit)).count()
    }

    pub(super) fn step_executions(&self) -> impl Iterator<Item = &StepExecution> {
        self.executions.iter().flat_map(|execution| &execution.steps)
    }

    /// Whether an execution has ended as stopped since the visit last ran.
    pub(super) fn has_stopped_since(&self, visit: VisitId) -> bool {
        let ran = |step: &StepExecution| step.slot.visit == visit;
        let last = self.executions.iter().rposition(|execution| execution.steps.iter().any(ran));
        let mut since = self.executions.iter().skip(last.unwrap_or_default());
        since.any(|execution| execution.status == BatchStatus::Stopped)
    }
}
