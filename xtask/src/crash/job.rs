//! A schedule's job on disk and in its databases, and the commands that launch it and look at it.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    slice::Chunks,
};

use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::{
    joined,
    model::{self, FOREIGN, HEADER, Record},
    schedule::{Pin, Policy, Schedule, Source, Target},
    site::{DATABASES, Site},
    tripwire::Tripwire,
};
use crate::{
    Result,
    command::output,
    rig::{Database, Engine, operate},
};

const QUERY: &str = "SELECT id, units, memo FROM s WHERE id > 0";
const LEASE_SECONDS: &str = "0.4";

pub(super) struct Job<'a> {
    pub(super) schedule: &'a Schedule,
    pub(super) input: Vec<Record>,
    /// The target's rows at the start.
    pub(super) before: Vec<Record>,
    pub(super) repository: Database,
    /// Holds the source table `s` and the target table `t`.
    pub(super) data: Database,
    pub(super) tripwire: Tripwire,
    batchctl: &'a Path,
    folder: TempDir,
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
        let job = Self { schedule, input, before, repository, data, tripwire, batchctl, folder };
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

    fn write_files(&self, stem: &str, records: &[Record]) -> Result<()> {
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

    pub(super) fn launch(&self) -> Result<Command> {
        self.launch_on("input", self.schedule.chunk_size)
    }

    /// Its chunks are larger, so that it overtakes the job.
    pub(super) fn launch_rival(&self) -> Result<Command> {
        self.write_files("rival", &self.foreign_input())?;
        self.launch_on("rival", self.schedule.chunk_size.map(|size| size * 3))
    }

    /// Unlike a launch, it never begins a new revision.
    pub(super) fn restart(&self, instance: u64) -> Command {
        let mut command = self.through_proxy();
        command.args(["restart", &instance.to_string()]);
        command
    }

    fn through_proxy(&self) -> Command {
        let repository = self.repository.through(self.tripwire.port());
        let mut command = operate(self.batchctl, self.folder.path(), &repository);
        command.env("TMPDIR", self.folder.path()).arg("--verbose");
        command
    }

    fn launch_on(&self, stem: &str, chunk_size: Option<usize>) -> Result<Command> {
        let mut command = self.through_proxy();
        let elsewhere = self.schedule.elsewhere.map(|_| self.data.through(self.tripwire.port()));
        let side = match self.output() {
            Some((path, _)) => {
                self.export(&mut command).arg("--to").arg(path);
                "source"
            }
            None => {
                self.load(&mut command, stem)?;
                "target"
            }
        };
        command.args(elsewhere.map(|database| format!("--{side}={}", database.location())));
        command.args(chunk_size.map(|size| format!("--chunk-size={size}")));
        let lone = ["--lease", LEASE_SECONDS];
        command.args(if self.schedule.is_joined { &joined::OPTIONS[..] } else { &lone });
        command.arg("--max-rejects=100%");
        Ok(command)
    }

    fn export<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        let rows = match self.schedule.source {
            Source::Query(_) => ["--query", QUERY],
            _ => ["--table", "s"],
        };
        let pin = if self.schedule.source.pin() == Pin::Verify { "verify" } else { "snapshot" };
        command.args(["export", "--key=id", "--pin", pin]).args(rows)
    }

    fn load(&self, command: &mut Command, stem: &str) -> Result<()> {
        command.args(["load", "--table=t"]);
        match self.schedule.source {
            Source::StandardInput => command.arg("-").stdin(File::open(&self.files(stem)[0])?),
            Source::SeveralFiles => command.arg("--together").args(self.files(stem)),
            _ => command.args(self.files(stem)),
        };
        command.args(self.schedule.is_keyed().then_some("--key=id"));
        command.args::<&[&str], _>(match self.schedule.target {
            Target::FilledTable(_) if !self.schedule.is_keyed() => &["--append"],
            Target::FilledTable(Policy::DeleteMissing) => {
                &["--delete-missing", "--max-deletes=100%"]
            }
            Target::FilledTable(Policy::KeepFirst) => {
                &["--on-conflict=keep", "--on-duplicate=first"]
            }
            _ => &[],
        });
        Ok(())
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
