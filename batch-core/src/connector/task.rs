//! A step's work when it is not a flow of records.

use crate::{
    Result,
    connector::Context,
    store::{Commit, Landed, Lease, Progress, Slot, Turn},
};

/// Work in one transaction or several, each of which lands with a commit.
pub trait Task: Send + Sync {
    /// As [`Target::fence`](crate::Target::fence).
    fn fence(
        &self,
        _cx: &Context,
        _lease: &Lease,
        _slot: Slot,
        _seq: u64,
    ) -> Result<Option<Commit>> {
        Ok(None)
    }

    /// Whether a restart can go on from `progress`. If not, the task starts over in a new visit.
    fn can_resume(&self, _cx: &Context, _progress: &Progress) -> Result<bool> {
        Ok(true)
    }

    /// Does the piece of work that follows `progress`, and seals it. Called until it seals an
    /// outcome with a completion.
    fn run(
        &self,
        cx: &Context,
        lease: &Lease,
        progress: &Progress,
        turn: &mut dyn Turn,
    ) -> Result<Landed>;
}
