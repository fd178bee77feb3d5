//! Makes a slot's transactions commit in order, each exactly once.

use std::{
    collections::BTreeSet,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use batch_core::{
    Context, Counts, Error, Result, StepExecutionId,
    connector::Outcome,
    ledger::Reject,
    store::{Commit, Landed, Lease, Progress, Turn},
};

use super::{RejectLimit, Stored, redact};
use crate::{
    Step, lock,
    retry::Backoff,
    step::{Policy, unwinding},
};

/// Where a step's commits are kept.
pub(crate) trait Journal: Sync {
    /// Records a commit whose data is elsewhere.
    fn record(&self, commit: &Commit) -> Result<()>;
    /// The slot's progress once the commit that follows `known` has landed or failed.
    fn settle(&self, known: &Progress) -> Result<Progress>;
    /// Hears of a commit that has landed.
    fn landed(&self, sealed: &Sealed);
    /// Keeps the rejects that took the step over its limit.
    fn block(&self, rejects: &[Reject]) -> Result<()>;
}

/// What is remembered of a commit while its transaction has it.
pub(crate) struct Sealed {
    pub(crate) progress: Progress,
    pub(crate) counts: Counts,
    pub(crate) rejects: Vec<Reject>,
    at: Instant,
}

/// What the transactions of one step execution have in common.
pub(crate) struct Terms<'a> {
    pub(crate) cx: &'a Context,
    pub(crate) step: &'a Step,
    pub(crate) lease: Lease,
    pub(crate) execution: StepExecutionId,
    pub(crate) limit: RejectLimit,
    /// What the other partitions are known to have committed.
    pub(crate) others: Counts,
    pub(crate) backoff: Backoff<'a>,
    pub(crate) journal: &'a dyn Journal,
}

/// Transactions hold consecutive tickets. They may write side by side, but seal one after another.
pub(crate) struct Turns<'a> {
    terms: Terms<'a>,
    state: Mutex<State>,
    changed: Condvar,
    /// That of the step.
    span: tracing::Span,
}

struct State {
    progress: Progress,
    /// The ticket whose turn it is.
    serving: u64,
    /// The tickets from that one on whose data has been written.
    written: BTreeSet<u64>,
    /// How many transactions may be open at once, unless `one_lane` is set.
    lanes: usize,
    /// Whether a transaction waits for its turn before it even begins.
    one_lane: bool,
    /// Whether a ticket has failed, so that no later one will be served.
    halted: bool,
    /// The error of a transaction, which has had all the tries that it gets.
    failure: Option<Error>,
    in_doubt: bool,
}

impl<'a> Turns<'a> {
    pub(crate) fn new(terms: Terms<'a>, progress: Progress) -> Self {
        let state = State {
            progress,
            serving: 0,
            written: BTreeSet::new(),
            lanes: 1,
            one_lane: false,
            halted: false,
            failure: None,
            in_doubt: false,
        };
        Self {
            terms,
            state: Mutex::new(state),
            changed: Condvar::new(),
            span: tracing::Span::current(),
        }
    }

    pub(crate) fn lease(&self) -> &Lease {
        &self.terms.lease
    }

