//! Deciding what a launch does, and claiming the instance for it.

use std::collections::HashSet;

use batch_core::{
    BatchStatus, Claim, Claimant, Claimed, Error, Instance, InstanceId, Link, LinkKind, Pinned,
    Refusal, Result, StoredManifest, VisitId,
};

use super::{
    Action, Past, Planned, Scope, Session,
    admission::{Admission, Found, Wish, admit},
    flatten,
    gate::{self, Consumed},
    operator::{Vacancy, vacate},
    plan,
    session::{ORPHANS, owner, remove_work_dir, work_dir},
};
use crate::{
    OnChanged, Step,
    run::{self, Trail, redact},
};

/// What a launch is going to do, once it has its claim.
pub(crate) struct Intent<'a> {
    pub(crate) scope: Scope,
    /// The instance, if it is restarted.
    pub(crate) past: Option<Past>,
    /// The revision before it.
    pub(crate) earlier: Option<Past>,
    pub(crate) route: Vec<Planned<'a>>,
    /// The visits whose inputs the gate has compared.
    pub(crate) compared: HashSet<VisitId>,
    /// The first step's name and pin.
    pub(crate) pinned: Option<(String, Result<Option<Pinned>>)>,
}

impl Intent<'_> {
    /// The visits that a restart leaves as they are.
    pub(super) fn trail(&self) -> Trail {
        let kept = flatten(&self.route).into_iter().take_while(|own| own.action == Action::Keep);
        Trail::of(kept.map(|planned| &planned.visit))
    }

    /// The visit of this step that goes on from a checkpoint.
    pub(super) fn resumed(&self, step: &Step) -> Option<&Planned<'_>> {
        flatten(&self.route).into_iter().find(|planned| {
            planned.visit.name == step.name
                && planned.action == Action::Resume
                && planned.has_commits()
        })
    }
}

impl<'a> Session<'a> {
    pub(super) fn latest(&self) -> Result<Option<Instance>> {
        self.store.call(|history| history.latest(&self.key))
    }

    /// Looks, decides and claims, until a claim or a refusal holds. `seen` is the instance last looked at.
    pub(super) fn claim(&self, seen: &mut Option<Instance>) -> Result<(Intent<'a>, Claimed)> {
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
        seen: Option<&Instance>,
        raced: bool,
    ) -> Result<Option<(Intent<'a>, Claimed)>> {
        match self.decide(seen, raced, Self::catch_up).and_then(|intent| self.prepare(intent)) {
            Ok(intent) => match self.try_claim(&intent)? {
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
                self.release().and(Err(error))
            }
            Err(error) => Err(error),
        }
    }

    /// Judges the latest instance, which no process owns, once `catch_up` has brought it up to date.
    pub(super) fn decide(
        &self,
        seen: Option<&Instance>,
        raced: bool,
        catch_up: impl Fn(&Self, &mut Past) -> Result<Option<Error>>,
    ) -> Result<Intent<'a>> {
        let (job, launch) = (self.job, self.launch);
        let fresh = |revision, link, earlier| {
            if launch.from.is_some() {
                let message = "there is no unfinished instance to restart at a step";
                return Err(Error::refused(Refusal::WrongState, message));
            }
            let (scope, compared) = (self.new_scope(revision, link)?, HashSet::new());
            Ok(Intent { scope, past: None, earlier, route: Vec::new(), compared, pinned: None })
        };
        self.check_restart(seen)?;
        let Some(instance) = seen else {
            if launch.correct.is_some() {
                let message =
                    format!("{} {} has never run", job.name(), self.parameters.identifying());
                return Err(Error::refused(Refusal::WrongState, message)
                    .with_hint("there is nothing to correct, so launch it without --correct"));
            }
            let replays = |to| Link { kind: LinkKind::Replays, to, reason: "its rejects".into() };
            return fresh(1, launch.replays.map(replays), None);
        };

