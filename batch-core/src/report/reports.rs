//! The queries that only reports make.

use std::ops::RangeInclusive;

use chrono::NaiveDate;

use super::{Cursor, Day, InstanceSummary, JobSummary, Page, RejectGroup};
use crate::{
    InstanceId, ManifestId, Result, VisitId,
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
