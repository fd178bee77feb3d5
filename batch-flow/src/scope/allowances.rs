//! What an operator has allowed an instance beyond its job's own rules. Each execution records it.

use std::collections::BTreeMap;

use batch_core::{
    BatchStatus, ExecutionContext, Limit, NodeKind, Result,
    restart::{InstanceHistory, flatten},
};
use serde::{Deserialize, Serialize};

use super::{ExecutionScope, Launch};
use crate::{OnChanged, Step};

const ALLOWANCES: &str = "launch.allowances";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Allowances {
    /// The reject limit of the instance's first launch, which is for every step.
    max_rejects: Option<Limit>,
    /// The reject limits that restarts have given, by the name of the step that had failed.
    max_rejects_of_steps: BTreeMap<String, Limit>,
    pub(crate) repeats: Repeats,
}

/// Which files that were appended before may be appended again.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Repeats {
    #[default]
    None,
    /// New content at a path that was appended.
    ChangedFiles,
    All,
}

impl Allowances {
    /// For the first attempt of an instance.
    pub(super) fn of_launch(launch: &Launch) -> Self {
        let accepts_change = launch.correct.is_some()
            || launch.on_changed.is_some_and(|rule| rule != OnChanged::Refuse);
        let repeats = match (launch.again, accepts_change) {
            (true, _) => Repeats::All,
            (false, true) => Repeats::ChangedFiles,
            (false, false) => Repeats::None,
        };
        Self { max_rejects: launch.max_rejects, repeats, ..Self::default() }
    }

    /// For a new revision. A restart that is told to make one keeps the reject limits of `earlier`.
    pub(crate) fn of_revision(launch: &Launch, earlier: &InstanceHistory) -> Result<Self> {
        let given = Self::of_launch(launch);
        if launch.restarts.is_none() || launch.max_rejects.is_some() {
            return Ok(given);
        }
        let limits = Self::recorded(earlier)?
            .unwrap_or_else(|| Self { max_rejects: launch.earlier_max_rejects, ..Self::default() });
        Ok(Self { repeats: given.repeats, ..limits })
    }

    fn recorded(history: &InstanceHistory) -> Result<Option<Self>> {
        history.executions.last().map_or(Ok(None), |last| last.invocation.get(ALLOWANCES))
    }

    /// For a restart whose route has been planned.
    pub(crate) fn of_restart(
        execution: &ExecutionScope<'_>,
        history: &InstanceHistory,
    ) -> Result<Self> {
        let launch = execution.launch.options;
        let given = Self::of_launch(launch);
        // Version 0.1 recorded none. It let every file in, and its limit was for every step.
        let mut allowed = Self::recorded(history)?.unwrap_or_else(|| Self {
            max_rejects: match launch.restarts {
                Some(_) => launch.earlier_max_rejects,
                None => launch.max_rejects,
            },
            repeats: Repeats::All,
            ..Self::default()
        });
        allowed.repeats = allowed.repeats.max(given.repeats);
        match launch.max_rejects {
            Some(limit) => {
                let limits = failed_steps(execution).into_iter().map(|step| (step, limit));
                allowed.max_rejects_of_steps.extend(limits);
                Ok(allowed)
            }
            None if launch.restarts.is_some() => Ok(allowed),
            // A launch that is given in full, and without a limit, asks for the steps' own limits.
            None => Ok(Self { repeats: allowed.repeats, ..Self::default() }),
        }
    }

    pub(crate) fn max_rejects(&self, step: &Step) -> Limit {
        let given = self.max_rejects_of_steps.get(&step.name).copied().or(self.max_rejects);
        given.unwrap_or(step.max_rejects)
    }

    pub(super) fn store(&self, invocation: &mut ExecutionContext) -> Result<()> {
        invocation.put(ALLOWANCES, self)
    }
}

/// The chunk steps that did not complete and run again, or else the step that runs first.
fn failed_steps(execution: &ExecutionScope<'_>) -> Vec<String> {
    let failed = (flatten(&execution.route).into_iter())
        .filter(|planned| planned.runs() && planned.visit.kind == NodeKind::Chunk)
        .filter(|planned| planned.visit.status != BatchStatus::Completed);
    let mut names: Vec<_> = failed.map(|planned| planned.visit.name.clone()).collect();
    if names.is_empty() {
        names.extend(execution.first_to_run().map(|step| step.name.clone()));
    }
    names
}
