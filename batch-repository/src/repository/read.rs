//! [`History`] and [`Reports`]: each method opens a transaction for one query of `history`.

use std::{any::Any, collections::HashMap, fmt::Debug, ops::RangeInclusive};

use batch_core::{
    Action, InstanceId, InstanceKey, JobExecution, JobInstance, ManifestId, RecordedRefusal,
    RepositoryId, Result, Visit, VisitId,
    ledger::{Change, ChunkFates, Destination, KeyBlock, Manifest, StoredManifest, StoredReject},
    report::{Cursor, Day, InstanceSummary, JobSummary, KeySearch, Page, RejectGroup, Reports},
    store::{ChangeFilter, FileSearch, History, InstanceFilter, PinnedLoad, Stream, WriterState},
};
use chrono::NaiveDate;

use crate::{
    Connection, Repository, Subject,
    error::DbResult,
    history::{WithCursors, instance, ledger, manifest, overview, visit},
    settings::{follow_indexes, use_indexes},
};

fn one_by_one<T>(values: Result<Vec<T>>) -> Vec<Result<T>> {
    values.map_or_else(|error| vec![Err(error)], |values| values.into_iter().map(Ok).collect())
}

impl Repository {
    /// Reads the latest instances of these keys, with all that their executions have recorded, into the
    /// database's [`Memo`](crate::Memo). That takes as many statements as it does for one key.
    pub fn read_ahead(&self, keys: &[InstanceKey]) -> Result<()> {
        let (instances, linked, executions, visits, manifests) = self.look_up(|connection| {
            let instances = instance::latest_of_each(connection, self.database(), keys)?;
            let ids: Vec<_> = instances.iter().map(|instance| instance.id.0).collect();
            let executions = instance::executions(connection, self.database(), &ids)?;
            let visits = visit::visits(connection, &ids)?;
            let linked = instance::linked_to_any(connection, self.database(), &ids)?;
            Ok((instances, linked, executions, visits, manifest::of_instances(connection, &ids)?))
        })?;
        for instance in &instances {
            self.remembered(&instance.key, || Ok(Some(instance.clone())))?;
            self.remembered(instance.id, || Ok(Some(instance.clone())))?;
            let links = |other: &&JobInstance| other.link.iter().any(|link| link.to == instance.id);
            let linked: Vec<_> = linked.iter().filter(links).cloned().collect();
            self.remembered(InstanceFilter::linked_to(instance.id), || Ok(linked))?;
        }
        self.remember_each(&instances, executions, |execution| execution.instance)?;
        self.remember_each(&instances, visits, |visit| visit.instance)?;
        self.remember_each(&instances, manifests, |stored| stored.instance)
    }

    /// Keeps each instance's list of these rows.
    fn remember_each<T: Any + Clone + Send>(
        &self,
        instances: &[JobInstance],
        rows: Vec<T>,
        owner: fn(&T) -> InstanceId,
    ) -> Result<()> {
        let mut lists: HashMap<_, _> = instances.iter().map(|it| (it.id, Vec::new())).collect();
        rows.into_iter().for_each(|row| lists.entry(owner(&row)).or_default().push(row));
        lists.into_iter().try_for_each(|(id, list)| self.remembered(id, || Ok(list)).map(drop))
    }

    fn remembered<T: Any + Clone + Send>(
        &self,
        question: impl Debug,
        ask: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.database().remembered(Subject::Rows, question, ask)
    }

    /// A read of a few rows, which indexes must find, whatever the planner believes of the tables.
    fn look_up<T>(&self, work: impl FnOnce(&mut Connection) -> DbResult<T>) -> Result<T> {
        self.read(|connection| {
            use_indexes(connection)?;
            work(connection)
        })
    }

    /// A read of a part of a long list, in the order of an index.
    fn seek<T>(&self, work: impl FnOnce(&mut Connection) -> DbResult<T>) -> Result<T> {
        self.read(|connection| {
            follow_indexes(connection)?;
            work(connection)
        })
    }

