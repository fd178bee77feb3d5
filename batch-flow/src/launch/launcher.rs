//! Launching a job.

use std::{collections::HashSet, sync::Arc};

use batch_core::{
    BatchStatus, Claim, Claimant, Claimed, Error, Instance, InstanceFilter, JobRepository, Link,
    LinkKind, Parameters, Pinned, Refusal, Result, StoredManifest, Value, VisitId,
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
    Event, Job, Launch, LaunchError, Listener, OnChanged, Report, Step,
    audience::Audience,
    parameter,
    run::{self, Trail, redact},
    store::Store,
};

/// Runs jobs, and keeps their history in one repository.
#[derive(Clone)]
pub struct Launcher {
    pub(super) repository: Arc<dyn JobRepository>,
    pub(super) listeners: Vec<Arc<dyn Listener>>,
}

impl Launcher {
    /// A launcher on this repository.
    pub fn new(repository: impl JobRepository + 'static) -> Self {
        Self::shared(Arc::new(repository))
    }

    /// A launcher on a repository that others use too.
    pub fn shared(repository: Arc<dyn JobRepository>) -> Self {
        Self { repository, listeners: Vec::new() }
    }

    /// Adds a listener to every launch.
    #[must_use]
    pub fn listener(mut self, listener: impl Listener + 'static) -> Self {
        self.listeners.push(Arc::new(listener));
        self
    }

    /// Its repository.
    pub fn repository(&self) -> &Arc<dyn JobRepository> {
        &self.repository
    }

    /// [Launches](Self::launch) a job with these parameters and the default options.
    pub fn run(
        &self,
        job: &Job,
        parameters: impl IntoIterator<Item = (impl Into<String>, impl Into<Value>)>,
    ) -> Result<Report, LaunchError> {
        self.launch(job, &Launch::with(parameters))
    }

    /// Starts or restarts an instance, and waits for the attempt to end. Only one that completes is `Ok`.
    pub fn launch(&self, job: &Job, launch: &Launch) -> Result<Report, LaunchError> {
        let session = self.session(job, launch)?;
        let mut seen = None;
        let (intent, claimed) = session.claim(&mut seen).map_err(|error| {
            if let (Error::Refused(..), Some(instance)) = (&error, &seen) {
                // One try: a refusal must not wait on the run that caused it.
                let report = redact::error(&session.parameters, &error);
                if let Err(error) = self.repository.record_refusal(instance.id, &owner(), &report) {
                    tracing::warn!("the refusal is not in the history: {error}");
                }
            }
            LaunchError::not_started(seen.as_ref(), &session.parameters, &error)
        })?;
        if let (None, Some(earlier)) = (&intent.past, &intent.earlier) {
            session.remove_work_dir(earlier.instance.revision);
        }
        let mut report = run::execute(&session, intent, claimed);
        if report.status == BatchStatus::Completed
            && let Err(error) = session.release()
        {
            let error = Error::failed(format!("the instance is complete, but: {error}"))
                .with_hint("the same launch tries that again");
            report.error = Some(redact::error(&session.parameters, &error));
        }
        report.add_notes(session.audience.take_notes(None));
        session.audience.tell(&Event::JobEnded(&report));
        if report.error.is_none() { Ok(report) } else { Err(LaunchError::Ended(Box::new(report))) }
    }

