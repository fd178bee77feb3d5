//! The in-memory repository's tables.

use std::collections::BTreeMap;

use batch_core::{
    Action, BatchStatus, Error, ExecutionContext, ExecutionId, Exit, ExitStatus, InstanceId,
    InstanceKey, JobExecution, JobInstance, ManifestId, RecordedRefusal, Result, StepExecution,
    StepExecutionId, Term, Visit, VisitId,
    ledger::{Change, ChunkFates, KeyBlock, StoredManifest, StoredReject},
    store::{Claim, Claimant, ExecutionEnd, Progress, Slot, VisitChoice},
};
use chrono::{DateTime, Utc};

use super::{
    life::Life,
    partitions::{Helper, Offered},
};

#[derive(Default)]
pub(super) struct State {
    pub(super) failing: u64,
    pub(super) instances: BTreeMap<InstanceId, JobInstance>,
    pub(super) executions: BTreeMap<ExecutionId, ExecutionRow>,
    pub(super) visits: BTreeMap<VisitId, VisitRow>,
    pub(super) manifests: BTreeMap<ManifestId, (StoredManifest, Vec<KeyBlock>)>,
    pub(super) actions: Vec<(InstanceId, Action)>,
    pub(super) refusals: Vec<(InstanceId, RecordedRefusal)>,
    /// Where each step execution is: its execution, its number there, and its index.
    pub(super) steps: BTreeMap<StepExecutionId, (ExecutionId, u32, usize)>,
    pub(super) offers: BTreeMap<StepExecutionId, Offered>,
    /// In the order of their numbers.
    pub(super) helpers: Vec<Helper>,
}

/// An execution, with its owner's signs of life.
pub(super) struct ExecutionRow {
    pub(super) execution: JobExecution,
    pub(super) token: u64,
    pub(super) life: Life,
    pub(super) stop: bool,
}

impl ExecutionRow {
    pub(super) fn is_lost(&self) -> bool {
        self.execution.status.is_open() && self.life.is_lost(self.execution.lease)
    }

    /// The execution as the history shows it.
    pub(super) fn read(&self) -> JobExecution {
        JobExecution { status: self.status(), ..self.execution.clone() }
    }

    fn status(&self) -> BatchStatus {
        match self.execution.status {
            _ if self.is_lost() => BatchStatus::Unknown,
            open if open.is_open() && self.stop => BatchStatus::Stopping,
            stored => stored,
        }
    }
}

/// A visit, with what became of its records.
pub(super) struct VisitRow {
    pub(super) visit: Visit,
    pub(super) fates: Vec<ChunkFates>,
    pub(super) rejects: Vec<StoredReject>,
    pub(super) changes: Vec<Change>,
    pub(super) row_keys: Vec<KeyBlock>,
}

pub(super) fn missing(what: &str, id: impl std::fmt::Display) -> Error {
    Error::failed(format!("the repository has no {what} {id}"))
}

impl State {
    pub(super) fn last_execution(&self, instance: InstanceId) -> Option<&ExecutionRow> {
        self.executions.values().rfind(|owned| owned.execution.instance == instance)
    }

    /// An instance as the history shows it.
    pub(super) fn read(&self, instance: &JobInstance) -> JobInstance {
        let last =
            self.last_execution(instance.id).filter(|_| instance.abandoned_because.is_none());
        JobInstance {
            status: last.map_or(BatchStatus::Abandoned, ExecutionRow::status),
            ..instance.clone()
        }
    }

    pub(super) fn latest(&self, key: &InstanceKey) -> Option<JobInstance> {
        let latest = self.instances.values().rfind(|instance| instance.key == *key);
        latest.map(|instance| self.read(instance))
    }

    pub(super) fn is_latest(&self, instance: &JobInstance) -> bool {
        self.latest(&instance.key).is_some_and(|latest| latest.id == instance.id)
    }

    /// Whether an instance has no open execution, and nothing has happened to it since it was seen.
    pub(super) fn is_as_seen(&self, seen: &JobInstance) -> bool {
        let standing = |instance: &JobInstance| (instance.term, instance.attempts, instance.status);
        let now = self.instances.get(&seen.id).map(|instance| standing(&self.read(instance)));
        !seen.status.is_open() && now == Some(standing(seen))
    }

    pub(super) fn instance(&mut self, id: InstanceId) -> Result<&mut JobInstance> {
        self.instances.get_mut(&id).ok_or_else(|| missing("instance", id))
    }

    pub(super) fn owned(&mut self, id: ExecutionId) -> Result<&mut ExecutionRow> {
        self.executions.get_mut(&id).ok_or_else(|| missing("execution", id))
    }

    pub(super) fn ledger(&mut self, id: VisitId) -> Result<&mut VisitRow> {
        self.visits.get_mut(&id).ok_or_else(|| missing("visit", id))
    }

    pub(super) fn step(&mut self, id: StepExecutionId) -> Result<&mut StepExecution> {
        let (execution, _, index) = *self.steps.get(&id).ok_or_else(|| missing("step", id))?;
        Ok(&mut self.owned(execution)?.execution.steps[index])
    }

