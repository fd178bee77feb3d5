//! Reading a repository.

use std::ops::RangeInclusive;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::{
    Action, BatchStatus, InstanceId, InstanceKey, JobExecution, JobInstance, ManifestId,
    RecordedRefusal, RepositoryId, Result, Visit, VisitId,
    ledger::{Change, ChunkFates, Destination, KeyBlock, Manifest, StoredManifest, StoredReject},
    report::{Day, InstanceSummary, JobSummary, RejectGroup},
    store::FileSearch,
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

    /// What its server says its database is, which is the same through every address. A history that
    /// is not on a server has none.
    fn database_identity(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// One instance.
    fn instance(&self, id: InstanceId) -> Result<Option<JobInstance>>;

    /// The highest revision with this key.
    fn latest(&self, key: &InstanceKey) -> Result<Option<JobInstance>>;

    /// The instances that match, newest first.
    fn instances(&self, filter: &InstanceFilter) -> Result<Vec<JobInstance>>;

    /// The same instances, each with its totals and its last attempt.
    fn summaries(&self, filter: &InstanceFilter) -> Result<Vec<InstanceSummary>>;

    /// The names of the jobs that have an instance, in order.
    fn job_names(&self) -> Result<Vec<String>> {
        Ok(self.jobs()?.into_iter().map(|job| job.name).collect())
    }

    /// How each of those jobs stands. This counts the instances that are unfinished.
    fn jobs(&self) -> Result<Vec<JobSummary>>;

    /// A job's instances with these business dates, counted by date and status, earliest first.
    fn days(&self, job: &str, dates: RangeInclusive<NaiveDate>) -> Result<Vec<Day>>;

    /// An instance's attempts, oldest first.
    fn executions(&self, instance: InstanceId) -> Result<Vec<JobExecution>>;

    /// An instance's visits, on its route or not, oldest first.
    fn visits(&self, instance: InstanceId) -> Result<Vec<Visit>>;

    /// The launches of an instance that were turned away, oldest first.
    fn refusals(&self, instance: InstanceId) -> Result<Vec<RecordedRefusal>> {
        self.last_refusals(instance, usize::MAX)
    }

    /// At most so many of them, from the end.
    fn last_refusals(&self, instance: InstanceId, most: usize) -> Result<Vec<RecordedRefusal>>;

    /// What operators have done to an instance, oldest first.
    fn actions(&self, instance: InstanceId) -> Result<Vec<Action>>;

    /// An instance's manifests, superseded ones too, oldest first.
    fn manifests(&self, instance: InstanceId) -> Result<Vec<StoredManifest>>;

    /// Of the manifests that go to a table of this name, one for each
    /// [`key_form`](crate::ledger::Manifest::key_form).
    fn key_forms(&self, table: &str) -> Result<Vec<StoredManifest>>;

    /// The current manifests that may know of a key, newest first: at least those whose keys or
    /// [row keys](Self::row_keys) range over it, and those whose visit has deleted rows.
    fn manifests_near(&self, search: &KeySearch<'_>) -> Result<Vec<(ManifestId, InstanceId)>>;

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

    /// The instances after `than` whose current manifests go to `destination`, oldest first.
    fn writers_after(
        &self,
        destination: &Destination,
        than: InstanceId,
    ) -> Result<Vec<WriterState>>;

    /// The instance that pinned the newest purged manifest with this table and
    /// [`key_form`](crate::ledger::Manifest::key_form).
    fn last_purged(&self, table: &str, form: &str) -> Result<Option<InstanceId>>;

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

    /// The groups of a visit's rejects: the largest first, and then by number.
    fn reject_groups(&self, visit: VisitId) -> Result<Vec<RejectGroup>>;

    /// At most `size` of a visit's [rejects](Self::rejects), or of those in one group.
    fn reject_page(
        &self,
        visit: VisitId,
        group: Option<u32>,
        after: Option<&Cursor>,
        size: usize,
    ) -> Result<Page<StoredReject>>;

    /// The rejects of a visit that start on this line of a file.
    fn rejects_at(
        &self,
        visit: VisitId,
        file: Option<&str>,
        line: u64,
    ) -> Result<Vec<StoredReject>>;

    /// At most `size` of a visit's [changes](Self::changes).
    fn change_page(
        &self,
        visit: VisitId,
        after: Option<&Cursor>,
        size: usize,
    ) -> Result<Page<Change>>;
}

/// A part of a long list. Any page takes as long to fetch as the first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page<T> {
    /// Its values.
    pub items: Vec<T>,
    /// Leads to the next page, if there is one.
    pub next: Option<Cursor>,
}

impl<T> Page<T> {
    /// The first `size` of these values. Each comes with the place that leads on from it.
    pub fn of<P: Serialize>(mut placed: Vec<(P, T)>, size: usize) -> Self {
        let has_more = placed.len() > size;
        placed.truncate(size);
        let last = placed.last().filter(|_| has_more);
        let next = last.and_then(|(place, _)| serde_json::to_string(place).ok()).map(Cursor);
        Self { items: placed.into_iter().map(|(_, item)| item).collect(), next }
    }
}

/// A place in a list. Only the repository that made it can read it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor(pub String);

impl Cursor {
    /// The place that [`Page::of`] was given.
    pub fn place<P: serde::de::DeserializeOwned>(&self) -> Result<P> {
        serde_json::from_str(&self.0)
            .map_err(|_| crate::Error::invalid(format!("{:?} is no place in this list", self.0)))
    }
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
    /// Only those with this [business date](crate::JobParameters::business_date).
    pub date: Option<NaiveDate>,
    /// Only those that are neither complete nor abandoned, and have no later revision.
    pub unfinished: bool,
    /// Only those older than this one, to page by.
    pub before: Option<InstanceId>,
    /// At most so many.
    pub limit: Option<usize>,
}

/// A manifest, and whether its step got as far as writing.
#[derive(Debug, Clone, PartialEq)]
pub struct PinnedLoad {
    /// The manifest.
    pub stored: StoredManifest,
    /// Whether a chunk of its records has been committed.
    pub has_commits: bool,
}

/// How far an instance that writes to some destination has come. It differs after each further
/// attempt or commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WriterState {
    /// The instance.
    pub instance: InstanceId,
    /// How many executions it has had.
    pub attempts: u32,
    /// How many commits it has made to that destination.
    pub commits: u64,
}

/// Which manifests to look for a key in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KeySearch<'a> {
    /// Those that go to a table of this name.
    pub table: &'a str,
    /// Those with this [`key_form`](crate::ledger::Manifest::key_form).
    pub form: &'a str,
    /// The key, in that form.
    pub key: &'a [u8],
    /// Only those older than this one, to page by.
    pub before: Option<ManifestId>,
    /// At most so many.
    pub most: usize,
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
    /// The values that were put back as they had been before an earlier instance.
    Restorations,
}

impl ChangeFilter {
    /// Whether it lets this change through.
    pub fn matches(self, change: &Change) -> bool {
        match self {
            Self::All => true,
            Self::Record(ordinal) => change.ordinal == Some(ordinal),
            Self::Deletions => change.ordinal.is_none() && change.restored.is_none(),
            Self::Restorations => change.restored.is_some(),
        }
    }
}
