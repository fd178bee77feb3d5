//! The queries that read the history's tables. The caller opens the transaction.

pub(crate) mod instance;
pub(crate) mod ledger;
pub(crate) mod manifest;
pub(crate) mod overview;
pub(crate) mod visit;

use batch_core::{Context, InstanceId, Result, ledger::Destination, store::WriterState};

use crate::{Connection, Database, error::DbResult, settings::use_indexes};

/// Rows of a list, each with the cursor that follows it.
pub(crate) type WithCursors<C, T> = DbResult<Vec<(C, T)>>;

impl Database {
    /// [`History::writers_after`](batch_core::store::History::writers_after), asked from within a transaction on this database. If the history
    /// is here too, that takes no second connection, for which a pooler may have no room.
    pub fn writers_after(
        &self,
        cx: &Context,
        connection: &mut Connection,
        destination: &Destination,
        than: InstanceId,
    ) -> Result<Vec<WriterState>> {
        if cx.history.location() != self.location() {
            return cx.history.writers_after(destination, than);
        }
        use_indexes(connection)?;
        Ok(manifest::writers_after(connection, destination, than)?)
    }
}
