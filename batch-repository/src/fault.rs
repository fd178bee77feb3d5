//! Errors of the repository's own queries.

use batch_core::{Error, Result};

use crate::database_error;

/// Lets `?` take Diesel's errors and ours alike.
pub(crate) struct Fault(Error);

/// The result of a query on our tables.
pub(crate) type Queried<T> = Result<T, Fault>;

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<diesel::result::Error> for Fault {
    fn from(error: diesel::result::Error) -> Self {
        Self(database_error(error))
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.0
    }
}

/// What our own tables refuse is never the fault of a record, and must not become a reject.
pub(crate) fn blameless(error: Error) -> Error {
    match error {
        Error::BadRecord(problem) => Error::Failed(problem),
        other => other,
    }
}
