//! Connections to SQLite.

use std::{
    ffi::{CString, c_int},
    path::Path,
    thread,
    time::{Duration, Instant},
};

use batch_core::{Error, Result};
use diesel::{
    Connection as _, RunQueryDsl, SqliteConnection,
    connection::{AnsiTransactionManager, SimpleConnection},
    dsl::sql,
    sql_types::Text,
};
use libsqlite3_sys as ffi;

use super::{
    Mode,
    checkpoint::LONGEST_LOG,
    database_error,
    error::{Class, is_from_diesel},
    math,
};

/// Like [`database_error`], for code that calls SQLite directly and so has its result code.
pub fn sqlite_error(code: c_int, message: impl Into<String>) -> Error {
    classify(code)(message.into().into())
}

/// Stops SQLite from taking a mutex for every value and allocation, which is a tenth of a load's time.
/// It has no effect once SQLite has been used.
///
/// # Safety
///
/// No other thread may be using SQLite during the call, and afterwards no code in the process may use
/// one connection from two threads at once. Diesel never does.
#[allow(unsafe_code)]
pub unsafe fn tune_sqlite() {
    // SAFETY: the caller's promise. These options take no argument, and one int.
    unsafe {
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MULTITHREAD);
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0 as c_int);
    }
}

fn classify(code: c_int) -> Class {
    match code & 0xff {
        ffi::SQLITE_BUSY | ffi::SQLITE_LOCKED | ffi::SQLITE_PROTOCOL => Error::Transient,
        ffi::SQLITE_CONSTRAINT | ffi::SQLITE_MISMATCH | ffi::SQLITE_TOOBIG => Error::BadRecord,
        _ => Error::Failed,
    }
}

pub(super) fn connect(path: &Path, mode: Mode, wait: Duration) -> Result<SqliteConnection> {
    let escaped =
        path.to_string_lossy().replace('%', "%25").replace('?', "%3F").replace('#', "%23");
    let access = if mode == Mode::Read { "rw" } else { "rwc" };
    let mut connection = SqliteConnection::establish(&format!("file:{escaped}?mode={access}"))
        .map_err(|error| match path.parent() {
            Some(folder) if !folder.exists() => Error::failed("its folder does not exist"),
            _ if mode == Mode::Read && !path.exists() => Error::failed("there is no such file"),
            _ => Error::failed(error.to_string()),
        })?;
    math::register(&mut connection)?;
    // The page size counts only for a file that is still empty.
    let settings = format!(
        "PRAGMA page_size = 16384; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; \
        PRAGMA wal_autocheckpoint = {LONGEST_LOG}"
    );
    when_free(wait, || connection.batch_execute(&settings).map_err(database_error))?;
    Ok(connection)
}

pub(super) fn begin(connection: &mut SqliteConnection, mode: Mode, wait: Duration) -> Result<()> {
    let set_timeout = format!("PRAGMA busy_timeout = {}", wait.as_millis());
    if mode == Mode::Read {
        // With `temp_store` in memory, a query would sort all of its rows there.
        let begin =
            format!("{set_timeout}; PRAGMA query_only = ON; PRAGMA temp_store = FILE; BEGIN");
        return AnsiTransactionManager::begin_transaction_sql(connection, &begin)
            .map_err(database_error);
    }
    // A savepoint keeps a copy of each page that is changed under it, and an atomic step has one for each chunk.
    let temp_store = if mode == Mode::Atomic { "FILE" } else { "MEMORY" };
    // Only a write switches to WAL, so that a file that is merely read stays as it is.
    let begin = format!(
        "PRAGMA busy_timeout = 0; PRAGMA query_only = OFF; PRAGMA temp_store = {temp_store}; \
        PRAGMA journal_mode = WAL; BEGIN IMMEDIATE"
    );
    when_free(wait, || {
        AnsiTransactionManager::begin_transaction_sql(connection, &begin).map_err(database_error)
    })?;
    connection.batch_execute(&set_timeout).map_err(database_error)
}

/// Retries `attempt` while the database is locked, for at most `wait`. SQLite's own busy handler is
/// skipped by the switch to WAL. It also backs off to 100 ms, and so misses the short gaps between
/// another job's chunks.
pub(crate) fn when_free<T>(wait: Duration, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(Error::Transient(_)) if started.elapsed() < wait => {
                thread::sleep(Duration::from_micros(fastrand::u64(300..2000)));
            }
            result => return result,
        }
    }
}

