//! The transaction that stores a chunk's data together with its commit.

mod commit_table;
pub(crate) mod guard;
pub(crate) mod ledger;
pub(crate) mod shared_keys;

use std::time::Duration;

use batch_core::{
    Context, Error, JobInstance, Result, Term, Visit,
    connector::Outcome,
    store::{Commit, Landed, Lease, PartitionTerm, Slot, Turn},
};

use self::{
    commit_table::CommitRows,
    guard::{Advance, Guard},
};
use crate::{Backend, Connection, Database, database::is_lock_timeout, error::never_bad_record};

/// How long a transaction waits for a lock while others of its step are open.
const CONCURRENT_WAIT: Duration = Duration::from_secs(1);

impl Database {
    /// Writes `data`, seals its outcome, passes the guard and commits: all of it or none.
    ///
    /// In the repository's own database the commit goes into the repository's tables. In any other
    /// it goes into a row of `batch_commit`, which [`Self::fence`] must have made ready.
    ///
    /// On an [atomic](Self::atomic) handle, only an outcome with a completion passes the guard and
    /// commits. Earlier ones wait in the transaction.
    ///
    /// Fails with [`Error::Fenced`] after a takeover, and with [`Error::RolledBack`] if this commit
    /// is already stored or should be retried alone. After a transient error, only
    /// [`JobRepository::confirm_progress`](batch_core::store::JobRepository::confirm_progress) or a fence can tell
    /// whether it was stored.
    pub fn commit(
        &self,
        cx: &Context,
        lease: &Lease,
        turn: &mut dyn Turn,
        data: impl FnOnce(&mut Connection) -> Result<Outcome>,
    ) -> Result<Landed> {
        let is_elsewhere = cx.history.location() != self.location();
        let rows = is_elsewhere.then(|| CommitRows::of(cx, lease)).transpose()?;
        let (mut is_written, mut sealed, is_concurrent) = (false, false, turn.is_concurrent());
        let database =
            self.waiting_at_most(if is_concurrent { CONCURRENT_WAIT } else { Duration::MAX });
        let landed = database.write(Some(lease), |connection| {
            let outcome = self.isolate_user_sql(connection, data)?;
            connection.check_open()?;
            let is_pending = self.is_atomic() && outcome.completion.is_none();
            is_written = true;
            match (self.is_atomic(), is_pending) {
                (false, _) => connection.check_deferred()?,
                (true, false) => connection.check_at_end()?,
                (true, true) => {}
            }
            let commit = turn.seal(outcome)?;
            sealed = true;
            let (commits, counts) = self.add_pending(commit.counts);
            if is_pending {
                match &rows {
                    None => ledger::append(connection, &commit)?,
                    Some(rows) => rows.keep_pending(connection, &commit)?,
                }
                return Ok(Landed::Pending);
            }
            let advance = Advance { last: &commit, commits, counts };
            let (guard, landed) = match &rows {
                None => (ledger::land_all(connection, advance)?, Landed::InRepository),
                Some(rows) => {
                    (guard::in_target(connection, rows, advance)?, Landed::Elsewhere(commit.into()))
                }
            };
            match guard {
                Guard::Passed => Ok(landed),
                Guard::LandedBefore => Err(Error::RolledBack),
            }
        });
        let landed = match landed {
            Ok(Landed::Pending) => landed,
            // The caller may write the chunk again in another way.
            Err(Error::BadRecord(_) | Error::ChunkTooLarge(_) | Error::Failed(_))
                if !is_written =>
            {
                landed
            }
            landed => self.end_atomic(landed),
        };
        landed.map_err(|error| match error {
            _ if is_concurrent && is_lock_timeout(&error) => Error::RolledBack,
            _ if sealed => never_bad_record(error),
            _ => error,
        })
    }

    /// [`Target::fence`](batch_core::Target::fence) for a target that writes with [`Self::commit`].
    ///
    /// If this database has commits that the repository lacks, the first is returned under `lease`, ready
    /// to be recorded. A commit that the repository has is erased. The repository's own database
    /// has such commits only if an earlier attempt reached it by another address.
    pub fn fence(
        &self,
        cx: &Context,
        lease: &Lease,
        slot: Slot,
        seq: u64,
    ) -> Result<Option<Commit>> {
        // A SQLite file has only one address, and a slot's first holder has no predecessor.
        let may_have_moved =
            self.backend() == Backend::Postgres && lease.rank() > (Term::FIRST, PartitionTerm(1));
        let commits_in_history = cx.history.location() == self.location();
        if commits_in_history && !may_have_moved {
            return Ok(None);
        }
        let rows = CommitRows::of(cx, lease)?;
        let has_row = may_have_moved && rows.find(self, slot, seq).map_err(never_bad_record)?;
        if commits_in_history && !has_row {
            return Ok(None);
        }
        self.evict_before(lease, slot)?;
        let raise = |database: &Self| {
            database.evict_if_blocked(lease, || rows.raise(database, lease, slot, seq))
        };
        let raised = self.write_after_takeover(cx, lease, raise);
        let (landed, last) = raised.map_err(never_bad_record)?;
        if !has_row && self.holds(&*cx.history)? {
            // A later attempt that commits in the history may have looked for this row before it was there.
            let instance = cx.history.instance(lease.instance)?;
            if instance.is_none_or(|instance| instance.term > lease.term) {
                return Err(Error::Fenced);
            }
        }
        if landed < seq && self.holds(&*cx.history)? {
            // The other commits landed together with the history's own record of them.
            rows.advance(self, lease, slot, seq).map_err(never_bad_record)?;
        } else if landed < seq {
            let message = format!(
                "{self} holds {landed} of the {seq} commits that step {} has made to it",
                cx.step
            );
            return Err(Error::failed(message).with_hint(
                "if that database was restored from a backup, abandon this instance and load again",
            ));
        }
        Ok(last.map(|commit| Commit { lease: *lease, ..commit }))
    }

    /// The commits of a visit that landed in this database, and that a crash kept out of the history.
    /// Each partition has at most one, unless the step is atomic. Unlike [`Self::fence`], this changes nothing.
    pub fn unrecorded_commits(
        &self,
        cx: &Context,
        instance: &JobInstance,
        visit: &Visit,
    ) -> Result<Vec<Commit>> {
        if visit.has_completion() || cx.history.location() == self.location() || !self.exists() {
            return Ok(Vec::new());
        }
        let rows = CommitRows::new(cx.history.id()?, instance);
        self.read(|connection| {
            let after = |progress| rows.commits_after(connection, progress);
            Ok(visit.partitions.iter().map(after).collect::<Result<Vec<_>, _>>()?.concat())
        })
    }
}
