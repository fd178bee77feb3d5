//! The transaction in which data and its commit land together.

use batch_core::{Commit, Context, Error, Landed, Lease, Outcome, Result, Slot, Turn};

use crate::{Connection, Database};

impl Database {
    /// Writes `data`, seals its outcome, passes the guard and commits: all of it or none.
    pub fn commit(
        &self,
        _cx: &Context,
        _lease: &Lease,
        _turn: &mut dyn Turn,
        _data: impl FnOnce(&mut Connection) -> Result<Outcome>,
    ) -> Result<Landed> {
        Err(Error::failed("commits are not implemented yet"))
    }

    /// [`Target::fence`](batch_core::Target::fence) for a target that writes with [`Self::commit`].
    pub fn fence(
        &self,
        _cx: &Context,
        _lease: &Lease,
        _slot: Slot,
        _seq: u64,
    ) -> Result<Option<Commit>> {
        Err(Error::failed("fencing is not implemented yet"))
    }
}
