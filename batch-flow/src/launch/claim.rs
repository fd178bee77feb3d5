//! Claiming the instance for what a launch has decided to do.

use batch_core::{
    BatchStatus, Context, Error, InstanceId, JobInstance, Refusal, Result,
    store::{Claim, Claimant, Claimed},
};

use super::{
    Intent, Session,
    cleanup::WORK_DIRS,
    gate,
    operator::{Vacancy, vacate},
    plan,
    repeats::Leftovers,
    session::{ORPHANS, owner},
    work_dir::remove_work_dir,
};
use crate::run::redact;

impl<'a> Session<'a> {
    pub(super) fn latest(&self) -> Result<Option<JobInstance>> {
        self.store.call(|history| history.latest(&self.key))
    }

    /// Looks, decides and claims, until a claim or a refusal holds. `seen` is the instance last looked at.
    pub(super) fn claim(&self, seen: &mut Option<JobInstance>) -> Result<(Intent<'a>, Claimed)> {
        // Whether another launch has worked on the instance since this one began.
        let mut raced = false;
        loop {
            *seen = self.latest()?;
            if let Some(open) = seen.as_ref().filter(|instance| instance.status.is_open()) {
                raced |= vacate(&self.store, open)? == Vacancy::Ended;
                continue;
            }
            if let Some(won) = self.claim_as_seen(seen.as_ref(), raced)? {
                return Ok(won);
            }
            raced = true;
        }
    }

    /// Decides and claims once. Gives nothing if another launch has got in first.
    pub(super) fn claim_as_seen(
        &self,
        seen: Option<&JobInstance>,
        raced: bool,
    ) -> Result<Option<(Intent<'a>, Claimed)>> {
        let prepared = self.decide(seen, raced, Self::catch_up).and_then(|intent| {
            // Before the pin, which may read where another instance has ended.
            let newest_of_job = self.check_exclusive(&intent)?;
            Ok((self.prepare(intent)?, newest_of_job))
        });
        match prepared {
            Ok((mut intent, newest_of_job)) => match self.try_claim(&mut intent, newest_of_job)? {
                Some(claimed) => Ok(Some((intent, claimed))),
                None => {
                    self.memory
                        .into_iter()
                        .zip(intent.pinned)
                        .for_each(|(own, pin)| own.spare(pin));
                    Ok(None)
                }
            },
            Err(error @ (Error::Stopped | Error::Transient(_))) => Err(error),
            // What went wrong may be no more than the work of a launch that got in first.
            Err(_) if self.latest()?.as_ref() != seen => Ok(None),
            Err(error @ Error::Refused(Refusal::AlreadyComplete, _)) => {
                let complete = seen.filter(|seen| seen.status == BatchStatus::Completed);
                complete.map_or(Ok(()), |seen| self.release(seen.id)).and(Err(error))
            }
            Err(error) => Err(error),
        }
    }

    /// Pins what can be pinned now, so that a launch that cannot work leaves no execution behind.
    fn prepare(&self, mut intent: Intent<'a>) -> Result<Intent<'a>> {
        let trail = intent.trail();
        let first = plan::upcoming(&self.job.graph, &intent.route).map(|step| step.name.clone());
        let corrects = self.context(&intent.scope, &self.job.graph.start().step, &trail).correction;
        for step in self.job.steps() {
            let is_first = first.as_ref() == Some(&step.name);
            let may_orphan =
                corrects.is_some() && intent.past.is_none() && step.pipeline().is_some();
            let fresh = (is_first || may_orphan) && intent.resumed(step).is_none();
            let Some(input) = step.pinned_input().filter(|_| fresh) else { continue };
            let stop = step.stop_within(&self.stop);
            let cx = Context { stop, ..self.context(&intent.scope, step, &trail) };
            let pinned = self.attempt(step, || {
                if is_first {
                    return self.pin_new_files(
                        &intent.scope,
                        (step, input),
                        &cx,
                        Leftovers::Archive,
                    );
                }
                if input.outlives_instance(&cx)? && input.is_present(&cx)? {
                    return gate::pin(step, input, &cx);
                }
                Ok(None)
            });
            let pinned = pinned.map_err(|error| match error {
                Error::Stopped => step.lateness(&cx.stop, &self.stop).unwrap_or(error),
                other => other,
            });
            let refusal = match pinned {
                Err(error @ (Error::Refused(..) | Error::Stopped)) => error,
                Err(error @ Error::Invalid(_)) if is_first => error,
                pinned if is_first => {
                    intent.pinned = Some((step.name.clone(), pinned));
                    continue;
                }
                // The steps before it may yet change its input or its table, so it pins again.
                _ => {
                    self.audience.take_notes(Some(&step.name));
                    continue;
                }
            };
            let revision = self.latest()?.map(|instance| instance.revision);
            if revision < Some(intent.scope.revision) {
                remove_work_dir(&intent.scope.work_dir);
            }
            return Err(refusal);
        }
        Ok(intent)
    }

    fn try_claim(
        &self,
        intent: &mut Intent<'_>,
        newest_of_job: Option<InstanceId>,
    ) -> Result<Option<Claimed>> {
        self.stop.check()?;
        let mut invocation = redact::values(&self.parameters, &self.launch.invocation);
        if let Some(orphans) = intent.scope.orphans {
            invocation.put(ORPHANS, orphans)?;
        }
        if let Some(folder) = intent.scope.work_dir.parent().and_then(|folder| folder.to_str()) {
            invocation.put(WORK_DIRS, folder)?;
        }
        intent.scope.allowances.store(&mut invocation)?;
        crate::idempotency::record_format(&mut invocation)?;
        crate::Outline::of(&self.job.graph).store(&mut invocation)?;
        intent.at = crate::now();
        let claim = Claim {
            instance: match &intent.past {
                Some(past) => Claimant::Restart(&past.instance),
                None => Claimant::New {
                    job: self.job.name(),
                    key: &self.key,
                    after: intent.earlier.as_ref().map(|earlier| &earlier.instance),
                    link: intent.scope.link.clone(),
                },
            },
            newest_of_job,
            token: crate::random(),
            parameters: &self.parameters,
            definition: &self.job.definition(),
            invocation: &invocation,
            owner: &owner(),
            lease: self.launch.lease,
            at: intent.at,
        };
        self.store.call(|repository| repository.claim(&claim))
    }
}
