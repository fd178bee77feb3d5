//! PostgreSQL settings that some of the repository's own transactions make. SQLite needs none.

use diesel::connection::SimpleConnection;

use crate::{Backend, Connection, error::DbResult};

/// Lets the server end this transaction if its process is paused. It has no lease, so no takeover
/// would end it.
pub(crate) fn limit_idling(connection: &mut Connection) -> DbResult<()> {
    set(connection, "SET LOCAL idle_in_transaction_session_timeout = '8s'")
}

/// Leaves the planner only index scans. JIT is off, since the penalty on other plans would trigger
/// it.
const ONLY_INDEXES: &str = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; \
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off; \
    SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL random_page_cost = 1";

/// Forces index scans. With stale statistics, the planner would read a whole table to join a few
/// rows.
pub(crate) fn use_indexes(connection: &mut Connection) -> DbResult<()> {
    set(connection, ONLY_INDEXES)
}

/// Forces index scans, and takes the order from an index too. Statistics know nothing of a visit
/// that has just written a million rows, and the planner would sort all of them for each page.
pub(crate) fn follow_indexes(connection: &mut Connection) -> DbResult<()> {
    set(connection, &format!("{ONLY_INDEXES}; SET LOCAL enable_sort = off"))
}

fn set(connection: &mut Connection, settings: &str) -> DbResult<()> {
    match connection.backend() {
        Backend::Postgres => Ok(connection.batch_execute(settings)?),
        Backend::Sqlite => Ok(()),
    }
}
