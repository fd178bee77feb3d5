//! The visits that lead up to a step, and the values that they give it.

use batch_core::{ExecutionContext, JobParameters, NodeKind, Visit};

use crate::Finished;

#[derive(Clone, Default)]
pub(crate) struct Trail {
    visits: Vec<Finished>,
    values: ExecutionContext,
}

impl Trail {
    pub(crate) fn of<'a>(visits: impl Iterator<Item = &'a Visit>) -> Self {
        let mut trail = Self::default();
        visits.for_each(|visit| trail.push(visit.into()));
        trail
    }

    pub(crate) fn push(&mut self, visit: Finished) {
        self.values.merge(values_of(&visit));
        self.visits.push(visit);
    }

    pub(crate) fn visits(&self) -> &[Finished] {
        &self.visits
    }

    pub(crate) fn values(&self) -> &ExecutionContext {
        &self.values
    }
}

/// What a visit published, its exit code, and a chunk step's totals, each as `step.name`.
pub(super) fn values_of(visit: &Finished) -> ExecutionContext {
    let totals = visit.totals.named().into_iter().filter(|_| visit.kind == NodeKind::Chunk);
    let all = (totals.map(|(name, count)| (name, serde_json::Value::from(count))))
        .chain([("exit_code", visit.exit.code.clone().into())])
        .chain(visit.published.iter().map(|(name, value)| (name, value.clone())));
    let mut values = ExecutionContext::default();
    for (name, value) in all {
        values.put(format!("{}.{name}", visit.name), value).expect("it is JSON already");
    }
    values
}

impl Finished {
    /// As a hook or a decider sees it.
    pub(super) fn revealed(&self, parameters: &JobParameters) -> Self {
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
