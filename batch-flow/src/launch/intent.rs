//! Deciding what a launch does.

use std::collections::HashSet;

use batch_core::{
    BatchStatus, Error, InstanceId, JobInstance, Link, LinkKind, Refusal, Result, VisitId,
    connector::Pinned, ledger::Destination,
};
use chrono::{DateTime, Utc};

use super::{
    Action, Past, Planned, Scope, Session,
    admission::{Admission, Found, Wish, admit},
    allowances::Allowances,
    flatten, plan,
};
use crate::{
    OnChanged, Step,
    run::{self, Trail},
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
    /// When it was decided on, and then when it was claimed.
    pub(crate) at: DateTime<Utc>,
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
    /// Judges the latest instance, which no process owns, once `catch_up` has brought it up to date.
    pub(super) fn decide(
        &self,
        seen: Option<&JobInstance>,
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
            Ok(Intent {
                scope,
                past: None,
                earlier,
                route: Vec::new(),
                compared,
                pinned: None,
                at: crate::now(),
            })
        };
        let replays = |to| Link { kind: LinkKind::Replays, to, reason: "its rejects".into() };
        self.check_restart(seen)?;
        let Some(instance) = seen else {
            if launch.correct.is_some() {
                let message =
                    format!("{} {} has never run", job.name(), self.parameters.identifying());
                return Err(Error::refused(Refusal::WrongState, message)
                    .with_hint("there is nothing to correct, so launch it without --correct"));
            }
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
                return match self.look_back(&scope, &past) {
                    // The purge has erased a published value that a step needs to find its input.
                    Err(Error::Invalid(_)) if instance.purged_at.is_some() => Ok(Found::Same),
                    found => found,
                };
            }
            route = plan::restart(&job.graph, &past, launch.from.as_deref())?;
            self.start_over_where_needed(&scope, &mut route, &mut Trail::default())?;
            // A run that was killed just after its stream ended has failed for whoever read it.
            if let Some(last) =
                route.last_mut().filter(|last| has_streamed(last) && !last.stop_taken)
                && launch.restarts.is_none()
            {
                (last.action, last.bound) = (Action::Anew, false);
            }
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
                None => {
                    // Each replay amends the instance whose rejects it runs, not the replay before it.
                    let replayed = launch.replays.filter(|_| link.kind != LinkKind::Corrects);
                    let link = replayed.map_or(link, replays);
                    let allowances = Allowances::of_revision(launch, &past)?;
                    let intent = fresh(instance.revision + 1, Some(link), Some(past))?;
                    Ok(Intent { scope: Scope { allowances, ..intent.scope }, ..intent })
                }
            },
            Admission::Restart => self.restart(past, scope, route, unfenced.is_none()),
        }
    }

    /// Plans a new visit in place of each unfinished one whose target cannot go on from its checkpoint.
    fn start_over_where_needed(
        &self,
        scope: &Scope,
        route: &mut [Planned<'_>],
        trail: &mut Trail,
    ) -> Result<()> {
        for planned in route {
            for branch in &mut planned.branches {
                self.start_over_where_needed(scope, branch, trail)?;
            }
            let step = &planned.node.step;
            if planned.action == Action::Resume && planned.is_midway() {
                let cx = self.context(scope, step, trail);
                let progress = run::overall(&planned.visit.partitions);
                let progress = run::redact::revealed(&self.parameters, &progress);
                match self.attempt(step, || step.can_resume(&cx, &progress)) {
                    Ok(false) => (planned.action, planned.bound) = (Action::Anew, false),
                    // A step that is invalid fails when its turn comes.
                    Ok(true) | Err(Error::Invalid(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            trail.push((&planned.visit).into());
        }
        Ok(())
    }

    /// Refuses a launch that is meant for one instance, and has come upon another.
    fn check_restart(&self, seen: Option<&JobInstance>) -> Result<()> {
        let other = |id: &InstanceId| seen.is_none_or(|seen| seen.id != *id);
        let Some(id) = self.launch.restarts.filter(other) else { return Ok(()) };
        let meant = self.store.call(|history| history.instance(id))?;
        Err(match seen.filter(|_| meant.is_some_and(|meant| meant.key == self.key)) {
            Some(JobInstance { id: later, .. }) => {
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
            let writes = planned.action == Action::Anew || !planned.visit.has_completion();
            if self.launch.restarts.is_some() && writes && has_streamed(planned) {
                let message =
                    format!("instance {id} wrote to standard output, which cannot be restarted");
                return Err(Error::refused(Refusal::NotRestartable, message).with_hint(
                    "run the original command again, which sends the whole output from its start",
                ));
            }
            run::check_start_limit(planned.step(), Some(&past), &planned.visit.place)
                .map_err(|error| error.with_hint(&give_up))?;
            compared.extend((caught_up && !planned.behind).then_some(planned.visit.id));
        }
        let revised = scope.link.as_ref().filter(|link| link.kind != LinkKind::Replays);
        let earlier = revised.map(|link| self.store.call(|history| history.instance(link.to)));
        let earlier = earlier.transpose()?.flatten();
        let earlier = earlier.map(|earlier| Past::read(&self.store, &earlier)).transpose()?;
        let allowances = Allowances::of_restart(self.launch, &past, &self.job.graph, &route)?;
        Ok(Intent {
            scope: Scope { allowances, ..scope },
            past: Some(past),
            earlier,
            route,
            compared,
            pinned: None,
            at: crate::now(),
        })
    }
}

/// Whether the visit has begun to write to standard output.
fn has_streamed(planned: &Planned<'_>) -> bool {
    let destination = planned.manifest.as_ref().and_then(|it| it.manifest.destination.as_ref());
    destination.is_some_and(Destination::is_standard_output)
}
