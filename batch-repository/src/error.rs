//! Errors of the repository's own queries.

use batch_core::{Error, Result};
use derive_more::From;

use crate::database_error;

/// An [`Error`] that `?` can also make from a Diesel error.
#[derive(From)]
pub(crate) struct DbError(Error);

/// The result of a query on our tables.
pub(crate) type DbResult<T> = Result<T, DbError>;

impl From<diesel::result::Error> for DbError {
    fn from(error: diesel::result::Error) -> Self {
        Self(database_error(error))
    }
}

impl From<DbError> for Error {
    fn from(error: DbError) -> Self {
        error.0
    }
}

/// Turns a bad record into a failure. An error from our own tables must never become a reject.
pub(crate) fn never_bad_record(error: Error) -> Error {
    match error {
        Error::BadRecord(problem) => Error::Failed(problem),
        other => other,
    }
}
