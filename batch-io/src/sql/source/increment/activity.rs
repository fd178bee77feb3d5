//! What a source's database says of the present: its time, and its open transactions.

use std::{
    thread,
    time::{Duration, Instant},
};

use batch_core::{Context, Error, Result};
use batch_repository::{Connection, Database};

use super::level::Clock;
use crate::sql::dialect::{self, integer, select};

const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// The time at the source.
pub(super) fn clock(connection: &mut Connection) -> Result<Clock> {
    let now = select(connection, dialect::of(connection).clock_query(), &[])?;
    Ok(Clock::new(integer(&now, 0, 0), integer(&now, 0, 1)))
}

/// Waits until the transactions that are open in a database have ended. If the step's
/// retry time passes first, it names one that is still open.
pub(super) fn await_open_transactions(cx: &Context, database: &Database) -> Result<Option<String>> {
    let began = Instant::now();
    for sql in dialect::for_backend(database.backend()).open_transaction_queries() {
        let list = || {
            let rows = database.read(|connection| select(connection, sql, &[]))?;
            let id_and_owner = |row| (rows.cell(row, 0).to_string(), rows.cell(row, 1).to_string());
            Ok::<Vec<_>, Error>((0..rows.len()).map(id_and_owner).collect())
        };
        let (mut open, mut pause) = (list()?, Duration::from_millis(2));
        while let Some((_, owner)) = open.first() {
            if began.elapsed() > cx.retry_for {
                return Ok(Some(owner.clone()));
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
