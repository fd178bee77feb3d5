//! The repository's side that only reads.

mod instance;
mod ledger;
mod manifest;
mod visit;

use batch_core::{
    Change, ChangeFilter, ChunkFates, Destination, Execution, History, Instance, InstanceFilter,
    InstanceId, InstanceKey, KeyBlock, ManifestId, RecordedRefusal, RepositoryId, Result,
    StoredManifest, StoredReject, Stream, Visit, VisitId,
};

pub(crate) use self::visit::{progress, uncredited};
use crate::{Connection, Repository, fault::Queried, settings::follow_indexes};

/// Values, each with the cursor that leads on from it.
type Page<C, T> = Queried<Vec<(C, T)>>;

fn one_by_one<T>(values: Result<Vec<T>>) -> Vec<Result<T>> {
    values.map_or_else(|error| vec![Err(error)], |values| values.into_iter().map(Ok).collect())
}

impl Repository {
    /// Streams pages of `size`, each from a short transaction of its own, until one is not full.
    fn paged<'a, C: Send + 'a, T: Send + 'a>(
        &'a self,
        start: C,
        size: i64,
        fetch: impl Fn(&mut Connection, C, i64) -> Page<C, T> + Send + 'a,
    ) -> Stream<'a, T> {
        let mut next = Some(start);
        let pages = std::iter::from_fn(move || {
            let after = next.take()?;
            let page = self.read(|connection| {
                follow_indexes(connection)?;
                fetch(connection, after, size)
            });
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

    fn instance(&self, id: InstanceId) -> Result<Option<Instance>> {
        self.read(|connection| instance::by_id(connection, self.database(), id))
    }

    fn latest(&self, key: &InstanceKey) -> Result<Option<Instance>> {
        self.read(|connection| instance::latest(connection, self.database(), key))
    }

    fn instances(&self, filter: &InstanceFilter) -> Result<Vec<Instance>> {
        self.read(|connection| instance::matching(connection, self.database(), filter))
    }

    fn executions(&self, instance: InstanceId) -> Result<Vec<Execution>> {
        self.read(|connection| instance::executions(connection, self.database(), instance))
    }

    fn visits(&self, instance: InstanceId) -> Result<Vec<Visit>> {
        self.read(|connection| visit::visits(connection, instance))
    }

    fn refusals(&self, instance: InstanceId) -> Result<Vec<RecordedRefusal>> {
        self.read(|connection| instance::refusals(connection, instance))
    }

    fn manifests(&self, instance: InstanceId) -> Result<Vec<StoredManifest>> {
        self.read(|connection| manifest::of_instance(connection, instance))
    }

    fn manifests_for_table(&self, table: &str) -> Stream<'_, StoredManifest> {
        let table = table.to_owned();
        self.paged(0, 50, move |c, after, size| manifest::for_table(c, &table, after, size))
    }

    fn later_writer(
        &self,
        destination: &Destination,
        than: InstanceId,
    ) -> Result<Option<InstanceId>> {
        self.read(|connection| manifest::later_writer(connection, destination, than))
    }

    fn key_blocks(&self, manifest: ManifestId, holding: Option<&[u8]>) -> Stream<'_, KeyBlock> {
        let holding = holding.map(<[u8]>::to_vec);
        self.paged(-1, 32, move |connection, after, size| {
            manifest::key_blocks(connection, manifest, holding.as_deref(), after, size)
        })
    }

    fn fates(&self, visit: VisitId, at: Option<u64>) -> Stream<'_, ChunkFates> {
        self.paged((0, 0), 200, move |c, after, size| ledger::fates(c, visit, at, after, size))
    }

    fn rejects(&self, visit: VisitId) -> Stream<'_, StoredReject> {
        let start = (String::new(), -1, 0);
        self.paged(start, 2000, move |c, after, size| ledger::rejects(c, visit, after, size))
    }

    fn changes(&self, visit: VisitId, filter: ChangeFilter) -> Stream<'_, Change> {
        let blocks = self.paged((0, 0, -1), 8, move |connection, after, size| {
            ledger::changes(connection, visit, filter, after, size)
        });
        Box::new(blocks.flat_map(one_by_one))
    }
}