        let mut past = Past::read(&self.store, instance)?;
        let complete = instance.status == BatchStatus::Completed;
        let closed = complete || instance.status == BatchStatus::Abandoned;
        let unfenced = if closed { None } else { catch_up(self, &mut past)? };
        let scope = self.scope_of(&past)?;
        let reason = launch.correct.as_deref().map(|reason| self.parameters.redact(reason));
        let moves_on = complete && launch.restarts.is_none();
        let own_rule = if moves_on || !complete { job.head.on_changed } else { OnChanged::Refuse };
        let wish = Wish {
            correct: reason.as_deref(),
            again: !raced && !launch.join && (launch.again || (moves_on && job.head.repeatable)),
            on_changed: launch.on_changed.unwrap_or(own_rule),
        };
        let mut route = Vec::new();
        let look = || {
            if complete {
                return self.look_back(&scope, &past);
            }
            route = plan::restart(&job.graph, &past, launch.from.as_deref())?;
            match self.look_ahead(&scope, &route)? {
                Found::Same if wish.on_changed == OnChanged::Correct || wish.correct.is_some() => {
                    let found = self.look_back(&scope, &past)?;
                    Ok(if let Found::Changed(_) = found { found } else { Found::Same })
                }
                found => Ok(found),
            }
        };
        match admit(instance, &wish, look)? {
            Admission::Revision(link) => match unfenced {
                Some(error) => Err(error),
                None => fresh(instance.revision + 1, Some(link), Some(past)),
            },
            Admission::Restart => self.restart(past, scope, route, unfenced.is_none()),
        }
    }

    /// Refuses a launch that is meant for one instance, and has come upon another.
    fn check_restart(&self, seen: Option<&Instance>) -> Result<()> {
        let other = |id: &InstanceId| seen.is_none_or(|seen| seen.id != *id);
        let Some(id) = self.launch.restarts.filter(other) else { return Ok(()) };
        let meant = self.store.call(|history| history.instance(id))?;
        Err(match seen.filter(|_| meant.is_some_and(|meant| meant.key == self.key)) {
            Some(Instance { id: later, .. }) => {
                let message = format!("instance {id} has a later revision, instance {later}");
                Error::refused(Refusal::WrongState, message)
                    .with_hint(format!("run `batchctl show {later}`"))
            }
            None => {
                let (job, parameters) = (self.job.name(), self.parameters.identifying());
                Error::invalid(format!("instance {id} is not {job} {parameters}"))
                    .with_hint("a restart keeps its job and its identifying parameters")
            }
        })
    }

    fn restart(
        &self,
        past: Past,
        scope: Scope,
        route: Vec<Planned<'a>>,
        caught_up: bool,
    ) -> Result<Intent<'a>> {
        let id = past.instance.id;
        let give_up = format!("run `batchctl abandon {id} --reason WHY`, and launch with --again");
        if !self.job.head.restartable {
            let message = format!("instance {id} did not complete, and its job is not restartable");
            return Err(Error::refused(Refusal::NotRestartable, message).with_hint(give_up));
        }
        let mut compared = HashSet::new();
        for planned in flatten(&route).into_iter().filter(|own| own.action != Action::Keep) {
            run::check_start_limit(planned.step(), Some(&past), &planned.visit.place)
                .map_err(|error| error.with_hint(&give_up))?;
            compared.extend((caught_up && !planned.behind).then_some(planned.visit.id));
        }
        let revised = scope.link.as_ref().filter(|link| link.kind != LinkKind::Replays);
        let earlier = revised.map(|link| self.store.call(|history| history.instance(link.to)));
        let earlier = earlier.transpose()?.flatten();
        let earlier = earlier.map(|earlier| Past::read(&self.store, &earlier)).transpose()?;
        Ok(Intent { scope, past: Some(past), earlier, route, compared, pinned: None })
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
            let cx = self.context(&intent.scope, step, &trail);
            let pinned = self.attempt(step, || {
                if is_first || (input.outlives_instance(&cx)? && input.is_present(&cx)?) {
                    return gate::pin(step, input, &cx);
                }
                Ok(None)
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

    fn try_claim(&self, intent: &Intent<'_>) -> Result<Option<Claimed>> {
        self.stop.check()?;
        let mut invocation = redact::values(&self.parameters, &self.launch.invocation)?;
        if let Some(orphans) = intent.scope.orphans {
            invocation.put(ORPHANS, orphans)?;
        }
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
            token: crate::random(),
            parameters: &self.parameters,
            definition: &self.job.definition(),
            invocation: &invocation,
            owner: &owner(),
            lease: self.launch.lease,
        };
        self.store.call(|repository| repository.claim(&claim))
    }

    /// Archives the inputs of the latest instance, if it is complete, and removes its work folder.
    pub(super) fn release(&self) -> Result<()> {
        let complete = self.latest()?.filter(|instance| instance.status == BatchStatus::Completed);
        let Some(instance) = complete else { return Ok(()) };
        let past = Past::read(&self.store, &instance)?;
        let scope = self.scope_of(&past)?;
        for Consumed { step, input, cx, manifest } in self.consumed(&scope, &past) {
            if let Some(StoredManifest { id, manifest, .. }) = manifest
                && let Some(parts) = self.attempt(step, || input.release(&cx, manifest))?
            {
                let parts = redact::parts(&self.parameters, parts);
                self.store.write(|repository| repository.save_parts(*id, &parts))?;
            }
        }
        remove_work_dir(&scope.work_dir);
        Ok(())
    }

    pub(super) fn remove_work_dir(&self, revision: u32) {
        if let Ok(path) = work_dir(&self.store, self.launch, &self.key, revision) {
            remove_work_dir(&path);
        }
    }
}
