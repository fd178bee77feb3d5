//! The order in which a slot's transactions commit.

use std::{
    collections::BTreeSet,
    sync::{Condvar, Mutex, MutexGuard, PoisonError, atomic::Ordering},
    time::Duration,
};

use batch_core::{
    Counts, Error, Result,
    ledger::Reject,
    store::{Landed, Progress, Turn},
};

use super::{
    Recorder, Tally,
    turn::{Sealed, TryResult, try_transaction},
};
use crate::{catch_panic, lock, redact, scope::StepScope, spans};

/// The most rejects that are kept of an atomic step's earlier chunks, for listeners or to show if it fails.
const PENDING_REJECTS: usize = 10_000;

/// Transactions hold consecutive tickets. They may write side by side, each in a lane of its own, but
/// they seal and commit one after another.
pub(crate) struct CommitQueue<'a> {
    pub(super) scope: &'a StepScope<'a>,
    pub(super) journal: Journal<'a>,
    /// What the visit's other partitions are known to have committed.
    pub(super) others: Counts,
    state: Mutex<State>,
    changed: Condvar,
    step_span: tracing::Span,
}

/// Where the commits go.
#[derive(Clone, Copy)]
pub(crate) enum Journal<'a> {
    Repository(Recorder<'a>),
    DryRun(&'a Tally<'a>),
}

/// How far a slot or a visit has come, as far as this process can tell.
#[derive(Clone)]
pub(crate) struct KnownProgress {
    pub(crate) progress: Progress,
    /// Whether a commit may have landed that `progress` lacks.
    pub(crate) in_doubt: bool,
}

/// What waits in an atomic step's open transaction.
pub(super) struct Pending {
    /// The progress to which a rollback leads.
    committed: Progress,
    counts: Counts,
    pub(super) rejects: Vec<Reject>,
}

pub(super) struct State {
    /// It includes what is pending.
    pub(super) known: KnownProgress,
    pub(super) pending: Option<Pending>,
    /// The ticket whose turn it is.
    pub(super) serving: u64,
    /// The tickets from that one on whose data has been written.
    pub(super) written: BTreeSet<u64>,
    /// How many transactions may be open at once, unless `one_lane` is set.
    lanes: usize,
    /// Whether a transaction waits for its turn before it even begins.
    pub(super) one_lane: bool,
    /// Whether a ticket has failed, so that no later one will be served.
    halted: bool,
}

/// Why a ticket did not commit.
pub(super) enum NotCommitted {
    /// Its transaction has had all the tries that it gets.
    Failed(Error),
    /// It never got to a transaction: its chunk could not be read or processed, or a stop came first.
    NotReady(Error),
    /// Another ticket has failed, and that one has the reason.
    Cancelled,
}

impl From<Error> for NotCommitted {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<NotCommitted> for Error {
    fn from(reason: NotCommitted) -> Self {
        match reason {
            NotCommitted::Failed(error) | NotCommitted::NotReady(error) => error,
            NotCommitted::Cancelled => Self::RolledBack,
        }
    }
}

impl<'a> CommitQueue<'a> {
    /// The queue of the commits that follow `progress`.
    pub(crate) fn new(journal: Journal<'a>, progress: Progress) -> Self {
        let (scope, others) = match journal {
            Journal::Repository(recorder) => {
                (recorder.scope, recorder.counts.of_other_partitions(progress.slot))
            }
            Journal::DryRun(tally) => (tally.scope, Counts::default()),
        };
        let state = Mutex::new(State {
            known: KnownProgress { progress, in_doubt: false },
            pending: None,
            serving: 0,
            written: BTreeSet::new(),
            lanes: 1,
            // A dry run has one lane, so that the preview gets the first rows first.
            one_lane: matches!(journal, Journal::DryRun(_)),
            halted: false,
        });
        let step_span = tracing::Span::current();
        Self { scope, journal, others, state, changed: Condvar::new(), step_span }
    }

