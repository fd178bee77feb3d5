//! Handing out partitions from the in-memory repository.

use std::{collections::BTreeMap, ops::Range, sync::MutexGuard, time::Instant};

use batch_core::{
    Error, ErrorReport, ExecutionId, HelperId, JobExecution, Owner, Result, StepExecutionId,
    VisitId,
    store::{Claimed, Lease, Offer, PartitionQueue, PartitionSpec, Progress, Slot},
};

use super::{
    MemoryRepository,
    life::Life,
    state::{State, missing},
};

pub(super) struct Offered {
    pub(super) execution: ExecutionId,
    visit: VisitId,
    spec: PartitionSpec,
    /// Who holds each partition that is held, and by which token.
    holders: BTreeMap<u32, (Option<HelperId>, u64)>,
    failures: BTreeMap<u32, ErrorReport>,
}

pub(super) struct Helper {
    execution: ExecutionId,
    token: u64,
    life: Life,
    removed: bool,
}

impl State {
    fn helper(&mut self, id: HelperId) -> Result<&mut Helper> {
        self.helpers.get_mut(id.0 as usize - 1).ok_or_else(|| missing("helper", id))
    }

    pub(super) fn renew_helper(&mut self, lease: &Lease) -> Result<()> {
        match lease.helper.map(|id| self.helper(id)).transpose()? {
            Some(helper) if helper.removed => return Err(Error::Fenced),
            Some(helper) => helper.life.renewed = Instant::now(),
            None => {}
        }
        Ok(())
    }

    fn offered(&mut self, lease: &Lease, visit: VisitId) -> Option<&mut Offered> {
        let mut offers = self.offers.values_mut();
        offers.find(|offered| (offered.execution, offered.visit) == (lease.execution, visit))
    }

    fn unfinished(&self, visit: VisitId) -> impl Iterator<Item = u32> {
        let partitions = self.visits[&visit].visit.partitions.iter();
        let unfinished = partitions.filter(|progress| progress.left() > Some(0));
        unfinished.map(|progress| progress.slot.partition)
    }

    fn next_tenure(&mut self, slot: Slot) -> Result<Progress> {
        let progress = self.progress(slot)?;
        progress.partition_term.0 += 1;
        Ok(progress.clone())
    }
}

impl MemoryRepository {
    pub(super) fn connect_holding(
        &self,
        lease: &Lease,
        slot: Slot,
    ) -> Result<MutexGuard<'_, State>> {
        let mut state = self.connect_under(lease)?;
        let holds = !lease.partition_term.is_taken()
            || (state.offered(lease, slot.visit).is_some()
                && state.progress(slot)?.partition_term == lease.partition_term);
        if holds { Ok(state) } else { Err(Error::Fenced) }
    }
}

impl PartitionQueue for MemoryRepository {
    fn split(&self, lease: &Lease, visit: VisitId, ranges: &[Range<u64>]) -> Result<()> {
        let mut state = self.connect_under(lease)?;
        let partitions = &mut state.ledger(visit)?.visit.partitions;
        if partitions.iter().any(|progress| progress.seq > 0) {
            return Err(Error::failed("a step that has committed cannot be split anew"));
        }
        let start = |number: usize| Progress {
            range: ranges.get(number).cloned(),
            ..Progress::start(Slot { visit, partition: number as u32 })
        };
        *partitions = (0..ranges.len().max(1)).map(start).collect();
        Ok(())
    }

    fn offer(&self, lease: &Lease, step: StepExecutionId, spec: &PartitionSpec) -> Result<()> {
        let mut state = self.connect_under(lease)?;
        let (execution, visit) = (lease.execution, state.step(step)?.slot.visit);
        let (spec, (holders, failures)) = (spec.clone(), Default::default());
        state.offers.entry(step).or_insert(Offered { execution, visit, spec, holders, failures });
        Ok(())
    }

    fn withdraw(&self, lease: &Lease, step: StepExecutionId) -> Result<()> {
        self.connect_under(lease)?.offers.remove(&step);
        Ok(())
    }

