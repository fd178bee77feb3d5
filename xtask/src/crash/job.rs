//! A schedule's job on disk and in its databases, and ways to look at it.

use std::{
    fs,
    path::{Path, PathBuf},
    slice::Chunks,
    sync::OnceLock,
};

use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::{
    model::{self, FOREIGN, HEADER, Record},
    schedule::{Schedule, Source, Target},
    site::{DATABASES, Site},
    tripwire::Tripwire,
};
use crate::{
    Result,
    command::output,
    rig::{Database, Engine, operate},
};

pub(super) struct Job<'a> {
    pub(super) schedule: &'a Schedule,
    pub(super) input: Vec<Record>,
    /// The target's rows at the start.
    pub(super) before: Vec<Record>,
    pub(super) repository: Database,
    /// Holds the source table `s` and the target table `t`.
    pub(super) data: Database,
    pub(super) tripwire: Tripwire,
    pub(super) batchctl: &'a Path,
    pub(super) folder: TempDir,
    /// The instance that launches are now to undo.
    pub(super) undone: OnceLock<u64>,
}

impl<'a> Job<'a> {
    pub(super) fn set_up(schedule: &'a Schedule, site: &Site, batchctl: &'a Path) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("batchctl-crash-").tempdir()?;
        let database = |engine, name| match engine {
            Engine::Postgres => site.emptied(name),
            Engine::Sqlite => Ok(Database::Sqlite(folder.path().join(format!("{name}.db")))),
        };
        let repository = database(schedule.repository, DATABASES[0])?;
        let data = schedule.elsewhere.map(|engine| database(engine, DATABASES[1])).transpose()?;
        let data = data.unwrap_or(repository.clone());
        let ((input, before), tripwire) = (model::records(schedule), Tripwire::start(site.port())?);
        let job = Self {
            schedule,
            input,
            before,
            repository,
            data,
            tripwire,
            batchctl,
            folder,
            undone: OnceLock::new(),
        };
        if schedule.source.is_database() {
            job.create_table("s", "", &job.input)?;
        } else {
            job.write_files("input", &job.input)?;
        }
        if matches!(schedule.target, Target::EmptyTable | Target::FilledTable(_)) {
            job.create_table("t", "CHECK (units >= 0)", &job.before)?;
        }
        Ok(job)
    }

    fn create_table(&self, name: &str, check: &str, rows: &[Record]) -> Result<()> {
        let key = if self.schedule.is_keyed() { "PRIMARY KEY" } else { "" };
        let mut script = format!(
            "BEGIN; CREATE TABLE {name} (id integer {key}, units integer NOT NULL {check}, memo text);\n"
        );
        for rows in rows.chunks(500) {
            let values: Vec<_> = rows.iter().map(Record::sql).collect();
            script += &format!("INSERT INTO {name} VALUES {};\n", values.join(", "));
        }
        self.data.sql(&(script + "COMMIT;")).map(drop)
    }

    /// The records of each input file.
    pub(super) fn parts<'r>(&self, records: &'r [Record]) -> Chunks<'r, Record> {
        let files = if self.schedule.source == Source::SeveralFiles { 3 } else { 1 };
        records.chunks(records.len().div_ceil(files))
    }

    pub(super) fn files(&self, stem: &str) -> Vec<PathBuf> {
        let path = |n| self.folder.path().join(format!("{stem}-{n}.csv"));
        (0..self.parts(&self.input).len()).map(path).collect()
    }

    pub(super) fn write_files(&self, stem: &str, records: &[Record]) -> Result<()> {
        for (path, part) in self.files(stem).into_iter().zip(self.parts(records)) {
            fs::write(path, csv(part))?;
        }
        Ok(())
    }

    /// The input, with other units.
    pub(super) fn foreign_input(&self) -> Vec<Record> {
        self.input.iter().map(Record::foreign).collect()
    }

    pub(super) fn rewrite_input(&self) -> Result<()> {
        self.put_input(&self.foreign_input(), FOREIGN)
    }

    pub(super) fn restore_input(&self) -> Result<()> {
        self.put_input(&self.input, -FOREIGN)
    }

    fn put_input(&self, records: &[Record], difference: i64) -> Result<()> {
        if !self.schedule.source.is_database() {
            return self.write_files("input", records);
        }
        self.data
            .sql(&format!("UPDATE s SET units = units + {difference} WHERE units > 0"))
            .map(drop)
    }

    /// The file that the job writes and all that it should hold, if its target is a file.
    pub(super) fn output(&self) -> Option<(PathBuf, String)> {
        let (name, content) = match self.schedule.target {
            Target::Csv => ("out/t.csv", csv(&self.input)),
            Target::JsonLines => {
                ("out/t.jsonl", self.input.iter().map(Record::json_line).collect())
            }
            _ => return None,
        };
        Some((self.folder.path().join(name), content))
    }

    /// What a command that only looks prints. `words` is split at spaces.
    pub(super) fn look(&self, words: &str) -> Result<String> {
        output(operate(self.batchctl, self.folder.path(), &self.repository).args(words.split(' ')))
    }

    pub(super) fn json<T: DeserializeOwned>(&self, words: &str) -> Result<T> {
        serde_json::from_str(&self.look(&format!("{words} --json"))?)
            .map_err(|error| format!("`{words}` prints other JSON than expected: {error}").into())
    }

    pub(super) fn table(&self) -> Result<Vec<Record>> {
        let array = match self.data.engine() {
            Engine::Postgres => "json_build_array",
            Engine::Sqlite => "json_array",
        };
        let rows = self.data.sql(&format!("SELECT {array}(id, units, memo) FROM t;"))?;
        let row =
            |line| serde_json::from_str(line).map(|(id, units, memo)| Record { id, units, memo });
        Ok(rows.lines().map(row).collect::<serde_json::Result<_>>()?)
    }

    /// Leaves the job's files in place, and says where.
    pub(super) fn keep(self) -> PathBuf {
        self.folder.keep()
    }
}

fn csv(records: &[Record]) -> String {
    records.iter().fold(HEADER.to_owned(), |text, record| text + &record.csv())
}
