//! Keeping what a user's SQL does to its session away from the history and from later steps.

use std::sync::Arc;

use batch_core::Result;

use super::{Connection, Database};

/// The part that a user's own SQL plays in a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UserSql {
    /// The SQL writes chunks. Constraints are checked at once, so that a bad record can be found.
    Writer,
    /// The SQL is a whole step. As in the database's shell, deferred constraints are checked at the
    /// end, and values are read and written as text in the server's own formats.
    Task,
}

impl Database {
    /// Returns a handle to the same database, for one step that runs a user's SQL.
    ///
    /// The step gets connections of its own, which close when the result is dropped. On PostgreSQL,
    /// [`Self::commit`] also takes back the settings, the role and the temporary tables that the SQL
    /// has left, before it writes the history. A pooler would pass them on to other clients.
    #[must_use]
    pub fn for_user_sql(&self, user_sql: UserSql) -> Self {
        Self { idle: Arc::default(), user_sql: Some(user_sql), ..self.clone() }
    }

    /// Runs the part of a transaction that writes the data, and undoes any changes that a user's
    /// SQL has made to the session.
    pub(crate) fn isolate_user_sql<T>(
        &self,
        connection: &mut Connection,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        if self.user_sql.is_none() {
            return work(connection);
        }
        #[cfg(feature = "postgres")]
        let settings = match connection {
            Connection::Postgres(connection) => super::postgres::save_settings(connection)?,
            #[cfg(feature = "sqlite")]
            Connection::Sqlite(_) => String::new(),
        };
        let value = work(connection)?;
        connection.check_open()?;
        match connection {
            #[cfg(feature = "postgres")]
            Connection::Postgres(connection) => {
                super::postgres::restore_session(connection, &settings)?;
            }
            #[cfg(feature = "sqlite")]
            Connection::Sqlite(connection) => {
                // A writer's later chunks lock whatever it has attached, even if they only read it.
                if self.user_sql == Some(UserSql::Task) {
                    super::sqlite::check_one_file_written(connection)?;
                }
            }
        }
        Ok(value)
    }
}