/// Classifies the connection's last error again, by its result code.
pub(super) fn refine(connection: &mut SqliteConnection, error: Error) -> Error {
    let from_diesel = is_from_diesel(&error);
    match error {
        Error::Failed(problem) if from_diesel => classify(state(connection).last_code)(problem),
        other => other,
    }
}

/// Names a row that breaks a foreign key. This may read all tables that have one.
pub(super) fn broken_foreign_key(connection: &mut SqliteConnection) -> Option<String> {
    let row = sql::<Text>(
        "'a row of ' || \"table\" || coalesce(' with the rowid ' || rowid, '') || ' refers to a row that ' \
         || parent || ' lacks' FROM pragma_foreign_key_check LIMIT 1",
    );
    diesel::select(row).get_result(connection).ok()
}

/// Unlike `PRAGMA foreign_keys`, this works within a transaction.
#[allow(unsafe_code)]
pub(super) fn enforce_foreign_keys(connection: &mut SqliteConnection, enforce: bool) -> Result<()> {
    // SAFETY: the handle is open and ours alone. This option takes an int, and a pointer or null.
    let code = unsafe {
        connection.with_raw_connection(|handle| {
            let (option, no_answer) =
                (ffi::SQLITE_DBCONFIG_ENABLE_FKEY, std::ptr::null_mut::<c_int>());
            ffi::sqlite3_db_config(handle, option, c_int::from(enforce), no_answer)
        })
    };
    if code != ffi::SQLITE_OK {
        return Err(sqlite_error(code, "cannot switch SQLite's foreign keys"));
    }
    Ok(())
}

/// Fails if the transaction has written to an attached file. In WAL mode SQLite commits each file by
/// itself, so a crash could complete the step without those writes.
#[allow(unsafe_code)]
pub(super) fn check_one_file_written(connection: &mut SqliteConnection) -> Result<()> {
    let attached = sql::<Text>("name FROM pragma_database_list WHERE seq > 1 AND file <> ''");
    for name in diesel::select(attached).load::<String>(connection).map_err(database_error)? {
        let Ok(schema) = CString::new(name.as_str()) else { continue };
        // SAFETY: the handle is open and ours alone during the call, which only reads it.
        let state = unsafe {
            connection.with_raw_connection(|handle| ffi::sqlite3_txn_state(handle, schema.as_ptr()))
        };
        if state == ffi::SQLITE_TXN_WRITE {
            return Err(Error::failed(format!(
                "the step writes to the attached database {name}, and SQLite cannot commit two files as one"
            ))
            .with_hint("run the step on the database that it writes to, and attach those that it reads"));
        }
    }
    Ok(())
}

/// The number of pages that the connection has written since the last call.
#[allow(unsafe_code)]
pub(super) fn take_pages_written(connection: &mut SqliteConnection) -> c_int {
    let (counter, mut pages, mut unused) = (ffi::SQLITE_DBSTATUS_CACHE_WRITE, 0, 0);
    // SAFETY: the handle is open and ours alone during the call, which only resets a counter.
    unsafe {
        connection.with_raw_connection(|handle| {
            ffi::sqlite3_db_status(handle, counter, &mut pages, &mut unused, 1)
        });
    }
    pages
}

/// The state of a connection that Diesel does not expose.
pub(super) struct State {
    last_code: c_int,
    pub(super) in_transaction: bool,
    pub(super) broken_foreign_keys: bool,
}

#[allow(unsafe_code)]
pub(super) fn state(connection: &mut SqliteConnection) -> State {
    // SAFETY: the handle is open and ours alone during the call, and these functions only read it.
    unsafe {
        connection.with_raw_connection(|handle| {
            let (mut broken, mut unused) = (0, 0);
            let counter = ffi::SQLITE_DBSTATUS_DEFERRED_FKS;
            ffi::sqlite3_db_status(handle, counter, &mut broken, &mut unused, 0);
            State {
                last_code: ffi::sqlite3_extended_errcode(handle),
                in_transaction: ffi::sqlite3_get_autocommit(handle) == 0,
                broken_foreign_keys: broken != 0,
            }
        })
    }
}
