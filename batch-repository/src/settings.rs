//! PostgreSQL settings that some of the repository's own transactions make. SQLite needs none.

use diesel::connection::SimpleConnection;

use crate::{Backend, Connection, error::DbResult};

/// No takeover ends a transaction that has no lease, so the server must, if its process is paused.
pub(crate) fn limit_idling(connection: &mut Connection) -> DbResult<()> {
    set(connection, "SET LOCAL idle_in_transaction_session_timeout = '8s'")
}

/// Leaves the planner nothing but to look rows up. Its penalty on other plans would set off JIT.
const ONLY_INDEXES: &str = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; \
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off; \
    SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL random_page_cost = 1";

/// With stale statistics, the planner would read a whole table to join an instance's few rows.
pub(crate) fn use_indexes(connection: &mut Connection) -> DbResult<()> {
    set(connection, ONLY_INDEXES)
}

/// Takes the order from an index too. Statistics know nothing of a visit that has just written a
/// million rows, and the planner would read and sort all of them for each page.
pub(crate) fn follow_indexes(connection: &mut Connection) -> DbResult<()> {
    set(connection, &format!("{ONLY_INDEXES}; SET LOCAL enable_sort = off"))
}

fn set(connection: &mut Connection, settings: &str) -> DbResult<()> {
    match connection.backend() {
        Backend::Postgres => Ok(connection.batch_execute(settings)?),
        Backend::Sqlite => Ok(()),
    }
}
