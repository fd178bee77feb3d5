//! Reading the in-memory repository.

use batch_core::{
    Change, ChangeFilter, ChunkFates, Destination, Execution, History, Instance, InstanceFilter,
    InstanceId, InstanceKey, KeyBlock, ManifestId, RecordedRefusal, RepositoryId, Result,
    StoredManifest, StoredReject, Stream, Visit, VisitId,
};

use super::{
    MemoryRepository,
    state::{Ledger, Owned, State},
};

impl MemoryRepository {
    fn stream<T: Send + 'static>(&self, select: impl FnOnce(&State) -> Vec<T>) -> Stream<'_, T> {
        match self.reach() {
            Ok(state) => Box::new(select(&state).into_iter().map(Ok)),
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    }

    fn entries<T: Clone + Send + 'static>(
        &self,
        visit: VisitId,
        of: fn(&Ledger) -> &Vec<T>,
        keep: impl Fn(&T) -> bool,
    ) -> Stream<'_, T> {
        self.stream(|state| {
            let all = state.visits.get(&visit).into_iter().flat_map(of);
            all.filter(|entry| keep(entry)).cloned().collect()
        })
    }
}

/// Each visit that has a manifest, with its current one.
fn pinned(state: &State) -> impl Iterator<Item = (&Visit, &StoredManifest)> {
    let manifests = state.manifests.values().map(|(stored, _)| stored);
    let visits = manifests.filter_map(|own| Some((&state.visits.get(&own.visit)?.visit, own)));
    visits.filter(|(visit, stored)| visit.manifest == Some(stored.id))
}

impl History for MemoryRepository {
    fn id(&self) -> Result<RepositoryId> {
        Ok(self.id)
    }

    fn location(&self) -> String {
        ":memory:".to_owned()
    }

    fn instance(&self, id: InstanceId) -> Result<Option<Instance>> {
        let state = self.reach()?;
        Ok(state.instances.get(&id).map(|instance| state.read(instance)))
    }

    fn latest(&self, key: &InstanceKey) -> Result<Option<Instance>> {
        Ok(self.reach()?.latest(key))
    }

    fn instances(&self, filter: &InstanceFilter) -> Result<Vec<Instance>> {
        let state = self.reach()?;
        let matches = |instance: &Instance| {
            let link = instance.link.as_ref().map(|link| link.to);
            filter.job.as_ref().is_none_or(|job| *job == instance.job)
                && filter.status.is_none_or(|status| status == instance.status)
                && filter.linked_to.is_none_or(|to| Some(to) == link)
                && filter.before.is_none_or(|before| instance.id < before)
        };
        let all = state.instances.values().rev().map(|instance| state.read(instance));
        Ok(all.filter(matches).take(filter.limit.unwrap_or(usize::MAX)).collect())
    }

    fn executions(&self, instance: InstanceId) -> Result<Vec<Execution>> {
        let state = self.reach()?;
        let own = state.executions.values().filter(|own| own.execution.instance == instance);
        Ok(own.map(Owned::read).collect())
    }

    fn visits(&self, instance: InstanceId) -> Result<Vec<Visit>> {
        let state = self.reach()?;
        let all = state.visits.values().map(|ledger| &ledger.visit);
        Ok(all.filter(|visit| visit.instance == instance).cloned().collect())
    }

    fn refusals(&self, instance: InstanceId) -> Result<Vec<RecordedRefusal>> {
        let state = self.reach()?;
        let own = state.refusals.iter().filter(|(of, _)| *of == instance);
        Ok(own.map(|(_, refusal)| refusal.clone()).collect())
    }

    fn manifests(&self, instance: InstanceId) -> Result<Vec<StoredManifest>> {
        let state = self.reach()?;
        let all = state.manifests.values().map(|(stored, _)| stored);
        Ok(all.filter(|stored| stored.instance == instance).cloned().collect())
    }

    fn manifests_for_table(&self, table: &str) -> Stream<'_, StoredManifest> {
        let writes_there = |stored: &&StoredManifest| {
            let destination = &stored.manifest.destination;
            matches!(destination, Some(Destination::Table { name, .. }) if name == table)
        };
        self.stream(|state| {
            pinned(state).map(|(_, own)| own).filter(writes_there).cloned().collect()
        })
    }

    fn later_writer(&self, to: &Destination, than: InstanceId) -> Result<Option<InstanceId>> {
        let state = self.reach()?;
        let there = pinned(&state).filter(|(_, own)| own.manifest.destination.as_ref() == Some(to));
        let wrote =
            there.filter(|(visit, _)| visit.totals().accepted() + visit.totals().deleted > 0);
        Ok(wrote.map(|(visit, _)| visit.instance).filter(|instance| *instance > than).min())
    }

    fn key_blocks(&self, manifest: ManifestId, holding: Option<&[u8]>) -> Stream<'_, KeyBlock> {
        let covers =
            |block: &&KeyBlock| holding.is_none_or(|key| *block.low <= *key && *key <= *block.high);
        self.stream(|state| {
            let blocks = state.manifests.get(&manifest).into_iter().flat_map(|(_, keys)| keys);
            blocks.filter(covers).cloned().collect()
        })
    }

    fn fates(&self, visit: VisitId, at: Option<u64>) -> Stream<'_, ChunkFates> {
        let holds = |chunk: &ChunkFates| {
            let records: u64 = chunk.fates.runs().iter().map(|(_, run)| u64::from(*run)).sum();
            at.is_none_or(|at| (chunk.first..chunk.first + records).contains(&at))
        };
        self.entries(visit, |ledger| &ledger.fates, holds)
    }

    fn rejects(&self, visit: VisitId) -> Stream<'_, StoredReject> {
        self.stream(|state| {
            let mut all = state.visits.get(&visit).map_or(Vec::new(), |own| own.rejects.clone());
            all.sort_by_key(|stored| (stored.reject.file.clone(), stored.reject.line));
            all
        })
    }

    fn changes(&self, visit: VisitId, filter: ChangeFilter) -> Stream<'_, Change> {
        self.entries(visit, |ledger| &ledger.changes, |change| filter.matches(change))
    }
}
