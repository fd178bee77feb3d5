//! Reading a repository.

use crate::{
    BatchStatus, Change, ChunkFates, Destination, Execution, Instance, InstanceId, InstanceKey,
    KeyBlock, ManifestId, RecordedRefusal, RepositoryId, Result, StoredManifest, StoredReject,
    Visit, VisitId,
};

/// Values that are fetched a page at a time, since there may be millions.
pub type Stream<'a, T> = Box<dyn Iterator<Item = Result<T>> + Send + 'a>;

/// Everything that a repository remembers. Nothing here changes it, or waits for a running job.
///
/// An open execution whose owner is gone, and its instance, read as [`BatchStatus::Unknown`].
pub trait History: Send + Sync {
    /// The repository's id.
    fn id(&self) -> Result<RepositoryId>;

    /// Where it is: an absolute path, or a URL without its password.
    fn location(&self) -> String;

    /// One instance.
    fn instance(&self, id: InstanceId) -> Result<Option<Instance>>;

    /// The highest revision with this key.
    fn latest(&self, key: &InstanceKey) -> Result<Option<Instance>>;

    /// The instances that match, newest first.
    fn instances(&self, filter: &InstanceFilter) -> Result<Vec<Instance>>;

    /// An instance's attempts, oldest first.
    fn executions(&self, instance: InstanceId) -> Result<Vec<Execution>>;

    /// An instance's visits, on its route or not, oldest first.
    fn visits(&self, instance: InstanceId) -> Result<Vec<Visit>>;

    /// The launches of an instance that were turned away, oldest first.
    fn refusals(&self, instance: InstanceId) -> Result<Vec<RecordedRefusal>>;

    /// An instance's manifests, superseded ones too, oldest first.
    fn manifests(&self, instance: InstanceId) -> Result<Vec<StoredManifest>>;

    /// The current manifests of all visits that write to a table of this name, oldest first.
    fn manifests_for_table(&self, table: &str) -> Stream<'_, StoredManifest>;

    /// An instance after `than` that has accepted or deleted a record at `destination`.
    fn later_writer(
        &self,
        destination: &Destination,
        than: InstanceId,
    ) -> Result<Option<InstanceId>>;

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
    /// Only this job's.
    pub job: Option<String>,
    /// Only those that read as this status.
    pub status: Option<BatchStatus>,
    /// Only those that link to this one.
    pub linked_to: Option<InstanceId>,
    /// Only those older than this one, to page by.
    pub before: Option<InstanceId>,
    /// At most so many.
    pub limit: Option<usize>,
}

/// Which of a visit's changes to list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeFilter {
    /// All.
    All,
    /// Those made by the record with this ordinal.
    Record(u64),
    /// The values of deleted rows.
    Deletions,
}

impl ChangeFilter {
    /// Whether it lets this change through.
    pub fn matches(self, change: &Change) -> bool {
        match self {
            Self::All => true,
            Self::Record(ordinal) => change.ordinal == Some(ordinal),
            Self::Deletions => change.ordinal.is_none(),
        }
    }
}
