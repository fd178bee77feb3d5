//! Adding instances, executions and visits to the in-memory repository.

use batch_core::{
    BatchStatus, ExecutionContext, ExecutionId, Exit, ExitStatus, InstanceId, JobExecution,
    JobInstance, Result, Term, Visit, VisitId,
    store::{Claim, Claimant, Progress, Slot, VisitChoice},
};

use super::{
    life::Life,
    state::{ExecutionRow, State, VisitRow, missing},
};

impl State {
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
        let (fates, rejects, changes) = Default::default();
        self.visits.insert(
            id,
            VisitRow { visit: visit.clone(), fates, rejects, changes, row_keys: Vec::new() },
        );
        Ok(visit)
    }

    pub(super) fn progress(&mut self, slot: Slot) -> Result<&mut Progress> {
        let partitions = &mut self.ledger(slot.visit)?.visit.partitions;
        partitions
            .get_mut(slot.partition as usize)
            .ok_or_else(|| missing("partition", slot.partition))
    }
}
