//! The visits that lead up to a step, and the values that they give it.

use batch_core::{ExecutionContext, JobParameters, NodeKind, Visit};

use crate::Finished;

#[derive(Clone, Default)]
pub(crate) struct FinishedSteps {
    pub(crate) visits: Vec<Finished>,
    /// What all of those visits give to later steps.
    pub(super) values: ExecutionContext,
}

impl FinishedSteps {
    pub(crate) fn of<'a>(visits: impl Iterator<Item = &'a Visit>) -> Self {
        let mut finished = Self::default();
        visits.for_each(|visit| finished.push(visit.into()));
        finished
    }

    pub(crate) fn push(&mut self, visit: Finished) {
        self.values.merge(visit.values());
        self.visits.push(visit);
    }
}

impl Finished {
    /// What the visit published, its exit code, and a chunk step's totals, each as `step.name`.
    pub(crate) fn values(&self) -> ExecutionContext {
        let totals = self.totals.named().into_iter().filter(|_| self.kind == NodeKind::Chunk);
        let all = (totals.map(|(name, count)| (name, serde_json::Value::from(count))))
            .chain([("exit_code", self.exit.code.clone().into())])
            .chain(self.published.iter().map(|(name, value)| (name, value.clone())));
        let mut values = ExecutionContext::default();
        for (name, value) in all {
            values.put(format!("{}.{name}", self.name), value).expect("it is JSON already");
        }
        values
    }

    /// The visit as a hook or a decider sees it, with the secrets in its values revealed.
    pub(crate) fn revealed(&self, parameters: &JobParameters) -> Self {
        Self { published: parameters.reveal(&self.published), ..self.clone() }
    }
}

impl From<&Visit> for Finished {
    fn from(visit: &Visit) -> Self {
        Self {
            name: visit.name.clone(),
            kind: visit.kind,
            status: visit.status,
            exit: visit.exit.clone(),
            totals: visit.totals(),
            published: visit.published.clone(),
        }
    }
}