    pub(crate) fn policy(&self) -> &'a Policy {
        &self.terms.step.policy
    }

    pub(crate) fn backoff(&self) -> Backoff<'a> {
        self.terms.backoff
    }

    pub(crate) fn retrying<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        self.backoff().run(|| work().map_err(|error| self.policy().sort(error)))
    }

    pub(crate) fn progress(&self) -> Progress {
        redact::revealed(&self.terms.cx.parameters, &lock(&self.state).progress)
    }

    /// Whether a commit may have landed that `progress` lacks.
    pub(crate) fn in_doubt(&self) -> bool {
        lock(&self.state).in_doubt
    }

    pub(crate) fn take_failure(&self) -> Option<Error> {
        lock(&self.state).failure.take()
    }

    /// Serves tickets again, to so many lanes, and says which is the next.
    pub(crate) fn resume(&self, lanes: usize) -> u64 {
        self.change(|state| {
            state.lanes = lanes;
            state.halted = false;
            state.written.clear();
            state.serving
        })
    }

    pub(crate) fn use_one_lane(&self) {
        self.change(|state| state.one_lane = true);
    }

    /// Lets the tickets before this one commit, and calls off those after it. Gives the error back,
    /// unless an earlier ticket has failed as well.
    pub(crate) fn halt(&self, ticket: u64, error: Error) -> Error {
        if !matches!(error, Error::Fenced) && self.wait(ticket, |_| false).is_err() {
            return Error::RolledBack;
        }
        self.change(|state| state.halted = true);
        error
    }

    /// Runs transactions one after another, until one seals the step's completion.
    pub(crate) fn until_complete(
        &self,
        mut work: impl FnMut(&Progress, &mut dyn Turn) -> Result<Landed>,
    ) -> Result<()> {
        loop {
            let mut progress = self.progress();
            progress.counts += self.terms.others;
            if progress.completion.is_some() {
                return Ok(());
            }
            self.terms.cx.stop.check()?;
            let landed = self.transact(self.resume(1), |turn| work(&progress, turn));
            landed.map_err(|error| self.take_failure().unwrap_or(error))?;
        }
    }

    /// Tries a transaction until its commit has landed. If it cannot, all later tickets are called
    /// off, and the cause is left for `take_failure`. Says how long it took from seal to landing.
    pub(crate) fn transact(
        &self,
        ticket: u64,
        work: impl FnMut(&mut dyn Turn) -> Result<Landed>,
    ) -> Result<Duration> {
        let _within = self.span.enter();
        let span = super::spans::chunk().entered();
        match unwinding(|| self.land(ticket, work)) {
            Ok(sealed) => {
                span.record("partition", sealed.progress.slot.partition);
                super::spans::count(span.record("seq", sealed.progress.seq), &sealed.counts);
                let took = sealed.at.elapsed();
                // Before the next turn, so that listeners hear of chunks in order.
                self.terms.journal.landed(&sealed);
                self.change(|state| {
                    state.progress = sealed.progress;
                    state.written.remove(&ticket);
                    state.serving += 1;
                    state.in_doubt = false;
                });
                Ok(took)
            }
            Err(error) => {
                let error = self.halt(ticket, error);
                if !matches!(error, Error::RolledBack) {
                    lock(&self.state).failure.get_or_insert(error);
                }
                Err(Error::RolledBack)
            }
        }
    }

    fn land(
        &self,
        ticket: u64,
        mut work: impl FnMut(&mut dyn Turn) -> Result<Landed>,
    ) -> Result<Sealed> {
        let journal = self.terms.journal;
        let mut backoff = self.backoff();
        loop {
            let is_concurrent = self
                .wait(ticket, |state| !state.one_lane)
                .map(|state| state.lanes > 1 && !state.one_lane)?;
            let mut turn = Ticket {
                turns: self,
                ticket,
                is_concurrent,
                sealed: None,
                early: false,
                over: None,
            };
            let written = work(&mut turn).map_err(|error| self.policy().sort(error));
            if let Some((total, rejects)) = turn.over {
                return Err(self.block(total, &rejects));
            }
            let error = match (written, turn.sealed.take()) {
                (Ok(Landed::InRepository | Landed::Nowhere), Some(sealed)) => return Ok(sealed),
                (Ok(Landed::Elsewhere(commit)), Some(sealed)) => {
                    return match journal.record(&commit) {
                        Err(Error::OverLimit(total)) => Err(self.block(total, &sealed.rejects)),
                        recorded => recorded.map(|()| sealed),
                    };
                }
                (Err(Error::OverLimit(total)), Some(sealed)) => {
                    return Err(self.block(total, &sealed.rejects));
                }
                (Ok(_), None) => return Err(Error::failed("a transaction ended without a seal")),
                (Err(_), None) if turn.early => continue,
                (Err(error @ (Error::Transient(_) | Error::RolledBack)), sealed) => {
                    // A later lane may hold the lock that this one waited for.
                    self.use_one_lane();
                    if let Some(sealed) = sealed {
                        if journal.settle(&self.progress())?.seq >= sealed.progress.seq {
                            return Ok(sealed);
                        }
                        self.change(|state| state.in_doubt = false);
                    }
                    error
                }
                (Err(error), sealed) => {
                    if sealed.is_some() {
                        self.change(|state| state.in_doubt = false);
                    }
                    return Err(error);
                }
            };
            drop(self.wait(ticket, |_| false)?);
            backoff.pause(match error {
                // It gave up early only so as to go on alone, which costs it no try.
                Error::RolledBack if is_concurrent => continue,
                Error::RolledBack => Error::transient("a transaction was rolled back"),
                other => other,
            })?;
        }
    }

    /// Keeps the rejects with which the step would have `total`, and gives its failure.
    fn block(&self, total: u64, rejects: &[Reject]) -> Error {
        let Terms { lease, limit, journal, .. } = &self.terms;
        let has_records = self.change(|state| {
            state.in_doubt = false;
            state.progress.seq > 0 || lease.tenure.is_taken()
        });
        let stored = if has_records { Stored::Records } else { Stored::Rejects }(lease.instance);
        let exceeded = || limit.exceeded(total, rejects.iter().cloned(), stored);
        journal.block(rejects).err().unwrap_or_else(exceeded)
    }

    /// Waits until all tickets before this one have landed.
    pub(crate) fn await_serving(&self, ticket: u64) -> Result<()> {
        self.wait(ticket, |state| state.serving > ticket).map(drop)
    }

    /// Waits until so many tickets have landed, or have only their commits left.
    pub(crate) fn await_written(&self, count: u64) -> Result<()> {
        self.wait(count, |state| state.serving + state.written.len() as u64 >= count).map(drop)
    }

    /// Waits for the ticket's turn, or until `enough` holds.
    fn wait(&self, ticket: u64, enough: impl Fn(&State) -> bool) -> Result<MutexGuard<'_, State>> {
        let waiting =
            |state: &mut State| !state.halted && state.serving != ticket && !enough(state);
        let state = self.changed.wait_while(lock(&self.state), waiting);
        let state = state.unwrap_or_else(PoisonError::into_inner);
        if state.halted { Err(Error::RolledBack) } else { Ok(state) }
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut lock(&self.state));
        self.changed.notify_all();
        result
    }
}

