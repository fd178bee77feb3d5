//! Reading the in-memory repository.

use std::collections::{BTreeMap, HashSet};

use batch_core::{
    Action, BatchStatus, InstanceId, InstanceKey, JobExecution, JobInstance, ManifestId,
    RecordedRefusal, RepositoryId, Result, Visit, VisitId,
    ledger::{Change, ChunkFates, Destination, KeyBlock, Manifest, StoredManifest, StoredReject},
    store::{ChangeFilter, FileSearch, History, InstanceFilter, PinnedLoad, Stream, WriterState},
};

use super::{
    MemoryRepository,
    state::{ExecutionRow, State, VisitRow},
};

impl MemoryRepository {
    fn stream<T: Send + 'static>(&self, select: impl FnOnce(&State) -> Vec<T>) -> Stream<'_, T> {
        match self.connect() {
            Ok(state) => Box::new(select(&state).into_iter().map(Ok)),
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    }

    fn entries<T: Clone + Send + 'static>(
        &self,
        visit: VisitId,
        of: fn(&VisitRow) -> &Vec<T>,
        keep: impl Fn(&T) -> bool,
    ) -> Stream<'_, T> {
        self.stream(|state| {
            let all = state.visits.get(&visit).into_iter().flat_map(of);
            all.filter(|entry| keep(entry)).cloned().collect()
        })
    }
}

/// The manifests that go to a destination, newest first, each with its visit.
fn loads<'s>(
    state: &'s State,
    to: &Destination,
) -> impl Iterator<Item = (&'s Visit, &'s StoredManifest)> {
    let all = state.manifests.values().rev().map(|(stored, _)| stored);
    let loads = all.filter(move |stored| stored.manifest.destination.as_ref() == Some(to));
    loads.map(|stored| (&state.visits[&stored.visit].visit, stored))
}

fn is_current((visit, stored): &(&Visit, &StoredManifest)) -> bool {
    visit.manifest == Some(stored.id)
}

fn pinned_load(load @ (visit, stored): (&Visit, &StoredManifest)) -> PinnedLoad {
    PinnedLoad { stored: stored.clone(), has_commits: is_current(&load) && visit.totals().read > 0 }
}

fn goes_to(stored: &StoredManifest, table: &str) -> bool {
    matches!(&stored.manifest.destination, Some(Destination::Table { name, .. }) if name == table)
}

impl History for MemoryRepository {
    fn id(&self) -> Result<RepositoryId> {
        Ok(self.id)
    }

    fn location(&self) -> String {
        ":memory:".to_owned()
    }

    fn instance(&self, id: InstanceId) -> Result<Option<JobInstance>> {
        let state = self.connect()?;
        Ok(state.instances.get(&id).map(|instance| state.read(instance)))
    }

    fn latest(&self, key: &InstanceKey) -> Result<Option<JobInstance>> {
        Ok(self.connect()?.latest(key))
    }

    fn instances(&self, filter: &InstanceFilter) -> Result<Vec<JobInstance>> {
        let state = self.connect()?;
        let matches = |instance: &JobInstance| {
            let link = instance.link.as_ref().map(|link| link.to);
            let is_finished =
                matches!(instance.status, BatchStatus::Completed | BatchStatus::Abandoned);
            filter.job.as_ref().is_none_or(|job| *job == instance.job)
                && filter.status.is_none_or(|status| status == instance.status)
                && filter.linked_to.is_none_or(|to| Some(to) == link)
                && filter.date.is_none_or(|date| Some(date) == instance.parameters.business_date())
                && (!filter.unfinished || (!is_finished && state.is_latest(instance)))
                && filter.before.is_none_or(|before| instance.id < before)
        };
        let all = state.instances.values().rev().map(|instance| state.read(instance));
        Ok(all.filter(matches).take(filter.limit.unwrap_or(usize::MAX)).collect())
    }

    fn executions(&self, instance: InstanceId) -> Result<Vec<JobExecution>> {
        let state = self.connect()?;
        let rows = state.executions.values().filter(|row| row.execution.instance == instance);
        Ok(rows.map(ExecutionRow::read).collect())
    }

    fn visits(&self, instance: InstanceId) -> Result<Vec<Visit>> {
        let state = self.connect()?;
        let all = state.visits.values().map(|ledger| &ledger.visit);
        Ok(all.filter(|visit| visit.instance == instance).cloned().collect())
    }

    fn last_refusals(&self, instance: InstanceId, most: usize) -> Result<Vec<RecordedRefusal>> {
        let state = self.connect()?;
        let refusals = state.refusals.iter().filter(|(of, _)| *of == instance);
        let earlier = refusals.clone().count().saturating_sub(most);
        Ok(refusals.skip(earlier).map(|(_, refusal)| refusal.clone()).collect())
    }

