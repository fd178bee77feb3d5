//! What every run did with one key.

use batch_core::Result;
use batch_io::{TableLedger, TraceEntry, TraceGap};

use super::Wording;
use crate::app::App;

/// The history of one key of a table.
#[derive(Debug, Default)]
pub struct KeyTrace {
    /// What each run did with the key, oldest first.
    pub entries: Vec<TraceEntry>,
    /// The reasons why the entries may be incomplete.
    pub gaps: Vec<TraceGap>,
}

impl KeyTrace {
    /// Traces `key`, which has a value for each column of the table's key, in that key's order.
    pub fn read(app: &App, table: &str, key: &[String], wording: &Wording) -> Result<Self> {
        let Some(history) = app.repository()? else { return Ok(Self::default()) };
        let ledger = TableLedger::resolve(&history, &app.database, table)?;
        let mut entries = ledger.trace(key)?;
        wording.texts(entries.iter_mut().flat_map(|entry| &mut entry.reason));
        Ok(Self { entries, gaps: ledger.gaps(key)? })
    }
}
