//! A step's work when it is not a flow of records.

use crate::{
    Result,
    connector::Context,
    store::{Commit, Landed, Lease, Progress, Slot, Turn},
};

/// A step's work, done in one or more transactions. Each of them also stores a commit.
pub trait Task: Send + Sync {
    /// Shuts out earlier terms, if the task keeps commits of its own. See
    /// [`Target::fence`](crate::Target::fence).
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

    /// Does the piece of work that follows `progress`, and seals its outcome with `turn`. This is
    /// called again until an outcome has a completion.
    fn run(
        &self,
        cx: &Context,
        lease: &Lease,
        progress: &Progress,
        turn: &mut dyn Turn,
    ) -> Result<Landed>;
}
