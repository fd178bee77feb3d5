//! Running the partitions of a chunk step side by side.
//!
//! The execution's owner splits the input and offers the partitions in the repository. Its own threads,
//! and those of processes that have joined it, take them from there.

mod owner;
mod workers;

pub(crate) use owner::{run_partitions, split};
pub(crate) use workers::PartitionWorkers;
