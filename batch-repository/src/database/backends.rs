//! Finding and terminating the PostgreSQL backends of runners that have lost their lease.
//!
//! A paused client keeps its locks, and no server timeout frees them in the middle of a COPY. So
//! each transaction has a unique name: `batchctl REPOSITORY INSTANCE TERM
//! HELPER.PARTITION.PARTITION_TERM.VISIT RANDOM`. The owner is helper 0, and a lease that has taken
//! no partition has 0 in the next three places.

use batch_core::{
    HelperId, Result, Term, VisitId,
    store::{Lease, PartitionTerm},
};
use diesel::{
    PgConnection,
    dsl::sql,
    prelude::*,
    sql_query,
    sql_types::{Array, Text},
};

use super::{database_error, error::has_sqlstate, random};

const NOT_PERMITTED: &str = "42501";

/// The server truncates a longer name, which we could then not find.
const LONGEST_NAME: usize = 63;

/// A name for a new transaction.
pub(super) fn name(lease: Option<&Lease>) -> String {
    let unique = random() as u32;
    let Some(lease) = lease else { return format!("batchctl {unique:x}") };
    let helper = lease.helper.map_or(0, |helper| helper.0);
    let (partition, partition_term, visit) = match lease.visit {
        Some(visit) if lease.partition_term.is_taken() => {
            (lease.partition, lease.partition_term.0, visit.0)
        }
        _ => (0, 0, 0),
    };
    let (prefix, term) = (prefix(lease), lease.term);
    let mut name =
        format!("{prefix}{term} {helper}.{partition}.{partition_term}.{visit} {unique:x}");
    name.truncate(LONGEST_NAME);
    name
}

/// Parses the part of a transaction's name that follows the prefix, into the lease that it runs
/// under. The name does not tell the execution, which is left as `ours` has it.
fn holder(name: &str, ours: &Lease) -> Option<Lease> {
    let mut words = name.split(' ');
    let term = Term(words.next()?.parse().ok()?);
    let mut numbers = words.next()?.split('.').map(|number| number.parse::<i64>().ok());
    let mut next = || numbers.next().flatten();
    let helper = Some(HelperId(next()?)).filter(|helper| helper.0 != 0);
    let (partition, partition_term) = (next()? as u32, PartitionTerm(next()? as i32));
    // A paused runner of version 0.1 names no visit, and is ended because of its term.
    let visit = next().filter(|_| partition_term.is_taken()).map(VisitId);
    Some(Lease { term, helper, visit, partition, partition_term, ..*ours })
}

fn prefix(lease: &Lease) -> String {
    format!("batchctl {} {} ", lease.repository, lease.instance)
}

/// Ends the other transactions of `lease`'s instance whose holder `should_end` selects.
pub(super) fn evict(
    connection: &mut PgConnection,
    lease: &Lease,
    should_end: &dyn Fn(&Lease) -> bool,
) -> Result<()> {
    let prefix = prefix(lease);
    let named =
        sql::<Text>("application_name FROM pg_stat_activity WHERE starts_with(application_name, ")
            .bind::<Text, _>(&prefix)
            .sql(")");
    let mut names: Vec<String> = diesel::select(named).load(connection).map_err(database_error)?;
    names.retain(|name| {
        let holder = name.strip_prefix(&prefix).and_then(|rest| holder(rest, lease));
        holder.is_some_and(|holder| should_end(&holder))
    });
    if names.is_empty() { Ok(()) } else { terminate(connection, &names) }
}

/// Ends the other transactions with these names. If we may not signal a transaction's role, it is
/// left alone, and whoever needs its locks times out.
pub(super) fn terminate(connection: &mut PgConnection, names: &[String]) -> Result<()> {
    let terminate = sql_query(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
         WHERE application_name = ANY($1) AND datname = current_database() \
         AND pid <> pg_backend_pid()",
    );
    let terminate = terminate.bind::<Array<Text>, _>(names);
    let terminated = connection.transaction(|connection| terminate.execute(connection));
    match terminated.map_err(database_error) {
        Err(error) if has_sqlstate(&error, NOT_PERMITTED) => Ok(()),
        result => result.map(drop),
    }
}
