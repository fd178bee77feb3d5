//! Finding and ending the PostgreSQL backends of runners that must let go of their locks.
//!
//! A paused client keeps its locks, and no server timeout frees them in the middle of a COPY. So each
//! transaction carries a name of its own: `batchctl REPOSITORY INSTANCE TERM EXECUTION RANDOM`.

use batch_core::{Lease, Result};
use diesel::{
    PgConnection,
    dsl::sql,
    prelude::*,
    result::Error::DatabaseError,
    sql_query,
    sql_types::{Array, Text},
};

use super::{database_error, random};

const NOT_PERMITTED: &str = "42501";

/// A name for a new transaction.
pub(super) fn name(lease: Option<&Lease>) -> String {
    let unique = random() as u32;
    match lease {
        Some(lease) => format!("{}{} {} {unique:x}", prefix(lease), lease.term, lease.execution),
        None => format!("batchctl {unique:x}"),
    }
}

fn prefix(lease: &Lease) -> String {
    format!("batchctl {} {} ", lease.repository, lease.instance)
}

/// Ends the other transactions of `lease`'s instance, in its term and earlier ones.
pub(super) fn terminate_up_to(connection: &mut PgConnection, lease: &Lease) -> Result<()> {
    let prefix = prefix(lease);
    let named =
        sql::<Text>("application_name FROM pg_stat_activity WHERE starts_with(application_name, ")
            .bind::<Text, _>(&prefix)
            .sql(")");
    let mut names: Vec<String> = diesel::select(named).load(connection).map_err(database_error)?;
    let term = |name: &str| name.strip_prefix(&prefix)?.split(' ').next()?.parse::<i64>().ok();
    names.retain(|name| term(name).is_some_and(|term| term <= lease.term.0));
    if names.is_empty() { Ok(()) } else { terminate(connection, &names) }
}

/// Ends the other transactions with these names. One of a role that we may not signal is left alone,
/// and whoever needs its locks then times out.
pub(super) fn terminate(connection: &mut PgConnection, names: &[String]) -> Result<()> {
    let terminate = sql_query(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
         WHERE application_name = ANY($1) AND datname = current_database() \
         AND pid <> pg_backend_pid()",
    );
    let terminate = terminate.bind::<Array<Text>, _>(names);
    match connection.transaction(|connection| terminate.execute(connection)) {
        Err(DatabaseError(_, information))
            if information.sqlstate().is_some_and(|code| code.as_str() == NOT_PERMITTED) =>
        {
            Ok(())
        }
        result => result.map(drop).map_err(database_error),
    }
}
