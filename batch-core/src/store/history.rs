//! Reading a repository.

use chrono::NaiveDate;

use crate::{
    Action, BatchStatus, InstanceId, InstanceKey, JobExecution, JobInstance, ManifestId,
    RecordedRefusal, RepositoryId, Result, Visit, VisitId,
    ledger::{Change, ChunkFates, Destination, KeyBlock, Manifest, StoredManifest, StoredReject},
};

/// Values that are fetched a page at a time, since there may be millions.
pub type Stream<'a, T> = Box<dyn Iterator<Item = Result<T>> + Send + 'a>;

/// What launches and steps read from a repository. No method changes it, or waits for a running job.
///
/// An open execution whose owner is gone, and its instance, read as [`BatchStatus::Unknown`].
pub trait History: Send + Sync {
    /// The repository's id.
    fn id(&self) -> Result<RepositoryId>;

    /// The repository's location: an absolute path, or a URL without its password.
    fn location(&self) -> String;

    /// The identity of the repository's database, which is the same through every address. It is
    /// `None` for a repository that is not on a server.
    fn database_identity(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// The instance with this id, if there is one.
    fn instance(&self, id: InstanceId) -> Result<Option<JobInstance>>;

    /// The instance that is the highest revision of this key.
    fn latest(&self, key: &InstanceKey) -> Result<Option<JobInstance>>;

    /// The instances that match, newest first.
    fn instances(&self, filter: &InstanceFilter) -> Result<Vec<JobInstance>>;

    /// An instance's attempts, oldest first.
    fn executions(&self, instance: InstanceId) -> Result<Vec<JobExecution>>;

    /// An instance's visits, on its route or not, oldest first.
    fn visits(&self, instance: InstanceId) -> Result<Vec<Visit>>;

    /// The last `most` refused launches of an instance, oldest first.
    fn last_refusals(&self, instance: InstanceId, most: usize) -> Result<Vec<RecordedRefusal>>;

    /// What operators have done to an instance, oldest first.
    fn actions(&self, instance: InstanceId) -> Result<Vec<Action>>;

    /// An instance's manifests, superseded ones too, oldest first.
    fn manifests(&self, instance: InstanceId) -> Result<Vec<StoredManifest>>;

    /// The current manifests that have one of these files, newest first. A purge does not affect them.
    fn loads_of_files(&self, search: &FileSearch<'_>) -> Result<Vec<PinnedLoad>>;

    /// The newest manifest of each destination that is a table with one of these names, newest first.
    fn last_loads_of_tables(&self, names: [&str; 2]) -> Result<Vec<Manifest>>;

    /// At most `most` of the manifests whose records go to `destination`, newest first and
    /// superseded ones too. With `before`, only those older than that one.
    fn loads_into(
        &self,
        destination: &Destination,
        before: Option<ManifestId>,
        most: usize,
    ) -> Result<Vec<PinnedLoad>>;

    /// The instances newer than `than` whose current manifests go to `destination`, oldest first.
    fn writers_after(
        &self,
        destination: &Destination,
        than: InstanceId,
    ) -> Result<Vec<WriterState>>;

    /// The [row keys](crate::store::Commit::row_keys) that a visit has committed, in order; with
    /// `holding`, only the blocks whose range covers that key.
    fn row_keys(&self, visit: VisitId, holding: Option<&[u8]>) -> Stream<'_, KeyBlock>;

    /// A manifest's key blocks in order; with `holding`, only those whose range covers that key.
    fn key_blocks(&self, manifest: ManifestId, holding: Option<&[u8]>) -> Stream<'_, KeyBlock>;

    /// A visit's committed fates in order, with gaps where partitions are unfinished; with `at`,
    /// only the chunk that holds that ordinal.
    fn fates(&self, visit: VisitId, at: Option<u64>) -> Stream<'_, ChunkFates>;

    /// A visit's committed rejects, and the blocking ones of its last attempt, by file and line.
    fn rejects(&self, visit: VisitId) -> Stream<'_, StoredReject>;

    /// The values that a visit overwrote or deleted, in the order in which it did.
    fn changes(&self, visit: VisitId, filter: ChangeFilter) -> Stream<'_, Change>;
}

/// Which instances to list. The default is all.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct InstanceFilter {
    /// Only instances of this job.
    pub job: Option<String>,
    /// Only instances with this status.
    pub status: Option<BatchStatus>,
    /// Only instances that link to this instance.
    pub linked_to: Option<InstanceId>,
    /// Only instances with this [business date](crate::JobParameters::business_date).
    pub date: Option<NaiveDate>,
    /// Only instances that are neither complete nor abandoned, and have no later revision.
    pub unfinished: bool,
    /// Only instances older than this one, for paging.
    pub before: Option<InstanceId>,
    /// The maximum number of instances.
    pub limit: Option<usize>,
}

impl InstanceFilter {
    /// The instances that link to this one.
    pub fn linked_to(instance: InstanceId) -> Self {
        Self { linked_to: Some(instance), ..Self::default() }
    }
}

/// Which files to look for among the loads of one table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FileSearch<'a> {
    /// The table whose loads are searched.
    pub destination: &'a Destination,
    /// Finds the newest load of each of these paths, and the newest load of each that has commits.
    pub paths: &'a [&'a str],
    /// Finds every load of a file with one of these [digests](crate::ledger::Part::content_digest).
    pub digests: &'a [&'a str],
}