    /// Streams pages of `size`, each from a short transaction of its own, until one is not full.
    fn paged<'a, C: Send + 'a, T: Send + 'a>(
        &'a self,
        start: C,
        size: i64,
        fetch: impl Fn(&mut Connection, C, i64) -> WithCursors<C, T> + Send + 'a,
    ) -> Stream<'a, T> {
        let mut next = Some(start);
        let pages = std::iter::from_fn(move || {
            let after = next.take()?;
            let page = self.seek(|connection| fetch(connection, after, size));
            Some(page.map(|page| {
                let (mut cursors, values): (Vec<_>, Vec<_>) = page.into_iter().unzip();
                next = cursors.pop().filter(|_| values.len() as i64 == size);
                values
            }))
        });
        Box::new(pages.flat_map(one_by_one))
    }
}

impl History for Repository {
    fn id(&self) -> Result<RepositoryId> {
        self.ready()
    }

    fn location(&self) -> String {
        self.database().location()
    }

    fn database_identity(&self) -> Result<Option<String>> {
        self.database().identity()
    }

    fn instance(&self, id: InstanceId) -> Result<Option<JobInstance>> {
        self.remembered(id, || {
            self.read(|connection| instance::by_id(connection, self.database(), id))
        })
    }

    fn latest(&self, key: &InstanceKey) -> Result<Option<JobInstance>> {
        self.remembered(key, || {
            self.read(|connection| instance::latest(connection, self.database(), key))
        })
    }

    fn instances(&self, filter: &InstanceFilter) -> Result<Vec<JobInstance>> {
        self.remembered(filter, || {
            self.seek(|connection| instance::matching(connection, self.database(), filter))
        })
    }

    fn executions(&self, instance: InstanceId) -> Result<Vec<JobExecution>> {
        let read =
            |connection: &mut _| instance::executions(connection, self.database(), &[instance.0]);
        self.remembered(instance, || self.look_up(read))
    }

    fn visits(&self, instance: InstanceId) -> Result<Vec<Visit>> {
        self.remembered(instance, || {
            self.look_up(|connection| visit::visits(connection, &[instance.0]))
        })
    }

    fn last_refusals(&self, instance: InstanceId, most: usize) -> Result<Vec<RecordedRefusal>> {
        self.seek(|connection| instance::refusals(connection, instance, most))
    }

    fn actions(&self, instance: InstanceId) -> Result<Vec<Action>> {
        self.read(|connection| instance::actions(connection, instance))
    }

    fn manifests(&self, instance: InstanceId) -> Result<Vec<StoredManifest>> {
        self.remembered(instance, || {
            self.look_up(|connection| manifest::of_instances(connection, &[instance.0]))
        })
    }

    fn loads_of_files(&self, search: &FileSearch<'_>) -> Result<Vec<PinnedLoad>> {
        self.look_up(|connection| manifest::loads_of_files(connection, search))
    }

    fn last_loads_of_tables(&self, names: [&str; 2]) -> Result<Vec<Manifest>> {
        // A launch asks this before it knows that it is valid, so it must not create the history.
        self.remembered(names, || match self.exists()? {
            true => self.look_up(|connection| manifest::last_loads_of_tables(connection, names)),
            false => Ok(Vec::new()),
        })
    }

    fn loads_into(
        &self,
        destination: &Destination,
        before: Option<ManifestId>,
        most: usize,
    ) -> Result<Vec<PinnedLoad>> {
        self.remembered((destination, before, most), || {
            self.seek(|connection| manifest::loads_into(connection, destination, before, most))
        })
    }

    fn writers_after(
        &self,
        destination: &Destination,
        than: InstanceId,
    ) -> Result<Vec<WriterState>> {
        self.look_up(|connection| manifest::writers_after(connection, destination, than))
    }

