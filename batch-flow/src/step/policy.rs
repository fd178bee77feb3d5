//! Sorting the errors and panics of users' code.

use std::{
    error::Error as StdError,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use batch_core::{BoxError, Error, Result, connector::Origin, ledger::Reject};

type Test = Arc<dyn Fn(&(dyn StdError + 'static)) -> bool + Send + Sync>;

/// Which errors a step tries again, and which it blames on a record.
#[derive(Clone, Default)]
pub(crate) struct Policy {
    retry: Vec<Test>,
    reject: Vec<Test>,
}

impl Policy {
    pub(crate) fn retry_on<E: StdError + 'static>(
        &mut self,
        when: impl Fn(&E) -> bool + Send + Sync + 'static,
    ) {
        self.retry.push(test(when));
    }

    pub(crate) fn reject_on<E: StdError + 'static>(
        &mut self,
        when: impl Fn(&E) -> bool + Send + Sync + 'static,
    ) {
        self.reject.push(test(when));
    }

    /// Makes a failure transient if the step says that it is.
    pub(crate) fn sort(&self, error: Error) -> Error {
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

fn test<E: StdError + 'static>(when: impl Fn(&E) -> bool + Send + Sync + 'static) -> Test {
    Arc::new(move |error| error.downcast_ref().is_some_and(&when))
}

fn holds(tests: &[Test], error: &(dyn StdError + 'static)) -> bool {
    let mut causes = std::iter::successors(Some(error), |&error| error.source());
    causes.any(|cause| tests.iter().any(|test| test(cause)))
}

/// One of our own errors keeps its kind. Any other fails the step.
pub(crate) fn from_user(error: BoxError) -> Error {
    match error.downcast::<Error>() {
        Ok(own) => *own,
        Err(other) => Error::failed(other.to_string()).with_source(other),
    }
}

/// Says which record an error came up at.
pub(crate) fn at_record(error: Error, origin: &dyn Origin, index: u32) -> Error {
    let Reject { file, line, .. } = origin.reject(index, String::new());
    let error = error.at(format_args!("line {line}"));
    file.into_iter().fold(error, Error::at)
}

/// Turns a panic into a failure.
pub(crate) fn unwinding<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
        Err(Error::failed(format!("panicked: {}", text.unwrap_or("no message"))))
    })
}