/// A manifest, and whether its step got as far as writing.
#[derive(Debug, Clone, PartialEq)]
pub struct PinnedLoad {
    /// The manifest.
    pub stored: StoredManifest,
    /// Whether any of the manifest's records have been committed.
    pub has_commits: bool,
}

/// How far an instance has come in writing to a destination. Each attempt or commit changes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WriterState {
    /// The instance.
    pub instance: InstanceId,
    /// The number of the instance's executions.
    pub attempts: u32,
    /// The number of the instance's commits to the destination.
    pub commits: u64,
}

/// Which of a visit's changes to list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeFilter {
    /// All changes.
    All,
    /// The changes made by the record with this ordinal.
    Record(u64),
    /// The values of deleted rows.
    Deletions,
    /// The values that were put back as they had been before an earlier instance.
    Restorations,
}

impl ChangeFilter {
    /// Whether the filter selects this change.
    pub fn matches(self, change: &Change) -> bool {
        match self {
            Self::All => true,
            Self::Record(ordinal) => change.ordinal == Some(ordinal),
            Self::Deletions => change.ordinal.is_none() && change.restored.is_none(),
            Self::Restorations => change.restored.is_some(),
        }
    }
}

/// A history in which nothing has happened.
pub(crate) struct NoHistory;

/// Defines methods that find nothing.
macro_rules! nothing {
    ($($method:ident($($argument:ty),*) -> $found:ty = $none:expr;)*) => {$(
        fn $method(&self, $(_: $argument),*) -> $found {
            $none
        }
    )*};
}

impl History for NoHistory {
    nothing! {
        id() -> Result<RepositoryId> = Ok(RepositoryId(0));
        location() -> String = String::new();
        instance(InstanceId) -> Result<Option<JobInstance>> = Ok(None);
        latest(&InstanceKey) -> Result<Option<JobInstance>> = Ok(None);
        instances(&InstanceFilter) -> Result<Vec<JobInstance>> = Ok(Vec::new());
        executions(InstanceId) -> Result<Vec<JobExecution>> = Ok(Vec::new());
        visits(InstanceId) -> Result<Vec<Visit>> = Ok(Vec::new());
        actions(InstanceId) -> Result<Vec<Action>> = Ok(Vec::new());
        last_refusals(InstanceId, usize) -> Result<Vec<RecordedRefusal>> = Ok(Vec::new());
        manifests(InstanceId) -> Result<Vec<StoredManifest>> = Ok(Vec::new());
        loads_of_files(&FileSearch<'_>) -> Result<Vec<PinnedLoad>> = Ok(Vec::new());
        last_loads_of_tables([&str; 2]) -> Result<Vec<Manifest>> = Ok(Vec::new());
        row_keys(VisitId, Option<&[u8]>) -> Stream<'_, KeyBlock> = Box::new(std::iter::empty());
        loads_into(&Destination, Option<ManifestId>, usize) -> Result<Vec<PinnedLoad>> = Ok(Vec::new());
        writers_after(&Destination, InstanceId) -> Result<Vec<WriterState>> = Ok(Vec::new());
        key_blocks(ManifestId, Option<&[u8]>) -> Stream<'_, KeyBlock> = Box::new(std::iter::empty());
        fates(VisitId, Option<u64>) -> Stream<'_, ChunkFates> = Box::new(std::iter::empty());
        rejects(VisitId) -> Stream<'_, StoredReject> = Box::new(std::iter::empty());
        changes(VisitId, ChangeFilter) -> Stream<'_, Change> = Box::new(std::iter::empty());
    }
}
