//! Connections to PostgreSQL. Nothing set here outlives a transaction, so a pooler may stand between.

use std::time::Duration;

use batch_core::{Error, Result};
use diesel::{
    Connection as _, ConnectionError, PgConnection, RunQueryDsl,
    connection::{AnsiTransactionManager, CacheSize, SimpleConnection, TransactionManager},
    dsl::sql,
    sql_types::{Bool, Text},
};

use super::{
    Mode, UserSql, connect_error::is_transient, database_error, distribution, error::one_line,
    url::Url,
};

/// The advisory lock for changes to tables: "batchctl" in ASCII.
const ALTER_LOCK: i64 = i64::from_be_bytes(*b"batchctl");

/// The settings that decide how the server reads and writes values as text.
///
/// `DateStyle` keeps its order of day and month. ISO dates do not depend on that order, and the
/// literals in a user's triggers and queries do. `lc_monetary` stays too, since it says what a stored
/// `money` value means.
const STANDARD_FORMATS: &str = "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; \
    SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; \
    SET LOCAL standard_conforming_strings = on; SET LOCAL array_nulls = on; \
    SET LOCAL xmloption = content; SET LOCAL quote_all_identifiers = off";

/// The settings that [`begin`] makes for one transaction. The server does not tell them from those
/// that were made for the session.
const LOCAL_SETTINGS: &str = "application_name, lock_timeout, TimeZone, synchronous_commit, \
    DateStyle, IntervalStyle, extra_float_digits, bytea_output, standard_conforming_strings, \
    array_nulls, xmloption, quote_all_identifiers";

/// Frees what a task's SQL may hold beyond its transaction. It must be sent together with the end of
/// that transaction, while a pooler still gives us the same server connection.
const RELEASE_SESSION: &str =
    "DEALLOCATE ALL; UNLISTEN *; DISCARD SEQUENCES; SELECT pg_catalog.pg_advisory_unlock_all()";

pub(super) fn connect(url: &Url) -> Result<PgConnection> {
    let url = &distribution::complete(url);
    let mut connection = PgConnection::establish(url.expose()).map_err(|error| match error {
        ConnectionError::CouldntSetupConfiguration(error) => database_error(error),
        other => {
            let message = one_line(&url.redact(&other.to_string()));
            let class = if is_transient(url, &message) { Error::Transient } else { Error::Failed };
            class(message.into())
        }
    })?;
    connection.set_prepared_statement_cache_size(CacheSize::Disabled);
    Ok(connection)
}

/// Begins a transaction and makes its settings, in one round trip.
pub(super) fn begin(
    connection: &mut PgConnection,
    mode: Mode,
    user_sql: Option<UserSql>,
    name: &str,
    wait: Duration,
) -> Result<()> {
    let wait = wait.as_millis();
    let mut local = format!(
        "SET LOCAL application_name = '{name}'; SET LOCAL lock_timeout = {wait}; \
         SET LOCAL TimeZone = 'UTC'"
    );
    if user_sql != Some(UserSql::Task) {
        local = format!("{local}; {STANDARD_FORMATS}; SET CONSTRAINTS ALL IMMEDIATE");
    }
    // Every level of `synchronous_commit` but `off` is durable, and may be the operator's choice.
    let write = format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; {local}; \
         SELECT set_config('synchronous_commit', 'on', true) \
         WHERE current_setting('synchronous_commit') = 'off'"
    );
    let begin = match mode {
        Mode::Read => format!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {local}"),
        Mode::Write => write,
        Mode::Atomic => format!("{write}; SET CONSTRAINTS ALL DEFERRED"),
        Mode::Alter => format!("{write}; SELECT pg_advisory_xact_lock({ALTER_LOCK})"),
    };
    AnsiTransactionManager::begin_transaction_sql(connection, &begin).map_err(database_error)
}

pub(super) fn use_standard_formats(connection: &mut PgConnection) -> Result<()> {
    connection.batch_execute(STANDARD_FORMATS).map_err(database_error)
}

/// Returns SQL that restores the current settings and role after a `RESET ALL`. They include those
/// that Diesel or a pooler has set for the session.
pub(super) fn save_settings(connection: &mut PgConnection) -> Result<String> {
    let statements = format!(
        "concat(string_agg(format('SELECT set_config(%L, %L, %L); ', name, setting, \
             name = ANY('{{{LOCAL_SETTINGS}}}')), ''), \
             format('SELECT set_config(''role'', %L, false)', current_setting('role'))) \
         FROM pg_settings WHERE source = 'session' AND NOT starts_with(name, 'transaction_')"
    );
    diesel::select(sql::<Text>(&statements)).get_result(connection).map_err(database_error)
}

/// Undoes what a user's SQL has done to the session since [`save_settings`].
pub(super) fn restore_session(connection: &mut PgConnection, settings: &str) -> Result<()> {
    // Deferred triggers run first, while they still have the user's settings and temporary tables.
    let restore = format!(
        "SET CONSTRAINTS ALL IMMEDIATE; CLOSE ALL; RESET SESSION AUTHORIZATION; RESET ALL; \
         DISCARD TEMP; {settings}; {STANDARD_FORMATS}"
    );
    connection.batch_execute(&restore).map_err(database_error)
}

/// A bare COMMIT of a transaction that has failed rolls it back and reports success.
pub(super) fn commit(connection: &mut PgConnection, user_sql: Option<UserSql>) -> Result<()> {
    end(connection, "SELECT; COMMIT", user_sql)
}

pub(super) fn roll_back(connection: &mut PgConnection, user_sql: Option<UserSql>) -> Result<()> {
    end(connection, "ROLLBACK", user_sql)
}

fn end(connection: &mut PgConnection, ending: &str, user_sql: Option<UserSql>) -> Result<()> {
    let ended = match user_sql {
        Some(UserSql::Task) => connection.batch_execute(&format!("{ending}; {RELEASE_SESSION}")),
        Some(UserSql::Writer) | None => connection.batch_execute(ending),
    };
    ended.map_err(database_error)
}

/// Whether a new transaction could write. False also if the server does not answer.
pub(super) fn takes_writes(connection: &mut PgConnection) -> bool {
    let writable = sql::<Bool>("current_setting('transaction_read_only') = 'off'");
    diesel::select(writable).get_result(connection).unwrap_or(false)
}

/// Whether a transaction is open. True also if the connection broke, as the next statement reports.
pub(super) fn in_transaction(connection: &mut PgConnection) -> bool {
    let status = AnsiTransactionManager::transaction_manager_status_mut(connection);
    !matches!(status.transaction_depth(), Ok(None))
}
