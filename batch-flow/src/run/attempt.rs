//! Keeping an execution alive while its flow runs, and closing it.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Mutex,
};

use batch_core::{
    ActionKind, BatchStatus, Counts, Error, ErrorKind, ErrorReport, Exit, ExitStatus, Result,
    StepExecutionId, VisitId,
    connector::Pinned,
    store::{Claimed, ExecutionEnd, Lease},
};
use chrono::{DateTime, Utc};

use super::{Trail, beating, redact, spans, walk::Line};
use crate::{
    Event, Report, Step, StepReport,
    launch::{Intent, Past, Scope, Session, flatten, owner, record_action},
    lock,
};

/// What the steps of one execution share.
pub(super) struct Attempt<'a> {
    pub(super) session: &'a Session<'a>,
    pub(super) lease: Lease,
    pub(super) scope: Scope,
    pub(super) past: Option<Past>,
    pub(super) earlier: Option<Past>,
    pub(super) compared: HashSet<VisitId>,
    pub(super) pinned: Mutex<Option<(String, Result<Option<Pinned>>)>>,
    /// How many step executions have begun.
    pub(super) begun: Mutex<u32>,
    /// The steps that have ended, each with its notes, and the totals on the route.
    pub(super) ended: Mutex<BTreeMap<StepExecutionId, (StepReport, Vec<String>)>>,
    pub(super) totals: Mutex<HashMap<VisitId, Counts>>,
}

pub(crate) fn execute(session: &Session<'_>, intent: Intent<'_>, claimed: Claimed) -> Report {
    let Intent { scope, past, earlier, route, compared, pinned, at: started_at } = intent;
    let Claimed { lease, mut heartbeat } = claimed;
    let job = session.job.name();
    let number = past.as_ref().map_or(0, |past| past.instance.attempts) + 1;
    let totals: HashMap<_, _> =
        flatten(&route).iter().map(|own| (own.visit.id, own.visit.totals())).collect();
    let recorded = past.iter().flat_map(Past::route).map(|visit| visit.id);
    let leaving: Vec<_> = recorded.filter(|visit| !totals.contains_key(visit)).collect();
    let attempt = Attempt {
        session,
        lease,
        scope: Scope { instance: Some(lease.instance), ..scope },
        past,
        earlier,
        compared,
        pinned: Mutex::new(pinned),
        begun: Mutex::default(),
        ended: Mutex::default(),
        totals: Mutex::new(totals),
    };

    let span = spans::job(job, lease.instance, number).entered();
    let walked = beating(session, session.launch.lease, &mut *heartbeat, || {
        if let Some(reason) = &session.launch.reason {
            let reason = session.parameters.redact(reason);
            record_action(&session.store, lease.instance, ActionKind::Restart, &reason)?;
        }
        session.audience.tell(&Event::JobStarted {
            job,
            instance: lease.instance,
            attempt: number,
        });
        attempt.leave_route(&leaving)?;
        let (graph, stop) = (&session.job.graph, &session.stop);
        let line = Line { graph, branch: "", route: &route, doomed: false, stop };
        attempt.walk(line, &mut Trail::default())
    });
    let ended_at = crate::now();
    let end = attempt.close(walked, ended_at);
    // Only now, since an open execution without a heartbeat counts as lost.
    drop(heartbeat);

    let (steps, notes): (_, Vec<_>) = lock(&attempt.ended).values().cloned().unzip();
    let mut report = Report {
        instance: lease.instance,
        job: job.to_owned(),
        revision: attempt.scope.revision,
        attempt: number,
        status: end.status,
        exit_code: end.exit.code,
        steps,
        totals: lock(&attempt.totals).values().copied().sum(),
        notes: Vec::new(),
        owner: owner(),
        started_at,
        ended_at: Some(ended_at),
        error: end.error,
    };
    report.add_notes(notes.concat());
    let steps_with_records = lock(&attempt.totals).values().filter(|own| own.read > 0).count();
    if report.status != BatchStatus::Completed {
        report = as_stored(session, report);
    } else if steps_with_records > 1 {
        // Only their manifests tell which of them are reports.
        report.totals = as_stored(session, report.clone()).totals;
    }
    spans::end(&span, report.status, &report.exit_code, &report.totals);
    report
}

/// Only the history knows all of an attempt that was cut short, if that can still be read.
fn as_stored(session: &Session<'_>, own: Report) -> Report {
    let stored = session.store.call(|history| Report::attempts(history, own.instance));
    match stored.into_iter().flatten().find(|stored| stored.attempt == own.attempt) {
        // An end whose answer was lost has landed all the same.
        Some(stored) if stored.status == BatchStatus::Completed => stored,
        Some(stored) => {
            Report { status: own.status, exit_code: own.exit_code, error: own.error, ..stored }
        }
        None => own,
    }
}

impl Attempt<'_> {
    pub(super) fn leave_route(&self, visits: &[VisitId]) -> Result<()> {
        if !visits.is_empty() {
            self.session.store.write(|repository| repository.leave_route(&self.lease, visits))?;
            lock(&self.totals).retain(|visit, _| !visits.contains(visit));
        }
        Ok(())
    }

    /// Records how the execution ended, if that is still possible, and says how it did.
    fn close(&self, walked: Result<ExecutionEnd>, at: DateTime<Utc>) -> ExecutionEnd {
        let failed = |error: &Error| ExecutionEnd {
            status: BatchStatus::Failed,
            exit: ExitStatus::new(Exit::FAILED),
            error: Some(self.session.failure(error)),
        };
        let mut end = match walked {
            Err(error @ Error::Fenced) => {
                return ExecutionEnd { exit: ExitStatus::new(Exit::LOST), ..failed(&error) };
            }
            walked => walked.unwrap_or_else(|error| failed(&error)),
        };
        if self.session.is_leaving() && end.error == Some(Error::Stopped.report()) {
            end.exit = ExitStatus::new(Exit::HANDED_OVER);
        }
        if let Some(error) = end.error.as_mut().filter(|_| self.session.job.head.restartable) {
            error.hint.get_or_insert_with(|| {
                "what was committed stays, and the same launch goes on from there".into()
            });
        }
        match self.session.store.write(|repository| repository.end_execution(&self.lease, &end, at))
        {
            Ok(()) => end,
            Err(error @ Error::Fenced) => self.close(Err(error), at),
            // The first cause says more than that it could not be recorded.
            Err(_) if end.status == BatchStatus::Failed => end,
            Err(error) => failed(&error),
        }
    }
}

impl Session<'_> {
    /// An error as the failure of an execution, which is past being invalid or refused.
    pub(crate) fn failure(&self, error: &Error) -> ErrorReport {
        let mut report = redact::error(&self.parameters, error);
        report.kind = match report.kind {
            kept @ (ErrorKind::Stopped | ErrorKind::Unavailable | ErrorKind::InputChanged) => kept,
            ErrorKind::Failed
            | ErrorKind::Invalid
            | ErrorKind::Refused
            | ErrorKind::AlreadyComplete
            | ErrorKind::AlreadyRunning => ErrorKind::Failed,
        };
        report
    }

    /// Names the step in its error, unless it is the only one or merely passes the error on.
    pub(crate) fn blame(&self, step: &Step, mut error: ErrorReport) -> ErrorReport {
        if self.job.steps().len() > 1 && step.branches().is_empty() {
            error.message = format!("step {}: {}", step.name, error.message);
        }
        error
    }
}