    /// Ends an execution and its open steps, and raises the term, unless it has ended already.
    pub(super) fn close(
        &mut self,
        id: ExecutionId,
        end: &ExecutionEnd,
        at: DateTime<Utc>,
    ) -> Result<()> {
        let execution = &mut self.owned(id)?.execution;
        if !execution.status.is_open() {
            return Ok(());
        }
        let (ExecutionEnd { status, exit, error }, now) = (end, Some(at));
        (execution.status, execution.exit) = (*status, exit.clone());
        (execution.error, execution.ended_at) = (error.clone(), now);
        let (instance, mut visits) = (execution.instance, Vec::new());
        for step in execution.steps.iter_mut().filter(|step| step.status.is_open()) {
            (step.status, step.exit) = (*status, exit.clone());
            (step.error, step.ended_at) = (error.clone(), now);
            visits.push(step.slot.visit);
        }
        self.offers.retain(|_, offered| offered.execution != id);
        for visit in visits {
            let visit = &mut self.ledger(visit)?.visit;
            (visit.status, visit.exit) = (*status, exit.clone());
        }
        self.instance(instance)?.term.0 += 1;
        Ok(())
    }

    /// The instance that a claim wins, which is added if it is new.
    pub(super) fn win(&mut self, claim: &Claim<'_>) -> Option<InstanceId> {
        let (key, seen) = match &claim.instance {
            Claimant::New { key, after, .. } => (*key, *after),
            Claimant::Restart(seen) => (&seen.key, Some(*seen)),
        };
        let is_latest = self.latest(key).map(|latest| latest.id) == seen.map(|seen| seen.id);
        if !is_latest || !seen.is_none_or(|seen| self.is_as_seen(seen)) {
            return None;
        }
        let Claimant::New { job, link, .. } = &claim.instance else {
            return seen.filter(|seen| seen.is_unfinished()).map(|seen| seen.id);
        };
        let is_later = |other: &JobInstance| {
            other.job == *job && claim.newest_of_job.is_some_and(|newest| other.id > newest)
        };
        if self.instances.values().any(is_later) {
            return None;
        }
        let id = InstanceId(self.instances.len() as i64 + 1);
        let instance = JobInstance {
            id,
            job: (*job).to_owned(),
            key: key.clone(),
            revision: seen.map_or(0, |after| after.revision) + 1,
            parameters: claim.parameters.identifying(),
            link: link.clone(),
            status: BatchStatus::Starting,
            attempts: 0,
            term: Term::FIRST,
            created_at: claim.at,
            abandoned_because: None,
            purged_at: None,
        };
        self.instances.insert(id, instance);
        Some(id)
    }

    pub(super) fn add_execution(
        &mut self,
        claim: &Claim<'_>,
        instance: InstanceId,
    ) -> Result<ExecutionId> {
        let id = ExecutionId(self.executions.len() as i64 + 1);
        let of = self.instance(instance)?;
        of.attempts += 1;
        let execution = JobExecution {
            id,
            instance,
            attempt: of.attempts,
            term: of.term,
            status: BatchStatus::Starting,
            exit: ExitStatus::new(Exit::EXECUTING),
            error: None,
            parameters: claim.parameters.public(),
            definition: claim.definition.to_owned(),
            invocation: claim.invocation.clone(),
            owner: claim.owner.clone(),
            lease: claim.lease,
            started_at: claim.at,
            ended_at: None,
            steps: Vec::new(),
            pending: 0,
        };
        let owned = ExecutionRow { execution, token: claim.token, life: Life::new(), stop: false };
        self.executions.insert(id, owned);
        Ok(id)
    }

    pub(super) fn open_visit(
        &mut self,
        instance: InstanceId,
        choice: &VisitChoice,
    ) -> Result<Visit> {
        let (status, exit) = (BatchStatus::Started, ExitStatus::new(Exit::EXECUTING));
        let (name, kind, place) = match choice {
            VisitChoice::New { name, kind, place } => (name.clone(), *kind, place.clone()),
            VisitChoice::Resume(id) => {
                let row = self.visits.get_mut(id).filter(|row| row.visit.instance == instance);
                let VisitRow { visit, rejects, .. } = row.ok_or_else(|| missing("visit", id))?;
                rejects.retain(|reject| !reject.blocking);
                (visit.status, visit.exit, visit.failure_handled) = (status, exit, false);
                return Ok(visit.clone());
            }
        };
        for VisitRow { visit, .. } in self.visits.values_mut() {
            visit.on_route &= visit.instance != instance || visit.place != place;
        }
        let id = VisitId(self.visits.len() as i64 + 1);
        let visit = Visit {
            id,
            instance,
            name,
            kind,
            place,
            on_route: true,
            status,
            exit,
            failure_handled: false,
            published: ExecutionContext::default(),
            manifest: None,
            partitions: vec![Progress::start(Slot { visit: id, partition: 0 })],
        };
        let (fates, rejects, changes, row_keys) = Default::default();
        self.visits
            .insert(id, VisitRow { visit: visit.clone(), fates, rejects, changes, row_keys });
        Ok(visit)
    }

    pub(super) fn progress(&mut self, slot: Slot) -> Result<&mut Progress> {
        let progress = self.ledger(slot.visit)?.visit.partitions.get_mut(slot.partition as usize);
        progress.ok_or_else(|| missing("partition", slot.partition))
    }
}
