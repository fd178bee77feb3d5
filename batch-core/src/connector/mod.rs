//! What a [`Source`], a [`Target`] or a [`Task`] exchanges with the step that runs it.

mod context;
mod draft;
mod partition;
mod processor;
mod replay;
mod requirements;
mod source;
mod target;
mod task;

pub use context::{Context, Correction, Notice, Orphans};
pub use draft::{DraftKind, DraftNames};
pub use partition::{MAX_PARTITIONS, Parallelism, Partitioner, Split, ranges_between};
pub use processor::{Processor, Transform};
pub use replay::Replay;
pub use requirements::{Newer, Requirements, Use};
pub use source::{
    Chunk, ChunkSize, Comparison, Findings, Input, OpenCache, Opening, Pinned, Reader, Source,
};
pub use target::{Preview, Sink, Staged, Target};
pub use task::Task;

pub use crate::store::{
    loads::TargetState,
    outcome::{Origin, Outcome},
};