/// One try at a transaction.
struct Ticket<'a> {
    turns: &'a Turns<'a>,
    ticket: u64,
    is_concurrent: bool,
    sealed: Option<Sealed>,
    /// Whether it was told to roll back because its turn has not come.
    early: bool,
    /// The total with which it exceeded the limit, and its own rejects.
    over: Option<(u64, Vec<Reject>)>,
}

impl Turn for Ticket<'_> {
    fn spare_rejects(&self) -> u64 {
        let Terms { limit, others, .. } = &self.turns.terms;
        let own = lock(&self.turns.state).progress.counts.rejected;
        limit.allowed().saturating_sub(own + others.rejected)
    }

    fn is_concurrent(&self) -> bool {
        self.is_concurrent
    }

    fn bind_input(&mut self) -> Result<()> {
        let Terms { lease, execution, journal, .. } = &self.turns.terms;
        let progress = self.turns.wait(self.ticket, |_| false)?.progress.clone();
        if progress.seq == 0 {
            let commit = progress.advance(*lease, *execution, Outcome::default());
            journal.record(&commit)?;
            self.turns.change(|state| state.progress = commit.progress);
        }
        Ok(())
    }

    fn seal(&mut self, mut outcome: Outcome) -> Result<Commit> {
        let Terms { cx, step, lease, execution, limit, others, .. } = &self.turns.terms;
        redact::outcome(&cx.parameters, &mut outcome)?;
        self.turns.change(|state| state.written.insert(self.ticket));
        let state = self.turns.wait(self.ticket, |state| state.one_lane);
        let Some(mut state) = state.ok().filter(|state| state.serving == self.ticket) else {
            self.early = true;
            return Err(Error::RolledBack);
        };
        let next = state.progress.next();
        if !outcome.fates.is_empty() && outcome.first != next {
            let first = outcome.first;
            return Err(Error::failed(format!("a chunk starts at record {first}, not at {next}")));
        }
        if let Some(exit) = outcome.completion.as_ref().and_then(|done| done.exit.as_ref()) {
            step.check_code(&exit.code)?;
        }
        let mut commit = state.progress.advance(*lease, *execution, outcome);
        commit.most_rejects = lease.tenure.is_taken().then(|| limit.allowed());
        let rejected = commit.progress.counts.rejected + others.rejected;
        if limit.is_exceeded_by(rejected) {
            self.over = Some((rejected, commit.rejects));
            return Err(Error::OverLimit(rejected));
        }
        state.in_doubt = true;
        let Commit { progress, counts, rejects, .. } = &commit;
        self.sealed = Some(Sealed {
            progress: progress.clone(),
            counts: *counts,
            rejects: rejects.clone(),
            at: Instant::now(),
        });
        Ok(commit)
    }
}
