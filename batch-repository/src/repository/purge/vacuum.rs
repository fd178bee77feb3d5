//! Rewriting a SQLite file, so that none of its bytes hold deleted values.
//!
//! Deleted values stay in free pages, in the unused parts of live pages and in the write-ahead log.
//! `secure_delete` reaches only what is deleted while it is on, so the whole file is rewritten.

use std::{path::Path, time::Duration};

use batch_core::{Error, Result};
use diesel::{
    connection::SimpleConnection,
    dsl::sql,
    prelude::*,
    sql_types::{Integer, Text},
};

use crate::{database::when_free, database_error};

/// How long each step waits for other connections.
const LOCK_WAIT: Duration = Duration::from_secs(30);
/// The prefix of the temporary indexes that make `VACUUM` keep rowids.
const INDEX_PREFIX: &str = "batch_keep_rowids_";

/// Rewrites the file and empties its log. Other writers wait meanwhile.
pub(super) fn vacuum(path: &Path) -> Result<()> {
    rewrite(path).map_err(|error| {
        error
            .at(format_args!("purged values may still be in unused parts of {}", path.display()))
            .with_hint("run the same purge again, which finishes this one")
    })
}

fn rewrite(path: &Path) -> Result<()> {
    // `VACUUM` cannot run in a transaction, so it has a connection outside the pool.
    let connection = &mut SqliteConnection::establish(&path.to_string_lossy())
        .map_err(|error| Error::failed(error.to_string()))?;
    execute(connection, "PRAGMA synchronous = FULL; PRAGMA temp_store = FILE")?;
    let vacuumed = add_indexes(connection).and_then(|()| execute(connection, "VACUUM"));
    vacuumed.and(drop_indexes(connection))?;
    when_free(LOCK_WAIT, || {
        let checkpoint = sql::<(Integer, Integer, Integer)>("PRAGMA wal_checkpoint(TRUNCATE)");
        let (busy, _, _): (i32, i32, i32) =
            checkpoint.get_result(connection).map_err(database_error)?;
        match busy {
            0 => Ok(()),
            _ => Err(Error::transient("another connection is still using its write-ahead log")),
        }
    })
}

/// `VACUUM` numbers the rows of a table afresh if it has neither a primary key nor an index. Users'
/// tables may be in this file, and a full-text index may refer to their rowids. So each such table
/// gets an empty index for the time.
fn add_indexes(connection: &mut SqliteConnection) -> Result<()> {
    let tables = "SELECT name FROM sqlite_master t WHERE type = 'table' AND rootpage > 0 \
        AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\' \
        AND NOT EXISTS (SELECT 1 FROM pragma_index_list(t.name)) \
        AND NOT EXISTS (SELECT 1 FROM pragma_table_info(t.name) WHERE pk > 0)";
    for table in names(connection, tables)? {
        let (index, table) = (quoted(&format!("{INDEX_PREFIX}{table}")), quoted(&table));
        let create = format!("CREATE INDEX IF NOT EXISTS {index} ON {table} (0 + 0) WHERE 0");
        execute(connection, &create)?;
    }
    Ok(())
}

/// Also drops the indexes of a purge that was killed.
fn drop_indexes(connection: &mut SqliteConnection) -> Result<()> {
    let indexes = format!(
        "SELECT name FROM sqlite_master WHERE type = 'index' AND name GLOB '{INDEX_PREFIX}*'"
    );
    for index in names(connection, &indexes)? {
        execute(connection, &format!("DROP INDEX IF EXISTS {}", quoted(&index)))?;
    }
    Ok(())
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn names(connection: &mut SqliteConnection, query: &str) -> Result<Vec<String>> {
    when_free(LOCK_WAIT, || sql::<Text>(query).load(connection).map_err(database_error))
}

fn execute(connection: &mut SqliteConnection, sql: &str) -> Result<()> {
    when_free(LOCK_WAIT, || connection.batch_execute(sql).map_err(database_error))
}
