//! Keeping an execution alive while its flow runs, and closing it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Mutex,
};

use batch_core::{
    ActionKind, BatchStatus, Counts, Error, Exit, ExitStatus, Interruption, Result,
    StepExecutionId, VisitId,
    restart::flatten,
    store::{Claimed, ExecutionEnd, Lease},
};
use chrono::{DateTime, Utc};

use super::{
    ending::{Ending, Stop},
    walk::walk,
};
use crate::{
    Event, Report, StepReport,
    heartbeat::with_heartbeat,
    lock,
    scope::{ExecutionScope, FinishedSteps, LaunchScope, this_process},
    spans,
};

/// The owner of a claimed execution: its lease, and what its steps have done so far.
pub(super) struct Runner<'a> {
    pub(super) execution: &'a ExecutionScope<'a>,
    pub(super) lease: Lease,
    /// How many step executions have begun.
    pub(super) steps_begun: Mutex<u32>,
    /// The steps that have ended, each with its notes.
    pub(super) steps_ended: Mutex<BTreeMap<StepExecutionId, (StepReport, Vec<String>)>>,
    /// What each visit on the route has committed.
    pub(super) totals: Mutex<HashMap<VisitId, Counts>>,
}

/// Runs a claimed execution to its end. Also says if another process has closed it as lost.
pub(crate) fn execute(
    execution: &ExecutionScope<'_>,
    Claimed { lease, mut heartbeat }: Claimed,
) -> (Report, Option<Interruption>) {
    let launch = execution.launch;
    let attempt = execution.history.as_ref().map_or(0, |history| history.instance.attempts) + 1;
    let planned = flatten(&execution.route).into_iter().map(|planned| &planned.visit);
    let runner = Runner {
        execution,
        lease,
        steps_begun: Mutex::default(),
        steps_ended: Mutex::default(),
        totals: Mutex::new(planned.map(|visit| (visit.id, visit.totals())).collect()),
    };

    let span = spans::job(launch.job.name(), lease.instance, attempt).entered();
    let ending = with_heartbeat(
        &mut *heartbeat,
        launch.options.lease(),
        &launch.stop,
        &launch.pending,
        || runner.run(attempt),
    );
    let ended_at = crate::now();
    let closed = runner.close(ending, ended_at);
    // Only now, since an open execution without a heartbeat counts as lost.
    drop(heartbeat);

    let was_fenced = closed.is_none();
    let lost = || Ending::failed(Some(Exit::LOST), launch.failure(&Error::Fenced)).into();
    let report = runner.report(attempt, closed.unwrap_or_else(lost), ended_at);
    spans::end(&span, report.status, &report.exit_code, &report.totals);
    let is_lost = was_fenced && report.status != BatchStatus::Completed;
    (report, is_lost.then_some(Interruption::Lost))
}

impl Runner<'_> {
    fn run(&self, attempt: u32) -> Result<Ending> {
        let ExecutionScope { launch, history, route, .. } = self.execution;
        let instance = self.lease.instance;
        if let Some(reason) = &launch.options.reason {
            let reason = launch.parameters.redact(reason);
            launch.store.record_action(instance, ActionKind::Restart, &reason)?;
        }
        launch.listeners.notify(&Event::JobStarted { job: launch.job.name(), instance, attempt });
        let recorded = history.iter().flat_map(|history| history.route()).map(|visit| visit.id);
        let unplanned: Vec<_> =
            recorded.filter(|id| !lock(&self.totals).contains_key(id)).collect();
        self.leave_route(&unplanned)?;
        walk(self, &launch.job.graph, route, None, &mut FinishedSteps::new(&launch.parameters))
    }

    pub(super) fn leave_route(&self, visits: &[VisitId]) -> Result<()> {
        if !visits.is_empty() {
            let store = &self.execution.launch.store;
            store.write(|repository| repository.leave_route(&self.lease, visits))?;
            lock(&self.totals).retain(|visit, _| !visits.contains(visit));
        }
        Ok(())
    }

    /// Records how the execution ended, if that is still possible, and returns how it did. Returns
    /// nothing if the execution has been fenced.
    fn close(&self, ending: Result<Ending>, at: DateTime<Utc>) -> Option<ExecutionEnd> {
        let launch = self.execution.launch;
        let failed = |error: Error| Ending::failed(None, launch.failure(&error));
        let ending = match ending {
            Err(Error::Fenced) => return None,
            ending => ending.unwrap_or_else(failed),
        };
        let hands_over = launch.is_leaving() && matches!(ending, Ending::Stopped(Stop::Flag));
        let mut end = ExecutionEnd::from(ending);
        if hands_over {
            end.exit = ExitStatus::new(Exit::HANDED_OVER);
        }
        if let Some(error) = end.error.as_mut().filter(|_| !launch.job.head.single_attempt) {
            error.hint.get_or_insert_with(|| {
                "what was committed stays, and the same launch goes on from there".into()
            });
        }
        match launch.store.write(|repository| repository.end_execution(&self.lease, &end, at)) {
            Ok(()) => Some(end),
            Err(Error::Fenced) => None,
            // The first cause says more than that it could not be recorded.
            Err(_) if end.status == BatchStatus::Failed => Some(end),
            Err(error) => Some(failed(error).into()),
        }
    }

    fn report(&self, attempt: u32, end: ExecutionEnd, ended_at: DateTime<Utc>) -> Report {
        let ExecutionScope { launch, revision, started_at, .. } = *self.execution;
        let (steps, notes): (_, Vec<_>) = lock(&self.steps_ended).values().cloned().unzip();
        let totals = lock(&self.totals);
        let mut report = Report {
            instance: self.lease.instance,
            job: launch.job.name().to_owned(),
            revision,
            attempt,
            status: end.status,
            exit_code: end.exit.code,
            steps,
            totals: totals.values().copied().sum(),
            pending: 0,
            notes: Vec::new(),
            owner: this_process(),
            started_at,
            ended_at: Some(ended_at),
            error: end.error,
        };
        report.add_notes(notes.concat());
        if report.status != BatchStatus::Completed {
            return as_stored(launch, report);
        }
        if totals.values().filter(|counts| counts.read > 0).count() > 1 {
            // Totals leave out the steps that only write reports, and only the manifests tell which do.
            report.totals = as_stored(launch, report.clone()).totals;
        }
        report
    }
}

/// Completes a report from the history, if that can still be read. Only the history knows all of an
/// execution that was cut short.
fn as_stored(launch: &LaunchScope<'_>, report: Report) -> Report {
    let stored = launch.store.call(|history| Report::attempts(history, report.instance));
    match stored.into_iter().flatten().find(|stored| stored.attempt == report.attempt) {
        // An end whose answer was lost has landed all the same.
        Some(stored) if stored.status == BatchStatus::Completed => stored,
        Some(stored) => {
            let Report { status, exit_code, error, .. } = report;
            Report { status, exit_code, error, ..stored }
        }
        None => report,
    }
}
