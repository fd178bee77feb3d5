//! Connections to PostgreSQL. Nothing set here outlives a transaction, so a pooler may stand between.

use std::time::Duration;

use batch_core::{Error, Result};
use diesel::{
    Connection as _, ConnectionError, PgConnection,
    connection::{AnsiTransactionManager, CacheSize, SimpleConnection, TransactionManager},
};

use super::{Mode, database_error, error::one_line, turned_away::is_passing, url::Url};

/// The advisory lock for changes to tables: "batchctl" in ASCII.
const ALTER_LOCK: i64 = i64::from_be_bytes(*b"batchctl");

/// The settings that decide how the server reads and writes values as text.
///
/// `DateStyle` keeps its order of day and month. ISO dates do not depend on that order, and the
/// literals in a user's triggers and queries do. `lc_monetary` stays too, since it says what a stored
/// `money` value means.
const STANDARD_FORMATS: &str = "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; \
    SET LOCAL TimeZone = 'UTC'; SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; \
    SET LOCAL standard_conforming_strings = on; SET LOCAL array_nulls = on; \
    SET LOCAL xmloption = content; SET LOCAL quote_all_identifiers = off";

pub(super) fn connect(url: &Url) -> Result<PgConnection> {
    let mut connection = PgConnection::establish(url.expose()).map_err(|error| match error {
        ConnectionError::CouldntSetupConfiguration(error) => database_error(error),
        other => {
            let message = one_line(&url.redact(&other.to_string()));
            if is_passing(url, &message) {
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
    let local = format!(
        "SET LOCAL application_name = '{name}'; SET LOCAL lock_timeout = {wait}; {STANDARD_FORMATS}"
    );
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
