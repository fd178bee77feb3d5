//! One try at a transaction: sealing it in its turn, and finding out what became of it.

use std::{sync::MutexGuard, time::Instant};

use batch_core::{
    Counts, Error, Result,
    connector::Outcome,
    ledger::Reject,
    store::{Commit, Landed, Progress, Turn},
};

use super::{
    CommitQueue, Recorder,
    queue::{Journal, State},
};
use crate::{redact, scope::Stored};

/// What the queue remembers of a commit while its transaction has it.
pub(super) struct Sealed {
    pub(super) progress: Progress,
    pub(super) counts: Counts,
    pub(super) rejects: Vec<Reject>,
    pub(super) at: Instant,
}

/// What became of a try that does not fail the step. Unless it has landed, it has committed nothing.
pub(super) enum TryResult {
    /// The commit is durable and the repository has it, or it is pending in an atomic step.
    Landed(Box<Sealed>),
    /// It was told to roll back when it came to seal, because an earlier ticket must go first.
    TooEarly,
    /// It met an error that may pass, or the target rolled it back and asks to be called again.
    Retry(Error),
}

/// Runs `work` once. An error is final, and takes the transaction's place in the order.
pub(super) fn try_transaction(
    queue: &CommitQueue<'_>,
    ticket: u64,
    is_concurrent: bool,
    work: impl FnOnce(&mut dyn Turn) -> Result<Landed>,
) -> Result<TryResult> {
    let mut turn = Try { queue, ticket, is_concurrent, seal: Seal::NotAsked };
    let written = work(&mut turn).map_err(|error| queue.scope.step.policy.classify(error));
    match (written, turn.seal) {
        (_, Seal::OverLimit(total, rejects)) => Err(over_limit(queue, total, &rejects)),
        (written, Seal::Given(sealed)) => after_seal(queue, written, sealed),
        (Ok(_), Seal::NotAsked | Seal::TooEarly) => {
            Err(Error::failed("a transaction ended without a seal"))
        }
        (Err(_), Seal::TooEarly) => Ok(TryResult::TooEarly),
        (Err(error), Seal::NotAsked) => retry_alone(queue, error),
    }
}

/// Gets a sealed commit into the repository, or else makes sure that it has not landed.
fn after_seal(
    queue: &CommitQueue<'_>,
    written: Result<Landed>,
    sealed: Box<Sealed>,
) -> Result<TryResult> {
    let error = match written {
        Ok(Landed::InRepository | Landed::Pending | Landed::Nowhere) => {
            return Ok(TryResult::Landed(sealed));
        }
        // The target has all commits of the step, which the repository takes from there in order.
        Ok(Landed::Elsewhere(_)) if queue.is_atomic() => {
            return recorder(queue)?.settle(&queue.committed()).map(|_| TryResult::Landed(sealed));
        }
        Ok(Landed::Elsewhere(commit)) => match recorder(queue)?.record(&commit) {
            Ok(()) => return Ok(TryResult::Landed(sealed)),
            Err(error @ Error::OverLimit(_)) => error,
            // The data is durable and the repository may lack its commit, so the doubt stays.
            Err(error) => return Err(error),
        },
        Err(error) => error,
    };
    if let Error::OverLimit(total) = error {
        return Err(over_limit(queue, total, &sealed.rejects));
    }
    let retry = retry_alone(queue, error);
    // The answer to a COMMIT may have been lost. Only the guarded row can tell.
    if let (Ok(_), Journal::Repository(recorder)) = (&retry, queue.journal)
        && recorder.settle(&queue.committed())?.seq >= sealed.progress.seq
    {
        return Ok(TryResult::Landed(sealed));
    }
    queue.change(|state| state.known.in_doubt = false);
    retry
}

/// Passes on an error that is final. After any other, the queue goes on with one lane, since a later
/// lane may hold the lock that this one waited for.
fn retry_alone(queue: &CommitQueue<'_>, error: Error) -> Result<TryResult> {
    if !matches!(error, Error::RolledBack | Error::Transient(_)) {
        return Err(error);
    }
    queue.change(|state| state.one_lane = true);
    Ok(TryResult::Retry(error))
}

