//! The visits that lead up to a step, and the values that they give it.

use std::{borrow::Cow, sync::Arc};

use batch_core::{ExecutionContext, JobParameters, NodeKind, Visit};

use crate::Finished;

/// Finished visits, with the secrets in their values revealed. A loop may make many, so no step copies them.
pub(crate) struct FinishedSteps {
    parameters: JobParameters,
    /// The visits that came before the branch that these steps are in, the outermost first.
    outer: Vec<Arc<Vec<Finished>>>,
    pub(crate) visits: Vec<Finished>,
    /// What all of those visits give to later steps.
    pub(super) values: ExecutionContext,
}

impl FinishedSteps {
    pub(crate) fn new(parameters: &JobParameters) -> Self {
        let (outer, visits, values) = Default::default();
        Self { parameters: parameters.clone(), outer, visits, values }
    }

    pub(crate) fn of<'a>(
        parameters: &JobParameters,
        visits: impl Iterator<Item = &'a Visit>,
    ) -> Self {
        let mut finished = Self::new(parameters);
        visits.for_each(|visit| finished.push(visit.into()));
        finished
    }

    pub(crate) fn push(&mut self, visit: Finished) {
        self.push_revealed(visit.revealed(&self.parameters));
    }

    /// Adds a visit that a branch has finished.
    pub(crate) fn push_revealed(&mut self, visit: Finished) {
        self.values.merge(visit.values());
        self.visits.push(visit);
    }

    /// Calls `walk` with a function that makes the finished steps of a new branch.
    pub(crate) fn with_branches<T>(&mut self, walk: impl FnOnce(&dyn Fn() -> Self) -> T) -> T {
        self.outer.push(Arc::new(std::mem::take(&mut self.visits)));
        let walked = walk(&|| Self {
            outer: self.outer.clone(),
            values: self.values.clone(),
            ..Self::new(&self.parameters)
        });
        self.visits = self.outer.pop().map(Arc::unwrap_or_clone).unwrap_or_default();
        walked
    }

    /// All visits that lead here, for a decider.
    pub(crate) fn route(&self) -> Cow<'_, [Finished]> {
        if self.outer.is_empty() {
            return Cow::Borrowed(&self.visits);
        }
        self.outer.iter().flat_map(|outer| outer.iter()).chain(&self.visits).cloned().collect()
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
