//! One launch that many processes make together.

use std::sync::Arc;

use batch_core::{
    BatchStatus, Error, Exit, InstanceId, JobExecution, JobInstance, Refusal, Result,
};

use super::{
    Launcher, Past, Session,
    admission::Found,
    help::{Memory, differs},
    obstacle::Obstacle,
    operator::{open_execution, running},
};
use crate::{Job, Launch, LaunchError, OnChanged, Report};

impl Launcher {
    /// Owns the instance, helps its owner or takes over from it, until an execution ends by itself.
    pub(super) fn join(&self, job: &Job, launch: &Launch) -> Result<Report, LaunchError> {
        let (memory, mut has_company) = (Memory::default(), false);
        // What the launch asked for has been done by whoever came first.
        let on_changed = Some(OnChanged::Refuse);
        let taking_over = Launch { on_changed, correct: None, from: None, ..launch.clone() };
        loop {
            let mut session = self.session(job, if has_company { &taking_over } else { launch })?;
            (session.kept, session.memory) = (Arc::clone(&memory.shared), Some(&memory));
            let mut seen = None;
            match session.round(launch, has_company, &mut seen) {
                Ok(Some(result)) => return result,
                Ok(None) => has_company = true,
                Err(error) => return Err(session.turn_away(seen.as_ref(), &error)),
            }
        }
    }
}

type Launched = Result<Report, LaunchError>;

/// Whether its process has gone, and left the instance to the others.
fn is_deserted(execution: &JobExecution) -> bool {
    // A job's own ending may have any code, but it has no description.
    let is_lost = execution.exit.code == Exit::LOST && !execution.exit.description.is_empty();
    is_lost
        || (execution.status == BatchStatus::Stopped && execution.exit.code == Exit::HANDED_OVER)
}

impl Session<'_> {
    /// Takes part in one execution. Gives nothing if the launch goes on.
    fn round(
        &self,
        asked: &Launch,
        has_company: bool,
        seen: &mut Option<JobInstance>,
    ) -> Result<Option<Launched>> {
        *seen = self.latest()?;
        if let Some(instance) = seen.as_ref().filter(|own| own.status.is_open()) {
            if let Some(execution) = open_execution(&self.store, instance.id)? {
                self.check_same_launch(asked, instance, &execution)?;
                self.help(&execution)?;
            }
            return self.stop_if_leaving().map(|()| None);
        }
        if let Some(instance) = seen.as_ref().filter(|_| has_company) {
            let past = Past::read(&self.store, instance)?;
            let Some(last) = past.executions.last().filter(|last| !last.status.is_open()) else {
                return Ok(None);
            };
            self.check_same_launch(asked, instance, last)?;
            if !is_deserted(last) && instance.status != BatchStatus::Abandoned {
                self.check_consumed(&past)?;
                return self.result_of(instance.id, last.attempt).map(Some);
            }
        }
        match (self.claim_as_seen(seen.as_ref(), has_company), seen) {
            (Ok(None), _) => Ok(None),
            (Ok(Some(won)), _) => Ok(match self.own(won) {
                Err(LaunchError::Ended(own))
                    if own.exit_code == Exit::LOST && !self.is_leaving() =>
                {
                    None
                }
                launched => Some(launched),
            }),
            (Err(error @ Error::Refused(Refusal::AlreadyComplete, _)), seen) => {
                match Obstacle::or_seen(&error, seen.as_ref()) {
                    Some(complete) => self.result_of(complete.id, complete.attempts).map(Some),
                    None => Err(error),
                }
            }
            (Err(error), _) => Err(error),
        }
    }

    fn stop_if_leaving(&self) -> Result<()> {
        if self.is_leaving() { Err(Error::Stopped) } else { Ok(()) }
    }

    fn check_same_launch(
        &self,
        asked: &Launch,
        instance: &JobInstance,
        execution: &JobExecution,
    ) -> Result<()> {
        let is_that_correction =
            |reason: &String| instance.is_correction_for(&self.parameters.redact(reason));
        if !asked.correct.as_ref().is_none_or(is_that_correction)
            || asked.restarts.is_some_and(|meant| meant != instance.id)
        {
            return Err(running(execution));
        }
        let what = if execution.definition != self.job.definition() {
            "another definition of the job".to_owned()
        } else if execution.parameters != self.parameters.public() {
            format!("the parameters {}", execution.parameters)
        } else {
            return Ok(());
        };
        let message = format!("instance {} was launched with {what}", instance.id);
        Err(Error::refused(Refusal::WrongState, message)
            .with_hint("give every process that joins the same job and the same parameters"))
    }

    /// Keeps a process that only stood by from taking another input's success for its own.
    fn check_consumed(&self, past: &Past) -> Result<()> {
        if past.instance.status != BatchStatus::Completed
            || self.memory.is_some_and(Memory::has_input)
        {
            return Ok(());
        }
        match self.look_back(&self.scope_of(past)?, past)? {
            Found::Changed(how) => Err(differs(past.instance.id, &how)),
            Found::Same | Found::Gone(_) | Found::Arrived | Found::Dropped | Found::Emptied => {
                Ok(())
            }
        }
    }

    fn result_of(&self, instance: InstanceId, attempt: u32) -> Result<Launched> {
        let reports = self.store.call(|history| Report::attempts(history, instance))?;
        let report = reports.into_iter().find(|report| report.attempt == attempt);
        Ok(self.conclude(report.ok_or_else(|| Error::failed("the history lacks an attempt"))?))
    }
}
