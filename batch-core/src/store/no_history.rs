//! A history in which nothing has happened.

use crate::{
    Action, InstanceId, InstanceKey, JobExecution, JobInstance, ManifestId, RecordedRefusal,
    RepositoryId, Result, Visit, VisitId,
    ledger::{Change, ChunkFates, Destination, KeyBlock, Manifest, StoredManifest, StoredReject},
    store::{ChangeFilter, FileSearch, History, InstanceFilter, PinnedLoad, Stream, WriterState},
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
