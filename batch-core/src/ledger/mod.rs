//! What the history keeps about an input and its records: manifests, outcomes, rejects and changes.

mod changes;
mod manifest;
mod purge;
mod record;

pub use changes::{Change, ChangeBlock, Changes, ColumnChange, OldType, Restored};
pub use manifest::{
    Destination, LeftOut, LeftOutAs, Manifest, ManifestFlag, Options, Part, StoredManifest,
};
pub use record::{ChunkFates, Fate, Fates, KeyBlock, Reject, StoredReject};
