//! Finding the records that a database refuses, without writing a chunk record by record.
//!
//! A chunk is first written whole. If that fails for a record's sake, the transaction is rolled back,
//! and the next one tries halves, and halves of those that fail, under a savepoint and in order.

use std::{cell::Cell, collections::HashMap, ops::Range};

use batch_core::{
    Context, Error, Result,
    connector::Outcome,
    store::{Commit, Landed, Lease, Turn},
};
use batch_repository::{Connection, Database};

use crate::sql::dialect::{self, SharedFlag, execute_batch};

/// How often the same records are tried while other jobs keep changing their rows.
const MOST_TRIES: usize = 10;
/// How many rejects beyond the limit are looked for, to show what is wrong.
const BEYOND_LIMIT: u64 = 100;

/// Work on a range of records, which can be retried on parts of that range.
pub(crate) trait Bisectable {
    fn connection(&mut self) -> &mut Connection;

    /// Does the work for these records. If it returns an [`Error::BadRecord`], its writes are
    /// rolled back. With no records, it must run the statement that failed last, on no rows.
    fn attempt(&mut self, records: Range<usize>) -> Result<()>;

    /// Looks at the records again after `error`. Returns whether another attempt would do something
    /// different.
    fn reconsider(&mut self, _records: Range<usize>, _error: &Error) -> Result<bool> {
        Ok(false)
    }

    fn refuse(&mut self, record: usize, error: &Error) -> Result<()>;

    /// Whether refused records count against the reject limit.
    fn rejects(&self) -> bool {
        true
    }
}

/// Runs a sink's transactions.
pub(crate) struct Committer {
    pub(crate) database: Database,
    pub(crate) cx: Context,
    /// None in a rehearsal, whose transactions only read.
    pub(crate) lease: Option<Lease>,
    /// Set if the database refused a record of the last chunk. The next chunk then starts with
    /// savepoints.
    had_refusal: SharedFlag,
    /// Triggers may use the step's own tables, so each record is looked up and written by itself.
    pub(super) one_by_one: SharedFlag,
}

impl Committer {
    pub(crate) fn new(database: &Database, cx: &Context, lease: Option<&Lease>) -> Self {
        let (database, cx) = (database.clone(), cx.clone());
        let (had_refusal, one_by_one) = Default::default();
        Self { database, cx, lease: lease.copied(), had_refusal, one_by_one }
    }

    pub(crate) fn is_rehearsal(&self) -> bool {
        self.lease.is_none()
    }

    /// Fails as a bad record if a deferred constraint is broken, unless the step checks those at its end.
    pub(crate) fn check_deferred(&self, connection: &mut Connection) -> Result<()> {
        if self.database.is_atomic() { Ok(()) } else { connection.check_deferred() }
    }

    /// Commits what `data` writes, with its outcome. If the bisector asks, `data` is run again in a
    /// new transaction.
    pub(crate) fn commit(
        &self,
        turn: &mut dyn Turn,
        mut data: impl FnMut(&mut Connection, &mut Bisector<'_>) -> Result<Outcome>,
    ) -> Result<Landed> {
        let max_rejects = turn.spare_rejects().saturating_add(BEYOND_LIMIT);
        let left = &Cell::new(max_rejects);
        let mut bisector = Bisector {
            committer: self,
            left,
            stride: self.had_refusal.get().then(|| self.records_per_savepoint()),
            aborting: HashMap::new(),
            savepoint: Savepoint::Unset,
            has_failed: false,
            is_empty_write_ok: false,
            must_repeat: false,
        };
        let turn = &mut CheckedTurn { turn, left };
        loop {
            (bisector.must_repeat, bisector.savepoint) = (false, Savepoint::Unset);
            left.set(max_rejects);
            let work = |connection: &mut Connection| data(connection, &mut bisector);
            let landed = match &self.lease {
                Some(lease) => self.database.commit(&self.cx, lease, turn, work),
                None => self.database.read(work).and_then(|outcome| turn.record(outcome)),
            };
            if landed.is_ok() || !bisector.must_repeat {
                self.had_refusal.set(bisector.has_failed);
                return landed;
            }
        }
    }

    fn records_per_savepoint(&self) -> usize {
        dialect::capabilities(&self.database).records_per_savepoint
    }
}

/// A turn that refuses to commit a chunk on which the bisector has given up.
struct CheckedTurn<'a> {
    turn: &'a mut dyn Turn,
    left: &'a Cell<u64>,
}

impl Turn for CheckedTurn<'_> {
    fn seal(&mut self, outcome: Outcome) -> Result<Commit> {
        let commit = self.turn.seal(outcome)?;
        if self.left.get() == 0 {
            return Err(Error::failed("more records are bad than the limit allows"));
        }
        Ok(commit)
    }

    fn record(&mut self, outcome: Outcome) -> Result<Landed> {
        self.turn.record(outcome)
    }

    fn is_concurrent(&self) -> bool {
        self.turn.is_concurrent()
    }
}

