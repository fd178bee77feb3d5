//! Classifying a database's errors by what the caller does next.

use batch_core::{Error, Problem};
use diesel::result::{DatabaseErrorInformation, DatabaseErrorKind, Error as DieselError};

/// One of the variants of [`Error`] that hold a [`Problem`].
pub(super) type Class = fn(Problem) -> Error;

/// Converts a Diesel error to the matching [`Error`], and keeps it as the source.
///
/// A lost connection, a deadlock or a lock that was not granted is [`Error::Transient`]. A value or
/// row that the database refuses is [`Error::BadRecord`]. All else is [`Error::Failed`].
pub fn database_error(error: DieselError) -> Error {
    let message = match &error {
        DieselError::DatabaseError(_, information) => match information.details() {
            Some(details) => format!("{}: {details}", information.message()),
            None => one_line(information.message()),
        },
        DieselError::BrokenTransactionManager => "the connection to the database broke".to_owned(),
        other => other.to_string(),
    };
    classify(&error)(message.into()).with_source(error)
}

/// Whether Diesel gave this error.
pub(super) fn is_from_diesel(error: &Error) -> bool {
    std::error::Error::source(error).is_some_and(|source| source.is::<DieselError>())
}

/// Whether PostgreSQL gave this error, with this code.
pub(super) fn has_sqlstate(error: &Error, code: &str) -> bool {
    match std::error::Error::source(error).and_then(|source| source.downcast_ref()) {
        Some(DieselError::DatabaseError(_, information)) => {
            information.sqlstate().is_some_and(|given| given.as_str() == code)
        }
        _ => false,
    }
}

/// Whether the database's disk is full or failing. Such a message does not name the database.
pub(super) fn is_storage_error(error: &Error) -> bool {
    const DISK_FULL: &str = "53100";
    const SQLITE_MESSAGES: [&str; 3] =
        ["disk I/O error", "database or disk is full", "database disk image is malformed"];
    let Error::Failed(problem) = error else { return false };
    let message = problem.to_string();
    has_sqlstate(error, DISK_FULL) || SQLITE_MESSAGES.iter().any(|text| message.ends_with(text))
}

pub(super) fn one_line(message: &str) -> String {
    message.lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

fn classify(error: &DieselError) -> Class {
    match error {
        DieselError::DatabaseError(kind, information) => by_kind(kind, information.as_ref()),
        DieselError::RollbackErrorOnCommit { commit_error, .. } => classify(commit_error),
        DieselError::BrokenTransactionManager => Error::Transient,
        _ => Error::Failed,
    }
}

fn by_kind(kind: &DatabaseErrorKind, information: &dyn DatabaseErrorInformation) -> Class {
    use DatabaseErrorKind::*;
    match (kind, information.sqlstate()) {
        (ClosedConnection | UnableToSendCommand, _) => Error::Transient,
        (_, Some(code)) => by_sqlstate(code.as_str()),
        (UniqueViolation | ForeignKeyViolation | NotNullViolation | CheckViolation, None) => {
            Error::BadRecord
        }
        (_, None) => by_sqlite_message(information.message()),
    }
}

/// The classes of SQLSTATE that PostgreSQL defines. Any other comes from a `RAISE` in a user's function.
const SERVER_CLASSES: [&str; 44] = [
    "00", "01", "02", "03", "08", "09", "0A", "0B", "0F", "0L", "0P", "0Z", "10", "20", "21", "22",
    "23", "24", "25", "26", "27", "28", "2B", "2D", "2F", "34", "38", "39", "3B", "3D", "3F", "40",
    "42", "44", "53", "54", "55", "57", "58", "72", "F0", "HV", "P0", "XX",
];

fn by_sqlstate(code: &str) -> Class {
    let among = |prefixes: &[&str]| prefixes.iter().any(|prefix| code.starts_with(prefix));
    // Connection, shutdown, too many connections, serialization, deadlock, lock timeout.
    if among(&["08", "57P0", "53300", "40001", "40P01", "55P03"]) {
        Error::Transient
    // An exhausted sequence is a data exception, but no record's fault.
    } else if code == "2200H" {
        Error::Failed
    // A trigger, data, a constraint, PL/pgSQL, a row too large for its page or index, a user's own code.
    } else if among(&["09", "22", "23", "P0", "54000"]) || !among(&SERVER_CLASSES) {
        Error::BadRecord
    } else {
        Error::Failed
    }
}

/// Diesel drops SQLite's result codes. These texts are fixed in SQLite, and never translated.
fn by_sqlite_message(message: &str) -> Class {
    let among = |prefixes: &[&str]| prefixes.iter().any(|prefix| message.starts_with(prefix));
    if among(&["database is locked", "database table is locked", "database schema is locked"]) {
        Error::Transient
    } else if among(&["datatype mismatch", "cannot store ", "string or blob too big"]) {
        Error::BadRecord
    } else {
        Error::Failed
    }
}
