//! A history in which nothing has happened.

use crate::{
    Change, ChangeFilter, ChunkFates, Destination, Execution, History, Instance, InstanceFilter,
    InstanceId, InstanceKey, KeyBlock, ManifestId, RecordedRefusal, RepositoryId, Result,
    StoredManifest, StoredReject, Stream, Visit, VisitId,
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
        instance(InstanceId) -> Result<Option<Instance>> = Ok(None);
        latest(&InstanceKey) -> Result<Option<Instance>> = Ok(None);
        instances(&InstanceFilter) -> Result<Vec<Instance>> = Ok(Vec::new());
        executions(InstanceId) -> Result<Vec<Execution>> = Ok(Vec::new());
        visits(InstanceId) -> Result<Vec<Visit>> = Ok(Vec::new());
        refusals(InstanceId) -> Result<Vec<RecordedRefusal>> = Ok(Vec::new());
        manifests(InstanceId) -> Result<Vec<StoredManifest>> = Ok(Vec::new());
        manifests_for_table(&str) -> Stream<'_, StoredManifest> = Box::new(std::iter::empty());
        later_writer(&Destination, InstanceId) -> Result<Option<InstanceId>> = Ok(None);
        key_blocks(ManifestId, Option<&[u8]>) -> Stream<'_, KeyBlock> = Box::new(std::iter::empty());
        fates(VisitId, Option<u64>) -> Stream<'_, ChunkFates> = Box::new(std::iter::empty());
        rejects(VisitId) -> Stream<'_, StoredReject> = Box::new(std::iter::empty());
        changes(VisitId, ChangeFilter) -> Stream<'_, Change> = Box::new(std::iter::empty());
    }
}
