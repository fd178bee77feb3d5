//! PostgreSQL settings that some of the repository's own transactions make. SQLite needs none.

use diesel::connection::SimpleConnection;

use crate::{Backend, Connection, fault::Queried};

/// No takeover ends a transaction that has no lease, so the server must, if its process is paused.
pub(crate) fn limit_idling(connection: &mut Connection) -> Queried<()> {
    set(connection, "SET LOCAL idle_in_transaction_session_timeout = '8s'")
}

/// Statistics know nothing of a visit that has just written a million rows, and the planner would
/// then read and sort all of them for each page. The penalty on such plans would also set off JIT.
pub(crate) fn follow_indexes(connection: &mut Connection) -> Queried<()> {
    set(
        connection,
        "SET LOCAL enable_sort = off; SET LOCAL enable_seqscan = off; \
         SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off",
    )
}

fn set(connection: &mut Connection, settings: &str) -> Queried<()> {
    match connection.backend() {
        Backend::Postgres => Ok(connection.batch_execute(settings)?),
        Backend::Sqlite => Ok(()),
    }
}
