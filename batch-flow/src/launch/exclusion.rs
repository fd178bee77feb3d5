//! Keeping an instance from starting while another that it would disturb is unfinished.

use batch_core::{
    BatchStatus, Context, InstanceId, JobInstance, JobParameters, Result, Role,
    store::InstanceFilter,
};

use super::{
    Intent, Session,
    obstacle::{finish_first, is_running},
};
use crate::run::Trail;

impl Session<'_> {
    /// Refuses the launch if an instance that excludes it is unfinished.
    ///
    /// For a launch that other instances can exclude, it returns the job's newest instance, or 0.
    /// The claim holds only if that is still the newest, so that two launches cannot both pass.
    pub(super) fn check_exclusive(&self, intent: &Intent<'_>) -> Result<Option<InstanceId>> {
        let own = self.shared_states(intent, &self.parameters);
        if !self.job.head.exclusive && own.iter().all(|state| matches!(state, Ok(None))) {
            return Ok(None);
        }
        let of_job = InstanceFilter { job: Some(self.job.name().into()), ..Default::default() };
        let list = |filter: InstanceFilter| self.store.call(|history| history.instances(&filter));
        let newest = list(InstanceFilter { limit: Some(1), ..of_job.clone() })?.pop();
        let unfinished = list(InstanceFilter { unfinished: true, ..of_job })?;

        // Several may be unfinished from before the job was exclusive. The oldest goes first.
        let last = intent.past.as_ref().or(intent.earlier.as_ref()).map(|past| &past.instance);
        let place = last
            .filter(|own| !matches!(own.status, BatchStatus::Completed | BatchStatus::Abandoned));
        let goes_first =
            |other: &JobInstance| is_running(other) || place.is_none_or(|own| other.id < own.id);
        for other in unfinished.iter().rev().filter(|it| it.key != self.key && goes_first(it)) {
            if self.job.head.exclusive {
                return Err(finish_first(
                    other,
                    "the job allows one unfinished instance at a time",
                ));
            }
            let settings = self.parameters.iter().filter(|it| it.role != Role::Identifying);
            let parameters = other.parameters.iter().chain(settings).cloned().collect();
            let is_shared = |pair: (&Result<Option<String>>, Result<Option<String>>)| match pair {
                (Ok(own), Ok(theirs)) => own.is_some() && *own == theirs,
                // A name that depends on a published value is not known yet, and may be the same.
                _ => true,
            };
            if own.iter().zip(self.shared_states(intent, &parameters)).any(is_shared) {
                return Err(finish_first(
                    other,
                    "this launch would read on from where that one ends",
                ));
            }
        }
        Ok(Some(newest.map_or(InstanceId(0), |newest| newest.id)))
    }

    /// What each step's input shares with other instances, in an instance with these parameters.
    fn shared_states(
        &self,
        intent: &Intent<'_>,
        parameters: &JobParameters,
    ) -> Vec<Result<Option<String>>> {
        let state = |step: &crate::Step| {
            let input = step.pinned_input()?;
            let cx = self.context(&intent.scope, step, &Trail::default());
            Some(input.shared_state(&Context { parameters: parameters.clone(), ..cx }))
        };
        self.job.steps().into_iter().filter_map(state).collect()
    }
}
