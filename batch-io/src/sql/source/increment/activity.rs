//! What a source's database says of the present: its time, and its open transactions.

use std::{
    thread,
    time::{Duration, Instant},
};

use batch_core::{Context, Result};
use batch_repository::{Backend, Connection, Database};

use super::level::Clock;
use crate::{Cell, sql::dialect::Query};

const LONGEST_PAUSE: Duration = Duration::from_millis(250);

const SQLITE_CLOCK: &str = "SELECT CAST(strftime('%s', 'now') AS INTEGER) * 1000000 \
    + CAST(substr(strftime('%f', 'now'), 4) AS INTEGER) * 1000 + 999, \
    strftime('%s', 'now', 'localtime') - strftime('%s', 'now')";

/// Our own transactions are in UTC, and `reset_val` is the time zone that other sessions start with.
const POSTGRES_CLOCK: &str = "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::int8, \
    extract(epoch FROM (now() AT TIME ZONE reset_val) - (now() AT TIME ZONE 'UTC'))::int8 \
    FROM pg_catalog.pg_settings WHERE name = 'TimeZone'";

/// Every transaction locks its virtual id from its start, which is the time that `now()` gives it
/// even if it writes much later. Any role may read these columns. Autovacuum has no user.
const RUNNING: &str = "SELECT l.virtualxid, 'process ' || l.pid \
    FROM pg_catalog.pg_locks l JOIN pg_catalog.pg_stat_activity a ON a.pid = l.pid \
    WHERE l.locktype = 'virtualxid' AND l.virtualxid = l.virtualtransaction \
    AND l.pid <> pg_backend_pid() AND a.datname = current_database() AND a.usesysid IS NOT NULL";

const PREPARED: &str = "SELECT transaction::text, 'prepared transaction ' || quote_literal(gid) \
    FROM pg_catalog.pg_prepared_xacts WHERE database = current_database()";

/// The time at the source.
pub(super) fn clock(connection: &mut Connection, backend: Backend) -> Result<Clock> {
    let sql = if backend == Backend::Postgres { POSTGRES_CLOCK } else { SQLITE_CLOCK };
    match pairs(connection, sql)?[..] {
        [(Cell::Integer(utc), Cell::Integer(offset))] => Ok(Clock::new(utc, offset)),
        _ => Err(batch_core::Error::failed("the source's database does not tell its time")),
    }
}

/// Waits until the transactions that are open in a PostgreSQL database have ended. If the step's
/// retry time passes first, it names one that is still open.
pub(super) fn await_open_transactions(cx: &Context, database: &Database) -> Result<Option<String>> {
    let began = Instant::now();
    // Prepared transactions come second, since a running one may yet become one of them.
    for sql in [RUNNING, PREPARED] {
        let list = || database.read(|connection| pairs(connection, sql));
        let (mut open, mut pause) = (list()?, Duration::from_millis(2));
        while let Some((_, owner)) = open.first() {
            if began.elapsed() > cx.retry_for {
                return Ok(Some(owner.to_string()));
            }
            cx.stop.check()?;
            thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
            let still_open = list()?;
            open.retain(|transaction| still_open.contains(transaction));
        }
    }
    Ok(None)
}

/// The rows of a query that has two columns.
fn pairs(connection: &mut Connection, sql: &str) -> Result<Vec<(Cell<'static>, Cell<'static>)>> {
    let mut rows = Vec::new();
    Query::prepare(connection, sql, &[])?.run(connection, |page| {
        let pair = |row| (page.cell(row, 0).to_owned(), page.cell(row, 1).to_owned());
        rows.extend((0..page.len()).map(pair));
        Ok(())
    })?;
    Ok(rows)
}
