//! What the steps of one execution share.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use batch_core::{
    ExecutionContext, InstanceId, JobInstance, Link, LinkKind, Result,
    connector::{Correction, Orphans, Pinned},
    restart::{self, InstanceHistory, flatten},
};
use chrono::{DateTime, Utc};

use super::{Allowances, FinishedSteps, LaunchScope, work_dir};
use crate::{Outline, Step, define::Node, idempotency, redact};

/// Where an execution's invocation remembers what its correction does with orphans.
const ORPHANS: &str = "correction.orphans";

pub(crate) type PlannedVisit<'a> = restart::PlannedVisit<'a, Node>;

/// The execution that a launch is about to claim, has claimed, or helps with.
pub(crate) struct ExecutionScope<'a> {
    pub(crate) launch: &'a LaunchScope<'a>,
    /// None until the claim has created the instance.
    pub(crate) instance: Option<InstanceId>,
    pub(crate) revision: u32,
    pub(crate) link: Option<Link>,
    pub(crate) orphans: Option<Orphans>,
    pub(crate) work_dir: PathBuf,
    pub(crate) allowances: Allowances,
    /// What earlier executions of the instance have recorded, if there were any.
    pub(crate) history: Option<Arc<InstanceHistory>>,
    /// The revision before this one.
    pub(crate) previous: Option<Arc<InstanceHistory>>,
    /// What a restart does with each recorded visit.
    pub(crate) route: Vec<PlannedVisit<'a>>,
    /// Whether all targets were fenced before the route was planned, so that the plan knows every commit.
    pub(crate) is_caught_up: bool,
    /// Waits here for the first step to take it.
    pub(crate) early_pin: Mutex<Option<EarlyPin>>,
    /// The time of the claim, once that is made.
    pub(crate) started_at: DateTime<Utc>,
}

/// The pin of the first step's input, which is made before the claim.
pub(crate) struct EarlyPin {
    pub(crate) step: String,
    pub(crate) result: Result<Option<Pinned>>,
}

impl<'a> ExecutionScope<'a> {
    /// The first execution of an instance that does not exist yet.
    pub(crate) fn new(
        launch: &'a LaunchScope<'a>,
        revision: u32,
        link: Option<Link>,
    ) -> Result<Self> {
        Ok(Self {
            launch,
            instance: None,
            revision,
            link,
            orphans: launch.options.orphans,
            work_dir: work_dir::of_revision(launch, revision)?,
            allowances: Allowances::of_launch(launch.options),
            history: None,
            previous: None,
            route: Vec::new(),
            is_caught_up: false,
            early_pin: Mutex::default(),
            started_at: crate::now(),
        })
    }

    /// An execution of an instance that exists.
    pub(crate) fn of_instance(
        launch: &'a LaunchScope<'a>,
        history: &Arc<InstanceHistory>,
    ) -> Result<Self> {
        let JobInstance { id, revision, link, .. } = &history.instance;
        let last = history.executions.last();
        let stored_orphans = last.map_or(Ok(None), |last| last.invocation.get(ORPHANS))?;
        Ok(Self {
            instance: Some(*id),
            orphans: launch.options.orphans.or(stored_orphans),
            history: Some(Arc::clone(history)),
            ..Self::new(launch, *revision, link.clone())?
        })
    }

    /// What the claim stores for later launches, and for those who show the execution.
    pub(crate) fn invocation(&self) -> Result<ExecutionContext> {
        let LaunchScope { job, options, parameters, .. } = self.launch;
        let mut invocation = redact::values(parameters, &options.invocation);
        if let Some(orphans) = self.orphans {
            invocation.put(ORPHANS, orphans)?;
        }
        work_dir::store_parent(&self.work_dir, &mut invocation)?;
        self.allowances.store(&mut invocation)?;
        idempotency::record_format(&mut invocation)?;
        Outline::of(&job.graph).store(&mut invocation)?;
        Ok(invocation)
    }

    pub(crate) fn correction(&self) -> Option<Correction> {
        let link = self.link.as_ref().filter(|link| link.kind == LinkKind::Corrects)?;
        Some(Correction { of: link.to, orphans: self.orphans })
    }

    pub(crate) fn first_to_run(&self) -> Option<&'a Step> {
        restart::first_to_run(&self.launch.job.graph.nodes, &self.route).map(|node| &node.step)
    }

    /// The visits that come before the first one that runs.
    pub(crate) fn kept_steps(&self) -> FinishedSteps {
        let kept = flatten(&self.route).into_iter().take_while(|planned| !planned.runs());
        FinishedSteps::of(&self.launch.parameters, kept.map(|planned| &planned.visit))
    }

    /// The visit of this step that goes on from a checkpoint.
    pub(crate) fn resumed(&self, step: &Step) -> Option<&PlannedVisit<'a>> {
        let mut visits = flatten(&self.route).into_iter();
        visits.find(|planned| planned.visit.name == step.name && planned.resumes_from_checkpoint())
    }
}
