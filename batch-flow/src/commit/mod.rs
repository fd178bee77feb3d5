//! Making each transaction of a step commit exactly once, and in order.
//!
//! A slot is one partition of one visit. Its transactions pass through a [`CommitQueue`], which seals
//! them one after another. A [`Recorder`] holds the lease, and keeps the repository up to date.

mod chunks;
mod fence;
mod pace;
mod queue;
mod recorder;
mod rehearsal;
mod turn;

pub(crate) use chunks::{Portion, run_chunks};
pub(crate) use fence::{catch_up_slot, fence_target, possibly_ahead};
pub(crate) use queue::{CommitQueue, Journal, KnownProgress};
pub(crate) use recorder::{Recorder, VisitCounts, overall};
pub use rehearsal::Rehearsal;
pub(crate) use rehearsal::Tally;
