//! A history in which nothing has happened.

use std::ops::RangeInclusive;

use chrono::NaiveDate;

use crate::{
    Action, InstanceId, InstanceKey, JobExecution, JobInstance, ManifestId, RecordedRefusal,
    RepositoryId, Result, Visit, VisitId,
    ledger::{Change, ChunkFates, Destination, KeyBlock, Manifest, StoredManifest, StoredReject},
    report::{Day, InstanceSummary, JobSummary, RejectGroup},
    store::{
        ChangeFilter, Cursor, FileSearch, History, InstanceFilter, KeySearch, Page, PinnedLoad,
        Stream, WriterState,
    },
};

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
        summaries(&InstanceFilter) -> Result<Vec<InstanceSummary>> = Ok(Vec::new());
        jobs() -> Result<Vec<JobSummary>> = Ok(Vec::new());
        days(&str, RangeInclusive<NaiveDate>) -> Result<Vec<Day>> = Ok(Vec::new());
        actions(InstanceId) -> Result<Vec<Action>> = Ok(Vec::new());
        last_refusals(InstanceId, usize) -> Result<Vec<RecordedRefusal>> = Ok(Vec::new());
        manifests(InstanceId) -> Result<Vec<StoredManifest>> = Ok(Vec::new());
        loads_of_files(&FileSearch<'_>) -> Result<Vec<PinnedLoad>> = Ok(Vec::new());
        last_loads_of_tables([&str; 2]) -> Result<Vec<Manifest>> = Ok(Vec::new());
        key_forms(&str) -> Result<Vec<StoredManifest>> = Ok(Vec::new());
        manifests_near(&KeySearch<'_>) -> Result<Vec<(ManifestId, InstanceId)>> = Ok(Vec::new());
        last_purged(&str, &str) -> Result<Option<InstanceId>> = Ok(None);
        row_keys(VisitId, Option<&[u8]>) -> Stream<'_, KeyBlock> = Box::new(std::iter::empty());
        reject_groups(VisitId) -> Result<Vec<RejectGroup>> = Ok(Vec::new());
        reject_page(VisitId, Option<u32>, Option<&Cursor>, usize) -> Result<Page<StoredReject>> = Ok(Page { items: Vec::new(), next: None });
        rejects_at(VisitId, Option<&str>, u64) -> Result<Vec<StoredReject>> = Ok(Vec::new());
        change_page(VisitId, Option<&Cursor>, usize) -> Result<Page<Change>> = Ok(Page { items: Vec::new(), next: None });
        loads_into(&Destination, Option<ManifestId>, usize) -> Result<Vec<PinnedLoad>> = Ok(Vec::new());
        writers_after(&Destination, InstanceId) -> Result<Vec<WriterState>> = Ok(Vec::new());
        key_blocks(ManifestId, Option<&[u8]>) -> Stream<'_, KeyBlock> = Box::new(std::iter::empty());
        fates(VisitId, Option<u64>) -> Stream<'_, ChunkFates> = Box::new(std::iter::empty());
        rejects(VisitId) -> Stream<'_, StoredReject> = Box::new(std::iter::empty());
        changes(VisitId, ChangeFilter) -> Stream<'_, Change> = Box::new(std::iter::empty());
    }
}