    fn key_blocks(&self, manifest: ManifestId, holding: Option<&[u8]>) -> Stream<'_, KeyBlock> {
        let holding = holding.map(<[u8]>::to_vec);
        self.paged(-1, 32, move |connection, after, size| {
            manifest::key_blocks(connection, manifest, holding.as_deref(), after, size)
        })
    }

    fn row_keys(&self, visit: VisitId, holding: Option<&[u8]>) -> Stream<'_, KeyBlock> {
        let holding = holding.map(<[u8]>::to_vec);
        self.paged(-1, 32, move |connection, after, size| {
            manifest::row_keys(connection, visit, holding.as_deref(), after, size)
        })
    }

    fn fates(&self, visit: VisitId, at: Option<u64>) -> Stream<'_, ChunkFates> {
        self.paged((0, 0), 200, move |c, after, size| ledger::fates(c, visit, at, after, size))
    }

    fn rejects(&self, visit: VisitId) -> Stream<'_, StoredReject> {
        self.paged(ledger::BEFORE_REJECTS, 2000, move |c, after, size| {
            ledger::rejects(c, visit, None, after, size)
        })
    }

    fn changes(&self, visit: VisitId, filter: ChangeFilter) -> Stream<'_, Change> {
        let blocks = self.paged(ledger::BEFORE_BLOCKS, 8, move |connection, after, size| {
            ledger::changes(connection, visit, filter, after, size)
        });
        Box::new(blocks.flat_map(one_by_one))
    }
}

impl Reports for Repository {
    fn summaries(&self, filter: &InstanceFilter) -> Result<Vec<InstanceSummary>> {
        self.seek(|connection| {
            let instances = instance::matching(connection, self.database(), filter)?;
            overview::summaries(connection, instances)
        })
    }

    fn job_names(&self) -> Result<Vec<String>> {
        self.seek(overview::job_names)
    }

    fn jobs(&self) -> Result<Vec<JobSummary>> {
        self.seek(|connection| overview::jobs(connection, self.database()))
    }

    fn days(&self, job: &str, dates: RangeInclusive<NaiveDate>) -> Result<Vec<Day>> {
        self.seek(|connection| overview::days(connection, self.database(), job, &dates))
    }

    fn key_forms(&self, table: &str) -> Result<Vec<StoredManifest>> {
        self.seek(|connection| manifest::key_forms(connection, table))
    }

    fn manifests_near(&self, search: &KeySearch<'_>) -> Result<Vec<(ManifestId, InstanceId)>> {
        self.seek(|connection| manifest::near(connection, search))
    }

    fn last_purged(&self, table: &str, form: &str) -> Result<Option<InstanceId>> {
        self.seek(|connection| manifest::last_purged(connection, table, form))
    }

    fn reject_groups(&self, visit: VisitId) -> Result<Vec<RejectGroup>> {
        self.read(|connection| ledger::reject_groups(connection, visit))
    }

    fn reject_page(
        &self,
        visit: VisitId,
        group: Option<u32>,
        after: Option<&Cursor>,
        size: usize,
    ) -> Result<Page<StoredReject>> {
        let after = after.map_or(Ok(ledger::BEFORE_REJECTS), Cursor::place)?;
        let one_more = i64::try_from(size.saturating_add(1)).unwrap_or(i64::MAX);
        let placed = self.seek(|c| ledger::rejects(c, visit, group, after, one_more))?;
        Ok(Page::of(placed, size))
    }

    fn rejects_at(
        &self,
        visit: VisitId,
        file: Option<&str>,
        line: u64,
    ) -> Result<Vec<StoredReject>> {
        self.seek(|c| ledger::rejects_at(c, visit, file.unwrap_or_default(), line))
    }

    fn change_page(
        &self,
        visit: VisitId,
        after: Option<&Cursor>,
        size: usize,
    ) -> Result<Page<Change>> {
        let after = after.map_or(Ok((ledger::BEFORE_BLOCKS, 0)), Cursor::place)?;
        let placed =
            self.seek(|c| ledger::changes_from(c, visit, after, size.saturating_add(1)))?;
        Ok(Page::of(placed, size))
    }
}