    pub(super) fn session<'a>(
        &self,
        job: &'a Job,
        launch: &'a Launch,
    ) -> Result<Session<'a>, LaunchError> {
        let parameters = self.parameters(job, launch);
        let parameters = parameters
            .map_err(|error| LaunchError::not_started(None, &Parameters::default(), &error))?;
        Ok(Session::new(self, job, launch, parameters))
    }

    /// The repository, for calls that come before any session.
    pub(super) fn store(&self, launch: &Launch) -> Store {
        let audience = Arc::new(Audience::new(self.listeners.clone(), Parameters::default()));
        Store::new(&self.repository, launch.retry, &audience)
    }

    fn parameters(&self, job: &Job, launch: &Launch) -> Result<Parameters> {
        if launch.chunk_size == Some(0) || launch.lease.is_zero() {
            return Err(Error::invalid("neither the chunk size nor the lease can be 0"));
        }
        if !launch.next {
            return job.parameters(&launch.parameters);
        }
        let counter =
            job.declared().iter().find(|own| Some(&own.name) == job.head.incrementer.as_ref());
        let counter = counter.ok_or_else(|| {
            Error::invalid(format!("job {} has no incrementer to say what is next", job.name()))
        })?;
        let others: Vec<_> =
            job.declared().iter().filter(|own| own.name != counter.name).cloned().collect();
        let mut given = launch.parameters.clone();
        given.retain(|(name, _)| *name != counter.name);
        let fixed = parameter::resolve(&others, &given)?.identifying();

        let filter = InstanceFilter { job: Some(job.name().into()), ..InstanceFilter::default() };
        let mut series = self.store(launch).call(|history| history.instances(&filter))?;
        series.retain(|instance| {
            instance.parameters.iter().filter(|own| own.name != counter.name).eq(fixed.iter())
        });
        let value = parameter::increment(counter, counter.value(&launch.parameters)?, &series)?;
        given.push((counter.name.clone(), value));
        job.parameters(&given)
    }
}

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
    fn claim(&self, seen: &mut Option<Instance>) -> Result<(Intent<'a>, Claimed)> {
        // Whether another launch has worked on the instance since this one began.
        let mut raced = false;
        loop {
            *seen = self.latest()?;
            if let Some(open) = seen.as_ref().filter(|instance| instance.status.is_open()) {
                raced |= vacate(&self.store, open)? == Vacancy::Ended;
                continue;
            }
            let decided = self.decide(seen.as_ref(), raced, Self::catch_up);
            match decided.and_then(|intent| self.prepare(intent)) {
                Ok(intent) => {
                    if let Some(claimed) = self.try_claim(&intent)? {
                        return Ok((intent, claimed));
                    }
                }
                Err(error @ (Error::Stopped | Error::Transient(_))) => return Err(error),
                // What went wrong may be no more than the work of a launch that got in first.
                Err(_) if self.latest()? != *seen => {}
                Err(error @ Error::Refused(Refusal::AlreadyComplete, _)) => {
                    return self.release().and(Err(error));
                }
                Err(error) => return Err(error),
            }
            raced = true;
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
        let wish = Wish {
            correct: reason.as_deref(),
            again: !raced && (launch.again || (complete && job.head.repeatable)),
            on_changed: launch.on_changed.unwrap_or(job.head.on_changed),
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

    fn restart(
        &self,
        past: Past,
        scope: Scope,
        route: Vec<Planned<'a>>,
        caught_up: bool,
    ) -> Result<Intent<'a>> {
        let id = past.instance.id;
        let give_up = format!("run `batchctl abandon {id}`, and launch with --again");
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
    fn release(&self) -> Result<()> {
        let complete = self.latest()?.filter(|instance| instance.status == BatchStatus::Completed);
        let Some(instance) = complete else { return Ok(()) };
        let past = Past::read(&self.store, &instance)?;
        let scope = self.scope_of(&past)?;
        for Consumed { step, input, cx, manifest } in self.consumed(&scope, &past) {
            if let Some(StoredManifest { id, manifest, .. }) = manifest
                && let Some(parts) = self.attempt(step, || input.release(&cx, manifest))?
            {
                let parts = redact::parts(&self.parameters, parts);
                self.store.call(|repository| repository.save_parts(*id, &parts))?;
            }
        }
        remove_work_dir(&scope.work_dir);
        Ok(())
    }

    fn remove_work_dir(&self, revision: u32) {
        if let Ok(path) = work_dir(&self.store, self.launch, &self.key, revision) {
            remove_work_dir(&path);
        }
    }
}
