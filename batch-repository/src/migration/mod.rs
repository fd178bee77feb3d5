//! Creating our tables and bringing them up to date.
//!
//! The version is kept in `batch_repository`, apart from any Diesel migrations of the user's.

use batch_core::{Error, Refusal, RepositoryId, Result};
use diesel::{
    connection::SimpleConnection,
    dsl::sql,
    prelude::*,
    sql_types::{Bool, Text},
};

use crate::{
    Backend, Connection, Database,
    columns::{now, unreadable},
    database::random,
    error::DbResult,
    schema::batch_repository,
    settings::limit_idling,
};

/// One direction of one migration.
struct Script {
    sqlite: &'static str,
    postgres: &'static str,
}

macro_rules! script {
    ($file:literal) => {
        Script {
            sqlite: include_str!(concat!("../../migrations/sqlite/", $file)),
            postgres: include_str!(concat!("../../migrations/postgres/", $file)),
        }
    };
}

const UP: [Script; VERSION as usize] =
    [script!("0001_history/up.sql"), script!("0002_profiles/up.sql")];

const VERSION: u32 = 2;

/// Creates the one table that a target's database needs. It is in no migration.
pub(crate) const CREATE_COMMIT_TABLE: &str = "CREATE TABLE IF NOT EXISTS batch_commit (
    repository_id TEXT NOT NULL,
    launched_at TEXT NOT NULL,
    visit_id BIGINT NOT NULL,
    partition_number INTEGER NOT NULL,
    term BIGINT NOT NULL,
    tenure INTEGER NOT NULL,
    seq BIGINT NOT NULL,
    last_commit TEXT,
    visit_rejects BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (repository_id, launched_at, visit_id, partition_number)
)";

impl Script {
    fn run(&self, connection: &mut Connection) -> QueryResult<()> {
        connection.batch_execute(match connection.backend() {
            Backend::Sqlite => self.sqlite,
            Backend::Postgres => self.postgres,
        })
    }
}

/// Whether a table or view of this name, in any letter case, is or would be the history's own.
pub fn is_own_table(name: &str) -> bool {
    let statements =
        UP.iter().flat_map(|script| script.sqlite.lines()).chain([CREATE_COMMIT_TABLE]);
    let mut tables = statements.filter_map(|line| {
        let rest = line.strip_prefix("CREATE TABLE").or(line.strip_prefix("CREATE VIEW"))?;
        rest.split_whitespace().find(|word| word.starts_with("batch_"))
    });
    tables.any(|table| table.eq_ignore_ascii_case(name))
}

/// The versions of a repository's tables before and after a migration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Migrated {
    /// The version before the migration, or 0 if there was no repository.
    pub from: u32,
    /// The version that this program writes.
    pub to: u32,
}

/// A repository's id and version.
#[derive(Clone)]
pub(crate) struct StoredVersion {
    pub(crate) id: RepositoryId,
    version: u32,
}

impl StoredVersion {
    pub(crate) fn is_current(&self) -> bool {
        self.version == VERSION
    }
}

/// Reads the version without writing, and refuses a repository that is newer than this program.
pub(crate) fn inspect(database: &Database) -> Result<Option<StoredVersion>> {
    if !database.exists() {
        return Ok(None);
    }
    database.read(|connection| {
        stored_version(connection).map_err(|error| Error::from(error).at(database))
    })
}

pub(crate) fn migrate(database: &Database) -> Result<(RepositoryId, Migrated)> {
    if let Some(stored) = inspect(database)?.filter(StoredVersion::is_current) {
        return Ok((stored.id, Migrated { from: VERSION, to: VERSION }));
    }
    database.alter(None, |connection| {
        upgrade(connection).map_err(|error| Error::from(error).at(database))
    })
}

fn upgrade(connection: &mut Connection) -> DbResult<(RepositoryId, Migrated)> {
    limit_idling(connection)?;
    // Another process may have been first to the lock.
    let found = stored_version(connection)?;
    let from = found.as_ref().map_or(0, |stored| stored.version);
    for script in &UP[from as usize..] {
        script.run(connection)?;
    }
    let version = batch_repository::version.eq(VERSION as i32);
    let id = match found {
        Some(stored) => {
            diesel::update(batch_repository::table).set(version).execute(connection)?;
            stored.id
        }
        None => {
            let id = RepositoryId(random());
            let created = batch_repository::created_at.eq(now());
            let row = (batch_repository::id.eq(id.to_string()), version, created);
            diesel::insert_into(batch_repository::table).values(row).execute(connection)?;
            id
        }
    };
    Ok((id, Migrated { from, to: VERSION }))
}

fn stored_version(connection: &mut Connection) -> DbResult<Option<StoredVersion>> {
    if !has_table(connection, "batch_repository")? {
        return Ok(None);
    }
    let (id, version): (String, i32) = batch_repository::table
        .select((batch_repository::id, batch_repository::version))
        .get_result(connection)?;
    let version = u32::try_from(version).map_err(unreadable)?;
    if version > VERSION {
        let message =
            format!("the repository is at version {version}, and this program knows {VERSION}");
        let refusal = Error::refused(Refusal::NewerRepository, message);
        return Err(refusal.with_hint("use a newer batchctl; nothing was changed").into());
    }
    let id = u64::from_str_radix(&id, 16).map_err(unreadable)?;
    Ok(Some(StoredVersion { id: RepositoryId(id), version }))
}

pub(crate) fn has_table(connection: &mut Connection, name: &str) -> DbResult<bool> {
    let catalog = match connection.backend() {
        Backend::Sqlite => "EXISTS (SELECT 1 FROM sqlite_master WHERE name = ",
        // `to_regclass` would answer from a cache that an advisory lock does not refresh.
        Backend::Postgres => {
            "EXISTS (SELECT FROM pg_class WHERE pg_table_is_visible(oid) AND relname = "
        }
    };
    let exists = sql::<Bool>(catalog).bind::<Text, _>(name).sql(")");
    Ok(diesel::select(exists).get_result(connection)?)
}

#[cfg(all(test, feature = "testing"))]
mod tests;
