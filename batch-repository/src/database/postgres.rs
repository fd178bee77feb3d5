//! Connections to PostgreSQL. Nothing set here outlives a transaction, so a pooler may stand between.

use std::time::Duration;

use batch_core::{Error, Result};
use diesel::{
    Connection as _, ConnectionError, PgConnection,
    connection::{AnsiTransactionManager, CacheSize, SimpleConnection, TransactionManager},
};

use super::{Mode, database_error, error::one_line, url::Url};

/// The advisory lock for changes to tables: "batchctl" in ASCII.
const ALTER_LOCK: i64 = i64::from_be_bytes(*b"batchctl");

/// libpq gives no code for a failed connection. These are its words, the server's and PgBouncer's
/// for the failures that pass by themselves.
const PASSING: [&str; 13] = [
    "Is the server running",
    "timeout",
    "timed out",
    "could not translate host name",
    "could not receive",
    "could not send",
    "SSL SYSCALL",
    "server closed the connection",
    "terminating connection",
    "the database system is",
    "too many",
    "remaining connection slots",
    "no more connections",
];

pub(super) fn connect(url: &Url) -> Result<PgConnection> {
    let mut connection = PgConnection::establish(url.expose()).map_err(|error| match error {
        ConnectionError::CouldntSetupConfiguration(error) => database_error(error),
        other => {
            let message = one_line(&url.redact(&other.to_string()));
            // What is in quotes is the user's: a database may well be called "timeout".
            let own_words: String = message.split('"').step_by(2).collect();
            if PASSING.iter().any(|words| own_words.contains(words)) {
                Error::transient(message)
            } else {
                Error::failed(message)
            }
        }
    })?;
    connection.set_prepared_statement_cache_size(CacheSize::Disabled);
    Ok(connection)
}

/// Begins a transaction and makes its settings, in one round trip.
pub(super) fn begin(
    connection: &mut PgConnection,
    mode: Mode,
    name: &str,
    wait: Duration,
) -> Result<()> {
    let wait = wait.as_millis();
    let local = format!("SET LOCAL application_name = '{name}'; SET LOCAL lock_timeout = {wait}");
    // Every level of `synchronous_commit` but `off` is durable, and may be the operator's choice.
    let write = format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; {local}; SET CONSTRAINTS ALL IMMEDIATE; \
         SELECT set_config('synchronous_commit', 'on', true) \
         WHERE current_setting('synchronous_commit') = 'off'"
    );
    let begin = match mode {
        Mode::Read => format!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {local}"),
        Mode::Write => write,
        Mode::Alter => format!("{write}; SELECT pg_advisory_xact_lock({ALTER_LOCK})"),
    };
    AnsiTransactionManager::begin_transaction_sql(connection, &begin).map_err(database_error)
}

/// A bare COMMIT of a transaction that has failed rolls it back and reports success.
pub(super) fn commit(connection: &mut PgConnection) -> Result<()> {
    connection.batch_execute("SELECT; COMMIT").map_err(database_error)
}

/// True also if the connection broke, which the next statement will report.
pub(super) fn in_transaction(connection: &mut PgConnection) -> bool {
    let status = AnsiTransactionManager::transaction_manager_status_mut(connection);
    !matches!(status.transaction_depth(), Ok(None))
}
