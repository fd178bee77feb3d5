//! The order in which a slot's transactions commit.

use std::{
    collections::BTreeSet,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use batch_core::{
    Counts, Error, Result,
    store::{Landed, Progress, Turn},
};

use super::{
    Recorder, Tally,
    turn::{Sealed, TryResult, try_transaction},
};
use crate::{catch_panic, lock, redact, scope::StepScope, spans};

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

pub(super) struct State {
    pub(super) known: KnownProgress,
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

    /// Runs transactions one after another, until one seals the step's completion.
    pub(crate) fn until_complete(
        &self,
        mut work: impl FnMut(&Progress, &mut dyn Turn) -> Result<Landed>,
    ) -> Result<()> {
        loop {
            let mut progress = self.known().progress;
            progress.counts += self.others;
            if progress.completion.is_some() {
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
            Journal::Repository(recorder) => recorder.notify(&progress, counts, &rejects),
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
