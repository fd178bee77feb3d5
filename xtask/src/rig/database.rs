//! A database, reached through its own shell and so through none of the product's code.

use std::{
    fmt,
    io::{Seek, Write},
    path::PathBuf,
    process::Command,
};

use crate::{Result, command::output, postgres::Installation};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Engine {
    Postgres,
    Sqlite,
}

impl Engine {
    pub(crate) const BOTH: [Self; 2] = [Self::Postgres, Self::Sqlite];
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Postgres => "postgres",
            Self::Sqlite => "sqlite",
        })
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Database {
    Postgres { psql: PathBuf, port: u16, name: String },
    Sqlite(PathBuf),
}

impl Database {
    pub(crate) fn postgres(installation: &Installation, port: u16, name: &str) -> Self {
        Self::Postgres { psql: installation.program("psql"), port, name: name.to_owned() }
    }

    pub(crate) fn engine(&self) -> Engine {
        match self {
            Self::Postgres { .. } => Engine::Postgres,
            Self::Sqlite(_) => Engine::Sqlite,
        }
    }

    /// The same database, through a proxy on that port.
    pub(crate) fn through(&self, proxy: u16) -> Self {
        let mut database = self.clone();
        if let Self::Postgres { port, .. } = &mut database {
            *port = proxy;
        }
        database
    }

    /// Its URL or path.
    pub(crate) fn location(&self) -> String {
        match self {
            Self::Postgres { port, name, .. } => {
                format!("postgres://postgres@127.0.0.1:{port}/{name}")
            }
            Self::Sqlite(path) => path.display().to_string(),
        }
    }

    /// `psql` or `sqlite3`, which runs its standard input and stops at the first error.
    pub(crate) fn shell(&self) -> Command {
        let (program, options) = match self {
            Self::Postgres { psql, .. } => (psql.clone(), "-X -q -A -t -v ON_ERROR_STOP=1"),
            Self::Sqlite(_) => ("sqlite3".into(), "-batch -bail -init /dev/null"),
        };
        let mut shell = Command::new(program);
        shell.args(options.split(' '));
        match self.engine() {
            Engine::Postgres => shell.env("PGOPTIONS", "-c synchronous_commit=on"),
            Engine::Sqlite => shell.args(["-cmd", ".timeout 20000"]),
        };
        shell.arg(self.location());
        shell
    }

    /// Runs a script, and gives its rows, with `|` between values.
    pub(crate) fn sql(&self, script: &str) -> Result<String> {
        let mut file = tempfile::tempfile()?;
        file.write_all(script.as_bytes())?;
        file.rewind()?;
        output(self.shell().stdin(file))
    }

    /// How many records the repository here has recorded as read. None before it has its tables.
    pub(crate) fn records_read(&self) -> Option<u64> {
        self.sql("SELECT sum(read_count) FROM batch_progress;").ok()?.parse().ok()
    }
}