/// Finds a chunk's bad records. It outlives the transactions that fail.
pub(crate) struct Bisector<'a> {
    committer: &'a Committer,
    /// How many more records may be rejected before the search gives up.
    left: &'a Cell<u64>,
    /// The most records to try under one savepoint. None while no failure is expected, so that no
    /// savepoint is set.
    stride: Option<usize>,
    /// The records whose trigger rolls the whole transaction back, with the reasons.
    aborting: HashMap<usize, String>,
    savepoint: Savepoint,
    /// Whether the database has refused an attempt under a savepoint.
    has_failed: bool,
    /// Whether a write of no rows has been seen to succeed.
    is_empty_write_ok: bool,
    /// Whether the chunk must be written again, in a new transaction.
    must_repeat: bool,
}

enum Savepoint {
    Unset,
    /// Nothing has been attempted since the rollback to it.
    Unused,
    Used,
}

impl Bisector<'_> {
    /// Whether so many records are bad that the chunk cannot commit, and the rest are left undone.
    pub(super) fn has_given_up(&self) -> bool {
        self.left.get() == 0
    }

    fn refuse(&self, work: &mut dyn Bisectable, record: usize, error: &Error) -> Result<()> {
        self.left.set(self.left.get() - u64::from(work.rejects()));
        work.refuse(record, error)
    }

    /// Does the work for each record, or refuses that record.
    pub(crate) fn bisect(&mut self, work: &mut dyn Bisectable, all: Range<usize>) -> Result<()> {
        let Some(stride) = self.stride else {
            let done = self.attempt_and_check(work, all);
            if matches!(done, Err(Error::BadRecord(_))) {
                self.stride = Some(self.committer.records_per_savepoint());
                self.must_repeat = true;
            }
            return done;
        };
        for start in all.clone().step_by(stride) {
            self.halve(work, start..all.end.min(start.saturating_add(stride)))?;
        }
        Ok(())
    }

    /// Tries these records together. If they are refused, tries each half, down to single records.
    fn halve(&mut self, work: &mut dyn Bisectable, records: Range<usize>) -> Result<()> {
        if self.has_given_up() {
            return Ok(());
        }
        let (first, is_one) = (records.start, records.len() == 1);
        if let Some(reason) = self.aborting.get(&first).filter(|_| is_one) {
            return self.refuse(work, first, &Error::bad_record(reason));
        }
        for _ in 0..MOST_TRIES {
            let Some(error) = self.attempt_under_savepoint(work, records.clone())? else {
                return Ok(());
            };
            self.committer.cx.stop.check()?;
            if work.reconsider(records.clone(), &error)? {
                continue;
            }
            if !std::mem::replace(&mut self.is_empty_write_ok, true)
                && let Some(error) = self.attempt_under_savepoint(work, first..first)?
            {
                return Err(Error::failed(format!("even a write of no rows is refused: {error}")));
            }
            if is_one {
                return self.refuse(work, first, &error);
            }
            let middle = first + records.len() / 2;
            self.halve(work, first..middle)?;
            return self.halve(work, middle..records.end);
        }
        Err(Error::transient("another job keeps changing the rows that this one is to write"))
    }

    /// Makes one attempt. If the database refuses it, rolls it back and returns the error.
    fn attempt_under_savepoint(
        &mut self,
        work: &mut dyn Bisectable,
        records: Range<usize>,
    ) -> Result<Option<Error>> {
        let connection = work.connection();
        match std::mem::replace(&mut self.savepoint, Savepoint::Used) {
            Savepoint::Unset => execute_batch(connection, "SAVEPOINT bisect")?,
            Savepoint::Used => execute_batch(connection, "RELEASE bisect; SAVEPOINT bisect")?,
            Savepoint::Unused => {}
        }
        let error = match self.attempt_and_check(work, records.clone()) {
            Err(error @ Error::BadRecord(_)) => error,
            other => return other.map(|()| None),
        };
        self.has_failed = true;
        let capabilities = dialect::capabilities(&self.committer.database);
        match execute_batch(work.connection(), "ROLLBACK TO bisect") {
            Ok(()) => self.savepoint = Savepoint::Unused,
            // RAISE(ROLLBACK) has taken the transaction, and with it the savepoint.
            Err(_) if capabilities.triggers_can_roll_back && !records.is_empty() => {
                if records.len() == 1 {
                    self.aborting.insert(records.start, error.to_string());
                }
                (self.stride, self.must_repeat) = (Some(1), true);
                return Err(error);
            }
            Err(failure) => return Err(failure),
        }
        Ok(Some(error))
    }

    fn attempt_and_check(&self, work: &mut dyn Bisectable, records: Range<usize>) -> Result<()> {
        work.attempt(records)?;
        self.committer.check_deferred(work.connection())
    }
}
