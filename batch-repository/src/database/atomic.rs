//! One transaction that stays open for all the writes of an atomic step.

use std::sync::{Arc, Mutex};

use batch_core::{Counts, Error, Result, store::Lease};
use diesel::connection::SimpleConnection;

use super::{
    Connection, Database, database_error, lock,
    transaction::{Mode, Transaction},
};

/// What the clones of an [atomic](Database::atomic) handle share.
#[derive(Default)]
pub(super) struct Atomic {
    state: Mutex<State>,
    /// The number and the counts of the commits that wait in the transaction.
    pending: Mutex<(u64, Counts)>,
}

#[derive(Default)]
enum State {
    #[default]
    NotBegun,
    Open(Box<Transaction>),
    /// The transaction has ended, with this explanation for whoever tries to write on.
    Ended(String),
}

impl Database {
    /// A handle whose writes are all one transaction, which begins with the first of them. From then on
    /// its reads are part of that transaction too.
    ///
    /// [`Self::commit`] commits the transaction together with a step's completion. It is rolled back
    /// when the last clone is dropped. Constraints that can be deferred are checked at the end.
    #[must_use]
    pub fn atomic(&self) -> Self {
        Self { atomic: Some(Arc::default()), ..self.clone() }
    }

    /// Whether this is an [atomic](Self::atomic) handle.
    pub fn is_atomic(&self) -> bool {
        self.atomic.is_some()
    }

    /// Runs `work` under a savepoint of the handle's transaction. A read or an alteration outside that
    /// transaction has one of its own.
    pub(super) fn part_of<T>(
        &self,
        atomic: &Atomic,
        mode: Mode,
        lease: Option<&Lease>,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        let mut state = lock(&atomic.state);
        let mut transaction = match (&*state, mode) {
            (State::Open(_), _) => state.end("a write has failed").expect("it is open"),
            (State::NotBegun, Mode::Write) => self.open(Mode::Atomic, lease)?.into(),
            (State::Ended(why), Mode::Write) => return Err(Error::failed(why)),
            _ => return self.own_transaction(mode, lease, work),
        };
        let connection = &mut transaction.connection;
        let run = |connection: &mut Connection, sql| {
            connection.batch_execute(sql).map_err(database_error)
        };
        let done = run(connection, "SAVEPOINT part").and_then(|()| {
            let value = work(connection)?;
            run(connection, "RELEASE part").map(|()| value)
        });
        let done = done.map_err(|error| connection.refine(error));
        match done {
            // The connection is lost, or a trigger has rolled everything back.
            Err(error) if run(connection, "ROLLBACK TO part; RELEASE part").is_err() => {
                let why = format!("the step's whole transaction was rolled back: {error}");
                *state = State::Ended(why.clone());
                Err(match self.roll_back(*transaction, Mode::Write, error) {
                    Error::BadRecord(_) => Error::failed(why),
                    other => other,
                })
            }
            done => {
                *state = State::Open(transaction);
                done
            }
        }
    }

    /// Notes a commit of the transaction, and returns the number and the counts of all that it has.
    pub(crate) fn add_pending(&self, counts: Counts) -> (u64, Counts) {
        let Some(atomic) = &self.atomic else { return (1, counts) };
        let mut pending = lock(&atomic.pending);
        *pending = (pending.0 + 1, pending.1 + counts);
        *pending
    }

    /// Commits the handle's transaction if `result` is good, and otherwise rolls it back.
    pub(crate) fn end_atomic<T>(&self, result: Result<T>) -> Result<T> {
        let why =
            result.as_ref().map_or_else(Error::to_string, |_| "the step has committed".into());
        match self.atomic.as_ref().and_then(|atomic| lock(&atomic.state).end(&why)) {
            Some(transaction) => self.close(*transaction, Mode::Write, result),
            None => result,
        }
    }
}

impl State {
    /// Takes the transaction out, if it is open.
    fn end(&mut self, why: &str) -> Option<Box<Transaction>> {
        match std::mem::replace(self, Self::Ended(why.to_owned())) {
            Self::Open(transaction) => Some(transaction),
            Self::NotBegun | Self::Ended(_) => None,
        }
    }
}
