//! Helping the owner of an execution with its partitions, and noticing when it is gone.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use batch_core::{
    BatchStatus, Context, Error, InstanceId, JobExecution, JobInstance, ManifestId, Refusal,
    Result,
    connector::{OpenCache, Pinned},
    ledger::Manifest,
    store::{Claimed, Offer},
};

use super::{Past, Session, gate, operator::vacate, owner};
use crate::{
    Event, Step, idempotency, lock,
    run::{
        Pauses, Recorder, RejectLimit, Shift, Totals, Trail, beating, meanwhile, redact, spans,
        unversioned,
    },
};

/// What a joined process has learnt of its inputs, so that it hashes and sorts each only once.
#[derive(Default)]
pub(crate) struct Memory {
    /// For each step, the manifest that its input is known to match.
    inputs: Mutex<HashMap<String, (ManifestId, Arc<OpenCache>)>>,
    /// What its sources and targets remember.
    pub(super) shared: Arc<OpenCache>,
    /// The step and pin of a claim that another process won.
    spare: Mutex<Option<(String, Arc<Pinned>)>>,
}

impl Memory {
    pub(super) fn kept(&self, step: &Step, manifest: ManifestId) -> Arc<OpenCache> {
        let mut inputs = lock(&self.inputs);
        inputs.retain(|name, (known, _)| *name != step.name || *known == manifest);
        Arc::clone(&inputs.entry(step.name.clone()).or_insert((manifest, Arc::default())).1)
    }

    pub(super) fn spare(&self, (step, pinned): (String, Result<Option<Pinned>>)) {
        *lock(&self.spare) = pinned.ok().flatten().map(|pinned| (step, Arc::new(pinned)));
    }

    pub(super) fn has_input(&self) -> bool {
        !lock(&self.inputs).is_empty()
    }

    fn knows(&self, manifest: ManifestId) -> bool {
        lock(&self.inputs).values().any(|(known, _)| *known == manifest)
    }
}

pub(super) fn differs(instance: InstanceId, how: &str) -> Error {
    let message = format!("instance {instance} has pinned another input than this one: {how}");
    Error::refused(Refusal::InputChanged, message).with_hint(
        "give every process that joins the same input and options, and one shared --work-dir",
    )
}

