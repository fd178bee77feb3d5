//! Throwaway databases for tests.

use diesel::{connection::SimpleConnection, prelude::*};

use crate::{Connection, Database, database_error, lock_file::LockFile};

/// An empty database that is removed when this is dropped. Its methods panic on any error.
pub struct TestDatabase {
    database: Database,
    url: String,
    _home: Box<dyn Send + Sync>,
}

impl TestDatabase {
    /// A SQLite file, not yet created, in a temporary folder.
    #[cfg(feature = "sqlite")]
    pub fn sqlite() -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        Self::new(folder.path().join("batch.db").to_string_lossy().into_owned(), folder)
    }

    /// A new database on the server that `BATCH_TEST_POSTGRES` names. Without that variable, says
    /// on standard error that PostgreSQL is left out.
    #[cfg(feature = "postgres")]
    pub fn postgres() -> Option<Self> {
        let Some(server) = std::env::var("BATCH_TEST_POSTGRES").ok().filter(|url| !url.is_empty())
        else {
            static SAID: std::sync::Once = std::sync::Once::new();
            SAID.call_once(|| {
                // `eprintln!` would be captured, and shown only for a test that fails.
                let note = b"SKIPPED: tests on PostgreSQL, since BATCH_TEST_POSTGRES is not set\n";
                let _ = std::io::Write::write_all(&mut std::io::stderr(), note);
            });
            return None;
        };
        let home = server::Hosted::create(server);
        Some(Self::new(home.url(), home))
    }

    /// Runs `test` on a new database of each kind that is available.
    pub fn each(mut test: impl FnMut(&Self)) {
        let mut run = |database: Self| {
            eprintln!("on {}", database.database);
            test(&database);
        };
        #[cfg(feature = "sqlite")]
        run(Self::sqlite());
        #[cfg(feature = "postgres")]
        Self::postgres().map(&mut run);
    }

    fn new(url: String, home: impl Send + Sync + 'static) -> Self {
        let database = Database::new(&url).expect("a valid location");
        Self { database, url, _home: Box::new(home) }
    }

    /// A handle to the database.
    pub fn database(&self) -> Database {
        self.database.clone()
    }

    /// The database's path or URL, with any password.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Runs statements, in one transaction.
    #[track_caller]
    pub fn execute(&self, sql: &str) {
        let run = |connection: &mut Connection| connection.batch_execute(sql);
        let done = self.database.write(None, |connection| run(connection).map_err(database_error));
        if let Err(error) = done {
            panic!("{sql}: {error}");
        }
    }

    /// The rows of a query, with each value as the database spells it.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        let rows = self.database.read(|connection| {
            let rows = match connection {
                #[cfg(feature = "sqlite")]
                Connection::Sqlite(connection) => sqlite_rows(connection, sql),
                #[cfg(feature = "postgres")]
                Connection::Postgres(connection) => server::rows(connection, sql),
            };
            rows.map_err(database_error)
        });
        match rows {
            Ok(rows) => rows,
            Err(error) => panic!("{sql}: {error}"),
        }
    }
}

/// Runs that a test has left open have lock files outside the database.
impl Drop for TestDatabase {
    fn drop(&mut self) {
        use crate::schema::batch_execution::{lock_file, table};
        let stored = self.database.read(|connection| {
            table.select(lock_file).load::<Option<String>>(connection).map_err(database_error)
        });
        for stored in stored.unwrap_or_default() {
            LockFile::find(&self.database, stored.as_deref()).inspect(LockFile::remove);
        }
    }
}

type Rows = QueryResult<Vec<Vec<Option<String>>>>;

#[cfg(feature = "sqlite")]
fn sqlite_rows(connection: &mut SqliteConnection, sql: &str) -> Rows {
    use diesel::row::{Field, Row};
    let rows = diesel::connection::LoadConnection::load(connection, diesel::sql_query(sql))?;
    rows.map(|row| {
        let row = row?;
        let text = |index| Some(row.get(index)?.value()?.read_text().to_owned());
        Ok((0..row.field_count()).map(text).collect())
    })
    .collect()
}

#[cfg(feature = "postgres")]
mod server {
    use diesel::{connection::SimpleConnection, dsl::sql, prelude::*, sql_types::Text};

    /// A database of our own on a shared server.
    pub(super) struct Hosted {
        server: String,
        name: String,
    }

    impl Hosted {
        pub(super) fn create(server: String) -> Self {
            let name = format!("batch_test_{:016x}", crate::database::random());
            let hosted = Self { server, name };
            let create = format!("CREATE DATABASE {} TEMPLATE template0", hosted.name);
            hosted.run(&create).expect("a new database on BATCH_TEST_POSTGRES");
            hosted
        }

        pub(super) fn url(&self) -> String {
            let (address, query) =
                self.server.split_at(self.server.find('?').unwrap_or(self.server.len()));
            let host: Vec<_> = address.split('/').take(3).collect();
            format!("{}/{}{query}", host.join("/"), self.name)
        }

        fn run(&self, statement: &str) -> Result<(), batch_core::BoxError> {
            Ok(PgConnection::establish(&self.server)?.batch_execute(statement)?)
        }
    }

    impl Drop for Hosted {
        fn drop(&mut self) {
            let _ = self.run(&format!("DROP DATABASE {} WITH (FORCE)", self.name));
        }
    }

    /// Diesel asks for binary results, so the server is made to spell each row as a record.
    pub(super) fn rows(connection: &mut PgConnection, query: &str) -> super::Rows {
        let query = query.trim().trim_end_matches(';');
        let records = format!("whole_row::text FROM ({query}\n) whole_row");
        let records: Vec<String> = diesel::select(sql::<Text>(&records)).load(connection)?;
        Ok(records.iter().map(|record| fields(&record[1..record.len() - 1])).collect())
    }

    fn fields(record: &str) -> Vec<Option<String>> {
        let (mut fields, mut field, mut quoted) = (Vec::new(), None::<String>, false);
        let mut letters = record.chars().peekable();
        while let Some(letter) = letters.next() {
            match letter {
                ',' if !quoted => fields.push(field.take()),
                '"' | '\\' if quoted && letters.next_if_eq(&letter).is_some() => {
                    field.get_or_insert_default().push(letter);
                }
                '"' => {
                    quoted = !quoted;
                    field.get_or_insert_default();
                }
                _ => field.get_or_insert_default().push(letter),
            }
        }
        fields.push(field);
        fields
    }
}