    pub(super) fn rejected(&self) -> u64 {
        lock(&self.state).known.progress.counts.rejected + self.others.rejected
    }

    /// The slot's progress, with the secrets in its checkpoint revealed.
    pub(crate) fn known(&self) -> KnownProgress {
        let KnownProgress { progress, in_doubt } = &lock(&self.state).known;
        let progress = redact::revealed(&self.scope.cx.parameters, progress);
        KnownProgress { progress, in_doubt: *in_doubt }
    }

    /// Whether all commits are one transaction, so that none can be tried again by itself.
    pub(super) fn is_atomic(&self) -> bool {
        matches!(self.journal, Journal::Repository(_)) && self.scope.step.is_atomic()
    }

    /// The progress that is durable, without what is pending.
    pub(super) fn committed(&self) -> Progress {
        let committed = lock(&self.state).pending.as_ref().map(|pending| pending.committed.clone());
        committed.unwrap_or_else(|| self.known().progress)
    }

    /// Forgets what was pending, since its transaction has been rolled back.
    pub(super) fn discard_pending(&self) {
        if let Some(Pending { committed, .. }) = self.take_pending() {
            self.change(|state| state.known.progress = committed);
        }
    }

    fn add_pending(&self, counts: Counts, rejects: Vec<Reject>) {
        let state = &mut *lock(&self.state);
        let committed = state.known.progress.clone();
        let pending = state.pending.get_or_insert(Pending {
            committed,
            counts: Counts::default(),
            rejects: Vec::new(),
        });
        pending.counts += counts;
        pending.rejects.extend(rejects.into_iter().take(PENDING_REJECTS - pending.rejects.len()));
        self.scope.launch.pending.fetch_add(counts.read, Ordering::Relaxed);
    }

    fn take_pending(&self) -> Option<Pending> {
        let pending = lock(&self.state).pending.take()?;
        self.scope.launch.pending.fetch_sub(pending.counts.read, Ordering::Relaxed);
        Some(pending)
    }

    /// Runs transactions one after another, until one seals the step's completion.
    pub(crate) fn until_complete(
        &self,
        work: impl FnMut(&Progress, &mut dyn Turn) -> Result<Landed>,
    ) -> Result<()> {
        self.until(|progress| progress.completion.is_some(), work)
    }

    /// Runs transactions one after another, until they have done enough.
    pub(super) fn until(
        &self,
        is_enough: impl Fn(&Progress) -> bool,
        mut work: impl FnMut(&Progress, &mut dyn Turn) -> Result<Landed>,
    ) -> Result<()> {
        loop {
            let mut progress = self.known().progress;
            progress.counts += self.others;
            if is_enough(&progress) {
                return Ok(());
            }
            self.scope.cx.stop.check()?;
            self.commit(self.resume(1), |turn| work(&progress, turn))?;
        }
    }

    /// Serves tickets again, to so many lanes, and returns the next ticket.
    pub(super) fn resume(&self, lanes: usize) -> u64 {
        self.change(|state| {
            state.lanes = lanes;
            state.halted = false;
            state.written.clear();
            state.serving
        })
    }

