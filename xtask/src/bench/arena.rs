//! Gives every run the same start: a copy of the workload's database, and nothing left to flush.

use std::{
    fs,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::{
    delay,
    entrant::{Entrant, Trial},
    measure::{Sample, measure},
    shell::{EXPORTED, EXPORTED_PARQUET, fill, fingerprint},
    workloads::{Product, Start, Workload},
};
use crate::{
    Result,
    command::output,
    postgres::{Installation, Server},
    rig::{self, Database, Engine},
};

/// Commits stay durable, as they are by default.
pub(super) const SETTINGS: [(&str, &str); 2] = [("shared_buffers", "1GB"), ("max_wal_size", "8GB")];

/// A copy starts with cold buffers, where a database in use has warm ones.
const WARM_UP: &str = "CREATE EXTENSION pg_prewarm;
    SELECT pg_prewarm(oid) FROM pg_class WHERE relname IN ('t', 't_pkey', 'source', 'source_pkey')";

pub(super) struct Arena {
    batchctl: PathBuf,
    installation: Installation,
    server: Server,
    folder: TempDir,
}

impl Arena {
    pub(super) fn open() -> Result<Self> {
        let installation = Installation::find().ok_or("PostgreSQL's server is not installed")?;
        let batchctl = rig::batchctl()?;
        let server = Server::start(&installation, &SETTINGS)?;
        let folder = tempfile::Builder::new().prefix("batchctl-bench-").tempdir()?;
        Ok(Self { batchctl, installation, server, folder })
    }

    /// Makes the database that each run of the workload gets a copy of.
    pub(super) fn set_up(&self, workload: &Workload) -> Result<()> {
        let (database, folder) = &self.fresh(workload.engine, "start", "template0")?;
        if !matches!(workload.start, Start::NoTable) {
            database.sql(&workload.input.shape.create(workload.engine))?;
        }
        match &workload.start {
            Start::NoTable | Start::EmptyTable => Ok(()),
            Start::Rows(input) => fill(database, &input.files()?[0]),
            Start::SourceTable(input) => {
                fill(database, &input.files()?[0])?;
                let copy = "CREATE TABLE source (LIKE t INCLUDING ALL); INSERT INTO source TABLE t;
                    TRUNCATE t; VACUUM (FREEZE, ANALYZE) source;";
                database.sql(copy).map(drop)
            }
            Start::History(inputs) => inputs.iter().try_for_each(|&input| {
                let trial = Trial { batchctl: &self.batchctl, database, folder, input };
                output(&mut trial.load(&input.files()?, "")?).map(drop)
            }),
        }
    }

    /// Times an entrant, and gives the fingerprint of the rows that it left.
    pub(super) fn run(&self, workload: &Workload, entrant: &Entrant) -> Result<(Sample, String)> {
        let (database, folder) = &self.fresh(workload.engine, "trial", "start")?;
        match workload.engine {
            Engine::Postgres => drop(database.sql(WARM_UP)?),
            Engine::Sqlite => copy_files(&self.folder.path().join("start"), folder)?,
        }
        let proxy =
            workload.round_trip.map(|it| delay::proxy(self.server.port(), it)).transpose()?;
        let reached = proxy.as_ref().map_or(database.clone(), |it| database.through(it.port()));
        let input = entrant.input.unwrap_or(workload.input);
        let trial = Trial { batchctl: &self.batchctl, database: &reached, folder, input };
        let command = (entrant.prepare)(&trial)?;

        self.server.sql("postgres", "CHECKPOINT")?;
        rustix::fs::sync();
        let sample = measure(&command, folder)?;

        match workload.product {
            Product::Table => {}
            Product::Csv => fill(database, &folder.join(EXPORTED))?,
            Product::Parquet => {
                database.sql("DELETE FROM t;")?;
                output(&mut trial.load(&[folder.join(EXPORTED_PARQUET)], "")?)?;
            }
        }
        Ok((sample, fingerprint(database, input.shape)?))
    }

    /// An empty folder, and a database, in place of the last ones of that name.
    fn fresh(&self, engine: Engine, name: &str, template: &str) -> Result<(Database, PathBuf)> {
        let folder = self.folder.path().join(name);
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir(&folder)?;
        // Also on SQLite's turn, or autovacuum would be at work on the last run's table.
        self.server.sql("postgres", "DROP DATABASE IF EXISTS trial (FORCE)")?;
        self.server.sql("postgres", &format!("DROP DATABASE IF EXISTS {name} (FORCE)"))?;
        if engine == Engine::Sqlite {
            return Ok((Database::Sqlite(folder.join("bench.db")), folder));
        }
        self.server.sql("postgres", &format!("CREATE DATABASE {name} TEMPLATE {template}"))?;
        Ok((Database::postgres(&self.installation, self.server.port(), name), folder))
    }
}

fn copy_files(from: &Path, to: &Path) -> Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            fs::copy(entry.path(), to.join(entry.file_name()))?;
        }
    }
    Ok(())
}