/// Stores the rejects with which the step would have `total`, and returns the step's failure.
fn over_limit(queue: &CommitQueue<'_>, total: u64, rejects: &[Reject]) -> Error {
    let has_commits = queue.committed().seq > 0;
    let earlier = queue.change(|state| {
        state.known.in_doubt = false;
        state.pending.as_mut().map(|pending| std::mem::take(&mut pending.rejects))
    });
    let rejects = &[&earlier.unwrap_or_default(), rejects].concat();
    let stored = recorder(queue).and_then(|recorder| {
        recorder.save_blocking(|| Box::new(rejects.iter().cloned().map(Ok)))?;
        let has_records = has_commits || recorder.lease.partition_term.is_taken();
        Ok(if has_records { Stored::Records } else { Stored::Rejects }(recorder.lease.instance))
    });
    match stored {
        Ok(stored) => queue.scope.reject_limit.exceeded(total, rejects.iter().cloned(), stored),
        Err(error) => error,
    }
}

fn recorder<'a>(queue: &CommitQueue<'a>) -> Result<Recorder<'a>> {
    match queue.journal {
        Journal::Repository(recorder) => Ok(recorder),
        Journal::DryRun(_) => Err(Error::failed("a target tried to commit in a dry run")),
    }
}

/// The [`Turn`] that a target or task gets for one try.
struct Try<'a> {
    queue: &'a CommitQueue<'a>,
    ticket: u64,
    is_concurrent: bool,
    seal: Seal,
}

/// How the queue has answered the request to seal.
enum Seal {
    NotAsked,
    /// The ticket's turn has not come, and the transaction may not wait for it with its locks.
    TooEarly,
    /// The step would have so many rejects, with these of the transaction's own.
    OverLimit(u64, Vec<Reject>),
    Given(Box<Sealed>),
}

impl<'a> Try<'a> {
    /// Waits for the ticket's turn, and checks that the outcome is the one to come next.
    fn take_turn(&mut self, outcome: &mut Outcome) -> Result<MutexGuard<'a, State>> {
        let (queue, scope) = (self.queue, self.queue.scope);
        redact::outcome(&scope.cx.parameters, outcome)?;
        queue.change(|state| state.written.insert(self.ticket));
        let state = queue.wait(self.ticket, |state| state.one_lane);
        let Some(state) = state.ok().filter(|state| state.serving == self.ticket) else {
            self.seal = Seal::TooEarly;
            return Err(Error::RolledBack);
        };
        let (first, next) = (outcome.first, state.known.progress.next());
        if !outcome.fates.is_empty() && first != next {
            return Err(Error::failed(format!("a chunk starts at record {first}, not at {next}")));
        }
        if let Some(exit) = outcome.completion.as_ref().and_then(|done| done.exit.as_ref()) {
            scope.step.check_code(&exit.code)?;
        }
        Ok(state)
    }

    fn remember(&mut self, progress: Progress, counts: Counts, rejects: Vec<Reject>) {
        self.seal = Seal::Given(Box::new(Sealed { progress, counts, rejects, at: Instant::now() }));
    }
}

impl Turn for Try<'_> {
    fn seal(&mut self, mut outcome: Outcome) -> Result<Commit> {
        let Recorder { scope, lease, step_execution, .. } = recorder(self.queue)?;
        let mut state = self.take_turn(&mut outcome)?;
        let mut commit = state.known.progress.advance(lease, step_execution, outcome);
        commit.max_rejects = lease.partition_term.is_taken().then(|| scope.reject_limit.allowed());
        let rejected = commit.progress.counts.rejected + self.queue.others.rejected;
        if scope.reject_limit.is_exceeded_by(rejected) {
            self.seal = Seal::OverLimit(rejected, commit.rejects);
            return Err(Error::OverLimit(rejected));
        }
        state.known.in_doubt = true;
        self.remember(commit.progress.clone(), commit.counts, commit.rejects.clone());
        Ok(commit)
    }

    fn record(&mut self, mut outcome: Outcome) -> Result<Landed> {
        if let Journal::Repository(_) = self.queue.journal {
            return Ok(Landed::Elsewhere(Box::new(self.seal(outcome)?)));
        }
        let mut progress = self.take_turn(&mut outcome)?.known.progress.clone();
        let counts = progress.apply(&mut outcome);
        self.remember(progress, counts, outcome.rejects);
        Ok(Landed::Nowhere)
    }

    fn bind_input(&mut self) -> Result<()> {
        let Journal::Repository(recorder) = self.queue.journal else { return Ok(()) };
        let progress = self.queue.wait_for_turn(self.ticket)?.known.progress.clone();
        if progress.seq == 0 {
            let commit =
                progress.advance(recorder.lease, recorder.step_execution, Outcome::default());
            recorder.record(&commit)?;
            self.queue.change(|state| state.known.progress = commit.progress);
        }
        Ok(())
    }

    fn spare_rejects(&self) -> u64 {
        self.queue.scope.reject_limit.allowed().saturating_sub(self.queue.rejected())
    }

    fn is_concurrent(&self) -> bool {
        self.is_concurrent
    }
}