    /// Tries a transaction until its commit has landed, and returns the time from seal to landing. If
    /// it cannot land, all later tickets are cancelled.
    pub(super) fn commit(
        &self,
        ticket: u64,
        work: impl FnMut(&mut dyn Turn) -> Result<Landed>,
    ) -> Result<Duration, NotCommitted> {
        let _within = self.step_span.enter();
        let span = spans::chunk().entered();
        let landed = catch_panic(|| Ok(self.land(ticket, work)));
        let landed = landed.unwrap_or_else(|panic| Err(NotCommitted::Failed(panic)));
        let Sealed { progress, counts, rejects, at } =
            landed.map_err(|why| self.halt(ticket, why))?;
        span.record("partition", progress.slot.partition);
        spans::count(span.record("seq", progress.seq), &counts);
        let took = at.elapsed();
        // Before the next turn, so that listeners hear of chunks in order.
        match self.journal {
            Journal::Repository(_) if self.is_atomic() && progress.completion.is_none() => {
                self.add_pending(counts, rejects);
                self.scope.notify_pending(progress.counts);
            }
            Journal::Repository(recorder) => {
                let earlier = self.take_pending();
                let (counts, rejects) = match earlier {
                    Some(earlier) => (
                        [earlier.counts, counts].into_iter().sum(),
                        [earlier.rejects, rejects].concat(),
                    ),
                    None => (counts, rejects),
                };
                recorder.notify(&progress, counts, &rejects);
            }
            Journal::DryRun(tally) => tally.add(counts, &rejects),
        }
        self.change(|state| {
            state.known = KnownProgress { progress, in_doubt: false };
            state.written.remove(&ticket);
            state.serving += 1;
        });
        Ok(took)
    }

    fn land(
        &self,
        ticket: u64,
        mut work: impl FnMut(&mut dyn Turn) -> Result<Landed>,
    ) -> Result<Sealed, NotCommitted> {
        let mut backoff = self.scope.backoff();
        loop {
            let may_begin = self.wait(ticket, |state| !state.one_lane);
            let is_concurrent = may_begin.map(|state| state.lanes > 1 && !state.one_lane)?;
            let error = match try_transaction(self, ticket, is_concurrent, &mut work)? {
                TryResult::Landed(sealed) => return Ok(*sealed),
                TryResult::TooEarly => continue,
                TryResult::Retry(error) if self.is_atomic() => return Err(error.into()),
                TryResult::Retry(error) => error,
            };
            drop(self.wait_for_turn(ticket)?);
            match error {
                // It gave up early only so as to go on alone, which costs it no try.
                Error::RolledBack if is_concurrent => {}
                Error::RolledBack => backoff.pause(Error::transient(error.to_string()))?,
                transient => backoff.pause(transient)?,
            }
        }
    }

    /// Lets the tickets before this one commit, and cancels those after it. Returns the `reason`,
    /// unless an earlier ticket has failed as well. After a fence there is nothing to wait for.
    pub(super) fn halt(&self, ticket: u64, reason: NotCommitted) -> NotCommitted {
        use NotCommitted::{Failed, NotReady};
        let is_fenced = matches!(reason, Failed(Error::Fenced) | NotReady(Error::Fenced));
        if !is_fenced && let Err(cancelled) = self.wait_for_turn(ticket) {
            return cancelled;
        }
        self.change(|state| state.halted = true);
        reason
    }

    /// Waits until all tickets before this one have landed.
    pub(super) fn wait_until_landed(&self, ticket: u64) -> Result<(), NotCommitted> {
        self.wait(ticket, |state| state.serving > ticket).map(drop)
    }

    /// Waits until so many tickets have landed, or have only their commits left.
    pub(super) fn wait_until_written(&self, count: u64) -> Result<(), NotCommitted> {
        self.wait(count, |state| state.serving + state.written.len() as u64 >= count).map(drop)
    }

    pub(super) fn wait_for_turn(&self, ticket: u64) -> Result<MutexGuard<'_, State>, NotCommitted> {
        self.wait(ticket, |_| false)
    }

    /// Waits for the ticket's turn, or until `enough` holds. It fails only as cancelled.
    pub(super) fn wait(
        &self,
        ticket: u64,
        enough: impl Fn(&State) -> bool,
    ) -> Result<MutexGuard<'_, State>, NotCommitted> {
        let waiting =
            |state: &mut State| !state.halted && state.serving != ticket && !enough(state);
        let state = self.changed.wait_while(lock(&self.state), waiting);
        let state = state.unwrap_or_else(PoisonError::into_inner);
        if state.halted { Err(NotCommitted::Cancelled) } else { Ok(state) }
    }

    pub(super) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut lock(&self.state));
        self.changed.notify_all();
        result
    }
}
