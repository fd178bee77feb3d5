//! Summaries of a history, for lists, dashboards and metrics.

mod reject_group;

use std::ops::RangeInclusive;

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};

pub use self::reject_group::RejectGroup;
use crate::{
    BatchStatus, Counts, ErrorReport, InstanceId, JobInstance, ManifestId, Result, VisitId,
    ledger::{Change, StoredManifest, StoredReject},
    store::{History, InstanceFilter},
};

/// A history that can be summarised, searched by key and read a page at a time. Running a job
/// needs none of this.
pub trait Reports: History {
    /// The [instances](History::instances) that match, each with its totals and its last attempt.
    fn summaries(&self, filter: &InstanceFilter) -> Result<Vec<InstanceSummary>>;

    /// The names of the jobs that have an instance, in order.
    fn job_names(&self) -> Result<Vec<String>>;

    /// For each job, its last success and the counts of its unfinished instances.
    fn jobs(&self) -> Result<Vec<JobSummary>>;

    /// A job's instances with these business dates, counted by date and status, earliest first.
    fn days(&self, job: &str, dates: RangeInclusive<NaiveDate>) -> Result<Vec<Day>>;

    /// One manifest for each [`key_form`](crate::ledger::Manifest::key_form) that has been loaded
    /// into a table of this name.
    fn key_forms(&self, table: &str) -> Result<Vec<StoredManifest>>;

    /// The current manifests that may concern a key, newest first. They include all whose keys or
    /// [row keys](History::row_keys) span the key, and all whose visit has deleted rows.
    fn manifests_near(&self, search: &KeySearch<'_>) -> Result<Vec<(ManifestId, InstanceId)>>;

    /// The instance that pinned the newest purged manifest with this table and
    /// [`key_form`](crate::ledger::Manifest::key_form).
    fn last_purged(&self, table: &str, form: &str) -> Result<Option<InstanceId>>;

    /// The groups of a visit's rejects: the largest first, and then by number.
    fn reject_groups(&self, visit: VisitId) -> Result<Vec<RejectGroup>>;

    /// At most `size` of a visit's [rejects](History::rejects), or of those in one group.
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

    /// At most `size` of a visit's [changes](History::changes).
    fn change_page(
        &self,
        visit: VisitId,
        after: Option<&Cursor>,
        size: usize,
    ) -> Result<Page<Change>>;
}

/// Which manifests to look for a key in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KeySearch<'a> {
    /// The name of the table that the manifests go to.
    pub table: &'a str,
    /// The manifests' [`key_form`](crate::ledger::Manifest::key_form).
    pub form: &'a str,
    /// The key, encoded in that form.
    pub key: &'a [u8],
    /// Only manifests older than this one, for paging.
    pub before: Option<ManifestId>,
    /// The maximum number of manifests.
    pub most: usize,
}

/// A part of a long list. Any page takes as long to fetch as the first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page<T> {
    /// The items on this page.
    pub items: Vec<T>,
    /// Leads to the next page, if there is one.
    pub next: Option<Cursor>,
}

impl<T> Page<T> {
    /// Makes a page of the first `size` items. Each item is paired with the position that follows
    /// it.
    pub fn of<P: Serialize>(mut placed: Vec<(P, T)>, size: usize) -> Self {
        let has_more = placed.len() > size;
        placed.truncate(size);
        let last = placed.last().filter(|_| has_more);
        let next = last.and_then(|(place, _)| serde_json::to_string(place).ok()).map(Cursor);
        Self { items: placed.into_iter().map(|(_, item)| item).collect(), next }
    }
}

/// A position in a list. Only the repository that made a cursor can read it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor(pub String);

impl Cursor {
    /// Decodes the position that was given to [`Page::of`].
    pub fn place<P: serde::de::DeserializeOwned>(&self) -> Result<P> {
        serde_json::from_str(&self.0)
            .map_err(|_| crate::Error::invalid(format!("{:?} is no place in this list", self.0)))
    }
}

/// The state of a job. An instance that has a later revision does not count as unfinished.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct JobSummary {
    /// The job's name.
    pub name: String,
    /// When an instance of the job last completed.
    pub last_success: Option<DateTime<Utc>>,
    /// The job's earliest and latest [business date](crate::JobParameters::business_date).
    pub dates: Option<(NaiveDate, NaiveDate)>,
    /// The number of running instances.
    pub running: u64,
    /// The number of failed instances that wait for a restart.
    pub failed: u64,
    /// The number of stopped instances that wait for a restart.
    pub stopped: u64,
    /// The number of open instances whose owner is gone.
    pub lost: u64,
}

impl JobSummary {
    /// Adds `instances` to the count for `status`.
    pub fn count(&mut self, status: BatchStatus, instances: u64) {
        *match status {
            BatchStatus::Starting | BatchStatus::Started | BatchStatus::Stopping => {
                &mut self.running
            }
            BatchStatus::Failed => &mut self.failed,
            BatchStatus::Stopped => &mut self.stopped,
            BatchStatus::Unknown => &mut self.lost,
            BatchStatus::Completed | BatchStatus::Abandoned => return,
        } += instances;
    }
}

/// An instance, with its totals and how its last attempt went.
#[derive(Debug, Clone, PartialEq)]
pub struct InstanceSummary {
    /// The instance.
    pub instance: JobInstance,
    /// The counts that the instance has committed, in all attempts.
    pub totals: Counts,
    /// The last attempt's exit code.
    pub exit_code: String,
    /// The error, if the last attempt did not complete.
    pub error: Option<ErrorReport>,
    /// When the last attempt began.
    pub started_at: DateTime<Utc>,
    /// When the last attempt ended, if it has.
    pub ended_at: Option<DateTime<Utc>>,
}

/// A job's instances of one business date and status, each in its latest revision.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Day {
    /// The business date.
    pub date: NaiveDate,
    /// The status that the instances share.
    pub status: BatchStatus,
    /// The number of instances.
    pub instances: u64,
    /// The newest of the instances.
    pub newest: InstanceId,
}