impl Session<'_> {
    /// Takes the partitions that an execution offers, until it is closed or this round is stopped.
    pub(super) fn help(&self, execution: &JobExecution) -> Result<()> {
        let JobExecution { instance, attempt, .. } = *execution;
        let _span = spans::job(self.job.name(), instance, attempt).entered();
        self.audience.tell(&Event::JobStarted { job: self.job.name(), instance, attempt });
        let mut pauses = Pauses::default();
        while !self.stop.is_raised() {
            let Some(instance) = self.watch_owner(execution)? else { break };
            let offers = self.open_offers(execution)?;
            let offer = offers.iter().find(|offer| offer.free > 0);
            let Some(offer) = offer.filter(|_| instance.status == BatchStatus::Started) else {
                pauses.pause();
                continue;
            };
            match self.take_up(&instance, execution, offer) {
                Ok(true) => pauses = Pauses::default(),
                Ok(false) | Err(Error::Stopped | Error::Fenced) => pauses.pause(),
                Err(error @ Error::Transient(_)) => return Err(error),
                // The step may have ended meanwhile, and its input have been cleared away.
                Err(_) if self.open_offers(execution)?.iter().all(|own| own.step != offer.step) => {
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn open_offers(&self, execution: &JobExecution) -> Result<Vec<Offer>> {
        let mut offers = self.store.call(|crew| crew.offers(execution.id))?;
        offers.retain(|offer| offer.brief.for_helpers && offer.failure.is_none());
        Ok(offers)
    }

    /// The instance while the execution is open. Closes the execution if its owner is lost.
    fn watch_owner(&self, execution: &JobExecution) -> Result<Option<JobInstance>> {
        let instance = self.store.call(|history| history.instance(execution.instance))?;
        match instance.filter(|own| own.status.is_open() && own.attempts == execution.attempt) {
            Some(silent) if silent.status == BatchStatus::Unknown => {
                match vacate(&self.store, &silent) {
                    Err(Error::Refused(Refusal::AlreadyRunning, _)) => Ok(Some(silent)),
                    vacated => vacated.map(|_| None),
                }
            }
            instance => Ok(instance),
        }
    }

    /// Works on an offer's partitions until none is free, and says if any was.
    fn take_up(
        &self,
        instance: &JobInstance,
        execution: &JobExecution,
        offer: &Offer,
    ) -> Result<bool> {
        let Offer { step: id, visit, brief, free, .. } = offer;
        let _span = spans::step(&brief.step).entered();
        let past = Past::read(&self.store, instance)?;
        let step = self.job.step(&brief.step).and_then(|step| Some((step, step.pipeline()?)));
        let stored = past.manifests.iter().find(|stored| stored.id == brief.manifest);
        let partitions = past.visits.iter().find(|own| own.id == *visit).map(|own| &own.partitions);
        let (Some((step, pipeline)), Some(stored), Some(partitions)) = (step, stored, partitions)
        else {
            return Err(Error::failed(format!("the job has no step {} to help with", brief.step)));
        };
        let cx = self.context(&self.scope_of(&past)?, step, &Trail::default());
        let values = self.parameters.reveal(&brief.values);
        let repository = self.store.call(|history| history.id())?;
        let idempotency_prefix = idempotency::prefix(
            repository,
            *visit,
            Some(&stored.manifest),
            Some(&past),
            crate::now(),
        );
        let cx = &Context { values, idempotency_prefix, stop: cx.stop.narrower(), ..cx };
        let (manifest, pinned) = (&stored.manifest, self.own_pin(step, &stored.manifest));
        if pinned.is_none() && !self.memory.is_some_and(|memory| memory.knows(stored.id)) {
            let compare = || gate::difference(step, pipeline.input(), cx, manifest);
            self.attempt(step, compare)?.map_or(Ok(()), |how| Err(differs(instance.id, &how)))?;
        }
        let kept = &*self.kept(step, stored.id);

        let token = crate::random();
        let enlisted = self.store.write(|crew| crew.enlist(execution, &owner(), token))?;
        let Some(Claimed { lease, mut heartbeat }) = enlisted else { return Ok(false) };
        let done = partitions.iter().map(|own| own.counts.read).sum();
        self.audience.tell(&Event::Reading { step: &step.name, done, total: manifest.records });
        let totals = &Totals::of(partitions);
        let shift = Shift {
            recorder: Recorder { session: self, step, cx, lease, id: *id, totals },
            pipeline,
            visit: *visit,
            manifest,
            findings: pinned.as_ref().map(|pinned| &*pinned.findings),
            kept,
            limit: RejectLimit { limit: brief.max_rejects, records: manifest.records },
        };
        // A paused owner may hold the very locks that these threads are waiting for.
        let watch = || {
            if let Ok(None) = self.watch_owner(execution) {
                self.stop.raise();
            }
        };
        let work = || shift.work(self.threads(step, usize::MAX).min(*free as usize));
        let worked = beating(self, execution.lease, &mut *heartbeat, || {
            meanwhile(execution.lease, watch, work)
        });
        // One try is enough, since the owner dismisses a helper that has gone silent.
        if let Some(Err(error)) =
            lease.helper.map(|own| self.store.repository().dismiss(&lease, own))
        {
            tracing::warn!(
                "this process's partitions are not free until its lease runs out: {error}"
            );
        }
        worked
    }

    /// The pin that this process made for its own claim, if that found what the owner's did.
    fn own_pin(&self, step: &Step, pinned: &Manifest) -> Option<Arc<Pinned>> {
        let (name, own) = lock(&self.memory?.spare).clone()?;
        let stored = redact::manifest(&self.parameters, &own.manifest);
        (name == step.name && unversioned(&stored) == unversioned(pinned)).then_some(own)
    }
}