    fn actions(&self, instance: InstanceId) -> Result<Vec<Action>> {
        let state = self.connect()?;
        let actions = state.actions.iter().filter(|(of, _)| *of == instance);
        Ok(actions.map(|(_, action)| action.clone()).collect())
    }

    fn manifests(&self, instance: InstanceId) -> Result<Vec<StoredManifest>> {
        let state = self.connect()?;
        let all = state.manifests.values().map(|(stored, _)| stored);
        Ok(all.filter(|stored| stored.instance == instance).cloned().collect())
    }

    fn loads_of_files(&self, search: &FileSearch<'_>) -> Result<Vec<PinnedLoad>> {
        let state = self.connect()?;
        let loads = loads(&state, search.destination).filter(is_current).map(pinned_load);
        // The paths that have come up so far, each with whether its load had commits.
        let mut seen = HashSet::new();
        let wanted = loads.filter(|load| {
            let mut is_wanted = false;
            for part in &load.stored.manifest.parts {
                is_wanted |= search.digests.contains(&part.content_digest());
                if search.paths.contains(&part.path.as_str()) {
                    is_wanted |= seen.insert((part.path.clone(), false));
                    is_wanted |= load.has_commits && seen.insert((part.path.clone(), true));
                }
            }
            is_wanted
        });
        Ok(wanted.collect())
    }

    fn last_loads_of_tables(&self, names: [&str; 2]) -> Result<Vec<Manifest>> {
        let mut last: Vec<Manifest> = Vec::new();
        for (stored, _) in self.connect()?.manifests.values().rev() {
            if names.iter().any(|name| goes_to(stored, name))
                && last.iter().all(|known| known.destination != stored.manifest.destination)
            {
                last.push(stored.manifest.clone());
            }
        }
        Ok(last)
    }

    fn loads_into(
        &self,
        destination: &Destination,
        before: Option<ManifestId>,
        most: usize,
    ) -> Result<Vec<PinnedLoad>> {
        let state = self.connect()?;
        let loads = loads(&state, destination);
        let older = loads.filter(|(_, stored)| before.is_none_or(|before| stored.id < before));
        Ok(older.take(most).map(pinned_load).collect())
    }

    fn writers_after(&self, to: &Destination, than: InstanceId) -> Result<Vec<WriterState>> {
        let (state, mut commits) = (self.connect()?, BTreeMap::<_, u64>::new());
        for (visit, _) in loads(&state, to).filter(is_current) {
            if visit.instance > than {
                *commits.entry(visit.instance).or_default() +=
                    visit.partitions.iter().map(|progress| progress.seq).sum::<u64>();
            }
        }
        let writers = commits.into_iter().map(|(instance, commits)| WriterState {
            instance,
            attempts: state.instances[&instance].attempts,
            commits,
        });
        Ok(writers.collect())
    }

    fn row_keys(&self, visit: VisitId, holding: Option<&[u8]>) -> Stream<'_, KeyBlock> {
        let covers = |block: &KeyBlock| holding.is_none_or(|key| block.may_hold(key));
        self.entries(visit, |ledger| &ledger.row_keys, covers)
    }

    fn key_blocks(&self, manifest: ManifestId, holding: Option<&[u8]>) -> Stream<'_, KeyBlock> {
        let covers = |block: &&KeyBlock| holding.is_none_or(|key| block.may_hold(key));
        self.stream(|state| {
            let blocks = state.manifests.get(&manifest).into_iter().flat_map(|(_, keys)| keys);
            blocks.filter(covers).cloned().collect()
        })
    }

    fn fates(&self, visit: VisitId, at: Option<u64>) -> Stream<'_, ChunkFates> {
        let holds = |chunk: &ChunkFates| {
            let records = chunk.fates.clone().into_each().count() as u64;
            at.is_none_or(|at| (chunk.first..chunk.first + records).contains(&at))
        };
        self.entries(visit, |ledger| &ledger.fates, holds)
    }

    fn rejects(&self, visit: VisitId) -> Stream<'_, StoredReject> {
        self.stream(|state| {
            let mut all = state.visits.get(&visit).map_or(Vec::new(), |row| row.rejects.clone());
            all.sort_by_key(|stored| (stored.reject.file.clone(), stored.reject.line));
            all
        })
    }

    fn changes(&self, visit: VisitId, filter: ChangeFilter) -> Stream<'_, Change> {
        self.entries(visit, |ledger| &ledger.changes, |change| filter.matches(change))
    }
}