    fn offers(&self, execution: ExecutionId) -> Result<Vec<Offer>> {
        let state = self.connect()?;
        let read = |(step, offered): (&StepExecutionId, &Offered)| {
            let free =
                state.unfinished(offered.visit).filter(|at| !offered.holders.contains_key(at));
            Offer {
                step: *step,
                visit: offered.visit,
                spec: offered.spec.clone(),
                unfinished: state.unfinished(offered.visit).count() as u32,
                free: free.count() as u32,
                failure: offered.failures.values().next().cloned(),
            }
        };
        let offers = state.offers.iter().filter(|(_, offered)| offered.execution == execution);
        Ok(offers.map(read).collect())
    }

    fn add_helper(
        &self,
        execution: &JobExecution,
        _: &Owner,
        token: u64,
    ) -> Result<Option<Claimed>> {
        let (mut state, JobExecution { id, instance, term, .. }) = (self.connect()?, execution);
        if !state.owned(*id)?.execution.status.is_open() {
            return Ok(None);
        }
        let same = |helper: &Helper| (helper.execution, helper.token) == (*id, token);
        let at = state.helpers.iter().position(same).unwrap_or_else(|| {
            state.helpers.push(Helper { execution: *id, token, life: Life::new(), removed: false });
            state.helpers.len() - 1
        });
        let helper = Some(HelperId(at as i64 + 1));
        let lease = Lease { helper, ..Lease::of_owner(self.id, *instance, *id, *term) };
        Ok(Some(state.helpers[at].life.grant(self, lease)))
    }

    fn take(&self, lease: &Lease, visit: VisitId, token: u64) -> Result<Option<Progress>> {
        let mut state = self.connect()?;
        state.renew_helper(lease)?;
        let unfinished: Vec<_> = state.unfinished(visit).collect();
        let Some(Offered { holders, .. }) = state.offered(lease, visit) else { return Ok(None) };
        if let Some((&partition, _)) = holders.iter().find(|(_, holder)| holder.1 == token) {
            return Ok(Some(state.progress(Slot { visit, partition })?.clone()));
        }
        let free = unfinished.into_iter().find(|at| !holders.contains_key(at));
        let Some(partition) = free else { return Ok(None) };
        holders.insert(partition, (lease.helper, token));
        state.next_tenure(Slot { visit, partition }).map(Some)
    }

    fn fail(&self, lease: &Lease, slot: Slot, error: &ErrorReport) -> Result<()> {
        let mut state = self.connect_holding(lease, slot)?;
        let offered = state.offered(lease, slot.visit).ok_or(Error::Fenced)?;
        offered.failures.insert(slot.partition, error.clone());
        Ok(())
    }

    fn lost_helpers(&self, execution: ExecutionId) -> Result<Vec<HelperId>> {
        let mut state = self.connect()?;
        let lease = state.owned(execution)?.execution.lease;
        let is_lost = |helper: &Helper| {
            helper.execution == execution && !helper.removed && helper.life.is_lost(lease)
        };
        let lost = state.helpers.iter().zip(1..).filter(|(helper, _)| is_lost(helper));
        Ok(lost.map(|(_, id)| HelperId(id)).collect())
    }

    fn remove_helper(&self, _: &Lease, helper: HelperId) -> Result<Vec<Progress>> {
        let mut state = self.connect()?;
        state.helper(helper)?.removed = true;
        let mut held = Vec::new();
        for Offered { visit, holders, failures, .. } in state.offers.values_mut() {
            holders.retain(|&partition, holder| {
                let is_freed = holder.0 == Some(helper) && !failures.contains_key(&partition);
                held.extend(is_freed.then_some(Slot { visit: *visit, partition }));
                !is_freed
            });
        }
        held.retain(|slot| state.unfinished(slot.visit).any(|at| at == slot.partition));
        held.into_iter().map(|slot| state.next_tenure(slot)).collect()
    }
}
