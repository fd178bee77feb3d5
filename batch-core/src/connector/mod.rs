//! What a [`Source`], a [`Target`] or a [`Task`] exchanges with the step that runs it.

mod context;
mod draft;
mod partition;
mod processor;
mod requirements;
mod source;
mod target;
mod task;

pub use context::{Context, Correction, Notice, Orphans};
pub use draft::{DraftKind, DraftNames};
pub use partition::{MAX_PARTITIONS, Parallelism, Partitioner, Split, ranges_between};
pub use processor::{Processor, Transform};
pub use requirements::{Newer, Requirements, Use};
pub use source::{
    Chunk, ChunkSize, Comparison, Findings, Input, OpenCache, Opening, Pinned, Reader, Replay,
    Source,
};
pub use target::{Preview, Sink, Staged, Target};
pub use task::Task;

pub use crate::store::{
    commit::{Origin, Outcome},
    loads::TargetState,
};
