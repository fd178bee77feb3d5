//! A folder, a database and a launcher, for jobs of one step.

use std::{fs, path::PathBuf};

use batch_core::{InstanceId, Limit, Source, Target};
use batch_flow::{Job, Launch, LaunchError, Launcher, Report, Step};
use batch_io::{Csv, Ledger, ReadOptions, RecordState, Records, Row, TableTarget, Tables};
use batch_repository::TestDatabase;
use tempfile::TempDir;

pub(crate) struct Workshop {
    pub(crate) db: TestDatabase,
    pub(crate) launch: Launch,
    folder: TempDir,
}

impl Workshop {
    pub(crate) fn sqlite() -> Self {
        Self::on(TestDatabase::sqlite())
    }

    pub(crate) fn each(test: impl Fn(Self)) {
        [Some(TestDatabase::sqlite()), TestDatabase::postgres()]
            .into_iter()
            .flatten()
            .map(Self::on)
            .for_each(test);
    }

    pub(crate) fn either(wants_postgres: bool) -> Self {
        Self::on(
            wants_postgres
                .then(TestDatabase::postgres)
                .flatten()
                .unwrap_or_else(TestDatabase::sqlite),
        )
    }

    fn on(db: TestDatabase) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            db,
            launch: Launch { work_dir: Some(folder.path().join("work")), ..Launch::default() },
            folder,
        }
    }

    pub(crate) fn chunks_of(mut self, records: usize) -> Self {
        self.launch.chunk_size = Some(records);
        self
    }

    pub(crate) fn tolerant(mut self) -> Self {
        self.launch.max_rejects = Some(Limit::Count(u64::MAX));
        self
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn csv(&self, bytes: impl AsRef<[u8]>) -> Records {
        Csv::<Row>::from_path(self.write("in.csv", bytes))
    }

    /// The table `t`, by the key `id`.
    pub(crate) fn table(&self) -> TableTarget {
        self.db.database().upsert("t").key(["id"]).create()
    }

    pub(crate) fn launcher(&self) -> Launcher {
        Launcher::new(self.db.database().repository())
    }

    pub(crate) fn run<S: Source + 'static>(
        &self,
        source: S,
        target: impl Target<S::Item> + 'static,
    ) -> Result<Report, LaunchError> {
        self.launcher().launch(&job(source, target), &self.launch)
    }

    /// Loads the text into `t`, and gives the rows.
    pub(crate) fn load(
        &self,
        bytes: impl AsRef<[u8]>,
        options: ReadOptions,
    ) -> Result<Vec<String>, String> {
        self.run(self.csv(bytes).with_options(options), self.table()).map_err(said)?;
        Ok(self.rows("SELECT * FROM t ORDER BY id"))
    }

    pub(crate) fn rows(&self, sql: &str) -> Vec<String> {
        let joined = |row: Vec<Option<String>>| {
            row.iter().map(|cell| cell.as_deref().unwrap_or("∅")).collect::<Vec<_>>().join("|")
        };
        self.db.rows(sql).into_iter().map(joined).collect()
    }

    pub(crate) fn ledger<T>(&self, instance: i64, look: impl FnOnce(Ledger<'_>) -> T) -> T {
        look(Ledger::open(&self.db.database().repository(), InstanceId(instance), None).unwrap())
    }

    pub(crate) fn keys(&self, state: RecordState) -> Vec<String> {
        self.ledger(1, |ledger| {
            ledger.keys(state).unwrap().map(|key| key.unwrap().join(",")).collect()
        })
    }

    pub(crate) fn rejects(&self) -> Vec<String> {
        self.ledger(1, |ledger| {
            ledger.rejects().unwrap().map(|stored| stored.unwrap().reject.to_string()).collect()
        })
    }
}

pub(crate) fn job<S: Source + 'static>(source: S, target: impl Target<S::Item> + 'static) -> Job {
    Job::builder("job").start(Step::chunk("step").read(source).write(target)).build().unwrap()
}

/// The message and the hint.
pub(crate) fn said(error: LaunchError) -> String {
    let report = error.error();
    format!("{} / {}", report.message, report.hint.as_deref().unwrap_or_default())
}

/// The default options, with some changed.
pub(crate) fn reading(change: impl FnOnce(&mut ReadOptions)) -> ReadOptions {
    changed(ReadOptions::default(), change)
}

pub(crate) fn changed(
    mut options: ReadOptions,
    change: impl FnOnce(&mut ReadOptions),
) -> ReadOptions {
    change(&mut options);
    options
}
