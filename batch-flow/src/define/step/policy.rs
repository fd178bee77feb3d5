//! Classifying the errors of users' code.

use std::{error::Error as StdError, sync::Arc};

use batch_core::{BoxError, Error, connector::Origin, ledger::Reject};

type Test = Arc<dyn Fn(&(dyn StdError + 'static)) -> bool + Send + Sync>;

/// Which errors a step tries again, and which it blames on a record.
#[derive(Clone, Default)]
pub(crate) struct Policy {
    pub(super) retry: Vec<Test>,
    pub(super) reject: Vec<Test>,
}

impl Policy {
    /// Makes a failure transient if the step says that it is.
    pub(crate) fn classify(&self, error: Error) -> Error {
        match error {
            Error::Failed(problem) if holds(&self.retry, &problem) => Error::Transient(problem),
            other => other,
        }
    }

    pub(crate) fn rejects(&self, error: &Error) -> bool {
        match error {
            Error::BadRecord(_) => true,
            Error::Failed(problem) => holds(&self.reject, problem),
            _ => false,
        }
    }
}

pub(super) fn test<E: StdError + 'static>(
    when: impl Fn(&E) -> bool + Send + Sync + 'static,
) -> Test {
    Arc::new(move |error| error.downcast_ref().is_some_and(&when))
}

fn holds(tests: &[Test], error: &(dyn StdError + 'static)) -> bool {
    let mut causes = std::iter::successors(Some(error), |&error| error.source());
    causes.any(|cause| tests.iter().any(|test| test(cause)))
}

/// One of our own errors keeps its kind. Any other fails the step.
pub(crate) fn from_user(error: BoxError) -> Error {
    match error.downcast::<Error>() {
        Ok(ours) => *ours,
        Err(other) => Error::failed(other.to_string()).with_source(other),
    }
}

/// Says which record an error came up at.
pub(crate) fn at_record(error: Error, origin: &dyn Origin, index: u32) -> Error {
    let Reject { file, line, .. } = origin.reject(index, String::new());
    let error = error.at(format_args!("line {line}"));
    file.into_iter().fold(error, Error::at)
}
