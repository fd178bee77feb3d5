//! Telling whether two addresses lead to one database.

use batch_core::{Result, store::History};
use diesel::{
    RunQueryDsl,
    dsl::sql,
    sql_types::{Bool, Text},
};

use super::{Backend, Connection, Database, database_error};

impl Database {
    /// The identity that the server gives this database, which is the same through every address
    /// and role. A SQLite file has none, since its [location](Self::location) has only one
    /// spelling.
    pub fn identity(&self) -> Result<Option<String>> {
        if self.backend() == Backend::Sqlite {
            return Ok(None);
        }
        if let Some(known) = self.pool.server_identity.get() {
            return Ok(Some(known.clone()));
        }
        let identity = self.read(|connection| ask(connection).map_err(database_error))?;
        Ok(Some(self.pool.server_identity.get_or_init(|| identity).clone()))
    }

    /// Whether `history` is in this database, by whatever address each of them is reached.
    pub fn holds(&self, history: &dyn History) -> Result<bool> {
        if self.location() == history.location() {
            return Ok(true);
        }
        let Some(identity) = self.identity()? else { return Ok(false) };
        Ok(history.database_identity()? == Some(identity))
    }
}

/// A physical copy of a cluster has the same identifier, so the port is added to tell more of them apart.
fn ask(connection: &mut Connection) -> diesel::QueryResult<String> {
    let may_ask =
        sql::<Bool>("has_function_privilege('pg_catalog.pg_control_system()', 'EXECUTE')");
    let cluster = if diesel::select(may_ask).get_result(connection)? {
        "(SELECT system_identifier FROM pg_catalog.pg_control_system())"
    } else {
        "extract(epoch FROM pg_catalog.pg_postmaster_start_time())"
    };
    let identity = format!(
        "concat_ws('/', {cluster}, current_setting('port'), \
         (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database()))"
    );
    diesel::select(sql::<Text>(&identity)).get_result(connection)
}
